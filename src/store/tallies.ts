// The running counts and sums of parents with many children. They can be worked out again, so no export holds them.
import type { Dialect, Sql } from "./database.js";

export const TALLY_TABLE = "nf_tally";

export function tallyTables({ types: { text }, tableOptions }: Dialect): string[] {
  return [
    `CREATE TABLE nf_tally (
      nf_tenant ${text} NOT NULL, resource ${text} NOT NULL, ref ${text} NOT NULL, parent ${text} NOT NULL, totals ${text} NOT NULL,
      PRIMARY KEY (nf_tenant, resource, ref, parent)
    )${tableOptions}`,
  ];
}

/** For when records change otherwise than by operations. */
export async function dropTallies(sql: Sql): Promise<void> {
  await sql.run("DELETE FROM nf_tally");
}
