// Values as the console shows and takes them: under the spec's own names, with RFC 3339 times, whatever the wire has.
import { getOwn, type Json, type JsonObject } from "../../core/model/json.js";
import { isSecret, type Field, type Fields } from "../../core/model/value.js";
import { mapValue } from "../../core/model/walk.js";
import { showLeaf } from "../../core/values/write.js";
import type { WireColumn } from "../../core/wire/columns.js";

export function showTime(milliseconds: number): string {
  return new Date(milliseconds).toISOString();
}

// What does not fit its type passes unchanged: old entries outlive types, and the engine refuses bad input.

/** Leaves out secrets, at any depth. */
export function showFields(fields: Fields, values: JsonObject): JsonObject {
  return mapValue({ kind: "object", fields }, values, [], {
    keeps: (field) => field !== undefined && !isSecret(field),
    leaf: showLeaf,
  }) as JsonObject;
}

export function showField(field: Field, value: Json | undefined): Json | undefined {
  return getOwn(showFields(new Map([[field.name, field]]), { [field.name]: value }), field.name);
}

/** For CSV. A number that is shown as text keeps its minus sign bare. */
export function toColumn({ name, type }: Field): WireColumn {
  return { path: [name], decimal: type.kind === "decimal" || type.kind === "int64" };
}
