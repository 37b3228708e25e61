// What deleting a record does to the records that point to it.
import { isList } from "../../core/model/json.js";
import { cascadeOf, idOf, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { targetsOf } from "../../core/model/walk.js";
import { blameEffect, checkRoom, completeInput } from "./nested.js";
import { findReferrers } from "./referrers.js";
import type { Perform, Step } from "./step.js";
import type { Work } from "./work.js";

/** Runs while the record still exists, so that their own rules and effects can read it. */
export async function releaseReferrers(
  work: Work,
  resource: Resource,
  { values }: StoredRecord,
  step: Step,
  perform: Perform,
): Promise<void> {
  const id = idOf(resource, values);
  const deleting = (step.deleting ?? new Set<string>()).add(`${resource.name} ${id}`);
  for (const source of work.model.resources.values()) {
    for (const field of source.fields.values()) {
      const { name, type, onDelete } = field;
      if ((onDelete !== "cascade" && onDelete !== "unset") || !targetsOf(type).includes(resource.name))
        continue;
      // A resource that has removed the operation still follows its `onDelete`.
      const operation = cascadeOf(source, onDelete);
      for (const referrer of await findReferrers(work, source, field, resource.name, id)) {
        const own = idOf(source, referrer.values);
        const target = deleting.has(`${source.name} ${own}`)
          ? undefined
          : await work.records.get(source, own);
        if (target === undefined) continue;
        checkRoom(work);
        const held = target.values[name];
        const fields: Values =
          onDelete === "cascade"
            ? {}
            : { [name]: isList(held) ? held.filter((item) => item !== id) : undefined };
        try {
          await perform(work, {
            operation,
            target,
            fields,
            extra: completeInput(operation, {}),
            depth: step.depth || 1,
            deleting,
          });
        } catch (error) {
          throw blameEffect(error, operation);
        }
      }
    }
  }
}
