// What waits until an operation and all its effects are done: refs to deleted records, invariants, schedules, and timers that read other records.
import { Refusal } from "../../core/model/errors.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { isTrashed, untrashed } from "../../core/model/trash.js";
import { allOf, not, type Condition } from "../../core/model/query.js";
import { cascadeOf } from "../../core/model/operations.js";
import {
  idOf,
  memberOf,
  type Dependency,
  type Invariant,
  type Link,
  type Resource,
  type Transition,
} from "../../core/model/resource.js";
import { listRecurring, type Recurring } from "../../core/model/schedule.js";
import type { Id, Values } from "../../core/model/value.js";
import { isDependent, listFamily, listParents, listPointers, type Pointer } from "../../core/model/family.js";
import { explainGone, isGone, mayLinger, toGone } from "./family.js";
import { checkInvariant } from "./invariants.js";
import { findReferrers } from "./referrers.js";
import { moveSchedule } from "./schedules.js";
import { moveTimer } from "./timers.js";
import type { Change, Work } from "./work.js";

type Moved = Omit<Change, "operation">;

/** A rule of `owner`'s records, and one of the things that it reads. */
interface Watch extends Dependency {
  readonly owner: Resource;
  readonly rule: Invariant | Transition | Recurring;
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
    ...listRecurring(owner).flatMap((rule) =>
      rule.schedule.dependencies.map((dependency) => ({ ...dependency, owner, rule })),
    ),
  ]);
}

const watchesOf = once(listWatches);

function concerns({ resource: name, fields }: Watch, { resource, before, after, changed }: Moved): boolean {
  if (resource.name !== name) return false;
  return (
    before === undefined ||
    after === undefined ||
    isTrashed(resource, before) !== isTrashed(resource, after) ||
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
        ? await findReferrers(
            work,
            { source, field },
            resource.name,
            id,
            allOf([not(await findGone(work, source)), untrashed(source)]),
          )
        : [await work.records.get(source, id)];
    for (const record of sources) if (record !== undefined) found.push(record.values);
  }
  return found;
}

function isFollowing({ resources }: Model, link: Link | undefined): boolean {
  const source = link && mustGet(resources, link.resource);
  const field = link && source?.fields.get(link.field);
  return source !== undefined && field !== undefined && isDependent({ source, field });
}

async function findOwners(work: Work, watch: Watch, changes: readonly Moved[]): Promise<Id[]> {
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

export function refuseReferenced({ name }: Resource, { source, field }: Pointer, where = ""): Refusal {
  const message = `This ${name} is still the ${field.name} of a record of ${source.name}.${where}`;
  return new Refusal("still_referenced", message, { resource: name });
}

function findGone({ model: { resources }, records }: Work, resource: Resource): Promise<Condition> {
  return records.resolve(
    () => mayLinger(resources, resource) && toGone(resources, records.removals(), resource),
  );
}

/** Whether removing these rows evaluates anything, which might follow their refs. */
function readsAsItGoes({ resources, events }: Model, resource: Resource): boolean {
  return [...listFamily(resources, resource)].some((member) => {
    const { id, effects } = cascadeOf(member, "cascade");
    const reads = (events.emittedBy.get(id) ?? []).some(
      ({ when, matches, vars, targets }) => (when ?? matches) !== undefined || vars.size + targets.length > 0,
    );
    return listParents(member).length > 0 && (reads || effects.length > 0);
  });
}

/** The rows whose refs keep nothing from being deleted. */
export async function findExcused(work: Work, source: Resource): Promise<Condition> {
  const { model, records, postponed } = work;
  const gone = await findGone(work, source);
  if (gone === false || records.isRemoving || !readsAsItGoes(model, source)) return gone;
  const own = new Map<string, Id[]>();
  for (const { resource, record } of postponed)
    own.set(resource.name, [...(own.get(resource.name) ?? []), idOf(resource, record.values)]);
  return toGone(model.resources, own, source);
}

function isPostponed({ postponed }: Work, { resource, before }: Moved): boolean {
  return postponed.some(
    (one) => one.resource === resource && idOf(resource, one.record.values) === before?.[resource.id.field],
  );
}

/** Refuses if any record that stays still points to this deleted one. */
async function checkUnreferenced(work: Work, change: Moved, id: Id): Promise<void> {
  const { resource } = change;
  const trashing = change.after !== undefined;
  for (const pointer of listPointers(work.model.resources, resource)) {
    const { source, field } = pointer;
    if (field.onDelete === "keep" || (isDependent(pointer) && (trashing || isPostponed(work, change))))
      continue;
    const excused = await (isDependent(pointer) ? findGone : findExcused)(work, source);
    // A record in the trash must find all that it points to when it comes back.
    const stays = allOf([not(excused), !trashing || untrashed(source)]);
    const [one] = await findReferrers(work, { source, field }, resource.name, id, stays, 1);
    if (one === undefined) continue;
    const where = await work.records.resolve(() => explainGone(work.records, source, one.values));
    throw refuseReferenced(resource, pointer, where);
  }
}

function isDeletion({ resource, before, after }: Moved): boolean {
  return after === undefined || (isTrashed(resource, after) && !isTrashed(resource, before));
}

/** Whether `settle` has anything to look at. */
export function isUnsettled(model: Model, changes: readonly Moved[]): boolean {
  return changes.some(
    (change) => isDeletion(change) || watchesOf(model).some((watch) => concerns(watch, change)),
  );
}

/** Refuses the changes unless all is in order after them. Only an objection to `asked` can blame a field of the request. */
export async function settle(
  work: Work,
  changes: readonly Moved[],
  asked?: { readonly resource: Resource; readonly id: Id },
): Promise<void> {
  for (const change of changes) {
    const { resource, before } = change;
    if (before !== undefined && isDeletion(change))
      await checkUnreferenced(work, change, idOf(resource, before));
  }
  const done = new Set<string>();
  for (const watch of watchesOf(work.model)) {
    const { owner, rule } = watch;
    // Those that depend on a postponed record are judged as they are let go.
    const waits = isFollowing(work.model, watch.links.at(-1));
    const relevant = changes.filter(
      (change) => concerns(watch, change) && !(waits && isPostponed(work, change)),
    );
    for (const id of relevant.length === 0 ? [] : await findOwners(work, watch, relevant)) {
      const key = `${owner.name} ${"objection" in rule} ${rule.name} ${id}`;
      const record = done.has(key) ? undefined : await work.records.get(owner, id);
      done.add(key);
      if (record === undefined) continue;
      const { records } = work;
      if (await records.resolve(() => isGone(records, owner, record.values))) continue;
      const own = asked?.resource === owner && asked.id === id;
      if ("objection" in rule) await checkInvariant(work, owner, rule, record.values, own);
      else if ("schedule" in rule) await moveSchedule(work, owner, rule, record.values);
      else await moveTimer(work, owner, rule, record.values);
    }
  }
}
