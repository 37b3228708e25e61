import { isObject } from "../../model/json.js";
import { STRING, type MapType, type Values } from "../../model/value.js";
import { jsonColumn } from "./column-form.js";
import type { FieldType } from "./entry.js";
import { fewest, most, toShape, VALUES_KEY } from "./keys.js";
import { sampleText } from "./sample-text.js";
import { checkText, compileText, TEXT_KEYS, toTextSchema, type TextSpec } from "./string.js";
import { describeSize } from "./words.js";

interface MapSpec extends Pick<MapType, "minProperties" | "maxProperties"> {
  readonly values: object;
  readonly propertyNames?: TextSpec;
}

export const map: FieldType<MapType, Values, MapSpec> = {
  keys: {
    values: { ...VALUES_KEY, needed: "{ type: string }" },
    propertyNames: {
      schema: (nesting) => nesting.mapping(toShape(Object.entries(TEXT_KEYS), nesting)),
      about: "Rules for a map's keys.",
      limit: "test",
    },
    minProperties: fewest("maxProperties", "Fewest keys in a map."),
    maxProperties: most("Most keys in a map."),
  },
  compile: ({ propertyNames, minProperties, maxProperties }, compiling) => ({
    kind: "map",
    values: compiling.typeAt("values"),
    propertyNames: propertyNames && compileText(propertyNames, compiling, "propertyNames"),
    minProperties,
    maxProperties,
  }),

  expected: () => "an object",
  read: (_, sent) => (isObject(sent) ? sent : undefined),
  check({ propertyNames = STRING, minProperties = 0, maxProperties = Infinity }, entries, fail) {
    const keys = Object.keys(entries);
    if (keys.length < minProperties) fail("minProperties", `must have at least ${minProperties} keys`);
    if (keys.length > maxProperties) fail("maxProperties", `must have at most ${maxProperties} keys`);
    for (const key of keys)
      checkText(propertyNames, key, (_, detail) => fail("propertyNames", `has a key that ${detail}`));
  },
  schema: ({ values, propertyNames, minProperties, maxProperties }, side) => ({
    type: "object",
    additionalProperties: side.entry(values),
    propertyNames: propertyNames && toTextSchema(propertyNames),
    minProperties,
    maxProperties,
  }),

  column: () => jsonColumn("the JSON text of an object", isObject),
  nested: true,
  operators: [],

  name: ({ values }, { name }) => `map of ${name(values)}`,
  describe: (type, words) => [
    describeSize(type.minProperties, type.maxProperties, "key", words),
    words.each("Each key", type.propertyNames),
    words.each("Each value", type.values),
  ],
  samples: () => [],
  example: ({ propertyNames, values }, _, { inner, texts }) => ({
    [propertyNames ? sampleText(propertyNames, "key", texts) : "key"]: inner(values),
  }),
};
