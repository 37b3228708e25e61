// Where it takes a tenant to have one row, any index that starts with the tenant looks as good to PostgreSQL.
import { expect, test } from "vitest";
import { findRecord, UNMETERED } from "../../src/store/find.js";
import { dialect, toPostgres } from "../../src/store/postgres/dialect.js";
import { deleteRecord, updateRecord } from "../../src/store/records.js";
import { deleteTimer, listTimersOf } from "../../src/store/timers.js";
import { runSql } from "../support/database.js";
import { query } from "../support/postgres.js";
import { serve } from "../support/service.js";

const SPEC = `
ninefold: 1
auth: none
resources:
  note:
    fields:
      title: { type: string, sort: true }
      kind: { type: string, filter: true }
      rank: { type: integer, sort: true }
      # It takes a new table with wide rows to have few.
${Array.from({ length: 8 }, (_, at) => `      text${at}: { type: string }`).join("\n")}`;

const listScans = (plan) => [
  ...(/^(Seq|Index|Index Only|Bitmap Index) Scan$/.test(plan["Node Type"]) ? [plan] : []),
  ...(plan.Plans ?? []).flatMap(listScans),
];

test.each([
  ["is new", 0],
  ["has had one row for each tenant", 3000],
])("a record and its timers are found by their key in a table that %s", async (_, tenants) => {
  const { db, service } = await serve(SPEC);
  if (tenants > 0) {
    const each = `FROM generate_series(1, ${tenants}) n`;
    await runSql(
      db,
      `INSERT INTO note (nf_tenant, nf_revision, id, created_at) SELECT n, 1, md5(n::text), n ${each}`,
    );
    await runSql(db, `INSERT INTO nf_timer SELECT n, 'note', md5(n::text), 'end', n, NULL, 0 ${each}`);
    await runSql(db, "ANALYZE");
  }
  const statements: [string, unknown[]][] = [];
  const note = async (text, cells) => (statements.push([text, cells]), []);
  const sql: any = { dialect, rows: note, send: note };
  const resource = service.model.resources.get("note");
  await findRecord({ sql, tenant: "acme", meter: UNMETERED }, resource, "a", true);
  for (const seq of [0, 7])
    await updateRecord(sql, resource, "acme", { values: { id: "a", rank: 1 }, seq, revision: 2 }, ["rank"]);
  await deleteRecord(sql, resource, "acme", "a");
  await listTimersOf(sql, "acme", "note", "a");
  await deleteTimer(sql, { tenant: "acme", resource: "note", record: "a", transition: "end" });
  expect(statements).toHaveLength(6);
  for (const [text, cells] of statements) {
    const [row] = await query(db, `EXPLAIN (FORMAT JSON) ${toPostgres(text)}`, cells);
    for (const scan of listScans(row["QUERY PLAN"][0].Plan))
      expect
        .soft(`${scan["Index Name"]} ${scan["Index Cond"]}`, text)
        .toMatch(/\((id|record) = |^note_pkey /);
  }
});
