// What a release's backup, export and pg_dump wrote must open whole. test/fixtures/release/make.ts keeps it.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { Webhook } from "standardwebhooks";
import { describe, expect, test } from "vitest";
import { PASSWORD } from "../support/accounts.js";
import { expectError } from "../support/client.js";
import { freshDatabase, onPostgres } from "../support/database.js";
import { ROOT } from "../support/files.js";
import { findPostgres } from "../support/postgres.js";
import { receiver } from "../support/receiver.js";
import { compile, serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const DAY = 86_400_000;
const FOLDER = join(ROOT, "test/fixtures/release");

describe.each(readdirSync(FOLDER).filter((name) => /^\d/.test(name)))("release %s", (release) => {
  const read = (name) => gunzipSync(readFileSync(join(FOLDER, release, `${name}.gz`)));
  const spec = readFileSync(join(FOLDER, release, "service.yaml"), "utf8");
  const seenOn = (origin) => JSON.parse(read(`${origin}-seen.json`).toString());

  async function open(db, seen, text = spec) {
    const clock = { time: seen.now, now: () => clock.time, ahead: () => ["acme"] };
    return serve(text, { db, clock, encryptionKeys: [seen.encryptionKey] });
  }

  /** It answers as the release did, and goes on where that stopped. */
  async function expectWhole(db, seen, tenants = ["other", "acme"], text = spec) {
    const { anonymous, clock, faults, service } = await open(db, seen, text);
    expectError(await anonymous.get("/invoices", { "x-key": seen.revokedKey }), 401, "unauthenticated");
    for (const { key, pages, reply, etag } of tenants.map((tenant) => seen.tenants[tenant])) {
      const api = anonymous.with({ "x-key": key });
      for (const [path, page] of Object.entries(pages))
        expect((await api.get(path)).body, path).toEqual(page);
      const replay = await api.post("/invoices", seen.request, { "idempotency-key": "first" });
      expect([replay.headers.get("idempotent-replayed"), replay.body]).toEqual(["true", reply]);
      expect((await api.patch("/accounts/bob", { proof: "1234" }, { "if-match": etag })).status).toBe(200);
      expectError(await api.post("/accounts", { id: "new", email: "a@example.com" }), 409, "already_exists");
      const next = await api.create("/invoices", { account: "bob", total: "1.00", book: seen.book });
      expect(next).toMatchObject({ id: "INV-0005", number: 4 });
    }
    expect(await service.keys.list("acme")).toContainEqual(
      expect.objectContaining({ endsAt: expect.toSatisfy((time) => time > seen.now) }),
    );
    const { key, webhook } = seen.tenants.acme;
    const [api, hook] = [anonymous.with({ "x-key": key }), await receiver()];
    expect((await api.patch(`/webhooks/${webhook.id}`, { url: hook.url })).status).toBe(200);
    clock.time += 2 * DAY;
    await expect.poll(() => hook.requests.length).toBe(1);
    const [{ body, headers }] = hook.requests;
    expect(new Webhook(webhook.secret).verify(body, headers)).toMatchObject({ data: { id: "INV-0002" } });
    clock.time += 6 * DAY;
    await expect.poll(async () => (await api.get("/invoices/INV-0001")).body.status).toBe("overdue");
    expect(faults()).toEqual([]);
  }

  async function restore() {
    const db = await freshDatabase();
    if (onPostgres)
      execFileSync(join(findPostgres()!, "psql"), ["-qX", "-v", "ON_ERROR_STOP=1", db], {
        input: read("postgres.sql"),
      });
    else writeFileSync(db, read("sqlite.db"));
    return { db, seen: seenOn(onPostgres ? "postgres" : "sqlite") };
  }

  test("its database takes accounts and own keys", async () => {
    const { db, seen } = await restore();
    const next = spec
      .replace("  schemes:\n", "$&    people: { type: account, tenant: acme, verify: optional }\n")
      .replace('allow: { "*": true,', "$& $$key.*: true,");
    const { anonymous, stop } = await open(db, seen, next);
    const { token } = await anonymous.create("/auth/signup", { email: "a@example.com", password: PASSWORD });
    const { secret } = await anonymous.with({ authorization: `Bearer ${token}` }).create("/auth/keys");
    expect((await anonymous.get("/accounts/bob", { "x-key": secret })).body.id).toBe("bob");
    await stop();
    await expectWhole(db, seen, undefined, next);
  });

  test("its backup or dump is restored whole, and so is an export of that", async () => {
    const [{ db, seen }, copy] = [await restore(), await freshDatabase()];
    const restored = await open(db, seen);
    const text = await exportOf(restored);
    await restored.stop();
    await loadInto(copy, compile(spec), text, {}, [seen.encryptionKey]);
    await expectWhole(db, seen);
    await expectWhole(copy, seen);
  });

  test.each([
    ["sqlite", "", ["other", "acme"]],
    ["postgres", "", ["other", "acme"]],
    [onPostgres ? "sqlite" : "postgres", "-acme", ["acme"]],
  ])("its export %s%s loads whole", async (origin, part, tenants) => {
    const [db, seen] = [await freshDatabase(), seenOn(origin)];
    await loadInto(db, compile(spec), read(`${origin}${part}.jsonl`), {}, [seen.encryptionKey]);
    await expectWhole(db, seen, tenants);
  });
});
