// Keeps the reply to a call with an idempotency key, and gives it again to a caller who may see all that it shows.
import { findRuled } from "../../core/expression/gates.js";
import { idOf, NO_RECORD, SERVICE, type Resource, type StoredRecord } from "../../core/model/resource.js";
import { parseId, type RecordCall, type RecordResult, type Renderer, type Repeatable } from "./call.js";
import {
  checkGrants,
  describeStandpoint,
  refuseRepeat,
  seesSameChildren,
  type Standpoint,
} from "./grants.js";
import { recallReply, rememberReply } from "./replay.js";
import type { Grant, Work } from "./work.js";

/** What is stored beside a reply's own members. */
interface Marks {
  /** It is an error, although the write committed. */
  readonly failed?: true;
  /** What the rules let it show. */
  readonly grants?: readonly Grant[];
  /** Absent from what the first release stored. */
  readonly standpoint?: Standpoint;
}

export function afterShownOnce({ fields }: Resource, record: StoredRecord): StoredRecord {
  const kept = Object.entries(record.values).filter(([name]) => fields.get(name)?.shownOnce !== true);
  return { ...record, values: Object.fromEntries(kept) };
}

/** A reply without a standpoint may be anyone's who shares the key. That matters only beside read rules. */
function assumeStandpoint({ model, actor, now: at }: Work): Standpoint {
  const { id: caller, roles } = actor.caller;
  if (model.limits.idempotency.by !== "tenant" || findRuled(model.auth.allow, model.resources) === undefined)
    return { caller, roles, at, broods: [] };
  const broods = [...model.resources.values()]
    .flatMap(({ computed }) => [...computed.values()])
    .flatMap(({ children }) => (children === undefined ? [] : [[children.resource, true, ""] as const]));
  return { caller: "", roles: [], at, broods };
}

/** The reply to a call that has been carried out under this key already. */
export async function findRepeat<T>(
  work: Work,
  { operation, selection: { resource } }: RecordCall,
  repeatable: Repeatable,
  renderer: Renderer<RecordResult, T>,
): Promise<T | undefined> {
  const { repeats } = renderer;
  if (repeats === undefined) throw new Error("A call with an idempotency key needs a renderer of repeats.");
  const replay = await recallReply(work, resource, repeatable);
  if (replay === undefined) return undefined;
  const first = JSON.parse(replay.reply) as T & Marks;
  const { standpoint = assumeStandpoint(work), grants = [], failed = false } = first;
  const id = resource === SERVICE ? undefined : parseId(resource, replay.record);
  const { caller } = work.actor;
  const own = standpoint.caller === caller.id;
  await checkGrants(
    work,
    own || id === undefined || !repeats.showsRecord(first) ? grants : [...grants, [resource.name, id]],
    own,
  );
  const same = own && standpoint.roles.every((role) => caller.roles.includes(role));
  if ((!same && repeats.isPersonal(first)) || !seesSameChildren(work, standpoint)) {
    // It might hold more than they may see, and does not if it is what they would be shown now.
    // A result cannot be had again without running the action.
    if (operation.returns !== undefined) throw refuseRepeat();
    const record = id === undefined ? NO_RECORD : await work.records.get(resource, id);
    if (record === undefined) throw refuseRepeat();
    const result = { record: afterShownOnce(resource, record), created: operation.does === "makes" };
    const fresh = await work.records.resolve(() => renderer.render(result, work));
    if (!repeats.showSame(first, fresh)) throw refuseRepeat();
  }
  return repeats.repeat(first, failed, work, id);
}

/** Stores a reply in the commit that it reports. */
export function keepForRepeat(
  work: Work,
  { operation, selection: { resource } }: RecordCall,
  repeatable: Repeatable,
  { record, failure }: RecordResult,
  reply: unknown,
  showsRecord: boolean,
): Promise<void> {
  // An erasure's own reply, and a deletion's that shows nothing, can be given again.
  const isClean = operation.erases === true || (operation.does === "removes" && !showsRecord);
  const about = work.records.met.listMentions().filter((mention) => !(isClean && work.erased.has(mention)));
  const marks: Marks = {
    failed: failure && true,
    grants: work.guard.grants,
    standpoint: describeStandpoint(work),
  };
  return rememberReply(
    work,
    repeatable,
    resource === SERVICE ? "" : idOf(resource, record.values),
    JSON.stringify(Object.assign({}, reply, marks)),
    about,
  );
}
