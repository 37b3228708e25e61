// Server-sent events. A stream reads the log, so it sees every node's commits and buffers nothing for a slow reader.
import { Readable } from "node:stream";
import type { Engine } from "../../runtime/engine/engine.js";
import type { Actor, Scene, StreamCall } from "../../runtime/engine/call.js";
import type { Caller } from "../../core/model/auth.js";
import { Refusal, Unavailable } from "../../core/model/errors.js";
import type { Operation } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { eventTypeIn } from "../../core/model/versions.js";
import { viewOf } from "../../core/render/record.js";
import { renderLogged } from "../../core/render/event-log.js";
import { quote } from "../../core/values/text.js";
import { headerOf, malformed, type Admitted, type Exchange, type WireReply } from "./message.js";
import { QueryParameters } from "./query.js";
import { STREAM_HEADERS } from "./reconnect.js";

/** Checks a request's credentials again. */
export type Recheck = (exchange: Exchange) => Promise<{ readonly caller: Caller }>;

const TICK_MS = 200;
const RECHECK_MS = 1000;
const PAGE = 100;
const MOST_STREAMS_PER_CALLER = 100;

class EventStream extends Readable {
  readonly #engine: Engine;
  readonly #exchange: Admitted;
  readonly #recheck: Recheck;
  readonly #types: StreamCall["types"];
  actor: Actor;
  #position: number;
  #behind = true;
  #busy = false;
  /** Set while the reader takes nothing. */
  #fullSince: number | undefined;
  #sentAt = Date.now();
  #checkedAt = Date.now();

  constructor(
    engine: Engine,
    exchange: Admitted,
    recheck: Recheck,
    types: StreamCall["types"],
    position: number,
  ) {
    super();
    this.#engine = engine;
    this.#exchange = exchange;
    this.#recheck = recheck;
    this.#types = types;
    this.#position = position;
    // A stream outlasts the time of its request.
    this.actor = { ...exchange.actor, deadline: undefined };
  }

  get operation(): Operation {
    return this.#exchange.route.operation;
  }

  override _read(): void {
    this.#fullSince = undefined;
    this.advance();
  }

  /** `head` is the position of the tenant's last event, where it is known. */
  advance(head = 0): void {
    if (head > this.#position) this.#behind = true;
    if (
      this.#fullSince !== undefined &&
      Date.now() - this.#fullSince > this.#engine.model.events.stream.stall
    )
      this.destroy();
    if (this.#busy || this.#fullSince !== undefined || this.destroyed) return;
    this.#busy = true;
    this.#catchUp()
      .catch((error: unknown) => {
        // The client reconnects, and then hears why in a proper error.
        if (!(error instanceof Refusal || error instanceof Unavailable) && !this.destroyed)
          this.#engine.observe({
            kind: "fault",
            during: "event stream",
            error,
            requestId: this.#exchange.id,
          });
        this.finish();
      })
      .finally(() => (this.#busy = false));
  }

  /** Ends the reply in good order, unless the reader has stopped taking it. */
  finish(): void {
    if (this.#fullSince !== undefined) return void this.destroy();
    if (this.destroyed) return;
    this.push(null);
    this._read = (): void => undefined;
    this.#fullSince = Date.now();
  }

  #send(text: string): void {
    if (this.destroyed || this.#fullSince !== undefined) return;
    this.#sentAt = Date.now();
    if (!this.push(text)) this.#fullSince = Date.now();
  }

  async #catchUp(): Promise<void> {
    const engine = this.#engine;
    do {
      await new Promise((resolve) => setImmediate(resolve));
      if (this.destroyed || this.#fullSince !== undefined) return;
      if (Date.now() - this.#checkedAt >= RECHECK_MS) await this.#checkCredentials();
      if (!this.#behind) break;
      this.#behind = false;
      const call = {
        output: "stream",
        operation: this.operation,
        after: this.#position,
        types: this.#types,
        limit: PAGE,
      } as const;
      const { text, position, hasMore } = await engine.execute(this.actor, call, {
        render: ({ events, position, hasMore }, scene) => {
          const wanted = events.filter((event) => this.#isInVersion(event));
          return {
            text: scene.records.each(wanted, (event) => this.#format(scene, event)).join(""),
            position,
            hasMore,
          };
        },
      });
      this.#position = position;
      if (hasMore) this.#behind = true;
      if (text !== "") this.#send(text);
    } while (this.#behind);
    if (Date.now() - this.#sentAt >= engine.model.events.stream.heartbeat) this.#send(":\n\n");
  }

  async #checkCredentials(): Promise<void> {
    const exchange = this.#exchange;
    const { url } = exchange.request;
    // The first check took its key out of the query.
    const { caller } = await this.#recheck({
      ...exchange,
      query: url.includes("?") ? url.slice(url.indexOf("?") + 1) : "",
    });
    if (caller.tenant !== this.actor.caller.tenant)
      throw new Refusal("unauthenticated", "The tenant has changed.");
    this.actor = { ...this.actor, caller };
    this.#engine.checkCaller(this.actor, this.operation);
    this.#checkedAt = Date.now();
  }

  #isInVersion({ type }: Values): boolean {
    const { version } = this.#exchange;
    const { versions } = this.#engine.model;
    return version.events.get(eventTypeIn(versions, versions.current, type as string)) !== null;
  }

  #format(scene: Scene, values: Values): string {
    const type = eventTypeIn(scene.model.versions, this.#exchange.version, values.type as string);
    const view = viewOf(scene, this.#exchange.version, { request: this.#exchange.variable });
    const data = JSON.stringify(renderLogged(view, values, this.#engine.observe));
    return `id: ${values.id as string}\nevent: ${type}\ndata: ${data}\n\n`;
  }
}

/** The open streams of one node. */
export class EventStreams {
  readonly #engine: Engine;
  readonly #recheck: Recheck;
  readonly #byTenant = new Map<string, Set<EventStream>>();
  readonly #looking = new Set<string>();
  #timer: NodeJS.Timeout | undefined;
  readonly #unsubscribe: () => void;
  #closed = false;

  constructor(engine: Engine, recheck: Recheck) {
    this.#engine = engine;
    this.#recheck = recheck;
    this.#unsubscribe = engine.onCommit(({ tenant }) => {
      if (this.#byTenant.has(tenant)) void this.#look(tenant);
    });
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#unsubscribe();
    for (const streams of this.#byTenant.values()) for (const stream of streams) stream.finish();
  }

  /** One query serves all of a tenant's streams. */
  async #look(tenant: string): Promise<void> {
    const [first] = this.#byTenant.get(tenant) ?? [];
    if (first === undefined || this.#looking.has(tenant)) return;
    this.#looking.add(tenant);
    const engine = this.#engine;
    const latest = await engine
      .execute(engine.system(tenant), { output: "stream", operation: first.operation, limit: 0 })
      .catch(() => undefined);
    this.#looking.delete(tenant);
    for (const stream of this.#byTenant.get(tenant) ?? []) stream.advance(latest?.position);
  }

  /** The stored types that the caller's version shows under the names asked for. */
  #readTypes(query: QueryParameters, { version }: Admitted): StreamCall["types"] {
    const { events, versions } = this.#engine.model;
    const types = query.takeAll("type");
    if (types.length === 0) return undefined;
    const known = new Set([...events.types.keys()].map((type) => eventTypeIn(versions, version, type)));
    const unknown = types.find((type) => !known.has(type));
    if (unknown !== undefined) throw malformed(`There is no event type ${quote(unknown)}.`);
    const stored = [...events.types.keys(), ...versions.formerEvents.keys(), ...types];
    return new Set(stored.filter((type) => types.includes(eventTypeIn(versions, version, type))));
  }

  async open(exchange: Admitted): Promise<WireReply> {
    const { actor, request, route } = exchange;
    const { tenant, id } = actor.caller;
    const query = new QueryParameters(exchange.query);
    const types = this.#readTypes(query, exchange);
    const fromQuery = query.take("last_event_id");
    query.refuseRest();
    const asked = headerOf(request, "last-event-id") || fromQuery;
    const call = {
      output: "stream",
      operation: route.operation,
      after: asked === "0" ? 0 : asked,
      limit: 0,
    } as const;
    const start = await this.#engine.execute(actor, call);
    if (request.method === "HEAD") return { status: 200, headers: STREAM_HEADERS };
    // Nothing would feed or end a stream that opened now.
    if (this.#closed) throw new Refusal("unavailable", "The service is stopping.", { retryAfter: 1 });
    const streams = this.#byTenant.get(tenant) ?? new Set();
    if (
      [...streams].filter((other) => other.actor.caller.id === id).length >= MOST_STREAMS_PER_CALLER &&
      this.#engine.model.auth.mode === "schemes"
    )
      throw new Refusal("rate_limited", `A caller may have ${MOST_STREAMS_PER_CALLER} streams open.`, {
        retryAfter: 1,
      });
    const stream = new EventStream(this.#engine, exchange, this.#recheck, types, start.position);
    // Other nodes tell nobody of their commits.
    this.#timer ??= setInterval(
      () => this.#byTenant.forEach((_, tenant) => void this.#look(tenant)),
      TICK_MS,
    );
    this.#byTenant.set(tenant, streams.add(stream));
    stream.once("close", () => {
      streams.delete(stream);
      if (streams.size === 0) this.#byTenant.delete(tenant);
    });
    // The id makes a client that reconnects before its first event resume from here.
    stream.push(`retry: 1000\nid: ${start.id ?? 0}\n\n`);
    return { status: 200, headers: STREAM_HEADERS, stream };
  }
}
