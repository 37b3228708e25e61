// Spans go through OpenTelemetry's API package alone. The SDK, and so where they are sent, is the user's.
// A copy of the API ignores an SDK that an older copy registered, so ours is the oldest, under a name of its own.
import {
  context,
  propagation,
  ProxyTracer,
  SpanKind,
  SpanStatusCode,
  trace,
  type Span,
  type Tracer,
} from "opentelemetry-api-1.0";
import type { Exchange, WireReply } from "../http/message.js";
import type { Observation, Observer } from "../../core/model/observation.js";

/** Nothing until an SDK is registered: the API then gives a stand-in, whose spans go nowhere. */
function findTracer(): Tracer | undefined {
  const tracer = trace.getTracer("ninefold");
  return tracer instanceof ProxyTracer ? undefined : tracer;
}

/** By request id, until the request is observed. */
const openSpans = new Map<string, Span>();

/** Runs a request inside its span, which `withSpans` ends. */
export function traceRequest(exchange: Exchange, next: () => Promise<WireReply>): Promise<WireReply> {
  const tracer = findTracer();
  if (tracer === undefined) return next();
  const { method, headers, address } = exchange.request;
  // An instrumented HTTP server has joined the caller's trace already.
  const nested = trace.getSpan(context.active()) !== undefined;
  const parent = nested ? context.active() : propagation.extract(context.active(), headers);
  const attributes = {
    "http.request.method": method,
    "url.path": exchange.path,
    "client.address": address,
    "ninefold.request_id": exchange.id,
  };
  const kind = nested ? SpanKind.INTERNAL : SpanKind.SERVER;
  const span = tracer.startSpan(method, { kind, attributes }, parent);
  openSpans.set(exchange.id, span);
  return context.with(trace.setSpan(parent, span), next);
}

function record(observation: Observation): void {
  const failure = { code: SpanStatusCode.ERROR };
  if (observation.kind === "request") {
    const { requestId, method, route, status, operation, tenant } = observation;
    const span = openSpans.get(requestId);
    if (span === undefined) return;
    openSpans.delete(requestId);
    if (route !== undefined) span.updateName(`${method} ${route}`);
    span.setAttributes({
      "http.route": route,
      "http.response.status_code": status,
      "ninefold.operation": operation,
      "ninefold.tenant": tenant,
    });
    if (status >= 500) span.setStatus(failure);
    span.end();
  } else if (observation.kind === "fault") {
    const { requestId = "", error } = observation;
    openSpans.get(requestId)?.recordException(error instanceof Error ? error : String(error));
  } else if (observation.kind === "delivery" || observation.kind === "timer") {
    const { kind, ...facts } = observation;
    const attributes = Object.fromEntries(
      Object.entries(facts).map(([name, value]) => [`ninefold.${name}`, value]),
    );
    const span = trace.getTracer("ninefold").startSpan(kind, { attributes, root: true });
    if (["retrying", "failed", "parked", "abandoned"].includes(facts.outcome)) span.setStatus(failure);
    span.end();
  }
}

/** Turns observations into spans on their way to `observe`. */
export function withSpans(observe?: Observer): Observer {
  return (observation) => {
    observe?.(observation);
    record(observation);
  };
}
