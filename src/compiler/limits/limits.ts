import { z } from "zod";
import { ACCOUNT } from "../../core/model/accounts.js";
import type { Path } from "../../core/model/json.js";
import type { Idempotency, Limits, RateLimit } from "../../core/model/limits.js";
import { BATCH } from "../../core/model/operations.js";
import type { Operation } from "../../core/model/resource.js";
import { INTEGER, objectOf, STRING, TIMESTAMP } from "../../core/model/value.js";
import { formatSize } from "../../core/values/units.js";
import { findOperations, type Context } from "../language/context.js";
import { findError } from "../errors/errors.js";
import { unlessOff } from "../endpoints/layers.js";
import { REQUEST_SCOPE } from "../endpoints/replies.js";
import { compileHeaders } from "../language/templates.js";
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
} from "../language/words.js";

const MEGABYTE = 1024 * 1024;
/** In megabytes. A record or a reply must fit in one of JavaScript's strings. */
const LARGEST = { body: 128, record: 256, reply: 256 } as const;

function sizeUpTo(megabytes: number): typeof size {
  return size.refine((text) => toBytes(text) <= megabytes * MEGABYTE, `must be at most ${megabytes}mb`);
}

/** By default each has room for four of what goes into it, so that raising one raises the next. */
function sizeOr(text: string | undefined, part: number, most: number): number {
  return text === undefined ? Math.min(4 * Math.max(MEGABYTE, part), most * MEGABYTE) : toBytes(text);
}

const rateSchema = keys({
  requests: z.int().min(1).describe("How many requests one window admits."),
  per: positiveDuration.describe("The length of a window."),
  by: z
    .enum(["caller", "tenant", "address", "service"])
    .optional()
    .describe("Who shares a window. Default caller."),
  operations: oneOrMore(z.string()).optional().describe("The operations that count. Default: all."),
  headers: headers.optional().describe("Header templates for this limit alone."),
  else: z.string().optional().describe("The error when it is reached. Default rate_limited."),
});

const idempotencySchema = keys({
  header: z
    .union([headerName, z.literal(false)])
    .optional()
    .describe("The header that carries the key, or false for none."),
  field: z.string().min(1).optional().describe("The member of the body that carries the key."),
  query: z.string().min(1).optional().describe("The query parameter that carries the key."),
  operations: oneOrMore(z.string()).optional().describe("The writes that honour a key. Default: all."),
  required: z
    .union([z.boolean(), z.string(), z.array(z.string())])
    .optional()
    .describe("Whether those writes need a key, or which of them do."),
  maxLength: z.int().min(1).max(255).optional().describe("The longest key."),
  by: z.enum(["caller", "tenant"]).optional().describe("Who shares keys."),
  keep: positiveDuration.optional().describe("How long a key is remembered."),
  repeat: z.enum(["replay", "refuse"]).optional().describe("What the same request gets a second time."),
  mismatch: z.enum(["refuse", "replay"]).optional().describe("What another request with the same key gets."),
  status: z.int().min(200).max(299).optional().describe("The status of a replayed success."),
  headers: headers.optional().describe("Header templates added to a replayed reply."),
});

export const limitsSchema = keys({
  rate: named(rateSchema, z.string().regex(/^[\w.-]{1,50}$/, "must be letters, digits and the signs _ . -"))
    .optional()
    .describe("Rate limits, by name."),
  headers: headers.optional().describe("Header templates, filled in for each rate limit that applies."),
  report: z
    .enum(["all", "tightest"])
    .optional()
    .describe("Whether a header tells of every rate limit that applies, or of the one with least left."),
  body: sizeUpTo(LARGEST.body).optional().describe("The largest request body."),
  record: sizeUpTo(LARGEST.record)
    .optional()
    .describe("The largest stored record. Default: 4mb, or four times `body` if that is more."),
  reply: sizeUpTo(LARGEST.reply)
    .optional()
    .describe("The largest reply. Default: 16mb, or four times `record` if that is more."),
  records: z.int().min(100).optional().describe("The most records that one request may load, or show."),
  subscriptions: z.int().min(1).optional().describe("The most webhook subscriptions that a tenant may have."),
  deliveries: z.int().min(1).optional().describe("The most deliveries that one write may cause."),
  storage: size.optional().describe("The most that one tenant's files may take together."),
  links: positiveDuration.optional().describe("How long a link to a file works."),
  nesting: z.int().min(1).max(500).optional().describe("How deep a request body may nest."),
  timeout: timeout.optional().describe("How long a request may take."),
  idempotency: z
    .union([idempotencySchema, z.literal(false)])
    .optional()
    .describe("Safe retries of writes, or false for none."),
});

type LimitsSpec = z.output<typeof limitsSchema>;

const RATE = objectOf({
  name: STRING,
  limit: INTEGER,
  remaining: INTEGER,
  used: INTEGER,
  window: INTEGER,
  reset: INTEGER,
  reset_ms: INTEGER,
  reset_at: TIMESTAMP,
});

function listIds(context: Context, patterns: string | string[], at: Path): string[] {
  return listOf(patterns, at).flatMap(([pattern, where]) =>
    findOperations(context, pattern, where).map(({ id }) => id),
  );
}

/** A stored fingerprint or reply would hold what is as good as a password. */
function takesKey({ writes, resource }: Operation): boolean {
  return writes && resource !== ACCOUNT;
}

function listKeyed(context: Context, patterns: string | string[], at: Path): string[] {
  for (const [pattern, where] of listOf(patterns, at))
    if (pattern.startsWith(`${ACCOUNT}.`) && context.resources.has(ACCOUNT))
      context.reporter.report(
        where,
        "unsuitable",
        `${pattern} takes no idempotency key, as its request or reply may hold a secret.`,
      );
  return listIds(context, patterns, at);
}

function compileIdempotency(context: Context, spec: z.output<typeof idempotencySchema> | false): Idempotency {
  const at = ["limits", "idempotency"];
  if (spec === false) {
    const unused = { maxLength: 0, keep: 0, by: "caller", repeat: "replay", mismatch: "refuse" } as const;
    return { ...unused, operations: new Set(), required: new Set(), headers: new Map() };
  }
  const { field, query, status, required = false } = spec;
  const header = unlessOff(spec.header);
  if ((header ?? field ?? query) === undefined) {
    context.reporter.report([...at, "header"], "missing_key", "The key has nowhere to come from.", {
      hint: 'Give "field" or "query", or write "idempotency: false".',
    });
  }
  const writes = [...context.operations.values()].filter(takesKey).map(({ id }) => id);
  const chosen =
    spec.operations === undefined ? writes : listKeyed(context, spec.operations, [...at, "operations"]);
  const needing =
    typeof required === "boolean"
      ? required
        ? chosen
        : []
      : listKeyed(context, required, [...at, "required"]);
  const onlyWrites = (ids: string[]): Set<string> => new Set(ids.filter((id) => writes.includes(id)));
  return {
    header,
    field,
    query,
    // A batch's key stands in for those of its requests.
    operations: onlyWrites([...chosen, ...needing, BATCH]),
    required: onlyWrites(needing),
    maxLength: given(spec.maxLength),
    by: given(spec.by),
    repeat: given(spec.repeat),
    mismatch: given(spec.mismatch),
    status,
    keep: toMilliseconds(given(spec.keep)),
    headers: compileHeaders(context, spec.headers, [...at, "headers"], { scope: REQUEST_SCOPE }),
  };
}

export function compileLimits(context: Context, spec: LimitsSpec): Limits {
  const site = { scope: { rate: RATE } };
  const rates = Object.entries(spec.rate ?? {}).map(([name, rate]): RateLimit => {
    const at = ["limits", "rate", name];
    return {
      name,
      requests: rate.requests,
      per: toMilliseconds(rate.per),
      by: rate.by ?? "caller",
      operations:
        rate.operations === undefined
          ? undefined
          : new Set(listIds(context, rate.operations, [...at, "operations"])),
      headers: rate.headers && compileHeaders(context, rate.headers, [...at, "headers"], site),
      else: rate.else === undefined ? undefined : findError(context, rate.else, [...at, "else"]),
    };
  });
  const body = toBytes(given(spec.body));
  const record = sizeOr(spec.record, body, LARGEST.record);
  const reply = sizeOr(spec.reply, Math.max(record, 4 * MEGABYTE), LARGEST.reply);
  if (reply < record)
    context.reporter.report(["limits", "reply"], "conflict", "A reply must have room for one record.", {
      hint: `Raise it to ${formatSize(record)}, or lower "record".`,
    });
  return {
    body,
    record,
    reply,
    records: given(spec.records),
    subscriptions: given(spec.subscriptions),
    deliveries: given(spec.deliveries),
    storage: toBytes(given(spec.storage)),
    links: toMilliseconds(given(spec.links)),
    nesting: given(spec.nesting),
    timeout: toMilliseconds(given(spec.timeout)),
    rates,
    rateHeaders: compileHeaders(context, spec.headers, ["limits", "headers"], site),
    report: given(spec.report),
    idempotency: compileIdempotency(context, given(spec.idempotency)),
  };
}
