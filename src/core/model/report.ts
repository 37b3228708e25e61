import type { Expression } from "./value.js";

export const PERIODS = {
  "1h": "hour",
  "1d": "day",
  "1w": "week",
  "1mo": "month",
  "3mo": "quarter",
  "1y": "year",
} as const;

export type PeriodUnit = (typeof PERIODS)[keyof typeof PERIODS];

export interface Grouping {
  /** As field-paths.ts has it. */
  readonly path: string;
  /** A time or a date counts as the period that it lies in. */
  readonly period?: { readonly unit: PeriodUnit; readonly zone: string | Expression };
}

export const MEASURES = ["sum", "min", "max", "average", "distinct"] as const;

export type Measure =
  | { readonly kind: "count"; readonly path?: undefined }
  | { readonly kind: (typeof MEASURES)[number]; readonly path: string };

/** Each row has the groups and the values, by these names. */
export interface Report {
  readonly group: ReadonlyMap<string, Grouping>;
  readonly values: ReadonlyMap<string, Measure>;
  readonly where?: Expression;
}

export const REPORT_LIMITS = {
  rows: 10_000,
  /** The characters that are shown of a text to group by. */
  text: 1000,
  /** Different years in a time to group by. */
  years: 300,
} as const;
