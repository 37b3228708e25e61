import { z } from "zod";
import type { Json, Path } from "../../model/json.js";
import { isChecked, type JsonType } from "../../model/value.js";
import { isUnstorable } from "../text.js";
import { jsonColumn } from "./column-form.js";
import type { Fail, FieldType } from "./entry.js";
import { UNSAFE_INTEGER } from "./integer.js";
import { UNSTORABLE } from "./string.js";

/** Refuses what a database would not give back as it was. */
export function checkStorable(value: Json | undefined, fail: Fail, relayed = false, within: Path = []): void {
  if (typeof value === "string" && isUnstorable(value)) {
    fail("characters", UNSTORABLE, within);
  } else if (typeof value === "number" || (typeof value === "bigint" && !relayed)) {
    if (Math.abs(Number(value)) > Number.MAX_SAFE_INTEGER)
      fail(value < 0 ? "minimum" : "maximum", UNSAFE_INTEGER, within);
  } else if (typeof value === "object" && value !== null) {
    for (const [key, item] of Object.entries(value)) {
      checkStorable(key, fail, relayed, within);
      checkStorable(item as Json, fail, relayed, [...within, key]);
    }
  }
}

export const json: FieldType<JsonType, Json, { readonly oneOf?: readonly object[] }> = {
  keys: {
    oneOf: {
      schema: ({ field }) => z.array(field).min(1),
      about: "The types of which a value must have one. It is kept as it was sent.",
    },
  },
  compile: ({ oneOf }, { plainAt }) =>
    oneOf === undefined
      ? { kind: "json" }
      : { kind: "json", oneOf: oneOf.map((_, at) => plainAt("oneOf", at)) },

  expected: () => "JSON",
  read: (_, sent) => sent,
  empty: "value",
  check: ({ relayed }, value, fail) => checkStorable(value, fail, relayed),
  schema: (type, side) => (isChecked(type) ? side.checked(type) : {}),

  column: () => jsonColumn("JSON text", () => true),
  nested: true,
  operators: [],

  name: ({ named, oneOf }, { name }) =>
    named?.name ?? (oneOf ? [...new Set(oneOf.map(name))].join(" or ") : "any JSON"),
  describe: ({ oneOf = [] }, { name, each }) => oneOf.map((one) => each(`As ${name(one)}`, one)),
  control: "json",
  samples: () => [],
  example: () => ({ key: "value" }),
};
