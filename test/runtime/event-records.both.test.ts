import { expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";
import { serve, serveOpen } from "../support/service.js";

const RESOURCES = `
resources:
  org: { fields: { name: { type: string } } }
  team:
    timestamps: { created: false, updated: false }
    fields:
      org: { type: ref, to: org, hidden: true }
      name: { type: string, shownAs: title }
      pin: { type: string, writeOnly: true }
  task:
    fields:
      team: { type: ref, to: team, required: true }
      backup: { type: ref, to: team }
      helpers: { type: array, items: { type: ref, to: team } }`;

const EVENTS = `
events:
  body: { ...: =records, team: =records.team }
  types:
    made:
      on: task.create
      records: { team: =self.team, org: =self.team.org, backup: =self.backup, helpers: =self.helpers }`;

test("an event shows related records in wire form, as they were in its commit", async () => {
  const { api, faults } = await serveOpen(RESOURCES + EVENTS);
  const org = await api.create("/orgs", { name: "Acme" });
  const red = await api.create("/teams", { org: org.id, name: "Red", pin: "1234" });
  const blue = await api.create("/teams", { name: "Blue" });
  const task = await api.create("/tasks", { team: red.id, helpers: [blue.id] });
  await api.patch(`/orgs/${org.id}`, { name: "Renamed" });
  await api.patch(`/teams/${red.id}`, { name: "Renamed" });
  await api.delete(`/tasks/${task.id}`);
  expect((await api.delete(`/teams/${blue.id}`)).status).toBe(204);
  expect(await api.all("/events")).toEqual([
    { team: { id: red.id, title: "Red" }, org, backup: null, helpers: [{ id: blue.id, title: "Blue" }] },
  ]);
  expect(faults()).toEqual([]);
});

test("a related record that the reader may not get stays an id", async () => {
  const { api, as } = await serve(`ninefold: 1${RESOURCES}${EVENTS}
auth:
  schemes: { key: { type: apiKey } }
  roles: [staff]
  allow: { "*": true, org.*: "='staff' in caller.roles", $event.list: "=caller.id != ''" }`);
  const staff = await as({ roles: ["staff"] });
  const org = await staff.create("/orgs", { name: "Private" });
  const team = await staff.create("/teams", { org: org.id });
  await staff.create("/tasks", { team: team.id });
  expect((await staff.all("/events"))[0].org).toEqual(org);
  expect((await api.all("/events"))[0].org).toBe(org.id);
});

test("records must be refs, and templates may read only those of their type", () => {
  const mistakes = (type) =>
    mistakesOf(`ninefold: 1${RESOURCES}\nevents: { types: { made: { on: task.create, ${type} } } }`);
  expect(mistakes("records: { name: =self.team.name }")).toEqual([
    expect.stringContaining("must give a ref"),
  ]);
  expect(mistakes("body: =records.team")).toEqual([expect.stringContaining("team")]);
});
