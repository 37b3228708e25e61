import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { listTenantTables } from "../../src/store/catalogue.js";
import { client, expectError } from "../support/client.js";
import { example } from "../support/files.js";
import { openSandbox } from "../support/sandbox.js";
import { compile } from "../support/service.js";

const ORDERS = example("orders");
const MINUTE = 60_000;

const LAMPS = `
ninefold: 1
service: { name: lamps }
auth: none
resources:
  lamp: { fields: { name: { type: string } } }
states:
  lamp:
    status:
      values: [lit, dark]
      initial: lit
      transitions:
        dim: { from: lit, to: dark, after: 10m }
        light: { from: dark, to: lit, after: 5m }
events:
  types: { lamp.dimmed: lamp.dim, lamp.lit: lamp.light }
`;

async function countRows({ service }, tenant) {
  const { reader } = service.engine.database;
  const counts = {};
  for (const { name } of await listTenantTables(reader)) {
    const [[count]] = await reader.rows(`SELECT count(*) FROM "${name}" WHERE nf_tenant = ?`, [tenant]);
    if (count > 0) counts[name] = count;
  }
  return counts;
}

test("50 tests at once, each with its own tenant and clock, do not disturb each other", async () => {
  const { tenant, faults } = await openSandbox();
  const one = async (index) => {
    const own = await tenant();
    await own.api.create("/v1/webhooks", { url: own.inboxUrl, events: ["order.closed"] });
    const order = await own.order({ amount: index + 1 });
    const expires = index % 2 === 0;
    const minutes = expires ? 31 + index : 1 + (index % 20);
    if (index % 5 === 0) await own.addFault({ operation: "order.list", error: "unavailable" });
    const before = Date.now();
    const ahead = (await own.advance(`${minutes}m`)).getTime() - minutes * MINUTE;
    expect([ahead >= before, ahead <= Date.now()]).toEqual([true, true]);
    if (index % 5 === 0) expectError(await own.api.get("/v1/orders"), 503, "unavailable");
    expect(await own.api.all("/v1/orders")).toMatchObject([
      { id: order.id, amount: index + 1, status: expires ? "expired" : "pending" },
    ]);
    if (expires) await own.waitForWebhook({ timeout: 20_000 });
    const caught = (await own.inbox()).map(({ body }: any) => JSON.parse(body).data.id);
    expect(caught).toEqual(expires ? [order.id] : []);
    if (index % 3 === 0) await own.delete();
    if (index % 3 === 1) await own.reset();
  };
  await Promise.all(Array.from({ length: 50 }, (_, index) => one(index)));
  expect(faults()).toEqual([]);
});

test("an advance fires timers in order, each at its own time, with those that they set", async () => {
  const lamps = await (await openSandbox(LAMPS)).tenant();
  const a = await lamps.api.create("/lamps", { name: "a" });
  await lamps.advance("2m");
  const b = await lamps.api.create("/lamps", { name: "b" });
  await lamps.advance("24m");
  const fired = (await lamps.events()).map(({ type, data, at }) => {
    const born = Date.parse((data.id === a.id ? a : b).created_at);
    return `${data.name as string} ${type} ${(Date.parse(at) - born) / MINUTE}`;
  });
  expect(fired).toEqual([
    "a lamp.dimmed 10",
    "b lamp.dimmed 10",
    "a lamp.lit 15",
    "b lamp.lit 15",
    "a lamp.dimmed 25",
  ]);
});

test("an advance through an endless cycle stops short, and says where", async () => {
  const lamps = await (await openSandbox(LAMPS, { mostTimers: 110 })).tenant();
  await lamps.api.create("/lamps");
  await expect(lamps.advance("365d")).rejects.toThrow(/more than 110 timers. The clock has stopped short/);
  expect(await lamps.events()).toHaveLength(110);
  expect((await lamps.now()).getTime() - Date.now()).toBeLessThanOrEqual(55 * 15 * MINUTE);
});

test("a clock that is ahead keeps ticking, and its tenant is polled only when work is near", async () => {
  const { sandbox, tenant } = await openSandbox();
  const [idle, busy] = [await tenant(), await tenant()];
  const [waiting, order] = [await idle.order(), await busy.order()];
  await idle.advance("1m");
  const left = Date.parse(order.created_at) + 30 * MINUTE - Date.now();
  await busy.advance(`${left - 3500}ms`);
  await expect.poll(() => busy.statusOf(order)).toBe("expired");
  await expect.poll(() => [...sandbox.service.engine.clock.ahead()]).toEqual([]);
  expect(await idle.statusOf(waiting)).toBe("pending");
  // A commit wakes a sleeping tenant.
  await idle.api.create("/v1/webhooks", { url: idle.inboxUrl, events: ["*"] });
  await idle.api.post(`/v1/orders/${waiting.id}/pay`);
  expect((await idle.waitForWebhook({ timeout: 20_000 })).body).toContain("order.paid");
});

test("the clock moves retries, rate windows, key expiry and idempotency", async () => {
  const spec = ORDERS.replace("[1s, 5s, 5m,", "[1h, 5h, 5m,").replace(
    "requests: 30, per: 1m",
    "requests: 1, per: 1h",
  );
  const { tenant, url } = await openSandbox(spec);
  const own = await tenant();
  const hook = await own.api.create("/v1/webhooks", {
    url: `${own.inboxUrl}?status=503`,
    events: ["order.paid"],
  });
  const order = await own.order();
  await own.api.post(`/v1/orders/${order.id}/pay`);
  expect(await own.waitForWebhook({ timeout: 20_000 })).toMatchObject({ caught: true, status: 503 });
  const brief = client(url, (await own.createKey({ expires: "2h" })).headers);
  const refund = () =>
    own.api.post("/v1/refunds", { order: order.id, amount: 1 }, { "idempotency-key": "k" });
  const first = await refund();
  expectError(await refund(), 429, "rate_limited");

  await own.advance("61m");
  const retry = await own.waitForWebhook({ timeout: 20_000 });
  expect(new Webhook(hook.secret).verify(retry.body, { ...retry.headers })).toMatchObject({
    type: "order.paid",
  });
  expect((await refund()).body.id).toBe(first.body.id);
  expect((await brief.get("/v1/orders")).status).toBe(200);

  await own.advance("24h");
  expectError(await brief.get("/v1/orders"), 401, "unauthenticated");
  const second = await refund();
  expect([second.status, second.body.id === first.body.id]).toEqual([201, false]);
});

test("deleting a tenant empties every table of it, and of no other", async () => {
  const { sandbox, tenant, control, faults } = await openSandbox();
  const [gone, kept] = [await tenant(), await tenant()];
  for (const own of [gone, kept]) {
    await own.api.create("/v1/webhooks", { url: `${own.inboxUrl}?status=500`, events: ["*"] });
    await own.order();
    await own.api.post("/v1/customers", { email: "b@example.com" }, { "idempotency-key": "k" });
    await own.waitForWebhook({ timeout: 20_000 });
  }
  const tables = ["customer", "order", "nf_key", "nf_timer", "nf_outbox", "nf_replay", "nf_rate", "nf_event"];
  expect(Object.keys(await countRows(sandbox, gone.id))).toEqual(expect.arrayContaining(tables));
  await gone.addFault({ operation: "customer.create", delay: "5m" });
  const late = gone.api.post("/v1/customers", { email: "late@example.com" });
  await expect.poll(() => sandbox.faults.list(gone.id)).toEqual([]);

  expect((await gone.control.delete("")).status).toBe(204);
  expect(await countRows(sandbox, gone.id)).toEqual({});
  expectError(await late, 401, "unauthenticated");
  expectError(await gone.api.get("/v1/orders"), 401, "unauthenticated");
  expectError(await gone.control.delete(""), 404, "not_found");
  expect(await countRows(sandbox, gone.id)).toEqual({});
  expect(Object.keys(await countRows(sandbox, kept.id))).toEqual(expect.arrayContaining(tables));
  expect((await control.get("/tenants")).body.data.map((one) => one.tenant)).toEqual(["default", kept.id]);
  expect(faults()).toEqual([]);
});

test("only the sandbox's own tenants can be changed, and the default one is not deleted", async () => {
  const { sandbox, control } = await openSandbox();
  await sandbox.service.keys.create({ tenant: "acme" });
  expectError(await control.delete("/tenants/acme"), 404, "not_found");
  expectError(await control.post("/tenants/acme/clock", { advance: "1m" }), 404, "not_found");
  expectError(await control.post("/tenants/acme/reset"), 404, "not_found");
  expectError(await control.delete("/tenants/default"), 409, "invalid_state");
  expect((await control.post("/tenants/default/clock", { advance: "1m" })).status).toBe(200);
  expect(await countRows(sandbox, "acme")).toEqual({ nf_key: 1, nf_tenant: 1 });
});

test("restore brings back records, their order, timers and the clock, as often as asked", async () => {
  const { tenant } = await openSandbox();
  const [own, other] = [await tenant(), await tenant()];
  const orders = [await own.order(), await own.order(), await own.order()];
  await own.advance("10m");
  const [listed, events, snapshot] = [
    await own.api.all("/v1/orders"),
    await own.events(),
    await own.snapshot(),
  ];
  for (let round = 0; round < 2; round++) {
    await own.reset();
    await other.order();
    await own.advance("5d");
    await own.restore(snapshot);
    expect([await own.api.all("/v1/orders"), await own.events()]).toEqual([listed, events]);
    await own.advance("10m");
    expect(await own.statusOf(orders[0])).toBe("pending");
    await own.advance("11m");
    expect(await own.statusOf(orders[0])).toBe("expired");
  }
  await expect(other.restore(snapshot)).rejects.toMatchObject({ code: "not_found" });
  expect(await other.api.all("/v1/orders")).toHaveLength(2);
});

test("reset leaves only the keys", async () => {
  const { sandbox, tenant } = await openSandbox(
    ORDERS.replace("requests: 30, per: 1m", "requests: 1, per: 1h"),
  );
  const own = await tenant();
  await own.order();
  await own.advance("1d");
  await own.api.post("/v1/refunds");
  expectError(await own.api.post("/v1/refunds"), 429, "rate_limited");
  await own.addFault({ operation: "*", error: "internal", times: "always" });
  await own.reset();
  expect([await countRows(sandbox, own.id), await own.requests()]).toEqual([{ nf_key: 1, nf_tenant: 1 }, []]);
  expect((await own.now()).getTime()).toBeLessThanOrEqual(Date.now());
  expectError(await own.api.post("/v1/refunds"), 422, "validation_failed");
});

test("seed, run and more keys", async () => {
  const { tenant, url } = await openSandbox();
  const own = await tenant();
  await own.seed({
    customer: [{ id: "cus_1", email: "ada@example.com" }],
    order: ["ord_1", "ord_2"].map((id) => ({ id, customer: "cus_1", amount: 5, status: "paid" })),
  });
  await expect(own.seed({ order: [{ id: "ord_3", customer: "cus_9", amount: 5 }] })).rejects.toThrow(
    /"customer"/,
  );
  expect(await own.events()).toEqual([]);
  const ship = (api) => api.post("/v1/orders/ord_1/ship", { tracking: "a" });
  expectError(await ship(own.api), 403, "forbidden");
  expect((await ship(client(url, (await own.createKey({ roles: ["warehouse"] })).headers))).status).toBe(200);
  const run = () => own.run("order.ship", { id: "ord_2", input: { tracking: "b" } });
  expect(await run()).toMatchObject({ status: "shipped" });
  await expect(run()).rejects.toMatchObject({ code: "invalid_state" });
  const shipped = [await own.waitForEvent("order.shipped"), await own.waitForEvent("order.shipped")];
  expect(shipped.map(({ data }) => data.tracking)).toEqual(["a", "b"]);
  await expect(own.waitForEvent("order.shipped", { timeout: 30 })).rejects.toThrow(/The 2 so far/);
  await expect(own.waitForEvent("order.shiped")).rejects.toThrow('Did you mean "order.shipped"?');
});

test("tenants and clocks survive a reload and a restart; a snapshot of other resources is refused", async () => {
  const first = await openSandbox();
  const own = await first.tenant();
  const order = await own.order();
  await own.advance("20m");
  const snapshot = await own.snapshot();
  const wider = ORDERS.replace("      name: {", "      phone: { type: string }\n      name: {");
  expect(await first.sandbox.reload(compile(wider))).toEqual({ keptData: true });
  await expect(own.restore(snapshot)).rejects.toMatchObject({ code: "invalid_state" });
  expect(await own.statusOf(order)).toBe("pending");
  await first.stop();

  const { control, url } = await openSandbox(wider, { db: first.db });
  expect((await control.post(`/tenants/${own.id}/clock`, { advance: "11m" })).status).toBe(200);
  expect((await client(url, own.headers).get(`/v1/orders/${order.id}`)).body.status).toBe("expired");
});
