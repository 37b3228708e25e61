// How many rows a search visits, which is what its time follows.
import Sqlite from "better-sqlite3";
import { expect, test } from "vitest";
import type { Condition } from "../../src/core/model/query.js";
import { pointingTo } from "../../src/runtime/engine/referrers.js";
import { findRecords, UNMETERED } from "../../src/store/find.js";
import { countMatches, listRows } from "../../src/store/pages.js";
import { toPostgres } from "../../src/store/postgres/dialect.js";
import { TICK } from "../../src/store/sqlite/dialect.js";
import { onPostgres, runSql } from "../support/database.js";
import { query } from "../support/postgres.js";
import { watchReads } from "../support/reads.js";
import { serve } from "../support/service.js";
import { fillSkewed, MORE_SKEWED_LISTS, SKEWED, SKEWED_LISTS } from "../support/skewed.js";

const ROWS = 20_000;

function countInPlan(plan): number {
  const own = plan["Relation Name"]
    ? (plan["Actual Rows"] + (plan["Rows Removed by Filter"] ?? 0)) * plan["Actual Loops"]
    : 0;
  return (plan.Plans ?? []).reduce((sum, part) => sum + countInPlan(part), own);
}

/** Runs statements again, and counts. */
async function countVisits(db, statements) {
  let visits = 0;
  if (onPostgres) {
    for (const [text, cells] of statements) {
      const [row] = await query(db, `EXPLAIN (ANALYZE, FORMAT JSON) ${toPostgres(text)}`, cells);
      visits += countInPlan(row["QUERY PLAN"][0].Plan);
    }
    return visits;
  }
  const file = new Sqlite(db).function(TICK, { varargs: true }, () => ++visits);
  for (const [text, cells] of statements)
    file.prepare(text.replaceAll(/random\(\) & \d+ OR /g, "")).all(...cells);
  file.close();
  return visits;
}

async function start(spec = SKEWED, rows = ROWS) {
  const served = await serve(spec);
  if (onPostgres) await runSql(served.db, 'ALTER TABLE "order" SET (autovacuum_enabled = false)');
  for (const statement of fillSkewed("acme", rows)) await runSql(served.db, statement);
  const reads = watchReads(served.service);
  async function measure(read) {
    reads.mockClear();
    const result = await read();
    return {
      result,
      statements: reads.mock.calls.length,
      visits: await countVisits(served.db, reads.mock.calls),
    };
  }
  return { ...served, measure };
}

test("lists, totals and searches visit a small part of a large table, with statistics or without", async () => {
  const { as, db, measure, service } = await start();
  const order = service.model.resources.get("order");
  const copies = order.fields.get("copies");
  const sql = () =>
    service.engine.database.readerFor({ tenant: "acme", deadline: performance.now() + 20_000 });
  const is = (field, value): Condition => ({ op: "eq", field, value });
  const searches: [Condition, number][] = [
    [{ op: "and", of: [is("kind", "a"), is("to", "a0")] }, 3],
    [{ op: "and", of: [is("kind", "a"), { op: "gt", field: "amount", value: 5000 }] }, 1],
    [{ op: "and", of: [is("kind", "c"), { op: "ne", field: "id", value: "o7" }] }, 2],
    [{ op: "or", of: [is("kind", "c"), is("code", "rare-1")] }, 4],
    [pointingTo(copies, "account", ["a0", "a9"]), 3],
    [pointingTo(copies, "account", ["a9"]), 0],
    [pointingTo(order.fields.get("to"), "account", ["a0"]), 6],
    [{ op: "in", field: "id", values: ["o5", "o9999", ...Array.from({ length: 90 }, (_, n) => `x${n}`)] }, 2],
  ];
  // The second time, another filter keeps a list from going by what won the first.
  for (const more of onPostgres ? ["", "&created_at[lt]=2100-01-01"] : [""]) {
    for (const [name, role, subject, filters, count] of [...SKEWED_LISTS, ...MORE_SKEWED_LISTS]) {
      const api = await as({ subject, roles: [role] });
      const { result, visits } = await measure(() => api.get(`/v1/orders?${filters}${more}`));
      expect(result.body.data, name).toHaveLength(count);
      expect(visits, name).toBeGreaterThan(count - 1);
      expect(visits, name).toBeLessThan(ROWS / 10);
      const { next_cursor: cursor } = result.body;
      if (!cursor) continue;
      const next = await measure(() => api.get(`/v1/orders?${filters}${more}&cursor=${cursor}`));
      expect([next.result.status, next.visits < ROWS / 10], `${name}, next page`).toEqual([200, true]);
    }
    for (const [where, count] of searches) {
      const found = await measure(() =>
        findRecords({ sql: sql(), tenant: "acme", meter: UNMETERED }, order, where, 10),
      );
      const total = await measure(() => countMatches(sql(), order, "acme", where));
      expect([found.result.length, total.result], JSON.stringify(where)).toEqual([count, count]);
      expect(found.visits + total.visits, JSON.stringify(where)).toBeLessThan(200);
    }
    if (onPostgres) await runSql(db, "ANALYZE");
  }
});

test("a list that one index serves takes one statement, and a declared index is such", async () => {
  const declared = "    indexes: [[to, kind, amount]]\n    children:";
  const { as, measure } = await start(SKEWED.replace("    children:", declared), 2000);
  const api = await as({ roles: ["admin"] });
  for (const filters of ["", "to=a1", "kind=b", "sort=amount", "copies=a1", "to=a1&kind=b&sort=-amount"]) {
    const { result, statements, visits } = await measure(() => api.get(`/v1/orders?${filters}`));
    expect([result.body.data.length, statements], filters).toEqual([20, 1]);
    expect(visits, filters).toBeLessThan(50);
  }
});

test("a page deep among records that tie costs no more than the first", async () => {
  const { db, measure, service } = await start(SKEWED, 2000);
  await runSql(db, 'UPDATE "order" SET amount = 5');
  const sql = service.engine.database.readerFor({ tenant: "acme", deadline: performance.now() + 20_000 });
  const order = { field: "amount", descending: true };
  const options = { selected: "id", observe() {} };
  for (const where of [true, { op: "lt", field: "amount", value: 9 }] as const) {
    for (const side of ["after", "before"]) {
      const page = { where, order, limit: 20, [side]: { value: 5, seq: 1300 } };
      const { result, visits } = await measure(() =>
        listRows(sql, service.model.resources.get("order"), "acme", page, options),
      );
      expect([result.length, visits < 50], side).toEqual([20, true]);
    }
  }
});
