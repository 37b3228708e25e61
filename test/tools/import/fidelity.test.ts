import { expect, test } from "vitest";
import { importOpenApi } from "../../../src/tools/import/import.js";
import { integer, list, object, op, openapi, query, ref, serveImported, string, things } from "./support.js";

const id = { ...string, readOnly: true };
const nullable = { ...string, nullable: true };
const LATEST = { openapi: "3.1.0" };

const creating = (members, required: string[] = [], schemas = {}, more = {}) =>
  openapi(
    { "/things": { post: op(201, ref("Thing"), ref("Thing")) } },
    { Thing: object({ id, ...members }, required), ...schemas },
    more,
  );

/** The ends of the places that the warnings with this kind or message name. */
const warned = ({ findings }, about: RegExp): string[] =>
  findings
    .filter(({ kind, message }) => about.test(`${kind}: ${message}`))
    .flatMap(({ places, names }) => names ?? places.map((place) => place.replace(/.*?\/properties\//, "")))
    .toSorted();

test("a required member that may be null takes null and shows it", async () => {
  const members = {
    word: { ...nullable, enum: ["x", null] },
    inner: object({ a: nullable }, ["a"]),
    rows: list(object({ a: nullable }, ["a"])),
  };
  const served = await serveImported(creating(members, ["word"]));
  const sent = { word: null, inner: { a: null }, rows: [{ a: null }, { a: "a" }] };
  expect(await served.api.create("/things", sent)).toMatchObject(sent);
  expect((await served.api.create("/things")).word).toBeNull();
  expect((await served.api.post("/things", { inner: { a: 1 } })).status).toBe(422);
  expect(warned(served, /^(narrowed|placeholder)/)).toEqual([]);
});

test("a null that is refused is warned of, however the schema allows it", () => {
  const members = {
    choice: list({ anyOf: [string, { type: "null" }] }),
    deep: list({ anyOf: [integer, nullable] }),
    map: { type: "object", additionalProperties: nullable },
    mixed: object({ id, a: nullable }, ["id", "a"]),
    free: list({}),
  };
  expect(warned(importOpenApi(creating(members)), /^narrowed: Null/)).toEqual([
    "choice/items",
    "deep/items",
    "map/additionalProperties",
    "mixed/properties/a",
  ]);
});

test("constants are the only values, whatever their types and what stands beside them", async () => {
  const members = {
    mixed: { oneOf: [{ const: "auto" }, { ...integer, const: 0 }] },
    numbers: { oneOf: [{ const: 1 }, { const: 1.5 }] },
    beside: { oneOf: [{ const: "a" }, { const: "bb", maxLength: 1 }] },
    rest: { allOf: [object({ a: string }), { additionalProperties: { ...string, maxLength: 1 } }] },
  };
  const { api, warnings } = await serveImported(creating(members, [], {}, LATEST));
  const good = { mixed: 0, numbers: 1.5, beside: "a", rest: { a: "a" } };
  expect(await api.create("/things", good)).toMatchObject(good);
  const { body } = await api.post("/things", { mixed: "zz", numbers: 7, beside: "bb", rest: { a: "aa" } });
  expect(body.errors.map(({ pointer }) => pointer)).toEqual(["/mixed", "/numbers", "/beside", "/rest/a"]);
  expect(warnings).toEqual([]);
});

test("lists of alternatives that lead to lists do not multiply without end", () => {
  const chain = (link) =>
    Object.fromEntries(
      Array.from({ length: 41 }, (_, at) => [
        `L${at}`,
        at === 40 ? string : { anyOf: link(ref(`L${at + 1}`)) },
      ]),
    );
  const [repeated, varied] = [(next) => [next, next], (next) => [next, { ...next, minLength: 1 }]].map(
    (link) => importOpenApi(creating({ x: ref("L0") }, [], chain(link), LATEST)),
  );
  expect([repeated.spec, repeated.warnings]).toEqual([expect.stringContaining("x: { type: string }"), []]);
  expect(warned(varied, /more than 1000/)).toEqual(["x"]);
});

test("what is accepted against its schema is warned of", () => {
  const members = {
    nested: { anyOf: [{ oneOf: [object({ a: string }), object({ b: string })] }, integer] },
    nothing: { type: "null" },
    never: { allOf: [string, false] },
    named: ref("Never"),
    sifted: { ...string, enum: ["a", "b"], pattern: "^(?!b)" },
  };
  expect(warned(importOpenApi(creating(members, [], { Never: false }, LATEST)), /^keyword/)).toEqual([
    "named",
    "nested/anyOf/0/oneOf",
    "never",
    "nothing/type",
    "sifted/pattern",
  ]);
});

test("warnings name the update that may leave a member out, and say that an odd name is kept", () => {
  const imported = importOpenApi(
    openapi(things(object({ id, a: string, odd: object({ b: string, "...": string }) }, ["a"]))),
  );
  expect(imported.findings.map(({ message }) => message).toSorted()).toEqual([
    "An update may leave out this required member.",
    "This member is kept as it is sent, and not held to its own schema.",
  ]);
});

test("a record that each parent has is created and deleted with it", async () => {
  const [Settings, Shop] = [object({ code: string }), object({ id, slug: string }, ["slug"])];
  const settings = { get: op(200, Settings), patch: op(200, Settings, Settings) };
  const served = await serveImported(
    openapi({
      "/things": { post: op(201, object({ id, a: string }), object({ a: string })) },
      "/things/{id}": { delete: op(204) },
      "/things/{id}/settings": settings,
      "/shops": { post: op(201, Shop, Shop) },
      "/shops/{slug}": { get: op(200, Shop) },
      "/shops/{slug}/settings": settings,
      "/regions/{region}/settings": settings,
    }),
  );
  const { api } = served;
  const [one, other] = [await api.create("/things"), await api.create("/things")];
  await api.create("/shops", { slug: "corner" });
  for (const path of [`/things/${one.id}/settings`, "/shops/corner/settings"]) {
    expect((await api.get(path)).body).toEqual({});
    await api.patch(path, { code: "x" });
    expect((await api.get(path)).body).toEqual({ code: "x" });
  }
  expect((await api.get(`/things/${other.id}/settings`)).body).toEqual({});
  await api.delete(`/things/${one.id}`);
  expect((await api.get(`/things/${one.id}/settings`)).status).toBe(404);
  expect(warned(served, /^records/)).toEqual(
    ["get", "patch"].map((method) => `#/paths/~1regions~1{region}~1settings/${method}`),
  );
});

test("text is shown as the number that it spells, where replies allow that", async () => {
  const reply = object({ id, price: { type: "number" }, count: { ...integer, minimum: 0 } });
  const served = await serveImported(
    openapi({ "/things": { post: op(201, reply, object({ price: string, count: string })) } }),
  );
  const show = async (price, count) => {
    const made = await served.api.create("/things", { price, count });
    return [made.price, made.count];
  };
  expect(await show("12.50", "1234567890")).toEqual([12.5, 1234567890]);
  expect(await show("-3", "-3")).toEqual([-3, undefined]);
  expect(warned(served, /spells none/)).toEqual(["count", "price"]);
});

test("a list's parameters are warned of where it takes more or less than they say", async () => {
  const Thing = object({
    id,
    a: string,
    day: string,
    size: integer,
    state: { ...string, enum: ["x"] },
    code: { ...string, maxLength: 1 },
  });
  const parameters = [
    query("a", integer),
    query("day", { ...string, format: "date" }),
    query("code", { ...string, maxLength: 1 }),
    ...["size", "state", "sort"].map((name) => query(name, string)),
    query("limit", integer),
    query("offset", { ...integer, minimum: 0 }),
  ];
  const served = await serveImported(
    openapi({
      "/things": { post: op(201, Thing, Thing), get: op(200, list(Thing), undefined, { parameters }) },
    }),
  );
  expect(warned(served, /^narrowed/)).toEqual(["limit", "size", "sort", "state"]);
  expect(warned(served, /^keyword/)).toEqual([
    "#/paths/~1things/get/parameters/0/schema/type",
    "#/paths/~1things/get/parameters/2/schema/maxLength",
    "date",
  ]);
  expect((await served.api.get("/things?limit=5000")).status).toBe(200);
});

test("ids fit their parameter too, or a warning says that they do not", async () => {
  const documentOf = (own, asked) => {
    const Thing = object({ id: { ...own, readOnly: true }, a: string });
    const parameters = [{ name: "id", in: "path", schema: asked }];
    return openapi({ ...things(Thing), "/things/{id}": { parameters, get: op(200, Thing) } });
  };
  const uuid = { ...string, format: "uuid" };
  const { api, warnings } = await serveImported(documentOf(string, uuid));
  expect([(await api.create("/things")).id, warnings]).toEqual([expect.stringMatching(/^[\da-f-]{36}$/), []]);
  expect(warned(importOpenApi(documentOf(integer, uuid)), /The ids/)).toEqual([
    "#/paths/~1things~1{id}/parameters/0/schema",
  ]);
  expect(warned(importOpenApi(documentOf({ ...integer, maximum: 2 }, integer)), /The ids/)).toContain("id");
});
