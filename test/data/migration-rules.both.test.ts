import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "../support/files.js";
import { itemSpec, migrateWithLoss, planOf, redeploy, refusalOf } from "../support/migration.js";
import { serve, serveOpen } from "../support/service.js";

const FIELDS = "room: { type: string }, start: { type: decimal, scale: 0 }, end: { type: decimal, scale: 0 }";

test.each([
  ["{ unique: [room, end] }", "2 records would share", [0, 3]],
  ["{ unique: room, when: '=has(self.end) && self.end > 15' }", undefined, []],
  ["{ unique: room, when: '=has(self.end) && self.end < 15' }", "2 records would share their room", [0, 3]],
  ["{ exclusive: { from: start, to: end, per: room } }", "2 records would overlap", [0, 3]],
  ["{ exclusive: { from: start, to: end } }", "4 records would overlap", [0, 2, 3]],
  ["{ exclusive: { from: end, to: start, per: room } }", "not after", [0, 1, 3]],
  ["{ that: '=has(self.end)' }", "item.rule: 1 record would break this invariant", [2]],
])("the invariant %s is checked against stored records", async (invariant, reason, culprits) => {
  const old = await serve(itemSpec(FIELDS));
  const ids: string[] = [];
  for (const [room, start, end] of [
    ["a", "2", "10"],
    ["a", "10", "20"],
    ["b", "3"],
    ["a", "9", "10"],
  ])
    ids.push((await old.api.create("/items", { room, start, end })).id);
  const { findings } = await planOf(itemSpec(FIELDS, `    invariants: { rule: ${invariant} }`), old.db);
  expect(
    findings.flatMap((finding) => finding.ids.map((id) => ids.indexOf(id))).toSorted((a, b) => a - b),
  ).toEqual(culprits);
  if (reason === undefined) return;
  const message = await refusalOf(itemSpec(FIELDS, `    invariants: { rule: ${invariant} }`), old.db);
  expect(message).toContain(reason);
});

test("an invariant over children sees their migrated values", async () => {
  const spec = (limit, n) =>
    itemSpec(
      "note: { type: string }",
      `    children: { parts: { resource: part, by: item } }
    invariants: { small: { that: "=self.parts.sum(p, p.n) <= ${limit}" } }
  part:
    fields: { item: { type: ref, to: item, required: true }, n: { type: integer, required: true, ${n} } }`,
    );
  const old = await serve(spec(10, ""));
  const { id } = await old.api.create("/items");
  for (const n of [2, 3]) await old.api.create("/parts", { item: id, n });
  expect(await refusalOf(spec(4, ""), old.db)).toContain(
    `item.small: 1 record would break this invariant (${id})`,
  );
  expect(await refusalOf(spec(10, 'minimum: 0, backfill: "=old.n * 3"'), old.db)).toContain("item.small");
  const next = await redeploy(old, spec(10, 'minimum: 0, backfill: "=old.n * 2"'));
  expect((await next.api.all("/parts?sort=created_at")).map(({ n }) => n)).toEqual([4, 6]);
});

test("a new counter numbers stored records, and a renamed one gives out no number twice", async () => {
  const old = await serve(itemSpec("kind: { type: string, required: true }"));
  for (const kind of ["a", "b", "a"]) await old.api.create("/items", { kind });
  const counted = (name, more = "") =>
    itemSpec(
      `kind: { type: string, required: true }, ${name}: { type: integer, counter: { per: kind, start: 10 }, ${more} }`,
    );
  const second = await redeploy(old, counted("no"));
  const last = await second.api.create("/items", { kind: "a" });
  expect((await second.api.all("/items?sort=created_at")).map(({ no }) => no)).toEqual([10, 10, 11, 12]);
  await second.api.delete(`/items/${last.id}`);
  const third = await redeploy(second, counted("number", "was: no").replace("item:", "lot:\n    was: item"));
  expect((await third.api.create("/lots", { kind: "a" })).number).toBe(13);
});

test("the id and the times follow their new names, and stored ids keep their type", async () => {
  const old = await serve(itemSpec("n: { type: integer }"));
  const { id, created_at } = await old.api.create("/items", { n: 1 });
  expect(await refusalOf(itemSpec("n: { type: integer }", "    id: { kind: counter }"), old.db)).toContain(
    "ids keep their type",
  );
  const next = await redeploy(
    old,
    itemSpec("n: { type: integer }", "    id: { field: sid }\n    timestamps: { created: born }"),
  );
  expect((await next.api.get(`/items/${id}`)).body).toMatchObject({ sid: id, born: created_at, n: 1 });
});

test("history takes the new shape, and counts as data", async () => {
  const spec = (fields) => itemSpec(fields, "    history: true");
  const old = await serve(spec("n: { type: integer }, note: { type: string }"));
  const { id } = await old.api.create("/items", { n: 1, note: "gone" });
  await old.api.patch(`/items/${id}`, { n: 2, note: null });
  const slim = spec("total: { type: decimal, scale: 1, was: n }").replace("item:", "lot:\n    was: item");
  expect(await refusalOf(slim, old.db)).toContain("lot.note: 2 history records would lose a value");
  await migrateWithLoss(slim, old.db);
  const next = await redeploy(old, slim.replace(", was: n", ""));
  const entries = await next.api.all(`/lot_histories?sort=created_at`);
  expect(entries.map(({ operation, changes }) => [operation, changes])).toEqual([
    ["lot.create", { total: { from: null, to: "1.0" } }],
    ["lot.update", { total: { from: "1.0", to: "2.0" } }],
  ]);
});

test("what an event captured through a ref takes the new shape", async () => {
  const spec = (field, more) =>
    itemSpec(
      `${field}: { required: true, ${more} }`,
      `  note:
    fields: { about: { type: ref, to: item, required: true } }
events:
  types:
    noted: { on: note.create, body: { worth: =self.about.${field} } }`,
    );
  const old = await serve(spec("n", "type: integer"));
  const { id } = await old.api.create("/items", { n: 1 });
  await old.api.create("/notes", { about: id });
  await old.api.patch(`/items/${id}`, { n: 2 });
  const next = await redeploy(old, spec("total", "type: decimal, scale: 1, was: n"));
  expect(await next.api.all("/events")).toEqual([{ worth: "1.0" }]);
});

test("a backfill from another field does not overwrite values that fit", async () => {
  const old = await serve(itemSpec("name: { type: string }, username: { type: string }"));
  await old.api.create("/items", { name: "kept", username: "a" });
  await old.api.create("/items", { username: "b" });
  const spec = itemSpec(
    "name: { type: string, required: true, maxLength: 9, backfill: =old.username }, username: { type: string }",
  );
  expect(
    (await (await redeploy(old, spec)).api.all("/items?sort=created_at")).map(({ name }) => name),
  ).toEqual(["kept", "b"]);
});

test("a new state field can pick each stored record's state", async () => {
  const fields = "n: { type: integer, required: true }";
  const old = await serve(itemSpec(fields));
  for (const n of [1, 9]) await old.api.create("/items", { n });
  const states = `states:\n  item:\n    size: { values: [small, large], initial: "=self.n > 5 ? 'large' : 'small'" }`;
  const next = await redeploy(old, itemSpec(fields, states));
  expect((await next.api.all("/items?sort=created_at")).map(({ size }) => size)).toEqual(["small", "large"]);
});

test("the example in the manual migrates as it says", async () => {
  const page = readFileSync(join(ROOT, "docs/guides/changing.md"), "utf8").split("## Migrations")[1];
  const old = await serveOpen(`resources: { bill: { fields: { cents: { type: integer } } } }
states: { bill: { status: { values: [held], initial: held } } }`);
  await old.api.create("/bills", { cents: 1999 });
  const next = await redeploy(old, `${/```yaml\n([^`]*)/.exec(page)?.[1]}auth: none`);
  expect(await next.api.all("/invoices")).toMatchObject([
    { total: "19.99", currency: "eur", status: "paused" },
  ]);
});
