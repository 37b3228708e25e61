import type { Json, Path } from "../../model/json.js";
import type { TypeOf } from "../../model/value.js";
import { isUnstorable } from "../text.js";
import { jsonColumn } from "./column-form.js";
import type { Fail, FieldType } from "./entry.js";
import { UNSAFE_INTEGER } from "./integer.js";
import { UNSTORABLE } from "./string.js";

/** Refuses what a database would not give back as it was. */
export function checkStorable(value: Json | undefined, fail: Fail, within: Path = []): void {
  if (typeof value === "string" && isUnstorable(value)) {
    fail("characters", UNSTORABLE, within);
  } else if (typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER) {
    fail(value < 0 ? "minimum" : "maximum", UNSAFE_INTEGER, within);
  } else if (typeof value === "object" && value !== null) {
    for (const [key, item] of Object.entries(value)) {
      checkStorable(key, fail, within);
      checkStorable(item as Json, fail, [...within, key]);
    }
  }
}

export const json: FieldType<TypeOf<"json">> = {
  keys: {},
  compile: () => ({ kind: "json" }),

  expected: () => "JSON",
  read: (_, sent) => sent,
  empty: "value",
  check: (_, value, fail) => checkStorable(value, fail),
  schema: () => ({}),

  column: () => jsonColumn("JSON text", () => true),
  nested: true,
  operators: [],

  name: () => "any JSON",
  control: "json",
  samples: () => [],
  example: () => ({ key: "value" }),
};
