import type { Lookup } from "../expression/lookup.js";
import type { Json, JsonObject } from "../model/json.js";
import { mustGet, type Model } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import type { Id, Value, Values, ValueType } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { writeValue, type Writing } from "../values/write.js";
import { lensOf } from "../versions/lens.js";

/** Whose eyes a record is shown to. */
export interface View {
  readonly model: Model;
  readonly version: Version;
  readonly lookup: Lookup;
  readonly writing: Writing;
  readonly isVisible: (resource: Resource, values: Values) => boolean;
}

/** The refs to replace by their records, by current field name, and within each record likewise. */
export type Expansion = ReadonlyMap<string, Expansion>;

export const NO_EXPANSION: Expansion = new Map();

export function writingOf(model: Model): Writing {
  return { time: model.endpoints.time.output, unset: model.endpoints.unset };
}

function expandValue(view: View, type: ValueType, value: Value, within: Expansion): Json {
  if (type.kind === "array")
    return (value as Value[]).map((item) => expandValue(view, type.items, item, within));
  if (type.kind !== "ref") return value;
  const resource = mustGet(view.model.resources, type.to);
  const values = view.lookup.find(type.to, value as Id);
  return values !== undefined && view.isVisible(resource, values)
    ? renderRecord(view, resource, values, within)
    : value;
}

/** A record as the view's version shows it. `created` also shows the fields that are shown once. Run it in `resolve`. */
export function renderRecord(
  view: View,
  resource: Resource,
  values: Values,
  expansion: Expansion = NO_EXPANSION,
  created = false,
): JsonObject {
  const record: Record<string, Json> = {};
  for (const { name, type, writeOnly, shownOnce } of resource.fields.values()) {
    if (writeOnly === true || (shownOnce === true && !created)) continue;
    const value = values[name];
    const within = expansion.get(name);
    if (value !== undefined)
      record[name] = within ? expandValue(view, type, value, within) : writeValue(type, value, view.writing);
    else if (view.writing.unset === "null") record[name] = null;
  }
  return lensOf(view.model, view.version, resource.name).down(record);
}
