// An update leaves alone what its sender could not see or write.
import { expect, test } from "vitest";
import { expectViolations } from "../support/client.js";
import { runSql } from "../support/database.js";
import { mistakesOf } from "../support/mistakes.js";
import { serveOpen } from "../support/service.js";

/** Serves one resource with these fields, and makes a record. `stored` reads a column behind the service's back. */
async function start(
  fields,
  body,
  { resource = "", endpoints = "", request = "", get = "", parts = "" } = {},
) {
  const { api, db } = await serveOpen(`
resources:
  box: { fields: { note: { type: string }, ${fields} }, ${resource} }
endpoints:
  ${endpoints}
  request: { readOnlyFields: ignore, ${request} }
  routes:
    POST /boxes: { operation: box.create, body: { id: =self.id } }
    GET /boxes/{id}: { operation: box.get, ${get} }
    PUT /boxes/{id}: box.update
    PATCH /boxes/{id}: box.update
${parts}`);
  const path = `/boxes/${(await api.create("/boxes", body)).id}`;
  const row = async () => (await runSql(db, "SELECT * FROM box"))[0];
  async function stored(name) {
    const cell = (await row())[name];
    return typeof cell === "string" && /^[[{]/.test(cell) ? JSON.parse(cell) : cell;
  }
  /** Sends back what GET shows, with `changes`. */
  async function echo(method, changes = {}, headers = {}) {
    const reply = await api.send(
      method,
      path,
      { ...(await api.get(path, headers)).body, ...changes },
      headers,
    );
    expect(reply.status, reply.text).toBe(200);
    return reply.body;
  }
  async function expectHarmlessEcho(headers = {}, methods = ["PUT", "PATCH"]) {
    const before = await row();
    for (const method of methods) {
      await echo(method, {}, headers);
      expect(await row(), method).toEqual(before);
    }
  }
  return { api, db, path, stored, echo, expectHarmlessEcho };
}

const object = (flag) =>
  `{ type: object, fields: { name: { type: string }, pin: { type: string, ${flag} } } }`;
const array = (items) => `{ type: array, items: ${items} }`;
const map = (values) => `{ type: map, values: ${values} }`;
const [ann, bo] = [
  { name: "Ann", pin: "1" },
  { name: "Bo", pin: "2" },
];

test("a PUT keeps a hidden field that it leaves out, and writes one that it sends", async () => {
  const box = await start("state: { type: string, hidden: true, default: free }", {
    state: "frozen",
    note: "a",
  });
  await box.expectHarmlessEcho();
  expect((await box.api.send("PUT", box.path, {})).body.note).toBeNull();
  expect(await box.stored("state")).toBe("frozen");
  await box.echo("PUT", { state: "thawed" });
  expect(await box.stored("state")).toBe("thawed");
  await box.echo("PUT", { state: null });
  expect(await box.stored("state")).toBeNull();
});

test.each(["hidden: true", "writeOnly: true", "writeOnly: true, required: true", "hidden: true, default: x"])(
  "members with %s survive at any depth",
  async (flag) => {
    const item = object(flag);
    const box = await start(
      `one: ${item}, list: ${array(item)}, byKey: ${map(item)}, deep: ${array(map(array(item)))},
       fixed: { type: array, items: ${item}, immutable: true }, guarded: { type: array, items: ${item}, write: "=!has(self.note)" }`,
      {
        one: ann,
        list: [ann, bo],
        byKey: { a: ann },
        deep: [{ a: [ann], b: [bo, ann] }],
        fixed: [bo],
        guarded: [bo],
      },
    );
    await box.echo("PATCH", { note: "locked" });
    await box.expectHarmlessEcho();
    await box.echo("PUT", { one: { name: "Cy" }, byKey: { a: { name: "Cy" } } });
    const kept = { name: "Cy", pin: "1" };
    expect([await box.stored("one"), await box.stored("byKey")]).toEqual([kept, { a: kept }]);
    expect(await box.stored("list")).toEqual([ann, bo]);
  },
);

test("an unchanged array keeps the read-only members of its items", async () => {
  const box = await start(`list: ${array(object("readOnly: true"))}`, { list: [{ name: "Ann" }] });
  await runSql(box.db, `UPDATE box SET list = '${JSON.stringify([ann])}'`);
  await box.expectHarmlessEcho();
  expect(await box.stored("list")).toEqual([ann]);
});

test("an array is unchanged whatever the spelling of its values", async () => {
  const members = "price: { type: decimal, scale: 2 }, at: { type: timestamp }, tip: { type: string }";
  const box = await start(
    `list: ${array(`{ type: object, fields: { ${members}, pin: { type: string, writeOnly: true } } }`)}`,
    {
      list: [{ price: "1.50", at: "2030-01-01T00:00:00Z", pin: "1" }],
    },
  );
  await box.echo("PATCH", { list: [{ at: "2030-01-01T01:00:00+01:00", price: "1.5" }] });
  expect(await box.stored("list")).toMatchObject([{ pin: "1" }]);
  expectViolations(
    await box.api.patch(box.path, { list: [{ price: "1.501", at: "2030-01-01T00:00:00Z" }] }),
    "/list/0/price scale",
  );
});

test.each(["PUT", "PATCH"])("a changed array in a %s takes no secret from the stored one", async (method) => {
  const box = await start(
    `list: ${array(object("writeOnly: true"))}, strict: ${array(object("writeOnly: true, required: true"))}`,
    { strict: [ann, bo] },
  );
  const [a, b] = [{ name: "Ann" }, { name: "Bo" }];
  for (const list of [[b, a], [b], [a, b, a], [{ ...a, pin: "9" }, b]]) {
    await box.echo(method, { list: [ann, bo] });
    await box.echo(method, { list });
    expect(await box.stored("list")).toEqual(list);
  }
  await box.echo(method, { list: [ann] });
  await box.echo(method, { list: [{ ...a, pin: null }] });
  expect(await box.stored("list")).toEqual([a]);
  expectViolations(await box.api.send(method, box.path, { strict: [b] }), "/strict/0/pin required");
});

test("check warns of what a changed array can lose without a refusal", () => {
  const warningsOf = (field, resource = "") =>
    mistakesOf(
      `ninefold: 1\nauth: none\nresources: { box: { fields: { list: ${field} }, ${resource} } }`,
      "warning",
    );
  const list = array(object("writeOnly: true"));
  for (const field of [list, map(list), array(map(object("hidden: true, required: true, default: x")))])
    expect(warningsOf(field)).toEqual([expect.stringMatching(/changes an array.*"list.pin".*"required"/)]);
  expect([
    ...warningsOf(array(object("writeOnly: true, required: true"))),
    ...warningsOf(map(object("writeOnly: true"))),
    ...warningsOf(array(object(""))),
    ...warningsOf(list.replace("array", "array, immutable: true")),
    ...warningsOf(list, "operations: { update: false }"),
  ]).toEqual([]);
});

test("a time that is shown in seconds keeps its milliseconds", async () => {
  const at = "2030-01-01T00:00:00.750Z";
  const box = await start(
    `at: { type: timestamp, immutable: true }, times: ${array("{ type: timestamp }")}, byKey: ${map("{ type: timestamp }")}`,
    { at, times: [at], byKey: { a: at } },
    { endpoints: "time: { input: rfc3339, output: rfc3339-seconds }" },
  );
  await box.expectHarmlessEcho();
  await box.echo("PUT", { times: ["2030-01-01T00:00:01Z"] });
  expect(await box.stored("times")).toEqual([Date.parse("2030-01-01T00:00:01Z")]);
});

test("where unset fields are left out, a PUT does not give one its default", async () => {
  const size = "size: { type: integer, default: 3 }";
  const box = await start(
    `${size}, inner: { type: object, fields: { ${size} } }`,
    { size: null, inner: { size: null } },
    { endpoints: "unset: omit" },
  );
  await box.expectHarmlessEcho();
  await box.echo("PUT", { size: 9, inner: { size: 9 } });
  expect((await box.api.send("PUT", box.path, { inner: {} })).body).toMatchObject({
    size: 3,
    inner: { size: 3 },
  });
});

const CARD = `card: { type: string }, list: ${array(object(""))}`;

test.each([
  ["a shape leaves out", { resource: "shape: { note: =record.note }" }],
  [
    "a shape takes out",
    { resource: "shape: { ...: =record, card: =optional.none(), list: =optional.none() }" },
  ],
  [
    "a shape masks",
    { resource: `shape: { ...: =record, card: "='**' + self.?card.orValue('').substring(2)" }` },
  ],
  [
    "a shape shows in part",
    { resource: `shape: { note: =self.note, list: "=self.list.map(one, {'name': one.name})" }` },
  ],
  ["the reply leaves out", { get: "body: { note: =record.note }" }],
])("a PUT keeps what %s", async (_, settings) => {
  const box = await start(CARD, { note: "a", card: "4242", list: [ann] }, settings);
  await box.expectHarmlessEcho({}, ["PUT"]);
  await box.api.send("PUT", box.path, { card: "5555", list: [bo] });
  expect([await box.stored("note"), await box.stored("card"), await box.stored("list")]).toEqual([
    null,
    "5555",
    [bo],
  ]);
});

test("a PUT keeps what the reply leaves out of a shape", async () => {
  const settings = { resource: "shape: { ...: =record, kind: box }", get: "body: { note: =record.note }" };
  await (await start(CARD, { card: "4242", list: [ann] }, settings)).expectHarmlessEcho({}, ["PUT"]);
});

const STARS = `stars: { type: string, computed: "='***'", shownAs: pin }`;

test.each([
  ["a shape", "writeOnly: true }", { resource: `shape: { ...: =record, pin: "***" }` }, ["PUT", "PATCH"]],
  ["a computed field", `writeOnly: true }, ${STARS}`, {}, ["PUT", "PATCH"]],
  ["a computed field, of a hidden one,", `hidden: true }, ${STARS}`, {}, ["PUT"]],
  ["the reply", "}", { get: `body: { ...: =record, pin: "***" }` }, ["PUT"]],
  ["a null", "writeOnly: true }", { resource: "shape: { ...: =record, pin: null }" }, ["PUT"]],
])("the mask that %s gives is not stored in place of the value", async (_, rest, settings, methods) => {
  const box = await start(`pin: { type: string, ${rest}`, { pin: "1" }, settings);
  await box.expectHarmlessEcho({}, methods);
  await box.echo("PUT", { pin: "2" });
  expect(await box.stored("pin")).toBe("2");
  await box.api.patch(box.path, { pin: null });
  expect(await box.stored("pin")).toBeNull();
});

test("an array keeps its secrets, whether their masks come back or not", async () => {
  const box = await start(
    `list: ${array(object("writeOnly: true"))}`,
    { list: [ann] },
    { resource: `shape: { list: "=self.list.map(one, {'name': one.name, 'pin': '***'})" }` },
  );
  await box.expectHarmlessEcho();
  await box.echo("PUT", { list: [{ name: "Ann" }] });
  expect(await box.stored("list")).toEqual([ann]);
});

test("a mask is found inside the reply's envelope", async () => {
  const box = await start(
    "pin: { type: string, writeOnly: true }",
    { pin: "1" },
    { resource: `shape: { pin: "***" }`, get: "body: { data: =record }" },
  );
  expect((await box.api.send("PUT", box.path, (await box.api.get(box.path)).body.data)).status).toBe(200);
  expect(await box.stored("pin")).toBe("1");
});

test.each([{}, { "api-version": "1" }])(
  "an embedded record may come back as it is shown, and in no other way (%o)",
  async (headers) => {
    const ref = "type: ref, to: shelf";
    const { api } = await serveOpen(`
resources:
  shelf: { fields: { name: { type: string } } }
  box: { fields: { on: { ${ref}, embed: true, required: true }, near: { type: array, items: { ${ref} }, embed: true } } }
endpoints:
  request: { readOnlyFields: ignore }
  routes: { POST /shelves: shelf.create, POST /boxes: box.create, "GET /boxes/{id}": box.get, "PUT /boxes/{id}": box.update, "PATCH /boxes/{id}": box.update }
versions: { current: "2", older: { "1": { differs: [{ field: shelf.name, named: label }, { field: box.near, named: by }] } } }`);
    const [one, two] = [await api.create("/shelves", { name: "a" }), await api.create("/shelves")];
    const path = `/boxes/${(await api.create("/boxes", { on: one.id, near: [two.id, one.id] })).id}`;
    const { body, text } = await api.get(path, headers);
    for (const method of ["PUT", "PATCH"]) {
      expect((await api.send(method, path, body, headers)).text).toBe(text);
      for (const on of [{ ...body.on, created_at: "2000-01-01T00:00:00Z" }, two])
        expectViolations(await api.send(method, path, { ...body, on }, headers), "/on type");
    }
    expect((await api.send("PUT", path, { ...body, on: two.id }, headers)).body.on.id).toBe(two.id);
  },
);

test.each(["unknownFields: ignore", "ignore: [title], unknownFields: ignore"])(
  "what is shown under another name survives where requests have %s",
  async (request) => {
    const item = object("shownAs: code");
    const box = await start(
      `label: { type: string, shownAs: title }, one: ${item}, list: ${array(item)}`,
      { label: "a", one: ann, list: [ann, bo] },
      { request },
    );
    await box.expectHarmlessEcho();
    await box.api.send("PUT", box.path, { one: {} });
    expect([await box.stored("label"), await box.stored("one")]).toEqual([null, {}]);
  },
);

const OLD = { "api-version": "1" };
const older = (...differs) => ({
  parts: `versions: { current: "2", older: { "1": { differs: [${differs.join(", ")}] } } }`,
});

test("a version keeps the members that it lacks, in arrays and maps", async () => {
  const box = await start(
    `list: ${array(object(""))}, byKey: ${map(object("required: true"))}`,
    { list: [ann, bo], byKey: { a: ann } },
    older(
      "{ field: box.list.pin, absent: true }",
      "{ field: box.byKey.pin, absent: true, fill: =input.?name.orValue('') }",
      "{ field: box.list.name, named: who }",
    ),
  );
  await box.expectHarmlessEcho(OLD);
  await box.echo("PUT", { byKey: { a: { name: "Cy" }, b: { name: "Di" } }, list: [{ who: "Bo" }] }, OLD);
  expect(await box.stored("byKey")).toEqual({ a: { name: "Cy", pin: "1" }, b: { name: "Di", pin: "Di" } });
  expect(await box.stored("list")).toEqual([{ name: "Bo" }]);
});

test("a version neither shows nor resets the one member of an object that it lacks", async () => {
  const box = await start(`one: ${object("")}`, { one: ann }, older("{ field: box.one.pin, absent: true }"));
  expect((await box.api.get(box.path, OLD)).body.one).toEqual({ name: "Ann" });
  await box.echo("PUT", { one: { name: "Cy" } }, OLD);
  expect(await box.stored("one")).toEqual({ name: "Cy", pin: "1" });
});

test("an object that a version makes of several fields speaks only for those that it shows", async () => {
  const box = await start(
    `name: { type: string }, pin: { type: string, writeOnly: true }, rank: { type: string, readOnly: true },
     pay: { type: string, read: "=has(self.note)" }`,
    { pin: "1", pay: "2" },
    older(...["name", "pin", "rank", "pay"].map((name) => `{ field: box.${name}, at: who.${name} }`)),
  );
  await box.api.send("PUT", box.path, { who: { name: "Ann" } }, OLD);
  expect([await box.stored("name"), await box.stored("pin"), await box.stored("pay")]).toEqual([
    "Ann",
    "1",
    "2",
  ]);
  await box.api.patch(box.path, { name: null });
  expect((await box.api.get(box.path, OLD)).body.who).toBeNull();
  await box.expectHarmlessEcho(OLD);
});

test.each(["PUT", "PATCH"])(
  "a %s unsets a secret that it names in an object shown as null",
  async (method) => {
    const box = await start(
      "name: { type: string }, pin: { type: string, writeOnly: true }",
      { pin: "1" },
      older("{ field: box.name, at: who.name }", "{ field: box.pin, at: who.pin }"),
    );
    await box.echo(method, { who: { name: null } }, OLD);
    expect(await box.stored("pin")).toBe("1");
    await box.echo(method, { who: { pin: null } }, OLD);
    expect(await box.stored("pin")).toBeNull();
  },
);

test("a version that shows a value roughly does not store it so", async () => {
  const box = await start(
    "grams: { type: integer }, size: { type: string, enum: [small, large, pallet] }, tier: { type: string }",
    { grams: 1234, size: "pallet" },
    older(
      "{ field: box.grams, named: kilos, as: { type: integer }, down: =value / 1000, up: =value * 1000 }",
      "{ field: box.size, shownAs: { pallet: large } }",
      "{ field: box.tier, value: basic }",
    ),
  );
  await box.expectHarmlessEcho(OLD);
  expect(await box.echo("PUT", { kilos: 2, size: "small" }, OLD)).toMatchObject({ kilos: 2, size: "small" });
});

test("sending back a state that a version shows for another runs no transition", async () => {
  const { parts } = older("{ field: box.status, shownAs: { frozen: open } }");
  const box = await start(
    "size: { type: integer }",
    {},
    {
      parts: `${parts}
states:
  box:
    status: { values: [open, frozen], initial: frozen, transitions: { thaw: { from: frozen, to: open, onUpdate: true } } }`,
    },
  );
  await box.expectHarmlessEcho(OLD);
  expect((await box.echo("PUT", { status: "open" })).status).toBe("open");
});

test("a route that supplies an object supplies its unseen members too", async () => {
  const { api, db } = await serveOpen(`
resources:
  box: { fields: { one: ${object("hidden: true")} } }
endpoints:
  routes:
    POST /boxes: { operation: box.create, input: { one: { name: Ann, pin: "1" } } }`);
  await api.create("/boxes");
  const [{ one }] = await runSql(db, "SELECT one FROM box");
  expect(typeof one === "string" ? JSON.parse(one) : one).toEqual(ann);
});
