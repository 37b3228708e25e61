// Declared indexes, and those that follow from row rules and from refs inside JSON.
import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { freshDatabase, onPostgres, runSql } from "../support/database.js";
import { itemSpec, migrateTo, migrateWithLoss, planOf, redeploy } from "../support/migration.js";
import { openSandbox } from "../support/sandbox.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const REF = "{ type: ref, to: tag }";
const TAGS = `tags: { type: array, items: ${REF}, filter: true }`;
const NESTED = `slots: { type: map, values: { type: object, fields: { main: ${REF}, note: { type: string } } } }`;
const withTags = (fields) =>
  itemSpec(fields, "  tag:\n    id: { kind: client }\n    fields: { id: { type: string } }\n");

async function listAutomatic(db) {
  const names = onPostgres
    ? "SELECT relname AS name FROM pg_class UNION ALL SELECT proname FROM pg_proc"
    : "SELECT name FROM sqlite_schema";
  const found = (await runSql(db, names)).flatMap(
    ({ name }) => /^nf__(\w+)_[\da-f]{16}/.exec(name)?.[1] ?? [],
  );
  return [...new Set(found)].toSorted();
}

async function fill(api) {
  for (const id of ["a", "b", "c", "d"]) await api.create("/tags", { id });
  return api.create("/items", { tags: ["a", "a"], slots: { c: { main: "b", note: "c" }, d: {} } });
}

/** `a` and `b` are pointed to. `c` is only a key and a note. */
async function expectRefsFound(api, path = "/items?tags=a") {
  expect(await api.all(path)).toHaveLength(1);
  for (const id of ["a", "b"]) expectError(await api.delete(`/tags/${id}`), 409, "still_referenced");
  expect((await api.delete("/tags/c")).status).toBe(204);
  await api.create("/tags", { id: "c" });
}

test("refs inside JSON hold their targets for exactly as long as they are there", async () => {
  const { api } = await serve(withTags(`${TAGS}, ${NESTED}`));
  const { id } = await fill(api);
  await expectRefsFound(api);
  await api.patch(`/items/${id}`, { tags: ["c"], slots: { c: null } });
  expect(await api.all("/items?tags=a")).toEqual([]);
  for (const tag of ["a", "b"]) expect((await api.delete(`/tags/${tag}`)).status).toBe(204);
  expectError(await api.delete("/tags/c"), 409, "still_referenced");
  await api.delete(`/items/${id}`);
  expect((await api.delete("/tags/c")).status).toBe(204);
});

test("their index follows renames and new types, and goes with its field or resource", async () => {
  let server = await serve(withTags(`tags: { type: array, items: { type: string } }, ${NESTED}`));
  const { db } = server;
  await fill(server.api);
  expect(await listAutomatic(db)).toEqual(["item_slots"]);
  server = await redeploy(server, withTags(`${TAGS}, ${NESTED}`));
  await expectRefsFound(server.api);

  const labels = `labels: { was: tags, type: array, items: ${REF}, filter: true }`;
  const nested = NESTED.replace(`main: ${REF}`, "first: { was: main, type: ref, to: tag }");
  const renamed = (fields) => withTags(fields).replace("  item:", "  thing:\n    was: item");
  server = await redeploy(server, renamed(`${labels}, ${nested}`));
  await expectRefsFound(server.api, "/things?labels=a");
  expect(await listAutomatic(db)).toEqual(["thing_labels", "thing_slots"]);

  await server.stop();
  await migrateWithLoss(renamed(labels), db);
  expect(await listAutomatic(db)).toEqual(["thing_labels"]);
  server = await redeploy(server, renamed(labels));
  expect((await server.api.delete("/tags/b")).status).toBe(204);
  expectError(await server.api.delete("/tags/a"), 409, "still_referenced");
  await server.stop();
  await migrateWithLoss(withTags("n: { type: integer }"), db);
  expect(await listAutomatic(db)).toEqual([]);
});

test("it is in no export, and a load and the sandbox's copies fill it", async () => {
  const spec = withTags(`${TAGS}, ${NESTED}`);
  const first = await serve(spec);
  await fill(first.api);
  const [text, db] = [await exportOf(first), await freshDatabase()];
  expect(text).not.toContain("nf__");
  await loadInto(db, first.service.model, text);
  await expectRefsFound((await serve(spec, { db })).api);

  const { tenant } = await openSandbox(spec);
  const [own, other] = [await tenant(), await tenant()];
  await fill(own.api);
  await other.api.create("/tags", { id: "a" });
  expect((await other.api.delete("/tags/a")).status).toBe(204);
  const snapshot = await own.snapshot();
  await own.reset();
  await own.api.create("/tags", { id: "a" });
  await own.api.create("/items");
  expect((await own.api.delete("/tags/a")).status).toBe(204);
  await own.restore(snapshot);
  await expectRefsFound(own.api);
});

test("a new row rule gets its indexes without a migration, and they outlast servers that need them", async () => {
  const fields = "owner: { type: string }, readers: { type: array, items: { type: string } }";
  const ruled = (rule, more = "") =>
    itemSpec(fields + more).replace(
      "auth: none",
      `auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, item.get: ${rule} } }`,
    );
  const open = await serve(ruled("true"));
  const { db } = open;
  for (const item of [{ owner: "ada" }, { readers: ["bob", "ada"] }, { owner: "bob" }])
    await open.api.create("/items", item);
  const [text, rule] = [await exportOf(open), '"=self.owner == caller.id || caller.id in self.readers"'];
  const server = await redeploy(open, ruled(rule));
  const ada = await server.as({ subject: "ada" });
  expect(await ada.all("/items")).toHaveLength(2);
  expect(await listAutomatic(db)).toEqual(["item_owner", "item_readers"]);
  await loadInto(await freshDatabase(), server.service.model, text);

  await migrateTo(ruled("true", ", n: { type: integer }"), db);
  expect(await ada.all("/items")).toHaveLength(2);
  await migrateTo(ruled("true", ", m: { was: n, type: integer }"), db);
  expect(await listAutomatic(db)).toEqual([]);
});

test("a declared index is built and dropped while servers of the other spec go on", async () => {
  const fields = "kind: { type: string, filter: true }, price: { type: decimal, scale: 2, sort: true }";
  const [plain, indexed] = [itemSpec(fields), itemSpec(fields, "    indexes: [[kind, price]]\n")];
  const { api, db } = await serve(plain);
  for (const price of ["10.00", "9.00"]) await api.create("/items", { kind: "a", price });
  const stepsTo = async (spec) => {
    const { additive, steps } = await planOf(spec, db);
    return [additive, ...steps.map(({ text }) => text)];
  };
  expect(await stepsTo(indexed)).toEqual([true, "build the index on (kind, nf_order_price) of item"]);
  const later = await serve(indexed, { db });
  expect(await stepsTo(plain)).toEqual([true, "drop the index on (kind, nf_order_price) of item"]);
  await migrateTo(plain, db);
  for (const client of [api, later.api]) {
    await client.create("/items", { kind: "b" });
    expect((await client.all("/items?kind=a&sort=price")).map(({ price }) => price)).toEqual([
      "9.00",
      "10.00",
    ]);
  }
});
