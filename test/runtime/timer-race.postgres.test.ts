import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { runSql } from "../support/database.js";
import { serveOpen } from "../support/service.js";

const SPEC = `
resources:
  member: { fields: { price: { type: integer, required: true } } }
  invoice: { fields: { amount: { type: integer, minimum: 1 } } }
states:
  member:
    status:
      values: [trial, billed, canceled]
      initial: trial
      transitions:
        bill: { from: trial, to: billed, after: 1h, effects: [{ create: invoice, set: { amount: =self.price } }] }
        cancel: { from: [trial, billed], to: canceled }
`;

test("a write tries a mended timer though another node is just noting its earlier failure", async () => {
  let now = Date.parse("2100-01-01T00:00:00Z");
  const { api, db } = await serveOpen(SPEC, { clock: { now: () => now, ahead: () => [] } });
  const path = `/members/${(await api.create("/members", { price: 0 })).id}`;
  now += 7_200_000;
  await api.patch(path, { price: 5 });

  const other = new pg.Client(db);
  await other.connect();
  onTestFinished(() => other.end());
  await other.query("BEGIN; UPDATE nf_timer SET attempts = attempts + 1");
  const canceling = api.post(`${path}/cancel`);
  const waiting =
    "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
  await expect.poll(() => runSql(db, waiting)).toHaveLength(1);
  await other.query("COMMIT");

  expect((await canceling).body.status).toBe("canceled");
  expect(await api.all("/invoices")).toMatchObject([{ amount: 5 }]);
});
