import type { Violation } from "../model/errors.js";
import { getOwn, isList, isObject, type Path } from "../model/json.js";
import type { Value, Values, ValueType } from "../model/value.js";
import { visitValue } from "../model/walk.js";
import type { Fail } from "./types/entry.js";
import { entryOf } from "./types/table.js";

/** Notes what an entry's `check` finds wrong with the value at `path`. */
export function failAt(path: Path, violations: Violation[]): Fail {
  return (code, detail, within = []) => void violations.push({ path: [...path, ...within], code, detail });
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
  visitValue(type, value, path, (partType, part, partPath) => {
    entryOf(partType).check?.(partType, part, failAt(partPath, violations));
    if (partType.kind !== "object") return;
    for (const field of partType.fields.values()) {
      if (field.required && getOwn(part as Values, field.name) === undefined) {
        violations.push(missing([...partPath, field.name]));
      }
    }
  });
}
