// Replies that wait for their record. While one waits it has no transaction, no place at the gate and no time-out.
import { evaluateValue, passes, type Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { LONGEST_WAIT, type Wait } from "../../core/model/endpoints.js";
import { Refusal, SpecFault } from "../../core/model/errors.js";
import { viewingOf } from "../../core/model/operations.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import { addTo } from "../../core/model/shares.js";
import { isTrashed } from "../../core/model/trash.js";
import { STRING, type Id, type Values } from "../../core/model/value.js";
import { formatDuration, parseDuration } from "../../core/values/units.js";
import { selectById, type RecordCall, type RecordResult, type Renderer } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { RecordWatch } from "../../runtime/workers/record-watch.js";
import { headerOf, malformed, type Admitted, type WireReply } from "./message.js";
import { askAgain, type Recheck } from "./recheck.js";
import { variablesOf } from "./variables.js";

/** A call that has run, and what it answered. */
interface Held {
  readonly exchange: Admitted;
  readonly wait: Wait;
  readonly timeout: number;
  readonly call: RecordCall;
  readonly renderer: Renderer<RecordResult, WireReply>;
  readonly first: WireReply;
  readonly id: Id;
  /** Absent where it repeats an earlier call. */
  readonly result?: RecordResult;
  readonly isReached: (self: Values) => boolean;
}

type Ending = "reached" | "timeout" | "stopping" | "left";

/** A reply counts as one for each so many bytes that it keeps, of its request and of itself. */
const BYTES_OF_ONE = 16_384;

function readTimeout({ timeout }: Wait, variables: Variables): number {
  if (typeof timeout === "number") return timeout;
  try {
    const asked = parseDuration((evaluateValue(timeout, STRING, variables, NO_RECORDS) ?? "0s") as string);
    if (asked !== undefined && asked <= LONGEST_WAIT) return asked;
  } catch (error) {
    if (!(error instanceof SpecFault)) throw error;
  }
  throw malformed(
    `The time to wait must be a whole number, and come to at most ${formatDuration(LONGEST_WAIT)}.`,
  );
}

function listShownOnce({ fields }: Resource): string[] {
  return [...fields.values()].filter(({ shownOnce }) => shownOnce === true).map(({ name }) => name);
}

/** The held replies of one node. */
export class HeldReplies {
  readonly #engine: Engine;
  readonly #recheck: Recheck;
  readonly #mostPerTenant: number;
  readonly #watch: RecordWatch;
  /** By tenant, and by caller. */
  readonly #counts = new Map<string, number>();
  readonly #all = new Map<(ending: Ending) => void, Promise<unknown>>();
  #closed = false;

  constructor(engine: Engine, recheck: Recheck, mostPerTenant = 2000) {
    this.#engine = engine;
    this.#recheck = recheck;
    this.#mostPerTenant = mostPerTenant;
    this.#watch = new RecordWatch(engine);
  }

  async close(): Promise<void> {
    this.#closed = true;
    const replies = [...this.#all.values()];
    for (const end of this.#all.keys()) end("stopping");
    await Promise.allSettled([...replies, this.#watch.stop()]);
  }

  /** Runs a call. Unless its record is as it is wanted already, the reply says how to get a later one. */
  async run(
    exchange: Admitted,
    wait: Wait,
    call: RecordCall,
    renderer: Held["renderer"],
  ): Promise<WireReply> {
    const engine = this.#engine;
    const variables = variablesOf(engine, exchange)();
    const timeout = readTimeout(wait, variables);
    const { resource } = call.selection;
    const { repeats } = renderer;
    let found: Pick<Held, "id" | "result"> | undefined;
    const first = await engine.execute(exchange.actor, call, {
      ...renderer,
      render(result, scene) {
        found = result.failure ? undefined : { id: idOf(resource, result.record.values), result };
        return renderer.render(result, scene);
      },
      repeats: repeats && {
        ...repeats,
        repeat(kept, failed, scene, id): WireReply {
          // Only the first reply has what is shown once.
          found = failed || id === undefined || listShownOnce(resource).length > 0 ? undefined : { id };
          return repeats.repeat(kept, failed, scene, id);
        },
      },
    });
    const lookup = { ...NO_RECORDS, resources: engine.model.resources };
    const isReached = (self: Values): boolean => passes(wait.until, { ...variables, self }, lookup);
    if (found === undefined || (found.result && isReached(found.result.record.values))) return first;
    const held = { exchange, wait, timeout, call, renderer, first, isReached, ...found };
    return { ...first, later: () => this.#hold(held) };
  }

  /** Gives a function that gives the room back, or the limit that there is no room under. */
  #takeRoom({ exchange: { actor, request }, first }: Held): (() => void) | string {
    const { tenant, id } = actor.caller;
    const bytes = Number(headerOf(request, "content-length") ?? 0) + (first.body?.length ?? 0);
    const weight = Math.ceil(bytes / BYTES_OF_ONE) || 1;
    const shares: [name: string, most: number, who: string][] = [
      [JSON.stringify([tenant]), this.#mostPerTenant, "tenant"],
    ];
    if (this.#engine.model.auth.mode === "schemes")
      shares.push([JSON.stringify([tenant, id]), Math.ceil(this.#mostPerTenant / 2), "caller"]);
    const full = shares.find(([name, most]) => (this.#counts.get(name) ?? 0) + weight > most);
    if (full !== undefined) return `A ${full[2]} may have ${full[1]} replies held.`;
    for (const [name] of shares) addTo(this.#counts, name, weight);
    return () => shares.forEach(([name]) => addTo(this.#counts, name, -weight));
  }

  async #hold(held: Held): Promise<WireReply> {
    const { exchange, call, first, id, result } = held;
    const { request, actor } = exchange;
    const { resource } = call.selection;
    if (this.#closed || held.timeout === 0)
      return await this.#conclude(held, this.#closed ? "stopping" : "timeout");
    const giveBack = this.#takeRoom(held);
    if (typeof giveBack === "string") {
      if (call.operation.writes) return first;
      throw new Refusal("rate_limited", giveBack, { retryAfter: 1 });
    }
    let end!: (ending: Ending) => void;
    const ended = new Promise<Ending>((resolve) => (end = resolve));
    const timer = setTimeout(end, held.timeout, "timeout");
    const stop = this.#watch.add(
      actor.caller.tenant,
      resource,
      id,
      result?.record.revision ?? 0,
      (values) => {
        if (values === undefined || isTrashed(resource, values) || held.isReached(values)) end("reached");
      },
    );
    request.afterReply?.(() => end("left"));
    request.whenStopping?.(() => end("stopping"));
    const reply = ended.then((ending) => {
      clearTimeout(timer);
      stop();
      return ending === "left" ? first : this.#conclude(held, ending);
    });
    this.#all.set(end, reply);
    return await reply.finally(() => {
      this.#all.delete(end);
      giveBack();
    });
  }

  /** Reads the record again, as the caller now is. A write has been stored, so whatever fails, its reply stands. */
  #conclude(held: Held, ending: Ending): Promise<WireReply> {
    if (!held.call.operation.writes) return this.#readAgain(held, held.call, ending);
    const { resource } = held.call.selection;
    const call = {
      output: "record",
      operation: viewingOf(resource),
      selection: selectById(resource, held.id),
    } as const;
    return this.#readAgain(held, call, ending).catch(() => held.first);
  }

  async #readAgain(held: Held, call: RecordCall, ending: Ending): Promise<WireReply> {
    const { exchange, wait, renderer, result: earlier } = held;
    const engine = this.#engine;
    // A signature is good for one moment.
    const caller =
      exchange.receipt === undefined ? await askAgain(this.#recheck, exchange) : exchange.actor.caller;
    const actor = { ...exchange.actor, caller, deadline: performance.now() + engine.model.limits.timeout };
    const secrets = listShownOnce(call.selection.resource).map(
      (name) => [name, earlier?.record.values[name]] as const,
    );
    return await engine.execute(actor, call, {
      render({ record }, scene) {
        if (wait.else !== undefined && ending !== "reached" && !held.isReached(record.values))
          throw ending === "stopping"
            ? new Refusal("unavailable", "The service is stopping.", { retryAfter: 1 })
            : new Refusal(wait.else, `The wait of ${formatDuration(held.timeout)} is over.`);
        const values = { ...record.values, ...Object.fromEntries(secrets) };
        const reply = renderer.render(
          { record: { ...record, values }, created: earlier?.created ?? false },
          scene,
        );
        return earlier
          ? reply
          : (renderer.repeats?.repeat({ ...reply, status: held.first.status }, false, scene, held.id) ??
              reply);
      },
    });
  }
}
