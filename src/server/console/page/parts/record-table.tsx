// Records as a table, and the button that makes one.
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { FieldView, ResourceView } from "../../types.js";
import { getOwn, type JsonObject } from "../../../../core/model/json.js";
import { go, linkToRecord, linkWith } from "../place.js";
import { toTitle, toWords, useSession } from "../session.js";
import { OperationButton, OperationDialog } from "./operation.js";
import { Table, type Column } from "./table.js";
import { RecordLink, toText, Value } from "./values.js";

/** Its states, its first plain fields, and a time. `without` is a field that the reader knows already. */
export function listUsualColumns(
  resource: ResourceView,
  most: number,
  without?: string,
  time = "created",
): FieldView[] {
  const inRole = (role: string): FieldView[] => resource.fields.filter((field) => field.role === role);
  const plain = [...inRole("state"), ...inRole("data")].filter(
    ({ name, type, secret, hidden, role }) =>
      !secret &&
      (role === "state" || hidden !== true) &&
      name !== without &&
      name !== resource.naming &&
      type.fields === undefined &&
      type.control !== "json" &&
      type.kind !== "file" &&
      (type.of === undefined || type.of.enum !== undefined),
  );
  return [...plain.slice(0, most - 1), ...inRole(time)];
}

export function isNumber({ type: { kind, numeric, to } }: FieldView): boolean {
  return to === undefined && (numeric === true || kind === "decimal" || kind === "int64");
}

interface Props {
  readonly resource: ResourceView;
  readonly fields: readonly FieldView[];
  readonly rows: readonly JsonObject[];
  /** With it, the headings change the order. */
  readonly sort?: string;
}

export function RecordTable({ resource, fields, rows, sort }: Props): VNode {
  const idOf = (record: JsonObject): string => toText(record[resource.idField]);
  const sorting = (name: string | undefined, title = name): Partial<Column<JsonObject>> => {
    const canSort = resource.fields.some((field) => field.name === name && field.tests.length > 0);
    if (sort === undefined || !canSort) return {};
    return {
      sorted: sort === name ? "ascending" : sort === `-${name}` ? "descending" : undefined,
      head: <a href={linkWith({ sort: sort === name ? `-${name}` : name })}>{title}</a>,
    };
  };
  const title = toTitle(resource.name);
  const columns: Column<JsonObject>[] = [
    {
      name: title,
      cell: (record) => <RecordLink resource={resource.name} id={idOf(record)} />,
      ...sorting(resource.naming ?? resource.idField, title),
    },
    ...fields.map((field): Column<JsonObject> => ({
      name: field.name,
      kind: isNumber(field) ? "number" : undefined,
      cell: (record) => <Value field={field} value={getOwn(record, field.name)} />,
      ...sorting(field.name),
    })),
  ];
  return <Table columns={columns} rows={rows} keyOf={idOf} look="terse" />;
}

/** Nothing, where the console cannot make one. */
export function NewRecord({
  resource,
  given,
  class: look,
}: {
  resource: ResourceView;
  given?: JsonObject;
  class: string;
}): VNode | null {
  const { readOnly } = useSession().status.visitor;
  const [isOpen, setOpen] = useState(false);
  const create = resource.operations.find(({ takes }) => takes === "fields");
  if (create === undefined || readOnly) return null;
  const close = (id?: string): void =>
    id === undefined ? setOpen(false) : go(linkToRecord(resource.name, id));
  return (
    <>
      <OperationButton
        operation={create}
        class={look}
        label={`New ${toWords(resource.name)}`}
        onOpen={() => setOpen(true)}
      />
      {isOpen && <OperationDialog resource={resource} operation={create} given={given} onClose={close} />}
    </>
  );
}

/** A ref to one record, as a form holds it. */
export function toRef({ name, type }: FieldView, id: string): JsonObject {
  const value = (type.of ?? type).numeric === true ? Number(id) : id;
  return { [name]: type.kind === "array" ? [value] : value };
}
