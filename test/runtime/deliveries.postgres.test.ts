import { expect, test } from "vitest";
import { changeLeases, enqueueDelivery, failDelivery, leaseDue, listDue } from "../../src/store/outbox.js";
import { runSql } from "../support/database.js";
import { receiver } from "../support/receiver.js";
import { serveOpen } from "../support/service.js";
import { openStream } from "../support/stream.js";

const SPEC = "resources: { note: {} }\nevents: { types: { made: note.create }, webhooks: { timeout: 1h } }";

test("two nodes send each delivery once, and a stream on one sees the commits of both in order", async () => {
  const hooks = await receiver();
  const one = await serveOpen(SPEC);
  const two = await serveOpen(SPEC, { db: one.db });
  await one.api.create("/webhooks", { url: hooks.url, events: ["*"] });
  const stream = await openStream(`${two.url}/events`);
  await Promise.all(Array.from({ length: 100 }, (_, index) => (index % 2 ? one : two).api.create("/notes")));
  await expect.poll(() => one.api.all("/deliveries?status=pending")).toEqual([]);
  const ids: string[] = (await one.api.all("/events?sort=created_at")).map(({ id }) => id);
  expect(
    hooks
      .events()
      .map(({ id }): string => id)
      .toSorted(),
  ).toEqual(ids.toSorted());
  await expect.poll(() => stream.events().map(({ id }) => id)).toEqual(ids);
  expect([...one.faults(), ...two.faults()]).toEqual([]);
});

test("a lease is renewed while its node sends, and taken over once it has run out", async () => {
  const hooks = await receiver(() => (hooks.requests.length > 1 ? 200 : undefined));
  const one = await serveOpen(SPEC);
  await one.api.create("/webhooks", { url: hooks.url, events: ["*"] });
  await one.api.create("/notes");
  await expect.poll(() => hooks.requests.length).toBe(1);
  const { reader } = one.service.engine.database;
  const leasedUntil = async () => Number((await reader.rows("SELECT leased_until FROM nf_outbox"))[0][0]);
  const first = await leasedUntil();
  const two = await serveOpen(SPEC, { db: one.db });
  await expect.poll(leasedUntil).toBeGreaterThan(first);
  expect(hooks.requests).toHaveLength(1);
  await two.stop();
  await one.stop();
  // As a node that has died leaves it.
  const until = Date.now() + 1500;
  await runSql(one.db, `UPDATE nf_outbox SET leased_by = 'dead', leased_until = ${until}`);
  const { api } = await serveOpen(SPEC, { db: one.db });
  await expect.poll(() => api.all("/deliveries")).toMatchObject([{ status: "delivered" }]);
  expect(Date.parse((await api.all("/deliveries"))[0].attempts[0].at)).toBeGreaterThanOrEqual(until);
});

test("a renewal neither waits for a failure that is being stored, nor puts off its retry", async () => {
  const { database } = (await serveOpen("resources: { note: {} }")).service.engine;
  const [lane, ids] = [{ tenant: "acme", name: "hook" }, ["failed", "sending"]];
  const renew = () => database.write((sql) => changeLeases(sql, "acme", ids, "node", "renew"), "leases");
  await database.write(async (sql) => {
    for (const id of ids) await enqueueDelivery(sql, lane, id, 1);
    await leaseDue(sql, lane, 1, 2, "node");
  }, "acme");
  await database.write(async (sql) => {
    await failDelivery(sql, "acme", "failed", 2);
    // Once this is answered, the failure holds its row.
    await listDue(sql, lane, 2, 2);
    await renew();
  }, "acme");
  await renew();
  expect(await listDue(database.reader, lane, 2, 2)).toEqual([{ id: "failed", failures: 1, runAt: 2 }]);
});
