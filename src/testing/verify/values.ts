// Values for a step's input: mostly plain ones, and some at the edges of their types and of the spec's rules.
import { mapLeaves } from "../../core/versions/paths.js";
import fc from "fast-check";
import type { Json, JsonObject } from "../../core/model/json.js";
import { once } from "../../core/model/once.js";
import {
  isChecked,
  isNeeded,
  type Bounds,
  type Field,
  type Kind,
  type StringType,
  type TypeOf,
  type ValueType,
} from "../../core/model/value.js";
import { alternativesOf } from "../../core/values/alternatives.js";
import { Decimal } from "../../core/values/decimal.js";
import { WEBHOOK_URL } from "../../core/values/formats.js";
import { isValid } from "../../core/values/samples.js";
import { pickAmount } from "../../core/values/types/numeric.js";
import { sampleText } from "../../core/values/types/sample-text.js";
import { sampleOf } from "../scenarios/stand-ins.js";
import { ANY_NAME, NO_CLUES, type Clues } from "./clues.js";
import type { Dice } from "./dice.js";

/** What one step draws its values from. */
export interface Source {
  readonly dice: Dice;
  readonly clues: ReadonlyMap<string, Clues>;
  /** How likely a value is to be an edge. */
  readonly daring: number;
  /** How likely an optional member is to be sent. */
  readonly density: number;
  /** The amounts in the records that the step is about, as decimal text, each with its field's name. */
  readonly amounts: () => readonly (readonly [name: string, amount: string])[];
  /** The ids of the callers. */
  readonly people: readonly string[];
  /** Stands for the id of some record of a resource. */
  readonly refer: (resource: string) => Json | undefined;
  /** Makes its texts differ from those of most other steps. */
  readonly serial: number;
  /** How far ahead the step's last time was. The next is mostly later, as the end of a period must be. */
  ahead?: number;
}

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const LONGEST_TEXT = 3000;
const MOST_ITEMS = 60;
const DEEPEST = 4;

type Drawing<K extends Kind> = (
  type: TypeOf<K>,
  name: string,
  source: Source,
  depth: number,
) => Json | undefined;

/** As a step writes a value that is no expression. */
function toLiteral(value: Json | undefined): Json | undefined {
  return (
    mapLeaves(value ?? null, [], (leaf) => (typeof leaf === "string" ? leaf.replace(/^=/, "==") : leaf)) ??
    undefined
  );
}

function cluesFor({ clues, dice }: Source, name: string): Clues {
  return clues.get(dice.chance(0.25) ? ANY_NAME : name) ?? NO_CLUES;
}

/** The sizes at a type's limits, and beside the numbers that its rules name. */
function listSizes({ numbers }: Clues, least: number, most: number | undefined, cap: number): number[] {
  const named = numbers.map(Number).flatMap((size) => [size, size + 1]);
  return [least, most ?? least, ...named].filter(
    (size) => Number.isInteger(size) && size >= least && size <= Math.min(most ?? cap, cap),
  );
}

/** fast-check knows fewer patterns than a spec may have. */
const matching = once(({ pattern }: StringType): fc.Arbitrary<string> => {
  try {
    return fc.stringMatching(new RegExp(pattern ?? "^.{1,8}$"));
  } catch {
    return fc.constant("");
  }
});

const plainTextOf = once((type: StringType) => sampleText(type, "text"));

/** Valid, and mostly not the same for another `serial`. */
export function drawPlainText(type: StringType, name: string, dice: Dice, serial: number): string {
  const plain = plainTextOf(type);
  const shaped =
    type.format === "email"
      ? `user${serial}@example.com`
      : type.format === "uuid"
        ? dice.draw(fc.uuid())
        : `${name} ${serial}`;
  const fitting = [shaped, plain.slice(0, -String(serial).length) + String(serial)].find((one) =>
    isValid(type, one),
  );
  return fitting ?? [dice.draw(matching(type))].find((one) => isValid(type, one)) ?? plain;
}

const drawText: Drawing<"string"> = (type, name, source) => {
  const { dice, serial, people } = source;
  const { format, minLength = 0, maxLength } = type;
  if (type.enum !== undefined) return toLiteral(dice.pick(type.enum));
  if (format === WEBHOOK_URL) return "=inbox";
  const clues = cluesFor(source, name);
  const plain = plainTextOf(type);
  const clue = dice.pick(clues.texts) ?? "";
  const edges = [
    (): string => "x".repeat(dice.pick(listSizes(clues, minLength, maxLength, LONGEST_TEXT)) ?? 0),
    (): string => dice.pick(["", " ", "0", "-1", 'a,b <c> "d" é😀', "one\ntwo"]) ?? "",
    (): string => dice.draw(matching(type)),
  ];
  const tries = [
    ...(dice.chance(source.daring) ? [dice.pick(edges)?.() ?? ""] : []),
    ...(clue !== "" && dice.chance(0.4)
      ? [dice.pick([clue, clue, clue + serial]) ?? "", plain.slice(0, -clue.length) + clue]
      : []),
  ];
  if (format === undefined && type.pattern === undefined && dice.chance(0.08)) return dice.pick(people);
  return toLiteral(tries.find((one) => isValid(type, one)) ?? drawPlainText(type, name, dice, serial));
};

/** `unit` is the type's smallest step, and `largest` the most that it holds. */
function drawAmount(
  type: ValueType & Bounds<string | number>,
  name: string,
  source: Source,
  unit: string,
  largest: string,
): Decimal {
  const { dice, daring } = source;
  const step = new Decimal(type.multipleOf ?? unit);
  const near = (amounts: readonly (string | number | undefined)[]): Decimal | undefined => {
    const amount = dice.pick(amounts.filter((one) => one !== undefined));
    return amount === undefined ? undefined : step.times(dice.pick([-1, 0, 0, 1, 1]) ?? 0).plus(amount);
  };
  const { names } = source.clues.get(name) ?? NO_CLUES;
  const amounts = source.amounts().filter(([, amount]) => Number(amount) !== 0);
  const [one = 0, other = 0] = [1, 2].map(
    () => dice.weigh(amounts, ([field]) => (names.has(field) ? 4 : 1))?.[1],
  );
  const edges = [
    [type.minimum ?? type.exclusiveMinimum ?? 0, type.maximum ?? type.exclusiveMaximum, 0],
    [...cluesFor(source, name).numbers, 0],
    dice.chance(0.2) ? [largest, `-${largest}`] : [-5, 1000],
  ];
  const tries = [
    dice.chance(daring / 2)
      ? new Decimal(dice.pick([type.minimum ?? 0, type.maximum ?? 0, 0]) ?? 0)
      : undefined,
    dice.chance(daring) ? near(dice.pick(edges) ?? []) : undefined,
    amounts.length > 0 && dice.chance(0.5)
      ? near([one, one, new Decimal(one).minus(other).abs().toFixed()])
      : undefined,
    dice.chance(0.15) ? near(cluesFor(source, name).numbers) : undefined,
    new Decimal(1 + dice.below(dice.pick([3, 20, 100]) ?? 1)),
    pickAmount(type, unit).plus(step.times(dice.below(100))),
  ];
  const fits = (amount: Decimal | undefined): boolean =>
    amount?.abs().lte(largest) === true &&
    amount.mod(unit).isZero() &&
    isValid(type, type.kind === "integer" || type.kind === "number" ? amount.toNumber() : amount.toFixed());
  return tries.find(fits) ?? pickAmount(type, unit);
}

function drawNumber(unit: string): Drawing<"integer" | "number"> {
  return (type, name, source) =>
    type.enum
      ? source.dice.pick(type.enum)
      : drawAmount(type, name, source, unit, String(Number.MAX_SAFE_INTEGER)).toNumber();
}

/** As an expression, so that it means the same wherever the clock starts. */
function drawTime(name: string, source: Source, unit: number): string {
  const { dice } = source;
  const clue = (dice.pick(cluesFor(source, name).spans) ?? DAY) + (dice.pick([-MINUTE, 0, MINUTE]) ?? 0);
  const last = source.ahead ?? (dice.chance(source.daring) ? -unit * (2 + dice.below(4)) : 0);
  const edges = [last + clue, last + clue, last, clue, 0, 0, -unit, -40 * DAY, 400 * DAY];
  source.ahead = dice.chance(source.daring) ? (dice.pick(edges) ?? 0) : last + unit * (1 + dice.below(3));
  const size = Math.abs(source.ahead);
  const span =
    size % HOUR === 0 ? `${size / HOUR}h` : size % MINUTE === 0 ? `${size / MINUTE}m` : `${size}ms`;
  return size === 0 ? "now" : `now ${source.ahead < 0 ? "-" : "+"} duration('${span}')`;
}

function drawSize(name: string, source: Source, least = 0, most?: number): number {
  const { dice } = source;
  const edge =
    dice.chance(source.daring) && dice.pick(listSizes(cluesFor(source, name), least, most, MOST_ITEMS));
  return typeof edge === "number" ? edge : Math.min(most ?? Infinity, Math.max(least, 1 + dice.below(2)));
}

const DRAWINGS: { readonly [K in Kind]: Drawing<K> } = {
  string: drawText,
  integer: drawNumber("1"),
  number: drawNumber("0.5"),
  int64: (type, name, source) => drawAmount(type, name, source, "1", "9223372036854775807").toFixed(),
  decimal: (type, name, source) =>
    drawAmount(type, name, source, `1e-${type.scale}`, "1e15").toFixed(type.scale),
  boolean: (_, __, { dice }) => dice.chance(0.5),
  timestamp: (_, name, source) => `=${drawTime(name, source, HOUR)}`,
  date: (_, name, source) => `=date(${drawTime(name, source, DAY)})`,
  ref: ({ to }, _, { refer }) => refer(to),
  file: ({ accept }, _, { dice, serial }) => ({
    name: `file${serial}`,
    type: (dice.pick(accept ?? []) ?? "text/plain").replace("*", "plain"),
    text: dice.pick(["", "text", "text"]),
  }),
  json: (_, name, source) =>
    toLiteral(source.dice.pick([1, "text", true, [1], { key: "text" }, ...cluesFor(source, name).texts])),
  array({ items, minItems, maxItems, uniqueItems }, name, source, depth) {
    const length = depth > DEEPEST ? (minItems ?? 0) : drawSize(name, source, minItems, maxItems);
    const drawn = Array.from({ length }, (_, at) =>
      drawValue(items, name, { ...source, serial: source.serial + at * 1000 }, depth + 1),
    );
    const all = drawn.filter((item) => item !== undefined);
    return uniqueItems === true ? [...new Set(all)] : all;
  },
  map({ values, propertyNames = { kind: "string" }, minProperties, maxProperties }, name, source, depth) {
    const length =
      depth > DEEPEST ? (minProperties ?? 0) : drawSize(name, source, minProperties, maxProperties);
    const keyOf = (at: number): string => {
      const keys = [
        source.dice.pick(cluesFor(source, name).texts),
        `key${at}`,
        source.dice.pick(propertyNames.enum ?? []),
      ];
      return (
        keys.find((key) => key && isValid(propertyNames, key)) ?? source.dice.draw(matching(propertyNames))
      );
    };
    return Object.fromEntries(
      Array.from({ length }, (_, at) => [keyOf(at), drawValue(values, name, source, depth + 1)]),
    );
  },
  object: ({ fields }, _, source, depth) =>
    drawMembers(
      [...fields.values()]
        .filter(({ readOnly }) => readOnly !== true)
        .map((field) => ({ field, required: isNeeded(field) })),
      depth > DEEPEST ? { ...source, density: 0 } : source,
      depth + 1,
    ),
};

/** Nothing for a ref that has no record to point to. */
export function drawValue(type: ValueType, name: string, source: Source, depth = 0): Json | undefined {
  if (isChecked(type)) {
    const one = source.dice.pick(alternativesOf(type));
    return one === undefined || depth > DEEPEST
      ? toLiteral(sampleOf({ name, type }))
      : drawValue(one, name, source, depth + 1);
  }
  return (DRAWINGS[type.kind] as Drawing<Kind>)(type, name, source, depth);
}

export function drawMembers(
  members: readonly { readonly field: Field; readonly required: boolean }[],
  source: Source,
  depth = 0,
): JsonObject {
  const entries = members.flatMap(({ field: { name, type }, required }) => {
    // One that no expression reads can change little.
    const isSent =
      required ||
      source.dice.chance(source.density * (source.clues.has(name) || type.kind === "array" ? 1 : 0.5));
    const value = isSent ? drawValue(type, name, source, depth) : undefined;
    return value === undefined ? [] : [[name, value]];
  });
  return Object.fromEntries(entries) as JsonObject;
}
