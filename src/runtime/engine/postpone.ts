// Deletes a record that more goes with than one commit can hold. It is gone for readers at once, with its family,
// and a timer removes their rows. All that could refuse the deletion is asked first.
import { toFilter, findFilterProblem } from "../../core/expression/filter.js";
import { TooCostly } from "../../core/model/errors.js";
import { mustGet } from "../../core/model/model.js";
import { allOf, not, type Condition } from "../../core/model/query.js";
import { cascadeOf, standardOperation } from "../../core/model/operations.js";
import {
  idOf,
  memberOf,
  type Dependency,
  type Operation,
  type Resource,
  type StoredRecord,
} from "../../core/model/resource.js";
import type { Id } from "../../core/model/value.js";
import { findRecords, listIds } from "../../store/find.js";
import { insertRecord } from "../../store/records.js";
import { putRemoval } from "../../store/timers.js";
import { PURGE_AT, trashed, untrashed } from "../../core/model/trash.js";
import {
  isDependent,
  listDependents,
  listFamily,
  listParents,
  listPointers,
  type Pointer,
} from "../../core/model/family.js";
import { toGone, toPointing } from "./family.js";
import { sharing } from "./invariants.js";
import { completeInput } from "./nested.js";
import { toRefusal } from "./objections.js";
import { inBatches } from "./records.js";
import { pointingTo } from "./referrers.js";
import { findExcused, refuseReferenced } from "./settle.js";
import { EFFECT_LIMITS } from "./step.js";
import type { Work } from "./work.js";

/** For each tenant. Every read of their resources names them all. */
const MOST_UNDER_WAY = 500;

/** How many records deleting these would change besides, counted no further than `most`. */
async function countDependents(
  work: Work,
  root: Resource,
  id: Id,
  most: number,
  trashing: boolean,
): Promise<number> {
  const seen = new Set([`${root.name} ${id}`]);
  const waiting: [Resource, Id[]][] = [[root, [id]]];
  for (const [resource, ids] of waiting) {
    for (const { source, field } of listDependents(work.model.resources, resource, trashing)) {
      const where = allOf([pointingTo(field, resource.name, ids), !trashing || untrashed(source)]);
      const found = await listIds(work, source, where, most + 1);
      const fresh = found.filter((one) => seen.size < seen.add(`${source.name} ${one}`).size);
      if (seen.size > most) return most;
      for (const group of inBatches(field.onDelete === "cascade" ? fresh : [])) waiting.push([source, group]);
    }
  }
  return seen.size - 1;
}

export async function isTooMuch(
  work: Work,
  resource: Resource,
  { values }: StoredRecord,
  trashing: boolean,
): Promise<boolean> {
  const { tries } = work;
  const most = tries.postponing ? 1 : Math.max(1, EFFECT_LIMITS.changes - work.changes.length);
  const count = await countDependents(work, resource, idOf(resource, values), most, trashing);
  tries.cascaded ||= count > 0;
  return count >= most;
}

function refuse(why: string): TooCostly {
  return new TooCostly(`would change more records than one write may, and cannot do it in batches: ${why}`);
}

/** Whether a record whose rule reads so far goes whenever the record that it reads goes. */
function goesAlong(
  { model: { resources } }: Work,
  family: ReadonlySet<Resource>,
  root: Resource,
  { links }: Dependency,
): boolean {
  return links.every(({ resource, field: name }) => {
    const from = mustGet(resources, resource);
    const { children, onDelete, type } = memberOf(from, name) ?? {};
    // Only records that go can still point to one that does, as any other refuses the deletion.
    if (children === undefined) return onDelete !== "keep" && onDelete !== "unset" && type !== undefined;
    const child = mustGet(resources, children.resource);
    const ways = listParents(child).filter(({ to }) => family.has(mustGet(resources, to)));
    return ways.every((way) => way.name === children.by) && (child !== root || from === root);
  });
}

/** Refuses where the family has no form in SQL, or where a record that stays might object halfway. */
function checkShape(work: Work, root: Resource, family: ReadonlySet<Resource>): void {
  const { resources } = work.model;
  const removed = new Set<string>();
  for (const member of family) {
    for (const { source, field } of listPointers(resources, member)) {
      if (field.onDelete !== "cascade") continue;
      removed.add(source.name);
      if (field.type.kind !== "ref") throw refuse(`${source.name}.${field.name} is no single ref`);
      if (source !== member && listFamily(resources, source).has(member))
        throw refuse(`${source.name} and ${member.name} cascade to each other`);
    }
  }
  for (const { name: owner, invariants } of resources.values())
    for (const { name, dependencies } of invariants)
      if (dependencies.some((read) => removed.has(read.resource) && !goesAlong(work, family, root, read)))
        throw refuse(`the rule ${name} of ${owner} reads them`);
}

/** Holds the rows of one resource that are `going` to the `require` of what takes them. */
async function checkRequirements(
  work: Work,
  resource: Resource,
  operation: Operation,
  going: Condition,
): Promise<void> {
  if (going === false) return;
  const variables = { ...work.variables, input: completeInput(operation, {}) };
  for (const requirement of operation.require) {
    const { that } = requirement;
    if ("next" in that.variables || findFilterProblem(that, work.model.resources, resource) !== undefined)
      throw refuse(`the database cannot test the "require" of ${operation.id}`);
    const met = toFilter(that, resource, variables, work.records);
    const [unmet] = await findRecords(work, resource, allOf([going, not(met)]), 1);
    if (unmet === undefined) continue;
    const message = `The ${resource.name} does not meet a condition of ${operation.name}.`;
    const occasion = {
      resource: resource.name,
      variables: { ...variables, self: unmet.values, next: unmet.values },
      message,
    };
    throw await toRefusal(work, { ...requirement, error: requirement.else }, occasion);
  }
}

async function mayPoint(
  work: Work,
  { source, field: { name, type } }: Pointer,
  resource: Resource,
  going: Condition,
  among: Condition,
): Promise<boolean> {
  const points: Condition =
    type.kind === "ref" ? toPointing(name, resource, going) : { op: "set", field: name };
  return (await listIds(work, source, allOf([points, among]), 1)).length > 0;
}

/** Refuses if a record that stays would lose a ref which one of its invariants reads. */
async function checkUnneeded(work: Work, resource: Resource, going: Condition): Promise<void> {
  const { resources } = work.model;
  for (const pointer of listPointers(resources, resource)) {
    const { source, field } = pointer;
    if (field.onDelete !== "unset") continue;
    const reads = (read: Dependency): boolean =>
      read.resource === source.name && read.fields.includes(field.name);
    const stays = not(toGone(resources, work.records.removals(), source));
    for (const { name: owner, invariants } of resources.values()) {
      const rule = invariants.find(
        ({ kind, dependencies }) => kind === "condition" && dependencies.some(reads),
      );
      if (rule !== undefined && (await mayPoint(work, pointer, resource, going, stays)))
        throw refuse(`the rule ${rule.name} of ${owner} reads ${source.name}.${field.name}`);
    }
  }
}

/** Refuses if a record that stays points to one of the rows that are `going`. */
async function checkUnrestricted(
  work: Work,
  resource: Resource,
  going: Condition,
  trashing: boolean,
): Promise<void> {
  for (const pointer of listPointers(work.model.resources, resource)) {
    const { source, field } = pointer;
    if (isDependent(pointer) || field.onDelete === "keep") continue;
    const stays = allOf([not(await findExcused(work, source)), !trashing || untrashed(source)]);
    const isSingle = field.type.kind === "ref";
    if (!(await mayPoint(work, pointer, resource, going, stays))) continue;
    throw isSingle
      ? refuseReferenced(resource, pointer)
      : refuse(`${source.name}.${field.name} may point to them`);
  }
}

/** Takes the record's family from readers. Its own deletion goes on as any other's does. */
export async function postpone(
  work: Work,
  root: Resource,
  target: StoredRecord,
  trashing: boolean,
): Promise<void> {
  const { model, records, sql, tenant, now } = work;
  const { resources } = model;
  const id = idOf(root, target.values);
  const family = listFamily(resources, root);
  checkShape(work, root, family);
  const earlier = await records.resolve(() => records.removals());
  if ([...earlier.values()].flat().length >= MOST_UNDER_WAY)
    throw refuse(`${MOST_UNDER_WAY} such deletions are under way`);
  records.noteRemoval(root, id);
  // With a time of its own, the row would stand for a record on its way to the trash.
  const values = root.trash === undefined ? target.values : { ...target.values, [PURGE_AT]: undefined };
  work.postponed.push({ resource: root, record: { ...target, values }, trashing });
  for (const member of family) {
    const own: Condition = member === root && { op: "eq", field: root.id.field, value: id };
    const taken = toGone(resources, new Map([[root.name, [id]]]), member);
    if (!trashing) await checkUnneeded(work, member, taken);
    if (member === root && !listParents(root).some(({ to }) => to === root.name)) continue;
    const going = allOf([taken, not(own), not(toGone(resources, earlier, member))]);
    await checkRequirements(work, member, cascadeOf(member, "cascade"), allOf([going, untrashed(member)]));
    if (!trashing)
      await checkRequirements(
        work,
        member,
        standardOperation(member, "purge"),
        allOf([going, trashed(member)]),
      );
    await checkUnrestricted(work, member, going, trashing);
  }
  await putRemoval(sql, tenant, root.name, id, now);
}

/** Once a write has been judged without them, puts their rows back: their children's effects and events may read them. */
export async function restorePostponed(work: Work): Promise<void> {
  for (const { resource, record } of work.postponed.filter(({ trashing }) => !trashing)) {
    const { values } = record;
    for (const key of resource.keys)
      if ((await listIds(work, resource, sharing(key, values), 1)).length > 0)
        throw refuse(`the same write gives another ${resource.name} its ${key.join(" and ")}`);
    await insertRecord(work.sql, resource, work.tenant, record);
    work.totals.note({ resource, after: values });
  }
}
