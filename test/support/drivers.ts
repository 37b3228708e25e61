// For tests that go to a service's database with statements of their own.
import { runSql } from "./database.js";

export const NOTES = "ninefold: 1\nauth: none\nresources:\n  note: { fields: { text: { type: string } } }\n";

export const within = (milliseconds) => performance.now() + milliseconds;

/** A statement that counts so many rows, as a long scan does. */
export const endless = ({ dialect }, rows: number | string = 1e12) =>
  `WITH RECURSIVE n (i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE ${dialect.watch("i")}i < ${rows})
   SELECT count(*) FROM n`;

/** Fails if it is stored twice. */
export const mark = (sql, key) => sql.run("INSERT INTO nf_meta (key, value) VALUES (?, '')", [key]);

export const keysLike = async (db, pattern) =>
  (await runSql(db, `SELECT key FROM nf_meta WHERE key LIKE '${pattern}' ORDER BY key`)).map(
    ({ key }) => key,
  );
