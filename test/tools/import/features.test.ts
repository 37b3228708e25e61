import { expect, test } from "vitest";
import { expectViolations } from "../../support/client.js";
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

const FORM = { "content-type": "application/x-www-form-urlencoded" };
const binary = { ...string, format: "binary" };
const sending = (mediaType, schema, reply) => ({
  ...op(201, reply),
  requestBody: { content: { [mediaType]: { schema } } },
});

test("alternatives, open objects, types that hold themselves and 64-bit integers are checked and kept", async () => {
  const tagged = (kind, members) =>
    object({ kind: { enum: [kind] }, ...members }, ["kind", ...Object.keys(members)]);
  const Rule = { oneOf: [tagged("is", { value: integer }), tagged("all", { of: list(ref("Rule")) })] };
  const options = object({ tries: integer }, [], { additionalProperties: string });
  const Thing = object({ id: string, rule: ref("Rule"), options, seed: { ...integer, format: "int64" } });
  const { api, url, spec } = await serveImported(openapi(things(Thing), { Rule }));
  const nested = (value) =>
    Array.from({ length: 9 }).reduce((rule) => ({ kind: "all", of: [rule] }), { kind: "is", value });
  const sent = { rule: nested(1), options: { tries: 2, other: "x" } };
  expect(await api.create("/things", sent)).toMatchObject(sent);
  expectViolations(await api.post("/things", { rule: nested("1") }), `/rule${"/of/0".repeat(9)}/value type`);
  expectViolations(await api.post("/things", { options: { other: 1 } }), "/options/other type");
  const request = {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: '{"seed":9223372036854775807}',
  };
  expect(await (await fetch(`${url}/things`, request)).text()).toContain('"seed":9223372036854775807');
  expect(mistakesOf(spec, "warning")).toEqual([]);
});

test("files are uploaded in forms and as bodies, and downloaded", async () => {
  const Paper = object({ id: string, title: string });
  const bytes = { responses: { 200: { content: { "application/octet-stream": { schema: binary } } } } };
  const { api, url, unbound } = await serveImported(
    openapi({
      "/papers": {
        post: sending(
          "multipart/form-data",
          object({ "paper[title]": string, scan: binary }, ["scan"]),
          Paper,
        ),
      },
      "/papers/{id}/scan": { get: bytes },
      "/papers/{id}/cover": { get: bytes, put: sending("application/octet-stream", binary, undefined) },
      "/papers/{id}/barcode": { get: bytes },
    }),
  );
  expect(unbound).toMatchObject([{ path: "/papers/{id}/barcode" }]);
  const body = new FormData();
  body.set("paper[title]", "a");
  expect((await fetch(`${url}/papers`, { method: "POST", body })).status).toBe(422);
  body.set("scan", new Blob(["scanned"]));
  const paper: any = await (await fetch(`${url}/papers`, { method: "POST", body })).json();
  expect(Object.keys(paper)).toEqual(["id"]);
  expect((await api.get(`/papers/${paper.id}/cover`)).status).toBe(404);
  await fetch(`${url}/papers/${paper.id}/cover`, { method: "PUT", body: new Blob(["covered"]) });
  const read = async (part) => (await fetch(`${url}/papers/${paper.id}/${part}`)).text();
  expect([await read("scan"), await read("cover")]).toEqual(["scanned", "covered"]);
});

test("lists are searched, sorted and held to a range", async () => {
  const Thing = object({ id: integer, name: string, size: integer });
  const paths = things(Thing, object({ name: string, size: integer, pin: string }));
  const order = query("order", { ...string, enum: ["ASC", "DESC"] });
  const parameters = [
    query("query", string),
    query("sort_by", { ...string, enum: ["size", "name"] }),
    order,
    query("min_size", integer),
  ];
  paths["/things"].get = op(200, list(Thing), undefined, { parameters });
  const near = { get: op(200, list(Thing), undefined, { parameters: [query("near", string)] }) };
  const { api, spec, unbound } = await serveImported(openapi({ ...paths, "/things/search": near }));
  expect(unbound).toMatchObject([{ path: "/things/search" }]);
  for (const [name, size] of [
    ["red box", 2],
    ["blue box", 3],
    ["red cup", 1],
  ])
    await api.create("/things", { name, size, pin: "secret" });
  const sizes = async (search) => (await api.get(`/things?${search}`)).body.map(({ size }) => size);
  expect(await sizes("query=red&sort_by=size")).toEqual([1, 2]);
  expect(await sizes("sort_by=size&order=DESC&min_size=2")).toEqual([3, 2]);
  expect(await sizes("query=secret")).toEqual([]);
  expect((await api.get("/things?sort_by=id")).status).toBe(400);
  expect(mistakesOf(spec, "warning")).toEqual([]);
});

test("a record at a path without a key is one for each tenant, and what is worked out is not bound", async () => {
  const Settings = object({ theme: { ...string, default: "light" } }, ["theme"]);
  const paths = {
    "/settings": { get: op(200, Settings), put: op(200, Settings, Settings) },
    "/visits/count": { get: op(200, object({ count: integer })) },
    "/rate": { get: op(200, object({ rate: integer }), undefined, { parameters: [query("from", string)] }) },
  };
  const components = { securitySchemes: { key: { type: "http", scheme: "bearer" } } };
  const { api, as, unbound } = await serveImported(
    openapi(paths, {}, { components, security: [{ key: [] }] }),
  );
  expect(unbound.map(({ path }) => path)).toEqual(["/visits/count", "/rate"]);
  await api.send("PUT", "/settings", { theme: "dark" });
  expect((await api.get("/settings")).body).toEqual({ theme: "dark" });
  expect((await (await as({ tenant: "other" })).get("/settings")).body).toEqual({ theme: "light" });
});

test("each route's errors have its own shape, media type and status", async () => {
  const Thing = object({ id: string, name: string });
  const usual = content(object({ message: string }, ["message"]));
  const failing = (operation, errors) => ({ ...operation, responses: { ...operation.responses, ...errors } });
  const { api, url } = await serveImported(
    openapi({
      "/things": { post: failing(op(201, Thing, Thing), { 400: usual }) },
      "/things/{id}": {
        get: failing(op(200, Thing), { 404: { content: { "text/plain": { schema: string } } } }),
        delete: failing(op(204), { 400: usual, 404: usual }),
        patch: failing(op(200, Thing, Thing), { 404: usual, 422: content(list(object({ code: integer }))) }),
      },
    }),
  );
  const message = { message: expect.any(String) };
  const missing = await fetch(`${url}/things/none`);
  expect([missing.status, missing.headers.get("content-type")]).toEqual([
    404,
    expect.stringMatching(/^text\/plain/),
  ]);
  expect(await api.delete("/things/none")).toMatchObject({ status: 404, body: message });
  expect(await api.post("/things", { name: 1 })).toMatchObject({ status: 400, body: message });
  const { id } = await api.create("/things");
  expect(await api.patch(`/things/${id}`, { name: 1 })).toMatchObject({ status: 422, body: [{ code: 422 }] });
});

test("a route is public by itself, also under a parent", async () => {
  const [Box, Item, open] = [
    object({ id: string, label: string }),
    object({ id: string, name: string }),
    { security: [] },
  ];
  const paths = {
    "/boxes": { post: op(201, Box, Box) },
    "/boxes/{box}/items": { post: op(201, Item, Item), get: op(200, list(Item), undefined, open) },
    "/boxes/{box}": { get: op(200, Box) },
    "/items": { get: op(200, list(Item)) },
  };
  const components = { securitySchemes: { key: { type: "http", scheme: "bearer" } } };
  const { as, anonymous } = await serveImported(openapi(paths, {}, { components, security: [{ key: [] }] }));
  const api = await as({ tenant: "default" });
  const { id } = await api.create("/boxes");
  const item = await api.create(`/boxes/${id}/items`, { name: "x" });
  expect((await anonymous.get(`/boxes/${id}/items`)).body).toEqual([item]);
  for (const path of ["/items", `/boxes/${id}`]) expect((await anonymous.get(path)).status).toBe(401);
});

test("a body that has only an example takes its members from it", async () => {
  const sample = { content: { "application/json": { example: { id: 1, name: "a" } } } };
  const paths = {
    "/things": { post: { requestBody: sample, responses: { 400: {}, default: sample } } },
    "/things/{id}": { get: { responses: { 200: sample } } },
  };
  const { api, findings } = await serveImported(openapi(paths));
  expect((await api.post("/things", { name: "b" })).body).toEqual({ id: 1, name: "b" });
  expect((await api.post("/things", { name: 1 })).status).toBe(400);
  expect(findings[0]).toMatchObject({ kind: "suggestion", message: expect.stringContaining("example") });
});

test("a member that another part of its schema forbids is left out, and named", async () => {
  const Thing = object({ id: string, name: string }, [], {
    additionalProperties: false,
    allOf: [object({ note: string })],
  });
  const { api, warnings } = await serveImported(
    openapi(things(ref("Thing"), object({ name: string, note: string })), { Thing }),
  );
  expect(Object.keys(await api.create("/things", { name: "a", note: "b" }))).toEqual(["id", "name"]);
  expect(warnings).toEqual([expect.stringMatching(/forbids it.*allOf\/0\/properties\/note/)]);
});

test("a form may leave out a required list that may be empty", async () => {
  const sent = object({ tags: list(string), sizes: { ...list(integer), minItems: 1 } }, ["tags", "sizes"]);
  const reply = object({ id: string, ...sent.properties }, ["tags"]);
  const { api } = await serveImported(
    openapi({ "/things": { post: sending(FORM["content-type"], sent, reply) } }),
  );
  expect((await api.post("/things", "sizes=1", FORM)).body).toMatchObject({ tags: [], sizes: [1] });
  expect((await api.post("/things", "sizes=1&tags=a&tags=b", FORM)).body.tags).toEqual(["a", "b"]);
  expectViolations(await api.post("/things", "tags=a", FORM), "/sizes required");
});

test("a number in requests is text in replies, and the other way round", async () => {
  const reply = object({ id: string, count: string, rank: integer }, ["count"]);
  const paths = things(reply, object({ count: integer, rank: string }));
  paths["/things/{id}"].get = op(200, reply, undefined, {
    parameters: [{ name: "id", in: "path", schema: integer }],
  });
  const { api } = await serveImported(openapi(paths));
  expect(await api.create("/things", { count: 5, rank: "7" })).toEqual({ id: "1", count: "5", rank: 7 });
  expect(await api.create("/things", { rank: "high" })).toEqual({ id: "2", count: "placeholder" });
  expectViolations(await api.patch("/things/1", { count: "6" }), "/count type");
  await api.patch("/things/1", { count: 6 });
  expect((await api.get("/things/1")).body.count).toBe("6");
});

test("a reply has a member that it requires and does not describe, and none that it forbids", async () => {
  const Thing = object({ id: string, name: string, note: string }, ["id", "revision"]);
  const brief = object({ id: string, name: string }, [], { additionalProperties: false });
  const paths = things(Thing, object({ name: string, note: string }));
  paths["/things"].get = op(200, object({ data: { ...list(object({ thing: brief })), minItems: 1 } }));
  const { api } = await serveImported(openapi(paths));
  expect((await api.get("/things")).body).toEqual({});
  const thing = await api.create("/things", { name: "a", note: "b" });
  expect(thing).toHaveProperty("revision");
  expect((await api.get("/things")).body).toEqual({ data: [{ thing: { id: thing.id, name: "a" } }] });
});

test("where the path and the body both name an input, the path decides", async () => {
  const Label = object({ team: string, name: string, colour: string }, ["team", "name"], {
    additionalProperties: false,
  });
  const { api } = await serveImported(
    openapi({ "/teams/{team}/labels/{name}": { put: op(200, Label, Label), get: op(200, Label) } }),
  );
  for (const colour of ["red", "blue"]) {
    const { body } = await api.send("PUT", "/teams/a/labels/bug", { team: "b", name: "other", colour });
    expect(body).toEqual({ team: "a", name: "bug", colour });
  }
  expect((await api.get("/teams/b/labels/other")).status).toBe(404);
});

test("verbs in paths, keys in bodies and members at paths of their own reach the same records", async () => {
  const Note = object({ noteId: integer, text: string, year: integer, tags: list(string) });
  const key = object({ noteId: integer }, ["noteId"]);
  const { api, unbound } = await serveImported(
    openapi({
      "/notes/create": { post: op(200, integer, object({ text: string, year: integer })) },
      "/notes/get": { post: op(200, Note, key) },
      "/notes.delete": { post: op(204, undefined, key) },
      "/notes/{noteId}/tags": { put: op(204, undefined, list(string)), get: op(200, list(string)) },
      "/notes/year/{year}": { get: op(200, list(Note)) },
    }),
  );
  expect(unbound).toEqual([]);
  for (const year of [2030, 2031]) await api.post("/notes/create", { text: "a", year });
  await api.send("PUT", "/notes/2/tags", ["x"]);
  expect((await api.get("/notes/2/tags")).body).toEqual(["x"]);
  const second = { noteId: 2, text: "a", year: 2031, tags: ["x"] };
  expect((await api.post("/notes/get", { noteId: 2 })).body).toEqual(second);
  await api.post("/notes.delete", { noteId: 1 });
  expect((await api.get("/notes/year/2030")).body).toEqual([]);
  expect((await api.get("/notes/year/2031")).body).toEqual([second]);
});
