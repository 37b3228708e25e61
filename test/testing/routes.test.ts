import { request } from "node:http";
import { expect, test } from "vitest";
import { guardSandbox } from "../../src/testing/sandbox/guard.js";
import { Journal } from "../../src/testing/sandbox/journal.js";
import { client, expectError, expectViolations } from "../support/client.js";
import { example } from "../support/files.js";
import { receiver } from "../support/receiver.js";
import { openSandbox } from "../support/sandbox.js";
import { compile } from "../support/service.js";

const ORDERS = example("orders");
const throwaway = (spec = ORDERS, options = {}) => openSandbox(spec, { db: undefined, ...options });

const statusWith = (url, headers) =>
  new Promise((resolve, reject) => {
    request(`${url}/_sandbox/tenants`, { method: "POST", headers, agent: false }, (reply) =>
      resolve(reply.resume().statusCode),
    )
      .on("error", reject)
      .end();
  });

test("on loopback, a foreign Host or Origin is refused", async () => {
  const { url, sandbox } = await throwaway();
  const { port } = new URL(url);
  const foreign = [
    { host: "example.com" },
    { host: `127.0.0.1.example.com:${port}` },
    { host: `localhost.example.com:${port}` },
    { origin: "https://example.com" },
    { origin: "null" },
    { origin: "http://127.0.0.1:1" },
  ];
  for (const headers of foreign) expect(await statusWith(url, headers), JSON.stringify(headers)).toBe(403);
  expect(sandbox.tenants.list()).toEqual(["default"]);
  for (const headers of [{}, { origin: url }, { host: `localhost:${port}` }, { host: `[::1]:${port}` }])
    expect(await statusWith(url, headers), JSON.stringify(headers)).toBe(201);
  expect(guardSandbox(undefined, { headers: { host: "localhost" }, address: "192.0.2.1" })?.code).toBe(
    "forbidden",
  );
});

test("with a token, nothing else admits", async () => {
  const token = "a-token-for-this-test";
  const { url, sandbox, tenant } = await throwaway(ORDERS, { token });
  for (const authorization of ["", "Bearer ", `Bearer ${token}x`, `Bearer ${sandbox.key.secret}`])
    expect(await statusWith(url, { authorization })).toBe(401);
  expect(await statusWith(url, { authorization: `Bearer ${token}`, host: "sandbox.example.com" })).toBe(201);
  expect((await (await tenant()).api.get("/v1/orders")).status).toBe(200);
  await expect(throwaway(ORDERS, { token: "" })).rejects.toThrow("at least 16");
});

test("bad input is refused by name, and changes nothing", async () => {
  const { control, tenant, faults, sandbox } = await throwaway();
  const own = await tenant();
  const post = own.control.post;
  expectViolations(await post("/clock"), "/advance required");
  for (const advance of ["-5m", "soon", ""])
    expectViolations(await post("/clock", { advance }), "/advance format");
  expectViolations(await post("/clock", { advance: 5, to: 1 }), "/advance type", "/to additionalProperties");
  expectViolations(await post("/clock", { advance: "999999999d" }), "/advance maximum");
  expectViolations(
    await post("/faults", { operation: "order.pya", error: "nope" }),
    "/operation enum",
    "/error enum",
  );
  expectViolations(await post("/faults", { operation: "*" }), " required");
  expectViolations(await post("/faults", { operation: "*", delay: "1h" }), "/delay maximum");
  expectViolations(
    await post("/faults", { operation: "*", drop: "now", times: 0 }),
    "/drop format",
    "/times format",
  );
  expect((await control.post("/tenants", { roles: ["warehous"] })).body.detail).toContain(
    'Did you mean "warehouse"?',
  );
  for (const body of [{ subject: "$system" }, { subject: "a\0" }, { expires: "0s" }, { claims: [] }])
    expectError(await control.post("/tenants", body), 422, "validation_failed");
  for (const path of ["/clock", "/keys", "/seed", "/reset", "/snapshots", "/restore", "/run", "/faults"]) {
    for (const body of ["{", "[".repeat(5000) + "]".repeat(5000)])
      expectError(await post(path, body), 400, "malformed_request");
    for (const body of ["[]", '"a"', '{"__proto__":{"a":1},"x":1}'])
      expectError(await post(path, body), 422, "validation_failed");
  }
  expectError(await post("/run", { operation: "order.get", id: "a\0" }), 404, "not_found");
  expectError(await post("/run", { operation: "constructor" }), 422, "validation_failed");
  for (const path of ["/events?after=%00", "/inbox?after=x", "/requests?limit=1"])
    expectError(await own.control.get(path), 400, "malformed_request");
  for (const path of ["/tenants/%00", "/tenants/%zz", "/constructor"])
    expectError(await control.get(path), 404, "not_found");
  expect((await own.control.get("/clock")).headers.get("allow")).toBe("POST");
  expect([sandbox.tenants.list().length, sandbox.faults.list(own.id), faults()]).toEqual([2, [], []]);
  expect((await own.control.get("/")).body.ahead_ms).toBe(0);
});

test("any of the spec's errors can be injected, N times, and the operation does not run", async () => {
  const { tenant, sandbox, faults } = await throwaway();
  const own = await tenant();
  const create = () => own.api.post("/v1/customers", { email: "ada@example.com" });
  for (const { name, status } of sandbox.service.model.errors.codes.values()) {
    await own.addFault({ operation: "customer.*", error: name });
    expect((await create()).status, name).toBe(status);
  }
  await own.addFault({ operation: "customer.create", error: "rate_limited", times: 2 });
  expect(await own.api.all("/v1/customers")).toEqual([]);
  expect((await create()).headers.get("retry-after")).toBe("1");
  expect([(await create()).status, (await create()).status, faults()]).toEqual([429, 201, []]);
});

test("a connection drops before or after the commit", async () => {
  const own = await (await throwaway()).tenant();
  const create = () =>
    own.api.post("/v1/customers", { email: "ada@example.com" }, { "idempotency-key": "k" });
  await own.addFault({ operation: "customer.create", drop: "before" });
  await own.addFault({ operation: "customer.create", drop: "after" });
  await expect(create()).rejects.toThrow("fetch failed");
  expect(await own.run("customer.list")).toHaveLength(0);
  await expect(create()).rejects.toThrow("fetch failed");
  expect(await own.run("customer.list")).toHaveLength(1);
  expect((await create()).headers.get("idempotent-replayed")).toBe("true");
  expect((await own.requests()).map(({ status, dropped }) => [status, dropped])).toEqual([
    [0, true],
    [201, true],
    [201, false],
  ]);
});

test("a delay holds a request until it is over, or the faults are cleared", async () => {
  const own = await (await throwaway()).tenant();
  await own.addFault({ operation: "order.list", delay: "100ms" });
  await own.api.all("/v1/orders");
  expect((await own.requests())[0]?.milliseconds).toBeGreaterThan(95);
  await own.addFault({ operation: "*", delay: "10m", times: "always" });
  const held = own.api.get("/v1/orders");
  await expect.poll(async () => (await own.control.get("/faults")).body.data[0].hits).toBe(1);
  await own.clearFaults();
  expect((await held).status).toBe(200);
});

test("the log shows requests and replies, refused ones too, and no key", async () => {
  const { tenant, control, url } = await throwaway();
  const own = await tenant();
  await own.api.post("/v1/customers", { email: "nope" });
  await own.api.get("/v1/orders?limit=1");
  await own.api.post("/v1/orders/ord_1/ship");
  await client(url).get("/v1/orders");
  const logged = await own.requests();
  expect(logged).toMatchObject([
    {
      operation: "customer.create",
      status: 422,
      body: '{"email":"nope"}',
      reply: expect.stringContaining("/email"),
    },
    { method: "GET", path: "/v1/orders", query: "limit=1", status: 200 },
    { operation: "order.ship", status: 403 },
  ]);
  expect(JSON.stringify(logged)).not.toContain(own.key);
  expect((await control.get(`/requests?after=${logged[2]?.seq}`)).body.data).toMatchObject([
    { tenant: null, status: 401 },
  ]);
  await own.control.delete("/requests");
  expect(await own.requests()).toEqual([]);
});

test("the inbox catches email, and lists a webhook that went on to a receiver", async () => {
  const emails =
    "  emails:\n    receipt: { on: order.paid, from: shop@example.com, to: =self.customer.email, subject: Paid, text: Thanks }\n";
  const own = await (await throwaway(ORDERS.replace("  webhooks:\n", `${emails}  webhooks:\n`))).tenant();
  const real = await receiver(() => 202);
  await own.api.create("/v1/webhooks", { url: real.url, events: ["order.paid"] });
  await own.run("order.pay", { id: (await own.order()).id });
  expect(await own.waitForEmail({ timeout: 20_000 })).toMatchObject({
    to: ["ada@example.com"],
    subject: "Paid",
  });
  const webhook = await own.waitForWebhook({ timeout: 20_000 });
  expect(webhook).toMatchObject({ caught: false, status: 202, body: real.requests[0]?.body });
});

test("a log is bounded for each tenant and for all together", () => {
  const journal = new Journal<{ text: string }>({ perTenant: 3, characters: 1000 });
  for (const text of "abcde") journal.add("one", { text });
  expect(journal.list("one").map(({ text }) => text)).toEqual(["c", "d", "e"]);
  for (let index = 0; index < 500; index++) journal.add(`t${index}`, { text: "x" });
  expect(JSON.stringify(journal.list()).length).toBeLessThan(1100);
  expect([journal.list("one"), journal.list("t499").length]).toEqual([[], 1]);
});

test("when a reload drops throwaway data, tenants keep their keys and clocks", async () => {
  const { sandbox, tenant, url } = await throwaway();
  const own = await tenant();
  await own.order({ note: "text" });
  await own.advance("1d");
  const changed = ORDERS.replace("note: { type: string, maxLength: 500 }", "note: { type: integer }");
  expect(await sandbox.reload(compile(changed))).toEqual({ keptData: false });
  expect(await own.api.all("/v1/orders")).toEqual([]);
  expect(await client(url, { authorization: `Bearer ${sandbox.key.secret}` }).all("/v1/orders")).toEqual([]);
  const { created_at } = await own.api.create("/v1/customers", { email: "ada@example.com" });
  expect(Date.parse(created_at) - Date.now()).toBeGreaterThan(23 * 3_600_000);
});
