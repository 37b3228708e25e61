// Server-sent events. A stream reads the log, so it sees every node's commits and buffers nothing for a slow reader.
import { Readable } from "node:stream";
import { checkCaller, isListed, maySeeEvent } from "../../runtime/engine/access.js";
import type { Engine } from "../../runtime/engine/engine.js";
import type { Actor, Work } from "../../runtime/engine/work.js";
import type { Caller } from "../../core/model/auth.js";
import type { Eventual } from "../../core/model/eventual.js";
import { Refusal, Unavailable } from "../../core/model/errors.js";
import type { Operation } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { eventTypeIn } from "../../core/model/versions.js";
import { viewOf } from "../../core/render/record.js";
import { renderLogged } from "../../core/render/event-log.js";
import { findEventPosition, findLatestEvent, readEventsAfter } from "../../runtime/engine/event-log.js";
import { quote } from "../../core/values/text.js";
import { headerOf, malformed, type Admitted, type Exchange, type WireReply } from "./message.js";
import { QueryParameters } from "./query.js";
import { acceptsStream, listsEvents, STREAM_HEADERS } from "./reconnect.js";

/** Checks a request's credentials again. */
export type Recheck = (exchange: Exchange) => Eventual<{ readonly caller: Caller }>;

const TICK_MS = 200;
const RECHECK_MS = 1000;
const PAGE = 100;
const MOST_STREAMS_PER_CALLER = 100;

async function maySee(work: Work, operation: Operation, event: Values): Promise<boolean> {
  if (!(await isListed(work, operation, event))) return false;
  const resource = work.model.resources.get(event.resource as string);
  return resource !== undefined && maySeeEvent(work, resource, event.data as Values);
}

class EventStream extends Readable {
  readonly #engine: Engine;
  readonly #exchange: Admitted;
  readonly #recheck: Recheck;
  readonly #types: readonly string[];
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
    types: readonly string[],
    position: number,
  ) {
    super();
    this.#engine = engine;
    this.#exchange = exchange;
    this.#recheck = recheck;
    this.#types = types;
    this.#position = position;
    this.actor = exchange.actor;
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
      const text = await engine.read(this.actor, async (work) => {
        const events = await readEventsAfter(work, this.#position, PAGE);
        const shown: Values[] = [];
        for (const { values } of events)
          if (this.#wants(values) && (await maySee(work, this.#exchange.route.operation, values)))
            shown.push(values);
        const messages = await work.records.resolveEach(shown, (values) => this.#format(work, values));
        this.#position = events.at(-1)?.seq ?? this.#position;
        if (events.length === PAGE) this.#behind = true;
        return messages.join("");
      });
      if (text !== "") this.#send(text);
    } while (this.#behind);
    if (Date.now() - this.#sentAt >= engine.model.events.stream.heartbeat) this.#send(":\n\n");
  }

  async #checkCredentials(): Promise<void> {
    const exchange = this.#exchange;
    const { model, clock } = this.#engine;
    const { url } = exchange.request;
    // The first check took its key out of the query.
    const { caller } = await this.#recheck({
      ...exchange,
      query: url.includes("?") ? url.slice(url.indexOf("?") + 1) : "",
    });
    if (caller.tenant !== this.actor.caller.tenant)
      throw new Refusal("unauthenticated", "The tenant has changed.");
    this.actor = { ...this.actor, caller };
    checkCaller(model, this.actor, exchange.route.operation, clock.now(caller.tenant));
    this.#checkedAt = Date.now();
  }

  #wants({ type }: Values): boolean {
    const { version } = this.#exchange;
    const { versions } = this.#engine.model;
    if (version.events.get(eventTypeIn(versions, versions.current, type as string)) === null) return false;
    return this.#types.length === 0 || this.#types.includes(eventTypeIn(versions, version, type as string));
  }

  #format(work: Work, values: Values): string {
    const type = eventTypeIn(work.model.versions, this.#exchange.version, values.type as string);
    const view = viewOf(work, this.#exchange.version, { request: this.#exchange.variable });
    const data = JSON.stringify(renderLogged(view, values, this.#engine.observe));
    return `id: ${values.id as string}\nevent: ${type}\ndata: ${data}\n\n`;
  }
}

function asksForStream({ route: { operation }, request }: Admitted): boolean {
  return listsEvents(operation) && (operation.output === "stream" || acceptsStream(request));
}

/** The open streams of one node. */
export class EventStreams {
  readonly #engine: Engine;
  readonly #recheck: Recheck;
  readonly #byTenant = new Map<string, Set<EventStream>>();
  readonly #looking = new Set<string>();
  readonly #timer: NodeJS.Timeout;
  readonly #unsubscribe: () => void;
  #closed = false;

  constructor(engine: Engine, recheck: Recheck) {
    this.#engine = engine;
    this.#recheck = recheck;
    this.#timer = setInterval(() => this.#byTenant.forEach((_, tenant) => void this.#look(tenant)), TICK_MS);
    this.#unsubscribe = engine.onCommit(({ tenant }) => {
      if (this.#byTenant.has(tenant)) void this.#look(tenant);
    });
  }

  intercept(exchange: Admitted, next: () => Promise<WireReply>): Promise<WireReply> {
    return asksForStream(exchange) ? this.#open(exchange) : next();
  }

  close(): void {
    this.#closed = true;
    clearInterval(this.#timer);
    this.#unsubscribe();
    for (const streams of this.#byTenant.values()) for (const stream of streams) stream.finish();
  }

  /** One query serves all of a tenant's streams. */
  async #look(tenant: string): Promise<void> {
    if (this.#looking.has(tenant)) return;
    this.#looking.add(tenant);
    const engine = this.#engine;
    const latest = await engine.read(engine.system(tenant), findLatestEvent).catch(() => undefined);
    this.#looking.delete(tenant);
    for (const stream of this.#byTenant.get(tenant) ?? []) stream.advance(latest?.seq);
  }

  #readTypes(query: QueryParameters, { version }: Admitted): string[] {
    const { events, versions } = this.#engine.model;
    const types = query.takeAll("type");
    const known = new Set([...events.types.keys()].map((type) => eventTypeIn(versions, version, type)));
    const unknown = types.find((type) => !known.has(type));
    if (unknown !== undefined) throw malformed(`There is no event type ${quote(unknown)}.`);
    return types;
  }

  async #open(exchange: Admitted): Promise<WireReply> {
    const { actor, request } = exchange;
    const { tenant, id } = actor.caller;
    const query = new QueryParameters(exchange.query);
    const types = this.#readTypes(query, exchange);
    const fromQuery = query.take("last_event_id");
    query.refuseRest();
    const asked = headerOf(request, "last-event-id") || fromQuery;
    const start = await this.#engine.read(actor, async (work) =>
      asked === undefined
        ? ((await findLatestEvent(work)) ?? { id: "0", seq: 0 })
        : { id: asked, seq: asked === "0" ? 0 : await findEventPosition(work, asked) },
    );
    if (start.seq === undefined)
      throw malformed(
        `The log has no event ${quote(start.id)} to resume from. It may have expired; 0 starts at the oldest.`,
      );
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
    const stream = new EventStream(this.#engine, exchange, this.#recheck, types, start.seq);
    this.#byTenant.set(tenant, streams.add(stream));
    stream.once("close", () => {
      streams.delete(stream);
      if (streams.size === 0) this.#byTenant.delete(tenant);
    });
    // The id makes a client that reconnects before its first event resume from here.
    stream.push(`retry: 1000\nid: ${start.id}\n\n`);
    return { status: 200, headers: STREAM_HEADERS, stream };
  }
}
