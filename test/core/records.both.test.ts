import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serveOpen } from "../support/service.js";

test("ids follow their recipe", async () => {
  const { api } = await serveOpen(`
resources:
  message: { id: { field: sid, prefix: SM, alphabet: hex, length: 32 } }
  token: { id: { kind: uuid } }
  invoice: { id: { kind: counter, prefix: INV-, length: 4, start: 99 } }
  ticket: { id: { kind: counter } }
  note: { fields: { ticket: { type: ref, to: ticket } } }
`);
  const { sid, id } = await api.create("/messages");
  expect([sid, id]).toEqual([expect.stringMatching(/^SM[\da-f]{32}$/), undefined]);
  expect((await api.get(`/messages/${sid}`)).body.sid).toBe(sid);
  expect((await api.create("/tokens")).id).toMatch(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
  expect([(await api.create("/invoices")).id, (await api.create("/invoices")).id]).toEqual([
    "INV-0099",
    "INV-0100",
  ]);
  expect((await api.create("/tickets")).id).toBe(1);
  expect((await api.create("/notes?expand=ticket", { ticket: 1 })).ticket.id).toBe(1);
  expectViolations(await api.post("/tickets", { id: 7 }), "/id readOnly");
  expectError(await api.get("/tickets/x"), 404, "not_found");
});

test("a counter counts per parent, leaves no gap for a refusal, and never repeats a number", async () => {
  const { api } = await serveOpen(`
resources:
  project: {}
  task:
    fields:
      number: { type: integer, counter: { per: project } }
      label: { type: string, default: "='#' + string(self.number)" }
      project: { type: ref, to: project, required: true }
      fine: { type: boolean, default: true }
    operations: { create: { require: [{ that: =self.fine }] } }
endpoints:
  routes:
    POST /projects: project.create
    POST /projects/{project}/tasks: task.create
    GET /projects/{project}/tasks/{number}: task.get
    DELETE /projects/{project}/tasks/{number}: task.delete
`);
  const [a, b] = [
    `/projects/${(await api.create("/projects")).id}/tasks`,
    `/projects/${(await api.create("/projects")).id}/tasks`,
  ];
  const made = await Promise.all(Array.from({ length: 9 }, () => api.create(a)));
  expect(made.map(({ number }) => number).toSorted((x, y) => x - y)).toEqual([1, 2, 3, 4, 5, 6, 7, 8, 9]);
  expect(await api.create(b)).toMatchObject({ number: 1, label: "#1" });
  expectError(await api.post(a, { fine: false }), 422, "validation_failed");
  expect((await api.delete(`${a}/9`)).status).toBe(204);
  expect((await api.create(a)).number).toBe(10);
  expect((await api.get(`${a}/2`)).body.label).toBe("#2");
  expectError(await api.get(`${b}/2`), 404, "not_found");
});

test("clients can supply ids, and PUT creates or replaces", async () => {
  const { api } = await serveOpen(`
resources:
  part:
    id: { field: sku, kind: client }
    fields:
      sku: { type: string, pattern: "^[A-Z.]+$" }
      name: { type: string }
      size: { type: integer, default: 1 }
endpoints:
  routes:
    POST /parts: part.create
    PUT /parts/{sku}: part.update
    PATCH /parts/{sku}: part.update
`);
  await api.create("/parts", { sku: "A", name: "bolt", size: 5 });
  expectError(await api.post("/parts", { sku: "A" }), 409, "already_exists");
  expectViolations(await api.post("/parts", {}), "/sku required");
  expectViolations(await api.post("/parts", { sku: ".." }), "/sku format");
  expectViolations(await api.patch("/parts/A", { sku: "B" }), "/sku immutable");
  expect(await api.send("PUT", "/parts/A", {})).toMatchObject({
    status: 200,
    body: { sku: "A", name: null, size: 1 },
  });
  expect(await api.send("PUT", "/parts/B", { name: "nut" })).toMatchObject({
    status: 201,
    body: { sku: "B" },
  });
  expectViolations(await api.send("PUT", "/parts/c", {}), "/sku pattern");
});

test("implied fields can be renamed, hidden or dropped, and a field has its own name and time format", async () => {
  const { api } = await serveOpen(`
service: { records: { id: { field: key }, timestamps: { created: made, updated: false } } }
resources:
  plain: {}
  quiet: { id: { hidden: true }, timestamps: { created: false, updated: { field: edited, sort: true } } }
  slot:
    fields:
      Start: { type: timestamp, time: unix, shownAs: start, filter: true }
      callback: { type: string, hidden: true }
      inner: { type: object, fields: { At: { type: timestamp, time: unix-ms, shownAs: at } } }
`);
  expect(Object.keys(await api.create("/plains"))).toEqual(["key", "made"]);
  await api.create("/quiets");
  expect((await api.all("/quiets?sort=edited")).map((one) => Object.keys(one))).toEqual([["edited"]]);
  const slot = await api.create("/slots", { Start: 100, callback: "x", inner: { At: 5 } });
  expect(slot).toEqual({
    key: expect.any(String),
    start: 100,
    inner: { at: 5 },
    made: expect.stringMatching(/Z$/),
  });
  expect(await api.all("/slots?Start=100")).toEqual([slot]);
});

test("computed fields, embedded refs and shapes are alike in replies, lists, expansions and events", async () => {
  const { api, url } = await serveOpen(`
service: { records: { shape: { object: =resource, ...: =record } } }
resources:
  user:
    timestamps: { created: false, updated: false }
    shape: { login: =self.name, posts: =record.post_count }
    fields:
      name: { type: string, required: true }
      post_count: { type: integer, computed: =self.posts.count() }
    children: { posts: { resource: post } }
  post:
    id: { kind: counter }
    timestamps: { created: false, updated: false }
    fields:
      live: { type: boolean, computed: false }
      url: { type: string, computed: "=request.origin + '/posts/' + string(self.id)" }
      user: { type: ref, to: user, required: true, embed: true }
  like: { fields: { post: { type: ref, to: post } } }
events: { types: { posted: post.create } }
`);
  const user = (await api.post("/users", { name: "ann" })).headers.get("location")?.split("/").at(-1);
  const post = {
    object: "post",
    id: 1,
    live: false,
    url: `${url}/posts/1`,
    user: { login: "ann", posts: 1 },
  };
  expect((await api.post("/posts", { user })).text).toBe(JSON.stringify(post));
  expect(await api.all("/posts")).toEqual([post]);
  expect((await api.create("/likes?expand=post", { post: 1 })).post).toEqual(post);
  expect((await api.all("/events"))[0].data).toEqual(post);
  expectViolations(await api.patch("/posts/1", { live: true }), "/live readOnly");
});
