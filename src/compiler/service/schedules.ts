// When an action runs by itself.
import { z } from "zod";
import { listOutcomes } from "../../core/expression/check.js";
import type { Path } from "../../core/model/json.js";
import {
  refTo,
  type Operation,
  type RecordSchedule,
  type Resource,
  type TenantSchedule,
} from "../../core/model/resource.js";
import { STRING, type Expression } from "../../core/model/value.js";
import { findCronProblem } from "../../core/values/cron.js";
import { EVERY, parseEvery } from "../../core/values/series.js";
import { isZone, ZONE_HINT } from "../../core/values/zone.js";
import type { Context } from "../language/context.js";
import { compileExpression, isExpression, nameType } from "../language/templates.js";
import { expression, keys } from "../language/words.js";
import { findDependencies } from "../resources/invariants.js";

export const scheduleSchema = keys({
  every: z
    .string()
    .optional()
    .describe("For a record: the period between runs, such as 1d, 2w, 1mo or 1y, or an expression."),
  start: expression
    .optional()
    .describe("For a record: the time or date of the first run. Default: its creation."),
  cron: z.string().optional().describe('For the service: when it runs for each tenant, such as "0 3 * * *".'),
  zone: z
    .string()
    .optional()
    .describe("The time zone whose calendar counts. For a record, also an expression. Default UTC."),
});

export type ScheduleSpec = z.output<typeof scheduleSchema>;

const CRON_HINT = 'They are the minute, hour, day, month and weekday, as in "0 3 * * *".';

const JUDGES = {
  zone: (text: string) =>
    isZone(text) ? undefined : { message: `"${text}" is not a time zone.`, hint: ZONE_HINT },
  every: (text: string) =>
    parseEvery(text)
      ? undefined
      : {
          message: `"${text}" is not ${EVERY}.`,
          hint: /^\d+m$/.test(text) ? `For months, write ${text}o.` : undefined,
        },
} satisfies Record<string, (text: string) => { message: string; hint?: string } | undefined>;

function judge({ reporter }: Context, key: keyof typeof JUDGES, text: string, at: Path): void {
  const flaw = JUDGES[key](text);
  if (flaw !== undefined) reporter.report([...at, key], "invalid_value", flaw.message, { hint: flaw.hint });
}

/** Tells whether it has the key that its owner needs. */
function checkKeys({ reporter }: Context, spec: ScheduleSpec, at: Path, ofRecord: boolean): boolean {
  const [needed, foreign, hint] = ofRecord
    ? (["every", ["cron"], 'A record\'s schedule has "every", "start" and "zone".'] as const)
    : ([
        "cron",
        ["every", "start"],
        'The schedule of an action of the service has "cron" and "zone".',
      ] as const);
  const misplaced = foreign.filter((key) => spec[key] !== undefined);
  for (const key of misplaced)
    reporter.report([...at, key], "misplaced_key", `"${key}" does not apply here.`, { hint, onKey: true });
  if (spec[needed] === undefined && misplaced.length === 0)
    reporter.report(at, "missing_key", `The key "${needed}" is missing here.`, { hint, onKey: true });
  return spec[needed] !== undefined;
}

function compileCron(context: Context, { cron = "", zone = "UTC" }: ScheduleSpec, at: Path): TenantSchedule {
  const { reporter } = context;
  for (const [key, text] of Object.entries({ cron, zone }))
    if (isExpression(text))
      reporter.report(
        [...at, key],
        "unsupported_expression",
        `All tenants share this "${key}", so it takes no expression.`,
        {
          hint: "For times that differ, give a record's action a schedule.",
        },
      );
  const problem = isExpression(cron) ? undefined : findCronProblem(cron);
  if (problem !== undefined)
    reporter.report([...at, "cron"], "invalid_value", `"${cron}" is not a usable cron pattern: ${problem}.`, {
      hint: problem.includes("five") ? CRON_HINT : undefined,
    });
  if (!isExpression(zone)) judge(context, "zone", zone, at);
  return { kind: "cron", cron: cron.trim().replace(/\s+/g, " "), zone };
}

function compileEvery(context: Context, resource: Resource, spec: ScheduleSpec, at: Path): RecordSchedule {
  const site = { scope: { self: refTo(resource) } };
  const compileText = (key: keyof typeof JUDGES, text: string): string | Expression => {
    const compiled = isExpression(text) ? compileExpression(context, text, [...at, key], site, STRING) : text;
    if (compiled === undefined) return text;
    const known =
      typeof compiled === "string"
        ? [compiled]
        : (listOutcomes(compiled)?.map(({ value }) => value) ??
          (compiled.type.kind === "string" && compiled.type.enum) ??
          []);
    for (const one of known || []) if (typeof one === "string") judge(context, key, one, at);
    return compiled;
  };
  const [every, zone] = [compileText("every", spec.every ?? ""), compileText("zone", spec.zone ?? "UTC")];
  const start =
    spec.start === undefined ? undefined : compileExpression(context, spec.start, [...at, "start"], site);
  if (start !== undefined && !["timestamp", "date", "string", "json"].includes(start.type.kind))
    context.reporter.report(
      [...at, "start"],
      "wrong_type",
      `This gives ${nameType(start.type)}, but a time or a date is needed.`,
    );
  const read = [every, zone, start].filter((part) => typeof part === "object");
  return { kind: "every", every, start, zone, dependencies: findDependencies(context, resource, read, at) };
}

/** `at` is the action's place. */
export function compileSchedule(
  context: Context,
  resource: Resource,
  { input, target }: Operation,
  spec: ScheduleSpec | undefined,
  at: Path,
): Pick<Operation, "schedule"> {
  const where = [...at, "schedule"];
  if (spec === undefined || !checkKeys(context, spec, where, target === "one")) return {};
  for (const { name, required, default: fallback } of input.values())
    if (required && fallback === undefined)
      context.reporter.report(
        [...at, "input", name],
        "conflict",
        "A schedule sends no input, so none can be required.",
        {
          onKey: true,
        },
      );
  return {
    schedule:
      target === "one" ? compileEvery(context, resource, spec, where) : compileCron(context, spec, where),
  };
}
