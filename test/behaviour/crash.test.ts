import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { freshDatabase } from "../support/database.js";
import { examplePath } from "../support/files.js";
import { createKey, startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";

test("after kill -9 under writes, every acknowledged write is there once, with its event and its webhook", async () => {
  const [spec, db, hooks] = [examplePath("orders"), await freshDatabase(), await receiver()];
  const headers = { authorization: `Bearer ${await createKey(spec, db)}` };
  const start = () => startServer(["serve", spec, "--db", db, "--allow-webhook-net", "127.0.0.0/8"]);
  let server = await start();
  const customer = await client(server.url, headers).create("/v1/customers", { email: "a@example.com" });
  await client(server.url, headers).create("/v1/webhooks", { url: hooks.url, events: ["*"] });

  const acknowledged: string[] = [];
  let sent = 0;
  for (const goal of [100, 200, 300]) {
    const { url, stop } = server;
    const write = async () => {
      while (sent < 5000) {
        const reply = await client(url, headers)
          .post("/v1/orders", { customer: customer.id, amount: ++sent })
          .catch(() => undefined);
        if (reply?.status !== 201) return;
        if (acknowledged.push(reply.body.id) === goal) void stop("SIGKILL");
      }
    };
    await Promise.all(Array.from({ length: 16 }, write));
    server = await start();
  }

  const api = client(server.url, headers);
  const orders = await api.all("/v1/orders?limit=100");
  const stored: string[] = orders.map(({ id }) => id).toSorted((a, b) => a.localeCompare(b));
  expect(acknowledged.length).toBeGreaterThanOrEqual(300);
  expect(acknowledged.filter((id) => !stored.includes(id))).toEqual([]);
  expect(new Set(orders.map(({ amount }) => amount)).size).toBe(orders.length);
  const announced = (await api.all("/v1/events?limit=100")).map(({ data }) => data.id);
  expect(announced.toSorted((a, b) => a.localeCompare(b))).toEqual(stored);
  await expect
    .poll(() => new Set(hooks.events().map(({ data }) => data.id)), { timeout: 45_000 })
    .toEqual(new Set(stored));
}, 120_000);
