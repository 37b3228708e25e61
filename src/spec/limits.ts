import { z } from "zod";
import type { Limits, RateLimit } from "../model/limits.js";
import { INTEGER, objectOf, STRING, TIMESTAMP } from "../model/value.js";
import { findOperations, type Context } from "./context.js";
import { REQUEST_SCOPE } from "./replies.js";
import { compileHeaders } from "./templates.js";
import {
  given,
  headerName,
  headers,
  keys,
  listOf,
  named,
  oneOrMore,
  positiveDuration,
  size,
  timeout,
  toBytes,
  toMilliseconds,
} from "./words.js";

const LARGEST_BODY = 128 * 1024 * 1024;

const rateSchema = keys({
  requests: z.int().min(1).describe("How many requests one window admits."),
  per: positiveDuration.describe("The length of a window."),
  by: z
    .enum(["caller", "tenant", "address", "service"])
    .optional()
    .describe("Who shares a window. Default caller."),
  operations: oneOrMore(z.string()).optional().describe("The operations that count. Default: all."),
});

export const limitsSchema = keys({
  rate: named(rateSchema, z.string().regex(/^[\w.-]{1,50}$/, "must be letters, digits and the signs _ . -"))
    .optional()
    .describe("Rate limits, by name."),
  headers: headers.optional().describe("Header templates, filled in for each rate limit that applies."),
  body: size
    .refine((text) => toBytes(text) <= LARGEST_BODY, "must be at most 128mb")
    .optional()
    .describe("The largest request body."),
  nesting: z.int().min(1).max(500).optional().describe("How deep a request body may nest."),
  timeout: timeout.optional().describe("How long a request may take."),
  idempotency: keys({
    header: headerName.optional().describe("The header that carries the key."),
    keep: positiveDuration.optional().describe("How long a reply can be replayed."),
    headers: headers.optional().describe("Header templates added to a replayed reply."),
  })
    .optional()
    .describe("Safe retries of writes."),
});

type LimitsSpec = z.output<typeof limitsSchema>;

const RATE = objectOf({
  name: STRING,
  limit: INTEGER,
  remaining: INTEGER,
  used: INTEGER,
  window: INTEGER,
  reset: INTEGER,
  reset_at: TIMESTAMP,
});

export function compileLimits(context: Context, spec: LimitsSpec): Limits {
  const rates = Object.entries(spec.rate ?? {}).map(([name, rate]): RateLimit => {
    const patterns = listOf(rate.operations, ["limits", "rate", name, "operations"]);
    const ids = patterns.flatMap(([pattern, at]) => findOperations(context, pattern, at).map(({ id }) => id));
    const operations = rate.operations === undefined ? undefined : new Set(ids);
    return {
      name,
      requests: rate.requests,
      per: toMilliseconds(rate.per),
      by: rate.by ?? "caller",
      operations,
    };
  });
  const idempotency = given(spec.idempotency);
  return {
    body: toBytes(given(spec.body)),
    nesting: given(spec.nesting),
    timeout: toMilliseconds(given(spec.timeout)),
    rates,
    rateHeaders: compileHeaders(context, spec.headers, ["limits", "headers"], { scope: { rate: RATE } }),
    idempotency: {
      header: given(idempotency.header),
      keep: toMilliseconds(given(idempotency.keep)),
      headers: compileHeaders(context, idempotency.headers, ["limits", "idempotency", "headers"], {
        scope: REQUEST_SCOPE,
      }),
    },
  };
}
