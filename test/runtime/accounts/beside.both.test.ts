// Accounts beside other features.
import { expect, test } from "vitest";
import { compileSpec } from "../../../src/index.js";
import { desk, idOf, PASSWORD, serveAccounts, succeed } from "../../support/accounts.js";
import { expectError } from "../../support/client.js";
import { receiver } from "../../support/receiver.js";

const [ANN, BOB] = ["ann", "bob"].map((name) => `${name}@example.com`);
const ADMIN = `'="admin" in caller.roles'`;

test.each([
  ["only admins may subscribe", ADMIN, (spec) => spec],
  ["the spec has no read rules", "true", (spec) => spec.replace(/ticket.get: '.*?',/, "")],
])("a removed member's webhook gets nothing, where %s", async (_, rule, edit) => {
  const hook = await receiver();
  const allow = `$webhook.*: ${rule}, $delivery.*: ${ADMIN}`;
  const parts = "events: { types: { ticket.made: ticket.create } }";
  const { person, found, hire } = await serveAccounts(edit(desk({ allow, parts })));
  const ann = await person(ANN);
  await found(ann);
  const bob = await hire(ann, await person(BOB), ["admin"]);
  await bob.create("/webhooks", { url: hook.url, events: ["*"] });
  await succeed(ann.delete(`/auth/members/${await idOf(bob)}`));
  await ann.create("/tickets", { subject: "after bob" });
  await expect.poll(async () => await ann.all("/deliveries?status=pending")).toEqual([]);
  expect(hook.requests).toEqual([]);
});

test("a demoted member's webhook gets the tenant's events again once an admin takes it over", async () => {
  const hook = await receiver();
  const parts = "events: { types: { ticket.made: ticket.create } }";
  const { person, found, hire } = await serveAccounts(
    desk({ allow: `$webhook.*: ${ADMIN}, $delivery.*: ${ADMIN}`, parts }),
  );
  const ann = await person(ANN);
  await found(ann);
  const bob = await hire(ann, await person(BOB), ["admin"]);
  const { id } = await bob.create("/webhooks", { url: hook.url, events: ["*"] });
  await ann.create("/tickets", { subject: "before" });
  await expect.poll(() => hook.requests).toHaveLength(1);

  await succeed(ann.patch(`/auth/members/${await idOf(bob)}`, { roles: ["agent"] }));
  await ann.create("/tickets", { subject: "withheld" });
  await expect.poll(() => ann.all("/deliveries?status=failed")).toHaveLength(1);
  expect(hook.requests).toHaveLength(1);

  await succeed(ann.patch(`/webhooks/${id}`, { url: `${hook.url}?for=ann` }));
  await ann.create("/tickets", { subject: "after" });
  await expect.poll(() => hook.requests).toHaveLength(2);
});

test("a member's webhook goes on when their new role may subscribe too", async () => {
  const hook = await receiver();
  const allow = `$webhook.*: '="agent" in caller.roles || "recruiter" in caller.roles'`;
  const parts = "events: { types: { ticket.made: ticket.create } }";
  const { person, found, hire } = await serveAccounts(desk({ allow, parts }));
  const ann = await person(ANN);
  await found(ann);
  const bob = await hire(ann, await person(BOB), ["agent"]);
  await bob.create("/webhooks", { url: hook.url, events: ["*"] });
  await succeed(ann.patch(`/auth/members/${await idOf(bob)}`, { roles: ["recruiter"] }));
  await ann.create("/tickets", { subject: "after" });
  await expect.poll(() => hook.requests).toHaveLength(1);
});

test("on a public route, what a person means for one tenant does not go to the public one", async () => {
  const spec = desk({ allow: "remark.*: true" })
    .replace("  ticket:\n", "  remark: { fields: { text: { type: string } } }\n  ticket:\n")
    .replace("\nauth:\n", "\nauth:\n  public: { operations: [remark.create, remark.list], tenant: lobby }\n");
  const { anyone, person, found } = await serveAccounts(spec);
  const [ann, bob] = [await person(ANN), await person(BOB)];
  await bob.create("/remarks", { text: "without a tenant" });
  const [id] = await found(ann, "One");
  await found(ann);
  expectError(await ann.post("/remarks", { text: "which?" }), 400, "malformed_request");
  expectError(await bob.with({ tenant: id }).post("/remarks", { text: "not his" }), 403, "forbidden");
  await ann.with({ tenant: "lobby" }).create("/remarks", { text: "as a stranger" });
  expect((await anyone.all("/remarks")).map(({ text }): string => text).toSorted()).toEqual([
    "as a stranger",
    "without a tenant",
  ]);
});

test("a token in a route's path stays out of the log", async () => {
  const parts = 'endpoints: { routes: { "POST /verify/{token}": $account.verify } }';
  const { anyone, nodes } = await serveAccounts(desk({ parts }));
  const seen = nodes[0].observed;
  await anyone.post("/verify/hushhush", { password: PASSWORD });
  expect(seen.filter(({ kind }) => kind === "request")).toMatchObject([{ path: "/verify/{token}" }]);
  expect(JSON.stringify(seen)).not.toContain("hushhush");
});

test("people do not share idempotency keys outside a tenant", async () => {
  const { person } = await serveAccounts(desk({ parts: "limits: { idempotency: { by: tenant } }" }));
  const make = async (email) =>
    (await person(email)).with({ "idempotency-key": "1" }).create("/auth/tenants", { name: "Home" });
  expect((await make(ANN)).id).not.toBe((await make(BOB)).id);
});

test.each(["schemes: [key]", "public: false"])(
  "%s on an operation that is open to all is a mistake",
  (key) => {
    const parts = `endpoints: { routes: { POST /users: { operation: $account.signup, ${key} } } }`;
    expect(compileSpec(desk({ parts })).diagnostics.map(({ code }) => code)).toContain("conflict");
  },
);

test("a key creates children with their parent only if it may create them", async () => {
  const spec = desk({ allow: "line.*: true" }).replace(
    "  ticket:\n",
    `  line: { fields: { ticket: { type: ref, to: ticket, required: true } } }
  ticket:
    children: { lines: { resource: line, create: true } }\n`,
  );
  const { person, found, bearer } = await serveAccounts(spec);
  const ann = await person(ANN);
  await found(ann);
  const key = bearer((await ann.create("/auth/keys", { operations: ["ticket.create"] })).secret);
  expectError(await key.post("/tickets", { subject: "x", lines: [{}] }), 403, "forbidden");
});
