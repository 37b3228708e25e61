import type { Violation } from "../model/errors.js";
import { getOwn, type Path } from "../model/json.js";
import { isChecked, type Value, type Values, type ValueType } from "../model/value.js";
import { visitValue } from "../model/walk.js";
import { readValue } from "./read.js";
import { entryOf } from "./types/table.js";
import { failAt, missing } from "./violations.js";

/** Checks a value that the spec computed, all the way down. */
export function checkConstraints(type: ValueType, value: Value, path: Path, violations: Violation[]): void {
  visitValue(type, value, path, (partType, part, partPath) => {
    if (isChecked(partType))
      readValue(partType, part, partPath, { time: "rfc3339", patch: false, violations });
    else entryOf(partType).check?.(partType, part, failAt(partPath, violations));
    if (partType.kind !== "object") return;
    for (const field of partType.fields.values()) {
      if (field.required && getOwn(part as Values, field.name) === undefined) {
        violations.push(missing([...partPath, field.name]));
      }
    }
  });
}
