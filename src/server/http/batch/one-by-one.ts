// A batch whose requests each commit alone.
import { Refusal } from "../../../core/model/errors.js";
import type { JsonObject } from "../../../core/model/json.js";
import { NO_RECORD } from "../../../core/model/resource.js";
import type { Id } from "../../../core/model/value.js";
import { replyWithError } from "../errors.js";
import { digest } from "../idempotency.js";
import type { Admitted, Exchange, WireReply } from "../message.js";
import { decode } from "../perform.js";
import { checkLength, runPart, takeIn, type Batch } from "./part.js";
import { toEntry, toRequest, withIds } from "./requests.js";

/**
 * Ties the key to these very requests, whatever the spec makes of a mismatch. Each of them then has a key of its own,
 * so a repeat runs only what has not been stored. Gives the headers that mark a repeat.
 */
async function noteKey({ engine, exchange, call, renderer }: Batch): Promise<WireReply["headers"]> {
  if (call.repeatable === undefined) return {};
  const repeatable = { ...call.repeatable, fingerprint: digest(call.repeatable.fingerprint) };
  const render = (): WireReply => ({ status: 200, headers: {} });
  return (await engine.execute(exchange.actor, { ...call, repeatable }, { ...renderer, render })).headers;
}

export async function runOneByOne(batch: Batch): Promise<WireReply> {
  const { engine, exchange, call, renderer, requests } = batch;
  const { model, observe } = engine;
  const { actor } = exchange;
  const marks = await noteKey(batch);
  const [ids, replies] = [new Map<string, Id | undefined>(), [] as JsonObject[]];
  let bytes = 0;
  for (const [at, asked] of requests.entries()) {
    if (performance.now() > (actor.deadline ?? Infinity))
      throw new Refusal(
        "timeout",
        `The batch ran out of time after ${at} of its requests. Repeat it with the same idempotency key.`,
      );
    let [own, id]: [Exchange, Id?] = [exchange];
    const take = async (admitted: Admitted): Promise<WireReply> => {
      takeIn(batch, admitted);
      const outcome = await runPart(
        engine.execute.bind(engine),
        admitted,
        await decode(engine, admitted),
        false,
      );
      id = outcome.status < 400 ? outcome.id : undefined;
      return outcome;
    };
    const key = call.repeatable && `${digest(call.repeatable.key)}/${at}`;
    let reply: WireReply;
    try {
      checkLength(batch, bytes);
      const [opened, answer] = batch.admit(toRequest(model, exchange, withIds(asked, ids)), {
        take,
        keyed: key !== undefined,
        key,
      });
      own = opened;
      reply = await answer;
    } catch (error) {
      reply = replyWithError(model, own, error, observe);
    }
    if (reply.drop === true) return reply;
    if (asked.name !== undefined) ids.set(asked.name, id);
    bytes += reply.body?.length ?? 0;
    replies.push(toEntry(reply));
  }
  const result = { record: NO_RECORD, created: false, value: { replies } };
  // What has been stored must be told, however long that makes the reply.
  const unbounded = { ...model, limits: { ...model.limits, reply: Infinity } };
  const reply = await engine.read(actor, (work) =>
    work.records.resolve(() => renderer.render(result, { ...work, model: unbounded })),
  );
  return { ...reply, headers: { ...reply.headers, ...marks } };
}
