// Server-sent events.
import type { WatchLinks } from "../../runtime/auth/watch-links.js";
import { selectById, type Selection, type StreamCall } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { takeInTurn } from "../../runtime/workers/rota.js";
import { StreamWatch } from "../../runtime/workers/stream-watch.js";
import type { Caller } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import { mustGet } from "../../core/model/model.js";
import type { Id } from "../../core/model/value.js";
import { eventTypeIn } from "../../core/model/versions.js";
import { quote } from "../../core/values/text.js";
import { headerOf, malformed, type Admitted, type Exchange, type WireReply } from "./message.js";
import { QueryParameters } from "./query.js";
import { askAgain, type Recheck } from "./recheck.js";
import { STREAM_HEADERS } from "./reconnect.js";
import { checkParameters, readSelection } from "./select.js";
import { readKeys } from "./sent.js";
import { StreamFollower, type Following, type StreamParts } from "./stream-follower.js";
import { StreamTurns } from "./stream-turns.js";
import { variablesOf } from "./variables.js";

const ROUND_MS = 1000;
/** Nothing tells when a check in the user's code would fail, so some streams are asked in each round. */
const CHECKS_IN_A_ROUND = 50;
const MOST_STREAMS_PER_CALLER = 100;

type Groups = Map<string, Set<StreamFollower>>;

function joinUntilClosed(groups: Groups, name: string, follower: StreamFollower): void {
  const group = groups.get(name) ?? new Set();
  groups.set(name, group.add(follower));
  follower.output.once("close", () => {
    group.delete(follower);
    if (group.size === 0) groups.delete(name);
  });
}

function nameIn(tenant: string, id?: Id): string {
  return JSON.stringify([tenant, id?.toString()]);
}

function tooMany(who: string, most: number): Refusal {
  return new Refusal("rate_limited", `A ${who} may have ${most} streams open.`, { retryAfter: 1 });
}

/** The open streams of one node. */
export class EventStreams {
  readonly #engine: Engine;
  readonly #parts: StreamParts;
  readonly #recheck: Recheck;
  readonly #mostPerTenant: number;
  readonly #all = new Set<StreamFollower>();
  readonly #byTenant: Groups = new Map();
  readonly #byCaller: Groups = new Map();
  /** By whose events they follow: a tenant's, or one of its records'. */
  readonly #bySource: Groups = new Map();
  readonly #watch: StreamWatch;
  #timer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(engine: Engine, recheck: Recheck, mostPerTenant = 2000) {
    this.#engine = engine;
    this.#parts = { engine, turns: new StreamTurns() };
    this.#recheck = recheck;
    this.#mostPerTenant = mostPerTenant;
    this.#watch = new StreamWatch(engine, {
      logged: (tenant, position): void =>
        this.#bySource.get(nameIn(tenant))?.forEach((one) => one.notice(position)),
      loggedOf: (tenant, id, position): void =>
        this.#bySource.get(nameIn(tenant, id))?.forEach((one) => one.notice(position)),
      keyEnded: (tenant, subject): void =>
        this.#byCaller.get(nameIn(tenant, subject))?.forEach((one) => one.verify()),
      tenantStopped: (tenant): void => this.#byTenant.get(tenant)?.forEach((one) => one.verify()),
    });
  }

  close(): Promise<void> {
    this.#closed = true;
    clearInterval(this.#timer);
    for (const { output } of this.#all) output.finish();
    return this.#watch.stop();
  }

  #checkRoom({ tenant, id }: Caller): void {
    // Nothing would feed or end a stream that opened now.
    if (this.#closed) throw new Refusal("unavailable", "The service is stopping.", { retryAfter: 1 });
    if ((this.#byTenant.get(tenant)?.size ?? 0) >= this.#mostPerTenant)
      throw tooMany("tenant", this.#mostPerTenant);
    if (
      this.#engine.model.auth.mode === "schemes" &&
      (this.#byCaller.get(nameIn(tenant, id))?.size ?? 0) >= MOST_STREAMS_PER_CALLER
    )
      throw tooMany("caller", MOST_STREAMS_PER_CALLER);
  }

  #add(follower: StreamFollower, of: Id | undefined): void {
    const { tenant, id } = follower.caller;
    joinUntilClosed(this.#byTenant, tenant, follower);
    joinUntilClosed(this.#byCaller, nameIn(tenant, id), follower);
    joinUntilClosed(this.#bySource, nameIn(tenant, of), follower);
    this.#all.add(follower);
    this.#watch.add(tenant);
    this.#timer ??= setInterval(() => {
      this.#parts.turns.makeRoom();
      for (const one of takeInTurn(this.#all, CHECKS_IN_A_ROUND)) one.verify();
    }, ROUND_MS);
    follower.output.once("close", () => {
      this.#all.delete(follower);
      if (!this.#byTenant.has(tenant)) this.#watch.delete(tenant);
    });
  }

  /** The stored types that the caller's version shows under the names asked for. */
  #readTypes(query: QueryParameters, { version }: Following): StreamCall["types"] {
    const { events, versions } = this.#engine.model;
    const types = query.takeAll("type");
    if (types.length === 0) return undefined;
    const known = new Set([...events.types.keys()].map((type) => eventTypeIn(versions, version, type)));
    const unknown = types.find((type) => !known.has(type));
    if (unknown !== undefined) throw malformed(`There is no event type ${quote(unknown)}.`);
    const stored = [...events.types.keys(), ...versions.formerEvents.keys(), ...types];
    return new Set(stored.filter((type) => types.includes(eventTypeIn(versions, version, type))));
  }

  open(exchange: Admitted): Promise<WireReply> {
    const { route } = exchange;
    const { operation } = route;
    const query = new QueryParameters(exchange.query);
    const following = { ...exchange, operation, recheck: () => askAgain(this.#recheck, exchange) };
    if (operation.target !== "one") return this.#open(following, query);
    const variables = variablesOf(this.#engine, exchange);
    readKeys(exchange, query);
    checkParameters(route, exchange, variables);
    return this.#open(following, query, readSelection(this.#engine.model, exchange, variables));
  }

  /** `admit` gets the link's caller, once the link is known to be good. */
  async openLinked(
    exchange: Exchange,
    links: WatchLinks,
    admit: (caller: Caller) => Promise<void> | undefined,
  ): Promise<WireReply> {
    const { resources, versions, limits } = this.#engine.model;
    const query = new QueryParameters(exchange.query);
    const token = query.take("token") ?? "";
    const { caller, version, operation, id } = await links.follow(token);
    await admit(caller);
    const following = {
      ...exchange,
      operation,
      actor: {
        caller,
        version,
        origin: exchange.request.origin,
        deadline: exchange.started + limits.timeout,
      },
      version: versions.all.get(version) ?? versions.current,
      recheck: async (): Promise<Caller> => (await links.follow(token)).caller,
    };
    return await this.#open(following, query, selectById(mustGet(resources, operation.resource), id));
  }

  async #open(
    following: Following & Pick<Exchange, "request">,
    query: QueryParameters,
    of?: Selection,
  ): Promise<WireReply> {
    const { actor, request, operation } = following;
    const types = this.#readTypes(query, following);
    const fromQuery = query.take("last_event_id");
    query.refuseRest();
    const asked = headerOf(request, "last-event-id") || fromQuery;
    const call = {
      output: "stream",
      operation,
      of,
      after: asked === "0" ? 0 : asked,
      limit: 0,
    } as const;
    const opens = request.method !== "HEAD";
    if (opens) this.#checkRoom(actor.caller);
    // In turn, as the event that it starts from may be large.
    const start = await this.#parts.turns.take(actor.caller.tenant, () => this.#engine.execute(actor, call));
    // Only this status keeps an EventSource from coming back.
    if (start.isOver === true) return { status: 204, headers: { "cache-control": "no-store" } };
    if (!opens) return { status: 200, headers: STREAM_HEADERS };
    this.#checkRoom(actor.caller);
    const follower = new StreamFollower(this.#parts, following, types, start);
    this.#add(follower, start.of);
    // The id makes a client that reconnects before its first event resume from here.
    follower.output.send(Buffer.from(`retry: 1000\nid: ${start.id ?? 0}\n\n`));
    return { status: 200, headers: STREAM_HEADERS, stream: follower.output };
  }
}
