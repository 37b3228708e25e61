import { connect } from "node:net";
import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serveOrders } from "../support/orders.js";
import { serveOpen } from "../support/service.js";

test("routes: a trailing slash, 404, 405 with Allow, and the runtime's own", async () => {
  const { api, anonymous } = await serveOrders();
  expect((await api.get("/v1/orders/")).status).toBe(200);
  expectError(await anonymous.get("/v1/nothing"), 404, "not_found");
  expectError(await api.get("/v1/orders/%00"), 404, "not_found");
  expectError(await api.get("/v1/orders/%zz"), 400, "malformed_request");
  const wrong = await anonymous.send("PROPFIND", "/v1/orders");
  expectError(wrong, 405, "method_not_allowed");
  expect(wrong.headers.get("allow")).toBe("GET, HEAD, POST");
  for (const path of ["/_health", "/_ready"]) {
    const reply = await anonymous.get(path);
    expect([reply.status, reply.headers.get("request-id")]).toEqual([200, expect.stringMatching(/^req_/)]);
  }
});

test("bodies: size, media type, syntax and nesting, in that order", async () => {
  const { api, order } = await serveOrders();
  const text = { "content-type": "text/plain" };
  expectError(await api.post("/v1/customers", "x".repeat(256 * 1024 + 1), text), 413, "body_too_large");
  expectError(await api.post("/v1/customers", "{", text), 415, "unsupported_media_type");
  expectError(await api.post("/v1/customers", "{}", { "content-type": ";;" }), 415, "unsupported_media_type");
  for (const body of ["{", "[".repeat(100_000) + "]".repeat(100_000), Buffer.from([0x22, 0xff, 0x22])]) {
    expectError(await api.post("/v1/customers", body), 400, "malformed_request");
  }
  const marked = await api.post("/v1/customers", '\uFEFF{"email":"b@x.org"}', {
    "content-type": "application/json; charset=UTF-8",
  });
  expect(marked.status).toBe(201);
  expect((await api.post(`/v1/orders/${(await order()).id}/pay`, "")).status).toBe(200);
});

test("a request that stalls times out", async () => {
  const { url, api } = await serveOpen("resources: { note: {} }\nlimits: { timeout: 1s, nesting: 1 }");
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  let heard = "";
  socket.on("data", (chunk) => (heard += String(chunk)));
  socket.write(
    "POST /notes HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\nContent-Length: 9\r\n\r\n{",
  );
  await expect.poll(() => heard).toMatch(/^HTTP\/1.1 503.*"code":"timeout"/s);
  socket.destroy();
  expectError(await api.post("/notes", { a: {} }), 400, "malformed_request");
});

test("If-Match compares the revision, whatever the representation", async () => {
  const { api, order } = await serveOrders();
  const path = `/v1/orders/${(await order()).id}`;
  const replies = [
    await api.get(path),
    await api.get(`${path}?expand=customer`),
    await api.get(path, { "orders-version": "2026-06-01" }),
  ];
  const [plain, expanded, older] = replies.map(({ headers }) => headers.get("etag"));
  expect(new Set([plain, expanded, older]).size).toBe(3);
  expect((await api.get(path, { "if-none-match": plain })).status).toBe(304);
  expectError(await api.patch(path, { amount: 2 }, { "if-match": '"x"' }), 412, "precondition_failed");
  expect((await api.patch(path, { amount: 2 }, { "if-match": `"x", ${older}` })).status).toBe(200);
  expectError(await api.patch(path, { amount: "bad" }, { "if-match": plain }), 412, "precondition_failed");
  expect((await api.patch(path, { amount: 3 }, { "if-match": "*" })).status).toBe(200);
});

test("an idempotency key replays a success whole, per caller, for a day", async () => {
  const { api, as, customer, clock } = await serveOrders();
  const keyed = { "idempotency-key": "k" };
  const body = { customer: customer.id, amount: 5 };
  expectViolations(await api.post("/v1/orders", { ...body, amount: 0 }, keyed), "/amount minimum");
  const first = await api.post("/v1/orders", body, keyed);
  await api.post(`/v1/orders/${first.body.id}/pay`);
  const again = await api.post(
    "/v1/orders",
    { amount: 5, customer: customer.id },
    { "idempotency-key": '"k"' },
  );
  expect([again.status, again.text, again.headers.get("location")]).toEqual([
    201,
    first.text,
    first.headers.get("location"),
  ]);
  expect([first, again].map(({ headers }) => headers.get("idempotent-replayed"))).toEqual([null, "true"]);
  expectError(await api.post("/v1/orders", { ...body, amount: 6 }, keyed), 422, "idempotency_mismatch");
  expect(await api.all("/v1/orders")).toHaveLength(1);
  expect((await (await as()).post("/v1/orders", body, keyed)).body.id).not.toBe(first.body.id);
  clock.advance(25 * 3_600_000);
  expect((await api.post("/v1/orders", body, keyed)).body.id).not.toBe(first.body.id);
});

test("a rate limit counts refusals but not its own 429s, and opens again", async () => {
  const { api, as, clock } = await serveOrders();
  const first = await api.post("/v1/refunds");
  expect(first.headers.get("ratelimit-policy")).toBe('"overall";q=6000000;w=60, "refunds";q=30;w=60');
  expect(first.headers.get("ratelimit")).toMatch(/^"overall";r=\d+;t=\d+, "refunds";r=29;t=60$/);
  for (let count = 1; count < 30; count++) expect((await api.post("/v1/refunds")).status).toBe(422);
  const refused = await (await as()).post("/v1/refunds");
  expectError(refused, 429, "rate_limited");
  expect(Number(refused.headers.get("retry-after"))).toBeGreaterThan(0);
  expect(refused.headers.get("ratelimit")).toMatch(/^"overall";r=6000000;/);
  expect((await api.get("/v1/refunds")).status).toBe(200);
  expect((await (await as({ tenant: "other" })).post("/v1/refunds")).status).toBe(422);
  clock.advance(60_000);
  expect((await api.post("/v1/refunds")).status).toBe(422);
});

test("the spec's templates replace the defaults, and users' text stays text in headers", async () => {
  const { api } = await serveOpen(`
resources:
  note: { fields: { text: { type: string }, due: { type: timestamp } } }
endpoints:
  time: { input: unix, output: rfc2822 }
  unset: omit
  headers: { X-Trace: =request.id }
  list: { limit: { name: size, default: 1 } }
  replies:
    record: { body: { "...": =record, kind: =resource } }
    created: { status: 200, headers: { X-Text: =self.text } }
    list: { body: =items }
    deleted: { status: 200, body: { gone: =self.id } }
errors:
  mediaType: application/json
  body: { error: { number: =error.code, text: =error.message } }
  codes:
    not_found: { status: 410, code: 7, message: "='No ' + error.?resource.orValue('route')" }
`);
  const created = await api.post("/notes", { text: "a\r\nSet-Cookie: é" });
  expect([created.status, created.body.kind, "due" in created.body]).toEqual([200, "note", false]);
  expect(["x-text", "set-cookie", "request-id"].map((name) => created.headers.get(name))).toEqual([
    "a%0D%0ASet-Cookie: %C3%A9",
    null,
    null,
  ]);
  await api.post("/notes", { due: 0 });
  expect((await api.get("/notes")).body).toEqual([
    expect.objectContaining({ due: "Thu, 01 Jan 1970 00:00:00 +0000" }),
  ]);
  expect((await api.get("/notes?size=2")).body).toHaveLength(2);
  expect((await api.delete(`/notes/${created.body.id}`)).body).toEqual({ gone: created.body.id });
  const missing = await api.get("/notes/x");
  expect([missing.status, missing.body]).toEqual([410, { error: { number: 7, text: "No note" } }]);
});
