// What an update leaves alone, because its sender could not see it or has only sent it back.
import { getOwn, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import type { Resource } from "../../core/model/resource.js";
import { isUnshown, type Field, type Value, type Values } from "../../core/model/value.js";
import { EACH } from "../../core/model/versions.js";
import { toSentFields } from "../../core/values/echo.js";
import { isVerbatim, writeValue, writingFor } from "../../core/values/write.js";
import { isReadable } from "./access.js";
import { computeFields } from "./assign.js";
import type { Echo, RecordCall } from "./call.js";
import type { Work } from "./work.js";

export function mayRead(work: Work, record: Values | undefined, field: Field): Promise<boolean> {
  return work.records.resolve(() => isReadable(work, record, field));
}

/** The body that would send the record back as its sender sees it, as far as this body needs it. */
export async function findEcho(
  work: Work,
  resource: Resource,
  record: Values,
  body: JsonObject,
  replace: boolean,
  echoOf: Echo | undefined,
): Promise<JsonObject> {
  const { time, unset } = work.model.endpoints;
  const writing = { time: time.output, unset };
  const whole = replace || echoOf !== undefined;
  const wire: Record<string, Json> = {};
  for (const name of whole ? resource.fields.keys() : Object.keys(body)) {
    const field = resource.fields.get(name);
    if (field === undefined || isUnshown(field) || (!whole && isVerbatim(field.type))) continue;
    if (field.read !== undefined && !(await mayRead(work, record, field))) continue;
    const value = record[name];
    if (value !== undefined) wire[name] = writeValue(field.type, value, writingFor(field, writing));
    else if (unset === "null") wire[name] = null;
  }
  if (echoOf === undefined) return toSentFields(resource.fields, wire, time);
  return await work.records.resolve(() => echoOf(wire, record, work));
}

/** `value`, with what `stored` has at `path`. An object that has been removed stays removed. */
function restore(
  value: Value | undefined,
  stored: Value | undefined,
  path: readonly string[],
): Value | undefined {
  const [step, ...rest] = path;
  if (step === undefined) return stored;
  if (!isObject(value) || !isObject(stored)) return value;
  const restored = (step === EACH ? Object.keys(value) : [step]).map(
    (key) => [key, restore(getOwn(value, key), getOwn(stored, key), rest)] as const,
  );
  return { ...value, ...Object.fromEntries(restored) };
}

/** A replacement resets what it leaves out, but for what its sender could not have read back or changed. */
export async function completeReplacement(
  work: Work,
  resource: Resource,
  fields: Record<string, Value | undefined>,
  before: Values,
  echo: JsonObject,
  keep: RecordCall["keep"] = [],
): Promise<void> {
  for (const field of resource.fields.values()) {
    const { name, default: fallback } = field;
    if (name in fields || echo[name] === undefined) continue;
    if (field.readOnly === true || field.immutable === true || field.generate !== undefined) continue;
    // A version that shows an object as null sends that back for all its members, seen or not.
    if (isUnshown(field) || !(await mayRead(work, before, field))) continue;
    const variables = { ...work.variables, self: { ...before, ...fields }, input: fields };
    fields[name] =
      fallback && (await computeFields(work, resource.fields, new Map([[name, fallback]]), variables))[name];
  }
  for (const [name = "", ...rest] of keep)
    if (name in fields) fields[name] = restore(fields[name], before[name], rest);
}
