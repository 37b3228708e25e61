import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serveOrders } from "../support/orders.js";
import { serve } from "../support/service.js";

test("a missing or wrong key gets 401 with a challenge", async () => {
  const { anonymous } = await serveOrders();
  for (const headers of [{}, { authorization: "Bearer sk_wrong" }, { authorization: "Basic eDp5" }]) {
    const reply = await anonymous.get("/v1/orders", headers);
    expectError(reply, 401, "unauthenticated");
    expect(reply.headers.get("www-authenticate")).toBe("Bearer");
  }
});

test("a tenant sees nothing of another", async () => {
  const { api, as, customer, order } = await serveOrders();
  const { id } = await order();
  const hook = await api.create("/v1/webhooks", { url: "http://127.0.0.1:9/", events: ["refund.created"] });
  const other = await as({ tenant: "other" });
  for (const reply of [
    await other.get(`/v1/orders/${id}`),
    await other.post(`/v1/orders/${id}/pay`),
    await other.delete(`/v1/webhooks/${hook.id}`),
  ]) {
    expectError(reply, 404, "not_found");
  }
  for (const list of ["orders", "customers", "events", "webhooks"])
    expect(await other.all(`/v1/${list}`)).toEqual([]);
  expectViolations(await other.post("/v1/orders", { customer: customer.id, amount: 1 }), "/customer ref");
  await other.create("/v1/customers", { email: customer.email });
});

const SPEC = `
ninefold: 1
resources:
  vault: {}
  note:
    fields:
      owner: { type: string, default: =caller.id, readOnly: true }
      size: { type: integer }
      vault: { type: ref, to: vault }
auth:
  schemes: { key: { type: apiKey } }
  roles: [keeper]
  allow:
    "*": true
    vault.*: ='keeper' in caller.roles
    vault.list: true
    note.update: =self.owner == caller.id && next.size < 10
events:
  types: { made: note.create }
`;

test("the most specific entry decides, an error denies, and * leaves out the built-in resources", async () => {
  const { api, as } = await serve(SPEC);
  const path = `/notes/${(await api.create("/notes")).id}`;
  expectError(await api.patch(path, {}), 403, "forbidden");
  expectError(await api.patch(path, { size: 10 }), 403, "forbidden");
  expectError(await (await as()).patch(path, { size: 1 }), 403, "forbidden");
  expect((await api.patch(path, { size: 1 })).status).toBe(200);
  expectError(await api.get("/events"), 403, "forbidden");
  expectError(await api.post("/vaults", "{"), 403, "forbidden");
});

test("a record that fails get is missing from lists, refs and expand", async () => {
  const { api, as } = await serve(SPEC);
  const keeper = await as({ roles: ["keeper"] });
  const vault = await keeper.create("/vaults");
  const note = await keeper.create("/notes", { vault: vault.id });
  expect(await api.all("/vaults")).toEqual([]);
  expectViolations(await api.post("/notes", { vault: vault.id }), "/vault ref");
  expect((await api.get(`/notes/${note.id}?expand=vault`)).body.vault).toBe(vault.id);
});
