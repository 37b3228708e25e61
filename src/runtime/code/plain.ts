// Values as an action's code has them: under the spec's own names and with RFC 3339 times, whatever the wire has.
import { withGuard } from "../../core/expression/lookup.js";
import { SYSTEM } from "../../core/model/auth.js";
import { CHANGES_FIELD, findSubject } from "../../core/model/history.js";
import type { Json } from "../../core/model/json.js";
import type { Operation, Resource } from "../../core/model/resource.js";
import type { Field, Value, Values, ValueType } from "../../core/model/value.js";
import { mapValue } from "../../core/model/walk.js";
import { showLeaf } from "../../core/values/write.js";
import type { Scene } from "../engine/call.js";

export function showValue(type: ValueType, value: Value | undefined): Json {
  return value === undefined ? null : mapValue(type, value, [], { leaf: showLeaf });
}

/** Of a copy of another record's members, those that the caller may read in `record`. */
function pickReadable(
  { guard }: Scene,
  subject: Resource | undefined,
  record: Values | undefined,
  copy: Value | undefined,
): Values {
  return Object.fromEntries(
    Object.entries(copy as Values).filter(([name]) => {
      const field = subject?.fields.get(name);
      return subject !== undefined && field !== undefined && guard.reads(subject, record, field);
    }),
  );
}

/** An event or an entry of a history holds values of another record, whose rules apply to them. */
function restrictCopies(scene: Scene, { holds, historyOf }: Resource, stored: Values): Values {
  const { resources } = scene.model;
  if (holds === "events") {
    const data = pickReadable(
      scene,
      resources.get(stored.resource as string),
      stored.data as Values,
      stored.data,
    );
    return { ...stored, data, previous: undefined, context: undefined };
  }
  const subject = historyOf === undefined ? undefined : resources.get(historyOf);
  if (subject === undefined) return stored;
  const record = findSubject(scene.records, subject, stored);
  return { ...stored, [CHANGES_FIELD]: pickReadable(scene, subject, record, stored[CHANGES_FIELD]) };
}

/** A record with its computed fields, as far as the scene's caller may see it, or else `whole`. Run it in `resolve`. */
export function showRecord(
  scene: Scene,
  { does }: Pick<Operation, "does">,
  resource: Resource,
  stored: Values,
  whole = (scene.variables.caller as Values).id === SYSTEM,
): Json {
  const { records, guard } = scene;
  const shown = whole ? stored : restrictCopies(scene, resource, stored);
  const lookup = whole ? records : withGuard(records, guard);
  const isShown = (field: Field | undefined): boolean =>
    whole || (field?.writeOnly !== true && (field?.shownOnce !== true || does === "makes"));
  const fields = new Map([...resource.fields, ...(does === "removes" ? [] : resource.computed)]);
  const values: Record<string, Value | undefined> = {};
  for (const field of fields.values()) {
    if (field.children !== undefined || (!whole && !guard.reads(resource, stored, field))) continue;
    values[field.name] = field.computed ? lookup.derive?.compute(field, stored, lookup) : shown[field.name];
  }
  return mapValue({ kind: "object", fields }, values, [], { keeps: isShown, leaf: showLeaf });
}
