// Decides from a field's lineage whether its backfill converts the stored values, has done so, or nobody can tell.
import { computeValue } from "../../core/expression/template.js";
import type { Lookup } from "../../core/expression/lookup.js";
import {
  expressionsOf,
  templateText,
  type Field,
  type Template,
  type Value,
  type Values,
  type ValueType,
} from "../../core/model/value.js";
import type { Model } from "../../core/model/model.js";
import { hasBuiltInName } from "../../core/model/resource.js";
import { spellAmount } from "../../core/values/types/numeric.js";
import { bindBackfill, bindSettings, isSameBackfill, parseTemplate, readsField } from "./backfill.js";
import { extend, newUnit, type Conversion, type Form, type Lineage } from "./lineage.js";
import { bareType, type Shape } from "./schema.js";
import { admits, returnsTo, typeText, type Renames } from "./types.js";

/** A conversion that has run, ready to be tried on a record's value as it is stored, or as it will be. */
export interface Earlier extends Conversion {
  readonly onStored?: Template;
  readonly onConverted?: Template;
  /** It reads a setting that has no value now, so nobody can tell what it did. */
  readonly untried: boolean;
}

export interface Course {
  /**
   * `keep`: the values mean the same as before. `convert`: the backfill converts them. `edited`: the backfill that
   * converted them has been changed, and may be the same in other words, or its inverse. `doubt`: they may mean
   * something else to the new spec, and it does not say how to get there.
   */
  readonly kind: "keep" | "convert" | "edited" | "doubt";
  readonly lineage: Lineage;
  /** The unit that the values end in, if the lineage tells. */
  readonly unit?: number;
  /** The name, present or past, by which the backfill reads the field. It must not see a converted value. */
  readonly readAs?: string;
  /** Whether the operator has asked for the backfill to run. */
  readonly ordered: boolean;
  /** The conversions that the backfill must not repeat. */
  readonly done: readonly Earlier[];
}

export interface Situation {
  readonly field: Field;
  readonly source: Field;
  readonly stored: Shape;
  readonly renames: Renames;
  readonly lineage: Lineage;
  /** The database has had the new schema before, at a time that its account does not cover. */
  readonly revisited: boolean;
  /** The operator has asked for the backfill to run. */
  readonly ordered: boolean;
  readonly settings: Model["settings"];
}

function prepare({ field, source, stored, settings }: Situation, conversion: Conversion): Earlier {
  const functions = field.backfill && expressionsOf(field.backfill).flatMap((one) => one.functions ?? []);
  const parsed = parseTemplate(conversion.backfill, [
    ...new Map(functions?.map((one) => [one.name, one])).values(),
  ]);
  const template = parsed && bindSettings(parsed, settings);
  const untried = parsed !== undefined && template === undefined;
  const bind = (own: Field): Template | undefined => {
    const fields = new Map(stored.resource.fields).set(conversion.name, own);
    return template && bindBackfill(template, { kind: "object", fields }, fields);
  };
  return { ...conversion, onStored: bind(source), onConverted: bind(field), untried };
}

function isTyped(form: Form, type: ValueType): boolean {
  return form.type !== undefined && typeText(form.type) === typeText(type);
}

/** The forms of other units that the field goes back to. `leftover` are those of its backfill's conversions. */
function listReturns(situation: Situation, leftover: readonly Conversion[]): Form[] {
  const { field, source, stored, renames, lineage } = situation;
  const next = field.type;
  const isLeft = leftover.length > 0;
  return lineage.forms.filter(({ unit, name, type }) => {
    if (unit === lineage.unit) return false;
    // With the backfill still in it, the spec comes after the conversion, whatever its constraints are.
    const exact = !isLeft || leftover.some(({ to }) => to === unit);
    if (exact && name === field.name && name !== source.name) return true;
    if (type !== undefined) return returnsTo(type, source.type, next, exact);
    if (isLeft) return false;
    // Any other type may be the one that it had. A conversion takes a new type or tighter constraints.
    const loosened =
      stored.backfills.has(source.name) &&
      !admits(next, source.type, new Map([...renames].map(([from, to]) => [to, from])));
    return loosened || returnsTo(next, source.type, next, false);
  });
}

export function chooseCourse(situation: Situation): Course {
  const { field, source, stored, renames, lineage, revisited, ordered } = situation;
  const { unit, conversions } = lineage;
  // The runtime's own fields have no backfill.
  const isOwn = hasBuiltInName(stored.resource.name) || (field.role !== "data" && field.role !== "id");
  if (isOwn) return { kind: "keep", lineage, unit, ordered, done: [] };
  const text = field.backfill && templateText(field.backfill);
  const former = lineage.forms.map(({ name }) => name).filter((name) => !stored.resource.fields.has(name));
  const readAs = [source.name, ...former].find((name) => readsField(field.backfill, name));
  const reads = readAs === source.name;
  const same = conversions.filter(({ backfill }) => isSameBackfill(backfill, text));
  const onward = same.filter(({ from, to }) => from === unit && to !== unit);
  const course = (kind: Course["kind"], more: Partial<Course> = {}): Course => {
    const done =
      kind === "convert" || kind === "edited"
        ? conversions.filter(({ from, to }) => from !== unit || to === unit)
        : [];
    return {
      kind,
      lineage,
      ordered,
      readAs,
      done: done.map((one) => prepare(situation, one)),
      ...more,
    };
  };
  const only = (units: readonly number[]): number | undefined =>
    new Set(units).size === 1 ? units[0] : undefined;
  if (ordered && reads) return course("convert", { unit: only(onward.map(({ to }) => to)) });

  const next = field.type;
  const renamed = field.name !== source.name;
  const retyped = !admits(source.type, field.type, renames);
  const reshaped = renamed || retyped || typeText(next) !== typeText(source.type);
  const reinterpreted = returnsTo(next, source.type, next, false);
  // One that comes back with a type that these values never had may be meant to run again.
  const isFamiliar =
    !reinterpreted || lineage.forms.some((form) => form.unit === unit && isTyped(form, next));
  const isLeftOver =
    isSameBackfill(text, stored.backfills.get(source.name)) ||
    (isFamiliar && onward.length === 0 && same.some(({ to }) => to === unit));
  if (same.length > 0 && !isLeftOver) {
    const to = only(same.map((one) => one.to));
    // It runs again only on values that have been converted back to what it was written for.
    const runs = reads && reshaped && onward.length === same.length && to !== undefined;
    return course(runs ? "convert" : "doubt", { unit: to });
  }
  const returns = listReturns(situation, isLeftOver ? same : []);
  const isBack = returns.length > 0 || (revisited && reshaped && conversions.length > 0 && !isLeftOver);
  if (reads && !isLeftOver && (retyped || renamed || isBack)) {
    if (revisited) return course("doubt");
    const isEdited =
      !renamed && !reinterpreted && conversions.length > 0 && stored.backfills.has(source.name);
    return course(isEdited ? "edited" : "convert");
  }
  if (!isBack && !(revisited && reinterpreted && !isLeftOver)) return course("keep", { unit });
  const exact = returns.filter((form) => isTyped(form, next));
  return course("doubt", { unit: only(exact.map((form) => form.unit)) });
}

/** Whether two values say the same, although one may write its numbers in another type. */
export function isAlike(one: Value | undefined, other: Value | undefined): boolean {
  const normal = (_: string, value: unknown): unknown =>
    typeof value === "number" || (typeof value === "string" && /^-?(0|[1-9]\d*)(\.\d+)?$/.test(value))
      ? spellAmount(value)
      : value;
  return JSON.stringify(one, normal) === JSON.stringify(other, normal);
}

/** One value in its record, and what the new backfill makes of it. */
export interface Trial {
  readonly source: Field;
  readonly old: Values;
  readonly converted: Value | undefined;
  readonly lookup: Lookup;
  readonly now: number;
}

function gives(
  template: Template | undefined,
  name: string,
  trial: Trial,
  from?: Value,
  to?: Value,
): boolean {
  const { source, old, lookup, now } = trial;
  try {
    const result =
      template && computeValue(template, source.type, { old: { ...old, [name]: from }, now }, lookup);
    return result !== undefined && isAlike(result, to);
  } catch {
    // It was written for another type.
    return false;
  }
}

export function repeats({ name, onStored }: Earlier, trial: Trial): boolean {
  return gives(onStored, name, trial, trial.old[trial.source.name], trial.converted);
}

export function undoes({ name, onConverted }: Earlier, trial: Trial): boolean {
  return gives(onConverted, name, trial, trial.converted, trial.old[trial.source.name]);
}

/** The conversions that led to the stored values, and that a backfill could undo. */
export function listArrivals({ done, lineage: { unit } }: Course): Earlier[] {
  return done.filter(({ from, to }) => to === unit && from !== unit);
}

/** What the survey found out from the records. */
export interface Evidence {
  /** Whether any has a value. */
  readonly held: boolean;
  /** The conversion that the backfill undoes in all of them. */
  readonly undone?: Conversion;
}

/** The lineage after the migration. */
export function followCourse(course: Course, field: Field, { held, undone }: Evidence): Lineage {
  const { kind, lineage, readAs: name } = course;
  const unit = course.unit ?? undone?.from ?? (kind === "edited" && held ? lineage.unit : newUnit(lineage));
  const backfill = field.backfill && templateText(field.backfill);
  const isKnown = lineage.conversions.some(
    (one) => one.to === unit && isSameBackfill(one.backfill, backfill),
  );
  const ran = kind !== "doubt" && unit !== lineage.unit;
  // One that did not run stands in for the last that did.
  const from = ran ? lineage.unit : (lineage.conversions.findLast(({ to }) => to === unit)?.from ?? unit);
  const isNew = backfill !== undefined && name !== undefined && (ran || !isKnown);
  return extend(lineage, {
    unit,
    forms: [{ unit, name: field.name, type: bareType(field.type) }],
    conversions: isNew ? [{ from, to: unit, name, backfill }] : [],
  });
}
