// What a field type says of itself. It speaks of one level: whoever asks goes into arrays, maps and objects.
import type { Json, Path } from "../../model/json.js";
import type { Operator } from "../../model/lists.js";
import type { RequestFormat } from "../../model/requests.js";
import type { Schema } from "../../model/schema.js";
import type { Control, Field, JsonType, Kind, TimeFormat, Value, ValueType } from "../../model/value.js";
import type { CelForm } from "./cel-form.js";
import type { ColumnForm } from "./column-form.js";
import type { Compiling, Keys } from "./keys.js";
import type { Sentence, Words } from "./words.js";

/** `T` is its compiled type, `V` a value inside the runtime, and `Spec` what its keys hold in a spec. */
export interface FieldType<T extends ValueType = ValueType, V extends Value = Value, Spec = object> {
  // In a spec.

  readonly keys: Keys<Spec>;
  /** Nothing, if a mistake was reported that leaves no type. Databases remember the result, key order included. */
  compile(spec: Spec, compiling: Compiling): T | undefined;
  /** The same without its constraints; by default, the kind alone. With `text`, it has room for that value. */
  loosen?(type: T, text?: string): ValueType;
  /** The plainer type whose values it holds, unchanged. */
  base?(type: T): ValueType;
  /** What a literal was meant as, where YAML could not know. `typed` is its text in the file. */
  fromYaml?(value: Json, typed: string | undefined): Json;

  // On the wire.

  /** What must be sent, to follow "must be". */
  expected(type: T, time: TimeFormat): string;
  /** Nothing, if what was sent is not of the type. */
  read(type: T, sent: Json, time: TimeFormat): V | undefined;
  /** `read` parses text, so text that it refuses is misspelt, and not of another type. */
  readonly parsed?: boolean;
  /** The JSON that text stands for in a URL or form; by default, that text. */
  fromText?(text: string, time: TimeFormat, type: T): Json;
  /** What a lenient request means by a value that is of another type. */
  coerce?(sent: Json, type: T): Json;
  /** Whether empty text in a form is one of its values, or a mistake under `empty: strict`. Otherwise it unsets. */
  readonly empty?: "value" | "mistake";
  /** Holds a value to the constraints. */
  check?(type: T, value: V, fail: Fail): void;
  /** Present where the runtime holds a value in another form than the wire does. */
  readonly held?: HeldForm<T, V>;
  schema(type: T, side: Side): Schema;

  // In the store and in expressions.

  column(type: T): ColumnForm<V>;
  /** Its values have parts. They are stored as JSON text, which can be neither compared nor indexed. */
  readonly nested?: boolean;
  /** The filters that a list offers. */
  readonly operators: readonly Operator[];
  /** Its values lie on a line, so two of them make a range. */
  readonly linear?: boolean;
  /** Its values name groups, so a counter can count for each. */
  readonly discrete?: boolean;
  /** The store can look for one in an array. */
  readonly findable?: boolean;
  /** Absent for what CEL sees as a list, a map, a record or `dyn`. */
  readonly cel?: CelForm<T, V>;

  // For people.

  /** In the document's column of types; by default, the kind. */
  name?(type: T, words: Words): string;
  /** Its constraints, as sentences. */
  describe?(type: T, words: Words): Sentence[];
  /** What the console edits it with; by default, a line of text. */
  readonly control?: Control;
  /** Likely values, rising if they have an order. Those that break a constraint are dropped by the caller. */
  samples(type: T, inner: (type: ValueType) => Value[]): readonly V[];
  /** As a request in the document sends it; by default, the first valid sample. */
  example?(type: T, name: string, sampling: Sampling): Json;

  // From one spec to the next.

  /** A kind that takes, on the wire, all that this one does. */
  within?(type: T): Kind | undefined;
  /** How an older API version can keep one kind where the field now has another. */
  readonly casts?: readonly Cast[];
  /** Present for numbers, which a migration converts among each other. Nothing, if it would have to round. */
  fromNumber?(type: T, number: string | number): V | undefined;
}

/** `within` leads from the value to the part that is wrong. */
export type Fail = (code: string, detail: string, within?: Path) => void;

export interface HeldForm<T extends ValueType, V extends Value> {
  /** The inverse of `read`. */
  write(type: T, value: V, time: TimeFormat): Json;
  /** Only a reply or an event has it in that form. All else gets it as it is held, which `read` takes too. */
  readonly isPlain?: boolean;
  /** Whether a value from a cursor, an export or an old record is in this form. */
  accepts(value: Json): boolean;
  /** What it accepts, to follow "must be". */
  readonly expected: string;
}

/** A request or a reply, for its schema. */
export interface Side {
  readonly sent: boolean;
  readonly time: TimeFormat;
  readonly item: (type: ValueType) => Schema;
  readonly entry: (type: ValueType) => Schema;
  readonly object: (fields: readonly Field[]) => Schema;
  readonly checked: (type: JsonType) => Schema;
}

export interface Sampling {
  readonly format: RequestFormat;
  readonly time: TimeFormat;
  /** Stands for the id of a record of this resource. */
  readonly refer: (resource: string) => Json;
  /** Text for some formats, in place of the usual. */
  readonly texts?: Readonly<Record<string, string>>;
  /** A time, in Unix milliseconds, that is `step` later than the last one, as the end of a period must be. */
  readonly later: (step: number) => number;
  /** The example of a part. */
  readonly inner: (type: ValueType, member?: Field) => Json;
}

/** `down` gives the older kind from the newer, and `up` the newer from the older. */
export interface Cast {
  readonly older: Kind;
  readonly newer: Kind;
  readonly down: string;
  readonly up: string;
}

/** The casts between two kinds, each given with the expression that leads to it. */
export function bothWays([one, toOne]: [Kind, string], [other, toOther]: [Kind, string]): Cast[] {
  return [
    { older: one, newer: other, down: toOne, up: toOther },
    { older: other, newer: one, down: toOther, up: toOne },
  ];
}

export const EQUALITY: readonly Operator[] = ["eq", "ne", "in", "set"];
export const ORDER: readonly Operator[] = ["eq", "ne", "gt", "gte", "lt", "lte", "in", "set"];
