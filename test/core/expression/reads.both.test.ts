import { expect, test } from "vitest";
import { expectViolations } from "../../support/client.js";
import { itemSpec, planOf, redeploy } from "../../support/migration.js";
import { serve, serveOpen } from "../../support/service.js";

const filling = (expression) => `
resources:
  item:
    fields: { tag: { type: string, required: true } }
    operations: { create: { set: { tag: ${JSON.stringify(expression)} } } }`;

test.each([
  ["='see self.tag' + '!'", "see self.tag!"],
  ["='set' // not self.tag", "set"],
  ["=[{'tag': 'own'}].map(self, self.tag)[0]", "own"],
  ["=has(self.tag) ? self.tag : 'none'", "none"],
])("%s fills a required field", async (expression, tag) => {
  const { api } = await serveOpen(filling(expression));
  expect(await api.create("/items")).toMatchObject({ tag });
});

test.each(["=self.tag + 'has(self.tag)'", "=self.tag + '!' // has(self.tag)", "=self['tag'] + '!'"])(
  "%s still needs the field to be sent",
  async (expression) => {
    const { api, faults } = await serveOpen(filling(expression));
    expectViolations(await api.post("/items", {}), "/tag required");
    expect((await api.create("/items", { tag: "sent" })).tag).toMatch(/^sent./);
    expect(faults()).toEqual([]);
  },
);

const TAG = "tag: { type: string, required: true }";
const HOME = "tag: { type: object, required: true, fields: { city: { type: string } } }";
const setting = (field, operation, template) => `
resources:
  item:
    fields: { ${field}, own: { type: boolean, required: true, default: false } }
    operations: { ${operation}: { set: { tag: ${JSON.stringify(template)} } } }
endpoints: { routes: { POST /items: item.create, "PUT /items/{id}": item.update } }`;

test.each([
  [TAG, "=self.own ? self['tag'] : 'none'", "none"],
  [TAG, "=self.own ? input['tag'] : 'none'", "none"],
  [TAG, "=self['tag'] == 'a' || !self.own ? 'none' : 'a'", "none"],
  [TAG, "=['none'].map(one, self.own ? self['tag'] : one)[0]", "none"],
  [HOME, { city: "=self.own && has(self.tag.city) ? self.tag.city : 'none'" }, { city: "none" }],
])(
  "a create need not send what only a branch reads by an index or tests: %s, %j",
  async (field, set, tag) => {
    const { api } = await serveOpen(setting(field, "create", set));
    expect(await api.create("/items")).toMatchObject({ tag });
  },
);

test.each([
  [TAG, "=self.own ? self.tag : 'none'"],
  [TAG, "=self.?tag.orValue('') + self.tag"],
  [HOME, { city: "=has(self.tag.city) ? self.tag.city : 'none'" }],
])("a create must send what is read by a dot, or for certain: %s, %j", async (field, set) => {
  const { api, faults } = await serveOpen(setting(field, "create", set));
  expectViolations(await api.post("/items", {}), "/tag required");
  expect(faults()).toEqual([]);
});

test.each([
  [TAG, "=self['tag'] + '!'", "a", "a!"],
  [HOME, { city: "=has(self.tag.city) ? self.tag.city + '!' : 'none'" }, { city: "a" }, { city: "a!" }],
])(
  "a replacement need not send what is read from the stored record: %s, %j",
  async (field, set, tag, next) => {
    const { api } = await serveOpen(setting(field, "update", set));
    const { id } = await api.create("/items", { tag });
    expect((await api.send("PUT", `/items/${id}`, {})).body).toMatchObject({ tag: next });
  },
);

test("a replacement keeps what it leaves out, if an index shows that under another name", async () => {
  const { api } = await serveOpen(`
resources:
  item:
    fields: { a-b: { type: string }, note: { type: string } }
    shape: { id: =record.id, ab: "=record['a-b']", remark: =record.note }
endpoints: { routes: { POST /items: item.create, "PUT /items/{id}": item.update } }`);
  const { id } = await api.create("/items", { "a-b": "kept", note: "unset" });
  expect((await api.send("PUT", `/items/${id}`, {})).body).toEqual({ id, ab: "kept", remark: null });
});

test("a comment may name the method that follows it", async () => {
  const { api } = await serve(
    itemSpec(
      'prices: { type: array, items: { type: integer }, required: true }, total: { type: integer, computed: "=self.prices // the sum\\n.sum()" }',
    ),
  );
  expect(await api.create("/items", { prices: [1, 2] })).toMatchObject({ total: 3 });
});

test("an event keeps the record that a ref leads to, however the ref is selected", async () => {
  const { api } = await serveOpen(`
resources:
  team: { fields: { name: { type: string, required: true } } }
  task: { fields: { c++: { type: ref, to: team, required: true } } }
events:
  body: { team: "=self['c++'].name" }
  types: { made: task.create }`);
  const team = await api.create("/teams", { name: "Red" });
  await api.create("/tasks", { "c++": team.id });
  await api.patch(`/teams/${team.id}`, { name: "Renamed" });
  expect(await api.all("/events")).toEqual([{ team: "Red" }]);
});

test("an event of a dropped type keeps a body that only has the word self in it", async () => {
  const spec = (types) => `ninefold: 1\nauth: none\nresources: { item: { fields: { n: { type: integer } } } }
events: { body: { self: "='vars: ' + event.type" }, types: { ${types} } }`;
  const first = await serve(spec("made: item.create, gone: item.delete"));
  await first.api.create("/items");
  const { api } = await redeploy(first, spec("gone: item.delete"));
  expect(await api.all("/events")).toEqual([{ self: "vars: made" }]);
});

test("fields with signs in their names work in requests, filters, versions and migrations", async () => {
  const names = ["c++", "+", "$x$", "a-b", "@a:#"];
  const each = (write) => names.map((name, index) => write(JSON.stringify(name), index)).join(", ");
  const first = await serve(
    itemSpec(
      each((name) => `${name}: { type: string, required: true, filter: true }`),
      `    operations: { create: { set: { ${each((name) => `${name}: ${JSON.stringify(`=self[${name}] + '!'`)}`)} } } }
versions:
  current: v2
  header: Version
  older:
    v1:
      differs:
        - { field: item.c++, named: c# }
        - { field: item.shout, removed: { type: string }, value: "=self['a-b'].upperAscii()" }`,
    ),
  );
  const all = (value) => Object.fromEntries(names.map((name) => [name, value]));
  const { id, ...made } = await first.api.create("/items", all("a"));
  await first.api.create("/items", all("b"));
  expect(made).toMatchObject(all("a!"));
  expectViolations(await first.api.post("/items", {}), ...names.map((name) => `/${name} required`));
  for (const name of names)
    expect(await first.api.all(`/items?${encodeURIComponent(name)}=a!`)).toMatchObject([{ id }]);
  const old = await first.api.with({ version: "v1" }).all("/items?c%23=a!");
  expect(old).toMatchObject([{ id, "c#": "a!", shout: "A!" }]);
  expect(old[0]).not.toHaveProperty(["c++"]);

  const renamed = itemSpec(
    `${each((name, index) => `f${index}+: { type: string, was: ${name} }`)}, copy: { type: string, backfill: "=old['c++'] + '?'" }`,
  );
  const { api, faults } = await redeploy(first, renamed);
  expect((await api.get(`/items/${id}`)).body).toMatchObject({ "f0+": "a!", "f4+": "a!", copy: "a!?" });
  expect([...first.faults(), ...faults()]).toEqual([]);
});

test("a plan hides the values of a backfill that reads a secret, not of one that spells its name", async () => {
  const pin = "pin: { type: string, writeOnly: true }";
  const { api, db, stop } = await serve(itemSpec(pin));
  await api.create("/items", { pin: "4711" });
  await stop();
  const plan = async (backfill) =>
    JSON.stringify(await planOf(itemSpec(`${pin}, copy: { type: string, backfill: "${backfill}" }`), db));
  expect(await plan("='old.' + 'pin'")).toContain('→ \\"old.pin\\"');
  expect(await plan("=old['pin']")).not.toContain("4711");
});
