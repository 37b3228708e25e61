import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serve, serveOpen } from "../support/service.js";

const LIBRARY = `ninefold: 1
resources:
  shelf:
    fields:
      slug: { type: string, required: true, unique: true }
      keeper: { type: string, default: =caller.id }
  book:
    fields:
      shelf: { type: ref, to: shelf, required: true }
      title: { type: string }
      rank: { type: integer, default: 3 }
      pinned: { type: boolean }
  note:
    fields:
      book: { type: ref, to: book, required: true }
      text: { type: string }
auth:
  schemes: { key: { type: apiKey } }
  roles: [admin]
  allow: { "*": true }
`;

test("routes nest under parents, which scope lists, fill refs and must be the right ones", async () => {
  const { api, as } = await serve(`${LIBRARY}
endpoints:
  resources:
    book: { params: { name: shelf.slug } }
    note: { params: { name: book.shelf.slug } }
  routes:
    POST /shelves: shelf.create
    POST /shelves/{name}/books: book.create
    GET /shelves/{name}/books: book.list
    GET /shelves/{name}/books/{book_id}: book.get
    POST /shelves/{name}/books/{bookId}/notes: note.create
    GET /shelves/{name}/books/notes/{id}: note.get
    DELETE /shelves/{name}/books/notes/{id}: note.delete
    GET /shelves/{name}/books/notes: note.list
    GET /books/{id}/notes: note.list`);
  const [first, second] = [
    await api.create("/shelves", { slug: "a b" }),
    await api.create("/shelves", { slug: "c" }),
  ];
  const { body: book, headers } = await api.post("/shelves/a%20b/books", { title: "One" });
  expect(book.shelf).toBe(first.id);
  expect(headers.get("location")).toBe(`/shelves/a%20b/books/${book.id}`);
  await api.create("/shelves/c/books", { shelf: second.id });
  expect(await api.all("/shelves/a%20b/books")).toEqual([book]);
  expectViolations(await api.post("/shelves/c/books", { shelf: first.id }), "/shelf const");

  const made = await api.post(`/shelves/a%20b/books/${book.id}/notes`, { text: "Hi" });
  expect(made.headers.get("location")).toBe(`/shelves/a%20b/books/notes/${made.body.id}`);
  const stranger = await as({ tenant: "other" });
  for (const reply of [
    await api.get(`/shelves/c/books/${book.id}`),
    await api.get("/shelves/none/books"),
    await api.get("/shelves/%00/books"),
    await api.post("/shelves/none/books"),
    await api.post(`/shelves/c/books/${book.id}/notes`),
    await api.delete(`/shelves/c/books/notes/${made.body.id}`),
    await stranger.get("/shelves/c/books"),
  ])
    expectError(reply, 404, "not_found");
  expect((await api.get(made.headers.get("location"))).body).toEqual(made.body);
  const later = await api.create(`/shelves/a%20b/books/${book.id}/notes`);
  expect(await api.all("/shelves/a%20b/books/notes?limit=1")).toEqual([later, made.body]);
  expect(await api.all("/shelves/c/books/notes")).toEqual([]);
  await api.delete(`/shelves/a%20b/books/notes/${later.id}`);
  expect(await api.all(`/books/${book.id}/notes`)).toEqual([made.body]);
});

test("a parent that the caller cannot see is missing", async () => {
  const { api, as } =
    await serve(`${LIBRARY.replace('"*": true', `"*": true, shelf.get: "='admin' in caller.roles"`)}
endpoints:
  routes:
    POST /shelves: shelf.create
    POST /shelves/{shelf}/books: book.create
    GET /shelves/{shelf}/books: book.list`);
  const admin = await as({ roles: ["admin"] });
  const path = `/shelves/${(await admin.create("/shelves", { slug: "a" })).id}/books`;
  expectError(await api.post(path), 404, "not_found");
  expectError(await api.get(path), 404, "not_found");
  expect(await admin.all(path)).toEqual([]);
});

test("PUT replaces, unless the route is about some fields or the spec says merge", async () => {
  const { api } = await serve(`${LIBRARY}
endpoints:
  routes:
    POST /shelves: shelf.create
    POST /books: book.create
    PUT /books/{id}: book.update
    PUT /merge/{id}: { operation: book.update, request: { put: merge } }
    POST /replace/{id}: { operation: book.update, replace: true }
    PUT /books/{id}/pin: { operation: book.update, input: { pinned: true }, request: { only: [] }, status: 204 }
    PUT /books/{id}/rank/{to}: { operation: book.update, params: { to: { input: rank } } }`);
  const shelf = (await api.create("/shelves", { slug: "a" })).id;
  const { id } = await api.create("/books", { shelf, title: "One", rank: 1 });
  const put = (path, body?) => api.send("PUT", path, body);
  expect(await put(`/books/${id}/pin`)).toMatchObject({ status: 204, text: "" });
  expectViolations(
    await put(`/books/${id}/pin`, { pinned: false, title: "x" }),
    "/pinned additionalProperties",
    "/title additionalProperties",
  );
  expect((await put(`/books/${id}/rank/7`)).body).toMatchObject({ title: "One", rank: 7, pinned: true });
  expectViolations(await put(`/books/${id}/rank/high`), "/to type");
  expect((await put(`/merge/${id}`, { title: "Two" })).body).toMatchObject({ title: "Two", rank: 7 });
  expectViolations(await put(`/books/${id}`, {}), "/shelf required");
  expect((await put(`/books/${id}`, { shelf, title: "3" })).body).toMatchObject({
    id,
    title: "3",
    rank: 3,
    pinned: null,
  });
  expect((await api.post(`/replace/${id}`, { shelf })).body.title).toBe(null);
});

test("a record is found by an expression, or by a key in the query or body", async () => {
  const { as } = await serve(`${LIBRARY}
endpoints:
  request: { formats: [json, form] }
  routes:
    POST /mine: { operation: shelf.create, where: { slug: =caller.id } }
    GET /mine: { operation: shelf.get, where: { slug: =caller.id } }
    GET /kept: { operation: shelf.list, where: { keeper: =caller.id } }
    GET /oldest: { operation: shelf.get, first: true }
    GET /claimed: { operation: shelf.get, where: { slug: =string(caller.claims.shelf) } }
    GET, POST /shelves.info: { operation: shelf.get, params: { name: { field: slug, in: body } } }
    POST /shelves.hand: { operation: shelf.update, params: { name: { field: slug, in: body } } }
    POST /shelves.drop: { operation: shelf.delete, params: { name: { field: slug, in: query } } }`);
  const [ann, bob] = [await as({ subject: "ann" }), await as({ subject: "bob" })];
  const hers = await ann.create("/mine");
  expectError(await bob.get("/mine"), 404, "not_found");
  const his = await bob.create("/mine");
  expect((await bob.get("/mine")).body).toEqual(his);
  expect(await ann.all("/kept")).toEqual([hers]);
  expect((await bob.get("/oldest")).body).toEqual(hers);
  expectError(await bob.get("/claimed"), 404, "not_found");
  expect((await ann.get("/shelves.info?name=bob")).body).toEqual(his);
  expect((await ann.post("/shelves.info", { name: "bob" })).body).toEqual(his);
  const form = { "content-type": "application/x-www-form-urlencoded" };
  expect((await ann.post("/shelves.hand", "name=bob&keeper=ann", form)).body).toMatchObject({
    id: his.id,
    keeper: "ann",
  });
  expectViolations(await ann.post("/shelves.hand", { keeper: "x" }), "/name required");
  expectViolations(await ann.post("/shelves.hand", { name: {} }), "/name type");
  expect((await ann.post("/shelves.drop?name=bob")).status).toBe(204);
  expectError(await bob.get("/mine"), 404, "not_found");
});

test("parameters stand beside literals and in the base, and may have to match the caller", async () => {
  const { api } = await serve(`${LIBRARY}
endpoints:
  base: /{region}/Accounts/{Account}
  params:
    Account: { equals: =caller.tenant, else: forbidden }
    region: { any: true }
  routes:
    POST /Shelves.json: shelf.create
    GET /Shelves/{slug}.json: shelf.get
    GET /echo/{slug}.{ext}:
      operation: shelf.get
      base: false
      params: { ext: { any: true } }
      status: 202
      headers: { X-Ext: =request.params.ext }
      request: { ignore: [q] }
      body: [=self.slug, =request.url, =request.query.q, "=request.headers['x-mine']"]
    GET /files/{slug+}: { operation: shelf.get, base: false }`);
  const { headers, body } = await api.post("/eu/Accounts/acme/Shelves.json", { slug: "a.b" });
  expect(headers.get("location")).toBe("/eu/Accounts/acme/Shelves/a.b.json");
  expect((await api.get("/us/Accounts/acme/Shelves/a.b.json")).body).toEqual(body);
  expectError(await api.post("/eu/Accounts/other/Shelves.json", { slug: "x" }), 403, "forbidden");
  expectError(await api.get("/eu/Accounts/acme/Shelves/x.json"), 404, "not_found");
  const echo = await api.get("/echo/a.b.csv?q=1", { "x-mine": "yes" });
  expect([echo.status, echo.headers.get("x-ext"), echo.body]).toEqual([
    202,
    "csv",
    ["a.b", "/echo/a.b.csv?q=1", "1", "yes"],
  ]);
  for (const path of ["/echo/a", "/echo/.csv", "/echo/a.", "/files"])
    expectError(await api.get(path), 404, "not_found");
  const deep = await api.create("/eu/Accounts/acme/Shelves.json", { slug: "x/y/z" });
  expect((await api.get("/files/x/y/z")).body).toEqual(deep);
});

test("a route without an operation answers from its template, behind its own rule", async () => {
  const { api, as, anonymous } = await serve(`${LIBRARY}
endpoints:
  routes:
    GET /ping: { public: true, mediaType: text/plain, body: pong }
    GET /whoami: { body: { tenant: =caller.tenant } }
    POST /echo/{word}: { allow: "='admin' in caller.roles", status: 202, body: [=request.params.word, =request.body.n] }
    POST /uploads: { error: not_implemented }`);
  expect(await anonymous.get("/ping")).toMatchObject({ status: 200, text: "pong" });
  for (const reply of [await anonymous.get("/whoami"), await anonymous.post("/uploads")])
    expectError(reply, 401, "unauthenticated");
  expect((await api.get("/whoami")).body).toEqual({ tenant: "acme" });
  expectError(await api.post("/echo/hi"), 403, "forbidden");
  expect(await (await as({ roles: ["admin"] })).post("/echo/hi", { n: 1 })).toMatchObject({
    status: 202,
    body: ["hi", 1],
  });
  expectError(await api.post("/uploads", "bytes", { "content-type": "image/png" }), 501, "not_implemented");
});

test("conventional routes stand beside declared ones, and offer no way round them", async () => {
  const spec = (conventional) => `resources:
  note: { fields: { mine: { type: boolean } } }
endpoints:
  ${conventional}
  routes:
    GET /my/notes/{id}: { operation: note.get, where: { mine: true } }
    DELETE /notes/{key}: { error: not_implemented }`;
  const { api } = await serveOpen(spec("conventional: true"));
  const [mine, other] = [await api.create("/notes", { mine: true }), await api.create("/notes", {})];
  expect((await api.get(`/my/notes/${mine.id}`)).body).toEqual(mine);
  expectError(await api.get(`/my/notes/${other.id}`), 404, "not_found");
  expect((await api.get(`/notes/${other.id}`)).status).toBe(405);
  expectError(await api.delete(`/notes/${mine.id}`), 501, "not_implemented");
  expect((await api.get("/notes")).body.data).toHaveLength(2);

  expectError(await (await serveOpen(spec(""))).api.get("/notes"), 404, "not_found");
  const fewer = (await serveOpen(spec("conventional: { except: [note.list] }"))).api;
  expect([(await fewer.post("/notes", {})).status, (await fewer.get("/notes")).status]).toEqual([201, 405]);
  await expect(serveOpen(spec("conventional: { except: [note.lst] }"))).rejects.toThrow("note.list");
});

test("a reply takes each setting from its route, else its resource, else the service", async () => {
  const { api } = await serveOpen(`
resources:
  leaf: { fields: { n: { type: integer }, at: { type: timestamp } } }
  twig: { fields: { n: { type: integer } } }
endpoints:
  time: { input: unix, output: rfc2822 }
  unset: omit
  replies:
    record: { body: { =resource: =record } }
    updated: { status: 202 }
    list: { body: { =plural: =items } }
    deleted: { status: 200, body: { gone: =self.id, kind: =resource } }
  resources:
    leaf: { plural: leaves }
    twig:
      singular: branch
      replies: { record: { mediaType: application/vnd.api+json, body: { data: =record, kind: =resource } } }`);
  const { leaf } = await api.create("/leaves", { at: 0 });
  expect(leaf.at).toBe("Thu, 01 Jan 1970 00:00:00 +0000");
  expect(leaf).not.toHaveProperty("n");
  expect((await api.get("/leaves")).body).toEqual({ leaves: [leaf] });
  expect(await api.patch(`/leaves/${leaf.id}`, { n: 1 })).toMatchObject({
    status: 202,
    body: { leaf: { n: 1 } },
  });
  expect((await api.delete(`/leaves/${leaf.id}`)).body).toEqual({ gone: leaf.id, kind: "leaf" });
  const twig = await api.post("/branches", { n: 2 });
  expect(twig).toMatchObject({ status: 201, body: { kind: "branch", data: { n: 2 } } });
  expect(twig.headers.get("content-type")).toBe("application/vnd.api+json");
});

test("composite keys name a parent and a record numbered within it", async () => {
  const { api } = await serveOpen(`
resources:
  repo:
    fields: { owner: { type: string, required: true }, name: { type: string, required: true } }
    invariants: { one: { unique: [owner, name] } }
  issue:
    fields:
      repo: { type: ref, to: repo, required: true }
      number: { type: integer, counter: { per: repo } }
endpoints:
  params: { owner: repo.owner, repo: repo.name }
  routes:
    POST /users/{owner}/repos: { operation: repo.create, params: { owner: owner } }
    POST /repos/{owner}/{repo}/issues: issue.create
    GET /repos/{owner}/{repo}/issues/{issue_number}: issue.get`);
  for (const owner of ["ann", "bob"]) await api.create(`/users/${owner}/repos`, { name: "x" });
  await api.create("/repos/ann/x/issues");
  const [second, other] = [await api.post("/repos/ann/x/issues"), await api.create("/repos/bob/x/issues")];
  expect(second.headers.get("location")).toBe("/repos/ann/x/issues/2");
  expect((await api.get("/repos/bob/x/issues/1")).body).toEqual(other);
  for (const path of ["bob/x/issues/2", "ann/y/issues/1", "ann/x/issues/one"])
    expectError(await api.get(`/repos/${path}`), 404, "not_found");
});

test("PUT makes a record whose id the client supplies, and takes back what GET showed", async () => {
  const { api } = await serveOpen(`
resources:
  part:
    id: { field: sku, kind: client }
    fields:
      name: { type: string }
      due: { type: timestamp, time: unix, filter: true }
      kind: { type: string, computed: part, shownAs: object }
endpoints:
  request: { readOnlyFields: ignore, formats: [json, form] }
  routes:
    PUT /parts/{sku}: part.update
    GET /parts/{sku}: part.get
    GET /parts: part.list`);
  const form = { "content-type": "application/x-www-form-urlencoded" };
  const made = await api.send("PUT", "/parts/a1", "name=Bolt&due=60", form);
  expect([made.status, made.headers.get("location")]).toEqual([201, "/parts/a1"]);
  expect(await api.all("/parts?due=60")).toEqual([made.body]);
  expect(await api.send("PUT", "/parts/a1", made.body)).toMatchObject({ status: 200, body: made.body });
  expect((await api.send("PUT", "/parts/a1", {})).body).toMatchObject({ sku: "a1", name: null });
});

test("PUT keeps the key and the parent that its path names", async () => {
  const { api } = await serveOpen(`
resources:
  bin: {}
  part:
    fields: { bin: { type: ref, to: bin }, sku: { type: string, unique: true }, name: { type: string } }
endpoints:
  routes:
    POST /bins: bin.create
    POST /bins/{bin}/parts: part.create
    PUT /bins/{bin}/parts/{sku}: part.update`);
  const bin = (await api.create("/bins")).id;
  await api.create(`/bins/${bin}/parts`, { sku: "a1", name: "Bolt" });
  const put = async (body) => (await api.send("PUT", `/bins/${bin}/parts/a1`, body)).body;
  expect(await put({})).toMatchObject({ bin, sku: "a1", name: null });
  expect(await put({ sku: "b2" })).toMatchObject({ bin, sku: "b2" });
});
