import { z } from "zod";
import { filesIn, identifyFile } from "../../model/files.js";
import { isList, toCanonicalJson } from "../../model/json.js";
import type { ArrayType, Value } from "../../model/value.js";
import { jsonColumn } from "./column-form.js";
import type { FieldType } from "./entry.js";
import { fewest, most } from "./keys.js";
import { describeSize } from "./words.js";

type ArraySpec = Omit<ArrayType, "kind" | "items"> & { readonly items: object };

export const array: FieldType<ArrayType, readonly Value[], ArraySpec> = {
  keys: {
    items: {
      schema: ({ field }) => field,
      about: "The type of an array's items.",
      needed: "{ type: string }",
    },
    minItems: fewest("maxItems", "Fewest items in an array.", "% or more items"),
    maxItems: most("Most items in an array.", "up to % items"),
    uniqueItems: { schema: z.boolean(), about: "No item of the array may repeat.", limit: "test" },
  },
  compile: ({ minItems, maxItems, uniqueItems }, { typeAt }) => ({
    kind: "array",
    items: typeAt("items"),
    minItems,
    maxItems,
    uniqueItems,
  }),

  expected: () => "an array",
  read: (_, sent) => (isList(sent) ? sent : undefined),
  check({ items: { kind }, minItems = 0, maxItems = Infinity, uniqueItems }, items, fail) {
    if (items.length < minItems) fail("minItems", `must have at least ${minItems} items`);
    if (items.length > maxItems) fail("maxItems", `must have at most ${maxItems} items`);
    if (uniqueItems !== true) return;
    const texts = kind === "file" ? filesIn(items).map(identifyFile) : items.map(toCanonicalJson);
    if (new Set(texts).size < items.length) fail("uniqueItems", "must not repeat an item");
  },
  schema: ({ items, minItems, maxItems, uniqueItems }, side) => ({
    type: "array",
    items: side.item(items),
    minItems,
    maxItems,
    uniqueItems,
  }),

  column: () => jsonColumn("the JSON text of an array", isList),
  nested: true,
  operators: ["eq", "in", "contains", "all", "set"],

  name: ({ items }, { name }) => `list of ${name(items)}`,
  describe: (type, words) => [
    describeSize(type.minItems, type.maxItems, "item", words),
    type.uniqueItems && "No item twice.",
    words.each("Each item", type.items),
  ],
  samples: ({ items }, inner) => inner(items).map((item) => [item]),
  example: ({ items, minItems = 1, maxItems = 20 }, _, { inner }) =>
    Array.from(
      { length: Math.min(maxItems, Math.max(1, minItems)) },
      (__, at) => ("enum" in items ? items.enum?.[at] : undefined) ?? inner(items),
    ),
};
