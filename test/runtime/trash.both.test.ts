import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { freshDatabase, runSql } from "../support/database.js";
import { migrateWithLoss, redeploy } from "../support/migration.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";
import { fileOf, formOf, serveFiles } from "../support/uploads.js";

const DAY = 86_400_000;
const IS_MEMBER = "self.members.exists(m, m.user == caller.id)";

const boards = ({ project = "", task = "", parts = "" } = {}) => `ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  roles: [admin]
  allow:
    "*": true
    project.get: ="admin" in caller.roles || ${IS_MEMBER}
    project.delete: ="admin" in caller.roles || self.members.exists(m, m.user == caller.id && m.lead)
    $event.*: ="admin" in caller.roles
events:
  types:
    gone: [project.delete, task.delete]
    back: [project.restore, task.restore]
    purged: project.purge
    changed: [task.update, link.update]
endpoints: { list: { export: true }, resources: { project: { list: { filters: { task: { field: tasks.title } } } } } }
resources:
  project:
    trash: 30d
    history: true
    fields:
      name: { type: string, unique: true, search: true }
      hours: { type: integer, computed: "=self.tasks.sum(t, t.hours)" }
    children: { tasks: { resource: task }, members: { resource: member } }
    ${project}
  member:
    fields:
      project: { type: ref, to: project, onDelete: cascade, required: true }
      user: { type: string, required: true }
      lead: { type: boolean, required: true, default: false }
  task:
    trash: 7d
    fields:
      project: { type: ref, to: project, onDelete: cascade, required: true, filter: true }
      title: { type: string, filter: true }
      hours: { type: integer, required: true, default: 1 }
      tag: { type: ref, to: tag }
      due: { type: timestamp }
    reports: { all: { values: { tasks: count } } }
    ${task}
  comment:
    fields: { task: { type: ref, to: task, onDelete: cascade, required: true } }
  link:
    fields: { task: { type: ref, to: task, onDelete: unset } }
  tag: { trash: 1d }
${parts}`;

async function start(spec = boards(), options = {}) {
  const server = await serve(spec, options);
  const admin = await server.as({ roles: ["admin"] });
  const project = await admin.create("/projects", { name: "Apollo" });
  const addTask = (fields = {}) => admin.create("/tasks", { project: project.id, ...fields });
  const idsOf = async (path, caller = admin) => (await caller.all(path)).map(({ id }) => id);
  const statusOf = async (path, caller = admin) => (await caller.get(path)).status;
  const rowsOf = async (table) => (await runSql(server.db, `SELECT id FROM ${table}`)).length;
  const typesOf = async () => (await admin.all("/events")).map(({ type }) => String(type)).toSorted();
  return {
    ...server,
    admin,
    project,
    path: `/projects/${project.id}`,
    addTask,
    idsOf,
    statusOf,
    rowsOf,
    typesOf,
  };
}

test("a deleted record is missing everywhere, and comes back whole", async () => {
  const { admin, path, addTask, idsOf, statusOf, typesOf, faults, service } = await start();
  const task = await addTask({ title: "fuel", hours: 5 });
  const other = await addTask();
  const [comment, link] = [
    await admin.create("/comments", { task: task.id }),
    await admin.create("/links", { task: task.id }),
  ];
  expect((await admin.delete(`/tasks/${task.id}`)).status).toBe(204);

  expect([await statusOf(`/tasks/${task.id}`), await statusOf(`/comments/${comment.id}`)]).toEqual([
    404, 404,
  ]);
  expect([
    await idsOf("/tasks"),
    await idsOf("/tasks?title=fuel"),
    await idsOf("/comments"),
    await idsOf("/projects?task=fuel"),
  ]).toEqual([[other.id], [], [], []]);
  expect((await admin.get(`${path}?expand=tasks`)).body).toMatchObject({
    hours: 1,
    tasks: [{ id: other.id }],
  });
  expect((await admin.get(`/links/${link.id}?expand=task`)).body.task).toBe(task.id);
  expect((await admin.get("/tasks/reports/all")).body.data).toEqual([{ tasks: 1 }]);
  expect((await admin.get("/tasks", { accept: "text/csv" })).text).not.toContain(task.id);
  expect(await service.run({ tenant: "acme", operation: "task.list" })).toHaveLength(1);
  expectViolations(await admin.post("/comments", { task: task.id }), "/task ref");
  for (const reply of [
    await admin.patch(`/tasks/${task.id}`, {}),
    await admin.delete(`/tasks/${task.id}`),
    await admin.post(`/tasks/${other.id}/restore`),
  ])
    expectError(reply, 404, "not_found");

  const [trashed] = await admin.all("/tasks?trashed=true&title=fuel&sort=-trashed_at");
  expect(Date.parse(trashed.purge_at) - Date.parse(trashed.trashed_at)).toBe(7 * DAY);
  const restored = await admin.post(`/tasks/${task.id}/restore`);
  expect(restored.body).toEqual({ ...task, updated_at: expect.any(String) });
  expect([
    await idsOf("/comments"),
    await idsOf("/tasks?trashed=true"),
    (await admin.get(path)).body.hours,
  ]).toEqual([[comment.id], [], 6]);
  expect((await admin.get(`/links/${link.id}`)).body.task).toBe(task.id);
  expect([await typesOf(), faults()]).toEqual([["back", "gone"], []]);
  expectError(await admin.get("/tasks?trashed=perhaps"), 400, "malformed_request");
  expectError(await admin.get("/comments?trashed=true"), 400, "malformed_request");
});

test("only what went with a record comes back with it, and nothing before its parent", async () => {
  const { admin, path, addTask, idsOf, statusOf } = await start();
  const [earlier, along] = [await addTask(), await addTask()];
  await admin.delete(`/tasks/${earlier.id}`);
  await admin.delete(path);
  expect([await idsOf("/projects?q=apollo"), await statusOf(`${path}/history`)]).toEqual([[], 404]);
  for (const { id } of [earlier, along]) {
    const refused = await admin.post(`/tasks/${id}/restore`);
    expect([refused.status, refused.body.detail]).toEqual([
      409,
      "The project of this task is deleted too. Restore that first.",
    ]);
  }
  await admin.post(`${path}/restore`);
  expect([await statusOf(`/tasks/${earlier.id}`), await statusOf(`/tasks/${along.id}`)]).toEqual([404, 200]);
  const history = await admin.all(`${path}/history`);
  expect(history.map(({ operation }) => operation)).toEqual([
    "project.restore",
    "project.delete",
    "project.create",
  ]);
});

test("the rule of delete decides, with the members that went along, and a trashed member grants nothing", async () => {
  const { admin, as, project, path, idsOf, statusOf } = await start(
    boards().replace("  member:\n", "  member:\n    trash: 1d\n"),
  );
  const [lead, plain, former, stranger] = await Promise.all(
    ["lead", "plain", "former", "stranger"].map((subject) => as({ subject })),
  );
  const join = (user, isLead) => admin.create("/members", { project: project.id, user, lead: isLead });
  await Promise.all([join("lead", true), join("plain", false)]);
  await admin.delete(`/members/${(await join("former", true)).id}`);
  expect([await statusOf(path, former), await idsOf("/projects", former)]).toEqual([404, []]);
  await lead?.delete(path);
  const seen = [lead, plain, former, stranger, await as({ tenant: "other", roles: ["admin"] })];
  expect(await Promise.all(seen.map((caller) => idsOf("/projects?trashed=true", caller)))).toEqual([
    [project.id],
    [],
    [],
    [],
    [],
  ]);
  for (const name of ["restore", "purge"])
    expect(
      await Promise.all(seen.slice(1).map(async (caller) => (await caller?.post(`${path}/${name}`))?.status)),
    ).toEqual([403, 404, 404, 404]);
  expect((await lead?.post(`${path}/restore`))?.status).toBe(200);
});

test("a unique value stays taken, and invariants judge only what is not in the trash", async () => {
  const task = `invariants: { one_urgent: { unique: [project], when: =self.hours > 99 } }`;
  const project = `invariants: { budget: { that: =self.hours <= 150 } }`;
  const { admin, path, addTask } = await start(boards({ project, task }));
  for (const [hours, rival] of [
    [100, 100],
    [60, 99],
  ]) {
    const { id } = await addTask({ hours });
    await admin.delete(`/tasks/${id}`);
    const taken = await addTask({ hours: rival });
    expect((await admin.post(`/tasks/${id}/restore`)).status).toBeGreaterThanOrEqual(409);
    await admin.delete(`/tasks/${taken.id}`);
    expect((await admin.post(`/tasks/${id}/restore`)).status).toBe(200);
    await admin.delete(`/tasks/${id}`);
  }
  await admin.delete(path);
  expect((await admin.post("/projects", { name: "Apollo" })).status).toBe(409);
  expect((await admin.post(`${path}/purge`)).status).toBe(204);
  await admin.create("/projects", { name: "Apollo" });
});

test("a ref that restricts holds in the trash too", async () => {
  const { admin, addTask, clock, rowsOf, observed } = await start();
  const tag = await admin.create("/tags");
  const task = await addTask({ tag: tag.id });
  expectError(await admin.delete(`/tags/${tag.id}`), 409, "still_referenced");
  await admin.delete(`/tasks/${task.id}`);
  expect((await admin.delete(`/tags/${tag.id}`)).status).toBe(204);
  expectError(await admin.post(`/tasks/${task.id}/restore`), 409, "invalid_state");
  expect((await admin.post(`/tags/${tag.id}/purge`)).body.detail).toContain("That is in the trash.");
  clock.advance(2 * DAY);
  await expect
    .poll(() => observed.some((one) => one.kind === "timer" && one.outcome === "retrying"))
    .toBe(true);
  expect(await rowsOf("tag")).toBe(1);
  clock.advance(6 * DAY);
  await expect.poll(() => rowsOf("task")).toBe(0);
  clock.advance(DAY);
  await expect.poll(() => rowsOf("tag")).toBe(0);
});

test("at its time a record goes for good, with its family and its files, and refs to it are unset", async () => {
  const spec = boards().replace("due: { type: timestamp }", "scan: { type: file }");
  const { as, clock, db, stored, faults } = await serveFiles(spec);
  const admin = await as({ roles: ["admin"] });
  const project = await admin.create("/projects");
  const task = await admin.create("/tasks", formOf({ project: project.id, scan: fileOf("x") }));
  await admin.create("/comments", { task: task.id });
  const link = await admin.create("/links", { task: task.id });
  const { url } = (await admin.get(`/tasks/${task.id}?expand=scan`)).body.scan;
  await admin.delete(`/projects/${project.id}`);
  expect([(await fetch(url)).status, (await admin.get(`/tasks/${task.id}/scan`)).status]).toEqual([404, 404]);
  clock.advance(29 * DAY);
  await admin.post(`/projects/${project.id}/restore`);
  expect((await admin.get(`/tasks/${task.id}/scan`)).text).toBe("x");
  await admin.delete(`/projects/${project.id}`);
  clock.advance(29 * DAY);
  expect(await admin.all("/projects?trashed=true")).toHaveLength(1);
  clock.advance(DAY);
  await expect.poll(stored).toEqual([]);
  for (const table of ["project", "task", "comment", "nf_timer"])
    expect(await runSql(db, `SELECT * FROM ${table}`)).toEqual([]);
  expect((await admin.get(`/links/${link.id}`)).body.task).toBeNull();
  const types = (await admin.all("/events")).map(({ type }) => type);
  expect([types.slice(0, 3), faults()]).toEqual([["purged", "changed", "gone"], []]);
});

test("timers wait in the trash and fire on return, and a schedule leaves out what it missed", async () => {
  const task = `actions: { tick: { schedule: { every: 1d, start: =self.due }, set: { hours: =self.hours + 1 } } }`;
  const parts = `states:
  task:
    status: { values: [open, stale], initial: open, transitions: { spoil: { from: open, to: stale, after: 2d } } }`;
  const { admin, path, addTask, clock, db, faults } = await start(boards({ task, parts }));
  const { id } = await addTask({ hours: 0, due: new Date(Date.now() + DAY / 2).toISOString() });
  const read = async () => (await admin.get(`/tasks/${id}`)).body;
  await admin.delete(path);
  clock.advance(DAY / 4);
  await admin.post(`${path}/restore`);
  expect(await read()).toMatchObject({ status: "open", hours: 0 });
  await admin.delete(path);
  clock.advance(5 * DAY);
  await expect
    .poll(() => runSql(db, "SELECT 1 FROM nf_timer WHERE resource = 'task' AND run_at > due"))
    .toHaveLength(2);
  expect(await admin.all("/tasks?trashed=true")).toMatchObject([{ status: "open", hours: 0 }]);
  await admin.post(`${path}/restore`);
  await expect.poll(read).toMatchObject({ status: "stale", hours: 0 });
  clock.advance(DAY / 2);
  await expect.poll(read).toMatchObject({ hours: 1 });
  expect(faults()).toEqual([]);
});

test("delete and restore run their own effects, once, also under a repeated key", async () => {
  const task = `operations:
      delete: { effects: [{ update: =self.project, set: { open: =self.project.open - 1 } }] }
      restore: { effects: [{ update: =self.project, set: { open: =self.project.open + 1 } }] }`;
  const spec = boards({ task }).replace(
    "      hours: { type: integer, c",
    "      open: { type: integer, required: true, default: 9 }\n$&",
  );
  const { admin, path, addTask } = await start(spec);
  const { id } = await addTask();
  const openOf = async () => (await admin.get(path)).body.open;
  const twice = async (method, target, key) =>
    [
      await admin.send(method, target, undefined, { "idempotency-key": key }),
      await admin.send(method, target, undefined, { "idempotency-key": key }),
    ].map(({ status }) => status);
  expect([await twice("DELETE", `/tasks/${id}`, "a"), await openOf()]).toEqual([[204, 204], 8]);
  expect([await twice("POST", `/tasks/${id}/restore`, "b"), await openOf()]).toEqual([[200, 200], 9]);
  await twice("DELETE", path, "c");
  expect([await twice("POST", `${path}/restore`, "d"), await openOf()]).toEqual([[200, 200], 9]);
});

test("a family too large for one commit goes, returns and is purged in batches, with true sums", async () => {
  const { admin, path, addTask, db, statusOf, rowsOf, faults } = await start(
    boards({ parts: "limits: { records: 100 }" }),
  );
  const tasks = await Promise.all(Array.from({ length: 230 }, () => addTask()));
  await admin.create("/comments", { task: tasks[229].id });
  await admin.delete(`/tasks/${tasks[0].id}`);
  expect((await admin.get(path)).body.hours).toBe(229);
  const settled = () =>
    expect
      .poll(() => runSql(db, "SELECT 1 FROM nf_timer WHERE resource IN ('$removal', '$restore')"))
      .toEqual([]);
  expect((await admin.delete(path)).status).toBe(204);
  expect([
    await statusOf(`/tasks/${tasks[200].id}`),
    (await admin.all("/projects?trashed=true")).length,
  ]).toEqual([404, 1]);
  await settled();
  expect((await admin.post(`${path}/restore`)).status).toBe(200);
  await settled();
  expect([(await admin.get(path)).body.hours, (await admin.all("/comments")).length]).toEqual([229, 1]);
  await admin.delete(path);
  await settled();
  expect((await admin.post(`${path}/purge`)).status).toBe(204);
  expect(await admin.all("/projects?trashed=true")).toEqual([]);
  await expect.poll(() => rowsOf("project")).toBe(0);
  expect([await rowsOf("task"), await runSql(db, "SELECT * FROM nf_timer"), faults()]).toEqual([0, [], []]);
});

test("a parent that has no trash takes its children for good", async () => {
  const { admin, path, addTask, rowsOf, db, typesOf } = await start(
    boards()
      .replace("    trash: 30d\n", "")
      .replace("project.restore, ", "")
      .replace("project.purge", "task.purge"),
  );
  await addTask();
  await admin.delete(`/tasks/${(await addTask()).id}`);
  await admin.delete(path);
  expect([await rowsOf("task"), await runSql(db, "SELECT * FROM nf_timer")]).toEqual([0, []]);
  expect(await typesOf()).toEqual(["gone", "gone", "gone", "purged"]);
});

const notes = (own, rest = "") => `ninefold: 1\nauth: none\nresources: { note: { ${own} } }\n${rest}`;

test("the trash outlasts an export and a rename, and no migration lets it out", async () => {
  const plain = await serve(
    notes("id: { kind: client }", "endpoints: { routes: { POST /notes: note.create } }"),
  );
  await plain.api.create("/notes", { id: "a" });
  const routes = `endpoints: { list: { trashed: deleted }, routes: { GET /notes: note.list, GET /bin: note.trashed, "PUT /notes/{id}": note.update, "DELETE /notes/{id}": note.delete } }`;
  const spec = notes("id: { kind: client }, trash: 1d", routes);
  const first = await redeploy(plain, spec);
  await first.api.delete("/notes/a");
  expect((await first.api.put("/notes/a", {})).body.detail).toContain("is taken");
  const db = await freshDatabase();
  await loadInto(db, first.service.model, await exportOf(first));
  await expect(migrateWithLoss(notes("id: { kind: client }"), db)).rejects.toThrow(
    "Restore or purge them first",
  );
  const second = await serve(spec.replaceAll(/\bnote\b/g, "memo").replace("trash: 1d", "$&, was: note"), {
    db,
  });
  const counts = async () =>
    (await Promise.all(["/notes", "/notes?deleted=true", "/bin"].map(second.api.all))).map(
      ({ length }) => length,
    );
  expect(await counts()).toEqual([0, 1, 1]);
  second.clock.advance(DAY);
  await expect.poll(counts).toEqual([0, 0, 0]);
});

test("a history that is kept for a time loses its old entries", async () => {
  const { api, clock } = await serve(notes("history: 30d, fields: { text: { type: string } }"));
  const { id } = await api.create("/notes");
  clock.advance(20 * DAY);
  await api.patch(`/notes/${id}`, { text: "later" });
  clock.advance(11 * DAY);
  await expect.poll(() => api.all(`/notes/${id}/history`)).toMatchObject([{ operation: "note.update" }]);
});

test("a record does not come back pointing to one that stays in the trash with another parent", async () => {
  const refs =
    "label: { type: ref, to: label, onDelete: cascade }\n      after: { type: ref, to: task }\n      due:";
  const spec = boards({ parts: "  label: { trash: 1d }" }).replace("due:", refs);
  const { admin, path, addTask, idsOf } = await start(spec);
  const label = await admin.create("/labels", {});
  await addTask({ after: (await addTask({ label: label.id })).id });
  await admin.delete(path);
  expect((await admin.delete(`/labels/${label.id}`)).status).toBe(204);
  expectError(await admin.post(`${path}/restore`), 409, "invalid_state");
  await admin.post(`/labels/${label.id}/restore`);
  expect(await idsOf("/tasks")).toEqual([]);
  expect((await admin.post(`${path}/restore`)).status).toBe(200);
  expect(await idsOf("/tasks")).toHaveLength(2);
  expect((await admin.post(`${path}/restore`)).body.detail).toBe("There is no such project in the trash.");
});

test.each([3, 130])("a child that may not be purged holds its parent, in a family of %i", async (size) => {
  const task = `operations: { purge: { require: [{ that: "=self.hours < 9" }] } }`;
  const { admin, path, addTask, db, rowsOf } = await start(
    boards({ task, parts: "limits: { records: 100 }" }),
  );
  await Promise.all(Array.from({ length: size - 1 }, () => addTask()));
  await addTask({ hours: 9 });
  await admin.delete(path);
  await expect.poll(() => runSql(db, "SELECT 1 FROM nf_timer WHERE resource = '$removal'")).toEqual([]);
  expectError(await admin.post(`${path}/purge`), 422, "validation_failed");
  expect(await rowsOf("task")).toBe(size);
});

test.each([
  ["cascade", "restrict"],
  ["unset", "cascade"],
])("no change from %s to %s parts a family in the trash", async (from, to) => {
  const spec = (onDelete) =>
    notes("trash: 1d").replace(
      "note:",
      `tag: { trash: 1d, fields: { note: { type: ref, to: note, onDelete: ${onDelete} } } }, note:`,
    );
  const first = await serve(spec(from));
  const { id } = await first.api.create("/notes", {});
  await first.api.create("/tags", { note: id });
  await first.api.delete(`/notes/${id}`);
  await expect(redeploy(first, spec(to))).rejects.toThrow("Restore or purge the parents first");
  const again = await serve(spec(from), { db: first.db });
  await again.api.post(`/notes/${id}/restore`);
  expect(await (await redeploy(again, spec(to))).api.all("/tags")).toHaveLength(1);
});
