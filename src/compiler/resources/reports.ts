// Reports: totals of a resource's records, which the database works out.
import { z } from "zod";
import { fansOut, type FieldPath } from "../../core/model/field-paths.js";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { MEASURES, PERIODS, type Grouping, type Measure } from "../../core/model/report.js";
import { readsRecord, type Resource } from "../../core/model/resource.js";
import { STRING } from "../../core/model/value.js";
import { entryOf, isNested, kindsThat } from "../../core/values/types/table.js";
import { isZone, ZONE_HINT } from "../../core/values/zone.js";
import { findFilterProblem } from "../../core/expression/filter.js";
import type { Context } from "../language/context.js";
import { callerScope } from "../language/scopes.js";
import { compileExpression, isExpression } from "../language/templates.js";
import { description, expression, identifier, keys, named } from "../language/words.js";
import { fieldName } from "./field-schema.js";
import { compileRowCondition } from "./indexes.js";
import { findPath } from "./paths.js";

const MOST = { group: 4, values: 32 } as const;

const path = z.string().optional();

const groupingSchema = keys({
  field: z.string().describe("A field, or a path through single refs."),
  every: z
    .enum(Object.keys(PERIODS) as (keyof typeof PERIODS)[])
    .optional()
    .describe("Groups a time or a date by this period of the calendar."),
  zone: z.string().optional().describe("The time zone whose calendar counts, or an expression. Default UTC."),
});

const measureSchema = keys({
  sum: path.describe("The exact sum of this field."),
  min: path.describe("Its least value."),
  max: path.describe("Its greatest value."),
  average: path.describe("Its average."),
  distinct: path.describe("How many different values it has."),
});

const reportSchema = keys({
  description,
  where: expression.optional().describe("Only records for which this is true count."),
  group: named(z.union([z.string(), groupingSchema]), fieldName)
    .optional()
    .describe("What tells rows apart, by name. Without it, there is one row."),
  values: named(z.union([z.literal("count"), measureSchema]), fieldName)
    .optional()
    .describe("What each row tells, by name."),
});

export const reportsSchema = named(reportSchema, identifier);

type ReportSpec = z.output<typeof reportSchema>;

function findTerm(context: Context, resource: Resource, written: string, at: Path): FieldPath | undefined {
  const refuse = (reason: string): undefined => context.reporter.report(at, "unsuitable", reason);
  const found = findPath(context, resource, written, at, "A report");
  if (found === undefined) return undefined;
  if (fansOut(found) || isNested(found.field.type))
    return refuse(`A report needs one value for each record, and "${written}" may be several.`);
  const owners = [resource, ...found.hops.map((hop) => hop.resource)];
  for (const [step, { name, read }] of found.passed.entries())
    if (readsRecord(read) && findFilterProblem(read, context.resources, owners[step] ?? resource))
      return refuse(
        `The database cannot apply the read rule of "${name}". Write it in the forms of a row rule.`,
      );
  return found;
}

function compileGrouping(
  context: Context,
  resource: Resource,
  written: string | z.output<typeof groupingSchema>,
  at: Path,
): Grouping {
  const { reporter } = context;
  const { field, every, zone } = typeof written === "string" ? { field: written } : written;
  const kind = findTerm(context, resource, field, typeof written === "string" ? at : [...at, "field"])?.field
    .type.kind;
  const misplace = (key: string, why: string): undefined =>
    reporter.report([...at, key], "misplaced_key", `"${key}" ${why}.`, { onKey: true });
  if (zone !== undefined && (every === undefined || kind === "date"))
    misplace("zone", 'needs a timestamp and "every"');
  if (every === undefined) return { path: field };
  if (kind !== undefined && kind !== "timestamp" && (kind !== "date" || every === "1h"))
    misplace("every", `needs a timestamp${every === "1h" ? "" : " or a date"}`);
  const where = [...at, "zone"];
  const computed = isExpression(zone)
    ? compileExpression(context, zone, where, { scope: callerScope(context) }, STRING)
    : undefined;
  if (zone !== undefined && !zone.startsWith("=") && !isZone(zone))
    reporter.report(where, "invalid_value", `"${zone}" is not a time zone.`, { hint: ZONE_HINT });
  return { path: field, period: { unit: PERIODS[every], zone: computed ?? zone ?? "UTC" } };
}

function compileMeasure(
  context: Context,
  resource: Resource,
  written: "count" | z.output<typeof measureSchema>,
  at: Path,
): Measure {
  const { reporter } = context;
  if (written === "count") return { kind: "count" };
  const [kind, other] = MEASURES.filter((name) => written[name] !== undefined);
  if (kind === undefined || other !== undefined) {
    reporter.report(
      at,
      "invalid_value",
      `A value is "count", or has one of these keys: ${MEASURES.join(", ")}.`,
    );
    return { kind: "count" };
  }
  const field = written[kind] ?? "";
  const type = findTerm(context, resource, field, [...at, kind])?.field.type;
  const fits = ({ linear, fromNumber }: ReturnType<typeof entryOf>): boolean =>
    kind === "distinct" || (kind === "min" || kind === "max" ? linear === true : fromNumber !== undefined);
  if (type !== undefined && !fits(entryOf(type)))
    reporter.report([...at, kind], "unsuitable", `"${kind}" needs one of these types: ${kindsThat(fits)}.`);
  return { kind, path: field };
}

function checkNames({ reporter }: Context, { group = {}, values = {} }: ReportSpec, at: Path): void {
  for (const [key, entries] of [["group", group] as const, ["values", values] as const])
    if (Object.keys(entries).length > MOST[key])
      reporter.report([...at, key], "too_large", `"${key}" may have at most ${MOST[key]} entries.`, {
        onKey: true,
      });
  if (Object.keys({ ...group, ...values }).length === 0 && !reporter.failedAt(at))
    reporter.report([...at, "values"], "missing_key", "This report tells nothing.", {
      hint: "For example, values: { records: count }",
    });
  for (const name of Object.keys(values).filter((one) => Object.hasOwn(group, one)))
    reporter.report([...at, "values", name], "duplicate", `"${name}" is a group already.`, { onKey: true });
}

/** Completes the operations that `reports` declared. */
export function compileReports(
  context: Context,
  specs: Readonly<Record<string, { readonly reports?: Record<string, ReportSpec> }>>,
): void {
  for (const [owner, { reports = {} }] of Object.entries(specs)) {
    const resource = mustGet(context.resources, owner);
    for (const [name, spec] of Object.entries(reports)) {
      const declared = resource.operations.get(name);
      if (declared?.output !== "report") continue;
      const at = declared.declaredAt;
      const each = <In, Out>(
        key: string,
        entries: Record<string, In>,
        compile: (context: Context, resource: Resource, one: In, at: Path) => Out,
      ): Map<string, Out> =>
        new Map(
          Object.entries(entries).map(([one, written]) => [
            one,
            compile(context, resource, written, [...at, key, one]),
          ]),
        );
      checkNames(context, spec, at);
      const site = { scope: callerScope(context) };
      const report = {
        group: each("group", spec.group ?? {}, compileGrouping),
        values: each("values", spec.values ?? {}, compileMeasure),
        where:
          spec.where === undefined
            ? undefined
            : compileRowCondition(context, resource, spec.where, [...at, "where"], site),
      };
      const operation = { ...declared, report };
      resource.operations.set(name, operation);
      context.operations.set(operation.id, operation);
    }
  }
}
