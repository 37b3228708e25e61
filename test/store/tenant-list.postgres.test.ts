// A statement that is used often gets one plan for any parameters, which is the poorest where statistics are missing.
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { dialect, toPostgres } from "../../src/store/postgres/dialect.js";
import { listOutlived, listUnrecorded } from "../../src/store/tenant-records.js";
import { succeed } from "../support/accounts.js";
import { runSql } from "../support/database.js";
import { serveTenants } from "../support/operators.js";

const TENANTS = 5000;

const countRows = (plan): number =>
  (plan["Actual Rows"] + (plan["Rows Removed by Filter"] ?? 0)) * plan["Actual Loops"] +
  (plan.Plans ?? []).reduce((sum, part) => sum + countRows(part), 0);

test("the list of tenants looks at each only a few times", async () => {
  const { db, service, withKey } = await serveTenants();
  await runSql(
    db,
    `INSERT INTO nf_tenant (nf_tenant, created_at) SELECT 't' || n, n FROM generate_series(1, ${TENANTS}) n`,
  );
  await succeed((await withKey("platform", ["staff"])).get("/auth/tenants"));
  const statements: [string, string[]][] = [];
  const sql: any = { dialect, rows: async (text, cells) => (statements.push([text, cells]), []) };
  const resource = service.model.resources.get("$tenant");
  await listUnrecorded(sql, resource, { after: "" }, 200);
  await listOutlived(sql, resource, undefined, 200);

  const session = new pg.Client(db);
  await session.connect();
  onTestFinished(() => session.end());
  await session.query("SET plan_cache_mode = force_generic_plan");
  for (const [text, cells] of statements) {
    await session.query(`DEALLOCATE ALL; PREPARE asked AS ${toPostgres(text)}`);
    const values = cells.map((cell) => `'${cell}'`).join(", ");
    const { rows } = await session.query(`EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE asked (${values})`);
    expect(countRows(rows[0]["QUERY PLAN"][0].Plan), text).toBeLessThan(10 * TENANTS);
  }
});
