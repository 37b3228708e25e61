import { passes } from "../../../core/expression/evaluate.js";
import { mustGet } from "../../../core/model/model.js";
import { idOf, WATCHED_FIELD } from "../../../core/model/resource.js";
import type { Id, Values } from "../../../core/model/value.js";
import { checkAllowed, isListed, isVisible, maySeeEvent } from "../access.js";
import type { Selection, StreamCall, StreamResult } from "../call.js";
import { selectRecord } from "../selection.js";
import type { Work } from "../work.js";
import { findPosition, readOn } from "./stream.js";

async function open(work: Work, { operation }: StreamCall, selection: Selection): Promise<Id> {
  const { values } = await selectRecord(work, selection);
  await work.records.resolve(() => checkAllowed(work, operation, { ...work.variables, self: values }));
  return idOf(selection.resource, values);
}

/** Reads on in the events of one record. */
export async function followRecord(work: Work, call: StreamCall): Promise<StreamResult> {
  const { operation, of = "", after = 0, limit } = call;
  const { records } = work;
  const resource = mustGet(work.model.resources, operation.resource);
  const id = typeof of === "object" ? await open(work, call, of) : of;
  // Before the events, so that those of the change which ends the stream are among them.
  const self = (await records.get(resource, id))?.values;
  const isAllowed = self === undefined || (await isListed(work, operation, self));
  const isDone =
    self === undefined ||
    !isAllowed ||
    (await records.resolve(
      () => !isVisible(work, resource, self) || passes(operation.until ?? false, { self }, records),
    ));
  // An earlier record may have had its id.
  const since = (self?.[resource.createdField] ?? 0) as number;
  const wanted = async ({ resource: name, data }: Values): Promise<boolean> =>
    limit > 0 &&
    isAllowed &&
    name === resource.name &&
    (((data as Values)[resource.createdField] ?? since) as number) >= since &&
    (self !== undefined || (await isListed(work, operation, data as Values))) &&
    (await maySeeEvent(work, resource, data as Values));
  const start = await findPosition(work, after);
  const where = { op: "eq", field: WATCHED_FIELD, value: String(id) } as const;
  const read = await readOn(work, start, { ...call, limit: limit || 1 }, where, wanted);
  if (limit > 0) return { ...read, of: id, isOver: isDone && !read.hasMore };
  return { ...start, events: [], hasMore: false, of: id, isOver: isDone && read.position === start.position };
}
