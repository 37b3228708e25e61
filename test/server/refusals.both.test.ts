import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { serve, serveOpen } from "../support/service.js";

const MESSAGES = `
resources:
  message:
    fields:
      to: { type: string, required: true, pattern: "^[0-9]+$" }
      lines: { type: array, items: { type: string, maxLength: 2 } }
  draft: {}
`;

test("cases give an error its status, code, message, data and headers by field, rule and operation", async () => {
  const { api } = await serveOpen(`${MESSAGES}
errors:
  mediaType: application/json
  data: { type: request }
  body: { code: =error.code, message: =error.message, param: =error.param, type: =error.data.type }
  codes:
    validation_failed: { status: 400, code: 100 }
    not_found: { code: 404, message: "='No ' + error.?resource.orValue('route') + ' ' + error.?value.orValue('')" }
  cases:
    - { field: to, rule: pattern, code: 211, message: Not a number., headers: { X-Retry: "false" } }
    - { field: to, code: 604, status: 422, data: { type: recipient } }
    - { error: malformed_request, field: limit, code: null }
    - { error: not_found, resource: draft, status: 410 }
    - { operation: draft.create, when: "=error.?field.orValue('') == 'x'", mediaType: text/plain, body: =error.message }`);
  const wrong = await api.post("/messages", { lines: ["long"], to: "x" });
  expect([wrong.status, wrong.headers.get("x-retry"), wrong.body]).toEqual([
    422,
    "false",
    { code: 211, message: "Not a number.", param: "to", type: "recipient" },
  ]);
  expect((await api.post("/messages")).body).toMatchObject({ code: 604, message: "to is required." });
  expect(await api.post("/messages", { to: "1", lines: ["long"] })).toMatchObject({
    status: 400,
    body: { code: 100, param: "lines[0]", type: "request" },
  });
  expect((await api.get("/messages?limit=0")).body).toMatchObject({ code: null, param: "limit" });
  expect(await api.get("/messages/m1")).toMatchObject({
    status: 404,
    body: { message: "No message m1", param: "id" },
  });
  expect((await api.get("/drafts/d1")).status).toBe(410);
  expect((await api.post("/drafts", { x: 1 })).text).toBe("x is not a known field.");
  expect((await api.post("/drafts", { y: 1 })).body.code).toBe(100);
});

test("violations have codes and words of their own, errors may have status 200, and routes their own cases", async () => {
  const { api } = await serveOpen(`${MESSAGES}
endpoints:
  resources:
    draft: { errors: [{ status: 418, body: { from: resource } }] }
  routes:
    POST /messages: message.create
    GET /drafts/{id}: draft.get
    DELETE /drafts/{id}: { operation: draft.delete, errors: [{ body: { from: route } }] }
errors:
  body: { ok: false, reasons: =error.reasons, codes: "=error.violations.map(v, [v.code, v.data.level])" }
  cases: [{ status: 200 }]
  violations:
    - { rule: required, code: blank, message: "can't be blank" }
    - { code: invalid, data: { level: =violation.rule } }`);
  expect(await api.post("/messages", { lines: 1 })).toMatchObject({
    status: 200,
    body: {
      ok: false,
      reasons: { lines: ["must be an array"], to: ["can't be blank"] },
      codes: [
        ["invalid", "type"],
        ["blank", "required"],
      ],
    },
  });
  expect(await api.get("/drafts/x")).toMatchObject({ status: 418, body: { from: "resource" } });
  expect(await api.delete("/drafts/x")).toMatchObject({ status: 418, body: { from: "route" } });
});

test("the idempotency key can be a required member of the body or query", async () => {
  const { api } = await serveOpen(`${MESSAGES}
limits:
  idempotency: { header: false, field: once, query: once, operations: message.*, required: message.create, maxLength: 4, status: 200 }`);
  expectError(
    await api.post("/messages", { to: "1" }, { "idempotency-key": "a" }),
    400,
    "idempotency_required",
  );
  for (const once of ["12345", "\0"])
    expectError(await api.post("/messages", { to: "1", once }), 400, "malformed_request");
  const message = await api.create("/messages", { to: "1", once: "a" });
  expect(await api.post("/messages?once=a", { to: "1" })).toMatchObject({ status: 200, body: message });
  expectError(await api.post("/messages", { to: "2", once: "a" }), 422, "idempotency_mismatch");
  expectError(await api.post("/messages", { to: "1", once: "a", more: 1 }), 422, "idempotency_mismatch");
  expectError(await api.post("/drafts", { once: "b" }), 422, "validation_failed");
  expect(await api.all("/messages")).toEqual([message]);
});

test.each([
  ["false", [201, 201, 201, 201], 4],
  ["{ repeat: refuse }", [409, 422, 422, 201], 2],
  ["{ mismatch: replay }", [201, 201, 422, 201], 2],
  ["{ by: tenant }", [201, 422, 422, 201], 1],
])("with idempotency: %s, repeats get %j", async (idempotency, statuses, stored) => {
  const { api, as } = await serve(`ninefold: 1${MESSAGES}
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }
limits: { idempotency: ${idempotency} }`);
  const key = { "idempotency-key": "k" };
  await api.post("/messages", { to: "1" }, key);
  const replies = [
    await api.post("/messages", { to: "1" }, key),
    await api.post("/messages", { to: "2" }, key),
    await api.post("/drafts", {}, key),
    await (await as({ subject: "other" })).post("/messages", { to: "1" }, key),
  ];
  expect(replies.map(({ status }) => status)).toEqual(statuses);
  expect(await api.all("/messages")).toHaveLength(stored);
});

test("rate headers can tell of the tightest limit alone, and a limit can have its own error", async () => {
  const { api } = await serveOpen(`${MESSAGES}
errors: { codes: { slow_down: { status: 403, headers: { Retry-After: =error.retry_after } } } }
limits:
  report: tightest
  headers: { X-Left: =rate.remaining, X-Name: =rate.name }
  rate:
    all: { requests: 10, per: 1h }
    drafts: { requests: 1, per: 1h, operations: draft.create, else: slow_down }
    quiet: { requests: 5, per: 1h, headers: { X-Soon: =rate.reset_ms <= 3600000 } }`);
  const shown = ({ headers }) => ["x-left", "x-name", "x-soon"].map((name) => headers.get(name));
  expect(shown(await api.get("/drafts"))).toEqual(["9", "all", "true"]);
  expect(shown(await api.post("/drafts"))).toEqual(["0", "drafts", "true"]);
  const refused = await api.post("/drafts");
  expectError(refused, 403, "slow_down");
  expect(Number(refused.headers.get("retry-after"))).toBeGreaterThan(3000);
});

test("an error that commits shows its record, and is replayed as the error", async () => {
  const { api } = await serveOpen(`
resources:
  charge:
    fields: { card: { type: string, required: true } }
    operations:
      create:
        failAfter: [{ when: =self.card == 'bad', error: declined, field: card, message: The card was declined. }]
errors:
  codes:
    declined: { status: 402, message: Unused., body: { text: =error.message, param: =error.param, charge: =error.record } }
limits: { idempotency: { status: 200 } }`);
  const send = () => api.post("/charges", { card: "bad" }, { "idempotency-key": "k" });
  const [first, second] = [await send(), await send()];
  const charges = await api.all("/charges");
  expect(charges).toHaveLength(1);
  expect([first.status, first.body]).toEqual([
    402,
    { text: "The card was declined.", param: "card", charge: charges[0] },
  ]);
  expect([second.status, second.text, second.headers.get("idempotent-replayed")]).toEqual([
    402,
    first.text,
    "true",
  ]);
});

test("a refused repeat names the first record, to a caller who may get it", async () => {
  const { api, as } = await serve(`ninefold: 1
resources: { note: { id: { kind: counter }, trash: 1d, fields: { by: { type: string, readOnly: true, default: =caller.id } } } }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, note.get: "=self.by == caller.id" } }
errors: { codes: { idempotency_repeated: { body: { code: =error.code, first: =error.id } } } }
limits: { idempotency: { repeat: refuse, by: tenant } }`);
  const post = async (caller) => (await caller.post("/notes", {}, { "idempotency-key": "k" })).body;
  await api.create("/notes", {});
  await post(api);
  expect(await post(api)).toEqual({ code: "idempotency_repeated", first: 2 });
  const other = await as({ subject: "other" });
  expect((await post(other)).first ?? null).toBeNull();
  await api.delete("/notes/2");
  expect((await post(other)).first ?? null).toBeNull();
});
