// Exact sums of integers, and of decimals as their digits without the point.
import type { Cell, Dialect } from "./database.js";
import { LONG_SUM } from "./sqlite/dialect.js";

/** Two columns for `readSum`. SQLite adds short terms as integers, which then cannot overflow, and is helped with the rest. */
export function selectSum({ name }: Dialect, term: string, isText: boolean): [string, string] {
  if (name === "postgres")
    return [`CAST(SUM(${isText ? `CAST(REPLACE(${term}, '.', '') AS NUMERIC)` : term}) AS TEXT)`, "NULL"];
  const [digits, isShort] = isText
    ? [`CAST(REPLACE(${term}, '.', '') AS INTEGER)`, `octet_length(${term}) <= 10`]
    : [term, `abs(${term}) < 10000000000`];
  return [
    `CAST(SUM(${digits}) FILTER (WHERE ${isShort}) AS TEXT)`,
    `${LONG_SUM}(${term}) FILTER (WHERE NOT ${isShort})`,
  ];
}

export function readSum(parts: readonly Cell[]): bigint {
  return parts.reduce((sum: bigint, part) => sum + BigInt(part ?? 0), 0n);
}
