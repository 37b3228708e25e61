// Where the library departs from CEL, `toRunnable` calls what is here: the library lets nothing of its own be replaced.
import type { Environment } from "@marcbachmann/cel-js";
import { Duration, UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { matchesPattern } from "../values/pattern.js";
import { quote } from "../values/text.js";
import { CEL_TIMESTAMP, OwnValue } from "../values/types/cel-form.js";
import { Unfit, type Builtins } from "./builtin.js";
import { CelRecord } from "./convert.js";
import { NUMBERS, toInt } from "./numbers.js";
import { TEXT, toOrdered } from "./text.js";
import { CEL_DURATION, nanosecondsOf, showTimestamp, TIMES, toDuration } from "./times.js";

const UTF_8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

function decode(bytes: Uint8Array): string {
  try {
    return UTF_8.decode(bytes);
  } catch {
    throw new Unfit("the bytes are not UTF-8");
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

/** The library's `in` knows nothing of how records and our own values compare, so it gets plain values that compare alike. */
export function toPlain(value: unknown): unknown {
  if (value instanceof CelRecord) return typeof value.id === "number" ? BigInt(value.id) : value.id;
  if (value instanceof UnsignedInt) return value.value;
  if (value instanceof OwnValue) return value.toPlain();
  const isOurs = (item: unknown): boolean =>
    item instanceof CelRecord || item instanceof OwnValue || item instanceof UnsignedInt;
  return Array.isArray(value) && value.some(isOurs) ? value.map(toPlain) : value;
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

const REPLACEMENTS: Builtins = {
  ...NUMBERS,
  ...TEXT,
  ...TIMES,
  "string.matches(string): bool": matches,
  "bytes.string(): string": decode,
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
    "text(dyn): dyn": (value: unknown) => (value instanceof Uint8Array ? decode(value) : value),
  };
  for (const [signature, run] of Object.entries({ ...REPLACEMENTS, ...operators }))
    environment.registerFunction(signature.replace(NAME, rename), run, { async: false });
}
