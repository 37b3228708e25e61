import type { Json, Path } from "../../core/model/json.js";
import { refTo } from "../../core/model/resource.js";
import {
  ANY_JSON,
  type Bounds,
  type Fields,
  type StringType,
  type ValueType,
} from "../../core/model/value.js";
import { Decimal, parseDecimal } from "../../core/values/decimal.js";
import { findPatternProblem } from "../../core/values/pattern.js";
import { findResource, type Context } from "../language/context.js";
import type { FieldSpec } from "./field-schema.js";

type Key = keyof FieldSpec;

const BOUNDS = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"] as const;

const KEYS_BY_KIND: Readonly<Record<ValueType["kind"], readonly Key[]>> = {
  string: ["enum", "const", "minLength", "maxLength", "pattern", "format", "generate"],
  integer: ["enum", "const", ...BOUNDS],
  number: ["enum", "const", ...BOUNDS],
  decimal: ["scale", ...BOUNDS],
  boolean: [],
  timestamp: [],
  date: [],
  ref: ["to"],
  array: ["items", "minItems", "maxItems", "uniqueItems"],
  map: ["values", "propertyNames", "minProperties", "maxProperties"],
  object: ["fields"],
  json: [],
};

const TYPE_KEYS: ReadonlySet<Key> = new Set(Object.values(KEYS_BY_KIND).flat());

const RANGES = [
  ["minLength", "maxLength"],
  ["minItems", "maxItems"],
  ["minProperties", "maxProperties"],
  ["minimum", "maximum"],
] as const;

function checkKeys(context: Context, spec: FieldSpec, at: Path): void {
  for (const key of TYPE_KEYS) {
    if (spec[key] === undefined || KEYS_BY_KIND[spec.type].includes(key)) continue;
    const fitting = Object.entries(KEYS_BY_KIND).filter(([, allowed]) => allowed.includes(key));
    const hint = `It is for: ${fitting.map(([kind]) => kind).join(", ")}.`;
    context.reporter.report(
      [...at, key],
      "misplaced_key",
      `"${key}" does not apply to the type ${spec.type}.`,
      {
        hint,
        onKey: true,
      },
    );
  }
  for (const [least, most] of RANGES) {
    if (Number(spec[least]) > Number(spec[most])) {
      context.reporter.report(
        [...at, least],
        "conflict",
        `"${least}" is above "${most}", so no value could pass.`,
      );
    }
  }
}

function compileEnum<T extends Json>(context: Context, spec: FieldSpec, at: Path): T[] | undefined {
  if (spec.const !== undefined && spec.enum !== undefined)
    context.reporter.reportIdle([...at, "enum"], 'beside "const"');
  const values = spec.const === undefined ? spec.enum : [spec.const];
  return values?.filter((value, index) => {
    const text = spec.type === "string";
    if (
      text
        ? typeof value === "string"
        : spec.type === "integer"
          ? Number.isInteger(value)
          : typeof value === "number"
    ) {
      return true;
    }
    const where = spec.const === undefined ? [...at, "enum", index] : [...at, "const"];
    const hint =
      value === null
        ? "A field that is not required may be unset already."
        : text
          ? "Put it in quotes."
          : undefined;
    return context.reporter.report(where, "wrong_type", `This value is not of the type ${spec.type}.`, {
      hint,
    });
  }) as T[] | undefined;
}

function compileBounds<T>(
  context: Context,
  spec: FieldSpec,
  at: Path,
  convert: (text: string) => T,
): Bounds<T> {
  const bounds: Record<string, T> = {};
  for (const key of BOUNDS) {
    const value = spec[key];
    if (value === undefined) continue;
    // The text as typed keeps digits that a double would lose.
    const typed = typeof value === "string" ? value : (context.reporter.textOf([...at, key]) ?? "");
    const exact = parseDecimal(typed) ?? (typeof value === "number" ? new Decimal(value) : undefined);
    if (exact === undefined)
      context.reporter.report([...at, key], "wrong_type", `"${key}" must be a number.`);
    else if (key === "multipleOf" && exact.lte(0))
      context.reporter.report([...at, key], "invalid_value", `"${key}" must be above 0.`);
    else bounds[key] = convert(exact.toFixed());
  }
  return bounds;
}

function compileText(context: Context, spec: Omit<StringType, "kind" | "enum">, at: Path): StringType {
  const { minLength, maxLength, pattern, format } = spec;
  const problem = pattern === undefined ? undefined : findPatternProblem(pattern);
  if (problem !== undefined) context.reporter.report([...at, "pattern"], "invalid_value", problem);
  return {
    kind: "string",
    minLength,
    maxLength,
    format,
    pattern: problem === undefined ? pattern : undefined,
  };
}

export type CompileMembers = (specs: Record<string, FieldSpec>, at: Path) => Fields;

/** The type that a field's keys describe. One that is wrong becomes `json`, which causes no further complaints. */
export function compileType(
  context: Context,
  spec: FieldSpec,
  at: Path,
  compileMembers: CompileMembers,
): ValueType {
  checkKeys(context, spec, at);
  const needs = (key: Key, example: string): ValueType =>
    context.reporter.report(at, "missing_key", `The type ${spec.type} needs "${key}".`, {
      hint: `For example, ${key}: ${example}`,
    }) ?? ANY_JSON;
  const compileItem = (key: "items" | "values", item: FieldSpec): ValueType => {
    for (const flag of Object.keys(item) as Key[]) {
      if (flag !== "type" && flag !== "description" && (flag === "generate" || !TYPE_KEYS.has(flag))) {
        context.reporter.report(
          [...at, key, flag],
          "misplaced_key",
          `"${flag}" belongs on the field, not on its ${key}.`,
          {
            onKey: true,
          },
        );
      }
    }
    return compileType(context, item, [...at, key], compileMembers);
  };
  switch (spec.type) {
    case "string":
      return { ...compileText(context, spec, at), enum: compileEnum<string>(context, spec, at) };
    case "integer":
    case "number":
      return {
        kind: spec.type,
        enum: compileEnum<number>(context, spec, at),
        ...compileBounds(context, spec, at, Number),
      };
    case "decimal":
      if (spec.scale === undefined) return needs("scale", "2");
      return { kind: "decimal", scale: spec.scale, ...compileBounds(context, spec, at, String) };
    case "ref": {
      if (spec.to === undefined) return needs("to", "RESOURCE");
      const target = findResource(context, spec.to, [...at, "to"]);
      return target === undefined ? ANY_JSON : refTo(target);
    }
    case "array": {
      const { items, minItems, maxItems, uniqueItems } = spec;
      if (items === undefined) return needs("items", "{ type: string }");
      return { kind: "array", items: compileItem("items", items), minItems, maxItems, uniqueItems };
    }
    case "map": {
      const { values, minProperties, maxProperties } = spec;
      if (values === undefined) return needs("values", "{ type: string }");
      const propertyNames =
        spec.propertyNames && compileText(context, spec.propertyNames, [...at, "propertyNames"]);
      return {
        kind: "map",
        values: compileItem("values", values),
        propertyNames,
        minProperties,
        maxProperties,
      };
    }
    case "object":
      if (spec.fields === undefined) return needs("fields", "{ name: { type: string } }");
      return { kind: "object", fields: compileMembers(spec.fields, [...at, "fields"]) };
    case "boolean":
    case "date":
    case "json":
    case "timestamp":
      return { kind: spec.type };
  }
}
