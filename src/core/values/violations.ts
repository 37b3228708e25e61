import type { Violation } from "../model/errors.js";
import type { Path } from "../model/json.js";
import type { Fail } from "./types/entry.js";

/** Notes what an entry's `check` finds wrong with the value at `path`. */
export function failAt(path: Path, violations: Violation[]): Fail {
  return (code, detail, within = []) => void violations.push({ path: [...path, ...within], code, detail });
}

export function missing(path: Path): Violation {
  return { path, code: "required", detail: "is required" };
}
