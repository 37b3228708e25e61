// Every release must open the databases that earlier ones wrote. test/fixtures/storage/make.ts keeps them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite from "better-sqlite3";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { STORAGE_FORMAT, upgradeFormat } from "../../src/store/format.js";
import { openDatabase } from "../../src/store/open.js";
import { expectError } from "../support/client.js";
import { freshDatabase, onPostgres, runSql } from "../support/database.js";
import { ROOT } from "../support/files.js";
import { itemSpec, refusalOf } from "../support/migration.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

const DAY = 86_400_000;
const FORMATS = Array.from({ length: STORAGE_FORMAT }, (_, index) => index + 1);

async function restore(format) {
  const read = (name) => readFileSync(join(ROOT, "test/fixtures/storage", String(format), name), "utf8");
  const name = onPostgres ? "postgres" : "sqlite";
  const db = await freshDatabase();
  if (onPostgres) await runSql(db, read("postgres.sql"));
  else new Sqlite(db).exec(read("sqlite.sql")).close();
  const kept = JSON.parse(read(`${name}.json`));
  const clock = { time: kept.now, now: () => clock.time, ahead: () => ["acme"] };
  return { kept, spec: read("service.yaml"), options: { db, clock, encryptionKeys: [kept.encryptionKey] } };
}

test.each(FORMATS)("a kept database of format %i goes on where it stopped", async (format) => {
  const { kept, spec, options } = await restore(format);
  const { anonymous, faults } = await serve(spec, options);
  const api = anonymous.with({ "x-key": kept.key });
  expect(await runSql(options.db, "SELECT nf_tenant FROM nf_tenant")).toEqual([{ nf_tenant: "acme" }]);
  expectError(await anonymous.get("/invoices", { "x-key": kept.revokedKey }), 401, "unauthenticated");
  expect(await api.all("/invoices?sort=total")).toEqual(kept.invoices);
  expect(await api.all("/events")).toEqual(kept.events);
  const replay = await api.post("/invoices", kept.request, { "idempotency-key": "first" });
  expect([replay.headers.get("idempotent-replayed"), replay.body]).toEqual(["true", kept.reply]);
  expectError(await api.post("/accounts", { email: kept.account.email }), 409, "already_exists");
  expect((await api.patch(`/accounts/${kept.account.id}`, { proof: "1234" })).status).toBe(200);

  const hook = await receiver();
  expect((await api.patch(`/webhooks/${kept.webhook.id}`, { url: hook.url })).status).toBe(200);
  options.clock.time += 2 * DAY;
  await expect.poll(() => hook.requests.length).toBe(1);
  const [{ body, headers }] = hook.requests;
  expect(new Webhook(kept.webhook.secret).verify(body, headers)).toEqual(kept.events[0]);
  options.clock.time += 6 * DAY;
  await expect.poll(async () => (await api.get(`/invoices/${kept.reply.id}`)).body.status).toBe("overdue");
  expect((await api.create("/invoices", { account: kept.account.id })).number).toBe(3);
  expect(faults()).toEqual([]);
});

test.each(FORMATS)(
  "a kept database of format %i ends up with the tables of a new one, and migrates",
  async (format) => {
    const { kept, spec, options } = await restore(format);
    const edited = spec.replace(
      "total: { type: decimal, scale: 2,",
      "sum: { was: total, type: decimal, scale: 3,",
    );
    const [old, fresh] = [await serve(edited, options), await serve(edited)];
    expect((await old.api.get(`/invoices/${kept.reply.id}`)).body.sum).toBe("-10.500");
    const layout = onPostgres
      ? `SELECT concat_ws(' ', table_name, column_name, data_type) FROM information_schema.columns WHERE table_schema = 'public'
       UNION SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1`
      : `SELECT s.name || ' ' || c.name || ' ' || c.type FROM sqlite_schema s, pragma_table_info(s.name) c
       UNION SELECT sql FROM sqlite_schema WHERE type = 'index' ORDER BY 1`;
    expect(
      await runSql(old.db, layout),
      "A change to what is stored needs an upgrade in store/format.ts.",
    ).toEqual(await runSql(fresh.db, layout));
  },
);

test("upgrades run once, wholly or not at all, and shut out the earlier release", async () => {
  const spec = itemSpec("n: { type: integer }");
  const { api, db } = await serve(spec);
  const database = await openDatabase(db, "shop");
  onTestFinished(() => database.close());
  const addColumn = (sql) => sql.send("ALTER TABLE nf_timer ADD COLUMN later TEXT");
  const upgrades = [...FORMATS.slice(1).map(() => () => Promise.reject(new Error("ran again"))), addColumn];
  await expect(upgradeFormat(database, false, upgrades)).rejects.toThrow("an earlier release");
  await expect(
    upgradeFormat(database, true, [...upgrades, () => Promise.reject(new Error("cut short"))]),
  ).rejects.toThrow("cut short");
  await api.create("/items");

  await Promise.all([upgradeFormat(database, true, upgrades), upgradeFormat(database, true, upgrades)]);
  expect(await runSql(db, "SELECT later FROM nf_timer")).toEqual([]);
  expectError(await api.post("/items", {}), 503, "unavailable");
  expect(await refusalOf(spec, db)).toContain("a newer release");
});
