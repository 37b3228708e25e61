import { refuseInput } from "../../core/model/errors.js";
import { isSame } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { idOf, type Operation, type Resource, type StoredRecord } from "../../core/model/resource.js";
import { isTrashed } from "../../core/model/trash.js";
import type { Values } from "../../core/model/value.js";
import { deleteRecord, insertRecord, updateRecord } from "../../store/records.js";
import { missing } from "../../core/values/violations.js";
import type { Circumstances } from "./change.js";
import { noteErased } from "./erased.js";
import { explainGone } from "./family.js";
import { keepEqualFiles } from "./files.js";
import { writeHistory } from "./history.js";
import { sharing } from "./invariants.js";
import { toRefusal } from "./objections.js";
import { firstRevision } from "./revisions.js";
import { checkSize } from "./size.js";
import { scheduleTimers } from "./timers.js";
import type { Change, Work } from "./work.js";
import { isAction } from "../../core/model/operation-kinds.js";

function listChanged(resource: Resource, before: Values | undefined, after: Values): string[] {
  const changed: string[] = [];
  for (const name of resource.fields.keys()) if (!isSame(before?.[name], after[name])) changed.push(name);
  return changed;
}

const listRequired = once(({ fields }: Resource) =>
  [...fields.values()].filter(({ required }) => required).map(({ name }) => name),
);

function checkRequired(resource: Resource, before: Values | undefined, after: Values): void {
  for (const name of listRequired(resource)) {
    if (after[name] === undefined && (before === undefined || before[name] !== undefined)) {
      throw refuseInput([missing([name])], resource.name);
    }
  }
}

/** An id that the runtime has made is new. */
function mayClash({ id }: Resource, key: readonly string[], changed: readonly string[]): boolean {
  const made = key[0] === id.field && key.length === 1 && id.kind !== "client";
  return !made && key.some((name) => changed.includes(name));
}

/** Keys have unique indexes, so they cannot wait for the end of the operation as other invariants do. */
async function checkKey(
  work: Work,
  resource: Resource,
  key: readonly string[],
  values: Values,
  changed: readonly string[],
  isNew: boolean,
): Promise<void> {
  const field = key.findLast((name) => changed.includes(name));
  const clash = sharing(key, values);
  const { records } = work;
  const [rival] = clash === false ? [] : await records.where(resource, clash, 1);
  // It meets itself where only the case of a caseless value changes.
  if (rival === undefined || (!isNew && idOf(resource, rival.values) === idOf(resource, values))) return;
  const where = await records.resolve(() => explainGone(records, resource, rival.values));
  const invariant = resource.invariants.find((rule) => rule.kind === "unique" && rule.fields === key);
  throw await toRefusal(work, invariant?.objection ?? { error: "already_exists", field }, {
    resource: resource.name,
    variables: { self: values },
    message: `Another ${resource.name} has this ${key.length === 1 ? "value" : key.join(" and ")}.${where}`,
    code: "unique",
    by: invariant?.name,
    detail: isTrashed(resource, rival.values) ? "is taken by a record in the trash" : "is taken",
  });
}

async function noteChange(work: Work, change: Change): Promise<void> {
  work.changes.push(change);
  const { history } = change.resource;
  if (history !== undefined) await writeHistory(work, mustGet(work.model.resources, history), change);
  await scheduleTimers(work, change);
  const { resource, operation, before = {}, after } = change;
  if (after === undefined || operation.erases === true)
    noteErased(work.erased, { resource, id: idOf(resource, before), patient: after === undefined });
}

/** Stores a record's new values. An update or action that changes nothing stores nothing, and gives back `stored` itself. */
export async function saveRecord(
  work: Work,
  resource: Resource,
  operation: Operation,
  stored: StoredRecord | undefined,
  next: Values,
  circumstances?: Circumstances,
): Promise<StoredRecord> {
  const before = stored?.values;
  const values = before === undefined ? next : keepEqualFiles(resource, before, next);
  const changed = listChanged(resource, before, values);
  if (stored !== undefined && changed.length === 0 && operation.transition === undefined) {
    // That an action ran is news, also where its record stays as it was.
    if (isAction(operation))
      await noteChange(work, {
        operation,
        resource,
        before,
        after: before,
        seq: stored.seq,
        changed,
        circumstances,
      });
    return stored;
  }
  if (operation.erases !== true) checkRequired(resource, before, values);
  for (const key of resource.keys)
    if (mayClash(resource, key, changed))
      await checkKey(work, resource, key, values, changed, stored === undefined);
  const { updatedField } = resource;
  // A schedule may run at a time before the record was last changed.
  const after =
    stored === undefined || updatedField === undefined
      ? values
      : { ...values, [updatedField]: Math.max(work.now, stored.values[updatedField] as number) };
  const change = { operation, resource, before, after, seq: stored?.seq, changed, circumstances };
  checkSize(work, change);
  const revision = stored === undefined ? firstRevision(work.model, resource) : stored.revision + 1;
  const record = { seq: stored?.seq ?? 0, revision, values: after };
  if (stored === undefined) await insertRecord(work.sql, resource, work.tenant, record);
  else
    await updateRecord(
      work.sql,
      resource,
      work.tenant,
      record,
      updatedField === undefined ? changed : [...changed, updatedField],
    );
  work.records.note(resource, idOf(resource, after), record);
  await noteChange(work, change);
  return record;
}

export async function removeRecord(
  work: Work,
  resource: Resource,
  operation: Operation,
  { values, seq }: StoredRecord,
  circumstances?: Circumstances,
): Promise<void> {
  const id = idOf(resource, values);
  await deleteRecord(work.sql, resource, work.tenant, id);
  work.records.note(resource, id, undefined);
  await noteChange(work, {
    operation,
    resource,
    before: values,
    after: undefined,
    seq,
    changed: [],
    circumstances,
  });
}
