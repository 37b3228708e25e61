import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { FieldView, Listed, ResourceView } from "../../types.js";
import { getOwn, type JsonObject } from "../../../../core/model/json.js";
import { TRASHED_AT } from "../../../../core/model/trash.js";
import { apiUrl, useData } from "../api.js";
import { Await, Card, Empty, Form, Page, Pager, Table, textOf } from "../parts/basics.js";
import { choicesOf } from "../parts/draft.js";
import { OperationDialog } from "../parts/operation.js";
import { RecordLink, toText, Value } from "../parts/values.js";
import { go, linkTo, linkToRecord, linkWith } from "../place.js";
import { toTitle, toWords, useSession } from "../session.js";

const MOST_COLUMNS = 6;
const TESTS: Readonly<Record<string, string>> = {
  eq: "is",
  ne: "is not",
  contains: "contains",
  gt: ">",
  gte: "≥",
  lt: "<",
  lte: "≤",
  set: "is set",
  unset: "is not set",
};

function isPlain({ type, secret, role }: FieldView): boolean {
  return !secret && role !== "computed" && type.operators.length > 0;
}

function listTests(field: FieldView | undefined): string[] {
  if (field === undefined) return Object.keys(TESTS).filter((test) => test !== "contains");
  const offered: readonly string[] =
    field.type.enum === undefined ? field.type.operators : ["eq", "ne", "set"];
  return Object.keys(TESTS).filter((test) => test === "unset" || offered.includes(test));
}

function Filters({ resource, filters }: { resource: ResourceView; filters: readonly string[] }): VNode {
  const fields = resource.fields.filter(isPlain);
  const [name, setName] = useState("");
  const field = fields.find((one) => one.name === name);
  const choices = field && choicesOf(field.type);
  const add = (data: FormData): void =>
    go(
      linkWith({
        where: [...new Set([...filters, `${name}:${textOf(data, "test")}:${textOf(data, "value")}`])],
      }),
    );
  return (
    <Form class="toolbar" onSubmit={add}>
      <select aria-label="Filter by" value={name} onInput={(event) => setName(event.currentTarget.value)}>
        <option value="">Filter by…</option>
        {fields.map((one) => (
          <option value={one.name}>{one.name}</option>
        ))}
      </select>
      {field && (
        <>
          <select key={`test ${name}`} name="test" aria-label="Test">
            {listTests(field).map((test) => (
              <option value={test}>{TESTS[test]}</option>
            ))}
          </select>
          {choices ? (
            <select key={name} name="value" aria-label="Value">
              {choices.map((choice) => (
                <option>{choice}</option>
              ))}
            </select>
          ) : (
            <input
              key={name}
              name="value"
              aria-label="Value"
              placeholder={field?.type.control === "time" ? "2030-01-31" : "value"}
            />
          )}
          <button>Filter</button>
        </>
      )}
      {filters.map((filter) => {
        const [by, test = "", ...value] = filter.split(":");
        const words = `${by} ${getOwn(TESTS, test) ?? test} ${test.endsWith("set") ? "" : value.join(":")}`;
        return (
          <a
            class="badge accent"
            aria-label={`Remove the filter ${words}`}
            href={linkWith({ where: filters.filter((other) => other !== filter) })}
          >
            {words} ✕
          </a>
        );
      })}
    </Form>
  );
}

function SortLink({ name, sort }: { name: string; sort: string }): VNode {
  const mark = sort === name ? " ↑" : sort === `-${name}` ? " ↓" : "";
  return (
    <a href={linkWith({ sort: sort === name ? `-${name}` : name })} title={`Sort by ${name}`}>
      {name}
      {mark}
    </a>
  );
}

export function Records({ resource }: { resource: ResourceView }): VNode {
  const { query } = useSession().place;
  const { name, idField, createdField, trash } = resource;
  const trashed = trash !== undefined && query.has("trashed");
  const [filters, sort] = [
    query.getAll("where"),
    query.get("sort") ?? `-${trashed ? TRASHED_AT : createdField}`,
  ];
  const loaded = useData<Listed<JsonObject>>(
    apiUrl("records", {
      resource: name,
      where: filters,
      sort,
      page: query.get("page") ?? undefined,
      trashed: trashed ? "1" : undefined,
    }),
  );
  const [creating, setCreating] = useState(false);
  const create = trashed ? undefined : resource.operations.find(({ takes }) => takes === "fields");
  const inRole = (role: string): FieldView[] =>
    resource.fields.filter((field) => field.role === role && isPlain(field));
  const columns = [
    ...[...inRole("state"), ...inRole("data")].slice(0, MOST_COLUMNS - 1),
    ...inRole(trashed ? "purge" : "created"),
  ];
  const close = (id?: string): void => (id === undefined ? setCreating(false) : go(linkToRecord(name, id)));
  const nothing =
    filters.length > 0 ? (
      <Empty title="Nothing matches">Remove a filter to see more.</Empty>
    ) : trashed ? (
      <Empty title="The trash is empty" />
    ) : (
      <Empty title="No records yet">
        {create
          ? `Make one with “New ${toWords(name)}”, or through the API.`
          : "No route creates these. They come from effects, handlers or seeds."}
      </Empty>
    );
  return (
    <Page
      title={trashed ? `${toTitle(name)} trash` : toTitle(name)}
      lead={
        trashed
          ? `Deleted records stay here for ${trash}. Open one to restore or purge it.`
          : resource.description
      }
      actions={
        <>
          {trash !== undefined && (
            <a class="button" href={linkTo(["records", name], { trashed: trashed ? undefined : "1" })}>
              {trashed ? "Leave the trash" : "Trash"}
            </a>
          )}
          {create && (
            <button class="primary" onClick={() => setCreating(true)}>
              New {toWords(name)}
            </button>
          )}
        </>
      }
    >
      <Card>
        <Filters resource={resource} filters={filters} />
        <Await loaded={loaded}>
          {({ data, hasMore }) => (
            <>
              {data.length === 0 ? (
                nothing
              ) : (
                <Table
                  head={[idField, ...columns.map((column) => column.name)].map((column) => (
                    <SortLink name={column} sort={sort} />
                  ))}
                >
                  {data.map((record) => (
                    <tr key={toText(record[idField])}>
                      <td class="clip">
                        <RecordLink resource={name} id={toText(record[idField])} />
                      </td>
                      {columns.map((field) => (
                        <td class="clip">
                          <Value field={field} value={getOwn(record, field.name)} />
                        </td>
                      ))}
                    </tr>
                  ))}
                </Table>
              )}
              <Pager hasMore={hasMore} />
            </>
          )}
        </Await>
      </Card>
      {creating && create && <OperationDialog resource={resource} operation={create} onClose={close} />}
    </Page>
  );
}
