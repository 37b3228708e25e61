import { membersRead } from "../../core/expression/reads.js";
import { SETTINGS } from "../../core/expression/settings.js";
import type { Model } from "../../core/model/model.js";
import type { Resource } from "../../core/model/resource.js";
import { listRecurring } from "../../core/model/schedule.js";
import type { Setting } from "../../core/model/settings.js";
import { expressionsOf, type Expression } from "../../core/model/value.js";

/** What a migration or a load may evaluate. */
function listApplied(resource: Resource): Expression[] {
  const { fields, computed, invariants, states } = resource;
  return [
    ...[...fields.values(), ...computed.values()].flatMap((field) =>
      [field.backfill, field.default, field.computed].flatMap(expressionsOf),
    ),
    ...invariants.flatMap((rule) => [rule.when ?? [], rule.kind === "condition" ? rule.that : []].flat()),
    ...states.flatMap(({ transitions }) =>
      transitions.flatMap(({ timer }) => (timer?.kind === "at" ? timer.time : [])),
    ),
    ...listRecurring(resource).flatMap(({ schedule: { every, start, zone } }) =>
      [every, start, zone].filter((part) => typeof part === "object"),
    ),
  ];
}

/** Whether the care of stored data can do without a setting. A function may read any. */
export function isSpare({ resources }: Model, { name }: Setting): boolean {
  const applied = [...resources.values()].flatMap(listApplied);
  return (
    !membersRead(applied, SETTINGS).has(name) && applied.every(({ functions = [] }) => functions.length === 0)
  );
}
