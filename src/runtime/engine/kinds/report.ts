import { evaluateValue } from "../../../core/expression/evaluate.js";
import { toFilter } from "../../../core/expression/filter.js";
import { SpecFault } from "../../../core/model/errors.js";
import { pathIn } from "../../../core/model/field-paths.js";
import { roughSize } from "../../../core/model/json.js";
import { listingOf } from "../../../core/model/operations.js";
import { allOf, type Condition } from "../../../core/model/query.js";
import type { Grouping, Report } from "../../../core/model/report.js";
import type { Resource } from "../../../core/model/resource.js";
import { STRING, type Value } from "../../../core/model/value.js";
import { quote } from "../../../core/values/text.js";
import { isZone } from "../../../core/values/zone.js";
import { lensOf } from "../../../core/versions/lens.js";
import type { Group, Term } from "../../../store/report-terms.js";
import { tabulate, type Tabulation } from "../../../store/reports.js";
import { checkRule, rowsOf, ruleFor } from "../access.js";
import type { ReportCall, ReportResult } from "../call.js";
import { toVisible } from "../read.js";
import { leadsToValue, restrict } from "../restrict.js";
import type { Work } from "../work.js";
import { toMatching } from "./list.js";

function toTerm(work: Work, resource: Resource, path: string): Term {
  const { hops, field } = pathIn(work.model.resources, resource, path);
  const reach = {
    through: hops.map(({ own, resource: next }) => ({ field: own, resource: next })),
    field: field.name,
  };
  const known = restrict(work, resource, leadsToValue(reach), "a report on");
  // That it is set says nothing new.
  return { ...reach, known: typeof known === "object" && known.op === "set" ? true : known };
}

function findZone({ variables, records }: Work, zone: NonNullable<Grouping["period"]>["zone"]): string {
  if (typeof zone === "string") return zone;
  const name = (evaluateValue(zone, STRING, variables, records) ?? "UTC") as string;
  if (isZone(name)) return name;
  throw new SpecFault(zone.place, `${quote(name)} is not a time zone`);
}

function toGroup(work: Work, resource: Resource, { path, period }: Grouping): Group {
  const { model, actor } = work;
  const { field, resource: owner } = pathIn(model.resources, resource, path);
  const lens = lensOf(model, model.versions.all.get(actor.version) ?? model.versions.current, owner.name);
  const listed = (field.type.kind === "string" && field.type.enum) || [];
  // An older version may show several values as one.
  const merged = listed.flatMap((value): [Value, Value][] => {
    const first = listed.find(
      (other) => lens.shownValue(field.name, other) === lens.shownValue(field.name, value),
    );
    return first === undefined || first === value ? [] : [[value, first]];
  });
  return {
    term: toTerm(work, resource, path),
    period: period && { unit: period.unit, zone: findZone(work, period.zone) },
    merged,
  };
}

/** Run it in `resolve`. */
function plan(
  work: Work,
  { operation, selection: { resource } }: ReportCall,
  [, matching, written]: readonly [Condition, Condition, Condition],
): Tabulation {
  const { group, values, where } = operation.report as Report;
  const own = where === undefined || toFilter(where, resource, work.variables, work.records);
  return {
    where: allOf([
      toVisible(work, resource, allOf([matching, own]), { written: allOf([written, own]) }),
      rowsOf(work, resource, ruleFor(work.model, work.actor, operation.id)),
    ]),
    groups: Array.from(group.values(), (grouping) => toGroup(work, resource, grouping)),
    totals: Array.from(values.values(), ({ kind, path }) =>
      kind === "count" ? { kind } : { kind, term: toTerm(work, resource, path) },
    ),
    now: work.now,
  };
}

export async function runReport(work: Work, call: ReportCall): Promise<ReportResult> {
  const { resource } = call.selection;
  const { group, values } = call.operation.report as Report;
  const listing = listingOf(resource);
  // Its groups could tell what a list would.
  if (work.model.auth.allow.has(listing.id)) checkRule(work.model, work.actor, listing, work.now);
  const matching = await toMatching(work, call);
  const tabulation = await work.records.resolve(() => plan(work, call, matching));
  const found = await tabulate(work, resource, tabulation);
  const names = [...group.keys(), ...values.keys()];
  const rows = found.map((row) => Object.fromEntries(names.map((name, at) => [name, row[at]])));
  work.meter.load(0, roughSize(rows));
  return { rows };
}
