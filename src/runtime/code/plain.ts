// Values as an action's code has them: under the spec's own names and with RFC 3339 times, whatever the wire has.
import { withGuard } from "../../core/expression/lookup.js";
import { SYSTEM } from "../../core/model/auth.js";
import type { Json } from "../../core/model/json.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import type { Field, Value, Values, ValueType } from "../../core/model/value.js";
import { mapValue } from "../../core/model/walk.js";
import { showLeaf } from "../../core/values/write.js";
import type { Scene } from "../engine/call.js";

export function showValue(type: ValueType, value: Value | undefined): Json {
  return value === undefined ? null : mapValue(type, value, [], { leaf: showLeaf });
}

/** A record with its computed fields, as far as the scene's caller may see it, or else `whole`. Run it in `resolve`. */
export function showRecord(
  { records, guard, variables }: Scene,
  { does }: Pick<Operation, "does">,
  resource: Resource,
  stored: Values,
  whole = (variables.caller as Values).id === SYSTEM,
): Json {
  const lookup = whole ? records : withGuard(records, guard);
  const isShown = (field: Field | undefined): boolean =>
    whole || (field?.writeOnly !== true && (field?.shownOnce !== true || does === "makes"));
  const fields = new Map([...resource.fields, ...(does === "removes" ? [] : resource.computed)]);
  const values: Record<string, Value | undefined> = {};
  for (const field of fields.values()) {
    if (field.children !== undefined || (!whole && !guard.reads(resource, stored, field))) continue;
    values[field.name] = field.computed ? lookup.derive?.compute(field, stored, lookup) : stored[field.name];
  }
  return mapValue({ kind: "object", fields }, values, [], { keeps: isShown, leaf: showLeaf });
}
