// What waits until an operation and all its effects are done: refs to deleted records, invariants, and timers that read other records.
import { Refusal } from "../../core/model/errors.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import {
  idOf,
  memberOf,
  type Dependency,
  type Invariant,
  type Link,
  type Resource,
  type Transition,
} from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { checkInvariant } from "./invariants.js";
import { findReferrers } from "./referrers.js";
import { holdsRefs } from "./refs.js";
import { moveTimer } from "./timers.js";
import type { Change, Work } from "./work.js";

/** A rule of `owner`'s records, and one of the things that it reads. */
interface Watch extends Dependency {
  readonly owner: Resource;
  readonly rule: Invariant | Transition;
}

function listWatches(model: Model): Watch[] {
  return [...model.resources.values()].flatMap((owner) => [
    // A key is checked as its record is saved.
    ...owner.invariants
      .filter((rule) => rule.kind !== "unique" || rule.when !== undefined)
      .flatMap((rule) => rule.dependencies.map((dependency) => ({ ...dependency, owner, rule }))),
    ...owner.states
      .flatMap(({ transitions }) => transitions)
      .flatMap((rule) =>
        (rule.timer?.kind === "at" ? rule.timer.dependencies : []).map((dependency) => ({
          ...dependency,
          owner,
          rule,
        })),
      )
      // A record's own changes move its timers as they are saved.
      .filter(({ links }) => links.length > 0),
  ]);
}

const watchesOf = once(listWatches);

function concerns({ resource: name, fields }: Watch, { resource, before, after, changed }: Change): boolean {
  if (resource.name !== name) return false;
  return (
    before === undefined ||
    after === undefined ||
    fields.some((field) => changed.includes(field) || field === resource.updatedField)
  );
}

/** From records at the end of a link to those at its start. */
async function followBack(
  work: Work,
  link: Link,
  resource: Resource,
  records: readonly Values[],
): Promise<Values[]> {
  const source = mustGet(work.model.resources, link.resource);
  const field = memberOf(source, link.field);
  const found: Values[] = [];
  if (field === undefined) return found;
  const ids = records.flatMap(
    (values) => (values[field.children?.by ?? resource.id.field] ?? []) as Id | Id[],
  );
  for (const id of new Set(ids)) {
    const sources =
      field.children === undefined
        ? await findReferrers(work, source, field, resource.name, id)
        : [await work.records.get(source, id)];
    for (const record of sources) if (record !== undefined) found.push(record.values);
  }
  return found;
}

async function findOwners(work: Work, watch: Watch, changes: readonly Change[]): Promise<Id[]> {
  let resource = mustGet(work.model.resources, watch.resource);
  let records = changes
    .flatMap(({ before, after }) => [before, after])
    .filter((values) => values !== undefined);
  for (const link of watch.links.toReversed()) {
    records = await followBack(work, link, resource, records);
    resource = mustGet(work.model.resources, link.resource);
  }
  return records.map((values) => idOf(resource, values));
}

/** Refuses if any record still points to this deleted one. */
async function checkUnreferenced(work: Work, resource: Resource, id: Id): Promise<void> {
  for (const source of work.model.resources.values()) {
    for (const field of source.fields.values()) {
      if (field.onDelete === "keep" || !holdsRefs(field.type, resource.name)) continue;
      if ((await findReferrers(work, source, field, resource.name, id, 1)).length === 0) continue;
      const message = `This ${resource.name} is still the ${field.name} of a record of ${source.name}.`;
      throw new Refusal("still_referenced", message, { resource: resource.name });
    }
  }
}

/** Whether `settle` has anything to look at. */
export function isUnsettled(model: Model, changes: readonly Change[]): boolean {
  return changes.some(
    (change) => change.after === undefined || watchesOf(model).some((watch) => concerns(watch, change)),
  );
}

/** Refuses the changes unless all is in order after them. Only an objection to `asked` can blame a field of the request. */
export async function settle(
  work: Work,
  changes: readonly Change[],
  asked?: { readonly resource: Resource; readonly id: Id },
): Promise<void> {
  for (const { resource, before, after } of changes) {
    if (before !== undefined && after === undefined)
      await checkUnreferenced(work, resource, idOf(resource, before));
  }
  const done = new Set<string>();
  for (const watch of watchesOf(work.model)) {
    const { owner, rule } = watch;
    const relevant = changes.filter((change) => concerns(watch, change));
    for (const id of relevant.length === 0 ? [] : await findOwners(work, watch, relevant)) {
      const key = `${owner.name} ${"kind" in rule} ${rule.name} ${id}`;
      const record = done.has(key) ? undefined : await work.records.get(owner, id);
      done.add(key);
      if (record === undefined) continue;
      const own = asked?.resource === owner && asked.id === id;
      await ("kind" in rule
        ? checkInvariant(work, owner, rule, record.values, own)
        : moveTimer(work, owner, rule, record.values));
    }
  }
}
