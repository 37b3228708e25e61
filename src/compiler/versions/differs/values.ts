// Differences in what a field holds: its listed values, or its type.
import { evaluateValue } from "../../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../../core/expression/lookup.js";
import { canEvaluate } from "../../../core/expression/settings.js";
import { SpecFault } from "../../../core/model/errors.js";
import { isSame, type Path } from "../../../core/model/json.js";
import type { Expression, Field, Value, ValueType } from "../../../core/model/value.js";
import type { Spot, Step } from "../../../core/model/versions.js";
import { innermost, withInnermost } from "../../../core/model/walk.js";
import { isValid, samplesOf } from "../../../core/values/samples.js";
import type { Context } from "../../language/context.js";
import type { FieldSpec } from "../../resources/field-schema.js";
import { compileFields } from "../../resources/fields.js";
import { compileExpression } from "../../language/templates.js";
import type { DifferenceSpec } from "./schema.js";
import { withoutRefs } from "./shape.js";

/** A step, and the field as the older version has it. */
export type Changed = readonly [Step, Field];

function withDefault(field: Field, convert: (value: Value) => Value | undefined): Field {
  const value = field.default?.kind === "literal" ? convert(field.default.value) : undefined;
  return value === undefined ? field : { ...field, default: { kind: "literal", value } };
}

type Listed = string | number;

export function compileValues(
  { reporter }: Context,
  spec: DifferenceSpec,
  at: Path,
  spot: Spot,
  field: Field,
): Changed | undefined {
  const type = innermost(field.type);
  const newer: readonly Listed[] | undefined = "enum" in type ? type.enum : undefined;
  if (newer === undefined)
    return reporter.report(at, "unsuitable", `"${field.name}" has no list of values.`, {
      hint: 'Use "down" and "up".',
    });
  const read = (written: string | number): Listed =>
    type.kind === "string" ? String(written) : Number(written);
  const pairsOf = (key: "values" | "shownAs" | "readAs"): [Listed, Listed, Path][] =>
    Object.entries(spec[key] ?? {}).map(([from, to]) => [read(from), read(to), [...at, key, from]]);
  const check = (value: Listed, known: readonly Listed[], where: Path, onKey: boolean): void => {
    if (!known.includes(value))
      reporter.reportUnknown(where, "value", String(value), known.map(String), onKey);
  };
  const down = new Map(newer.map((value) => [value, value]));
  const lacked = pairsOf("shownAs");
  for (const [from, to, where] of [...pairsOf("values"), ...lacked]) {
    check(from, newer, where, true);
    if (Number.isNaN(to)) reporter.report(where, "wrong_type", "This must be a number, as the field is.");
    if (down.has(from)) down.set(from, to);
  }
  const kept = [...down].filter(([value]) => !lacked.some(([other]) => other === value));
  const up = new Map(kept.map(([value, older]) => [older, value]));
  if (up.size < kept.length) {
    reporter.report(
      [...at, "values"],
      "duplicate",
      "Two values would get the same name, so a request could not be read back.",
      {
        hint: 'Put a value that this version lacks under "shownAs".',
      },
    );
  }
  for (const [from, to, where] of pairsOf("readAs")) {
    check(to, newer, where, false);
    if (up.has(from))
      reporter.report(where, "duplicate", `"${String(from)}" has a meaning already.`, { onKey: true });
    up.set(from, to);
  }
  for (const [, to, where] of lacked) check(to, [...up.keys()], where, false);
  const older = withInnermost(field.type, { ...type, enum: [...up.keys()] } as ValueType);
  return [
    { ...spot, kind: "values", down, up, open: false, readOnly: field.readOnly === true },
    withDefault({ ...field, type: older }, (value) => down.get(value as Listed)),
  ];
}

/** Compiles a field that a difference defines under `key`. */
export function compileDefinition(context: Context, spec: FieldSpec, at: Path, key: string): Field {
  return compileFields(context, { [key]: spec }, at, "object").get(key) as Field;
}

function tryOn(expression: Expression, type: ValueType, value: Value | undefined): Value | undefined {
  try {
    return value === undefined ? undefined : evaluateValue(expression, type, { value }, NO_RECORDS);
  } catch (error) {
    if (error instanceof SpecFault) return undefined;
    throw error;
  }
}

type Conversion = Extract<Step, { kind: "convert" }> & { readonly up: Expression };

/** Tries the pair on sample values. That finds a wrong factor or a missing case; it proves nothing. */
function checkPair({ reporter }: Context, { newer, older, down, up }: Conversion, at: Path): void {
  const show = (value: Value | undefined): string =>
    value === undefined ? "nothing" : JSON.stringify(value);
  const roundTrip = (stored: Value): string | undefined => {
    const shown = tryOn(down, older, stored);
    const back = tryOn(up, newer, shown);
    if (isSame(back, stored)) return undefined;
    return `${show(stored)} goes down to ${show(shown)}, which comes up as ${show(back)}`;
  };
  const written = samplesOf(older).flatMap((sent) => [tryOn(up, newer, sent)]);
  const wrong = written
    .map((stored) => (stored !== undefined && isValid(newer, stored) ? roundTrip(stored) : undefined))
    .find(Boolean);
  if (wrong !== undefined)
    return reporter.report([...at, "down"], "conflict", `"down" and "up" do not undo each other: ${wrong}.`);
  // Guesses at free text say little about the text that is stored.
  if (newer.kind === "string" && newer.enum === undefined) return undefined;
  const lossy = samplesOf(newer).map(roundTrip).find(Boolean);
  if (lossy === undefined) return undefined;
  return reporter.report([...at, "down"], "data_loss", `This conversion loses something: ${lossy}.`, {
    hint: "A client that sends back what it read will change the value.",
    warning: true,
  });
}

export function compileConversion(
  context: Context,
  spec: DifferenceSpec,
  at: Path,
  spot: Spot,
  field: Field,
): Changed | undefined {
  const { reporter } = context;
  const readOnly = field.readOnly === true || spec.result !== undefined;
  const defined = spec.as && compileDefinition(context, spec.as, at, "as");
  const [newer, older] = [withoutRefs(field.type), withoutRefs(defined?.type ?? field.type)];
  if (innermost(field.type).kind === "ref")
    return reporter.report(at, "unsuitable", "A ref cannot be converted.");
  if (spec.down === undefined || (spec.up === undefined && (!readOnly || field.filter === true))) {
    return reporter.report(
      at,
      "missing_key",
      'A conversion needs both "down" and "up", so that it works both ways.',
    );
  }
  const down = compileExpression(context, spec.down, [...at, "down"], { scope: { value: newer } }, older);
  const up =
    spec.up === undefined
      ? undefined
      : compileExpression(context, spec.up, [...at, "up"], { scope: { value: older } }, newer);
  if (down === undefined) return undefined;
  const step = {
    ...spot,
    kind: "convert",
    newer,
    older,
    time: { newer: field.time, older: (defined ?? field).time },
    down,
    readOnly,
    standIn: samplesOf(newer)[0],
  } as const;
  if (up !== undefined && canEvaluate(up) && canEvaluate(down)) checkPair(context, { ...step, up }, at);
  const description = defined?.description ?? field.description;
  return [
    { ...step, up },
    withDefault({ ...field, type: older, time: step.time.older, description }, (value) =>
      tryOn(down, older, value),
    ),
  ];
}
