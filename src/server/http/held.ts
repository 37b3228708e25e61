// Replies that wait for their record. While one waits it has no transaction, no place at the gate and no time-out.
import { evaluateValue, passes, type Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { hasBody, LONGEST_WAIT, type Wait } from "../../core/model/endpoints.js";
import { Refusal, SpecFault } from "../../core/model/errors.js";
import { roughSize } from "../../core/model/json.js";
import { viewingOf } from "../../core/model/operations.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import { addTo } from "../../core/model/shares.js";
import { isTrashed } from "../../core/model/trash.js";
import { STRING, type Id, type Values } from "../../core/model/value.js";
import { formatDuration, parseDuration } from "../../core/values/units.js";
import { selectById, type RecordCall, type RecordResult, type Renderer } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { RecordWatch } from "../../runtime/workers/record-watch.js";
import { malformed, type Admitted, type WireReply } from "./message.js";
import { askAgain, type Recheck } from "./recheck.js";
import { variablesOf } from "./variables.js";

/** The little that is kept of a record while its reply waits. */
interface Seen {
  readonly id: Id;
  readonly revision: number;
  /** Absent where the call repeats an earlier one. */
  readonly own?: { readonly created: boolean; readonly shownOnce: Values };
}

/** A call that has run, and what it answered. */
interface Held {
  readonly exchange: Admitted;
  readonly wait: Wait;
  readonly timeout: number;
  readonly call: RecordCall;
  readonly renderer: Renderer<RecordResult, WireReply>;
  readonly first: WireReply;
  readonly seen: Seen;
  /** About how many bytes of the request and the reply are kept. */
  readonly bytes: number;
  readonly isReached: (self: Values) => boolean;
}

type Ending = "timeout" | "stopping" | "left";

interface Waiter {
  ending: Ending | undefined;
  wake?: () => void;
}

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
    const lookup = { ...NO_RECORDS, resources: engine.model.resources };
    const isReached = (self: Values): boolean => passes(wait.until, { ...variables, self }, lookup);
    const secrets = listShownOnce(resource);
    let seen: Seen | undefined;
    const first = await engine.execute(exchange.actor, call, {
      ...renderer,
      render(result, scene) {
        const {
          record: { values, revision },
          created,
          failure,
        } = result;
        const own = { created, shownOnce: Object.fromEntries(secrets.map((name) => [name, values[name]])) };
        seen = failure || isReached(values) ? undefined : { id: idOf(resource, values), revision, own };
        return renderer.render(result, scene);
      },
      repeats: repeats && {
        ...repeats,
        repeat(kept, failed, scene, id): WireReply {
          // Only the first reply has what is shown once.
          seen = failed || id === undefined || secrets.length > 0 ? undefined : { id, revision: 0 };
          return repeats.repeat(kept, failed, scene, id);
        },
      },
    });
    if (seen === undefined) return first;
    const { request, route } = exchange;
    // The bytes of files are not kept.
    const read =
      hasBody(route.method) && !call.uploads ? await request.readBody(engine.model.limits.body) : undefined;
    const bytes = (read?.length ?? 0) + roughSize(call.body) + (first.body?.length ?? 0);
    const held = { exchange, wait, timeout, call, renderer, first, seen, bytes, isReached };
    return { ...first, later: () => this.#hold(held) };
  }

  /** Gives a function that gives the room back, or the limit that there is no room under. */
  #takeRoom({ exchange: { actor }, bytes }: Held): (() => void) | string {
    const { tenant, id } = actor.caller;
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
    const { exchange, call, first, timeout } = held;
    const giveBack = timeout === 0 ? (): void => undefined : this.#takeRoom(held);
    if (typeof giveBack === "string") {
      if (call.operation.writes) return first;
      throw new Refusal("rate_limited", giveBack, { retryAfter: 1 });
    }
    const waiter: Waiter = { ending: this.#closed ? "stopping" : timeout === 0 ? "timeout" : undefined };
    const end = (ending: Ending): void => {
      waiter.ending ??= ending;
      waiter.wake?.();
    };
    const timer = setTimeout(end, timeout, "timeout");
    exchange.request.afterReply?.(() => end("left"));
    exchange.request.whenStopping?.(() => end("stopping"));
    // A write has been stored, so whatever fails now, its reply stands.
    const reply = this.#await(held, waiter).catch((error: unknown) =>
      call.operation.writes ? first : Promise.reject(error as Error),
    );
    this.#all.set(end, reply);
    return await reply.finally(() => {
      clearTimeout(timer);
      this.#all.delete(end);
      giveBack();
    });
  }

  /** What it is told of may have passed by the time that it looks, and then it waits on. */
  async #await(held: Held, waiter: Waiter): Promise<WireReply> {
    const { resource } = held.call.selection;
    for (let { seen } = held; ;) {
      if (waiter.ending === undefined) {
        const woken = new Promise<void>((resolve) => (waiter.wake = resolve));
        const stop = this.#watch.add(
          held.exchange.actor.caller.tenant,
          resource,
          seen.id,
          seen.revision,
          (values) => {
            if (values === undefined || isTrashed(resource, values) || held.isReached(values))
              waiter.wake?.();
          },
        );
        await woken.finally(stop);
      }
      if (waiter.ending === "left") return held.first;
      const found = await this.#readAgain(held, waiter.ending);
      if ("status" in found) return found;
      seen = found;
    }
  }

  /** As the caller now is. Before the wait has an `ending`, it gives a reply only for a record that is as wanted. */
  async #readAgain(held: Held, ending: Ending | undefined): Promise<WireReply | Seen> {
    const {
      exchange,
      wait,
      renderer,
      seen: { id, own },
    } = held;
    const engine = this.#engine;
    const { resource } = held.call.selection;
    const call: RecordCall = held.call.operation.writes
      ? { output: "record", operation: viewingOf(resource), selection: selectById(resource, id) }
      : held.call;
    // A signature is good for one moment.
    const caller =
      exchange.receipt === undefined ? await askAgain(this.#recheck, exchange) : exchange.actor.caller;
    const actor = { ...exchange.actor, caller, deadline: performance.now() + engine.model.limits.timeout };
    return await engine.execute(actor, call, {
      render({ record }, scene): WireReply | Seen {
        const isEarly = !held.isReached(record.values);
        if (isEarly && ending === undefined)
          return { id: idOf(resource, record.values), revision: record.revision };
        if (isEarly && wait.else !== undefined)
          throw ending === "stopping"
            ? new Refusal("unavailable", "The service is stopping.", { retryAfter: 1 })
            : new Refusal(wait.else, `The wait of ${formatDuration(held.timeout)} is over.`);
        const values = { ...record.values, ...own?.shownOnce };
        const reply = renderer.render(
          { record: { ...record, values }, created: own?.created ?? false },
          scene,
        );
        return own
          ? reply
          : (renderer.repeats?.repeat({ ...reply, status: held.first.status }, false, scene, id) ?? reply);
      },
    });
  }
}
