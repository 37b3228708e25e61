import type { Lookup } from "../expression/lookup.js";
import { CHANGES_FIELD, findSubject } from "../model/history.js";
import { getOwn, setOwn, type Json } from "../model/json.js";
import type { Model } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import { isSecret, type Field, type Value, type Values } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { writeValue, writingFor, type Writing } from "../values/write.js";
import { lensOf } from "../versions/lens.js";

interface View {
  readonly model: Model;
  readonly version: Version;
  readonly lookup: Lookup;
  readonly writing: Writing;
}

/** An entry outlives a change of its field's type, and is then shown without the value. */
function renderValue(field: Field, value: Value | undefined, writing: Writing): Json {
  try {
    return value === undefined ? null : writeValue(field.type, value, writingFor(field, writing));
  } catch {
    return null;
  }
}

/** An entry's changes, by the names that the view's version has, without the fields that its caller may not read. */
export function renderChanges(
  { model, version, lookup, writing }: View,
  subject: Resource,
  entry: Values,
): Json {
  const changes = entry[CHANGES_FIELD] as Readonly<Record<string, Values>>;
  const lens = lensOf(model, version, subject.name);
  const shown: Record<string, Json> = {};
  for (const field of subject.fields.values()) {
    const change = getOwn(changes, field.name) ?? getOwn(changes, field.was ?? "");
    const name = lens.nameOf(field.name);
    if (change === undefined || name === undefined || field.hidden === true) continue;
    if (
      field.read !== undefined &&
      lookup.guard?.reads(subject, findSubject(lookup, subject, entry), field) === false
    )
      continue;
    const side = (value: Value | undefined): Json =>
      lens.down({ [field.name]: renderValue(field, value, writing) })[name] ?? null;
    const sides = isSecret(field) ? {} : { from: side(change.from), to: side(change.to) };
    setOwn(shown, (name === field.name ? field.wireName : undefined) ?? name, sides);
  }
  return shown;
}
