import { isDeepStrictEqual } from "node:util";
import type { Actor, Scene, StreamCall } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { writeExact } from "../../core/model/exact-json.js";
import { accountsOf } from "../../core/model/accounts.js";
import { listKeySchemes, type Caller } from "../../core/model/auth.js";
import { Refusal, Unavailable } from "../../core/model/errors.js";
import type { Values } from "../../core/model/value.js";
import { eventTypeIn } from "../../core/model/versions.js";
import { renderLogged } from "../../core/render/event-log.js";
import { viewOf } from "../../core/render/record.js";
import type { Admitted, Exchange } from "./message.js";
import { StreamOutput } from "./stream-output.js";
import type { StreamTurns } from "./stream-turns.js";

/** Checks a request's credentials again. */
export type Recheck = (exchange: Exchange) => Promise<{ readonly caller: Caller }>;

/** What a node's streams share. */
export interface StreamParts {
  readonly engine: Engine;
  readonly recheck: Recheck;
  readonly turns: StreamTurns;
}

interface Read {
  readonly bytes: Buffer;
  readonly position: number;
  readonly hasMore: boolean;
  /** Whom it was rendered for. */
  readonly caller: Caller;
}

const PAGE = 100;
/** How long a check of credentials holds for what is sent. The keyring's cache has used up most of a key's second. */
const TRUSTED_MS = { withKeys: 100, without: 1000 };

/** Feeds one stream from the log, so it sees every node's commits. It reads on only when its reader has taken the rest. */
export class StreamFollower {
  readonly output: StreamOutput;
  readonly #parts: StreamParts;
  readonly #exchange: Admitted;
  readonly #types: StreamCall["types"];
  readonly #trustedMs: number;
  #actor: Actor;
  #position: number;
  /** The latest position at which the tenant is known to have an event. */
  #head = 0;
  /** Whether the log may have more, whatever the head. */
  #unsure = true;
  #busy = false;
  #checkedAt: number;
  #checking: Promise<void> | undefined;

  constructor(parts: StreamParts, exchange: Admitted, types: StreamCall["types"], position: number) {
    const { auth, events } = parts.engine.model;
    this.#parts = parts;
    this.#exchange = exchange;
    this.#types = types;
    this.#trustedMs =
      listKeySchemes(auth).length > 0 || accountsOf(auth) ? TRUSTED_MS.withKeys : TRUSTED_MS.without;
    // A stream outlasts the time of its request.
    this.#actor = { ...exchange.actor, deadline: undefined };
    this.#position = position;
    this.#checkedAt = exchange.started;
    this.output = new StreamOutput(events.stream, {
      drained: (): void => {
        if (!this.#busy) this.#release();
        this.#advance();
      },
      heartbeat: (): void => {
        const { exp } = this.caller.claims;
        if (typeof exp === "number" && exp * 1000 <= Date.now()) this.verify();
      },
    }).once("close", () => this.#release());
  }

  get caller(): Caller {
    return this.#actor.caller;
  }

  /** Hears that the tenant has an event at this position. */
  notice(head: number): void {
    this.#head = Math.max(this.#head, head);
    this.#advance();
  }

  /** Ends the stream if its credentials no longer work. */
  verify(): void {
    if (this.output.isOpen) this.#checkCredentials().catch((error: unknown) => this.#fail(error));
  }

  #release(): void {
    this.#parts.turns.release(this.caller.tenant, this.output);
  }

  #advance(): void {
    if (this.#busy || !this.output.wantsMore || !(this.#unsure || this.#head > this.#position)) return;
    this.#busy = true;
    void this.#sendNext()
      .catch((error: unknown) => this.#fail(error))
      .then(() => {
        this.#busy = false;
        if (this.output.wantsMore || !this.output.isOpen) this.#release();
        this.#advance();
      });
  }

  async #sendNext(): Promise<void> {
    const known = this.#head;
    let read = await this.#readInTurn();
    if (read !== undefined && performance.now() - this.#checkedAt >= this.#trustedMs)
      await this.#checkCredentials();
    // Their roles or claims have changed, and with them what they may see.
    if (read !== undefined && !isDeepStrictEqual(read.caller, this.caller)) {
      read = undefined;
      this.#release();
      read = await this.#readInTurn();
      if (read !== undefined) await this.#checkCredentials();
    }
    if (read === undefined) return;
    this.#position = read.position;
    this.#unsure = read.hasMore;
    // The event that was told of may be gone by now. One told of since then is still to be read.
    if (this.#head === known && !read.hasMore) this.#head = read.position;
    if (read.bytes.length > 0) this.output.send(read.bytes);
  }

  /** Gives nothing if the stream has ended by its turn. */
  #readInTurn(): Promise<Read | undefined> {
    const { engine, turns } = this.#parts;
    return turns.take(this.caller.tenant, async () => {
      if (!this.output.isOpen) return undefined;
      const { caller } = this;
      const { operation } = this.#exchange.route;
      const call = {
        output: "stream",
        operation,
        after: this.#position,
        types: this.#types,
        limit: PAGE,
      } as const;
      const read = await engine.execute(this.#actor, call, {
        render: ({ events, position, hasMore }, scene) => {
          const wanted = events.filter((event) => this.#isInVersion(event));
          const bytes = Buffer.from(
            scene.records.each(wanted, (event) => this.#format(scene, event)).join(""),
          );
          return { bytes, position, hasMore, caller };
        },
      });
      turns.hold(caller.tenant, this.output, read.bytes.length);
      return read;
    });
  }

  #checkCredentials(): Promise<void> {
    return (this.#checking ??= this.#askAgain().finally(() => (this.#checking = undefined)));
  }

  async #askAgain(): Promise<void> {
    const exchange = this.#exchange;
    const { url } = exchange.request;
    const askedAt = performance.now();
    // The first check took its key out of the query.
    const query = url.includes("?") ? url.slice(url.indexOf("?") + 1) : "";
    const { caller } = await this.#parts.recheck({ ...exchange, query });
    if (caller.tenant !== this.caller.tenant) throw new Refusal("unauthenticated", "The tenant has changed.");
    this.#actor = { ...this.#actor, caller };
    this.#parts.engine.checkCaller(this.#actor, exchange.route.operation);
    this.#checkedAt = askedAt;
  }

  #fail(error: unknown): void {
    // The client reconnects, and then hears why in a proper error.
    if (!(error instanceof Refusal || error instanceof Unavailable) && this.output.isOpen)
      this.#parts.engine.observe({
        kind: "fault",
        during: "event stream",
        error,
        requestId: this.#exchange.id,
      });
    this.output.finish();
  }

  #isInVersion({ type }: Values): boolean {
    const { version } = this.#exchange;
    const { versions } = this.#parts.engine.model;
    return version.events.get(eventTypeIn(versions, versions.current, type as string)) !== null;
  }

  #format(scene: Scene, values: Values): string {
    const type = eventTypeIn(scene.model.versions, this.#exchange.version, values.type as string);
    const view = viewOf(scene, this.#exchange.version, { request: this.#exchange.variable });
    const data = writeExact(renderLogged(view, values, this.#parts.engine.observe));
    return `id: ${values.id as string}\nevent: ${type}\ndata: ${data}\n\n`;
  }
}
