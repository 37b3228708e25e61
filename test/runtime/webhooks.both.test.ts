import { expect, test } from "vitest";
import { AddressGuard } from "../../src/index.js";
import { expectViolations } from "../support/client.js";
import { example } from "../support/files.js";
import { serveOrders } from "../support/orders.js";
import { receiver } from "../support/receiver.js";
import { serve, serveOpen } from "../support/service.js";

const outcomesOf = (observed) =>
  observed.filter(({ kind }) => kind === "delivery").map(({ outcome }) => outcome);

test("a delivery is retried after each gap with the same id, follows no redirect, and is then given up", async () => {
  const hooks = await receiver((_, response) => {
    if (hooks.requests.length > 1) response.writeHead(307, { location: "/elsewhere" }).end();
    return undefined;
  });
  const { api, observed } = await serveOpen(`
resources: { note: {} }
events:
  types: { made: note.create, gone: note.delete }
  webhooks: { retries: [10ms, 10ms], timeout: 1s }`);
  await api.create("/webhooks", { url: hooks.url, events: ["made"] });
  await api.delete(`/notes/${(await api.create("/notes")).id}`);
  await expect.poll(() => outcomesOf(observed)).toEqual(["retrying", "retrying", "failed"]);
  const [made] = await api.all("/events?type=made");
  expect(hooks.requests.map(({ url, headers }) => `${url} ${headers["webhook-id"]}`)).toEqual(
    Array(3).fill(`/hook ${made.id}`),
  );
});

test("only the reply to create shows the secret, and unknown types are refused", async () => {
  const { api } = await serveOrders();
  const { url } = await receiver();
  const { secret } = await api.create("/v1/webhooks", { url, events: ["order.paid"] });
  expect(secret).toMatch(/^whsec_[A-Za-z0-9+/]{43}=$/);
  expect((await api.get("/v1/webhooks")).text).not.toContain("secret");
  expectViolations(
    await api.post("/v1/webhooks", { url: "ftp://127.0.0.1/", events: ["order.lost"] }),
    "/url format",
    "/events/0 enum",
  );
});

test("the guard refuses every address that is not public", () => {
  const guard = new AddressGuard(["10.1.0.0/16"]);
  const refused =
    "127.0.0.1 0.0.0.0 10.2.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 ::1 :: fe80::1 fd00::1 ::ffff:127.0.0.1 64:ff9b::7f00:1 2002:7f00:1::";
  expect(refused.split(" ").filter((address) => guard.allowsAddress(address))).toEqual([]);
  expect(["8.8.8.8", "2606:4700::1", "10.1.2.3"].filter((address) => !guard.allowsAddress(address))).toEqual(
    [],
  );
});

test("addresses are checked at creation and again at every connection", async () => {
  const hooks = await receiver();
  const before = await serveOrders();
  const urls = [hooks.url, `http://localhost:${hooks.port}/`, `http://2130706433:${hooks.port}/`];
  for (const url of urls) await before.api.create("/v1/webhooks", { url, events: ["*"] });
  await before.stop();
  const { api, observed } = await serve(example("orders"), { db: before.db, webhookNetworks: [] });
  for (const url of urls)
    expectViolations(await api.post("/v1/webhooks", { url, events: ["*"] }), "/url address");
  await api.create("/v1/orders", { customer: before.customer.id, amount: 1 });
  await expect.poll(() => outcomesOf(observed).slice(0, 3)).toEqual(["retrying", "retrying", "retrying"]);
  expect(hooks.requests).toEqual([]);
});
