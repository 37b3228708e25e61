import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { receiver } from "../support/receiver.js";
import { serveOpen } from "../support/service.js";

/** Serves `parts` as version 2, and gives a client for it and one for a version 1 that has `differs`. */
async function both(parts: string, ...differs: string[]) {
  const versions = `versions: { current: "2", older: { "1": { differs: [${differs.join(", ")}] } } }`;
  const served = await serveOpen(`${parts}\n${versions}`);
  return { ...served, old: served.api.with({ "api-version": "1" }) };
}

const own = ({ id: _id, created_at: _created, updated_at: _updated, ...fields }) => fields;

test("fields that moved into an object are written, patched and blamed at their old places", async () => {
  const { api, old } = await both(
    `resources:
  shop:
    fields:
      address:
        type: object
        fields: { city: { type: string, maxLength: 5 }, zip: { type: string }, floor: { type: integer } }`,
    "{ field: shop.address.floor, absent: true }",
    "{ field: shop.address.city, at: city }",
    "{ field: shop.address.zip, at: postcode }",
  );
  const empty = await old.create("/shops", { city: null });
  expect(own(empty)).toEqual({ city: null, postcode: null });
  expect((await api.get(`/shops/${empty.id}`)).body.address).toBeNull();

  const { id } = await api.create("/shops", { address: { city: "Oslo", zip: "1", floor: 3 } });
  expect(own((await old.patch(`/shops/${id}`, { postcode: null })).body)).toEqual({
    city: "Oslo",
    postcode: null,
  });
  expect((await api.get(`/shops/${id}`)).body.address).toEqual({ city: "Oslo", zip: null, floor: 3 });
  expectViolations(
    await old.patch(`/shops/${id}`, { city: "Trondheim", address: { floor: 1 } }),
    "/city maxLength",
    "/address additionalProperties",
  );
});

test("fields that moved out of an object are found in it, by filters and sorts too", async () => {
  const { api, old } = await both(
    `resources:
  shop: { fields: { city: { type: string, filter: true, sort: true }, zip: { type: string }, name: { type: string } } }`,
    "{ field: shop.city, at: address.city }",
    "{ field: shop.zip, at: address.zip }",
  );
  const shop = await old.create("/shops", { address: { zip: "1" }, name: "a" });
  expect(own(shop)).toEqual({ address: { city: null, zip: "1" }, name: "a" });
  await old.patch(`/shops/${shop.id}`, { address: { city: "Oslo" } });
  await api.create("/shops", { city: "Bergen" });
  expect(await old.all("/shops?address.city=Oslo")).toMatchObject([{ address: { city: "Oslo", zip: "1" } }]);
  expect((await old.all("/shops?sort=address.city")).map(({ address }) => address.city)).toEqual([
    "Bergen",
    "Oslo",
  ]);
  expectError(await old.get("/shops?city=Oslo"), 400, "malformed_request");
  expectViolations(await old.post("/shops", { address: "Oslo" }), "/address type");
  expectViolations(
    await old.post("/shops", { address: { town: "Oslo" } }),
    "/address/town additionalProperties",
  );
  expect((await old.patch(`/shops/${shop.id}`, { address: null })).body.address).toBeNull();
  expect(own((await api.get(`/shops/${shop.id}`)).body)).toEqual({ city: null, zip: null, name: "a" });
});

test("differences reach into arrays and maps", async () => {
  const line = `{ type: object, fields: { sku: { type: string, required: true },
        unit: { type: string, enum: [piece, box], required: true } } }`;
  const { api, old } = await both(
    `resources:
  cart:
    fields:
      lines: { type: array, items: ${line} }
      saved: { type: map, values: ${line} }`,
    "{ field: cart.lines.sku, named: code }",
    "{ field: cart.lines.unit, values: { piece: pc }, fill: piece }",
    "{ field: cart.lines, named: items }",
    "{ field: cart.saved.sku, named: code }",
  );
  const cart = await old.create("/carts", {
    items: [{ code: "a" }],
    saved: { x: { code: "b", unit: "box" } },
  });
  expect(own(cart)).toEqual({ items: [{ code: "a", unit: "pc" }], saved: { x: { code: "b", unit: "box" } } });
  await old.patch(`/carts/${cart.id}`, { items: [{ code: "c" }], saved: { x: { code: "d" } } });
  expect(own((await api.get(`/carts/${cart.id}`)).body)).toEqual({
    lines: [{ sku: "c", unit: "piece" }],
    saved: { x: { sku: "d", unit: "box" } },
  });
  expectViolations(
    await old.post("/carts", { items: [{ code: "a", unit: "piece" }, { sku: "a" }] }),
    "/items/0/unit enum",
    "/items/1/sku additionalProperties",
    "/items/1/code required",
  );
});

test("a field that became required is filled in, but never by a patch that leaves it out", async () => {
  const { api, old } = await both(
    `resources:
  user:
    fields:
      email: { type: string, required: true }
      name: { type: string, required: true }
      plan: { type: string, required: true }
      phone: { type: string }`,
    "{ field: user.name, fill: =input.email }",
    "{ field: user.plan, absent: true, fill: free }",
    "{ field: user.phone, value: unknown }",
  );
  const user = await old.create("/users", { email: "a@example.com" });
  expect(own(user)).toEqual({ email: "a@example.com", name: "a@example.com", phone: "unknown" });
  const path = `/users/${user.id}`;
  expect((await api.get(path)).body).toMatchObject({ plan: "free", phone: null });
  await api.patch(path, { plan: "paid", name: "Ada" });
  await old.patch(path, { email: "b@example.com" });
  expect((await api.get(path)).body).toMatchObject({ email: "b@example.com", plan: "paid", name: "Ada" });
  expectViolations(await api.post("/users", { email: "c" }), "/name required", "/plan required");
  expectViolations(await old.post("/users", { name: "Ada" }), "/email required");
});

test("a removed field is accepted, not stored, and shown with its value", async () => {
  const { api, old } = await both(
    "resources: { item: { fields: { stock: { type: integer, required: true }, code: { type: string, writeOnly: true } } } }",
    "{ field: item.available, removed: { type: boolean }, value: =self.stock > 0 }",
    "{ field: item.colour, removed: { type: string } }",
    "{ field: item.pin, removed: { type: string, writeOnly: true } }",
  );
  const item = await old.create("/items", {
    stock: 2,
    available: false,
    colour: "red",
    code: "secret",
    pin: "1",
  });
  expect(own(item)).toEqual({ stock: 2, available: true, colour: null });
  expect(own((await api.get(`/items/${item.id}`)).body)).toEqual({ stock: 2 });
});

test("a converted field has its old type in bodies, filters and errors", async () => {
  const { api, old, faults } = await both(
    `resources:
  bill:
    fields:
      cents: { type: integer, minimum: 1, required: true, filter: true }
      year: { type: integer }`,
    `{ field: bill.cents, named: price, as: { type: decimal, scale: 2 },
       down: =decimal(value) / 100, up: =int(value * 100) }`,
    "{ field: bill.year, as: { type: string }, down: =string(value), up: =int(value) }",
  );
  const bill = await old.create("/bills", { price: "19.99", year: "2030" });
  expect(own(bill)).toEqual({ price: "19.99", year: "2030" });
  expect(own((await api.get(`/bills/${bill.id}`)).body)).toEqual({ cents: 1999, year: 2030 });
  await api.create("/bills", { cents: 5 });
  expect((await old.all("/bills?price[lt]=1.50")).map(own)).toEqual([{ price: "0.05", year: null }]);
  expectViolations(await old.post("/bills", { price: 5, year: "soon" }), "/price type", "/year format");
  expectViolations(await old.post("/bills", { price: "0.00" }), "/price minimum");
  expect((await old.patch(`/bills/${bill.id}`, { year: null })).body.year).toBeNull();
  expect(faults()).toEqual([]);
});

test("one field can stand for several", async () => {
  const { api, old } = await both(
    "resources: { user: { fields: { first: { type: string, required: true }, last: { type: string, required: true } } } }",
    "{ field: user.first, at: name.first }",
    "{ field: user.last, at: name.last }",
    `{ field: user.name, as: { type: string, pattern: "^[^ ]+ [^ ]+$" }, down: "=value.first + ' ' + value.last",
       up: "={'first': value.split(' ')[0], 'last': value.split(' ')[1]}" }`,
  );
  const user = await old.create("/users", { name: "Ada King" });
  expect(own(user)).toEqual({ name: "Ada King" });
  expect(own((await api.get(`/users/${user.id}`)).body)).toEqual({ first: "Ada", last: "King" });
  expectViolations(await old.post("/users", { name: "Ada" }), "/name pattern");
});

const TASKS = `resources:
  task: { fields: { size: { type: string, enum: [small, large], filter: true }, why: { type: string, readOnly: true } } }
states:
  task:
    status:
      values: [open, held, done]
      initial: open
      transitions:
        hold: { from: open, to: held }
        finish:
          from: open
          to: done
          input: { reason: { type: string, required: true, maxLength: 5 }, by: { type: string, required: true } }
          require: [{ that: "=input.reason != 'none'", else: no_reason }, { that: "=input.reason != 'later'", else: early }]
          set: { why: =input.reason + input.by }
events: { types: { task.held: task.hold, task.done: task.finish } }
errors: { codes: { no_reason: { status: 422 }, early: { status: 400 } } }`;

test("a value that a version lacks is shown, and found, as another", async () => {
  const { api, old } = await both(
    TASKS,
    "{ field: task.status, shownAs: { held: open } }",
    "{ field: task.size, readAs: { huge: large } }",
  );
  const { id } = await old.create("/tasks", { size: "huge" });
  await api.create("/tasks");
  expect((await api.post(`/tasks/${id}/hold`)).body).toMatchObject({ size: "large", status: "held" });
  expect((await old.all("/tasks?status=open")).map(({ status }) => status)).toEqual(["open", "open"]);
  expect(await old.all("/tasks?status[in]=open")).toHaveLength(2);
  expect(await old.all("/tasks?status[ne]=open")).toEqual([]);
  expectError(await old.get("/tasks?status=held"), 400, "malformed_request");
});

test("inputs, routes and errors keep their old names", async () => {
  const { api, old } = await both(
    TASKS,
    "{ input: task.finish.reason, named: note }",
    "{ input: task.finish.by, absent: true, fill: '!' }",
    "{ route: 'POST /tasks/{id}/finish', named: 'PUT /tasks/{task}/close' }",
    "{ route: 'GET /tasks/{id}', named: 'GET /task/{id}' }",
    "{ route: 'POST /tasks/{id}/hold', absent: true }",
    "{ error: no_reason, named: bad_note, status: 400 }",
    "{ error: early, shownAs: invalid_state }",
  );
  const created = await old.post("/tasks");
  const { id } = created.body;
  expect(created.headers.get("location")).toBe(`/task/${id}`);
  const close = (body) => old.send("PUT", `/tasks/${id}/close`, body);
  expectViolations(
    await close({ note: "too long", by: "me" }),
    "/note maxLength",
    "/by additionalProperties",
  );
  expectError(await close({ note: "none" }), 400, "bad_note");
  expectError(await close({ note: "later" }), 409, "invalid_state");
  expectError(await api.post(`/tasks/${id}/finish`, { reason: "none", by: "me" }), 422, "no_reason");
  expectError(await old.post(`/tasks/${id}/hold`), 404, "not_found");
  expectError(await old.post(`/tasks/${id}/finish`, { note: "ok" }), 404, "not_found");
  expectError(await api.send("PUT", `/tasks/${id}/close`, { reason: "ok", by: "me" }), 404, "not_found");
  expect((await close({ note: "ok" })).body).toMatchObject({ status: "done", why: "ok!" });
});

test("event types keep their old names, and one that a version lacks is never shown to it", async () => {
  const { api, old } = await both(
    TASKS,
    "{ event: task.done, named: task.closed }",
    "{ event: task.held, absent: true }",
  );
  const [named, every, current] = [await receiver(), await receiver(), await receiver()];
  expect((await old.create("/webhooks", { url: named.url, events: ["task.closed"] })).events).toEqual([
    "task.closed",
  ]);
  await old.create("/webhooks", { url: every.url, events: ["*"] });
  await api.create("/webhooks", { url: current.url, events: ["*"] });
  expectViolations(
    await old.post("/webhooks", { url: named.url, events: ["task.done", "task.held"] }),
    "/events/0 enum",
    "/events/1 enum",
  );
  await api.post(`/tasks/${(await api.create("/tasks")).id}/hold`);
  await api.post(`/tasks/${(await api.create("/tasks")).id}/finish`, { reason: "ok", by: "me" });
  const types = (events) => events.map(({ type }) => type).toSorted((a, b) => a.localeCompare(b));
  await expect
    .poll(() => [named, every, current].map((hooks) => types(hooks.events())))
    .toEqual([["task.closed"], ["task.closed"], ["task.done", "task.held"]]);
  expect(types(await old.all("/events"))).toEqual(["task.closed"]);
  expect(types(await old.all("/events?type=task.closed"))).toEqual(["task.closed"]);
});

test("an older version's PUT leaves alone what it cannot see", async () => {
  const { api, old } = await both(
    `resources:
  note: { fields: { text: { type: string }, title: { type: string }, colour: { type: string, required: true } } }
endpoints: { routes: { POST /notes: note.create, "GET /notes/{id}": note.get, "PUT /notes/{id}": { operation: note.update, replace: true } } }`,
    "{ field: note.colour, absent: true, fill: white }",
  );
  const { id } = await api.create("/notes", { text: "a", title: "b", colour: "red" });
  await old.send("PUT", `/notes/${id}`, { text: "c" });
  expect(own((await api.get(`/notes/${id}`)).body)).toEqual({ text: "c", title: null, colour: "red" });
});

test("children, computed fields and a state that is set by value are translated too", async () => {
  const { api, old } = await both(
    `resources:
  cart:
    children: { lines: { resource: line, by: cart, create: true } }
    fields:
      size: { type: integer, computed: =size(self.lines) }
  line: { fields: { cart: { type: ref, to: cart, required: true }, sku: { type: string, required: true } } }
states:
  cart:
    status:
      values: [open, done]
      initial: open
      transitions: { finish: { from: open, to: done, onUpdate: true } }`,
    "{ field: line.sku, named: code }",
    "{ field: cart.lines, named: items }",
    "{ field: cart.size, named: count }",
    "{ field: cart.status, named: state, values: { done: closed } }",
  );
  expectViolations(
    await old.post("/carts", { items: [{ sku: "a" }] }),
    "/items/0/sku additionalProperties",
    "/items/0/code required",
  );
  const { id } = await old.create("/carts", { items: [{ code: "a" }] });
  expectViolations(await old.patch(`/carts/${id}`, { status: "done" }), "/status additionalProperties");
  await old.patch(`/carts/${id}`, { state: "closed" });
  expect(own((await old.get(`/carts/${id}?expand=items`)).body)).toMatchObject({
    items: [{ code: "a" }],
    count: 1,
    state: "closed",
  });
  expect(own((await api.get(`/carts/${id}`)).body)).toEqual({ size: 1, status: "done" });
});
