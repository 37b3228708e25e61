import { describe, expect, test } from "vitest";
import { expectError, expectViolations } from "../../support/client.js";
import { serve } from "../../support/service.js";

const spec = (rest = "") => `ninefold: 1
resources:
  order:
    fields: { note: { type: string, unique: true, search: true } }
    children: { lines: { resource: line } }
    actions:
      charge: { set: { note: charged }, failAfter: [{ when: =true, error: invalid_state }] }
  line:
    id: { kind: counter }
    fields:
      order: { type: ref, to: order, required: true, filter: true }
      after: { type: ref, to: line }
events: { types: { made: [order.create, line.create] } }
auth:
  schemes: { key: { type: apiKey, header: Authorization, scheme: Bearer, query: key } }
  roles: [staff]
  allow: { "*": true, $batch.run: true, $event.list: true, $webhook.create: true, order.delete: ="staff" in caller.roles }
${rest}`;

const post = (path, body?, name?) => ({ method: "POST", path, body, name });
const statuses = (reply) => reply.body.replies.map(({ status }) => status);

async function start(rest?, options?) {
  const server = await serve(spec(rest), options);
  const { secret } = await server.service.keys.create({ tenant: "acme" });
  const api = server.anonymous.with({ authorization: `Bearer ${secret}` });
  const notes = async () => (await api.all("/orders")).map(({ note }) => note);
  return {
    ...server,
    api,
    secret,
    notes,
    batch: (requests, more = {}, headers = {}) => api.post("/batch", { requests, ...more }, headers),
  };
}

describe.each([true, false])("with atomic: %s", (atomic) => {
  test("later requests use earlier ids and see earlier writes, and other text stays as it is", async () => {
    const { batch } = await start();
    const reply = await batch(
      [
        post("/orders", { note: "{x} and {order}" }, "order"),
        post("/lines", { order: "{order}" }, "first"),
        post("/lines", { order: "{order}", after: "{first}" }),
        { method: "GET", path: "/orders/{order}?expand=lines" },
        { method: "GET", path: "/lines?order=%7Border%7D" },
        { method: "GET", path: "/orders?q=order&sort=relevance" },
        { method: "DELETE", path: "/lines/2" },
      ],
      { atomic },
    );
    expect(statuses(reply), reply.text).toEqual([201, 201, 201, 200, 200, 200, 204]);
    const [order, , second, read, lines, found, deleted] = reply.body.replies.map(({ body }) => body);
    expect(second).toMatchObject({ order: order.id, after: 1 });
    expect(read).toMatchObject({ note: "{x} and {order}", lines: [{ id: 1 }, { id: 2 }] });
    expect([lines.data.length, found.data.length, deleted]).toEqual([2, 1, null]);
  });

  test("a repeat with its key stores nothing twice, and another batch cannot have that key", async () => {
    const { batch, api } = await start("limits: { idempotency: { required: [line.create] } }");
    const requests = [post("/orders", {}, "o"), post("/lines", { order: "{o}" })];
    const send = (sent) => batch(sent, { atomic }, { "idempotency-key": "k" });
    const [first, again] = [await send(requests), await send(requests)];
    expect(statuses(first)).toEqual([201, 201]);
    expect([again.body, again.headers.get("idempotent-replayed")]).toEqual([first.body, "true"]);
    expectError(await send([...requests, post("/orders")]), 422, "idempotency_mismatch");
    expect(await api.all("/events")).toHaveLength(2);
    expect((await batch(requests, { atomic })).text).toContain("idempotency_required");
  });

  test("each request counts against rate limits", async () => {
    const { batch, notes } = await start(
      "limits: { rate: { orders: { requests: 2, per: 1h, operations: order.create } } }",
    );
    const reply = await batch(
      ["a", "b", "c"].map((note) => post("/orders", { note })),
      { atomic },
    );
    expect(atomic ? reply.status : statuses(reply)).toEqual(atomic ? 429 : [201, 201, 429]);
    expect(await notes()).toEqual(atomic ? [] : ["b", "a"]);
  });

  test("interceptors stand around each request, and a key in the query counts for all", async () => {
    const seen: string[] = [];
    const intercept = async (exchange, next) => {
      const reply = await next();
      seen.push(`${exchange.route.operation.id} ${reply.status}`);
      return reply;
    };
    const { anonymous, secret } = await start("", { interceptors: [intercept] });
    await anonymous.post(`/batch?key=${secret}`, {
      atomic,
      requests: [post("/orders"), { method: "GET", path: "/orders?limit=1" }],
    });
    expect(seen.toSorted()).toEqual(["$batch.run 200", "order.create 201", "order.list 200"]);
  });
});

test.each([
  [post("/orders", { note: "a" }), 409, "already_exists"],
  [post("/lines", {}), 422, "validation_failed"],
  [post("/orders/{a}/charge"), 409, "invalid_state"],
  [post("/webhooks", { url: "http://10.0.0.1/", events: ["*"] }), 422, "validation_failed"],
  [{ method: "DELETE", path: "/orders/{a}" }, 403, "forbidden"],
  [
    { method: "PATCH", path: "/orders/{a}", body: {}, headers: { "If-Match": '"9"' } },
    412,
    "precondition_failed",
  ],
  [{ method: "GET", path: "/_health" }, 404, "not_found"],
  [post("/batch", { requests: [] }), 400, "malformed_request"],
])("%o ends an atomic batch with its own error, and nothing is stored", async (request, status, code) => {
  const { batch, api, notes } = await start();
  const reply = await batch([post("/orders", { note: "a" }, "a"), request, post("/orders", { note: "c" })]);
  expectError(reply, status, code);
  expect([reply.headers.get("failed-request"), reply.body.detail]).toEqual([
    "1",
    expect.stringMatching(/^requests\[1\]: /),
  ]);
  expect([await notes(), await api.all("/events")]).toEqual([[], []]);
});

test("one by one, a request fails alone, with those that need its id", async () => {
  const { batch, notes } = await start();
  const requests = [
    post("/orders", { note: "a" }),
    post("/orders", { note: "a" }, "twin"),
    post("/lines", { order: "{twin}" }),
    post("/orders", { note: "b" }),
  ];
  const reply = await batch(requests, { atomic: false });
  expect(statuses(reply)).toEqual([201, 409, 400, 201]);
  expect(reply.body.replies[2].body.detail).toContain("uses {twin}");
  expect(await notes()).toEqual(["b", "a"]);
});

test("a batch that is wrong in itself runs nothing", async () => {
  const { batch, notes } = await start();
  const requests = [
    post("/lines", { order: "{o}" }),
    post("/orders", {}, "o"),
    { ...post("/orders", {}, "o"), headers: { Authorization: "x" } },
  ];
  expectViolations(
    await batch(requests, { atomic: false }),
    "/requests/0 ref",
    "/requests/2/name unique",
    "/requests/2/headers/Authorization forbidden",
  );
  expectViolations(await batch(Array.from({ length: 1001 }, () => post("/orders"))), "/requests maxItems");
  expectViolations(await batch([{ method: "POST", path: "orders" }]), "/requests/0/path pattern");
  expect(await notes()).toEqual([]);
});

test("* does not allow it, and a public batch opens no other route", async () => {
  const closed = await serve(`${spec().replace("$batch.run: true, ", "")}endpoints: { batch: true }`);
  expectError(await closed.api.post("/batch", { requests: [] }), 403, "forbidden");
  const { anonymous } = await serve(
    spec(
      "endpoints: { routes: { POST /all: { operation: $batch.run, public: true }, POST /orders: order.create } }",
    ),
  );
  expectError(await anonymous.post("/all", { requests: [post("/orders")] }), 401, "unauthenticated");
});

describe("each request of an atomic batch is as if it came alone", () => {
  const SPEC = `ninefold: 1
auth: none
resources:
  customer: { id: { kind: client }, fields: { vip: { type: boolean, required: true } } }
  hold:
    fields: { customer: { type: ref, to: customer, required: true, onDelete: cascade }, due: { type: timestamp } }
states:
  hold:
    status:
      values: [held, done, lapsed]
      initial: held
      transitions: { confirm: { from: held, to: done }, lapse: { from: held, to: lapsed, at: =self.due } }
events: { types: { vip: { on: hold.create, when: =self.customer.vip } } }
limits: { idempotency: { operations: [hold.create] }, rate: { holds: { requests: 2, per: 1h, operations: hold.create } } }
endpoints:
  request: { formats: [form] }
  routes:
    POST /batch: $batch.run
    POST /customers: customer.create
    DELETE /customers/{id}: customer.delete
    POST /holds: hold.create
    POST /holds/{id}/confirm: hold.confirm
    POST /guarded: [{ when: "=request.body.customer == 'root'", error: forbidden }, hold.create]
    GET /events: $event.list
`;
  const customer = post("/customers", { id: "root", vip: true }, "c");
  const hold = (more = {}) => post("/holds", { customer: "{c}", ...more }, "h");

  test("in its events, and a repeat counts against no limit of theirs", async () => {
    const { api } = await serve(SPEC);
    const requests = [
      customer,
      hold(),
      post("/holds", { customer: "{c}" }),
      { method: "DELETE", path: "/customers/{c}" },
    ];
    for (let time = 0; time < 2; time++)
      expect(statuses(await api.post("/batch", { requests }, { "idempotency-key": "k" }))).toEqual([
        201, 201, 201, 204,
      ]);
    expect(await api.all("/events")).toHaveLength(2);
  });

  test("or else it is refused", async () => {
    const { api } = await serve(SPEC);
    const send = (...requests) => api.post("/batch", { requests: [customer, ...requests] });
    expectError(await send(post("/guarded", { customer: "{c}" })), 400, "malformed_request");
    expectError(
      await send(hold({ due: "2020-01-01T00:00:00Z" }), post("/holds/{h}/confirm")),
      409,
      "invalid_state",
    );
    expect(await api.all("/events")).toEqual([]);
  });

  test("in its credentials", async () => {
    const { service, anonymous } = await serve(`ninefold: 1
resources: { note: {} }
endpoints: { routes: { POST /batch: $batch.run, POST /notes: note.create, GET /notes: { operation: note.list, schemes: b } } }
auth:
  schemes: { a: { type: apiKey, header: A }, b: { type: apiKey, header: B } }
  roles: [admin]
  allow: { "*": true, $batch.run: true, note.get: ="admin" in caller.roles }
`);
    const key = async (scheme, roles) =>
      (await service.keys.create({ tenant: "acme", subject: "x", scheme, roles })).secret;
    const both = anonymous.with({ a: await key("a", ["admin"]), b: await key("b", []) });
    const reply = await both.post("/batch", {
      requests: [post("/notes"), { method: "GET", path: "/notes" }],
    });
    expect(reply.body.replies[1].body.data).toEqual([]);
  });
});

test("one by one, a batch that runs out of time is never answered as if it were whole", async () => {
  const slow = async (exchange, next) => {
    // It holds the event loop, so that the time-out's own timer comes too late.
    for (const end = performance.now() + 600; exchange.part && performance.now() < end;);
    return exchange.part ? { status: 201, headers: {} } : next();
  };
  const { batch } = await start("limits: { timeout: 1s }", { interceptors: [slow] });
  expectError(
    await batch([post("/orders"), post("/orders"), post("/orders")], { atomic: false }),
    503,
    "timeout",
  );
});
