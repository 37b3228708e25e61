// Each trick that bench/cpu.js measures agrees with the plain way. Times are in core/values/time.test.ts.
import { expect, test } from "vitest";
import { merge } from "../../src/core/model/merge.js";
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
