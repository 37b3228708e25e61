// Holds a record to `limits.record`.
import { TooCostly } from "../../core/model/errors.js";
import { roughSize } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Value, Values } from "../../core/model/value.js";
import { columnFormOf } from "../../core/values/types/table.js";
import { formatSize } from "../../core/values/units.js";
import type { Change, Work } from "./work.js";

/** JSON takes at most so many bytes for a character. */
const WIDEST = 6;
/** A record that is over the limit already may still get values as short as this. */
const SHORT = 1024;

function sizeOf(value: Value | undefined): number {
  if (value === undefined) return 0;
  return Buffer.byteLength(typeof value === "string" ? value : JSON.stringify(value));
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
  const size = sizeOfAll(after);
  const earlier = sizeOfAll(before);
  if (before !== undefined) meter.load(0, Math.max(0, size - earlier));
  if (size <= limit) return;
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
