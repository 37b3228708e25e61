// Each trick that bench/cpu.js measures agrees with the plain way. Times are in core/values/time.test.ts.
import { openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { merge } from "../../src/core/model/merge.js";
import { createLog } from "../../src/server/service/log.js";
import { scratch } from "../support/files.js";
import { serve, serveOpen } from "../support/service.js";

test("merge gives what a spread gives, in a new object", () => {
  const base = JSON.parse('{ "b": 1, "a": 2, "__proto__": { "c": 3 } }');
  for (const more of [undefined, { a: undefined }, { c: 4, b: 5 }]) {
    expect(Object.entries(merge(base, more))).toEqual(Object.entries({ ...base, ...more }));
    expect(merge(base, more)).not.toBe(base);
  }
});

test("a lone ref is judged as it is among others", async () => {
  const { api, as } = await serve(`ninefold: 1
resources:
  team: { fields: { open: { type: boolean, default: true } } }
  task: { fields: { teams: { type: array, items: { type: ref, to: team } } } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [staff]
  allow: { "*": true, team.get: "=self.open || 'staff' in caller.roles" }`);
  const staff = await as({ roles: ["staff"] });
  const [open, other] = [await api.create("/teams"), await api.create("/teams")];
  const unseen = await staff.create("/teams", { open: false });
  const foreign = await (await as({ tenant: "rival" })).create("/teams");
  for (const [id, status] of [
    [open.id, 201],
    [unseen.id, 422],
    [foreign.id, 422],
    ["nothing", 422],
  ]) {
    const alone = await api.post("/tasks", { teams: [id] });
    const among = await api.post("/tasks", { teams: [id, other.id] });
    expect([alone.status, among.status]).toEqual([status, status]);
    expect(alone.body.errors).toEqual(among.body.errors);
  }
});

test("an event with nothing to decide is stored as one whose condition holds", async () => {
  const { api } = await serveOpen(`
resources:
  note: { fields: { text: { type: string } } }
events:
  types:
    plain: { on: [note.create, note.update] }
    decided: { on: [note.create, note.update], when: "=self.text != ''" }`);
  const { id } = await api.create("/notes", { text: "a" });
  await api.patch(`/notes/${id}`, { text: "b" });
  const events = await api.all("/events");
  const ofType = (type) =>
    events.filter((event) => event.type === type).map((event) => ({ ...event, id: "", type: "" }));
  expect(ofType("plain")).toHaveLength(2);
  expect(ofType("plain")).toEqual(ofType("decided"));
});

test("a record is found by a lone value as it is by two", async () => {
  const { api, as } = await serve(`ninefold: 1
resources:
  task: { fields: { list: { type: string, default: home }, open: { type: boolean, default: true } } }
endpoints:
  routes:
    GET /tasks/{id}: task.get
    GET /lists/{list}/tasks/{id}: task.get
    POST /tasks: task.create
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, task.get: =self.open }`);
  for (const [id, status] of [
    [(await api.create("/tasks")).id, 200],
    [(await api.create("/tasks", { open: false })).id, 404],
    [(await (await as({ tenant: "rival" })).create("/tasks")).id, 404],
    ["nothing", 404],
  ]) {
    const [alone, among] = [await api.get(`/tasks/${id}`), await api.get(`/lists/home/tasks/${id}`)];
    expect([alone.status, among.status]).toEqual([status, status]);
    expect(alone.body.id ?? alone.body.detail).toEqual(among.body.id ?? among.body.detail);
  }
});

test("a request's line in the log is the one that pino writes", () => {
  const file = join(scratch(), "log");
  const log = createLog("info", openSync(file, "w"));
  const request = { kind: "request", requestId: "req_1", method: "GET", path: '/"é\\\n' } as const;
  for (const facts of [{}, { route: "/a/{id}", operation: "a.get", tenant: "t" }]) {
    const observation = { ...request, ...facts, status: 404, milliseconds: 1.23456 };
    log.observe(observation);
    log.note("info", "request", observation);
  }
  log.flush();
  const lines = readFileSync(file, "utf8")
    .replaceAll(/"time":"[^"]+"/g, "")
    .split("\n");
  expect(lines).toEqual([lines[1], lines[1], lines[3], lines[3], ""]);
  expect(lines[2]).toContain('"tenant":"t","status":404,"milliseconds":1.23');
});
