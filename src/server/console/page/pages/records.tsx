import type { VNode } from "preact";
import type { FieldView, Listed, ResourceView } from "../../types.js";
import type { JsonObject } from "../../../../core/model/json.js";
import { TRASHED_AT } from "../../../../core/model/trash.js";
import { apiUrl, useData } from "../api.js";
import { Card, Empty, Page } from "../parts/basics.js";
import { DownloadButton, Filters, SearchBox } from "../parts/filters.js";
import { listUsualColumns, NewRecord, RecordTable, toRef } from "../parts/record-table.js";
import { Pages } from "../parts/table.js";
import { go, linkTo, linkWith } from "../place.js";
import { titleOf, toWords, useSession } from "../session.js";

const USUAL_COLUMNS = 6;

function Columns({ resource, shown }: { resource: ResourceView; shown: readonly FieldView[] }): VNode {
  const all = resource.fields.filter(({ secret }) => !secret);
  const toggle = (field: FieldView): void => {
    const column = (shown.includes(field) ? shown.filter((other) => other !== field) : [...shown, field]).map(
      ({ name }) => name,
    );
    // No name at all would mean the usual ones.
    go(linkWith({ column: column.length > 0 ? column : resource.idField }));
  };
  return (
    <details
      class="menu"
      onFocusOut={({ currentTarget: menu, relatedTarget: next }) =>
        (menu.open &&= next instanceof Node && menu.contains(next))
      }
      onKeyDown={(event) => event.key === "Escape" && (event.currentTarget.open = false)}
    >
      <summary class="button">Columns</summary>
      <div role="group" aria-label="Columns" tabIndex={-1}>
        {all.map((field) => (
          <label key={field.name} class="check">
            <input type="checkbox" checked={shown.includes(field)} onInput={() => toggle(field)} />{" "}
            {field.name}
          </label>
        ))}
      </div>
    </details>
  );
}

function Sorting({ resource, sort }: { resource: ResourceView; sort: string }): VNode {
  return (
    <select
      aria-label="Sort by"
      value={sort}
      onInput={(event) => go(linkWith({ sort: event.currentTarget.value }))}
    >
      {resource.fields
        .filter(({ tests }) => tests.length > 0)
        .flatMap(({ name }) => [
          <option value={name}>{name} ↑</option>,
          <option value={`-${name}`}>{name} ↓</option>,
        ])}
    </select>
  );
}

/** A record that is made from the list of one parent's records is that parent's too. */
function readGiven({ fields }: ResourceView, filters: readonly string[]): JsonObject {
  const refs = filters.flatMap((filter) => {
    const [, name, id = ""] = /^([^:]*):(?:eq|has):(.*)$/s.exec(filter) ?? [];
    const field = fields.find((one) => one.name === name && (one.type.of ?? one.type).to !== undefined);
    return field ? Object.entries(toRef(field, id)) : [];
  });
  return Object.fromEntries(refs);
}

export function Records({ resource }: { resource: ResourceView }): VNode {
  const { query } = useSession().place;
  const { name, fields, createdField, trash } = resource;
  const trashed = trash !== undefined && query.has("trashed");
  const [where, q, column] = [query.getAll("where"), query.get("q") ?? undefined, query.getAll("column")];
  const sort = query.get("sort") ?? `-${trashed ? TRASHED_AT : createdField}`;
  const shown =
    column.length > 0
      ? column.flatMap((one) => fields.find((field) => field.name === one) ?? [])
      : listUsualColumns(resource, USUAL_COLUMNS, undefined, trashed ? "purge" : "created");
  const list = { resource: name, where, q, trashed: trashed ? "1" : undefined };
  const page = query.get("page") ?? undefined;
  const loaded = useData<Listed<JsonObject>>(
    apiUrl("records", { ...list, sort, page, column: shown.map((field) => field.name) }),
  );
  const isLong = loaded.isStale !== true && (loaded.data?.hasMore === true || page !== undefined);
  const count = useData<{ total: number }>(isLong ? apiUrl("count", list) : undefined);
  const none = trashed ? (
    <Empty title="The trash is empty" />
  ) : (
    <Empty title="No records yet">
      {resource.operations.some(({ takes }) => takes === "fields")
        ? `They are made with “New ${toWords(name)}”, or through the API.`
        : "These cannot be made here."}
    </Empty>
  );
  return (
    <Page
      title={trashed ? `${titleOf(resource)} in the trash` : titleOf(resource)}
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
          <DownloadButton
            url={apiUrl("records.csv", { ...list, sort, column })}
            name={name.replace("$", "")}
          />
          {!trashed && <NewRecord resource={resource} given={readGiven(resource, where)} class="primary" />}
        </>
      }
    >
      <Card>
        <div class="toolbar">
          <SearchBox label="Search this list" />
          <Filters resource={resource} />
          <div class="row far">
            <Sorting resource={resource} sort={sort} />
            <Columns resource={resource} shown={shown} />
          </div>
        </div>
        <Pages
          loaded={loaded}
          none={none}
          isNarrowed={where.length > 0 || q !== undefined}
          total={count.isStale ? undefined : count.data?.total}
        >
          {(rows) => <RecordTable resource={resource} fields={shown} rows={rows} sort={sort} />}
        </Pages>
      </Card>
    </Page>
  );
}
