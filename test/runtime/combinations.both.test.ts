// Features that meet: each of these needs two or more of them at once.
import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { mistakesOf } from "../support/mistakes.js";
import { serve, serveOpen } from "../support/service.js";
import { openStream } from "../support/stream.js";

const CARD = `type: object, fields: { name: { type: string }, cvc: { type: string, writeOnly: true, required: true } }`;

const ACCOUNTS = `
resources:
  account:
    id: { kind: client }
    fields:
      note: { type: string }
      card: { ${CARD} }
      cards: { type: map, values: { ${CARD} } }
      sealed: { ${CARD}, immutable: true }
      guarded: { ${CARD}, write: "=self.?note.orValue('') == 'new'" }
      codes: { type: string, readOnly: true }
    operations:
      update:
        set: { codes: "=next.?card.?cvc.orValue('-') + next.?cards[?'a'].?cvc.orValue('-')" }
endpoints:
  routes:
    PUT /accounts/{id}: account.update
    PATCH /accounts/{id}: account.update
    GET /accounts/{id}: account.get
`;

test("a PUT can ask only to create, or only to replace", async () => {
  const { api } = await serveOpen(ACCOUNTS);
  const put = (note, headers) => api.send("PUT", "/accounts/a", { note }, headers);
  expectError(await put("early", { "if-match": "*" }), 404, "not_found");
  const racing = await Promise.all(["x", "y", "z"].map((note) => put(note, { "if-none-match": "*" })));
  expect(racing.map(({ status }) => status).toSorted((a, b) => a - b)).toEqual([201, 412, 412]);
  expect((await api.get("/accounts/a")).body).toEqual(racing.find(({ status }) => status === 201)?.body);
  expect((await put("late", { "if-match": "*" })).body.note).toBe("late");
});

test("a PUT keeps the secret members of the objects that it sends, and resets the others", async () => {
  const { api } = await serveOpen(ACCOUNTS);
  const card = (cvc) => ({ name: "Ann", cvc });
  await api.send("PUT", "/accounts/a", { card: card("1"), cards: { a: card("2"), b: card("3") } });
  const { body } = await api.send("PUT", "/accounts/a", { card: {}, cards: { a: { name: "Bo" } } });
  expect([body.codes, body.card, body.cards]).toEqual(["12", { name: null }, { a: { name: "Bo" } }]);
  expectViolations(await api.send("PUT", "/accounts/a", { cards: { b: {} } }), "/cards/b/cvc required");
});

test("a field that cannot be changed does not confirm a guess at its secret member", async () => {
  const { api } = await serveOpen(ACCOUNTS);
  const card = { name: "Ann", cvc: "123" };
  await api.send("PUT", "/accounts/a", { note: "new", sealed: card, guarded: card });
  await api.patch("/accounts/a", { note: "old" });
  for (const cvc of ["123", "999"]) {
    expectViolations(await api.patch("/accounts/a", { sealed: { cvc } }), "/sealed immutable");
    expectError(await api.patch("/accounts/a", { guarded: { cvc } }), 403, "forbidden");
  }
  const asRead = { sealed: { name: "Ann" }, guarded: { name: "Ann" } };
  expect((await api.send("PUT", "/accounts/a", asRead)).status).toBe(200);
});

const PARCELS = `ninefold: 1
auth: { schemes: { key: { type: apiKey } }, roles: [boss], allow: { "*": true } }
resources:
  parcel:
    history: true
    fields:
      grams: { type: integer }
      value: { type: integer, required: true, default: 500, read: "='boss' in caller.roles" }
      address: { type: object, fields: { city: { type: string }, zip: { type: string } } }
versions:
  current: "2"
  older:
    "1":
      differs:
        - { field: parcel.address.city, at: town }
        - { field: parcel.grams, at: size.grams }
        - { field: parcel.dear, removed: { type: boolean }, value: "=self.value > 100" }
`;

test("an older version leaves out what it derives from a hidden field", async () => {
  const { api, as, faults } = await serve(PARCELS);
  const path = `/parcels/${(await api.create("/parcels")).id}`;
  const boss = await as({ roles: ["boss"] });
  expect((await boss.get(path, { "api-version": "1" })).body.dear).toBe(true);
  const reply = await api.get(path, { "api-version": "1" });
  expect([reply.status, reply.body.dear, faults()]).toEqual([200, undefined, []]);
});

test("a history shows changes where an older version has the fields", async () => {
  const { api } = await serve(PARCELS);
  const { id } = await api.create("/parcels", { grams: 1, address: { city: "Ely", zip: "1" } });
  await api.patch(`/parcels/${id}`, { grams: 2, address: { city: "Rye" } });
  await api.patch(`/parcels/${id}`, { address: { zip: "2" } });
  const entries = await api.with({ "api-version": "1" }).all(`/parcels/${id}/history`);
  expect(entries.slice(0, 2).map(({ changes }) => changes)).toEqual([
    { address: { from: { zip: "1" }, to: { zip: "2" } } },
    { "size.grams": { from: 1, to: 2 }, town: { from: "Ely", to: "Rye" } },
  ]);
});

test("an event whose template fails does not keep readers from the others", async () => {
  const { api, url, faults } = await serveOpen(`
resources: { share: { fields: { parts: { type: integer, required: true } } } }
events: { types: { made: { on: share.create, body: { each: =12 / self.parts } } } }`);
  for (const parts of [3, 0, 4]) await api.create("/shares", { parts });
  const bare = { id: expect.any(String), type: "made", timestamp: expect.any(String), error: "internal" };
  const expected = [{ each: 4 }, bare, { each: 3 }];
  expect(await api.all("/events?sort=created_at")).toEqual(expected);
  const stream = await openStream(`${url}/events/stream?last_event_id=0`);
  await expect.poll(() => stream.events().map(({ body }) => body)).toEqual(expected);
  expect(faults()[0]).toContain("12 / self.parts");
});

test("an error case must name a rule that exists", () => {
  const mistakesWith = (rule) =>
    mistakesOf(`ninefold: 1
resources:
  note:
    fields: { n: { type: integer, required: true } }
    invariants: { small: { that: =self.n < 9, field: n } }
errors: { cases: [{ rule: ${rule}, status: 400 }] }
endpoints: { resources: { note: { errors: [{ rule: ${rule}, status: 400 }] } } }`);
  expect(mistakesWith("[required, small, not_found]")).toEqual([]);
  expect(mistakesWith("maxlength")).toEqual([
    expect.stringContaining("maxLength"),
    expect.stringContaining("maxLength"),
  ]);
});

test("the headers of every reply can echo one of the request", async () => {
  const { api } = await serveOpen(`
resources: { note: {} }
endpoints: { headers: { X-Trace: "=request.headers[?'x-trace']" } }`);
  const traceOf = async (path, headers = {}) => (await api.get(path, headers)).headers.get("x-trace");
  expect(await traceOf("/notes", { "X-Trace": "a" })).toBe("a");
  expect(await traceOf("/nowhere", { "X-Trace": "b" })).toBe("b");
  expect(await traceOf("/notes")).toBeNull();
});
