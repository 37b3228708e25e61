import type { Violation } from "../model/errors.js";
import { getOwn, isList, isObject, toCanonicalJson, type Path } from "../model/json.js";
import type {
  ArrayType,
  Bounds,
  DecimalType,
  MapType,
  NumberType,
  StringType,
  Value,
  Values,
  ValueType,
} from "../model/value.js";
import { Decimal, MOST_WHOLE_DIGITS } from "./decimal.js";
import { hasFormat } from "./formats.js";
import { matchesPattern } from "./pattern.js";
import { countCodePoints, isUnstorable } from "./text.js";
import { isDate, isTime } from "./time.js";

type Fail = (code: string, detail: string) => void;

export const UNSTORABLE = "must not hold NUL or half of a surrogate pair";
export const UNSAFE_INTEGER = `must be within ±${Number.MAX_SAFE_INTEGER}`;

function checkString(type: StringType, text: string, fail: Fail): void {
  if (isUnstorable(text)) return fail("characters", UNSTORABLE);
  if (type.enum?.includes(text) === false) fail("enum", `must be one of: ${type.enum.join(", ")}`);
  if (type.minLength !== undefined && countCodePoints(text) < type.minLength) {
    fail("minLength", `must have at least ${type.minLength} characters`);
  }
  if (
    type.maxLength !== undefined &&
    text.length > type.maxLength &&
    countCodePoints(text) > type.maxLength
  ) {
    fail("maxLength", `must have at most ${type.maxLength} characters`);
  }
  if (type.pattern !== undefined && !matchesPattern(type.pattern, text)) {
    fail("pattern", `must match ${type.pattern}`);
  }
  if (type.format !== undefined && !hasFormat(type.format, text))
    fail("format", `must be a valid ${type.format}`);
}

function checkBounds<T extends string | number>(type: Bounds<T>, value: T, fail: Fail): void {
  const compare = (bound: T): number =>
    typeof value === "number" ? value - Number(bound) : new Decimal(value).comparedTo(bound);
  const { minimum, maximum, exclusiveMinimum: above, exclusiveMaximum: below, multipleOf } = type;
  if (minimum !== undefined && compare(minimum) < 0) fail("minimum", `must be at least ${minimum}`);
  if (maximum !== undefined && compare(maximum) > 0) fail("maximum", `must be at most ${maximum}`);
  if (above !== undefined && compare(above) <= 0) fail("exclusiveMinimum", `must be more than ${above}`);
  if (below !== undefined && compare(below) >= 0) fail("exclusiveMaximum", `must be less than ${below}`);
  if (multipleOf !== undefined && !new Decimal(value).mod(multipleOf).isZero()) {
    fail("multipleOf", `must be a multiple of ${multipleOf}`);
  }
}

function checkNumber(type: NumberType, value: number, fail: Fail): void {
  if (type.kind === "integer" ? !Number.isSafeInteger(value) : !Number.isFinite(value)) {
    return fail(
      value < 0 ? "minimum" : "maximum",
      type.kind === "integer" ? UNSAFE_INTEGER : "must be finite",
    );
  }
  if (type.enum?.includes(value) === false) fail("enum", `must be one of: ${type.enum.join(", ")}`);
  checkBounds(type, value, fail);
}

function checkDecimal(type: DecimalType, text: string, fail: Fail): void {
  const [whole = "", fraction = ""] = text.replace("-", "").split(".");
  if (fraction.length > type.scale) fail("scale", `must have at most ${type.scale} decimal places`);
  if (whole.length > MOST_WHOLE_DIGITS)
    fail("maximum", `must have at most ${MOST_WHOLE_DIGITS} whole digits`);
  checkBounds(type, text, fail);
}

function checkArray(type: ArrayType, items: readonly Value[], fail: Fail): void {
  if (items.length < (type.minItems ?? 0)) fail("minItems", `must have at least ${type.minItems} items`);
  if (items.length > (type.maxItems ?? Infinity))
    fail("maxItems", `must have at most ${type.maxItems} items`);
  if (type.uniqueItems === true && new Set(items.map(toCanonicalJson)).size < items.length) {
    fail("uniqueItems", "must not repeat an item");
  }
}

function checkMap(type: MapType, entries: Values, fail: Fail): void {
  const keys = Object.keys(entries);
  const { minProperties: least = 0, maxProperties: most = Infinity } = type;
  if (keys.length < least) fail("minProperties", `must have at least ${least} keys`);
  if (keys.length > most) fail("maxProperties", `must have at most ${most} keys`);
  for (const key of keys) {
    checkString(type.propertyNames ?? { kind: "string" }, key, (_, detail) =>
      fail("propertyNames", `has a key that ${detail}`),
    );
  }
}

function checkJson(value: Value | undefined, path: Path, violations: Violation[]): void {
  if (typeof value === "string" && isUnstorable(value)) {
    violations.push({ path, code: "characters", detail: UNSTORABLE });
  } else if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    violations.push({ path, code: value < 0 ? "minimum" : "maximum", detail: UNSAFE_INTEGER });
  } else if (typeof value === "object" && value !== null) {
    for (const [key, item] of Object.entries(value)) {
      checkJson(key, path, violations);
      checkJson(item as Value, [...path, key], violations);
    }
  }
}

/** Checks a value of the right type against its own constraints, but not its members against theirs. */
export function checkOwnConstraints(
  type: ValueType,
  value: Value,
  path: Path,
  violations: Violation[],
): void {
  const fail: Fail = (code, detail) => void violations.push({ path, code, detail });
  switch (type.kind) {
    case "string":
      return checkString(type, value as string, fail);
    case "integer":
    case "number":
      return checkNumber(type, value as number, fail);
    case "decimal":
      return checkDecimal(type, value as string, fail);
    case "array":
      return checkArray(type, value as Value[], fail);
    case "map":
      return checkMap(type, value as Values, fail);
    case "timestamp":
      return isTime(value as number) ? undefined : fail("format", "must be in the years 0000 to 9999");
    case "date":
      return isDate(value as string) ? undefined : fail("format", "must be a date such as 2030-01-31");
    case "ref":
    case "json":
      return checkJson(value, path, violations);
    case "boolean":
    case "object":
      return undefined;
  }
}

export function missing(path: Path): Violation {
  return { path, code: "required", detail: "is required" };
}

/** Whether a type, or one that is nested in it, passes `test`. */
export function holdsType(type: ValueType, test: (type: ValueType) => boolean): boolean {
  if (type.kind === "array" || type.kind === "map")
    return test(type) || holdsType(type.kind === "map" ? type.values : type.items, test);
  return (
    test(type) ||
    (type.kind === "object" && [...type.fields.values()].some((field) => holdsType(field.type, test)))
  );
}

/** Calls `visit` for a value and for everything nested in it that has a declared type. */
export function walkValue(
  type: ValueType,
  value: Value,
  path: Path,
  visit: (type: ValueType, value: Value, path: Path) => void,
): void {
  visit(type, value, path);
  if (type.kind === "array" && isList(value)) {
    value.forEach((item, index) => walkValue(type.items, item, [...path, index], visit));
  } else if ((type.kind === "map" || type.kind === "object") && isObject(value)) {
    for (const [key, member] of Object.entries(value)) {
      const memberType = type.kind === "map" ? type.values : type.fields.get(key)?.type;
      if (memberType !== undefined && member !== undefined)
        walkValue(memberType, member, [...path, key], visit);
    }
  }
}

/** Checks a value that the spec computed, all the way down. */
export function checkConstraints(type: ValueType, value: Value, path: Path, violations: Violation[]): void {
  walkValue(type, value, path, (partType, part, partPath) => {
    checkOwnConstraints(partType, part, partPath, violations);
    if (partType.kind !== "object") return;
    for (const field of partType.fields.values()) {
      if (field.required && getOwn(part as Values, field.name) === undefined) {
        violations.push(missing([...partPath, field.name]));
      }
    }
  });
}
