import { describe, expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { mistakesOf } from "../support/mistakes.js";
import { serveNodes, times } from "../support/nodes.js";
import { openSandbox } from "../support/sandbox.js";
import { serve, serveOpen } from "../support/service.js";

const SPEC = `
ninefold: 1
service:
  actions:
    quote:
      input: { km: { type: integer, required: true, minimum: 1 } }
      require: [{ that: =input.km <= 500, else: too_far, field: km }]
      returns: { type: decimal, scale: 2, computed: =input.km * 2 }
    note:
      input: { text: { type: string, required: true } }
      effects: [{ create: memo, set: { text: =input.text } }]
    sign_up:
      input: { email: { type: string, required: true }, name: { type: string } }
      effects:
        - { create: customer, key: email, set: { email: =input.email, name: =input.name }, as: customer }
        - { update: =effects.customer, set: { visits: =effects.customer.visits + 1 } }
      returns: { type: ref, to: customer, embed: true, computed: =effects.customer }
resources:
  memo:
    fields: { text: { type: string, maxLength: 10 } }
  customer:
    fields:
      email: { type: string, required: true, unique: true }
      name: { type: string }
      visits: { type: integer, required: true, default: 0 }
  plan:
    history: true
    fields:
      paused: { type: boolean, required: true, default: false }
      price: { type: integer, required: true, default: 10 }
      margin: { type: integer, required: true, default: 3, read: ="admin" in caller.roles }
    actions:
      pause: { set: { paused: true } }
      bill:
        require: [{ that: "=!self.paused", else: invalid_state }]
        effects: [{ create: invoice, set: { plan: =self.id }, as: invoice }]
        returns:
          type: object
          fields: { invoice: { type: ref, to: invoice }, at: { type: timestamp } }
          computed: { invoice: =effects.invoice, at: =now }
      profit: { returns: { type: integer, computed: =self.margin } }
      overdraw: { set: { price: 1 }, returns: { type: integer, minimum: 5, computed: =self.price } }
  invoice:
    fields: { plan: { type: ref, to: plan, required: true } }
    actions:
      dispute:
        effects:
          - { action: =self.plan, name: pause }
          - { action: note, input: { text: disputed } }
events:
  types: { plan.paused: plan.pause, plan.billed: plan.bill }
errors:
  codes: { too_far: { status: 400 } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [admin]
  allow: { "*": true, note: ="admin" in caller.roles, $event.list: ="admin" in caller.roles }
`;

describe("an action on a record", () => {
  test("sets fields, and has history, events and a revision", async () => {
    const { api, as } = await serve(SPEC);
    const made = await api.post("/plans", {});
    const path = `/plans/${made.body.id}`;
    const paused = await api.post(`${path}/pause`);
    expect([paused.status, paused.body.paused]).toEqual([200, true]);
    const stale = api.with({ "if-match": made.headers.get("etag") });
    expectError(await stale.post(`${path}/pause`), 412, "precondition_failed");
    expectError(await api.post(`${path}/bill`), 409, "invalid_state");
    expectViolations(await api.post(`${path}/pause`, { price: 1 }), "/price additionalProperties");
    expectError(await api.post("/plans/nothing/pause"), 404, "not_found");
    expect((await api.get("/invoices")).body.data).toEqual([]);
    const history = (await api.get(`${path}/history`)).body.data;
    expect(history.map(({ operation }) => operation).toSorted()).toEqual(["plan.create", "plan.pause"]);
    const admin = await as({ roles: ["admin"] });
    expect((await admin.get("/events")).body.data.map(({ type }) => type)).toEqual(["plan.paused"]);
  });

  test("that leaves its record alone keeps its ETag, emits its event, and runs once for a key", async () => {
    const { api, as } = await serve(SPEC);
    const made = await api.post("/plans", {});
    const path = `/plans/${made.body.id}`;
    const keyed = api.with({ "idempotency-key": "k" });
    const [first, second] = [await keyed.post(`${path}/bill`), await keyed.post(`${path}/bill`)];
    const invoices = (await api.get("/invoices")).body.data;
    expect(invoices).toHaveLength(1);
    expect(first.body).toEqual({ invoice: invoices[0].id, at: invoices[0].created_at });
    expect([second.body, second.headers.get("idempotent-replayed")]).toEqual([first.body, "true"]);
    expect((await api.get(path)).headers.get("etag")).toBe(made.headers.get("etag"));
    const admin = await as({ roles: ["admin"] });
    expect((await admin.get("/events")).body.data.map(({ type }) => type)).toEqual(["plan.billed"]);
  });

  test("gives no result that the caller may not read, or that breaks its type", async () => {
    const { api, as, faults } = await serve(SPEC);
    const path = `/plans/${(await api.post("/plans", {})).body.id}`;
    expectError(await api.post(`${path}/profit`), 403, "forbidden");
    expect((await (await as({ roles: ["admin"] })).post(`${path}/profit`)).body).toBe(3);
    expectError(await api.post(`${path}/overdraw`), 500, "internal");
    expect(faults()).toEqual([expect.stringContaining("the result of plan.overdraw must be at least 5")]);
    expect((await api.get(path)).body.price).toBe(10);
  });

  test("is run by effects, without its rule", async () => {
    const { api, service } = await serve(SPEC);
    const { id } = (await api.post("/plans", {})).body;
    const { invoice } = (await service.run({ tenant: "acme", operation: "plan.bill", id })) as any;
    expect((await api.post(`/invoices/${invoice}/dispute`)).status).toBe(200);
    expect((await api.get(`/plans/${id}`)).body.paused).toBe(true);
    expect((await api.get("/memos")).body.data.map(({ text }) => text)).toEqual(["disputed"]);
  });
});

describe("an action of the service", () => {
  test("checks its input and conditions, and answers with its result", async () => {
    const { api, anonymous, service } = await serve(SPEC);
    const reply = await api.post("/quote", { km: 7 });
    expect([reply.status, reply.body]).toEqual([200, "14.00"]);
    expectViolations(await api.post("/quote", {}), "/km required");
    expectError(await api.post("/quote", { km: 501 }), 400, "too_far");
    expectError(await anonymous.post("/quote", { km: 1 }), 401, "unauthenticated");
    expect(await service.run({ tenant: "acme", operation: "quote", input: { km: 2 } })).toBe("4.00");
  });

  test("without a result answers 204, under its rule and its key", async () => {
    const { api, as } = await serve(SPEC);
    expectError(await api.post("/note", { text: "a" }), 403, "forbidden");
    const admin = (await as({ roles: ["admin"] })).with({ "idempotency-key": "k" });
    expectError(await admin.post("/note", { text: "far too long" }), 422, "validation_failed");
    for (const _ of [1, 2]) expect((await admin.post("/note", { text: "a" })).status).toBe(204);
    expectError(await admin.post("/note", { text: "b" }), 422, "idempotency_mismatch");
    expect((await api.get("/memos")).body.data).toHaveLength(1);
  });

  test("takes the author's routes, templates and versions, also under a resource's name", async () => {
    const { api } = await serveOpen(`
service:
  actions:
    fare:
      input: { km: { type: integer, required: true } }
      returns: { type: integer, computed: =input.km * 2 }
      failAfter: [{ when: =input.km == 13, error: invalid_state }]
resources:
  fare: { fields: { km: { type: string } } }
endpoints:
  replies: { result: { body: { data: =result } } }
  routes:
    GET /fares/for/{km}: fare
    POST /price: { operation: fare, status: 202, body: { price: =result } }
    POST /fares: fare.create
versions:
  header: Version
  current: "2"
  older:
    "1": { differs: [{ input: fare.km, named: distance }] }
`);
    expect((await api.get("/fares/for/4")).body).toEqual({ data: 8 });
    const old = await api.with({ version: "1" }).post("/price", { distance: 5 });
    expect([old.status, old.body]).toEqual([202, { price: 10 }]);
    expect((await api.with({ version: "1" }).post("/fares", { km: "x" })).body.km).toBe("x");
    expectError(await api.post("/price", { km: 13 }), 409, "invalid_state");
    expectError(await api.post("/fare", { km: 1 }), 404, "not_found");
  });
});

describe("a result in an older version", () => {
  const versioned = (differs) => `
service:
  actions:
    fare: { returns: { type: integer, computed: 250 } }
    plain: {}
resources:
  plan:
    actions:
      self: { returns: { type: ref, to: plan, embed: true, computed: =self } }
      preview:
        returns:
          type: object
          fields:
            cents: { type: integer, required: true }
            tax: { type: integer, required: true }
            tier: { type: string, enum: [basic, gold] }
            lines: { type: array, items: { type: object, fields: { text: { type: string } } } }
          computed: { cents: 1250, tax: 1, tier: gold, lines: [{ text: a }] }
versions:
  current: "2"
  older: { "1": { differs: [${differs}] } }
`;

  test("is translated, for a repeat too", async () => {
    const { api } = await serveOpen(
      versioned(
        `
        { result: fare, as: { type: string }, down: =string(value) },
        { result: plan.preview.cents, at: price.total, as: { type: decimal, scale: 2 }, down: =decimal(value) / 100 },
        { result: plan.preview.tax, absent: true },
        { result: plan.preview.tier, shownAs: { gold: basic } },
        { result: plan.preview.lines.text, named: label },
        { result: plan.preview.free, removed: { type: boolean }, value: "=has(self.tier)" }`.replaceAll(
          "\n",
          "",
        ),
      ),
    );
    const path = `/plans/${(await api.create("/plans")).id}/preview`;
    const old = api.with({ "api-version": "1" });
    expect([(await api.post("/fare")).body, (await old.post("/fare")).body]).toEqual([250, "250"]);
    expect((await api.post(path)).body).toEqual({
      cents: 1250,
      tax: 1,
      tier: "gold",
      lines: [{ text: "a" }],
    });
    for (const _ of [1, 2])
      expect((await old.post(path, {}, { "idempotency-key": "k" })).body).toEqual({
        price: { total: "12.50" },
        tier: "basic",
        lines: [{ label: "a" }],
        free: true,
      });
  });

  test.each([
    ["{ result: plain.a, named: b }", 'has no "returns"'],
    ["{ result: plan.self.id, named: b }", 'differ by "field"'],
    ["{ result: fare, named: b }", "needs a member"],
    ["{ result: plan.preview.taxes, named: b }", "taxes"],
    ["{ result: plan.preview.tax, fill: 1 }", 'does not apply to "result"'],
  ])("cannot differ by %s", (entry, message) => {
    expect(mistakesOf(`ninefold: 1${versioned(entry)}`)).toEqual([expect.stringContaining(message)]);
  });
});

test("a sandbox serves a spec that has only actions, on its clock and with its faults", async () => {
  const { tenant } = await openSandbox(`
ninefold: 1
service:
  actions: { time: { returns: { type: timestamp, computed: =now } } }
`);
  const { api, control } = await tenant();
  await control.post("/clock", { advance: "400d" });
  expect(Date.parse((await api.post("/time")).body)).toBeGreaterThan(Date.now() + 399 * 86_400_000);
  await control.create("/faults", { operation: "time", error: "unavailable" });
  expectError(await api.post("/time"), 503, "unavailable");
});

describe("an effect with a key", () => {
  test("makes one record for simultaneous requests, and leaves a found one as it is", async () => {
    const { api } = await serveNodes(SPEC);
    const replies = await times(20, (index) =>
      api.post("/sign_up", { email: "ann@example.com", name: `Ann ${index}` }),
    );
    const customers = (await api.get("/customers")).body.data;
    expect(customers).toMatchObject([
      { visits: 20, name: replies.find(({ body }) => body.visits === 1).body.name },
    ]);
    expect(new Set(replies.map(({ body }) => body.id))).toEqual(new Set([customers[0].id]));
  });

  test("finds what the same commit has made, by several fields or an id", async () => {
    const { api } = await serveOpen(`
service:
  actions:
    tag:
      input: { names: { type: array, items: { type: string }, required: true } }
      effects:
        - { create: board, key: id, set: { id: main }, as: board }
        - { create: tag, each: =input.names, key: [board, name], set: { board: =effects.board, name: =item }, as: tags }
      returns: { type: array, items: { type: ref, to: tag }, computed: =effects.tags }
resources:
  board: { id: { kind: client } }
  tag:
    id: { kind: counter }
    fields: { board: { type: ref, to: board }, name: { type: string } }
    invariants: { once: { unique: [name, board] } }
`);
    expect((await api.post("/tag", { names: ["a", "b", "a"] })).body).toEqual([1, 2, 1]);
    expect((await api.post("/tag", { names: ["c", "b"] })).body).toEqual([3, 2]);
  });
});

test.each([
  ["{ set: { name: a } }", 'has no record to "set"'],
  ["{ require: [{ that: =self.name == 'a' }] }", '"self"'],
  ["{ returns: { type: integer } }", "Nothing gives this result its value"],
  ["{ returns: { type: integer, computed: =caller.id } }", "but an integer is needed"],
  ["{ returns: { type: integer, computed: 1, unique: true } }", "applies only to a resource's own fields"],
  ["{ effects: [{ action: og }] }", 'no action "og"'],
  ["{ effects: [{ action: pet.create }] }", "is not an action of the service"],
  ["{ effects: [{ create: pet, key: name, set: { name: a } }] }", "may have the same name"],
  ["{ effects: [{ create: pet, key: name }] }", 'must give "name"'],
  ["{ effects: [{ create: pet, as: a }, { create: pet, as: a }] }", 'is "a" already'],
  ["{ effects: [{ create: pet, as: a }, { action: =effects.a, name: update }] }", "is not an action"],
])("the action %s is a mistake", (action, message) => {
  const spec = `ninefold: 1\nservice: { actions: { go: ${action} } }\nresources: { pet: { fields: { name: { type: string } } } }`;
  expect(mistakesOf(spec)).toEqual([expect.stringContaining(message)]);
});
