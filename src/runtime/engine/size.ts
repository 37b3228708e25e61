// Holds a record to `limits.record`.
import { TooCostly } from "../../core/model/errors.js";
import { isList, roughSize } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Value, Values } from "../../core/model/value.js";
import { columnFormOf } from "../../core/values/types/table.js";
import { formatSize } from "../../core/values/units.js";
import type { Change, Work } from "./work.js";

/** JSON takes at most so many bytes for a character. */
const WIDEST = 6;
/** A record that is over the limit already may still get values as short as this. */
const SHORT = 1024;

const PLAIN = /^[ !#-[\]-~]*$/;

/** As JSON. Only text that is not plain is written out to be measured, since that takes far longer. */
function sizeOfJson(value: Value | undefined): number {
  if (typeof value === "string" && PLAIN.test(value)) return value.length + 2;
  if (typeof value !== "object" || value === null) return Buffer.byteLength(JSON.stringify(value) ?? "");
  let size = 1;
  if (isList(value)) for (const item of value) size += sizeOfJson(item) + 1;
  else for (const key in value) size += sizeOfJson(key) + sizeOfJson(value[key]) + 2;
  return size;
}

function sizeOf(value: Value | undefined): number {
  return typeof value === "string" ? Buffer.byteLength(value) : sizeOfJson(value);
}

function sizeOfAll(values: Values = {}): number {
  return Object.values(values).reduce<number>((sum, value) => sum + sizeOf(value), 0);
}

/** Refuses text or JSON that takes a record past the limit. A state, a number or a time can always be stored. */
export function checkSize({ model, meter }: Work, { resource, before, after = {}, changed }: Change): void {
  const { record: limit } = model.limits;
  const rough = roughSize(after);
  if (before === undefined) meter.load(0, rough);
  if (rough * WIDEST <= limit) return;
  if (before !== undefined) meter.load(0, Math.max(0, rough - roughSize(before)));
  if (sizeOfAll(after) <= limit) return;
  const earlier = sizeOfAll(before);
  const grown = changed.find((name) => {
    const { role, type } = mustGet(resource.fields, name);
    const least = Math.max(sizeOf(before?.[name]), earlier > limit ? SHORT : 0);
    const { type: column, longest } = columnFormOf(type);
    return role === "data" && column === "text" && longest === undefined && sizeOf(after[name]) > least;
  });
  if (grown !== undefined)
    throw new TooCostly(
      `would make a ${resource.name} larger than ${formatSize(limit)} (limits.record)`,
      resource.name,
    );
}
