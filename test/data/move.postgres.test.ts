import { randomBytes } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { sealSecrets } from "../../src/data/transfer/seal.js";
import { client } from "../support/client.js";
import { freshPostgres, freshSqlite, runSql } from "../support/database.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto, moveShop, SHOP } from "../support/transfer.js";

const KEY = "a key for tests that is long enough to pass";
const FIRST = { name: "first", price: "1.50", pin: "4711" };
const ONCE = { "idempotency-key": "once" };

/** Every page of every list and every record, byte for byte. */
async function readAll(api) {
  const seen: unknown[] = [];
  for (const list of [
    "/items?",
    "/items?sort=price&",
    "/tickets?expand=item&",
    "/events?",
    "/webhooks?",
    "/deliveries?",
  ]) {
    for (let cursor: string | undefined = ""; cursor !== undefined;) {
      const { status, text, body } = await api.get(`${list}limit=7${cursor}`);
      expect(status, text).toBe(200);
      seen.push(text);
      cursor = body.has_more ? `&cursor=${body.next_cursor}` : undefined;
    }
  }
  for (const { id } of await api.all("/items")) {
    const { text, headers } = await api.get(`/items/${id}`);
    seen.push(text, headers.get("etag"));
  }
  const { status, text, headers } = await api.post("/items", FIRST, ONCE);
  return [...seen, status, text, headers.get("idempotent-replayed")];
}

test("SQLite to PostgreSQL and back changes no reply, and keys, timers and deliveries go on", async () => {
  let status = 500;
  const hook = await receiver(() => status);
  const options = { encryptionKeys: [KEY] };
  const origin = await serve(SHOP, { ...options, db: freshSqlite() });
  const { secret } = await origin.service.keys.create({ tenant: "acme" });
  const connect = ({ url }) => client(url, { authorization: `Bearer ${secret}` });
  const api = connect(origin);
  const first = (await api.post("/items", FIRST, ONCE)).body;
  const items = await Promise.all(
    Array.from({ length: 30 }, (_, n) =>
      api.create("/items", {
        name: `Москва 😀 "${n}"\n\u2028\\`,
        price: n % 5 === 0 ? undefined : `${(n % 4) - 2}.10`,
        weight: [0.1 + 0.2, 1e300, 5e-324, 3][n % 4],
        stock: Number.MAX_SAFE_INTEGER - n,
        fragile: n % 2 === 0,
        tags: ["a", ""],
        extra: { z: null, a: [1.5] },
      }),
    ),
  );
  await api.patch(`/items/${items[3].id}`, { stock: 0 });
  await api.delete(`/items/${items[4].id}`);
  await api.create("/tickets", { item: first.id });
  const gone = await api.create("/tickets");
  await api.delete(`/tickets/${gone.id}`);
  const webhook = await api.create("/webhooks", { url: hook.url, events: ["*"] });
  await api.create("/items", { name: "undelivered" });
  await expect.poll(() => origin.observed.some(({ kind }) => kind === "delivery")).toBe(true);
  const before = await readAll(api);
  expect(before.at(-1)).toBe("true");
  await origin.stop();

  const env = { NINEFOLD_ENCRYPTION_KEY: KEY };
  const [middle, back] = [await freshPostgres(), freshSqlite()];
  await moveShop(origin.db, middle, [], env);
  await moveShop(middle, back, [], env);

  status = 200;
  for (const db of [middle, back]) {
    const moved = await serve(SHOP, { ...options, db });
    const there = connect(moved);
    expect(await readAll(there)).toEqual(before);
    expect((await there.post(`/items/${first.id}/check`)).body.pin_seen).toBe("4711");
    expect((await there.create("/tickets")).id).toBe(gone.id + 1);

    hook.requests.length = 0;
    moved.clock.advance(2 * 3_600_000);
    await expect.poll(async () => (await there.get(`/items/${items[0].id}`)).body.status).toBe("stale");
    await expect.poll(() => hook.events().map(({ data }) => data.name)).toEqual(["undelivered"]);
    for (const { body, headers } of hook.requests) new Webhook(webhook.secret).verify(body, headers);
    const added = await there.create("/items");
    expect((await there.get("/events?limit=1")).body.data[0].data.id).toBe(added.id);
    expect(moved.faults()).toEqual([]);
    await moved.stop();
  }
}, 120_000);

const LONG_NAME = "名".repeat(30);
const AWKWARD = `ninefold: 1
auth: none
resources:
  xmax:
    history: true
    fields:
      xmin: { type: decimal, scale: 2, sort: true }
      ctid: { type: string, writeOnly: true }
      ${LONG_NAME}: { type: decimal, scale: 1 }
      book: { type: string }
      number: { type: integer, counter: { per: book } }
endpoints:
  routes: { POST /boxes: xmax.create, GET /boxes: xmax.list, "DELETE /boxes/{id}": xmax.delete }`;

test("names that PostgreSQL stores otherwise, and counts per long text, move both ways", async () => {
  const book = randomBytes(3000).toString("hex");
  let source = await serve(AWKWARD, { db: freshSqlite() });
  // As earlier releases stored it.
  await runSql(source.db, `INSERT INTO nf_counter VALUES ('default', 'xmax', 'number', '["${book}"]', 7)`);
  await source.api.create("/boxes", { xmin: "2.00", ctid: "secret", [LONG_NAME]: "1.5" });
  for (const [index, db] of [await freshPostgres(), freshSqlite()].entries()) {
    await loadInto(db, source.service.model, await exportOf(source));
    const target = await serve(AWKWARD, { db });
    expect(await target.api.all("/boxes?sort=xmin")).toEqual(await source.api.all("/boxes?sort=xmin"));
    const { id, number } = await target.api.create("/boxes", { book });
    expect(number).toBe(8 + index);
    await target.api.delete(`/boxes/${id}`);
    source = target;
  }
});

test("seal finds secrets under names that PostgreSQL stores otherwise", async () => {
  const { api, db, stop } = await serve(AWKWARD);
  await api.create("/boxes", { ctid: "in the clear" });
  await stop();
  const { engine, model } = (await serve(AWKWARD, { db, encryptionKeys: [KEY] })).service;
  expect(await sealSecrets(engine.database, model)).toBe(1);
  expect(JSON.stringify(await runSql(db, "SELECT * FROM nf_xmax"))).not.toContain("in the clear");
});
