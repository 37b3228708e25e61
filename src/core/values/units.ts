const DURATION_UNITS: Readonly<Record<string, number>> = {
  d: 86_400_000,
  h: 3_600_000,
  m: 60_000,
  s: 1000,
  ms: 1,
};
const SIZE_UNITS: Readonly<Record<string, number>> = { gb: 1024 ** 3, mb: 1024 ** 2, kb: 1024, b: 1 };

export const DURATION = /^(\d{1,9}(?:\.\d{1,3})?) ?(ms|s|m|h|d)$/;
export const SIZE = /^(\d{1,10}(?:\.\d{1,3})?) ?([kKmMgG]?[bB])$/;

function parseAmount(
  text: string,
  pattern: RegExp,
  units: Readonly<Record<string, number>>,
): number | undefined {
  const [, amount, unit = ""] = pattern.exec(text) ?? [];
  const factor = units[unit.toLowerCase()];
  return factor === undefined ? undefined : Math.round(Number(amount) * factor);
}

function formatAmount(amount: number, units: Readonly<Record<string, number>>): string {
  const [unit, factor] = Object.entries(units).find(([, size]) => amount % size === 0) ?? ["", 1];
  return `${amount / factor}${unit}`;
}

/** `30s` to milliseconds. */
export function parseDuration(text: string): number | undefined {
  return parseAmount(text, DURATION, DURATION_UNITS);
}

/** `256kb` to bytes. */
export function parseSize(text: string): number | undefined {
  return parseAmount(text, SIZE, SIZE_UNITS);
}

export function formatDuration(milliseconds: number): string {
  return formatAmount(milliseconds, DURATION_UNITS);
}

export function formatSize(bytes: number): string {
  return formatAmount(bytes, SIZE_UNITS);
}
