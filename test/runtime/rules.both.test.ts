import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { mistakesOf } from "../support/mistakes.js";
import { serve } from "../support/service.js";
import { openStream } from "../support/stream.js";

const SPEC = `
ninefold: 1
resources:
  team:
    id: { kind: client }
    fields:
      size: { type: integer, computed: =self.people.count() }
      payroll: { type: integer, computed: "=self.people.sum(p, p.pay)" }
      star: { type: ref, to: person, onDelete: unset }
      star_name: { type: string, computed: =self.star.name }
    children: { people: { resource: person } }
  person:
    id: { kind: client }
    history: true
    shape: { ...: =record, daily: =self.pay / 200 }
    fields:
      team: { type: ref, to: team, required: true }
      name: { type: string, default: =self.id }
      region: { type: string }
      listed: { type: boolean, default: true }
      pay: { type: integer, default: 0, filter: true, read: "=self.id == caller.id || 'hr' in caller.roles", write: "='hr' in caller.roles" }
      yearly: { type: integer, computed: =self.pay * 12 }
      grade: { type: integer, immutable: true, filter: true, sort: true, read: "='hr' in caller.roles" }
      coach: { type: string }
      notes: { type: string, read: "=has(self.coach) && self.coach == caller.id" }
      pin: { type: string, writeOnly: true }
    operations:
      update:
        require: [{ that: "=next.name != 'probe'", message: "='Pay is ' + string(self.pay)" }]
auth:
  schemes: { key: { type: apiKey } }
  roles: [hr]
  allow:
    "*": true
    person.get: ="hr" in caller.roles || (has(self.region) && self.region == caller.claims.region)
    person.list: =self.listed
`;

async function serveStaff() {
  const running = await serve(SPEC);
  const hr = await running.as({ subject: "hr", roles: ["hr"] });
  await hr.create("/teams", { id: "t" });
  for (const [id, region, pay] of [
    ["ann", "north", 1000],
    ["bob", "north", 7777],
    ["cy", "south", 5],
  ])
    await hr.create("/people", { id, region, pay, team: "t", grade: 3 });
  await hr.patch("/teams/t", { star: "cy" });
  return { ...running, hr, ann: await running.as({ subject: "ann", claims: { region: "north" } }) };
}

const idsOf = async (api, path) => (await api.all(path)).map(({ id }) => id);

test("a row rule reads claims, and hides a record from lists, expand, refs and computed fields", async () => {
  const { api, ann, hr } = await serveStaff();
  expect(await idsOf(ann, "/people?limit=1")).toEqual(["bob", "ann"]);
  expect(await idsOf(api, "/people")).toEqual([]);
  expectViolations(await ann.post("/teams", { id: "u", star: "cy" }), "/star ref");
  const { body } = await ann.get("/teams/t?expand=star,people");
  expect(body).toMatchObject({
    size: 2,
    star: "cy",
    star_name: null,
    people: [{ id: "ann" }, { id: "bob" }],
  });
  expect((await hr.get("/teams/t")).body).toMatchObject({ size: 3, payroll: 8782, star_name: "cy" });
});

test("a list rule narrows lists, and leaves get alone", async () => {
  const { ann, hr } = await serveStaff();
  await hr.patch("/people/bob", { listed: false });
  expect(await idsOf(ann, "/people")).toEqual(["ann"]);
  expect((await ann.get("/teams/t?expand=people")).body.people).toHaveLength(1);
  expect((await ann.get("/people/bob")).status).toBe(200);
});

test("a field's read rule has no side door", async () => {
  const { ann, hr, faults } = await serveStaff();
  expect((await ann.get("/people/ann")).body).toMatchObject({ pay: 1000, yearly: 12_000, daily: 5 });
  const { body } = await ann.get("/people/bob");
  expect([body.pay, body.yearly, body.daily, body.grade]).toEqual([undefined, null, undefined, undefined]);
  expect((await ann.get("/teams/t")).body.payroll).toBeNull();
  for (const path of [
    "/people",
    "/teams?expand=people",
    "/people/bob/history",
    "/person_histories?expand=record",
  ])
    expect(JSON.stringify(await ann.all(path)), path).not.toMatch(/:7777\b|grade/);
  expect((await ann.patch("/people/bob", { name: "probe" })).body.detail).not.toContain("7777");
  expect((await hr.patch("/people/bob", { name: "probe" })).body.detail).toBe("Pay is 7777");
  expect(await idsOf(ann, "/people?pay[gt]=1")).toEqual(["ann"]);
  expect(await idsOf(ann, "/people?pay[ne]=1000")).toEqual([]);
  expectError(await ann.get("/people?sort=grade"), 403, "forbidden");
  expectError(await ann.get("/people?grade=3"), 403, "forbidden");
  // A right guess is answered as a wrong one is.
  expectViolations(await ann.patch("/people/bob", { grade: 3 }), "/grade immutable");
  expectError(await ann.patch("/people/bob", { pay: 7777 }), 403, "forbidden");
  expect(faults()).toEqual([]);
});

test("a write rule refuses a change, and lets an unchanged value through", async () => {
  const { ann } = await serveStaff();
  expectError(await ann.patch("/people/ann", { pay: 1001 }), 403, "forbidden");
  expectError(await ann.patch("/people/ann", { pay: null }), 403, "forbidden");
  expectError(await ann.post("/people", { id: "dan", team: "t", pay: 1 }), 403, "forbidden");
  expect((await ann.patch("/people/ann", { pay: 1000, name: "Ann" })).body.name).toBe("Ann");
});

test("a stored reply is not replayed to someone who may no longer read it", async () => {
  const { ann, hr } = await serveStaff();
  const send = () => ann.patch("/people/bob", { coach: "ann", notes: "private" }, { "idempotency-key": "k" });
  expect([(await send()).body.notes, (await send()).body.notes]).toEqual(["private", "private"]);
  await hr.patch("/people/bob", { coach: "hr" });
  expectError(await send(), 403, "forbidden");
});

test("history tells who changed what, keeps no secret, and does not pass to a new record with the same id", async () => {
  const { ann, hr } = await serveStaff();
  const { headers } = await ann.patch("/people/bob", { name: "Bob", pin: "1234" });
  await ann.patch("/people/bob", { name: "Bob" });
  const entries = await ann.all("/people/bob/history");
  expect(entries).toMatchObject([
    { actor: "ann", operation: "person.update", request_id: headers.get("request-id") },
    { actor: "hr" },
  ]);
  expect(entries[0].changes).toEqual({ name: { from: "bob", to: "Bob" }, pin: {} });
  expect(await ann.all("/person_histories?record=cy")).toEqual([]);
  await expect.poll(() => Date.now()).toBeGreaterThan(Date.parse(entries[0].created_at));
  expect((await hr.delete("/people/cy")).status).toBe(204);
  await ann.create("/people", { id: "cy", team: "t", region: "north" });
  expect(JSON.stringify(await ann.all("/people/cy/history"))).not.toContain("south");
});

test("a rule that reads the event narrows the stream as it does the list", async () => {
  const { api, url, service } = await serve(`
ninefold: 1
resources: { note: {} }
events: { types: { made: note.create, gone: note.delete } }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, $event.*: "=self.type == 'gone'" } }`);
  await api.delete(`/notes/${(await api.create("/notes")).id}`);
  expect(await api.all("/events")).toMatchObject([{ type: "gone" }]);
  const { secret } = await service.keys.create({ tenant: "acme" });
  const stream = await openStream(`${url}/events/stream?last_event_id=0`, {
    authorization: `Bearer ${secret}`,
  });
  await expect.poll(() => stream.events().map(({ event }) => event)).toEqual(["gone"]);
});

const withRule = (rule, more = "") => `
ninefold: 1
resources:
  note:
    fields: { n: { type: integer, required: true }, pin: { type: string, required: true, writeOnly: true } }
events: { types: { made: note.create } }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, note.get: "${rule}"${more} } }`;
const withNote = (keys) => `ninefold: 1\nresources:\n  note: ${keys}`;

test.each([
  [withRule("=self.n + 1 > 2"), "put any arithmetic on the other side"],
  [withRule("=self.pin == caller.id"), '"pin" is secret'],
  [withRule("=self.n > 2", ", $event.list: true"), "though note has read rules"],
  [withRule("=self.n > 2", ", $webhook.*: true"), "though note has read rules"],
  [
    withNote("{ fields: { n: { type: integer, sort: true, read: =has(self.n) } } }"),
    "an order would give the value away",
  ],
  [withNote("{ fields: { a: { type: integer, computed: =self.a + 1 } } }"), '"a" is computed from itself'],
  [
    withNote("{ fields: { a: { type: integer, computed: 1, filter: true } } }"),
    "a computed field is not stored",
  ],
  [withNote("{ fields: { up: { type: ref, to: note, embed: true } } }"), "embed note in itself"],
  [
    withNote("{ fields: { up: { type: ref, to: note, required: true, onDelete: unset } } }"),
    "must have a value",
  ],
  [
    withNote(
      "{ fields: { t: { type: timestamp, computed: =now } }, invariants: { x: { that: =self.t > self.created_at } } }",
    ),
    'reads "now"',
  ],
  [withNote("{ invariants: { x: { exclusive: { from: id, to: created_at } } } }"), "two fields of one type"],
  [withNote("{ children: { subs: { resource: note } } }"), "has no ref to note"],
  [withNote("{ id: { alphabet: hex, length: 3 } }"), "at least 7"],
  [withNote("{ id: { kind: uuid, length: 30 } }"), "does not apply to ids of the kind uuid"],
  [
    withNote(`{}\nstates: { note: { s: { values: [a], initial: "=true ? 'a' : 'b'" } } }`),
    'There is no state "b"',
  ],
])("a spec is refused at load: %#", (spec, message) => {
  expect(mistakesOf(spec)).toEqual([expect.stringContaining(message)]);
});
