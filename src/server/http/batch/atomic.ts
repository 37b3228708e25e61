// A batch in one commit. All its requests are admitted first, and each then waits inside its interceptors.
import { Refusal, type Violation } from "../../../core/model/errors.js";
import { FAILED_REQUEST } from "../../../core/model/operations.js";
import type { Id, Value } from "../../../core/model/value.js";
import type { Execute, RecordCall } from "../../../runtime/engine/call.js";
import { replyWithError } from "../errors.js";
import { malformed, type Admitted, type Exchange, type WireReply } from "../message.js";
import { decode, decodeWrite } from "../perform.js";
import { checkLength, runPart, takeIn, type Batch, type Outcome } from "./part.js";
import { fillIn, toEntry, toRequest, usesNames, type Asked } from "./requests.js";

/** A commit holds up other writes, and a list or report in it may be slow. */
const LONGEST_WITH_LISTS_MS = 2000;

/** A request that waits for the commit, or that has been answered without an operation. */
type Waiting =
  | { readonly exchange: Admitted; readonly violations?: readonly Violation[]; readonly reply?: undefined }
  | { readonly exchange: Exchange; readonly reply: WireReply };

/** A request's own reply, which ends the batch. */
class Failed extends Error {
  readonly reply: WireReply;

  constructor(reply: WireReply) {
    super("A request of a batch was answered with an error.");
    this.reply = reply;
  }
}

function accept<T extends WireReply>(reply: T): T {
  if (reply.status >= 400 || reply.drop === true) throw new Failed(reply);
  return reply;
}

export class AtomicBatch {
  readonly #batch: Batch;
  readonly #waiting: Waiting[] = [];
  /** What has come back out of each request's interceptors. */
  readonly #answers: Promise<WireReply>[] = [];
  /** Each lets one of them go on, with that request's outcome or else the batch's reply. */
  readonly #releases: ((reply: WireReply) => void)[] = [];
  #outcomes: Outcome[] = [];
  /** The request that a failure would be of. */
  #current: { readonly at: number; readonly exchange: Exchange } | undefined;

  constructor(batch: Batch) {
    this.#batch = batch;
  }

  async run(): Promise<WireReply> {
    const reply = await this.#commit().catch((error: unknown) => this.#blame(error));
    for (const [at, release] of this.#releases.entries()) release(this.#outcomes[at] ?? reply);
    const answers = await Promise.allSettled(this.#answers);
    return answers.some((one) => one.status === "fulfilled" && one.value.drop === true)
      ? { ...reply, drop: true }
      : reply;
  }

  async #commit(): Promise<WireReply> {
    const { engine, exchange, call, renderer, requests } = this.#batch;
    for (const [at, asked] of requests.entries()) this.#waiting.push(await this.#prepare(at, asked));
    this.#current = undefined;
    const { deadline = Infinity } = exchange.actor;
    const lists = this.#waiting.some((one) => one.exchange.route?.operation.target === "many");
    const actor = {
      ...exchange.actor,
      deadline: Math.min(deadline, lists ? performance.now() + LONGEST_WITH_LISTS_MS : Infinity),
    };
    return await engine.execute(actor, { ...call, parts: (execute) => this.#runParts(execute) }, renderer);
  }

  #admit(at: number, asked: Asked): Promise<Waiting> {
    const { engine, exchange, call, admit } = this.#batch;
    return new Promise((resolve, reject) => {
      const outcome = new Promise<WireReply>((release) => this.#releases.push(release));
      const take = (admitted: Admitted): Promise<WireReply> => (resolve({ exchange: admitted }), outcome);
      const [own, answer] = admit(toRequest(engine.model, exchange, asked), {
        take,
        keyed: call.repeatable !== undefined,
      });
      this.#current = { at, exchange: own };
      this.#answers.push(answer);
      answer.then((reply) => resolve({ exchange: own, reply }), reject);
    });
  }

  /** Does what is slow. */
  async #prepare(at: number, asked: Asked): Promise<Waiting> {
    const { engine, requests } = this.#batch;
    const waiting = await this.#admit(at, asked);
    if (waiting.reply !== undefined) return { ...waiting, reply: accept(waiting.reply) };
    const { exchange } = waiting;
    const { operation, entry } = exchange.route;
    const refuse = (reason: string): Refusal => malformed(`${reason}. Send "atomic": false.`);
    takeIn(this.#batch, exchange);
    if (operation.code !== undefined) throw refuse(`${operation.id} runs code, which no commit can hold`);
    if (exchange.actor.caller.tenant !== this.#batch.exchange.actor.caller.tenant)
      throw refuse("This request is for another tenant than the batch");
    if (entry !== undefined && usesNames(asked, requests))
      throw refuse(`${entry.list} chooses by the request, whose ids are not known before the commit`);
    if (!operation.writes) return waiting;
    // What is wrong with it comes up again in the commit, where its names have ids.
    const early = await decodeWrite(engine, { ...exchange }).catch(() => undefined);
    return { exchange, violations: early && (await engine.checkAddresses(early.call)) };
  }

  async #runParts(execute: Execute): Promise<Value> {
    const { engine, requests } = this.#batch;
    const ids = new Map<string, Id | undefined>();
    let bytes = 0;
    this.#outcomes = [];
    for (const [at, one] of this.#waiting.entries()) {
      const asked = requests[at] as Asked;
      this.#current = { at, exchange: one.exchange };
      let outcome: Outcome;
      if (one.reply === undefined) {
        const { exchange, violations } = one;
        const { call, renderer } = await decode(engine, fillIn(exchange, asked, ids));
        const checked = violations === undefined ? call : { ...(call as RecordCall), violations };
        outcome = accept(await runPart(execute, exchange, { call: checked, renderer }, true));
      } else outcome = one.reply;
      checkLength(this.#batch, (bytes += outcome.body?.length ?? 0));
      if (asked.name !== undefined) ids.set(asked.name, outcome.id);
      this.#outcomes.push(outcome);
    }
    this.#current = undefined;
    return { replies: this.#outcomes.map(toEntry) };
  }

  #blame(error: unknown): WireReply {
    const { model, observe } = this.#batch.engine;
    const { at, exchange = this.#batch.exchange } = this.#current ?? {};
    this.#outcomes = [];
    const placed =
      error instanceof Refusal ? new Refusal(error.code, error.message, { ...error.facts, part: at }) : error;
    const reply = error instanceof Failed ? error.reply : replyWithError(model, exchange, placed, observe);
    if (at === undefined) return reply;
    return { ...reply, headers: { ...exchange.headers, ...reply.headers, [FAILED_REQUEST]: String(at) } };
  }
}
