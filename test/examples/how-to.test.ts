import { createHmac } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.js";
import { receiver } from "../support/receiver.js";
import { serve, serveOpen } from "../support/service.js";

const PAGE = join(ROOT, "docs/guides/parcels.yaml");

test("the guide's made-up API works", async () => {
  const { api, url, clock, faults } = await serve(readFileSync(PAGE, "utf8"), { file: PAGE });
  const hooks = await receiver();
  const { hook } = await api.create("/v2/hooks", { hook: { target: hooks.url, topics: ["parcel/moved"] } });
  const { depot } = await api.create("/v2/depots", { depot: { code: "north" } });
  const add = (grams) =>
    api.post("/v2/depots/north/parcels", { parcel: { weight_grams: grams, colour: "red" } });
  const { parcel } = (await add(5)).body;
  expect(parcel).toEqual({
    object: "parcel",
    id: expect.stringMatching(/^pcl_[0-9a-f]{16}$/),
    depot: "north",
    number: 1,
    weight_grams: 5,
    metadata: {},
    status: "open",
    shipped_at: null,
    created: expect.any(Number),
    url: `${url}/v2/parcels/${parcel.id}`,
  });
  expect(await add(0)).toMatchObject({ status: 400, body: { error: { code: 1001, field: "weight_grams" } } });

  for (const grams of [20, 30]) await add(grams);
  const list = "/v2/depots/north/parcels?min_weight=10&status=open,shipped&page_size=1";
  const first = (await api.get(list)).body;
  const second = (await api.get(`${list}&page_token=${first.next_page_token}`)).body;
  expect([first, second]).toMatchObject([
    { parcels: [{ number: 3 }] },
    { parcels: [{ number: 2 }], next_page_token: null },
  ]);

  expect((await api.post(`/v2/parcels/${parcel.id}:ship`)).status).toBe(202);
  clock.advance(60_000);
  await expect
    .poll(() =>
      hooks
        .events()
        .map(({ was }) => String(was))
        .toSorted(),
    )
    .toEqual(["open", "shipped"]);
  const late = await api.patch(`/v2/parcels/${parcel.id}`, { parcel: { status: "canceled" } });
  expect(late.body.error).toMatchObject({ code: 1100, message: "The parcel is delivered." });
  for (const { headers, body } of hooks.requests) {
    const signature = createHmac("sha256", hook.secret).update(`${headers["x-parcel-time"]}:${body}`);
    expect(headers["x-parcel-signature"]).toBe(signature.digest("base64"));
    expect(JSON.parse(body).depot).toEqual(depot);
  }
  expect(faults()).toEqual([]);
});

test("its recipes for keys, revisions, RPC paths and list envelopes work", async () => {
  const { api, faults } = await serveOpen(`
resources:
  ticket:
    id: { field: row, hidden: true }
    timestamps: { created: { field: created, hidden: true }, updated: false }
    fields:
      number: { type: integer, counter: true, hidden: true }
      key: { type: string, unique: true, readOnly: true }
      revision: { type: integer, required: true, readOnly: true, default: 1 }
      title: { type: string }
    operations:
      create: { set: { key: "='PROJ-' + string(self.number)" } }
      update:
        input: { expected: { type: integer, required: true } }
        require: [{ that: =input.expected == self.revision, else: precondition_failed }]
        set: { revision: =self.revision + 1 }
endpoints:
  list: { sort: { default: created }, filters: { "query[title]": { field: title, operator: eq } } }
  replies:
    list: { body: { results: "=items.map(item, {'ticket': item})", next: =page.?next_cursor } }
  routes:
    POST /tickets: ticket.create
    PATCH /tickets/{key}: ticket.update
    POST /tickets.info: { operation: ticket.get, params: { ticket: { field: key, in: body } } }
    POST /tickets/search: ticket.list
errors:
  body: { ok: false, error: =error.code }
  cases:
    - { error: precondition_failed, status: 409 }
    - { error: not_found, resource: ticket, code: ticket_not_found }
    - { status: 200 }`);
  for (const title of ["a", "b", "a"]) await api.create("/tickets", { title });
  expect((await api.patch("/tickets/PROJ-2", { expected: 1, title: "c" })).body.revision).toBe(2);
  expect((await api.patch("/tickets/PROJ-2", { expected: 1, title: "d" })).status).toBe(409);
  expect((await api.post("/tickets.info", { ticket: "PROJ-2" })).body.title).toBe("c");
  expect(await api.post("/tickets.info", { ticket: "PROJ-9" })).toMatchObject({
    status: 200,
    body: { ok: false, error: "ticket_not_found" },
  });
  expect((await api.post("/tickets/search", { query: { title: "a" } })).body).toEqual({
    results: ["PROJ-1", "PROJ-3"].map((key) => ({ ticket: { key, revision: 1, title: "a" } })),
  });
  expect(faults()).toEqual([]);
});

test("its recipes for webhooks with one topic, one parent and a plain secret work", async () => {
  const { api, faults } = await serveOpen(`
resources:
  depot: {}
  parcel: { fields: { depot: { type: ref, to: depot, required: true } } }
  hook:
    fields:
      depot: { type: ref, to: depot, required: true }
      topic: { type: string, required: true }
      url: { type: string, format: webhook-url, required: true }
      token: { type: string, writeOnly: true }
events:
  types:
    made: { on: parcel.create, vars: { depot: =self.depot } }
    gone: { on: parcel.delete, vars: { depot: =self.depot } }
  body: [{ id: =self.id }]
  webhooks:
    subscriptions:
      resource: hook
      url: url
      secret: token
      when: =subscription.topic == event.type && subscription.depot == vars.depot
    signature: none
    headers: { X-Token: =secret }`);
  const hooks = await receiver();
  const [north, south] = [await api.create("/depots"), await api.create("/depots")];
  await api.create("/hooks", { depot: north.id, topic: "made", url: hooks.url, token: "plain" });
  await api.create("/parcels", { depot: south.id });
  const { id } = await api.create("/parcels", { depot: north.id });
  await api.delete(`/parcels/${id}`);
  expect(await api.all("/deliveries")).toHaveLength(1);
  await expect.poll(hooks.events).toEqual([[{ id }]]);
  expect(hooks.requests[0]?.headers["x-token"]).toBe("plain");
  expect(faults()).toEqual([]);
});

test("its recipes for tokens, path versions, soft deletion and bare cursors work", async () => {
  const { as, anonymous, faults } = await serve(`ninefold: 1
resources:
  profile: { fields: { owner: { type: string, unique: true } } }
  product:
    id: { alphabet: digits, length: 12 }
    shape: { id: =record.id, type: =resource, attributes: { title: =record.title } }
    fields:
      title: { type: string, required: true, filter: true }
states:
  product:
    deleted: { values: [false, true], initial: false, transitions: { remove: { from: false, to: true } } }
auth:
  schemes: { key: { type: apiKey, header: Authorization } }
  roles: [write]
  allow: { "*": true, product.create: "='write' in caller.roles" }
versions: { current: "2030-01", unknown: current }
errors: { body: { errors: =error.reasons } }
endpoints:
  base: /api/{version}
  list: { cursor: { name: page_info, carriesQuery: true } }
  replies: { list: { headers: { Link: =page.link }, body: =items } }
  routes:
    POST /oauth/token: { base: false, public: true, body: { access_token: seeded, expires_in: 3600 } }
    POST /me: { operation: profile.create, where: { owner: =caller.id } }
    GET /me: { operation: profile.get, where: { owner: =caller.id } }
    POST /products.json: product.create
    GET /products.json: { operation: product.list, where: { deleted: false } }
    DELETE /products/{id}.json: { operation: product.remove, status: 204, body: null }`);
  const form = { "content-type": "application/x-www-form-urlencoded", authorization: `Basic ${btoa("a:b")}` };
  expect((await anonymous.post("/oauth/token", "grant_type=x", form)).body.access_token).toBe("seeded");

  const [ann, bob] = [await as({ subject: "ann", roles: ["write"] }), await as({ subject: "bob" })];
  await ann.create("/api/2030-01/me");
  expect((await ann.get("/api/2030-01/me")).body.owner).toBe("ann");
  expect((await bob.get("/api/2030-01/me")).status).toBe(404);

  const products = "/api/2044-07/products.json";
  expect((await bob.post(products, { title: "a" })).status).toBe(403);
  expect((await ann.post(products, {})).body).toEqual({ errors: { title: ["is required"] } });
  const made: any[] = [];
  for (const title of ["a", "b", "a", "a"]) made.push(await ann.create(products, { title }));
  expect(made[0]).toEqual({
    id: expect.stringMatching(/^\d{12}$/),
    type: "product",
    attributes: { title: "a" },
  });
  expect((await ann.delete(`/api/2044-07/products/${made[2].id}.json`)).status).toBe(204);
  const first = await ann.get(`${products}?title=a&limit=1`);
  const next = /<(.*)>; rel="next"/.exec(first.headers.get("link") ?? "")?.[1];
  expect(next).not.toContain("title=");
  expect([first.body, (await ann.get(next)).body]).toEqual([[made[3]], [made[0]]]);
  expect(faults()).toEqual([]);
});
