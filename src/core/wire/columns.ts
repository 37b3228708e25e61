// The values in a record on the wire: what a request can pick, and what a table has columns for.
import { FILE_MEMBERS } from "../model/files.js";
import { mustGet, type Model } from "../model/model.js";
import { memberOf, type Resource } from "../model/resource.js";
import { isUnshown, SPREAD_KEY, type Field } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { NO_EXPANSION, type Expansion } from "../render/record.js";
import { isNested } from "../values/types/table.js";
import { lensOf } from "../versions/lens.js";

export interface WireColumn {
  readonly path: readonly string[];
  /** It is a number in text. */
  readonly decimal?: boolean;
  /** It may have parts, whose names are not known beforehand. */
  readonly open?: boolean;
}

export interface WireColumns {
  readonly columns: readonly WireColumn[];
  /** Whether a record may have others. */
  readonly open: boolean;
}

function under(name: string, columns: readonly WireColumn[]): WireColumn[] {
  return columns.map((column) => ({ ...column, path: [name, ...column.path] }));
}

export function columnsOfField({ type, name: own, wireName }: Field, name = wireName ?? own): WireColumn[] {
  if (type.kind === "file")
    return [...FILE_MEMBERS.fields.keys()].map((member) => ({ path: [name, member] }));
  if (type.kind !== "object" || type.values !== undefined)
    return [{ path: [name], decimal: type.kind === "decimal", open: isNested(type) }];
  const members = [...type.fields.values()].filter((member) => !isUnshown(member));
  return under(
    name,
    members.flatMap((member) => columnsOfField(member)),
  );
}

function columnsOfFields(
  model: Model,
  version: Version,
  resource: Resource,
  expansion: Expansion,
): WireColumn[] {
  const lens = lensOf(model, version, resource.name);
  return [...lens.fields.values()].flatMap((field) => {
    const current = lens.fieldOf(field.name) ?? "";
    const within = expansion.get(current) ?? (field.embed === true ? NO_EXPANSION : undefined);
    if (isUnshown(field) || (field.children !== undefined && within === undefined)) return [];
    const name = (current === field.name ? memberOf(resource, current)?.wireName : undefined) ?? field.name;
    if (within !== undefined && field.type.kind === "file")
      return [...columnsOfField(field, name), { path: [name, "url"] }];
    if (within === undefined || field.type.kind !== "ref") return columnsOfField(field, name);
    const inner = listColumns(model, version, mustGet(model.resources, field.type.to), within);
    return inner.open ? [{ path: [name], open: true }] : under(name, inner.columns);
  });
}

/** Objects, and single refs that are expanded, are taken apart. */
export function listColumns(
  model: Model,
  version: Version,
  resource: Resource,
  expansion: Expansion,
): WireColumns {
  const { shape, holds } = resource;
  if (holds === "events") return { columns: [], open: true };
  const own = columnsOfFields(model, version, resource, expansion);
  if (shape === undefined) return { columns: own, open: false };
  const entries = shape.kind === "object" ? [...shape.entries] : [[SPREAD_KEY, shape] as const];
  const names = entries.flatMap(([key, part]) => {
    if (key !== SPREAD_KEY) return key;
    const isRecord = part.kind === "expression" && part.expression.path?.join() === "record";
    return isRecord ? own.map(({ path: [name = ""] }) => name) : [];
  });
  // A shape may put anything under any name, so a decimal there is known only by its form.
  return {
    columns: [...new Set(names)].map((name) => ({ path: [name], decimal: true, open: true })),
    open: true,
  };
}
