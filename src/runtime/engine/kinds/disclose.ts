// All that is held on a person: their record, and those that point to it or cascade from it, each with its past.
import { isErasedAlong, listPointers } from "../../../core/model/family.js";
import { SUBJECT_FIELD, TIME_FIELD } from "../../../core/model/history.js";
import type { Json } from "../../../core/model/json.js";
import { viewingIdOf } from "../../../core/model/operations.js";
import { isPersonal, toMention } from "../../../core/model/personal.js";
import { allOf } from "../../../core/model/query.js";
import { EVENT_RESOURCE, idOf, type Resource, type StoredRecord } from "../../../core/model/resource.js";
import { withKeptChildren } from "../../../core/model/trash.js";
import { isSecret, type Id, type Values } from "../../../core/model/value.js";
import { renderRecord, viewOf, type View } from "../../../core/render/record.js";
import { formatTime } from "../../../core/values/time.js";
import { writeValue, writingFor } from "../../../core/values/write.js";
import { listMentioning } from "../../../store/mentions.js";
import { checkAllowed, isPermitted, isReadable, permittedRecords, readRule, rowsOf } from "../access.js";
import type { RecordCall, RecordResult } from "../call.js";
import { inBatches } from "../records.js";
import { pointingTo } from "../referrers.js";
import { selectRecord } from "../selection.js";
import type { Work } from "../work.js";

type Found = readonly [resource: Resource, values: Values];

function inOrder(records: readonly StoredRecord[]): Values[] {
  return records.toSorted((a, b) => a.seq - b.seq).map(({ values }) => values);
}

/** Those that the caller may get, in the trash too. */
async function listRelated(work: Work, [root, own]: Found): Promise<Found[]> {
  const { model, records, actor } = work;
  const found = new Map<string, Found>([[`${root.name} ${idOf(root, own)}`, [root, own]]]);
  const waiting: [Resource, Id[]][] = [[root, [idOf(root, own)]]];
  for (const [at, [resource, ids]] of waiting.entries())
    for (const { source, field } of listPointers(model.resources, resource)) {
      const cascades = isErasedAlong(field);
      if (field.onDelete === "keep" || isSecret(field) || (at > 0 && !cascades)) continue;
      if (actor.pass?.operations?.has(viewingIdOf(source.name)) === false) continue;
      const permitted = await records.resolve(() => withKeptChildren(source, permittedRecords(work, source)));
      const pointing = inOrder(
        await records.where(source, allOf([pointingTo(field, resource.name, ids), permitted])),
      );
      const shown = await records.resolveEach(pointing, (values) => isReadable(work, values, field));
      const fresh = pointing.filter(
        (values, index) => shown[index] && !found.has(`${source.name} ${idOf(source, values)}`),
      );
      for (const values of fresh) found.set(`${source.name} ${idOf(source, values)}`, [source, values]);
      for (const group of inBatches(cascades ? fresh.map((values) => idOf(source, values)) : []))
        waiting.push([source, group]);
    }
  return [...found.values()];
}

async function listHistory(work: Work, view: View, [resource, values]: Found): Promise<Json[]> {
  const history = work.model.resources.get(resource.history ?? "");
  if (history === undefined) return [];
  const where = allOf([
    { op: "eq", field: SUBJECT_FIELD, value: idOf(resource, values) },
    { op: "gte", field: TIME_FIELD, value: values[resource.createdField] ?? 0 },
    await work.records.resolve(() => rowsOf(work, history, readRule(work, history))),
  ]);
  return await work.records.resolveEach(inOrder(await work.records.where(history, where)), (entry) =>
    renderRecord(view, history, entry),
  );
}

/** The record as each of its own events has it. */
async function listEvents(work: Work, view: View, [resource, values]: Found): Promise<Json[]> {
  const { model, records, sql, tenant, meter } = work;
  const log = model.resources.get(EVENT_RESOURCE);
  if (log === undefined) return [];
  const id = idOf(resource, values);
  const ids = await listMentioning(
    sql,
    log,
    { tenant, mention: toMention(resource.name, id), until: work.now },
    meter.room + 1,
  );
  const events: Values[] = [];
  for (const group of inBatches(ids))
    events.push(...inOrder(await records.where(log, { op: "in", field: "id", values: group })));
  const own = events.filter(
    (event) =>
      event.resource === resource.name &&
      idOf(resource, event.data as Values) === id &&
      (event.data as Values)[resource.createdField] === values[resource.createdField],
  );
  const shown = await records.resolveEach(
    own,
    ({ id: event = null, type = null, created_at, data }): Json[] => {
      if (!isPermitted(work, resource, data as Values)) return [];
      const timestamp = formatTime(created_at as number, view.writing.time);
      return [{ id: event, type, timestamp, data: renderRecord(view, resource, data as Values) }];
    },
  );
  return shown.flat();
}

/** The personal values that no reply shows. A secret stays one. */
function listHidden(work: Work, view: View, [{ fields }, values]: Found): Values {
  const hidden = [...fields.values()].filter(
    (field) =>
      field.personal === true && field.hidden === true && !isSecret(field) && isReadable(work, values, field),
  );
  return Object.fromEntries(
    hidden.map((field) => {
      const value = values[field.name];
      return [
        field.name,
        value === undefined ? null : writeValue(field.type, value, writingFor(field, view.writing)),
      ];
    }),
  );
}

/** Only a record with personal fields comes with its past. Without `related`, it is the one record alone. */
export async function gatherDisclosure(work: Work, subject: Found, related = true): Promise<Values[]> {
  const { model, actor, records } = work;
  const view = viewOf(work, model.versions.all.get(actor.version) ?? model.versions.current);
  const found = related ? await listRelated(work, subject) : [subject];
  const shown = await records.resolveEach(found, (one) => ({
    record: renderRecord(view, ...one),
    hidden: listHidden(work, view, one),
  }));
  const all: Values[] = [];
  for (const [at, one] of found.entries()) {
    const [history, events] = isPersonal(one[0])
      ? [await listHistory(work, view, one), await listEvents(work, view, one)]
      : [[], []];
    all.push({ resource: one[0].name, ...shown[at], history, events });
  }
  return all;
}

export async function discloseRecord(
  work: Work,
  { operation, selection }: RecordCall,
): Promise<RecordResult> {
  const record = await selectRecord(work, selection);
  await work.records.resolve(() => checkAllowed(work, operation, { ...work.variables, self: record.values }));
  return {
    record,
    created: false,
    value: { records: await gatherDisclosure(work, [selection.resource, record.values]) },
  };
}
