import type { Lookup } from "../expression/lookup.js";
import { CHANGES_FIELD, findSubject } from "../model/history.js";
import { getOwn, isSame, setOwn, type Json, type JsonObject } from "../model/json.js";
import type { Model } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import { isSecret, type Field, type Value, type Values, type ValueType } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { writeValue, writingFor, type Writing } from "../values/write.js";
import { lensOf, type Lens } from "../versions/lens.js";
import { readAt, startsWith } from "../versions/paths.js";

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

/** Where the version has those members of an object that it keeps outside that object. */
function listMoved(lens: Lens, type: ValueType, path: readonly string[]): string[][] {
  if (type.kind !== "object") return [];
  const home = lens.nameOf(path[0] ?? "")?.split(".");
  return [...type.fields.values()].flatMap((member) => {
    const place = lens.pathOf([...path, member.name]).map(String);
    return home !== undefined && startsWith(place, home)
      ? listMoved(lens, member.type, [...path, member.name])
      : [place];
  });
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
    if (change === undefined || field.hidden === true) continue;
    if (
      field.read !== undefined &&
      lookup.guard?.reads(subject, findSubject(lookup, subject, entry), field) === false
    )
      continue;
    const side = (value: Value | undefined): JsonObject =>
      lens.down({ [field.name]: renderValue(field, value, writing) });
    const [before, after] = [side(change.from), side(change.to)];
    const sidesAt = (path: readonly string[]): JsonObject =>
      isSecret(field) ? {} : { from: readAt(before, path) ?? null, to: readAt(after, path) ?? null };
    const moved = listMoved(lens, field.type, [field.name]).filter(
      (path) => !isSame(readAt(before, path) ?? null, readAt(after, path) ?? null),
    );
    const name = lens.nameOf(field.name);
    if (name !== undefined) {
      const sides = sidesAt(name.split("."));
      if (moved.length === 0 || !isSame(sides.from, sides.to))
        setOwn<Json>(shown, (name === field.name ? field.wireName : undefined) ?? name, sides);
    }
    for (const path of moved) setOwn<Json>(shown, path.join("."), sidesAt(path));
  }
  return shown;
}
