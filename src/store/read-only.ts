import type { Cell, Dialect, Errand, Row, Sql } from "./database.js";
import type { Vault } from "./vault.js";

/** A read that waits for its answer. One without an errand is the runtime's own. */
export interface Read {
  readonly text: string;
  readonly parameters: readonly Cell[];
  readonly errand: Errand | undefined;
  readonly resolve: (rows: Row[]) => void;
  readonly reject: (error: unknown) => void;
}

/** Reads that are answered together give about so many rows at most: to show those takes longer than to read them. */
export const MOST_ROWS_IN_GROUP = 350;

function refuse(): Promise<never> {
  return Promise.reject(new Error("The reader cannot write."));
}

export function readOnly(dialect: Dialect, vault: Vault, rows: Sql["rows"]): Sql {
  return { dialect, vault, rows, returning: refuse, run: refuse, send: refuse };
}
