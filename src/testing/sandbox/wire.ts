// How the sandbox's routes read and answer. It is the same for every spec, so that one client serves all.
import { STATUS_CODES } from "node:http";
import type { z } from "zod";
import { readBody } from "../../server/http/body.js";
import type { WireReply, WireRequest } from "../../server/http/message.js";
import {
  Refusal,
  refuseInput,
  SetupError,
  SpecFault,
  Unavailable,
  UnfitValue,
  type Violation,
} from "../../core/model/errors.js";
import { toPointer, type Json, type Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import { SpecError } from "../../compiler/language/diagnostic.js";

const LARGEST_BODY = 16 * 1024 * 1024;

const STATUSES = new Map([
  ["malformed_request", 400],
  ["unauthenticated", 401],
  ["forbidden", 403],
  ["not_found", 404],
  ["method_not_allowed", 405],
  ["invalid_state", 409],
  ["body_too_large", 413],
  ["validation_failed", 422],
  ["internal", 500],
  ["unavailable", 503],
]);

export function json(status: number, body: unknown, type = "application/json"): WireReply {
  const headers = { "content-type": type, "cache-control": "no-store", "x-content-type-options": "nosniff" };
  return { status, headers, body: JSON.stringify(body) };
}

export const NO_CONTENT: WireReply = { status: 204, headers: {} };

/** JSON under any media type, as `curl -d` sends it. The guard is what keeps other sites' forms out. */
export async function readJson(model: Model, request: WireRequest): Promise<Json> {
  const headers = { ...request.headers, "content-type": "application/json" };
  const limits = { ...model.limits, body: LARGEST_BODY, nesting: Math.max(64, model.limits.nesting + 3) };
  const body = await readBody({ ...request, headers }, limits, ["json"]);
  return "json" in body ? body.json : {};
}

function toViolations(issue: z.core.$ZodIssue): Violation[] {
  const path = issue.path as Path;
  if (issue.code === "unrecognized_keys")
    return issue.keys.map((key) => ({
      path: [...path, key],
      code: "additionalProperties",
      detail: "is not known",
    }));
  if (issue.input === undefined) return [{ path, code: "required", detail: "is required" }];
  if (issue.code !== "invalid_type") return [{ path, code: "format", detail: issue.message }];
  const kind = issue.expected === "record" ? "object" : issue.expected;
  return [{ path, code: "type", detail: `must be of the type ${kind}` }];
}

export function parse<T>(schema: z.ZodType<T>, body: Json): T {
  const { success, data, error } = schema.safeParse(body, { reportInput: true });
  if (success) return data;
  throw refuseInput(error.issues.flatMap(toViolations).slice(0, 100));
}

function toRefusal(error: unknown, observe: Observer): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof SpecError) {
    const mistakes = error.diagnostics.map(({ message, hint = "" }) => `${message} ${hint}`.trim());
    return new Refusal("validation_failed", mistakes.join("\n"));
  }
  if (error instanceof SetupError || error instanceof UnfitValue)
    return new Refusal("validation_failed", error.message);
  if (error instanceof Unavailable) return new Refusal("unavailable", error.message);
  observe({ kind: "fault", during: "a sandbox route", error });
  return new Refusal(
    "internal",
    error instanceof SpecFault ? error.message : "The sandbox failed. Its log has the cause.",
  );
}

function spellOut({ path, detail }: Violation): string {
  return `${path.length === 0 ? "The body" : `"${path.join(".")}"`} ${detail}${/[.?]$/.test(detail) ? "" : "."}`;
}

export function problem(model: Model, error: unknown, observe: Observer): WireReply {
  const { code, message, facts } = toRefusal(error, observe);
  const { violations, allow, challenge } = facts;
  const status = STATUSES.get(code) ?? model.errors.codes.get(code)?.status ?? 422;
  const body = {
    type: "about:blank",
    title: STATUS_CODES[status],
    status,
    code,
    detail: violations?.map(spellOut).join(" ") || message,
    errors: violations?.map(({ path, code: rule, detail }) => ({
      pointer: toPointer(path),
      code: rule,
      detail,
    })),
  };
  const reply = json(status, body, "application/problem+json");
  const more = {
    "ninefold-sandbox": "1",
    ...(allow && { allow }),
    ...(challenge && { "www-authenticate": challenge }),
  };
  return { ...reply, headers: { ...reply.headers, ...more } };
}
