import { expect, test } from "vitest";
import { importOpenApi } from "../../../src/tools/import/import.js";
import { expectError, expectViolations } from "../../support/client.js";
import { mistakesOf } from "../../support/mistakes.js";
import {
  content,
  integer,
  list,
  object,
  op,
  openapi,
  query,
  ref,
  serveImported,
  string,
  things,
} from "./support.js";

test("a collection is created, read, listed, updated and deleted in the document's own shapes", async () => {
  const Note = object({ noteId: integer, text: string, createdAt: { ...string, format: "date-time" } }, [
    "noteId",
    "text",
  ]);
  const one = object({ note: ref("Note") });
  const input = object({ note: object({ text: string, pin: string }, ["text"]) });
  const page = object({ notes: list(ref("Note")), meta: object({ total: integer, page: integer }) });
  const parameters = [
    query("page", integer),
    query("per_page", integer),
    query("text", string),
    query("near", string),
  ];
  const { api, bound, spec } = await serveImported(
    openapi(
      {
        "/notes": { post: op(200, one, input), get: op(200, page, undefined, { parameters }) },
        "/notes/{id}": { get: op(200, one), put: op(204, undefined, input), delete: op(200, one) },
      },
      { Note },
      { servers: [{ url: "https://{host}/{v}", variables: { v: { default: "v2" } } }] },
    ),
  );
  expect(bound).toBe(5);
  const made = await api.post("/v2/notes", { note: { text: "a", pin: "1234" } });
  expect([made.status, made.body]).toEqual([
    200,
    { note: { noteId: 1, text: "a", createdAt: expect.any(String) } },
  ]);
  await api.post("/v2/notes", { note: { text: "b" } });
  expectViolations(await api.post("/v2/notes", { note: {} }), "/note/text required");
  expect((await api.get("/v2/notes?per_page=1&page=2")).body).toEqual({
    notes: [made.body.note],
    meta: { total: 2, page: 2 },
  });
  expect((await api.get("/v2/notes?text=b&near=x")).body.notes).toMatchObject([{ noteId: 2 }]);
  expect(spec).toContain("# Accepted, and without effect: near.");
  expect((await api.send("PUT", "/v2/notes/1", { note: { text: "c" } })).status).toBe(204);
  expect((await api.delete("/v2/notes/1")).body.note.text).toBe("c");
  expectError(await api.get("/v2/notes/1"), 404, "not_found");
});

test("nested records belong to their parent, and go with it", async () => {
  const [Box, Item] = [
    object({ id: string, label: string }),
    object({ id: string, box_id: string, name: string }),
  ];
  const { api } = await serveImported(
    openapi({
      "/boxes": { post: op(201, Box, Box) },
      "/boxes/{id}": { delete: op(204) },
      "/boxes/{box_id}/items": { post: op(201, Item, object({ name: string })), get: op(200, list(Item)) },
      "/items/{id}": { get: op(200, Item) },
    }),
  );
  const [a, b] = [await api.create("/boxes"), await api.create("/boxes")];
  const item = await api.create(`/boxes/${a.id}/items`, { name: "x" });
  expect((await api.get(`/items/${item.id}`)).body).toEqual({ id: item.id, box_id: a.id, name: "x" });
  expect((await api.get(`/boxes/${b.id}/items`)).body).toEqual([]);
  expect((await api.post("/boxes/none/items", {})).status).toBe(404);
  await api.delete(`/boxes/${a.id}`);
  expect((await api.get(`/items/${item.id}`)).status).toBe(404);
});

test("a PUT with no POST beside it makes the record, once for each parent", async () => {
  const Label = object({ name: string, colour: string }, ["name"]);
  const { api } = await serveImported(
    openapi({
      "/teams/{team}/labels/{name}": { put: op(200, Label, object({ colour: string })), get: op(200, Label) },
    }),
  );
  for (const [team, colour] of [
    ["a", "red"],
    ["b", "blue"],
    ["a", "green"],
  ])
    expect((await api.send("PUT", `/teams/${team}/labels/bug`, { colour })).status).toBe(200);
  expect((await api.get("/teams/a/labels/bug")).body).toEqual({ name: "bug", colour: "green" });
  expect((await api.get("/teams/b/labels/bug")).body.colour).toBe("blue");
  expect((await api.get("/teams/c/labels/bug")).status).toBe(404);
});

test("a name is a key under each kind of parent, even where replies do not show it", async () => {
  const [sent, shown] = [object({ name: string, value: string }, ["name"]), object({ value: string })];
  const under = (parent) => ({
    [`/${parent}/{owner}/variables`]: { post: op(201, shown, sent) },
    [`/${parent}/{owner}/variables/{name}`]: { get: op(200, shown) },
  });
  const { api, unbound } = await serveImported(openapi({ ...under("teams"), ...under("users") }));
  expect(unbound).toEqual([]);
  const places = ["/teams/a/variables", "/teams/b/variables", "/users/a/variables"];
  for (const value of places) await api.create(value, { name: "x", value });
  for (const value of places) expect((await api.get(`${value}/x`)).body).toEqual({ value });
  expect((await api.post("/teams/a/variables", { name: "x" })).status).toBe(409);
});

test("children work under a parent that is created at another address, and an empty reply stays empty", async () => {
  const [Shop, Item] = [object({ id: string, city: string }), object({ id: string, name: string })];
  const { api } = await serveImported(
    openapi({
      "/shops": { post: op(201, Shop, Shop) },
      "/owners/{owner}/shops/{id}": { get: op(200, Shop) },
      "/owners/{owner}/shops/{shop}/items": {
        post: op(201, object({}, [], { additionalProperties: false }), Item),
        get: op(200, list(Item)),
      },
    }),
  );
  const { id } = await api.create("/shops");
  expect(await api.create(`/owners/a/shops/${id}/items`, { name: "x" })).toEqual({});
  expect((await api.get(`/owners/a/shops/${id}/items`)).body).toMatchObject([{ name: "x" }]);
  expect((await api.get(`/owners/b/shops/${id}/items`)).body).toEqual([]);
});

test.each([
  [{ ...string, format: "uuid" }, /^[\da-f]{8}-/],
  [{ ...string, pattern: "^[1-9][0-9]*$" }, /^[1-9]\d+$/],
  [{ ...string, pattern: "^T-[A-Z0-9]*$", minLength: 12, maxLength: 12 }, /^T-[A-Z\d]{10}$/],
  [{ ...string, pattern: "^[0-9a-f]{32}$" }, /^[\da-f]{32}$/],
])("ids fit %j", async (id, pattern) => {
  const { api } = await serveImported(openapi(things(object({ id, name: string }))));
  expect((await api.create("/things")).id).toMatch(pattern);
});

test("an id that requests must send is the client's", async () => {
  const { api } = await serveImported(openapi(things(object({ id: integer, name: string }, ["id"]))));
  await api.create("/things", { id: 70, name: "x" });
  expect((await api.get("/things/70")).body).toEqual({ id: 70, name: "x" });
  expectError(await api.post("/things", { id: 70 }), 409, "already_exists");
});

test("what replies must have and nothing sets is null where it may be, and else a marked placeholder", async () => {
  const extras = {
    code: { ...string, pattern: "^[A-Z]{2}-(\\d{3}|x)$" },
    rank: { ...integer, minimum: 5 },
    note: { ...string, nullable: true },
    owner: object({ mail: { ...string, format: "email" }, nick: string }, ["mail"]),
  };
  const Thing = { allOf: [object({ id: string, maybe: string }), object(extras, Object.keys(extras))] };
  const { api, spec } = await serveImported(
    openapi(things(ref("Thing"), object({ maybe: string })), { Thing }),
  );
  const { id, ...rest } = await api.create("/things", { rank: 9 });
  expect(rest).toEqual({ code: "AA-000", rank: 5, note: null, owner: { mail: "placeholder@example.com" } });
  expect(spec).toMatch(/rank: .* # placeholder/);
  expect((await api.patch(`/things/${id}`, { maybe: "x" })).body).toMatchObject({ maybe: "x", note: null });
});

test("a required object that requests may leave out is filled in, and can be sent back as it was shown", async () => {
  const image = object({ alt: string, url: { ...string, readOnly: true } }, ["alt", "url"]);
  const reply = object({ id: string, image }, ["image"]);
  const { api, warnings } = await serveImported(
    openapi(things(reply, object({ image: object({ alt: string }) }))),
  );
  const thing = await api.create("/things");
  expect(thing.image).toEqual({ alt: "placeholder", url: "placeholder" });
  expect(warnings).toEqual([expect.stringContaining("show a placeholder")]);
  const changed = await api.patch(`/things/${thing.id}`, { ...thing, image: { alt: "a", url: "b" } });
  expect(changed.body.image).toEqual({ alt: "a", url: "placeholder" });
});

test("a reply that forbids what other replies require is not bound", () => {
  const closed = (properties) =>
    object(
      { id: string, job: object(properties, Object.keys(properties), { additionalProperties: false }) },
      ["job"],
    );
  const paths = {
    "/things": { post: op(201, closed({ a: string })) },
    "/things/{id}": { get: op(200, closed({ a: string, b: string })) },
  };
  expect(importOpenApi(openapi(paths)).unbound).toMatchObject([
    { method: "POST", reason: expect.stringContaining('"job"') },
  ]);
});

test("read-only members are not written, and write-only ones are not shown", async () => {
  const Thing = object(
    { id: string, score: { ...integer, readOnly: true }, pin: { ...string, writeOnly: true } },
    ["pin"],
  );
  const { api } = await serveImported(openapi(things(Thing)));
  expect(Object.keys(await api.create("/things", { score: 1, pin: "1" }))).toEqual(["id"]);
  expectViolations(await api.post("/things", {}), "/pin required");
});

test("a member whose type differs between request and reply never shows in the wrong type", async () => {
  const reply = object({
    id: string,
    price: object({ cents: integer }),
    payer: { anyOf: [string, object({ id: string })] },
  });
  const { api, warnings } = await serveImported(
    openapi(things(reply, object({ price: integer, payer: string }))),
  );
  expect(warnings).toContainEqual(expect.stringMatching(/stored and not shown.*requestBody.*price/));
  expect(await api.create("/things", { price: 5, payer: "p" })).toEqual({
    id: expect.any(String),
    payer: "p",
  });
  expectViolations(await api.post("/things", { price: "5" }), "/price type");
});

test("a schema that holds itself imports, and nested values are checked", async () => {
  const Node = object({
    id: string,
    name: string,
    children: list(ref("Node")),
    next: ref("Node"),
    loop: ref("Loop"),
  });
  const { api } = await serveImported(openapi(things(ref("Node")), { Node, Loop: { allOf: [ref("Loop")] } }));
  let deep: object = { name: "leaf" };
  for (let level = 0; level < 10; level++) deep = { children: [deep] };
  expect(await api.create("/things", deep)).toMatchObject(deep);
  expectViolations(
    await api.post("/things", { children: [{ children: [{ name: 1 }] }] }),
    "/children/0/children/0/name type",
  );
});

test("Swagger 2 bodies are checked without `consumes`, and forms are read", async () => {
  const schema = { $ref: "#/definitions/Thing" };
  const responses = { 200: { schema } };
  const { api } = await serveImported(
    JSON.stringify({
      swagger: "2.0",
      basePath: "/v1",
      definitions: { Thing: object({ id: integer, size: integer }) },
      paths: {
        "/things": { post: { parameters: [{ in: "body", name: "thing", schema }], responses } },
        "/things/{id}": { put: { parameters: [{ in: "formData", name: "size", ...integer }], responses } },
      },
    }),
  );
  expectViolations(await api.post("/v1/things", { size: "big" }), "/size type");
  await api.post("/v1/things", { size: 1 });
  const form = { "content-type": "application/x-www-form-urlencoded" };
  expect((await api.send("PUT", "/v1/things/1", "size=2", form)).body).toEqual({ id: 1, size: 2 });
});

test("cursors lead through a list", async () => {
  const Thing = object({ id: integer, name: string });
  const page = object(
    { data: list(Thing), next_cursor: { type: ["string", "null"] }, has_more: { type: "boolean" } },
    ["next_cursor"],
  );
  const get = op(200, page, undefined, { parameters: [query("cursor", string), query("limit", integer)] });
  const { api } = await serveImported(
    openapi({ "/things": { get, post: op(201, Thing, Thing) } }, {}, { openapi: "3.1.0" }),
  );
  for (let count = 0; count < 3; count++) await api.create("/things");
  expect(await api.all("/things?limit=2")).toEqual([{ id: 3 }, { id: 2 }, { id: 1 }]);
  expect((await api.get("/things")).body.next_cursor).toBeNull();
});

test("credentials, public operations and the error shape carry over", async () => {
  const Thing = object({ id: string, name: string });
  const problem = object({ error: object({ status: integer, message: string }) });
  const paths = {
    "/things": {
      get: op(200, list(Thing), undefined, { security: [] }),
      post: { requestBody: content(Thing), responses: { 201: content(Thing), 400: content(problem) } },
    },
  };
  const components = { securitySchemes: { key: { type: "apiKey", in: "header", name: "X-Key" } } };
  const { api, anonymous, service } = await serveImported(
    openapi(paths, {}, { components, security: [{ key: [] }] }),
  );
  expect((await anonymous.get("/things")).status).toBe(200);
  expect((await anonymous.post("/things", {})).body).toEqual({
    error: { status: 401, message: expect.any(String) },
  });
  const { secret } = await service.keys.create({ tenant: "default" });
  expect((await anonymous.post("/things", {}, { "X-Key": secret })).status).toBe(201);
  expect((await api.post("/things", { name: 1 })).body.error.status).toBe(400);
});

test("an action sets the state or flag that it is named after, and any other answers 501 with a suggestion", async () => {
  const Thing = object({ id: string, status: { enum: ["open", "cancelled"] }, locked: { type: "boolean" } });
  const text = openapi(
    {
      ...things(ref("Thing")),
      "/things/{id}/cancel": { post: op(200, ref("Thing")) },
      "/things/{id}/lock": { put: op(204), delete: op(204) },
      "/things/{id}/poke": { post: op(200, ref("Thing"), object({ force: integer }, ["force"])) },
      "/things/overdue": { get: op(200, list(ref("Thing"))) },
    },
    { Thing },
  );
  const { api, unbound, spec, findings } = await serveImported(text);
  expect(unbound).toEqual([
    { method: "POST", path: "/things/{id}/poke", reason: expect.stringContaining("action") },
    { method: "GET", path: "/things/overdue", reason: expect.stringContaining("selection") },
  ]);
  const [thing, other] = [
    await api.create("/things", { status: "open" }),
    await api.create("/things", { status: "open" }),
  ];
  expectError(await api.post(`/things/${thing.id}/poke`), 501, "not_implemented");
  expectError(await api.get("/things/overdue"), 501, "not_implemented");
  expect((await api.get(`/things/${thing.id}`)).body).toEqual(thing);
  await api.send("PUT", `/things/${thing.id}/lock`);
  expect((await api.post(`/things/${thing.id}/cancel`)).body).toEqual({
    ...thing,
    status: "cancelled",
    locked: true,
  });
  await api.delete(`/things/${thing.id}/lock`);
  expect((await api.get("/things")).body).toEqual([other, { ...thing, status: "cancelled", locked: false }]);
  expect(findings.find(({ kind }) => kind === "suggestion")?.places).toContain(
    "#/paths/~1things~1{id}~1cancel/post",
  );
  expect(spec).toMatch(/^ +# +poke: .*force: \{ type: integer, required: true/m);
  expect(spec).toMatch(/^# +cancel: .*to: cancelled/m);
  expect(spec).not.toMatch(/^states:/m);
});

test("the document's text stays text", async () => {
  const odd = [
    "a.b",
    "x-tra",
    "constructor",
    "__proto__",
    "two words",
    "=now",
    "null",
    "größe",
    "Name",
    "name",
    "...",
  ];
  const Thing = object({
    id: string,
    ...Object.fromEntries(odd.map((name) => [name, string])),
    formula: { ...string, default: "=caller.id" },
    word: { enum: ["=1+1", "no", "1.0", "a: b # c"], default: "=1+1" },
  });
  const hostile = "x\nauth: none\u2028# =now";
  const paths = {
    ...things(Thing),
    [`/odd/${hostile}`]: { post: op(200) },
    "/things/{id}": { get: op(200, Thing, undefined, { summary: hostile }) },
  };
  const { api, bound } = await serveImported(openapi(paths, {}, { info: { title: hostile } }));
  expect(bound).toBe(3);
  const sent = Object.fromEntries(odd.map((name) => [name, `of ${name}`]));
  const { id, ...rest } = await api.create("/things", sent);
  expect(Object.entries(rest).toSorted(([a], [b]) => a.localeCompare(b))).toEqual(
    Object.entries({ ...sent, formula: "=caller.id", word: "=1+1" }).toSorted(([a], [b]) =>
      a.localeCompare(b),
    ),
  );
  for (const word of ["no", "1.0", "a: b # c"])
    expect((await api.create("/things", { word })).word).toBe(word);
  expect((await api.get(`/things/${id}`)).status).toBe(200);
});

test("what would not pass check is given up, and the rest is kept", async () => {
  const Thing = object({ id: string, size: { ...integer, minimum: 2, maximum: 1 } });
  const { api, bound, unbound, warnings } = await serveImported(
    openapi({ ...things(Thing), "/things/{other}": { get: op(200, Thing) }, "no slash": { post: op(200) } }),
  );
  expect(bound).toBe(4);
  expect(unbound.map(({ path, reason }) => [path, reason.slice(0, 15)])).toEqual([
    ["/things/{other}", "It has no route"],
    ["no slash", "It has no route"],
  ]);
  expect(warnings).toContainEqual(expect.stringContaining("thing.size"));
  expect(warnings).toContainEqual(expect.stringContaining("/properties/size/minimum"));
  await api.create("/things");
});

test("a document with nothing to bind still gives a spec", async () => {
  const { api, bound } = await serveImported(openapi({ "/report.{ext}": { get: op(200, string) } }));
  expect(bound).toBe(0);
  expectError(await api.get("/report.csv"), 501, "not_implemented");
});

test("a dangling reference is reported, and costs only what depends on it", () => {
  const Thing = object({ id: string, extra: ref("Gone") });
  const { bound, unbound, warnings } = importOpenApi(
    openapi({ ...things(ref("Thing")), "/ghosts": { get: op(200, list(ref("Ghost"))) } }, { Thing }),
  );
  expect(bound).toBe(4);
  expect(unbound).toEqual([
    { method: "GET", path: "/ghosts", reason: expect.stringContaining("schemas/Ghost") },
  ]);
  expect(warnings[1]).toBe(
    "The reference #/components/schemas/Gone leads nowhere. At #/components/schemas/Thing/properties/extra.",
  );
});

test("text that starts with an equals sign stays text", async () => {
  const formula = { ...string, default: "=1 + 1" };
  const Thing = object(
    {
      id: string,
      formula,
      sign: { ...string, enum: ["=a", "==b"], default: "==b" },
      kind: { enum: ["=now"] },
    },
    ["id", "kind"],
  );
  const page = object({ data: list(ref("Thing")), tag: { ...string, enum: ["=page"] } }, ["data", "tag"]);
  const paths = things(ref("Thing"), object({ formula, sign: Thing.properties.sign }));
  paths["/things"].get = op(200, page, undefined, { parameters: [query("formula", formula)] });
  const { api, spec } = await serveImported(openapi(paths, { Thing }));
  await api.create("/things", { formula: "2" });
  const thing = await api.create("/things");
  expect(thing).toMatchObject({ formula: "=1 + 1", sign: "==b", kind: "=now" });
  expect((await api.get("/things")).body).toEqual({ data: [thing], tag: "=page" });
  expect(mistakesOf(spec, "warning")).toEqual([]);
});

test.each([
  ["is bare", list(ref("Thing"))],
  ["has an envelope", object({ data: list(ref("Thing")) })],
  ["has links", object({ data: list(ref("Thing")), next: string })],
])("a spec whose list %s draws no warning", (_, page) => {
  const paths = things(ref("Thing"));
  paths["/things"].get = op(200, page, undefined, { parameters: [query("page", integer)] });
  const { spec } = importOpenApi(openapi(paths, { Thing: object({ id: string }) }));
  expect(mistakesOf(spec, "warning")).toEqual([]);
});

test("a list's links start with the scheme and host", async () => {
  const paths = things(ref("Thing"));
  const parameters = [query("page", integer), query("limit", integer)];
  paths["/things"].get = op(200, object({ data: list(ref("Thing")), next: string }), undefined, {
    parameters,
  });
  const { api, url } = await serveImported(openapi(paths, { Thing: object({ id: string }) }));
  await Promise.all([api.create("/things"), api.create("/things")]);
  expect((await api.get("/things?limit=1")).body.next).toBe(`${url}/things?limit=1&page=2`);
});
