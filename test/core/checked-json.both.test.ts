import { expect, test } from "vitest";
import { expectViolations } from "../support/client.js";
import { freshDatabase } from "../support/database.js";
import { itemSpec, redeploy, refusalOf } from "../support/migration.js";
import { mistakesOf } from "../support/mistakes.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const tagged = (kind, more) =>
  `{ type: object, fields: { kind: { type: string, const: ${kind}, required: true }, ${more} } }`;
const FIELDS = `
  stop: { type: json, oneOf: [{ type: integer }, { type: string, maxLength: 3 }, { type: array, items: { type: string } }] },
  source: { type: json, oneOf: [${tagged("card", "last4: { type: integer, required: true }")}, ${tagged("bank", "iban: { type: string }")}] },
  tree: { type: Node },
  options: { type: object, values: { type: json }, fields: {
    retry_count: { type: integer, default: 3 }, at: { type: timestamp, shownAs: when }, pin: { type: string, writeOnly: true } } }`.replaceAll(
  "\n",
  "",
);
const NODE =
  "Node: { type: object, fields: { name: { type: string, required: true }, kids: { type: array, items: { type: Node } } } }";
const spec = (rest = "", fields = FIELDS, types = NODE) =>
  itemSpec(fields, rest).replace("name: shop", `name: shop, types: { ${types} }`);
const TREE = {
  name: "a",
  kids: [
    { name: "b", kids: null },
    { name: "c", kids: [{ name: "d" }] },
  ],
};
const CARD = { kind: "card", last4: 4242 };

test("a value that fits is kept as it was sent, and replaced whole", async () => {
  const { api } = await serve(spec());
  for (const stop of [1, "1", ["a"], []]) expect((await api.create("/items", { stop })).stop).toEqual(stop);
  const { id } = await api.create("/items", { source: CARD, tree: TREE });
  expect((await api.get(`/items/${id}`)).body).toMatchObject({ source: CARD, tree: TREE });
  const { body } = await api.patch(`/items/${id}`, { source: { kind: "bank" }, tree: { name: "z" } });
  expect([body.source, body.tree]).toEqual([{ kind: "bank" }, { name: "z" }]);
  expect((await api.patch(`/items/${id}`, { source: null })).body.source).toBeNull();
});

test("a value that fits nothing is refused at the place that is wrong", async () => {
  const { api } = await serve(spec());
  for (const [sent, ...violations] of [
    [{ stop: true }, "/stop type"],
    [{ stop: "long" }, "/stop maxLength"],
    [{ stop: ["a", 1, null] }, "/stop/1 type", "/stop/2 type"],
    [{ source: { kind: "cash" } }, "/source/kind enum"],
    [{ source: { last4: 1 } }, "/source/kind required"],
    [{ source: { kind: "card", iban: "x" } }, "/source/iban additionalProperties", "/source/last4 required"],
    [{ tree: { name: "a", kids: [{ name: "b", kids: [{}] }] } }, "/tree/kids/0/kids/0/name required"],
    [{ tree: { name: "a\0" } }, "/tree/name characters"],
    [{ options: { "a\0": 1 } }, "/options characters"],
    [{ options: { when: 1 } }, "/options/when additionalProperties"],
  ] as any)
    expectViolations(await api.post("/items", sent), ...violations);
  expect((await api.post("/items", { stop: 1.5 })).body.errors[0].detail).toBe(
    "stop must be an integer, or a string, or an array.",
  );
  expect(await api.all("/items")).toEqual([]);
});

test("alternatives that look alike at each of 60 levels are each tried once", async () => {
  const level = (type) => `{ type: object, fields: { next: { type: Deep }, end: { type: ${type} } } }`;
  const types = `Deep: { type: json, oneOf: [${level("string")}, ${level("integer")}] }`;
  const { api } = await serve(spec("", "deep: { type: Deep }", types));
  const nest = (end) => Array.from({ length: 60 }).reduce((next) => ({ next, end: 1 }), { end });
  expect((await api.post("/items", { deep: nest(1) })).status).toBe(201);
  expectViolations(await api.post("/items", { deep: nest(true) }), `/deep${"/next".repeat(60)}/end type`);
});

test("forms and lenient requests are read by the alternatives, whose names keep their case", async () => {
  const request = "{ formats: [json, form], case: camel, unknownFields: ignore }";
  const { api } = await serve(spec(`endpoints: { request: ${request} }`));
  const send = (text) =>
    api.create("/items", new Blob([text], { type: "application/x-www-form-urlencoded" }));
  for (const [text, stop] of Object.entries({
    "stop=12": 12,
    "stop=ab": "ab",
    "stop=long": ["long"],
    "stop[]=1": ["1"],
  }))
    expect((await send(text)).stop).toEqual(stop);
  const made = await send(
    "source[kind]=card&source[last4]=4242&source[x]=1&options[retryCount]=1&options[my_own]=1",
  );
  expect([made.source, made.options]).toEqual([CARD, { retry_count: 1, when: null, my_own: "1" }]);
  const lenient = await api.create("/items", {
    stop: "12",
    tree: { name: "a", x: 1 },
    options: { retry_count: 9 },
  });
  expect([lenient.stop, lenient.tree, lenient.options.retry_count]).toEqual(["12", { name: "a" }, 3]);
});

test("a lenient request or a form gets the alternative that loses least", async () => {
  const list = (items) => `{ type: array, items: ${items} }`;
  const of = (name, type) => `{ type: object, fields: { ${name}: { type: ${type} } } }`;
  const fields = `rows: { type: json, oneOf: [${list(of("a", "string"))}, ${list(of("b", "string"))}] },
      flag: { type: json, oneOf: [${of("id", "integer")}, ${of("id", "boolean")}] },
      code: { type: json, oneOf: [{ type: integer }, { type: string }, ${list("{ type: string }")}] }`;
  const { api } = await serve(
    spec("endpoints: { request: { formats: [json, form], unknownFields: ignore } }", fields),
  );
  expect((await api.create("/items", { rows: [{ b: "keep", extra: 1 }] })).rows).toEqual([{ b: "keep" }]);
  const send = (text) =>
    api.create("/items", new Blob([text], { type: "application/x-www-form-urlencoded" }));
  expect(await send("flag[id]=true&code=007")).toMatchObject({ flag: { id: true }, code: "007" });
  expect([(await send("code={}")).code, (await send('code=["a"]')).code]).toEqual(["{}", ["a"]]);
});

test("no other member can have a name that an older version has", async () => {
  const differs = "[{ field: item.options.retry_count, named: tries }]";
  const { api } = await serve(spec(`versions: { current: "2", older: { "1": { differs: ${differs} } } }`));
  expectViolations(
    await api.post("/items", { options: { tries: "mine" } }),
    "/options/tries additionalProperties",
  );
});

test("what an expression stores is checked, and it reads the value as JSON", async () => {
  const actions = `    actions:
      pay: { input: { with: { type: json } }, require: [{ that: "=self.source.kind == 'card'" }], set: { source: =input.with } }
      copy: { effects: [{ create: item, set: { options: =self.options } }] }`;
  const { api } = await serve(spec(actions));
  const { id, options } = await api.create("/items", { source: CARD, options: { own: [1] } });
  expectViolations(await api.post(`/items/${id}/pay`, { with: { kind: "cash" } }), "/source/kind enum");
  expect((await api.post(`/items/${id}/pay`, { with: { kind: "bank" } })).status).toBe(200);
  expect((await api.post(`/items/${id}/pay`, { with: CARD })).status).toBe(422);
  await api.post(`/items/${id}/copy`);
  expect((await api.all("/items")).map((item) => item.options)).toEqual([options, options]);
});

test("an open object merges its other members, and treats the declared ones as any object does", async () => {
  const { api } = await serve(
    spec("endpoints: { routes: { POST /items: item.create, 'PATCH, PUT /items/{id}': item.update } }"),
  );
  const own = JSON.parse('{"__proto__": 1, "a": {"b": 1, "c": 2}, "gone": 1, "none": null}');
  const made = await api.create("/items", { options: { ...own, pin: "1234", at: "2030-01-01T00:00:00Z" } });
  const declared = { retry_count: 3, when: "2030-01-01T00:00:00.000Z" };
  expect(JSON.stringify(made.options)).toBe(JSON.stringify({ ...declared, ...own }));
  const { body } = await api.patch(`/items/${made.id}`, {
    options: { a: { c: null }, gone: null, new: true },
  });
  expect(Object.keys(body.options)).toEqual(["retry_count", "when", "__proto__", "a", "none", "new"]);
  expect(body.options.a).toEqual({ b: 1 });
  const replaced = await api.put(`/items/${made.id}`, { options: { only: 1 } });
  expect(replaced.body.options).toEqual({ retry_count: 3, when: null, only: 1 });
});

test("an older version keeps an open object's other members, and gets no newer one by them", async () => {
  const differs = "[{ field: item.options.retry_count, absent: true }]";
  const { api } = await serve(spec(`versions: { current: "2", older: { "1": { differs: ${differs} } } }`));
  const older = api.with({ "api-version": "1" });
  const { id, options } = await older.create("/items", { options: { own: 1 } });
  expect(options).toEqual({ when: null, own: 1 });
  expect((await older.patch(`/items/${id}`, { options: { retry_count: 9 } })).status).toBe(422);
  expect((await api.get(`/items/${id}`)).body.options).toEqual({ retry_count: 3, when: null, own: 1 });
});

test("stored values are exported, loaded, and held to a changed type", async () => {
  let server = await serve(spec());
  const made = await server.api.create("/items", {
    stop: "abc",
    tree: TREE,
    options: { due: "2030-01-01T00:00:00Z", n: 1 },
  });
  const [text, db] = [await exportOf(server), await freshDatabase()];
  await loadInto(db, server.service.model, text);
  expect(await (await serve(spec(), { db })).api.all("/items")).toEqual([made]);

  server = await redeploy(
    server,
    spec().replace("pin:", "due: { type: timestamp }, pin:").replace("maxLength: 3", "maxLength: 4"),
  );
  const [{ options }] = await server.api.all("/items");
  expect(options).toEqual({ retry_count: 3, when: null, due: "2030-01-01T00:00:00.000Z", n: 1 });
  await server.stop();
  const later = (from, to) =>
    refusalOf(spec().replace("pin:", "due: { type: timestamp }, pin:").replace(from, to), server.db);
  expect(await later("name: { type: string,", "name: { type: string, enum: [a, b, c],")).toContain(
    "item.tree",
  );
  expect(await later("maxLength: 3", "maxLength: 2")).toContain("item.stop");
  expect(await later("values: { type: json },", "")).toContain("item.options");
  expect(await later("pin:", "n: { type: boolean }, pin:")).toContain("item.options");
});

test.each([
  ["a: { type: Nod }", NODE, 'Did you mean "Node"?'],
  ["a: { type: Node, maxLength: 1 }", NODE, '"maxLength" does not apply to the type Node'],
  ["a: { type: Node, filter: true }", NODE, '"filter" needs a single value'],
  ["a: { type: string, oneOf: [{ type: string }] }", NODE, "It is for: json."],
  ["a: { type: json, oneOf: [{ type: timestamp }] }", NODE, "format: date-time"],
  ["a: { type: json, oneOf: [{ type: string, required: true }] }", NODE, "not on its alternatives"],
  ["a: { type: object, fields: {}, values: { type: ref, to: item } }", NODE, "cannot have the type ref"],
  ["", "A: { type: array, items: { type: string, format: webhook-url } }", "cannot have the format"],
  ["", "A: { type: object, fields: { b: { type: string, writeOnly: true } } }", '"writeOnly" does not apply'],
  ["", "A: { type: object, fields: { b: { type: string, default: x } } }", '"default" does not apply'],
  ["", "A: { type: json, oneOf: [{ type: B }] }, B: { type: A }", '"B" is defined as itself'],
  ["", "node: { type: string }", "must start with a capital"],
  ["a: { type: Node, default: { kids: [] } }", NODE, "name"],
])("%s with %s is a mistake", (fields, types, message) => {
  expect(mistakesOf(spec("", fields, types))).toEqual([expect.stringContaining(message)]);
});
