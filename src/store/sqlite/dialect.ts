import type { Dialect } from "../database.js";

/** The function by which a statement looks at the time. Each connection has it. */
export const TICK = "nf_tick";

/** Gives its argument, but stops a statement on the event loop. It is for work that never looks at the time. */
export const OFF_LOOP = "nf_off_loop";

/** Adds up integers, or the digits of decimals, however many they have. It gives text. */
export const LONG_SUM = "nf_long_sum";

export const dialect: Dialect = {
  name: "sqlite",
  severalNodes: false,
  snapshotsKeepColumns: true,
  types: { text: "TEXT", integer: "INTEGER", real: "REAL" },
  sequence: (neverReused: boolean): string => `INTEGER PRIMARY KEY${neverReused ? " AUTOINCREMENT" : ""}`,
  tableOptions: " STRICT",
  // Every SQLite index ends in the row's key anyway.
  tieBreaker: [],
  // TRUE would stand for a column of that name.
  truth: (value: boolean): string => (value ? "1" : "0"),
  contains: (column: string): string => `instr(${column}, ?) > 0`,
  has: (column: string): string =>
    `EXISTS (SELECT 1 FROM json_each(${column}) WHERE value = json_extract(?, '$'))`,
  unindexed: (column: string): string => `+${column}`,
  // At random, since a call costs as much as a row, and a tenant's rows may fall into any pattern. The argument ties
  // the test to the loop over that table.
  watch: (seq: string): string => `(random() & 31 OR ${TICK}(${seq})) AND `,
  slowNull: `nullif(${TICK}(), 1)`,
};
