import { Refusal } from "../../../core/model/errors.js";
import { pageRoomOf } from "../../../core/model/limits.js";
import { allOf, byKey, type Condition, type Position, type Query } from "../../../core/model/query.js";
import { idOf } from "../../../core/model/resource.js";
import { toPosition, type Listing } from "../../../core/wire/cursor.js";
import {
  selectById,
  type Matching,
  type PageCall,
  type PageResult,
  type Selection,
  type Start,
} from "../call.js";
import { countRecords, readPage } from "../read.js";
import { selectCondition, selectNarrowing, selectRecord } from "../selection.js";
import type { Work } from "../work.js";

/** A test of a parent's unique field becomes one of the ids that it means, which the ref's index can serve. */
async function narrow(work: Work, condition: Condition): Promise<Condition> {
  if (typeof condition === "boolean") return condition;
  if ("of" in condition) {
    const of: Condition[] = [];
    for (const part of condition.of) of.push(await narrow(work, part));
    // Cursors are held to sorted filters, so one that has changed takes its new place.
    return of.every((part, at) => part === condition.of[at])
      ? condition
      : { ...condition, of: of.toSorted(byKey) };
  }
  if (condition.op !== "related") return condition;
  const { resource, own: field, other, several, where } = condition;
  if (typeof where === "boolean" || where.op !== "in" || several || other !== resource.id.field)
    return condition;
  if (resource.fields.get(where.field)?.unique !== true) return condition;
  const order = { field: resource.createdField, descending: false };
  const { records } = await readPage(work, resource, { where, order, limit: where.values.length });
  return { op: "in", field, values: records.map(({ values }) => idOf(resource, values)) };
}

async function findStart(
  work: Work,
  { resource, finds }: Selection,
  listing: Listing,
  start: Start,
): Promise<Pick<Query, "after" | "before" | "offset">> {
  const beside = (position: Position, backwards: boolean): Pick<Query, "after" | "before"> =>
    backwards ? { before: position } : { after: position };
  if ("offset" in start) return start.offset === 0 ? {} : start;
  if ("after" in start) return start;
  if ("cursor" in start) return beside(toPosition(resource, listing, start.cursor), start.cursor.backwards);
  const { code, message, facts } = start.unknown;
  const { seq, values } = await selectRecord(work, { ...selectById(resource, start.id), finds }).catch(
    (error: unknown) => {
      throw error instanceof Refusal ? new Refusal(code, message, facts) : error;
    },
  );
  return beside({ seq, value: values[listing.order.field] }, start.backwards);
}

/** The part of a call's condition that a cursor is held to, the whole of it, and the part that the spec wrote. */
export async function toMatching(
  work: Work,
  call: Matching,
): Promise<[steady: Condition, all: Condition, written: Condition]> {
  const { selection } = call;
  const [filters, drifting] = [await narrow(work, call.where), await narrow(work, call.drifting ?? true)];
  const steady = allOf([await selectCondition(work, selection), filters]);
  const written = await selectNarrowing(work, selection);
  return [steady, allOf([steady, drifting, written]), written];
}

export async function listPage(work: Work, call: PageCall): Promise<PageResult> {
  const { selection, order, limit, start = { offset: 0 } } = call;
  const { resource, finds } = selection;
  const [steady, where, written] = await toMatching(work, call);
  const listing = { where: steady, order };
  const query = { where, order, limit, ...(await findStart(work, selection, listing, start)) };
  const room = call.elastic === true ? pageRoomOf(work.model.limits) : undefined;
  const { records, hasMore, bytes } = await readPage(work, resource, query, { room, written, finds });
  const total =
    call.counted === true ? await countRecords(work, resource, where, { written, finds }) : undefined;
  return { records, hasMore, bytes, total, query, listing };
}
