import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { sealSecrets } from "../../src/data/transfer/seal.js";
import { freshDatabase, runSql } from "../support/database.js";
import { serve } from "../support/service.js";
import { exportShop, SHOP, shopCommand } from "../support/transfer.js";

const [OLD, NEW] = ["the old key that is long enough to pass", "the new key that is long enough to pass"];
const PIN = "pin-😀-4711";
const HOOK = { url: "http://127.0.0.1:9/never-called", events: ["*"] };

async function stored(db) {
  const tables = ["item", "nf_webhook", "nf_replay", "nf_event"];
  return JSON.stringify(await Promise.all(tables.map((table) => runSql(db, `SELECT * FROM ${table}`))));
}

async function storeSecrets({ api }) {
  const item = await api.create("/items", { pin: PIN });
  const { body } = await api.post("/webhooks", HOOK, { "idempotency-key": "k" });
  return { item, secret: body.secret };
}

test("with a key, no secret is stored or exported in the clear, and all can be read again", async () => {
  const served = await serve(SHOP, { encryptionKeys: [OLD] });
  const { item, secret } = await storeSecrets(served);
  const file = await exportShop(served.db, [], { NINEFOLD_ENCRYPTION_KEY: OLD });
  for (const text of [await stored(served.db), readFileSync(file, "utf8")])
    for (const hidden of [PIN, secret, OLD]) expect(text).not.toContain(hidden);
  expect((await served.api.post("/webhooks", HOOK, { "idempotency-key": "k" })).body.secret).toBe(secret);
  expect((await served.api.post(`/items/${item.id}/check`)).body.pin_seen).toBe(PIN);
  expect((await shopCommand("load", await freshDatabase(), ["-i", file])).stderr).toContain("KEY is not set");
});

test("a missing, wrong or short key is refused at start", async () => {
  const { db } = await serve(SHOP, { encryptionKeys: [OLD] });
  await expect(serve(SHOP, { db })).rejects.toThrow("NINEFOLD_ENCRYPTION_KEY is not set");
  await expect(serve(SHOP, { db, encryptionKeys: [NEW] })).rejects.toThrow("does not hold that key");
  await expect(serve(SHOP, { db, encryptionKeys: ["short"] })).rejects.toThrow("needs at least 32");
  await serve(SHOP, { db, encryptionKeys: [OLD] });
});

test("seal encrypts what was stored without a key, and frees an old key", async () => {
  const clear = await serve(SHOP);
  const { db } = clear;
  const { item, secret } = await storeSecrets(clear);
  await clear.stop();
  expect(await stored(db)).toContain(PIN);
  expect((await shopCommand("seal", db, [], { NINEFOLD_ENCRYPTION_KEY: OLD })).stderr).toContain(
    "Sealed 3 secrets",
  );
  for (const hidden of [PIN, secret]) expect(await stored(db)).not.toContain(hidden);

  const { service } = await serve(SHOP, { db, encryptionKeys: [NEW, OLD] });
  await expect(serve(SHOP, { db, encryptionKeys: [NEW] })).rejects.toThrow("does not hold that key");
  expect(await sealSecrets(service.engine.database, service.model)).toBe(3);
  const { api } = await serve(SHOP, { db, encryptionKeys: [NEW] });
  expect((await api.post(`/items/${item.id}/check`)).body.pin_seen).toBe(PIN);
});

test("text that only looks sealed comes back as it was sent", async () => {
  const { api } = await serve(SHOP);
  for (const pin of [`$nf$1$0123456789ab$${"A".repeat(40)}`, "$nf$0$x", ""]) {
    const { id } = await api.create("/items", { pin });
    expect((await api.post(`/items/${id}/check`)).body.pin_seen).toBe(pin);
  }
});

test("a secret that was tampered with is a fault, never a wrong value", async () => {
  const { api, db, faults } = await serve(SHOP, { encryptionKeys: [OLD] });
  const { id } = await api.create("/items", { pin: PIN });
  await runSql(db, "UPDATE item SET pin = pin || 'AAAA'");
  expect((await api.post(`/items/${id}/check`)).status).toBe(500);
  expect(faults().join()).toContain("is damaged");
});
