import { Decimal as DecimalLibrary } from "decimal.js";

export const MOST_WHOLE_DIGITS = 38;
export const LARGEST_SCALE = 18;

/** Precise enough that sums and products of stored values are exact; only a division rounds. */
export const Decimal = DecimalLibrary.clone({ precision: 200, rounding: DecimalLibrary.ROUND_HALF_EVEN });
export type Decimal = DecimalLibrary;

const DECIMAL = /^-?\d{1,80}(?:\.\d{1,80})?$/;

export function parseDecimal(text: string): Decimal | undefined {
  return DECIMAL.test(text) ? new Decimal(text) : undefined;
}

/** The text of a decimal with at least `scale` places. It never rounds: a value too fine keeps its places. */
export function formatDecimal(value: Decimal, scale: number): string {
  return (value.isZero() ? value.abs() : value).toFixed(Math.max(scale, value.decimalPlaces()));
}

/** Text whose order by code point is the order of the numbers, whatever their scale. */
export function toOrderKey(text: string): string {
  const [whole = "", fraction = ""] = text.replace(/^-?0*/, "").split(".");
  const digits = String(whole.length).padStart(2, "0") + whole + fraction.replace(/0+$/, "");
  if (!text.startsWith("-")) return `p${digits}`;
  return `n${digits.replace(/\d/g, (digit) => String(9 - Number(digit)))}~`;
}
