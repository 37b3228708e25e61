import type { Authenticate } from "../../runtime/auth/authenticator.js";
import type { WatchLinks } from "../../runtime/auth/watch-links.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { LINK_PATH } from "../../core/model/files.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderHeaders } from "../../core/expression/template.js";
import { carriesSecrets } from "../../core/model/accounts.js";
import { admits, type Caller } from "../../core/model/auth.js";
import {
  entriesOf,
  gatherChoices,
  WATCH_PATH,
  type Choice,
  type PlainRoute,
  type Route,
} from "../../core/model/endpoints.js";
import { Refusal } from "../../core/model/errors.js";
import type { RateCounter } from "../../core/model/limits.js";
import { BATCH } from "../../core/model/operations.js";
import type { Identity } from "../../core/model/scheme.js";
import { VERSION_PARAMETER, type Version } from "../../core/model/versions.js";
import { writingOf } from "../../core/render/record.js";
import { createId } from "../../core/values/random.js";
import { formatDuration } from "../../core/values/units.js";
import { allRoutes } from "../../core/versions/view.js";
import { runBatch } from "./batch/run.js";
import { cacheGuardFor } from "./caching.js";
import { chooseEntry } from "./choose.js";
import { replyWithError } from "./errors.js";
import { downloadLinked } from "./files/download.js";
import { bringsFiles } from "./files/upload.js";
import { BodyHold, countReply, mayHaveLargeBody, UNVERIFIED } from "./memory.js";
import {
  formatsOf,
  type Admitted,
  type Enter,
  type Exchange,
  type Handler,
  type Interceptor,
  type Part,
  type WireReply,
  type WireRequest,
} from "./message.js";
import { perform, type Lasting } from "./perform.js";
import { answerPlainly } from "./plain.js";
import { checkAdmission, listClaims } from "./rate.js";
import { acceptsStream, asksForStream, askToReconnect } from "./reconnect.js";
import { Router } from "./router.js";
import { toMessage } from "./signed.js";
import { describerFor, loadBody } from "./variables.js";
import { checkVersion, findVersion } from "./version.js";

export interface HandlerParts extends Lasting {
  readonly engine: Engine;
  readonly authenticate: Authenticate;
  readonly rates: RateCounter;
  readonly links?: WatchLinks;
  /** Stands around every request but those for own routes, before any check. `enter` refuses a tenant past its share. */
  readonly gate: (exchange: Exchange, next: (enter: Enter) => Promise<WireReply>) => Promise<WireReply>;
  /** The first is outermost. */
  readonly interceptors: readonly Interceptor[];
  /** The runtime's own GET routes, such as `/_health`, by path. They need no credentials. */
  readonly ownRoutes: ReadonlyMap<string, (exchange: Exchange) => Promise<WireReply>>;
}

/** A request in a batch has the batch's id, and its time. */
export function openExchange(
  request: WireRequest,
  links?: WatchLinks,
  batch?: Exchange,
  part?: Part,
): Exchange {
  const mark = request.url.indexOf("?");
  const path = mark < 0 ? request.url : request.url.slice(0, mark);
  const query = mark < 0 ? "" : request.url.slice(mark + 1);
  const id = batch?.id ?? createId("req_");
  return {
    request,
    id,
    started: batch?.started ?? performance.now(),
    path,
    query,
    headers: {},
    variable: { id, method: request.method, path, origin: request.origin },
    route: undefined,
    parameters: undefined,
    actor: undefined,
    version: undefined,
    body: undefined,
    message: undefined,
    receipt: undefined,
    refusal: undefined,
    part,
    renew: undefined,
    links,
  };
}

function timedOut(milliseconds: number): Refusal {
  const advice = "It may still have taken effect: repeat it with the same idempotency key.";
  return new Refusal("timeout", `The request took more than ${formatDuration(milliseconds)}. ${advice}`);
}

export function createHandler(parts: HandlerParts): Handler {
  const { engine, authenticate, rates, streams, links, gate, interceptors, ownRoutes } = parts;
  const { model, clock, observe } = engine;
  const router = new Router(gatherChoices([...allRoutes(model), ...model.endpoints.plainRoutes]));
  const writing = writingOf(model);
  const describe = describerFor(model.endpoints.headers);
  const guardFromCaches = cacheGuardFor(model);
  // Unlike the other own routes, these read a tenant's data for a stranger, so they pass the gate.
  const linked = new Map<string, (exchange: Exchange, enter: Enter) => Promise<WireReply>>();
  if (engine.files !== undefined)
    linked.set(LINK_PATH, (exchange) => downloadLinked(engine, exchange, () => countRequest(exchange)));
  if (links !== undefined)
    linked.set(WATCH_PATH, (exchange, enter) =>
      streams.openLinked(exchange, links, (caller) => (enter(caller.tenant), countRequest(exchange, caller))),
    );

  const operate = interceptors.reduceRight<(exchange: Admitted) => Promise<WireReply>>(
    (next, intercept) => (exchange: Admitted) => intercept(exchange, () => next(exchange)),
    carryOut,
  );

  function carryOut(exchange: Admitted): Promise<WireReply> {
    if (exchange.part !== undefined) return exchange.part.take(exchange);
    if (exchange.route.operation.id !== BATCH) return perform(engine, parts, exchange);
    return runBatch(engine, exchange, (request, part) => {
      const own = openExchange(request, links, exchange, part);
      // The batch has passed the gate.
      return [own, admit(own, () => undefined)];
    });
  }

  function findOwn(path: string): ((exchange: Exchange) => Promise<WireReply>) | undefined {
    const follow = linked.get(path);
    if (follow === undefined) return ownRoutes.get(path.replace(/\/$/, ""));
    return (exchange) =>
      gate(exchange, async (enter) => {
        enter(UNVERIFIED);
        return await follow(exchange, enter);
      });
  }

  function answer(exchange: Exchange): Promise<WireReply> {
    const { request, path } = exchange;
    renderHeaders(
      model.endpoints.headers,
      { request: describe(exchange) },
      NO_RECORDS,
      writing,
      exchange.headers,
    );
    const own = path.startsWith("/_") ? findOwn(path) : undefined;
    if (own !== undefined) {
      if (request.method === "GET" || request.method === "HEAD") return own(exchange);
      throw new Refusal("method_not_allowed", "This path takes GET, HEAD.", { allow: "GET, HEAD" });
    }
    return gate(exchange, (enter) => admit(exchange, enter));
  }

  /** The sender of a signed message knows nothing of our versions, unless its address names one. */
  function versionOf(exchange: Exchange, { version, receipt }: Identity): Version | undefined {
    return receipt === undefined || exchange.parameters?.has(VERSION_PARAMETER) === true
      ? findVersion(model.versions, exchange, version)
      : model.versions.current;
  }

  /** Credentials come first, so that nothing is parsed for a stranger. They are given if they count for the entry too. */
  async function choose(
    exchange: Exchange,
    choice: Choice,
    enter: Enter,
    hold: BodyHold | undefined,
  ): Promise<[Route | PlainRoute, Identity?]> {
    const { query } = exchange;
    const identity = await authenticate(exchange, choice);
    const { caller, scheme } = identity;
    enter(caller.tenant);
    const asker = { caller, version: versionOf(exchange, identity)?.name ?? "" };
    const entry = await chooseEntry(engine, exchange, choice, asker, hold).catch(async (error: unknown) => {
      await countRequest(exchange, caller);
      throw error;
    });
    if (scheme !== undefined && admits(entry, scheme)) return [entry, identity];
    // The next check needs the credentials that the first took out of it.
    if (entry.operation !== undefined || !entry.public) exchange.query = query;
    return [entry];
  }

  function countRequest(exchange: Exchange, caller?: Caller): Promise<void> | undefined {
    const claims = listClaims(model, exchange, exchange.route?.operation, caller);
    if (claims.length === 0) return undefined;
    return Promise.resolve(rates.take(claims)).then((admission) =>
      checkAdmission(model, exchange, admission),
    );
  }

  // The order of these checks decides which refusal a request gets.
  async function admit(exchange: Exchange, enter: Enter): Promise<WireReply> {
    const { request } = exchange;
    const { route: found, parameters } = router.match(request.method, exchange.path);
    exchange.parameters = parameters;
    const hold = mayHaveLargeBody(exchange) ? new BodyHold(engine, exchange) : undefined;
    if ("entries" in found || found.schemes !== undefined)
      exchange.message = toMessage(model, exchange, enter, hold);
    try {
      const [route, known] = "entries" in found ? await choose(exchange, found, enter, hold) : [found];
      if (route.operation !== undefined) exchange.route = route;
      else if (route.public) return await answerPlainly(engine, exchange, route);
      const identity = known ?? (await authenticate(exchange, route));
      const { caller } = identity;
      enter(caller.tenant);
      const version = versionOf(exchange, identity);
      exchange.receipt = identity.receipt;
      exchange.actor = {
        caller,
        version: version?.name ?? "",
        requestId: exchange.id,
        origin: request.origin,
        deadline: exchange.started + model.limits.timeout,
        pass: identity.pass,
      };
      const counting = countRequest(exchange, caller);
      if (counting !== undefined) await counting;
      if (route.operation !== undefined) engine.checkCaller(exchange.actor, route.operation);
      exchange.version = checkVersion(model.versions, exchange, version, clock.now(caller.tenant));
      if (hold !== undefined && !bringsFiles(model, exchange)) await hold.take(caller.tenant);
      if (route.operation === undefined) return await answerPlainly(engine, exchange, route);
      if (route.readsBody === true) await loadBody(model, exchange, formatsOf(exchange, route));
      return await operate(exchange as Admitted);
    } finally {
      hold?.release();
    }
  }

  /** An overloaded node refuses a request before it has looked for the route. */
  function wantsStream({ request, path }: Exchange): boolean {
    try {
      if (!acceptsStream(request)) return false;
      if (links !== undefined && path === WATCH_PATH) return true;
      const { route } = router.match(request.method, path);
      return entriesOf(route).some(
        ({ operation }) => operation !== undefined && asksForStream(model, operation, request),
      );
    } catch {
      return false;
    }
  }

  /** The log gets the status of `outcome`, also where the client is sent something else. */
  function finish(exchange: Exchange, outcome: WireReply, reply = outcome): WireReply {
    const { status, body, bytes, stream, drop } = reply;
    const { route } = exchange;
    observe({
      kind: "request",
      requestId: exchange.id,
      method: exchange.request.method,
      path: route !== undefined && carriesSecrets(route.operation.id) ? route.path : exchange.path,
      route: route?.path,
      operation: route?.operation.id,
      tenant: exchange.actor?.caller.tenant,
      status: outcome.status,
      milliseconds: performance.now() - exchange.started,
    });
    const headers = Object.assign(exchange.headers, reply.headers);
    guardFromCaches(headers);
    countReply(engine, exchange, reply);
    return { status, headers, body, bytes, stream, drop, refusal: exchange.refusal };
  }

  return (request) => {
    const exchange = openExchange(request, links);
    const { timeout } = model.limits;
    let timer: NodeJS.Timeout | undefined;
    let ended = false;
    const end = (outcome: WireReply, reply?: WireReply): WireReply => {
      clearTimeout(timer);
      ended = true;
      return finish(exchange, outcome, reply);
    };
    return new Promise<WireReply>((resolve, reject) => {
      timer = setTimeout(() => reject(timedOut(timeout)), timeout);
      exchange.renew = (): void => {
        if (ended || exchange.actor === undefined) return;
        timer?.refresh();
        exchange.actor = { ...exchange.actor, deadline: performance.now() + timeout };
      };
      // Nobody reads a stream that opens after the time-out.
      answer(exchange).then((reply) => {
        if (ended) return void reply.stream?.destroy();
        clearTimeout(timer);
        return resolve(reply.later === undefined || reply.drop === true ? reply : reply.later());
      }, reject);
    }).then(end, (error: unknown) =>
      end(
        replyWithError(model, exchange, error, observe),
        wantsStream(exchange) ? askToReconnect(request, error) : undefined,
      ),
    );
  };
}
