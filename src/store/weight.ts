import type { Cell } from "./database.js";

/** About how many bytes a row, or a statement's parameters, take in memory. */
export function weigh(cells: readonly Cell[]): number {
  let bytes = 32;
  for (const cell of cells) bytes += typeof cell === "string" ? 24 + cell.length : 8;
  return bytes;
}
