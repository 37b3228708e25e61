import { runSql } from "./database.js";

/**
 * Copies a stored record behind the service's back, which is far quicker than the API. The copies' ids end in a
 * number. `changed` has SQL for other columns, which may read that number as `nf_n`.
 */
export async function copyRecord(db, table, id, count, changed = {}) {
  const [row] = await runSql(db, `SELECT * FROM "${table}" WHERE id = '${id}'`);
  const names = Object.keys(row).filter((name) => name !== "nf_seq");
  const values = names.map((name) => ({ id: "id || '_' || nf_n", ...changed })[name] ?? `"${name}"`);
  await runSql(
    db,
    `INSERT INTO "${table}" (${names.map((name) => `"${name}"`).join()})
     WITH RECURSIVE numbers (nf_n) AS (SELECT 1 UNION ALL SELECT nf_n + 1 FROM numbers WHERE nf_n < ${count})
     SELECT ${values.join()} FROM numbers, "${table}" WHERE id = '${id}'`,
  );
}

export const countRows = async (db, from) =>
  Number((await runSql(db, `SELECT count(*) AS n FROM ${from}`))[0].n);
