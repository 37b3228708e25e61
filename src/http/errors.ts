// The one place where a failure becomes a reply.
import { STATUS_CODES } from "node:http";
import { NO_RECORDS } from "../expression/lookup.js";
import { renderHeaders, renderTemplate } from "../expression/template.js";
import { Refusal, Unavailable, type Violation } from "../model/errors.js";
import { toPointer } from "../model/json.js";
import { mustGet, type Model } from "../model/model.js";
import type { Observer } from "../model/observation.js";
import type { Values } from "../model/value.js";
import { writingOf } from "../render/record.js";
import { MOST_VIOLATIONS } from "../values/read.js";
import { lensOf } from "../versions/lens.js";
import type { Exchange, WireReply } from "./message.js";

const LONGEST_STEP = 200;

function describeViolation(
  model: Model,
  { route, version }: Exchange,
  violation: Violation,
): Values & { detail: string } {
  const lens =
    route && version && violation.asSent !== true
      ? lensOf(model, version, route.operation.resource)
      : undefined;
  const ownInput = route?.operation.input.has(String(violation.path[0])) === true;
  const path = (lens === undefined || ownInput ? violation.path : lens.pathOf(violation.path)).map((step) =>
    String(step).slice(0, LONGEST_STEP).toWellFormed(),
  );
  const field = path.join(".");
  return {
    pointer: toPointer(path),
    field,
    code: violation.code,
    detail: `${field === "" ? "The body" : field} ${violation.detail}.`,
  };
}

function render(model: Model, exchange: Exchange, { code: name, message, facts }: Refusal): WireReply {
  const { status, code, ...templates } = mustGet(model.errors.codes, name);
  const writing = writingOf(model);
  const violations = (facts.violations ?? [])
    .slice(0, MOST_VIOLATIONS)
    .map((violation) => describeViolation(model, exchange, violation));
  const more = violations.length > 1 ? ` (And ${violations.length - 1} more.)` : "";
  const error = {
    name,
    code,
    status,
    title: STATUS_CODES[status] ?? "Error",
    message: violations[0] === undefined ? message : violations[0].detail + more,
    violations,
    resource: facts.resource,
    retry_after: facts.retryAfter,
    allow: facts.allow,
    challenge: facts.challenge,
  };
  const request = exchange.variable;
  const own = templates.message && renderTemplate(templates.message, { error, request }, NO_RECORDS, writing);
  const variables = { request, error: typeof own === "string" ? { ...error, message: own } : error };
  const body = renderTemplate(templates.body, variables, NO_RECORDS, writing) ?? null;
  const headers = renderHeaders(templates.headers, variables, NO_RECORDS, writing, {
    "content-type": model.errors.mediaType,
  });
  return { status, headers, body: JSON.stringify(body) };
}

/** The cause of a fault goes to the log, never to the client. */
export function replyWithError(
  model: Model,
  exchange: Exchange,
  error: unknown,
  observe: Observer,
): WireReply {
  const report = (fault: unknown): void =>
    observe({ kind: "fault", during: "request", error: fault, requestId: exchange.id });
  if (!(error instanceof Refusal)) report(error);
  const refusal =
    error instanceof Refusal
      ? error
      : error instanceof Unavailable
        ? new Refusal("unavailable", "The service cannot take this request now. Try again shortly.", {
            retryAfter: 1,
          })
        : new Refusal("internal", "The service failed. Its log has the cause, under this request's id.");
  try {
    return render(model, exchange, refusal);
  } catch (fault) {
    // The spec's own error template failed.
    report(fault);
    return {
      status: 500,
      headers: { "content-type": "application/problem+json" },
      body: '{"status":500,"code":"internal"}',
    };
  }
}
