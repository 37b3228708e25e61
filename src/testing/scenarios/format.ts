// What a scenario file may hold.
import { z } from "zod";
import type { Json, JsonObject, Path } from "../../core/model/json.js";
import type { Expression } from "../../core/model/value.js";
import { tenantName } from "../../compiler/auth/schemes/common.js";
import { description, expression, identifier, keys, named, template } from "../../compiler/language/words.js";

export const MOST_CALLERS = 100;

const members = z.record(z.string(), template);

const callerSchema = keys({
  description,
  roles: z.array(z.string()).optional(),
  claims: members.optional(),
  scheme: z.string().optional(),
  tenant: tenantName.optional(),
  profile: members.optional(),
});

const stepSchema = keys({
  description,
  run: z.string().optional(),
  request: z
    .string()
    .regex(/^[A-Z]+ \/\S*$/, 'must be a method and a path, such as "GET /things/{id}"')
    .optional(),
  advance: z.string("must be a duration such as 30m or 7d, or a time").optional(),
  event: z.string().optional(),
  webhook: z.string().optional(),
  mail: z.string().optional(),
  caller: z.string().optional(),
  version: z.string().optional(),
  id: template.optional(),
  params: members.optional(),
  query: members.optional(),
  headers: members.optional(),
  input: members.optional(),
  body: template.optional(),
  idempotencyKey: template.optional(),
  times: z.int().min(0).optional(),
  expect: members.optional(),
  as: identifier.optional(),
});

const steps = z.array(stepSchema).min(1);

export const fileSchema = keys({
  now: z.string().optional(),
  code: z.boolean().optional(),
  env: z.record(z.string(), z.string()).nullish(),
  callers: named(callerSchema.nullable(), identifier).nullish(),
  properties: named(keys({ description, that: expression }), identifier).nullish(),
  setup: steps.nullish(),
  scenarios: z.record(z.string(), steps).nullish(),
});

export type CallerSpec = z.output<typeof callerSchema>;
export type Step = z.output<typeof stepSchema>;
export type StepKind = "run" | "request" | "advance" | "event" | "webhook" | "mail";

interface StepKindEntry {
  /** The keys that go with it. */
  readonly keys: readonly (keyof Step)[];
  /** The members of what it gets. */
  readonly gets: readonly string[];
  /** The member that `as` names. Absent for the whole. */
  readonly named?: string;
}

const CALL_KEYS = [
  "caller",
  "version",
  "id",
  "params",
  "query",
  "headers",
  "input",
  "idempotencyKey",
] as const;
const REPLY = { gets: ["status", "error", "headers", "body"], named: "body" };
const AWAITED = ["times", "expect", "as"] as const;

export const STEP_KINDS: Readonly<Record<StepKind, StepKindEntry>> = {
  run: { keys: [...CALL_KEYS, "expect", "as"], ...REPLY },
  request: { keys: [...CALL_KEYS, "body", "expect", "as"], ...REPLY },
  advance: { keys: [], gets: [] },
  event: { keys: AWAITED, gets: ["operation", "record", "body"], named: "record" },
  webhook: { keys: AWAITED, gets: ["url", "headers", "body", "status"], named: "body" },
  mail: { keys: AWAITED, gets: ["from", "to", "cc", "bcc", "replyTo", "subject", "text", "html", "token"] },
};

export function listKinds(step: Step): StepKind[] {
  return (Object.keys(STEP_KINDS) as StepKind[]).filter((kind) => step[kind] !== undefined);
}

/** The status that any reply has. */
export const ANY_STATUS = "any";

/** A condition across a tenant's records. */
export interface Property {
  readonly name: string;
  readonly that: Expression;
}

/** All that a scenario's steps run in. */
export interface Setting {
  /** Where the clock starts. */
  readonly now: number;
  /** Whether the user's handlers, actions and credential checks run. */
  readonly code: boolean;
  readonly env: Readonly<Record<string, string | undefined>>;
  /** The variables of the process. */
  readonly inherited?: Setting["env"];
  /** The first is the default. */
  readonly callers: Readonly<Record<string, CallerSpec>>;
  readonly properties: readonly Property[];
}

export interface Scenario {
  readonly name: string;
  /** Those of `setup` first, each with its path in the file. */
  readonly steps: readonly (readonly [Step, Path])[];
}

export interface Spot {
  /** `FILE:LINE:COLUMN`. */
  readonly place: string;
  readonly frame: string;
}

export interface ScenarioFile extends Setting {
  readonly file: string;
  readonly scenarios: readonly Scenario[];
  readonly locate: (path: Path) => Spot;
}

/** What a step got, or something that the service sent out. */
export type Got = JsonObject & { readonly body?: Json };
