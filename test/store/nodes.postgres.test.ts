import { expect, test } from "vitest";
import { freshPostgres, runSql } from "../support/database.js";
import { example } from "../support/files.js";
import { serveNodes, tally, times } from "../support/nodes.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

test("eight nodes start at once on an empty database", async () => {
  const db = await freshPostgres();
  const nodes = await times(8, () => serve(example("orders"), { db }));
  await times(8, (index) => nodes[index].api.create("/v1/customers", { email: `${index}@example.com` }));
  for (const { api } of nodes) expect(await api.all("/v1/customers")).toHaveLength(8);
});

test("a key that one node revokes stops working on the other", async () => {
  const { nodes, clients, key } = await serveNodes(example("orders"));
  expect((await clients[1].get("/v1/orders")).status).toBe(200);
  await nodes[0].service.keys.revoke(key!.id);
  // Waits out the promised time: however slow the machine, the next request comes later than that.
  await new Promise((resolve) => setTimeout(resolve, 2000));
  expect((await clients[1].get("/v1/orders")).status).toBe(401);
});

test("each timer fires once and each event is sent once, though both nodes look for them", async () => {
  const [{ api, clock, faults }, hooks] = [await serveNodes(example("orders")), await receiver()];
  await api.create("/v1/webhooks", { url: hooks.url, events: ["order.closed"] });
  const customer = await api.create("/v1/customers", { email: "a@example.com" });
  await times(60, () => api.create("/v1/orders", { customer: customer.id, amount: 1 }));
  clock.advance(31 * 60_000);
  await expect.poll(() => new Set(hooks.events().map(({ data }) => data.id)).size).toBe(60);
  expect(await api.all("/v1/events?type=order.closed")).toHaveLength(60);
  expect(hooks.requests).toHaveLength(60);
  expect(faults()).toEqual([]);
});

test("services in two schemas of one database keep apart", async () => {
  const db = await freshPostgres();
  const [a, b] = await times(2, async (index) => {
    await runSql(db, `CREATE SCHEMA s${index}`);
    const spec = `ninefold: 1\nservice: { name: s${index} }\nauth: none\nresources: { note: {} }`;
    return serve(spec, { db: `${db}?options=-csearch_path%3Ds${index}&connections=2` });
  });
  expect(tally(await times(20, () => a.api.post("/notes", {})))).toEqual({ 201: 20 });
  expect(await b.api.all("/notes")).toEqual([]);
});
