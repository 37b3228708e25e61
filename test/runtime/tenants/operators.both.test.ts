import { expect, test } from "vitest";
import { compileSpec } from "../../../src/index.js";
import { desk, expectSoon, idOf, PASSWORD, serveAccounts, succeed } from "../../support/accounts.js";
import { expectError } from "../../support/client.js";
import { runSql } from "../../support/database.js";
import { notes, OPERATOR, serveTenants } from "../../support/operators.js";
import { receiver } from "../../support/receiver.js";

const [ANN, OLGA] = ["ann@example.com", "olga@example.com"];

async function serveDesk(allow = "", parts = "") {
  const auth = "operator: { role: agent, tenant: platform }";
  const served = await serveAccounts(desk({ auth, allow, parts }));
  const [ann, olga] = [await served.person(ANN), await served.person(OLGA)];
  const input = { email: OLGA, roles: ["agent", "admin"] };
  await served.service.run({ tenant: "platform", operation: "$member.create", input });
  const [id, acme] = await served.found(ann);
  return { ...served, ann, olga, id, acme };
}

test("the role makes an operator only in the operators' tenant, with a key or a token", async () => {
  const { anyone, withKey, withToken } = await serveTenants();
  for (const operator of [await withKey("platform", ["staff"]), await withToken("platform", ["staff"])]) {
    expect((await operator.all("/auth/tenants")).map(({ id }): string => id).toSorted()).toEqual([
      "acme",
      "platform",
    ]);
    expect(await operator.with({ tenant: "acme" }).all("/notes")).toEqual([]);
  }
  const others = [
    await withKey("globex", ["staff", "admin"]),
    await withToken("globex", ["staff"]),
    await withKey("platform", ["admin"]),
    await withToken("platform"),
  ];
  for (const other of others) {
    for (const path of ["/auth/tenants", "/auth/tenants/acme"])
      expectError(await other.get(path), 403, "forbidden");
    expectError(await other.post("/auth/tenants/acme/suspend"), 403, "forbidden");
    expectError(await other.delete("/auth/tenants/acme"), 403, "forbidden");
    for (const tenant of ["acme", "nobody", "$accounts"])
      expectError(await other.get("/notes", { tenant }), 403, "forbidden");
  }
  expectError(await anyone.get("/auth/tenants"), 401, "unauthenticated");
});

test("an operator acts under the tenant's rules with their own roles, and is named", async () => {
  const { api, withKey, db } = await serveTenants();
  const home = await withKey("platform", ["staff"], "bob");
  const staff = home.with({ tenant: "acme" });
  const note = await staff.create("/notes", { text: "hello" });
  expect(note.by).toMatchObject({ id: "$operator:bob", tenant: "acme", roles: ["staff"] });
  expect(await api.all("/events")).toMatchObject([{ actor: "$operator:bob", id: note.id }]);
  expect(await runSql(db, "SELECT nf_tenant, actor FROM note_history")).toEqual([
    { nf_tenant: "acme", actor: "$operator:bob" },
  ]);
  expectError(await staff.delete(`/notes/${note.id}`), 403, "forbidden");
  await succeed(
    (await withKey("platform", ["staff", "admin"])).delete(`/notes/${note.id}`, { tenant: "acme" }),
  );

  for (const own of [home, home.with({ tenant: "platform" })])
    expect((await own.create("/notes")).by).toMatchObject({ id: "bob", tenant: "platform" });
  for (const tenant of ["nobody", "$accounts", "x".repeat(300)])
    expectError(await home.post("/notes", {}, { tenant }), 404, "not_found");
  expect(await home.all("/auth/tenants")).toHaveLength(2);
});

test("an operator brings only the roles that the spec names, and keeps all at home", async () => {
  const auth = "operator: { role: staff, tenant: platform, brings: [] }";
  const { withKey } = await serveTenants(
    notes({ auth, allow: `$tenant.suspend: '="admin" in caller.roles'` }),
  );
  const boss = await withKey("platform", ["staff", "admin"]);
  const note = await boss.with({ tenant: "acme" }).create("/notes");
  expect(note.by.roles).toEqual(["staff"]);
  expectError(await boss.delete(`/notes/${note.id}`, { tenant: "acme" }), 403, "forbidden");
  expect((await boss.create("/notes")).by.roles).toEqual(["staff", "admin"]);
  await succeed(boss.post("/auth/tenants/acme/suspend"));
});

test("a path or a renamed header chooses the tenant, also where the request chooses the route", async () => {
  const parts = `endpoints:
  routes:
    POST /orgs/{org}/notes: { operation: note.create, params: { org: =caller.tenant } }
    POST /rpc:
      - { when: "=request.headers['x-do'] == 'add'", operation: note.create }
      - { operation: $tenant.update, params: { id: { in: body, field: id } } }`;
  const { api, withKey } = await serveTenants(notes({ auth: `${OPERATOR}\n  tenantHeader: X-Org`, parts }));
  const staff = await withKey("platform", ["staff"]);
  expect((await staff.create("/orgs/acme/notes")).by.id).toBe("$operator:bob");
  expect((await staff.create("/orgs/platform/notes")).by.id).toBe("bob");
  expectError(await staff.post("/orgs/acme/notes", {}, { "x-org": "platform" }), 400, "malformed_request");
  expectError(await api.post("/orgs/platform/notes", {}), 404, "not_found");
  const added = await succeed(staff.post("/rpc", {}, { "x-do": "add", "x-org": "acme" }));
  expect(added.by).toMatchObject({ id: "$operator:bob", tenant: "acme" });
  expectError(await api.post("/rpc", {}, { "x-do": "add", "x-org": "platform" }), 403, "forbidden");
  const rename = [{ id: "acme", name: "Acme" }, { "x-do": "rename" }] as const;
  expect(await succeed(staff.post("/rpc", ...rename))).toMatchObject({ id: "acme", name: "Acme" });
  expectError(await api.post("/rpc", ...rename), 403, "forbidden");
});

test("the list has every tenant, in pages, and follows new ones", async () => {
  const { withKey, withToken, db } = await serveTenants();
  const staff = await withKey("platform", ["staff"]);
  await runSql(
    db,
    `WITH RECURSIVE counted (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < 450)
     INSERT INTO nf_tenant (nf_tenant, created_at) SELECT 't' || n, n FROM counted`,
  );
  expect((await staff.get("/auth/tenants?limit=2")).body).toMatchObject({ data: [{}, {}], has_more: true });
  const odd = `a/b ${"é".repeat(251)}`;
  await (await withToken(odd)).create("/notes");
  const found = await succeed(staff.get(`/auth/tenants/${encodeURIComponent(odd)}`));
  expect(found).toMatchObject({ id: odd, name: odd.slice(0, 200), status: "active" });
  expect(new Set((await staff.all("/auth/tenants?limit=100")).map(({ id }) => id)).size).toBe(453);
  await succeed(staff.post("/auth/tenants/t7/suspend"));
  expect(await staff.all("/auth/tenants?status=suspended")).toMatchObject([{ id: "t7" }]);
  await runSql(db, "DELETE FROM nf_tenant WHERE nf_tenant = 't7'");
  expect(await staff.all("/auth/tenants?status=suspended")).toEqual([]);
  for (const id of ["nobody", "$accounts", "%00"])
    expectError(await staff.get(`/auth/tenants/${id}`), 404, "not_found");
});

test("allow narrows what operators do to tenants, and the events name them", async () => {
  const hook = await receiver();
  const { withKey } = await serveTenants(
    notes({
      allow: `$tenant.delete: '="admin" in caller.roles', $tenant.suspend: '="admin" in caller.roles || self.id != "acme"'`,
      webhooks: `signature: none, destinations: { crm: { url: "${hook.url}", on: [tenant.changed] } }`,
    }),
  );
  const [staff, boss] = [
    await withKey("platform", ["staff"]),
    await withKey("platform", ["staff", "admin"], "eve"),
  ];
  expectError(await staff.post("/auth/tenants/acme/suspend"), 403, "forbidden");
  expectError(await staff.delete("/auth/tenants/acme"), 403, "forbidden");
  for (const _ of [1, 2]) await succeed(boss.post("/auth/tenants/acme/suspend"));
  await succeed(staff.post("/auth/tenants/acme/resume"));
  await succeed(boss.delete("/auth/tenants/acme"));
  const heard = () => hook.events().map(({ operation, actor, id }) => `${operation} ${id} ${actor}`);
  await expect
    .poll(() => heard().toSorted())
    .toEqual([
      "$tenant.delete acme $operator:eve",
      "$tenant.resume acme $operator:bob",
      "$tenant.suspend acme $operator:eve",
    ]);
  expectError(await boss.post("/auth/tenants/platform/suspend"), 409, "invalid_state");
  expectError(await boss.delete("/auth/tenants/platform"), 409, "invalid_state");
});

test("an own key is an operator's within its roles and operations, and ends with its maker", async () => {
  const { service, bearer } = await serveTenants();
  const key = await service.keys.create({ tenant: "platform", subject: "bob", roles: ["staff"] });
  const make = async (body) => bearer((await bearer(key.secret).create("/auth/keys", body)).secret);
  const [full, reader, plain] = [
    await make({}),
    await make({ operations: ["note.list"] }),
    await make({ roles: [] }),
  ];
  await succeed(full.get("/auth/tenants"));
  await succeed(reader.get("/notes", { tenant: "acme" }));
  expectError(await reader.post("/notes", {}, { tenant: "acme" }), 403, "forbidden");
  expectError(await reader.get("/auth/tenants"), 403, "forbidden");
  expectError(await plain.get("/notes", { tenant: "acme" }), 403, "forbidden");
  await service.keys.revoke(key.id);
  await expectSoon(full.with({ tenant: "acme" }), "/notes", 401);
});

test("an own key can hold one of the operators' operations, which makes nobody an operator", async () => {
  const { api, withKey, bearer } = await serveTenants();
  const make = async (maker) =>
    bearer((await maker.create("/auth/keys", { operations: ["$tenant.list"] })).secret);
  const lister = await make(await withKey("platform", ["staff"]));
  await succeed(lister.get("/auth/tenants"));
  expectError(await lister.delete("/auth/tenants/acme"), 403, "forbidden");
  expectError(await (await make(api)).get("/auth/tenants"), 403, "forbidden");
});

test("an operator leaves no key and no subscription in a tenant", async () => {
  const { api, withKey } = await serveTenants();
  const staff = (await withKey("platform", ["staff", "admin"])).with({ tenant: "acme" });
  const hook = { url: (await receiver()).url, events: ["*"] };
  const theirs = await api.create("/webhooks", hook);
  expectError(await staff.post("/auth/keys", {}), 403, "forbidden");
  expectError(await staff.post("/webhooks", hook), 403, "forbidden");
  expectError(await staff.patch(`/webhooks/${theirs.id}`, { url: `${hook.url}/2` }), 403, "forbidden");
  expectError(await staff.post(`/webhooks/${theirs.id}/rotate`, {}), 403, "forbidden");
  await succeed(staff.patch(`/webhooks/${theirs.id}`, { enabled: false }));
  expect(await api.all("/webhooks")).toMatchObject([{ url: hook.url, enabled: false }]);
});

test("a person is an operator by their membership, and never a member by being one", async () => {
  const { ann, olga, id, acme, hire, person, mails } = await serveDesk();
  const [annId, olgaId] = [await idOf(ann), await idOf(olga)];
  await succeed(acme.patch(`/auth/members/${annId}`, { roles: ["admin", "agent"] }));
  expectError(await acme.get("/auth/tenants"), 403, "forbidden");
  expectError(await ann.get("/tickets", { tenant: "platform" }), 403, "forbidden");
  expect(await olga.all("/auth/tenants?name=Acme")).toMatchObject([{ id, status: "active" }]);

  const inside = olga.with({ tenant: id });
  const ticket = await acme.create("/tickets", { subject: "Help" });
  await succeed(inside.patch(`/tickets/${ticket.id}`, { subject: "Helped" }));
  expectError(
    await inside.post("/tickets", { subject: "It needs a member as its author" }),
    422,
    "validation_failed",
  );
  expectError(await inside.post("/auth/invitations", { email: OLGA, roles: ["admin"] }), 403, "forbidden");
  expectError(await inside.post("/auth/keys", {}), 403, "forbidden");
  expect(await acme.all("/auth/members")).toMatchObject([{ id: annId }]);
  expect(mails).toEqual([]);
  expect((await succeed(olga.get("/auth/me"))).tenants).toMatchObject([{ id: "platform" }]);

  const platform = olga.with({ tenant: "platform" });
  const successor = await hire(platform, await person("sam@example.com"), ["admin"]);
  await succeed(successor.patch(`/auth/members/${olgaId}`, { roles: ["admin"] }));
  await expectSoon(inside, "/tickets", 403);
  await expectSoon(olga, "/auth/tenants", 403);
});

test("an operator who is a member acts as one, and cannot raise their own roles", async () => {
  const { olga, id, acme, hire } = await serveDesk();
  const member = await hire(acme, olga, []);
  const olgaId = await idOf(olga);
  expect((await member.create("/tickets", { subject: "Mine" })).author).toBe(olgaId);
  expectError(await member.get("/auth/members"), 403, "forbidden");
  await succeed(olga.post(`/auth/tenants/${id}/suspend`));
  await expectSoon(member, "/auth/members", 200);
  expectError(await member.patch(`/auth/members/${olgaId}`, { roles: ["admin"] }), 403, "forbidden");
});

test("operators add and override accounts only where allow names those operations", async () => {
  const { ann, olga, logIn } = await serveDesk("$account.*: true, $account.add: true");
  const account = { email: "new@example.com", password: PASSWORD };
  expectError(await ann.post("/auth/accounts", account), 403, "forbidden");
  const { id } = await olga.create("/auth/accounts", account);
  expect(await idOf(await logIn(account.email))).toBe(id);
  expectError(await olga.post("/auth/accounts/override", { email: ANN }), 403, "forbidden");
  await logIn(ANN);

  const open = await serveDesk("$account.override: true");
  await succeed(open.olga.post("/auth/accounts/override", { email: ANN }));
  await expectSoon(open.ann, "/auth/me", 401);
});

test("the operators' tenant can come from a setting", async () => {
  const spec = notes({ auth: "operator: { role: staff, tenant: =settings.home }" }).replace(
    "  name: notes",
    "  name: notes\n  settings: { home: { type: string, required: true, env: HOME_TENANT } }",
  );
  const { withKey } = await serveTenants(spec, { env: { HOME_TENANT: "hq" } });
  await succeed((await withKey("hq", ["staff"])).get("/auth/tenants"));
  expectError(await (await withKey("=settings.home", ["staff"])).get("/auth/tenants"), 403, "forbidden");
});

test("check refuses an unknown role or a reserved tenant, and warns of a route that nobody can use", () => {
  const codesOf = (spec) => compileSpec(spec).diagnostics.map(({ code }) => code);
  expect(codesOf(notes())).toEqual([]);
  expect(codesOf(notes({ auth: "operator: { role: stuff, tenant: hq }" }))).toEqual(["unknown_name"]);
  expect(compileSpec(notes({ auth: "operator: { role: staff, tenant: $accounts }" })).model).toBeUndefined();
  expect(codesOf(desk({ parts: "endpoints: { routes: { GET /all: $tenant.list } }" }))).toContain(
    "unreachable",
  );
  expect(
    compileSpec(desk()).model?.endpoints.routes.filter(({ operation }) => operation.realm === "operator"),
  ).toEqual([]);
});
