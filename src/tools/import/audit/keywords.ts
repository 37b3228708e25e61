// For each keyword of a schema, whether a field holds values to it. A keyword that is not here is warned of.
import { isList, isObject, isSame, type Json, type JsonObject } from "../../../core/model/json.js";
import { findPatternProblem } from "../../../core/values/pattern.js";
import { isNullChoice } from "../choices.js";
import { itemsOf, textOf, numberOf } from "../document.js";
import { INT32, type Draft } from "../drafts.js";
import { BASE64, literal } from "../placeholders.js";
import { choicesOf, KINDS, type Shape } from "../shape.js";

/** These are for readers, and ask nothing of a service. */
export const PROSE =
  /^(title|summary|description|examples?|externalDocs|deprecated|tags|operationId|definitions|\$(comment|schema|id|anchor|defs))$/;

/** These lead to further schemas, or are judged with the object that holds the member. */
export const STRUCTURE: ReadonlySet<string> = new Set([
  "$ref",
  "allOf",
  "properties",
  "required",
  "readOnly",
  "writeOnly",
]);

export interface Judged {
  readonly draft: Draft;
  readonly shape: Shape;
  /** The part of the shape that has the keyword. */
  readonly node: JsonObject;
  readonly side: "request" | "reply";
}

type Test = (value: Json, judged: Judged) => boolean;

const TYPES = new Map([
  ["string", ["string", "timestamp", "date", "ref", "file"]],
  ["integer", ["integer", "int64", "ref"]],
  ["number", ["number", "integer", "int64"]],
  ["object", ["object", "map"]],
  ["file", ["file"]],
]);

export const isType = (type: Json): boolean => ["null", "file", ...KINDS].some((one) => one === type);

export const isAnything = ({ keys, oneOf }: Draft): boolean => keys.type === "json" && oneOf === undefined;

/** A keyword for values of one kind says nothing of the others. */
function about(kinds: readonly string[], test: Test): Test {
  return (value, judged) =>
    (judged.shape.kind !== "any" && !kinds.includes(judged.shape.kind)) || test(value, judged);
}

function bound(
  kind: string,
  keyword: string,
  holds: (own: number, asked: number) => boolean,
  size: (value: Json) => number,
): Test {
  return about([kind], (value, { draft: { keys } }) => {
    const own = numberOf(keys[keyword]) ?? (keyword.startsWith("min") ? 0 : Infinity);
    const words =
      keys.type === "date"
        ? ["2030-01-31"]
        : keys.type === "timestamp"
          ? ["2030-01-31T12:00:00.000Z"]
          : keys.enum;
    return (isList(words) ? words.map(size) : [own]).every((one) => holds(one, Number(value)));
  });
}

function sizes(kind: string, end: string): [string, Test][] {
  const size = (value: Json): number => (typeof value === "string" ? Array.from(value).length : 0);
  return [
    [`min${end}`, bound(kind, `min${end}`, (own, asked) => own >= asked, size)],
    [`max${end}`, bound(kind, `max${end}`, (own, asked) => own <= asked, size)],
  ];
}

/** `sign` is 1 for lower bounds, and -1 for upper ones. */
function limit(closed: string, open: string, sign: number): [string, Test][] {
  const test = (isOpen: boolean): Test =>
    about(["integer", "number"], (value, { draft: { keys }, node }) => {
      const asked = sign * Number(value === true ? node[closed] : value);
      if (value === false) return true;
      if (isList(keys.enum))
        return keys.enum.every((one) => (isOpen ? sign * Number(one) > asked : sign * Number(one) >= asked));
      const end =
        { int64: 2 ** 63, integer: Number.MAX_SAFE_INTEGER }[keys.type as string] ?? Number.MAX_VALUE;
      const own = keys[closed] === undefined ? -end : sign * Number(keys[closed]);
      return sign * Number(keys[open]) >= asked || (isOpen ? own > asked : own >= asked);
    });
  return [
    [closed, test(false)],
    [open, test(true)],
  ];
}

function hasFormat(format: Json, { draft: { keys }, shape }: Judged): boolean {
  if (isList(keys.enum) || keys.format === format || format === "password") return true;
  if (format === "int32")
    return (
      Number(keys.minimum ?? keys.exclusiveMinimum) >= -INT32 &&
      Number(keys.maximum ?? keys.exclusiveMaximum) <= INT32
    );
  if (format === "int64")
    return (
      keys.type === "int64" ||
      (keys.type === "integer" && (keys.maximum ?? keys.exclusiveMaximum) !== undefined)
    );
  if (format === "float" || format === "double") return shape.kind === "number";
  if (format === "byte") return keys.pattern === BASE64;
  return (
    keys.type ===
    new Map<Json, string>([
      ["date-time", "timestamp"],
      ["date", "date"],
      ["binary", "file"],
    ]).get(format)
  );
}

function hasValues(values: readonly Json[], { draft: { keys }, shape }: Judged): boolean {
  const own = keys.enum ?? (shape.kind === "boolean" ? [true, false] : undefined);
  return isList(own) && own.every((word) => values.includes(word));
}

/** Whether no value can fit two of them: they differ in their kind, or in a tag. */
function areApart(variants: readonly Shape[]): boolean {
  const differ = (one: Shape, other: Shape | undefined): boolean =>
    other?.enum !== undefined && one.enum?.some((word) => other.enum?.includes(word)) === false;
  const kindOf = ({ kind }: Shape): string => (kind === "integer" ? "number" : kind);
  const areTwo = (one: Shape, other: Shape): boolean =>
    (kindOf(one) !== kindOf(other) && one.kind !== "any" && other.kind !== "any") ||
    differ(one, other) ||
    [...one.properties].some(
      ([name, member]) => one.requires(name) && differ(member, other.properties.get(name)),
    );
  const groups = variants.map(choicesOf);
  return groups.every((group, index) =>
    groups
      .slice(0, index)
      .every((earlier) => group.every((one) => earlier.every((other) => areTwo(one, other)))),
  );
}

/** Whether a list is the one that gives a shape its alternatives, and they are all that it asks for. */
export function isChoiceOf(shape: Shape, key: string, list: Json): boolean {
  if (shape.absorbed.has(list)) return true;
  const written = itemsOf(list).filter((one) => !isNullChoice(one));
  return (
    written.includes(shape.choices[0] ?? null) &&
    (key === "anyOf" || (written.length === shape.choices.length && areApart(shape.variants)))
  );
}

function hasChoices(key: string): Test {
  return (value, { shape, draft }) => {
    if (!isChoiceOf(shape, key, value)) return false;
    if (!shape.absorbed.has(value)) return draft.oneOf?.length === choicesOf(shape).length;
    // Null would fit both.
    if (key === "oneOf" && isAnything(draft) && itemsOf(value).some(isNullChoice)) return false;
    return shape.constants.size === 0 || isList(draft.keys.enum) || draft.oneOf !== undefined;
  };
}

function hasType(value: Json, { draft, shape, side }: Judged): boolean {
  const types = [value].flat().filter((type) => type !== "null");
  // No field takes null alone.
  if (types.length === 0) return side === "reply";
  const isHeld = (type: Json): boolean =>
    !isType(type) || (TYPES.get(type as string) ?? [type]).includes(draft.keys.type as string);
  return draft.oneOf !== undefined || (shape.kind === "any" ? types.every(isHeld) : types.some(isHeld));
}

/** The values of an `enum` are sifted by a pattern, if that can be run. */
const hasPattern: Test = (value, { draft: { keys } }) =>
  keys.pattern === value || (isList(keys.enum) && findPatternProblem(textOf(value) ?? "") === undefined);
const isUpload: Test = (_, { draft }) => draft.keys.type === "file";

export const TESTS: ReadonlyMap<string, Test> = new Map<string, Test>([
  ["type", hasType],
  // Null is judged with the whole schema, as there are many ways to allow it.
  ["nullable", () => true],
  ["x-nullable", () => true],
  ["enum", (value, judged) => hasValues(itemsOf(value), judged)],
  ["const", (value, judged) => hasValues([value], judged)],
  ["format", hasFormat],
  ["pattern", about(["string"], hasPattern)],
  [
    "multipleOf",
    about(
      ["integer", "number"],
      (value, { draft: { keys } }) => keys.multipleOf === value || isList(keys.enum),
    ),
  ],
  ...sizes("string", "Length"),
  ...sizes("array", "Items"),
  ...sizes("object", "Properties"),
  ...limit("minimum", "exclusiveMinimum", 1),
  ...limit("maximum", "exclusiveMaximum", -1),
  ["uniqueItems", about(["array"], (value, { draft }) => value !== true || draft.keys.uniqueItems === true)],
  ["items", about(["array"], (value, { draft }) => isObject(value) && draft.items !== undefined)],
  [
    "default",
    (value, { draft: { keys } }) =>
      value === null ||
      (keys.default === undefined ? keys.required === true : isSame(keys.default, literal(value))),
  ],
  ["oneOf", hasChoices("oneOf")],
  ["anyOf", hasChoices("anyOf")],
  ["discriminator", (_, { shape, draft }) => draft.oneOf !== undefined && areApart(shape.variants)],
  ["contentEncoding", isUpload],
  ["contentMediaType", (value, judged) => value === "application/octet-stream" && isUpload(value, judged)],
]);
