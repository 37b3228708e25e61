// A report's rows as one version shows them.
import { pathIn } from "../model/field-paths.js";
import type { Json, JsonObject } from "../model/json.js";
import { mustGet, type Model } from "../model/model.js";
import { isAlwaysSet } from "../model/personal.js";
import type { Measure, Report } from "../model/report.js";
import type { Operation } from "../model/resource.js";
import { INTEGER, TIMESTAMP, type Field, type Value, type Values, type ValueType } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { Decimal, formatDecimal } from "../values/decimal.js";
import { entryOf, loosen } from "../values/types/table.js";
import { writeValue, writingFor, type Writing } from "../values/write.js";
import { lensOf } from "../versions/lens.js";

export interface ReportColumn extends Field {
  readonly show: (value: Value, writing: Writing) => Json;
}

function plain(name: string, type: ValueType, required: boolean, time?: Field["time"]): ReportColumn {
  const field = { name, type, role: "data", required, time } as const;
  return { ...field, show: (value, writing) => writeValue(type, value, writingFor(field, writing)) };
}

/** What a version's conversion multiplies by, if that is all that it does. Only then can it be applied to a total. */
export function findFactor(type: ValueType, convert: (value: Json) => Json): Decimal | undefined {
  try {
    const [factor, ...others] = [1e6, 3e6, 7e9].map((amount) =>
      new Decimal(convert(entryOf(type).fromNumber?.(type, amount) ?? null) as string | number).div(amount),
    );
    return others.every((other) => factor?.minus(other).abs().lte(factor.abs().div(1e6)))
      ? factor
      : undefined;
  } catch {
    return undefined;
  }
}

function toAverage(name: string, type: ValueType, factor: Decimal): ReportColumn {
  const show = (value: Value): Json => {
    const amount = factor.times(value as string | number);
    return type.kind === "decimal"
      ? formatDecimal(amount.toDecimalPlaces(type.scale), type.scale)
      : amount.toNumber();
  };
  return { ...plain(name, type.kind === "decimal" ? type : { kind: "number" }, false), show };
}

/** The columns of a report. What comes from a field is in the version's words and units. */
export function listReportColumns(model: Model, version: Version, operation: Operation): ReportColumn[] {
  const { group, values } = operation.report as Report;
  const resource = mustGet(model.resources, operation.resource);
  const from = (name: string, path: string, kind: Measure["kind"] | "group"): ReportColumn => {
    const { field, hops, resource: owner } = pathIn(model.resources, resource, path);
    const lens = lensOf(model, version, owner.name);
    const convert = lens.converterOf(field.name);
    const isSet =
      kind === "sum" || (kind === "group" && isAlwaysSet(field) && !field.read && hops.length === 0);
    const own = plain(name, field.type, isSet, field.time);
    const shown = lens.typeOf(field.name) ?? field.type;
    const type = kind === "group" ? shown : loosen(shown);
    if (kind === "average")
      return toAverage(name, type, (convert && findFactor(field.type, convert)) ?? new Decimal(1));
    if (convert === undefined) return { ...own, type };
    return { ...own, type, show: (value, writing) => convert(own.show(value, writing)) };
  };
  return [
    ...Array.from(group, ([name, { path, period }]) => {
      const column = from(name, path, "group");
      if (period === undefined) return column;
      return plain(name, period.unit === "hour" ? TIMESTAMP : { kind: "date" }, column.required, column.time);
    }),
    ...Array.from(values, ([name, { kind, path }]) =>
      kind === "count" || kind === "distinct" ? plain(name, INTEGER, true) : from(name, path, kind),
    ),
  ];
}

export function renderRows(
  columns: readonly ReportColumn[],
  rows: readonly Values[],
  writing: Writing,
): JsonObject[] {
  const unset = writing.unset === "null" ? null : undefined;
  return rows.map((row) => {
    const shown: Record<string, Json> = {};
    for (const { name, show } of columns) {
      const value = row[name] === undefined ? unset : show(row[name], writing);
      if (value !== undefined) shown[name] = value;
    }
    return shown;
  });
}
