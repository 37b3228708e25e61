// How the runtime's own routes read and answer: the console's, the sandbox's and the probes. No spec changes it.
import { STATUS_CODES } from "node:http";
import { SpecError } from "../../compiler/language/diagnostic.js";
import { Refusal, SetupError, SpecFault, Unavailable, UnfitValue } from "../../core/model/errors.js";
import { toPointer, type Json } from "../../core/model/json.js";
import type { Limits } from "../../core/model/limits.js";
import type { Observer } from "../../core/model/observation.js";
import { readBody } from "./body.js";
import type { WireReply, WireRequest } from "./message.js";

const STATUSES = new Map([
  ["malformed_request", 400],
  ["unauthenticated", 401],
  ["forbidden", 403],
  ["not_found", 404],
  ["method_not_allowed", 405],
  ["invalid_state", 409],
  ["body_too_large", 413],
  ["unsupported_media_type", 415],
  ["validation_failed", 422],
  ["rate_limited", 429],
  ["internal", 500],
  ["unavailable", 503],
]);

const HEADERS = { "cache-control": "no-store", "x-content-type-options": "nosniff" };

/** What it shows of the wire may hold a bigint, which its readers would round. They get the digits as text. */
export function json(status: number, body: unknown): WireReply {
  const text = JSON.stringify(body, (_, value: unknown) =>
    typeof value === "bigint" ? String(value) : value,
  );
  return { status, headers: { "content-type": "application/json", ...HEADERS }, body: text };
}

export async function readJson(request: WireRequest, limits: Limits, exact: boolean): Promise<Json> {
  const body = await readBody(request, { limits, exact }, ["json"]);
  return "json" in body ? body.json : {};
}

/** What an operator is told of an error. One that is not their doing is observed, as a fault `during` something. */
export function toRefusal(error: unknown, observe: Observer, during: string): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof SpecError) {
    const mistakes = error.diagnostics.map(({ message, hint = "" }) => `${message} ${hint}`.trim());
    return new Refusal("validation_failed", mistakes.join("\n"));
  }
  if (error instanceof SetupError || error instanceof UnfitValue)
    return new Refusal("validation_failed", error.message);
  if (error instanceof Unavailable) return new Refusal("unavailable", error.message);
  observe({ kind: "fault", during, error });
  return new Refusal(
    "internal",
    error instanceof SpecFault ? error.message : "That failed. The log has the cause.",
  );
}

/** A refusal as RFC 9457 has it. `otherwise` is the status of a code that is not the runtime's own. */
export function problem({ code, facts }: Refusal, detail: string, otherwise: number): WireReply {
  const { violations, allow, challenge, retryAfter } = facts;
  const status = STATUSES.get(code) ?? otherwise;
  const errors = violations?.map((one) => ({
    pointer: toPointer(one.path),
    code: one.code,
    detail: one.detail,
  }));
  const headers = {
    "content-type": "application/problem+json",
    ...HEADERS,
    ...(allow && { allow }),
    ...(retryAfter !== undefined && { "retry-after": String(retryAfter) }),
    ...(challenge && { "www-authenticate": challenge }),
  };
  const body = { type: "about:blank", title: STATUS_CODES[status], status, code, detail, errors };
  return { status, headers, body: JSON.stringify(body) };
}
