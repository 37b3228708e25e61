// Runs the requests of a batch. Each is admitted as any other is: credentials, rate limits, rules and interceptors.
import { hash } from "node:crypto";
import { Refusal, TooCostly, type Violation } from "../../core/model/errors.js";
import type { JsonObject } from "../../core/model/json.js";
import { BATCH } from "../../core/model/operations.js";
import { idOf, NO_RECORD } from "../../core/model/resource.js";
import type { Id, Value } from "../../core/model/value.js";
import { formatSize } from "../../core/values/units.js";
import type { Execute, RecordCall, Renderer, Results } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { checkParts, fillIn, toEntry, toRequest, withIds, type Asked } from "./batch-parts.js";
import { replyWithError } from "./errors.js";
import {
  malformed,
  type Admitted,
  type Exchange,
  type Part,
  type WireReply,
  type WireRequest,
} from "./message.js";
import { decode, decodeWrite, type Task } from "./perform.js";

/** A commit holds up other writes, and a list or report in it may be slow. */
const LONGEST_WITH_LISTS_MS = 2000;

/** Sends a request through the checks. Unlike a handler, it rejects where one fails. */
export type AdmitPart = (request: WireRequest, part: Part) => [Exchange, Promise<WireReply>];

/** With the id of its record, which a stored reply keeps too. */
type Outcome = WireReply & { readonly id?: Id };

interface Batch extends Task<"record"> {
  readonly engine: Engine;
  readonly exchange: Admitted;
  readonly admit: AdmitPart;
  readonly requests: readonly Asked[];
}

/** A request's own reply, which ends an atomic batch. */
class Failed extends Error {
  readonly reply: WireReply;

  constructor(reply: WireReply) {
    super("A request of a batch was answered with an error.");
    this.reply = reply;
  }
}

function checkFits({ exchange }: Batch, { route: { operation }, actor }: Admitted, atomic: boolean): void {
  const { id, flow, realm, output, code } = operation;
  if (id === BATCH || flow === true || realm !== undefined || output === "stream")
    throw malformed(`${id} cannot be part of a batch.`);
  if (!atomic) return;
  const { caller, version } = exchange.actor;
  if (code !== undefined) throw malformed(`${id} runs code, which no commit can hold. Send "atomic": false.`);
  if (actor.version !== version || actor.caller.id !== caller.id || actor.caller.tenant !== caller.tenant)
    throw malformed("The requests of an atomic batch must have its caller, tenant and version.");
}

/** With `strict`, an operation that would commit and yet answer with an error is refused. */
function run(execute: Execute, { call, renderer }: Task, strict: boolean): Promise<Outcome> {
  const { repeats } = renderer;
  const own: Renderer<Results[keyof Results], Outcome> = {
    ...renderer,
    render(result, scene) {
      const { record, failure } = result !== undefined && "record" in result ? result : {};
      if (strict && failure !== undefined) throw failure;
      const id = record && "selection" in call ? idOf(call.selection.resource, record.values) : undefined;
      return { ...renderer.render(result, scene), id };
    },
    repeats: repeats && {
      ...repeats,
      repeat: (first, ...rest) => ({ ...repeats.repeat(first, ...rest), id: first.id }),
    },
  };
  return execute(call, own);
}

function tooLong({ engine }: Batch): TooCostly {
  return new TooCostly(
    `would bring the batch's reply to more than ${formatSize(engine.model.limits.reply)} (limits.reply)`,
  );
}

async function runOneByOne(batch: Batch): Promise<WireReply> {
  const { engine, exchange, call, renderer, requests } = batch;
  const { model, observe } = engine;
  const { actor } = exchange;
  const { repeatable } = call;
  // This ties the key to these requests. Each then has a key of its own, so a repeat runs only what has not been stored.
  const noted =
    repeatable &&
    (await engine.execute(actor, call, { ...renderer, render: () => ({ status: 200, headers: {} }) }));
  const [ids, replies] = [new Map<string, Id | undefined>(), [] as JsonObject[]];
  let bytes = 0;
  for (const [at, asked] of requests.entries()) {
    let [own, id]: [Exchange, Id?] = [exchange];
    const take = async (admitted: Admitted): Promise<WireReply> => {
      checkFits(batch, admitted, false);
      const outcome = await run(
        (...given) => engine.execute(admitted.actor, ...given),
        await decode(engine, admitted),
        false,
      );
      id = outcome.status < 400 ? outcome.id : undefined;
      return outcome;
    };
    const key = repeatable && `${hash("sha256", repeatable.key, "base64url")}/${at}`;
    let reply: WireReply;
    // Nobody waits for the rest.
    if (performance.now() > (actor.deadline ?? Infinity)) break;
    try {
      if (bytes > model.limits.reply) throw tooLong(batch);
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
  return { ...reply, headers: { ...reply.headers, ...noted?.headers } };
}

/** A request that has been admitted, and waits for the commit; or that has been answered without an operation. */
type Waiting =
  | { readonly exchange: Admitted; readonly violations?: readonly Violation[]; readonly reply?: undefined }
  | { readonly exchange: Exchange; readonly reply: WireReply };

/** Does what is slow. `outcome` is what the interceptors around the request get. */
async function prepare(
  batch: Batch,
  asked: Asked,
  outcome: Promise<WireReply>,
  note: (own: Exchange) => void,
): Promise<Waiting> {
  const { engine, exchange, call } = batch;
  const waiting = await new Promise<Waiting>((resolve, reject) => {
    const take = (admitted: Admitted): Promise<WireReply> => (resolve({ exchange: admitted }), outcome);
    const [own, answer] = batch.admit(toRequest(engine.model, exchange, asked), {
      take,
      keyed: call.repeatable !== undefined,
    });
    note(own);
    answer.then((reply) => resolve({ exchange: own, reply }), reject);
  });
  if (waiting.reply !== undefined) {
    if (waiting.reply.status >= 400 || waiting.reply.drop === true) throw new Failed(waiting.reply);
    return waiting;
  }
  checkFits(batch, waiting.exchange, true);
  if (!waiting.exchange.route.operation.writes) return waiting;
  // What is wrong with it comes up again in the commit, where its names have ids.
  const early = await decodeWrite(engine, { ...waiting.exchange }).catch(() => undefined);
  return { ...waiting, violations: early && (await engine.checkAddresses(early.call)) };
}

async function runAsOne(batch: Batch): Promise<WireReply> {
  const { engine, exchange, call, renderer, requests } = batch;
  const { model, observe } = engine;
  const waiting: Waiting[] = [];
  let outcomes: WireReply[] = [];
  let current: { readonly at: number; readonly exchange: Exchange } | undefined;
  let end: (reply: WireReply) => void = () => undefined;
  const ended = new Promise<WireReply>((resolve) => (end = resolve));

  const parts = async (execute: Execute): Promise<Value> => {
    const ids = new Map<string, Id | undefined>();
    let bytes = 0;
    outcomes = [];
    for (const [at, one] of waiting.entries()) {
      const asked = requests[at] as Asked;
      current = { at, exchange: one.exchange };
      let outcome: Outcome | undefined = one.reply;
      if (one.reply === undefined) {
        const { call: own, ...rest } = await decode(engine, fillIn(one.exchange, asked, ids));
        const checked =
          one.violations === undefined ? own : { ...(own as RecordCall), violations: one.violations };
        outcome = await run(execute, { ...rest, call: checked }, true);
      }
      if (outcome === undefined || outcome.status >= 400) throw new Failed(outcome as WireReply);
      if ((bytes += outcome.body?.length ?? 0) > model.limits.reply) throw tooLong(batch);
      if (asked.name !== undefined) ids.set(asked.name, outcome.id);
      outcomes.push(outcome);
    }
    current = undefined;
    return { replies: outcomes.map(toEntry) };
  };

  let reply: WireReply;
  try {
    for (const [at, asked] of requests.entries()) {
      const outcome = ended.then((whole) => outcomes[at] ?? whole);
      waiting.push(await prepare(batch, asked, outcome, (own) => (current = { at, exchange: own })));
    }
    current = undefined;
    const { deadline = Infinity } = exchange.actor;
    const lists = waiting.some((one) => one.exchange.route?.operation.target === "many");
    const actor = {
      ...exchange.actor,
      deadline: Math.min(deadline, lists ? performance.now() + LONGEST_WITH_LISTS_MS : Infinity),
    };
    reply = await engine.execute(actor, { ...call, parts }, renderer);
  } catch (error) {
    outcomes = [];
    const { at, exchange: own = exchange } = current ?? {};
    const placed =
      error instanceof Refusal ? new Refusal(error.code, error.message, { ...error.facts, part: at }) : error;
    reply = error instanceof Failed ? error.reply : replyWithError(model, own, placed, observe);
    if (at !== undefined)
      reply = { ...reply, headers: { ...own.headers, ...reply.headers, "failed-request": String(at) } };
  }
  end(reply);
  return reply;
}

export async function runBatch(engine: Engine, exchange: Admitted, admit: AdmitPart): Promise<WireReply> {
  const task = await decodeWrite(engine, exchange);
  // Without its parts, a batch only checks its input and its rule.
  const { input } = await engine.execute(exchange.actor, {
    ...task.call,
    repeatable: undefined,
    receipt: undefined,
  });
  const { requests, atomic } = input as unknown as { requests: Asked[]; atomic: boolean };
  checkParts(engine.model, requests);
  return await (atomic ? runAsOne : runOneByOne)({ ...task, engine, exchange, admit, requests });
}
