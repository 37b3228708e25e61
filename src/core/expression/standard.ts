// Where the library departs from CEL, `toRunnable` calls what is here: the library lets nothing of its own be replaced.
import type { Environment } from "@marcbachmann/cel-js";
import { Duration } from "@marcbachmann/cel-js/evaluator";
import { matchesPattern } from "../values/pattern.js";
import { quote } from "../values/text.js";
import { CEL_TIMESTAMP, OwnValue } from "../values/types/cel-form.js";
import { Unfit, type Builtins } from "./builtin.js";
import { CALENDAR } from "./calendar.js";
import { LISTS, sortByKeys, toPlain } from "./lists.js";
import { NUMBERS, toInt } from "./numbers.js";
import { MORE_TEXT, TEXT, toOrdered } from "./text.js";
import { CEL_DURATION, nanosecondsOf, showTimestamp, TIMES, toDuration } from "./times.js";

const UTF_8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

function decode(bytes: Uint8Array): string {
  try {
    return UTF_8.decode(bytes);
  } catch {
    throw new Unfit("the bytes are not UTF-8");
  }
}

function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(Buffer.from(bytes).toString());
  } catch {
    throw new Unfit("the bytes are not JSON");
  }
}

/** The result of arithmetic, if its type can hold it. */
function checkRange(result: unknown): unknown {
  if (typeof result === "bigint") return toInt(result);
  if (result instanceof Date && Number.isNaN(result.getTime())) throw new Unfit("a time is out of range");
  return result instanceof Duration ? toDuration(nanosecondsOf(result)) : result;
}

/** A time after a minus sign. The library's own difference of two times is rounded. */
class Subtrahend {
  readonly time: number;

  constructor(time: Date) {
    this.time = time.getTime();
  }
}

/** Values that are equal are one key, whatever their type. */
function toKey(value: unknown): unknown {
  if (value instanceof Date) return showTimestamp(value, "rfc3339");
  return typeof value === "number" && Number.isInteger(value) ? BigInt(value) : toPlain(value);
}

/** The library's map literals turn keys into text, and drop some, such as `prototype`. */
function toMap(entries: [unknown, unknown][]): Map<unknown, unknown> {
  const map = new Map(entries.map(([key, value]) => [toKey(key), value]));
  if (map.size < entries.length) throw new Unfit("a map has one key twice");
  if (!entries.some(([key]) => key instanceof OwnValue)) return map;
  // Such a key is found by its value, and shown as it was written.
  return Object.assign(new Map(entries), { get: map.get.bind(map), has: map.has.bind(map) });
}

function matches(text: string, pattern: string): boolean {
  try {
    return matchesPattern(pattern, text, "re2");
  } catch {
    throw new Unfit(`${quote(pattern)} is not an RE2 pattern`);
  }
}

/** The items of a list were checked at load. The library would tell a record from its id, and an int from a decimal. */
function eraseItems([signature, run]: [string, Builtins[string]]): [string, Builtins[string]] {
  return [signature.replace("list<list<A>>", "list").replaceAll(/\bA\b/g, "dyn"), run];
}

const REPLACEMENTS: Builtins = {
  ...Object.fromEntries(Object.entries(LISTS).map(eraseItems)),
  ...MORE_TEXT,
  ...CALENDAR,
  ...NUMBERS,
  ...TEXT,
  ...TIMES,
  "string.matches(string): bool": matches,
  "bytes.string(): string": decode,
  "bytes.json(): map": parseJson,
};

const NAME = /\.?\w+(?=\()/;
const REPLACED = new Set(Object.keys(REPLACEMENTS).map((signature) => NAME.exec(signature)?.[0]));

// A spec's own functions cannot start with an underscore.
function rename(name: string): string {
  return name.replace(/\w/, "_$&");
}

/** The name under which a function runs. A method's starts with a dot. */
export function toRunnableName(name: string): string {
  return REPLACED.has(name) ? rename(name) : name;
}

export function addStandard(environment: Environment): void {
  environment
    .registerType("Subtrahend", Subtrahend)
    .registerOperator(`${CEL_TIMESTAMP} - Subtrahend: ${CEL_DURATION}`, (a: Date, b: Subtrahend) =>
      toDuration(BigInt(a.getTime() - b.time) * 1_000_000n),
    );
  const operators: Builtins = {
    "range(dyn): dyn": checkRange,
    "subtrahend(dyn): dyn": (value: unknown) => (value instanceof Date ? new Subtrahend(value) : value),
    "order(dyn): dyn": (value: unknown) => (typeof value === "string" ? toOrdered(value) : value),
    "key(dyn): dyn": toKey,
    "map(list): dyn": toMap,
    "sorted(list): dyn": sortByKeys,
    "text(dyn): dyn": (value: unknown) => (value instanceof Uint8Array ? decode(value) : value),
  };
  for (const [signature, run] of Object.entries({ ...REPLACEMENTS, ...operators }))
    environment.registerFunction(signature.replace(NAME, rename), run, { async: false });
}
