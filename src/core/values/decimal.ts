import { Decimal as DecimalLibrary } from "decimal.js";
import { OwnValue } from "./types/cel-form.js";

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

/** A decimal in CEL. It remembers its scale, so that 1.50 is shown as it was stored. */
export class CelDecimal extends OwnValue {
  readonly value: Decimal;
  readonly scale: number;

  constructor(value: Decimal, scale: number) {
    super();
    if (!value.isFinite()) throw new Error("division by zero");
    this.value = value;
    this.scale = scale;
  }

  override toString(): string {
    return formatDecimal(this.value, this.scale);
  }

  toPlain(): unknown {
    const { value } = this;
    if (value.isInteger()) return BigInt(value.toFixed());
    // No stored text holds NUL, so this equals only the same decimal.
    return value.eq(value.toNumber()) ? value.toNumber() : `\0${value.toFixed()}`;
  }
}
