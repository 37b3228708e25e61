import { Refusal } from "../../../core/model/errors.js";
import { mustGet } from "../../../core/model/model.js";
import type { Condition } from "../../../core/model/query.js";
import { EVENT_RESOURCE, type Operation } from "../../../core/model/resource.js";
import type { Values } from "../../../core/model/value.js";
import { quote } from "../../../core/values/text.js";
import { findPage } from "../../../store/find.js";
import { isListed, maySeeEvent } from "../access.js";
import type { StreamCall, StreamResult } from "../call.js";
import type { Work } from "../work.js";

/** The bytes of events at which a read ends early, as each open stream may have to keep one. */
const STRETCH = 256 * 1024;

export async function findPosition(
  work: Work,
  after: StreamCall["after"],
): Promise<Pick<StreamResult, "position" | "id">> {
  const log = mustGet(work.model.resources, EVENT_RESOURCE);
  if (typeof after === "number") return { position: after };
  if (after === undefined) {
    const order = { field: log.createdField, descending: true };
    const [latest] = (await findPage(work, log, { where: true, order, limit: 1 })).records;
    return { position: latest?.seq ?? 0, id: latest?.values.id as string | undefined };
  }
  const event = /^[!-~]+$/.test(after) ? await work.records.get(log, after) : undefined;
  if (event !== undefined) return { position: event.seq, id: after };
  throw new Refusal(
    "malformed_request",
    `The log has no event ${quote(after)} to resume from. It may have expired; 0 starts at the oldest.`,
  );
}

async function maySee(work: Work, operation: Operation, event: Values): Promise<boolean> {
  if (!(await isListed(work, operation, event))) return false;
  const resource = work.model.resources.get(event.resource as string);
  return resource !== undefined && maySeeEvent(work, resource, event.data as Values);
}

/** The next events that match `where`, of which it gives those that are `wanted`. */
export async function readOn(
  work: Work,
  start: Pick<StreamResult, "position" | "id">,
  { types, limit }: Pick<StreamCall, "types" | "limit">,
  where: Condition,
  wanted: (event: Values) => Promise<boolean>,
): Promise<StreamResult> {
  const log = mustGet(work.model.resources, EVENT_RESOURCE);
  const order = { field: log.createdField, descending: false };
  const query = { where, order, after: { value: 0, seq: start.position }, limit };
  const { records: read, hasMore } = await findPage(work, log, query, STRETCH);
  const events: Values[] = [];
  for (const { values } of read)
    if (types?.has(values.type as string) !== false && (await wanted(values))) events.push(values);
  const last = read.at(-1);
  const reached = last === undefined ? start : { position: last.seq, id: last.values.id as string };
  return { ...reached, events, hasMore };
}

/** Reads on in the event log. Each event is judged by the record that it is about. */
export async function followLog(work: Work, call: StreamCall): Promise<StreamResult> {
  const start = await findPosition(work, call.after);
  if (call.limit === 0) return { ...start, events: [], hasMore: false };
  return await readOn(work, start, call, true, (event) => maySee(work, call.operation, event));
}
