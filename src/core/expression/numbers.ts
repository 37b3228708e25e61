// CEL's conversions to numbers. The library takes whatever JavaScript does: '' as 0, and '0b11' as 3.
import { UnsignedInt } from "@marcbachmann/cel-js/evaluator";
import { CelDecimal } from "../values/decimal.js";
import { quote } from "../values/text.js";
import { CEL_TIMESTAMP } from "../values/types/cel-form.js";
import { Unfit, type Builtins } from "./builtin.js";

const INTEGER = /^[+-]?\d{1,400}$/;
const DOUBLE = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i;
const INFINITY = /^[+-]?inf(?:inity)?$/i;

export function toInt(value: bigint): bigint {
  if (BigInt.asIntN(64, value) !== value) throw new Unfit("an integer must fit in 64 bits");
  return value;
}

function toUint(value: bigint): UnsignedInt {
  if (BigInt.asUintN(64, value) !== value) throw new Unfit("a uint must be from 0 to 2^64 - 1");
  return new UnsignedInt(value);
}

function readInteger(text: string): bigint {
  if (!INTEGER.test(text)) throw new Unfit(`${quote(text)} is not an integer`);
  return BigInt(text);
}

function truncate(value: number): bigint {
  if (!Number.isFinite(value)) throw new Unfit(`${value} has no integer`);
  return BigInt(Math.trunc(value));
}

function readDouble(text: string): number {
  if (INFINITY.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  if (text.toLowerCase() === "nan") return NaN;
  if (!DOUBLE.test(text) || !Number.isFinite(Number(text))) throw new Unfit(`${quote(text)} is not a number`);
  return Number(text);
}

/** What the library lacks, so its checker has to be told as well. */
export const MORE_NUMBERS: Builtins = {
  "int(uint): int": (value: UnsignedInt) => toInt(value.value),
  "int(Decimal): int": ({ value }: CelDecimal) => BigInt(value.truncated().toFixed()),
  [`int(${CEL_TIMESTAMP}): int`]: (time: Date) => BigInt(Math.floor(time.getTime() / 1000)),
  "double(Decimal): double": ({ value }: CelDecimal) => value.toNumber(),
};

export const NUMBERS: Builtins = {
  ...MORE_NUMBERS,
  "int(int): int": (value: bigint) => value,
  "int(double): int": (value: number) => toInt(truncate(value)),
  "int(string): int": (text: string) => toInt(readInteger(text)),
  "uint(uint): uint": (value: UnsignedInt) => value,
  "uint(int): uint": toUint,
  "uint(double): uint": (value: number) => toUint(truncate(value)),
  "uint(string): uint": (text: string) => toUint(readInteger(text)),
  "double(double): double": Number,
  "double(int): double": Number,
  "double(uint): double": Number,
  "double(string): double": readDouble,
};
