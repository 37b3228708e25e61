import { isDeepStrictEqual } from "node:util";
import type { Actor, Scene, StreamCall, StreamResult } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { writeExact } from "../../core/model/exact-json.js";
import { accountsOf } from "../../core/model/accounts.js";
import { listKeySchemes, type Caller } from "../../core/model/auth.js";
import { Refusal, Unavailable } from "../../core/model/errors.js";
import type { Operation } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { eventTypeIn } from "../../core/model/versions.js";
import { renderLogged } from "../../core/render/event-log.js";
import { viewOf } from "../../core/render/record.js";
import type { Admitted } from "./message.js";
import { StreamOutput } from "./stream-output.js";
import type { StreamTurns } from "./stream-turns.js";

/** What a node's streams share. */
export interface StreamParts {
  readonly engine: Engine;
  readonly turns: StreamTurns;
}

/** Who follows what. */
export interface Following extends Pick<Admitted, "id" | "started" | "actor" | "version" | "variable"> {
  readonly operation: Operation;
  /** Gives the caller as they are now, or throws. */
  readonly recheck: () => Promise<Caller>;
}

interface Read {
  readonly bytes: Buffer;
  readonly position: number;
  readonly hasMore: boolean;
  readonly isOver: boolean;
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
  readonly #following: Following;
  /** The record whose events they are, if they are one's. */
  readonly #of: Id | undefined;
  readonly #types: StreamCall["types"];
  readonly #trustedMs: number;
  #actor: Actor;
  #position: number;
  /** The latest position at which the tenant is known to have an event. */
  #head = 0;
  /** Whether the log may have more, whatever the head. */
  #unsure = true;
  #busy = false;
  #isOver = false;
  #checkedAt: number;
  #checking: Promise<void> | undefined;

  constructor(
    parts: StreamParts,
    following: Following,
    types: StreamCall["types"],
    { position, of }: StreamResult,
  ) {
    const { auth, events } = parts.engine.model;
    this.#parts = parts;
    this.#following = following;
    this.#of = of;
    this.#types = types;
    this.#trustedMs =
      listKeySchemes(auth).length > 0 || accountsOf(auth) ? TRUSTED_MS.withKeys : TRUSTED_MS.without;
    // A stream outlasts the time of its request.
    this.#actor = { ...following.actor, deadline: undefined };
    this.#position = position;
    this.#checkedAt = following.started;
    this.output = new StreamOutput(events.stream, {
      drained: (): void => {
        if (!this.#busy) this.#release();
        this.#advance();
      },
      heartbeat: (): void => {
        const { exp } = this.caller.claims;
        if (typeof exp === "number" && exp * 1000 <= Date.now()) this.verify();
        // A record can come to its end without an event.
        if (of !== undefined) this.notice(this.#position + 1);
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
    if (this.#isOver && this.output.wantsMore) return this.output.finish();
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
    this.#isOver = read.isOver;
    if (read.bytes.length > 0) this.output.send(read.bytes);
  }

  /** Gives nothing if the stream has ended by its turn. */
  #readInTurn(): Promise<Read | undefined> {
    const { engine, turns } = this.#parts;
    return turns.take(this.caller.tenant, async () => {
      if (!this.output.isOpen) return undefined;
      const { caller } = this;
      const { operation } = this.#following;
      const call = {
        output: "stream",
        operation,
        of: this.#of,
        after: this.#position,
        types: this.#types,
        limit: PAGE,
      } as const;
      const read = await engine.execute(this.#actor, call, {
        render: ({ events, position, id, hasMore, isOver = false }, scene) => {
          const wanted = events.filter((event) => this.#isInVersion(event));
          const messages = scene.records.each(wanted, (event) => this.#format(scene, event));
          // Past those that were not sent too, so that a client which comes back is told that there is no more.
          if (this.#of !== undefined && id !== undefined && id !== wanted.at(-1)?.id)
            messages.push(`id: ${id}\n\n`);
          if (isOver) messages.push(": end\n\n");
          return { bytes: Buffer.from(messages.join("")), position, hasMore, isOver, caller };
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
    const askedAt = performance.now();
    this.#actor = { ...this.#actor, caller: await this.#following.recheck() };
    this.#parts.engine.checkCaller(this.#actor, this.#following.operation);
    this.#checkedAt = askedAt;
  }

  #fail(error: unknown): void {
    // The client reconnects, and then hears why in a proper error.
    if (!(error instanceof Refusal || error instanceof Unavailable) && this.output.isOpen)
      this.#parts.engine.observe({
        kind: "fault",
        during: "event stream",
        error,
        requestId: this.#following.id,
      });
    this.output.finish();
  }

  #isInVersion({ type }: Values): boolean {
    const { version } = this.#following;
    const { versions } = this.#parts.engine.model;
    return version.events.get(eventTypeIn(versions, versions.current, type as string)) !== null;
  }

  #format(scene: Scene, values: Values): string {
    const type = eventTypeIn(scene.model.versions, this.#following.version, values.type as string);
    const view = viewOf(scene, this.#following.version, { request: this.#following.variable });
    const data = writeExact(renderLogged(view, values, this.#parts.engine.observe));
    return `id: ${values.id as string}\nevent: ${type}\ndata: ${data}\n\n`;
  }
}
