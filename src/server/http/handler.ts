import type { Authenticate } from "../../runtime/auth/authenticator.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderHeaders } from "../../core/expression/template.js";
import { Refusal } from "../../core/model/errors.js";
import type { RateCounter } from "../../core/model/limits.js";
import { writingOf } from "../../core/render/record.js";
import { createId } from "../../core/values/random.js";
import { formatDuration } from "../../core/values/units.js";
import { allRoutes } from "../../core/versions/view.js";
import { cacheGuardFor } from "./caching.js";
import { replyWithError } from "./errors.js";
import type { EventStreams } from "./event-stream.js";
import { countReply, mayHaveLargeBody, withBody } from "./memory.js";
import type { Admitted, Enter, Exchange, Handler, Interceptor, WireReply, WireRequest } from "./message.js";
import { perform } from "./perform.js";
import { answerPlainly } from "./plain.js";
import { checkAdmission, listClaims } from "./rate.js";
import { acceptsStream, askToReconnect, listsEvents } from "./reconnect.js";
import { Router } from "./router.js";
import { describerFor } from "./variables.js";
import { checkVersion, findVersion } from "./version.js";

export interface HandlerParts {
  readonly engine: Engine;
  readonly authenticate: Authenticate;
  readonly rates: RateCounter;
  readonly streams: EventStreams;
  /** Stands around every request but those for own routes, before any check. `enter` refuses a tenant past its share. */
  readonly gate: (exchange: Exchange, next: (enter: Enter) => Promise<WireReply>) => Promise<WireReply>;
  /** The first is outermost. */
  readonly interceptors: readonly Interceptor[];
  /** The runtime's own GET routes, such as `/_health`, by path. They need no credentials. */
  readonly ownRoutes: ReadonlyMap<string, (exchange: Exchange) => Promise<WireReply>>;
}

function openExchange(request: WireRequest): Exchange {
  const mark = request.url.indexOf("?");
  const path = mark < 0 ? request.url : request.url.slice(0, mark);
  const query = mark < 0 ? "" : request.url.slice(mark + 1);
  const id = createId("req_");
  return {
    request,
    id,
    started: performance.now(),
    path,
    query,
    headers: {},
    variable: { id, method: request.method, path, origin: request.origin },
    route: undefined,
    parameters: undefined,
    actor: undefined,
    version: undefined,
  };
}

function timedOut(milliseconds: number): Refusal {
  const advice = "It may still have taken effect: repeat it with the same idempotency key.";
  return new Refusal("timeout", `The request took more than ${formatDuration(milliseconds)}. ${advice}`);
}

export function createHandler(parts: HandlerParts): Handler {
  const { engine, authenticate, rates, streams, gate, interceptors, ownRoutes } = parts;
  const { model, clock, observe } = engine;
  const router = new Router([...allRoutes(model), ...model.endpoints.plainRoutes]);
  const writing = writingOf(model);
  const describe = describerFor(model.endpoints.headers);
  const guardFromCaches = cacheGuardFor(model);

  const operate = interceptors.reduceRight<(exchange: Admitted) => Promise<WireReply>>(
    (next, intercept) => (exchange: Admitted) => intercept(exchange, () => next(exchange)),
    (exchange: Admitted) => perform(engine, streams, exchange),
  );

  function answer(exchange: Exchange): Promise<WireReply> {
    const { request, path } = exchange;
    renderHeaders(
      model.endpoints.headers,
      { request: describe(exchange) },
      NO_RECORDS,
      writing,
      exchange.headers,
    );
    const own = path.startsWith("/_") ? ownRoutes.get(path.replace(/\/$/, "")) : undefined;
    if (own !== undefined) {
      if (request.method === "GET" || request.method === "HEAD") return own(exchange);
      throw new Refusal("method_not_allowed", "This path takes GET, HEAD.", { allow: "GET, HEAD" });
    }
    return gate(exchange, (enter) => admit(exchange, enter));
  }

  // The order of these checks decides which refusal a request gets.
  async function admit(exchange: Exchange, enter: Enter): Promise<WireReply> {
    const { request } = exchange;
    const { route, parameters } = router.match(request.method, exchange.path);
    exchange.parameters = parameters;
    if (route.operation !== undefined) exchange.route = route;
    else if (route.public) return answerPlainly(engine, exchange, route);
    const { caller, version: pinned } = await authenticate(exchange);
    enter(caller.tenant);
    const version = findVersion(model.versions, exchange, pinned);
    exchange.actor = {
      caller,
      version: version?.name ?? "",
      requestId: exchange.id,
      origin: request.origin,
      deadline: exchange.started + model.limits.timeout,
    };
    const claims = listClaims(model, exchange, route.operation, caller);
    if (claims.length > 0) checkAdmission(model, exchange, await rates.take(claims));
    if (route.operation !== undefined) engine.checkCaller(exchange.actor, route.operation);
    exchange.version = checkVersion(model.versions, exchange, version, clock.now(caller.tenant));
    const next = (): Promise<WireReply> =>
      route.operation === undefined ? answerPlainly(engine, exchange, route) : operate(exchange as Admitted);
    return await (mayHaveLargeBody(exchange) ? withBody(engine, exchange, next) : next());
  }

  /** An overloaded node refuses a request before it has looked for the route. */
  function wantsStream({ request, path }: Exchange): boolean {
    try {
      return acceptsStream(request) && listsEvents(model, router.match(request.method, path).route.operation);
    } catch {
      return false;
    }
  }

  /** The log gets the status of `outcome`, also where the client is sent something else. */
  function finish(exchange: Exchange, outcome: WireReply, reply = outcome): WireReply {
    const { status, body, bytes, stream, drop } = reply;
    observe({
      kind: "request",
      requestId: exchange.id,
      method: exchange.request.method,
      path: exchange.path,
      route: exchange.route?.path,
      operation: exchange.route?.operation.id,
      tenant: exchange.actor?.caller.tenant,
      status: outcome.status,
      milliseconds: performance.now() - exchange.started,
    });
    const headers = Object.assign(exchange.headers, reply.headers);
    guardFromCaches(headers);
    countReply(engine, exchange, reply);
    return { status, headers, body, bytes, stream, drop };
  }

  return (request) => {
    const exchange = openExchange(request);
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
      // Nobody reads a stream that opens after the time-out.
      answer(exchange).then((reply) => (ended ? void reply.stream?.destroy() : resolve(reply)), reject);
    }).then(end, (error: unknown) =>
      end(
        replyWithError(model, exchange, error, observe),
        wantsStream(exchange) ? askToReconnect(request, error) : undefined,
      ),
    );
  };
}
