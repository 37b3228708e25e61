// Sends again what has failed. All of it is safe to repeat: what has been delivered or canceled is left alone.
import { z } from "zod";
import { Refusal } from "../../core/model/errors.js";
import { DELIVERY_RESOURCE, missedBy } from "../../core/model/events.js";
import { mustGet } from "../../core/model/model.js";
import { recoveryOf } from "../../core/model/operations.js";
import { allOf, not, type Condition } from "../../core/model/query.js";
import { idOf, type Operation, type Transition } from "../../core/model/resource.js";
import { untrashed } from "../../core/model/trash.js";
import { readId, selectById } from "../../runtime/engine/call.js";
import { countWhere, findResource, isAmong, parse, readSome, text, type Call, type Desk } from "./call.js";
import { listDisabled, subscriptionOf, subscriptionsOf } from "./deliveries.js";
import { PAGE, MOST_FOLLOWED, type Progress, type Queued, type Receiver } from "./types.js";

const AT_ONCE = 500;
const FAILED: Condition = { op: "eq", field: "status", value: "failed" };

const ONE = z.strictObject({ id: text });
const SOME = z.strictObject({ ids: z.array(text).max(MOST_FOLLOWED) });

/** With `id`, that subscription. Otherwise those that are disabled, or have deliveries among the latest failures. */
export async function listReceivers(call: Call): Promise<{ data: Receiver[] }> {
  const { model, clock } = call.engine;
  const resource = subscriptionsOf(model);
  if (resource === undefined) return { data: [] };
  const log = findResource(model, DELIVERY_RESOURCE);
  const only = call.query.get("id");
  const failing = only === null ? await readSome(call, log, FAILED, 200) : [];
  const named =
    only === null
      ? [...failing.flatMap((one) => subscriptionOf(one) ?? []), ...(await listDisabled(call, PAGE))]
      : [only];
  const ids = named.flatMap((id) => readId(resource, id) ?? []);
  const { field = "", off, reason = "" } = model.events.webhooks.subscriptions?.enabled ?? {};
  const data: Receiver[] = [];
  for (const values of await readSome(
    call,
    resource,
    allOf([isAmong(resource.id.field, ids), untrashed(resource)]),
    PAGE,
  )) {
    const id = String(idOf(resource, values));
    const missed = await countWhere(call, log, missedBy(id, clock.now(call.tenant)));
    const isDisabled = off !== undefined && values[field] === off;
    data.push({
      id,
      isDisabled,
      reason: isDisabled ? (values[reason] as string | undefined) : undefined,
      missed,
    });
  }
  return { data };
}

export async function recover({ engine, actor, body }: Call): Promise<Queued & { id: string }> {
  const { id } = parse(ONE, body);
  const resource = subscriptionsOf(engine.model);
  if (resource === undefined) throw new Refusal("not_found", "The spec has no subscriptions.");
  const selection = selectById(resource, readId(resource, id));
  const { value } = await engine.execute(actor, {
    output: "record",
    operation: recoveryOf(resource),
    selection,
  });
  const {
    was_disabled: enabled,
    deliveries,
    remaining,
  } = value as { was_disabled: boolean; deliveries: string[]; remaining: number };
  return { id, enabled, deliveries, remaining, held: 0 };
}

/** Tells whether it had failed. That is judged in the commit, so of two who retry it, one does. */
async function retryOne({ engine, actor }: Desk, id: string): Promise<boolean> {
  const log = findResource(engine.model, DELIVERY_RESOURCE);
  const replay = mustGet(log.operations, "replay");
  const operation: Operation = {
    ...replay,
    transition: { ...(replay.transition as Transition), from: ["failed"] },
  };
  try {
    await engine.execute(actor, { output: "record", operation, selection: selectById(log, id) });
    return true;
  } catch (error) {
    if (error instanceof Refusal && error.code === "invalid_state") return false;
    throw error;
  }
}

/** One failed delivery, or all. Those to a disabled subscription are held back, as they would only fail again. */
export async function retry(call: Call): Promise<Queued & { id?: string }> {
  const { model } = call.engine;
  const { id } = parse(ONE.partial(), call.body);
  const log = findResource(model, DELIVERY_RESOURCE);
  const asked = allOf([FAILED, id === undefined || isAmong("id", [id])]);
  const disabled = await listDisabled(call, model.limits.subscriptions);
  const isHeld = allOf([isAmong("destination", disabled), { op: "unset", field: "payload" }]);
  const open = allOf([asked, not(isHeld)]);
  const [total, held] = [
    await countWhere(call, log, open),
    await countWhere(call, log, allOf([asked, isHeld])),
  ];
  const ids = (await readSome(call, log, open, AT_ONCE)).map((values) => values.id as string).toReversed();
  const done = await Promise.all(ids.map((one) => retryOne(call, one)));
  const deliveries = ids.filter((_, at) => done[at]);
  return { id, enabled: false, deliveries, remaining: Math.max(0, total - ids.length), held };
}

/** What has come of deliveries that were queued. */
export async function readProgress(call: Call): Promise<Progress> {
  const { model } = call.engine;
  const { ids } = parse(SOME, call.body);
  const log = findResource(model, DELIVERY_RESOURCE);
  const count = async (...tests: Condition[]): Promise<number> => {
    let total = 0;
    for (let at = 0; at < ids.length; at += AT_ONCE)
      total += await countWhere(call, log, allOf([isAmong("id", ids.slice(at, at + AT_ONCE)), ...tests]));
    return total;
  };
  // Queueing clears the reason, and a failure gives one.
  const sending = await count(isAmong("status", ["pending"]), { op: "unset", field: "reason" });
  const delivered = await count(isAmong("status", ["delivered"]));
  const canceled = await count(isAmong("status", ["canceled"]));
  return { sending, delivered, canceled, failed: Math.max(0, ids.length - sending - delivered - canceled) };
}
