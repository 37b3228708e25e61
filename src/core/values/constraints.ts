import type { Violation } from "../model/errors.js";
import { getOwn, type Path } from "../model/json.js";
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
