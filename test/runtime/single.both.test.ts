import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { runSql } from "../support/database.js";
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

test.each([
  ["required: true, default: 20", "required: true", 'the required "rate" needs a "default"'],
  ["history: true", "trash: 1d", "it has no trash"],
  ["history: true", "operations: { delete: true }", "it has no delete"],
  ["kind: single", "kind: single, prefix: a", '"prefix" does not apply'],
  ["{ update: =self.account, set: { sales: =self.account.sales + 1 } }", "{ create: account }", "account"],
])("%s as %s is a mistake", (from, to, message) => {
  expect(mistakesOf(SPEC.replace(from, to)).join()).toContain(message);
});
