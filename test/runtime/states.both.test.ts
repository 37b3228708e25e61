import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serve, serveOpen } from "../support/service.js";

const TRACKER = `
ninefold: 1
resources:
  task:
    fields:
      title: { type: string }
      reason: { type: string, readOnly: true }
states:
  task:
    state:
      values: [open, closed, archived]
      initial: open
      transitions:
        close:
          from: open
          to: closed
          onUpdate: true
          input: { reason: { type: string, default: done } }
          set: { reason: =input.reason }
        reopen: { from: closed, to: open, onUpdate: true, repeat: error }
    locked:
      values: [false, true]
      initial: false
      transitions:
        lock: { from: false, to: true, repeat: ignore }
        unlock: { from: true, to: false, wrongState: { error: not_locked, message: "='It is ' + self.state" } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [closer]
  allow: { "*": true, task.close: "='closer' in caller.roles", $event.*: true }
events:
  types: { edited: task.update, closed: task.close, locked: task.lock }
errors:
  codes: { not_locked: { status: 400 } }
`;

test("a value in an update runs its transition, under that transition's rule", async () => {
  const { api, as } = await serve(TRACKER);
  const closer = await as({ roles: ["closer"] });
  const path = `/tasks/${(await api.create("/tasks", { title: "a" })).id}`;
  expectError(await api.patch(path, { title: "b", state: "closed" }), 403, "forbidden");
  expect((await api.get(path)).body).toMatchObject({ title: "a", state: "open" });
  expectError(await api.patch(path, { state: "open" }), 409, "invalid_state");
  expectViolations(await api.patch(path, { state: "archived" }), "/state enum");
  expectViolations(await api.patch(path, { locked: true }), "/locked readOnly");
  expect((await closer.patch(path, { title: "b", state: "closed" })).body).toMatchObject({
    state: "closed",
    reason: "done",
  });
  expect((await api.patch(path, { state: "closed" })).status).toBe(200);
  await api.patch(path, { state: "open" });
  expect((await closer.patch(path, { state: "closed", reason: "twin" })).body.reason).toBe("twin");
  expect((await api.all("/events?sort=created_at")).map(({ type }) => type)).toEqual([
    "edited",
    "closed",
    "closed",
  ]);
});

test("a boolean state is independent, a repeat can be ignored, and a wrong state has its own error", async () => {
  const { api } = await serve(TRACKER);
  const path = `/tasks/${(await api.create("/tasks")).id}`;
  const refused = await api.post(`${path}/unlock`);
  expectError(refused, 400, "not_locked");
  expect(refused.body.detail).toBe("It is open");
  const [first, again] = [await api.post(`${path}/lock`), await api.post(`${path}/lock`)];
  expect(first.body).toMatchObject({ locked: true, state: "open" });
  expect([again.text, again.headers.get("etag")]).toEqual([first.text, first.headers.get("etag")]);
  expect(await api.all("/events")).toHaveLength(1);
  expect([
    (await api.all("/tasks?locked=true")).length,
    (await api.all("/tasks?locked=false")).length,
  ]).toEqual([1, 0]);
});

const PAYMENTS = `
resources:
  payment:
    fields:
      card: { type: string }
      manual: { type: boolean, default: false }
      amount: { type: integer, default: 1 }
      tries: { type: integer, default: 0, readOnly: true }
    operations:
      create:
        input: { confirm: { type: boolean, default: false } }
        require:
          - { that: =self.amount < 100, field: amount, message: "='Not ' + string(self.amount) + '.'" }
states:
  payment:
    status:
      values: [empty, ready, held, paid]
      initial: "=has(self.card) ? 'ready' : 'empty'"
      transitions:
        confirm:
          from: ready
          to: "=self.?card.orValue('') == 'bad' ? 'empty' : self.manual ? 'held' : 'paid'"
          onCreate: =input.confirm
          set: { tries: =self.tries + 1 }
          failAfter: [{ when: "=self.status == 'empty'", error: declined }]
errors:
  codes: { declined: { status: 402 } }
`;

test("expressions choose the first state and a transition's target, and create can run a transition", async () => {
  const { api } = await serveOpen(PAYMENTS);
  const statusOf = async (body) => (await api.create("/payments", body)).status;
  expect(await statusOf({})).toBe("empty");
  expect(await statusOf({ card: "ok" })).toBe("ready");
  expect(await statusOf({ card: "ok", confirm: true })).toBe("paid");
  expect(await statusOf({ card: "ok", confirm: true, manual: true })).toBe("held");
  expectError(await api.post("/payments", { confirm: true }), 409, "invalid_state");
  expect(await api.all("/payments")).toHaveLength(4);
});

test("an operation can commit and still answer with an error", async () => {
  const { api } = await serveOpen(PAYMENTS);
  expectError(await api.post("/payments", { card: "bad", confirm: true }), 402, "declined");
  expect(await api.all("/payments")).toMatchObject([{ status: "empty", tries: 1 }]);
});

test("a requirement has its own message and field", async () => {
  const { api } = await serveOpen(PAYMENTS);
  const { body } = await api.post("/payments", { amount: 100 });
  expect(body).toMatchObject({
    status: 422,
    detail: "Not 100.",
    errors: [{ pointer: "/amount", detail: "Not 100." }],
  });
});

test("an at timer follows the record that it reads through a ref", async () => {
  const { api, clock } = await serveOpen(`
resources:
  show: { fields: { ends_at: { type: timestamp } } }
  pass: { fields: { show: { type: ref, to: show, required: true } } }
states:
  pass:
    status: { values: [valid, void], initial: valid, transitions: { lapse: { from: valid, to: void, at: =self.show.ends_at } } }
`);
  const inHours = (hours) => ({ ends_at: new Date(Date.now() + hours * 3_600_000).toISOString() });
  const [later, sooner] = [await api.create("/shows", inHours(1)), await api.create("/shows")];
  const passes = [
    await api.create("/passes", { show: later.id }),
    await api.create("/passes", { show: sooner.id }),
  ];
  await api.patch(`/shows/${later.id}`, inHours(5));
  await api.patch(`/shows/${sooner.id}`, inHours(2));
  // A write fires whatever is overdue.
  const states = () =>
    Promise.all(passes.map(async ({ id }) => (await api.patch(`/passes/${id}`, {})).body.status));
  clock.advance(3 * 3_600_000);
  expect(await states()).toEqual(["valid", "void"]);
  clock.advance(3 * 3_600_000);
  expect(await states()).toEqual(["void", "void"]);
});
