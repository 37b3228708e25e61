// How the sandbox's routes read and answer. It is the same for every spec, so that one client serves all.
import type { z } from "zod";
import type { WireReply, WireRequest } from "../../server/http/message.js";
import { problem, readJson, toRefusal } from "../../server/http/own.js";
import { refuseInput, type Violation } from "../../core/model/errors.js";
import type { Json, Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";

const LARGEST_BODY = 16 * 1024 * 1024;

export const NO_CONTENT: WireReply = { status: 204, headers: {} };

/** JSON under any media type, as `curl -d` sends it. The guard is what keeps other sites' forms out. */
export function readInput(model: Model, request: WireRequest): Promise<Json> {
  const headers = { ...request.headers, "content-type": "application/json" };
  const limits = { ...model.limits, body: LARGEST_BODY, nesting: Math.max(64, model.limits.nesting + 3) };
  return readJson({ ...request, headers }, limits, model.exact);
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

function spellOut({ path, detail }: Violation): string {
  return `${path.length === 0 ? "The body" : `"${path.join(".")}"`} ${detail}${/[.?]$/.test(detail) ? "" : "."}`;
}

export function refuse(model: Model, error: unknown, observe: Observer): WireReply {
  const refusal = toRefusal(error, observe, "a sandbox route");
  const detail = refusal.facts.violations?.map(spellOut).join(" ") || refusal.message;
  const reply = problem(refusal, detail, model.errors.codes.get(refusal.code)?.status ?? 422);
  return { ...reply, headers: { ...reply.headers, "ninefold-sandbox": "1" } };
}
