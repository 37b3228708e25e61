import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serveOrders } from "../support/orders.js";
import { receiver } from "../support/receiver.js";
import { serve, serveOpen } from "../support/service.js";

const OLD = { "orders-version": "2026-06-01" };

test("an older version has its own names and values everywhere", async () => {
  const { api, customer, order } = await serveOrders();
  const old = api.with(OLD);
  const hooks = await receiver();
  await old.create("/v1/webhooks", { url: hooks.url, events: ["order.closed"] });
  const { id } = await order({ tags: ["kept"] });
  await old.create("/v1/orders", { customer: customer.id, total: 7 });
  expectViolations(
    await old.patch(`/v1/orders/${id}`, { total: 0, amount: 1, tags: [] }),
    "/total minimum",
    "/amount additionalProperties",
    "/tags additionalProperties",
  );
  await old.patch(`/v1/orders/${id}`, { total: 9 });
  const { body } = await old.post(`/v1/orders/${id}/cancel`);
  expect(body).toMatchObject({ total: 9, status: "cancelled" });
  expect(Object.keys(body).filter((key) => ["amount", "tags"].includes(key))).toEqual([]);
  expect((await api.get(`/v1/orders/${id}`)).body).toMatchObject({
    amount: 9,
    status: "canceled",
    tags: ["kept"],
  });
  expect((await old.all("/v1/orders?sort=total")).map(({ total }) => total)).toEqual([7, 9]);
  expect(await old.all("/v1/orders?status=cancelled&total[gt]=8")).toEqual([body]);
  for (const query of ["amount=9", "sort=amount", "status=canceled"])
    expectError(await old.get(`/v1/orders?${query}`), 400, "malformed_request");
  expect((await old.all("/v1/events?type=order.closed"))[0].data).toEqual(body);
  await expect.poll(() => hooks.events().map(({ data }) => data)).toEqual([body]);
});

test("replies announce the version, its deprecation and its sunset", async () => {
  const { api, clock } = await serveOrders();
  const announced = async (headers) => {
    const reply = await api.get("/v1/orders", headers);
    return ["orders-version", "deprecation", "sunset"].map((name) => reply.headers.get(name));
  };
  expect(await announced({})).toEqual(["2026-12-01", null, null]);
  expect(await announced(OLD)).toEqual(["2026-06-01", "@1796083200", "Mon, 01 Dec 2036 00:00:00 GMT"]);
  expectError(await api.get("/v1/orders", { "orders-version": "1999" }), 400, "unknown_version");
  clock.advance(Date.parse("2036-12-01T00:00:00Z") - clock.now());
  expectError(await api.get("/v1/orders", OLD), 410, "version_retired");
});

test("a key keeps the version that was current when it was made", async () => {
  const spec = (versions) => `
ninefold: 1
resources: { note: {} }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }
versions: ${versions}`;
  const first = await serve(spec("{ current: '1' }"));
  const { secret } = await first.service.keys.create({ tenant: "acme" });
  await first.stop();
  const { api, anonymous } = await serve(spec("{ current: '2', older: { '1': {} } }"), { db: first.db });
  const replies = [
    await anonymous.get("/notes", { authorization: `Bearer ${secret}` }),
    await api.get("/notes"),
  ];
  expect(replies.map(({ headers }) => headers.get("api-version"))).toEqual(["1", "2"]);
});

const NOTES = "resources: { note: { fields: { text: { type: string } } } }";

test("a version in the path decides, and shows in Location", async () => {
  const { api } = await serveOpen(`${NOTES}
endpoints: { base: "/api/{version}" }
versions: { current: v2, older: { v1: { differs: [{ field: note.text, named: body }] } } }`);
  const created = await api.post("/api/v1/notes", { body: "a" }, { "api-version": "v2" });
  expect(created.headers.get("location")).toBe(`/api/v1/notes/${created.body.id}`);
  expect(created.headers.get("api-version")).toBeNull();
  expect(await api.all("/api/v2/notes")).toMatchObject([{ text: "a" }]);
  expectError(await api.get("/api/v3/notes"), 400, "unknown_version");
});

test.each([
  ["required: true", [400, "2024-06-20", 400, 400, 400, 400]],
  ["unknown: default", ["2025-01-01", "2024-06-20", "2025-01-01", "2025-01-01", "2025-01-01", "2025-01-01"]],
  [
    "unknown: current",
    ["2025-01-01", "2024-06-20", "2026-03-01.pine", "2026-03-01.pine", "2026-03-01.pine", "2026-03-01.pine"],
  ],
  ["unknown: nearest", ["2025-01-01", "2024-06-20", "2024-06-20", "2026-03-01.pine", 400, 400]],
])("%s", async (policy, expected) => {
  const { api } = await serveOpen(`${NOTES}
versions: { ${policy}, current: 2026-03-01.pine, default: 2025-01-01, older: { 2024-06-20: {}, 2025-01-01: {} } }`);
  const sent = [undefined, "2024-06-20", "2024-12-31", "2027-01-01.oak", "2020-01-01", "latest"];
  const replies = await Promise.all(
    sent.map((name) => api.get("/notes", name ? { "api-version": name } : {})),
  );
  expect(
    replies.map(({ status, headers }) => (status === 200 ? headers.get("api-version") : status)),
  ).toEqual(expected);
});

test("`order` chains versions whose names say nothing", async () => {
  const { api } = await serveOpen(`${NOTES}
versions:
  current: birch
  order: [pine, ash, birch]
  older:
    pine: { differs: [{ field: note.body, named: words }] }
    ash: { differs: [{ field: note.text, named: body }] }`);
  await api.with({ "api-version": "pine" }).create("/notes", { words: "a" });
  expect(await api.with({ "api-version": "ash" }).all("/notes")).toMatchObject([{ body: "a" }]);
});
