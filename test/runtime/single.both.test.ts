import { expect, test } from "vitest";
import { applySeed } from "../../src/data/seed/apply.js";
import { parseSeed } from "../../src/data/seed/read.js";
import { expectError } from "../support/client.js";
import { runSql } from "../support/database.js";
import { redeploy, refusalOf } from "../support/migration.js";
import { mistakesOf } from "../support/mistakes.js";
import { serveNodes, tally, times } from "../support/nodes.js";
import { serve } from "../support/service.js";

const SPEC = `ninefold: 1
service: { records: { trash: 1d, id: { prefix: x_ } } }
resources:
  account:
    id: { kind: single }
    history: true
    fields:
      rate: { type: integer, required: true, default: 20 }
      sales: { type: integer, required: true, default: 0, readOnly: true }
    actions: { reset: { set: { rate: 0 } } }
  sale:
    fields:
      account: { type: ref, to: account, required: true, default: current, readOnly: true, hidden: true }
      rate: { type: integer, readOnly: true }
    operations:
      create:
        set: { rate: =self.account.rate }
        effects: [{ update: =self.account, set: { sales: =self.account.sales + 1 } }]
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, $batch.run: true, $event.list: true }
events: { types: { changed: account.update } }
`;

test("each tenant has its one record without creating it, however many ask at once", async () => {
  const { api, nodes, db } = await serveNodes(SPEC);
  const other = await nodes[0].as({ tenant: "other" });
  const replies = await times(20, (at) => (at % 2 ? api.get("/account") : api.post("/sales", {})));
  expect(tally(replies)).toEqual({ 200: 10, 201: 10 });
  expect((await other.patch("/account", { rate: 7 })).body).toMatchObject({
    id: "current",
    rate: 7,
    sales: 0,
  });
  expect((await api.get("/account")).body).toMatchObject({ rate: 20, sales: 10 });
  expect((await other.create("/sales")).rate).toBe(7);
  expect((await other.post("/account/reset")).body.rate).toBe(0);
  expect((await other.all("/account/history")).length).toBe(4);
  expect((await other.all("/events")).map(({ type }) => type)).toEqual(["changed", "changed"]);
  expect(await runSql(db, "SELECT id FROM account")).toHaveLength(2);
  for (const method of ["POST", "DELETE"])
    expectError(await api.send(method, "/account"), 405, "method_not_allowed");
  expectError(await api.get("/accounts"), 404, "not_found");
});

test("a batch and a program can be the first to ask, and need no id", async () => {
  const { api, service } = await serve(SPEC);
  const requests = [
    { method: "POST", path: "/sales", body: {} },
    { method: "GET", path: "/account" },
  ];
  expect((await api.post("/batch", { requests })).body.replies[1].body.sales).toBe(1);
  expect(await service.run({ tenant: "a", operation: "account.update", input: { rate: 1 } })).toMatchObject({
    rate: 1,
  });
  expect(await service.run({ tenant: "b", operation: "account.list" })).toMatchObject([{ rate: 20 }]);
});

const LETTERS = `ninefold: 1
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, letter.get: =self.rules.open } }
resources:
  rules: { id: { kind: single }, fields: { open: { type: boolean, required: true, default: true } } }
  letter: { fields: { rules: { type: ref, to: rules, required: true, default: current } } }
`;

test("a ref to it leads somewhere, whether a default or a migration has filled it in", async () => {
  const { api } = await serve(LETTERS);
  await api.create("/letters");
  expect(await api.all("/letters")).toHaveLength(1);
  const before = await serve(
    LETTERS.replace(/, letter.get.*open/, "").replace(/  rules.*\n  letter.*/, "  letter: {}"),
  );
  await before.api.create("/letters");
  expect(await (await (await redeploy(before, LETTERS)).as()).all("/letters")).toHaveLength(1);
});

test("an export can be the first to ask, and a resource with other records cannot become single", async () => {
  const { api } = await serve(
    `${LETTERS}endpoints: { list: { export: true }, routes: { GET /rules: rules.list } }`,
  );
  expect((await api.get("/rules", { accept: "text/csv" })).text).toContain("current,true");
  const several = await serve(LETTERS.replace("kind: single", "kind: random"));
  await several.api.create("/rules");
  await several.stop();
  expect(await refusalOf(LETTERS, several.db)).toContain("rules.id");
});

test("a seed needs no id for it, and can give no other", async () => {
  const { api, service } = await serve(LETTERS);
  const read = (record) => parseSeed(service.model, `records: { rules: [${record}] }`, "seed.yaml");
  expect(() => read("{ id: mine }")).toThrow("current");
  await applySeed(service.engine, read("{ open: false }"), { tenant: "acme" });
  expect((await api.get("/rules")).body.open).toBe(false);
});

test.each([
  ["required: true, default: 20", "required: true", 'the required "rate" needs a "default"'],
  ["history: true", "trash: 1d", "it has no trash"],
  ["history: true", "operations: { delete: true }", "it has no delete"],
  ["kind: single", "kind: single, prefix: a", '"prefix" does not apply'],
  ["{ update: =self.account, set: { sales: =self.account.sales + 1 } }", "{ create: account }", "account"],
])("%s as %s is a mistake", (from, to, message) => {
  expect(mistakesOf(SPEC.replace(from, to)).join()).toContain(message);
});
