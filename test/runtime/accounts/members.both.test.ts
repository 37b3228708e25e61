import { expect, test } from "vitest";
import { desk, idOf, PASSWORD, serveAccounts, succeed } from "../../support/accounts.js";
import { client, expectError } from "../../support/client.js";
import { runSql } from "../../support/database.js";
import { migrateWithLoss } from "../../support/migration.js";

const [ANN, BOB, CAT] = ["ann", "bob", "cat"].map((name) => `${name}@example.com`);

test("a PUT changes a member, and adds nobody", async () => {
  const parts = `endpoints:
  routes:
    POST /auth/signup: $account.signup
    POST /auth/verify: $account.verify
    POST /auth/login: $account.login
    GET /auth/me: $account.get
    POST /auth/tenants: $tenant.create
    PUT /members/{id}: $member.update`;
  const { person, found } = await serveAccounts(desk({ parts }));
  const [ann, bob] = [await person(ANN), await person(BOB)];
  await found(ann);
  const put = async (who, body) => ann.send("PUT", `/members/${await idOf(who)}`, body);
  expectError(await put(bob, { email: BOB, roles: [] }), 403, "forbidden");
  expect((await bob.get("/auth/me")).body.tenants).toEqual([]);
  await succeed(put(ann, { email: ANN, roles: ["admin", "agent"] }));
});

test("roles that a node still remembers change no member and make no key", async () => {
  const { person, found, hire, anyone, nodes, db } = await serveAccounts();
  const [ann, bob, cat] = [await person(ANN), await person(BOB), await person(CAT)];
  await found(ann);
  await hire(ann, bob, ["admin"]);
  await hire(ann, cat, ["agent"]);
  const [bobs, cats] = [await idOf(bob), await idOf(cat)];
  const { token } = await anyone.create("/auth/login", { email: BOB, password: PASSWORD });
  const stale = client(nodes[0].url, { authorization: `Bearer ${token}` });

  // As another node would, unseen by this one.
  await succeed(stale.get("/auth/members"));
  await runSql(db, `UPDATE nf_member SET roles = '["agent"]' WHERE id = '${bobs}'`);
  for (const id of [bobs, cats])
    expectError(await stale.patch(`/auth/members/${id}`, { roles: ["admin"] }), 403, "forbidden");
  expectError(await stale.delete(`/auth/members/${cats}`), 403, "forbidden");
  await runSql(db, `DELETE FROM nf_member WHERE id = '${bobs}'`);
  expectError(await stale.post("/auth/keys", {}), 403, "forbidden");
});

test.each([
  ["optional", "unique: true", null],
  [
    "required",
    "unique: true, required: true, personal: false",
    expect.stringMatching(/^acc_\w+@former\.invalid$/),
  ],
])("a former member's profile gives up its %s, unique address", async (_, flags, left) => {
  const spec = desk({ scheme: "tenant: acme" })
    .replace("$tenant.create: true,", "")
    .replace("email: { type: string }", `email: { type: string, ${flags} }`);
  const { person } = await serveAccounts(spec);
  const first = await person(ANN);
  const former = await idOf(first);
  await succeed(first.post("/auth/delete", { password: PASSWORD }));
  const second = await person(ANN);
  expect((await second.get(`/members/${await idOf(second)}`)).body.email).toBe(ANN);
  expect((await second.get(`/members/${former}`)).body.email).toEqual(left);
});

test("expired keys make room for a new one", async () => {
  const { person, found, clock, db } = await serveAccounts();
  const ann = await person(ANN);
  await found(ann);
  await ann.create("/auth/keys", { expires_at: new Date(clock.now() + 3_600_000).toISOString() });
  const [row] = await runSql(db, "SELECT * FROM nf_key_record");
  const same = Object.keys(row)
    .filter((name) => !["id", "digest", "nf_seq"].includes(name))
    .map((name) => `"${name}"`)
    .join();
  await runSql(
    db,
    `WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 998)
    INSERT INTO nf_key_record (id, ${same}) SELECT 'key_' || n, ${same} FROM nf_key_record, copies`,
  );
  const lasting = await ann.create("/auth/keys");
  expectError(await ann.post("/auth/keys", {}), 422, "validation_failed");
  clock.advance(3_600_000);
  const fresh = await ann.create("/auth/keys");
  expect((await ann.all("/auth/keys")).map(({ id }) => id)).toEqual([fresh.id, lasting.id]);
});

test("a profile's roles follow its member, from whenever the spec has them", async () => {
  const withRoles = (spec, more = "") =>
    spec
      .replace("member.get: true", "member.*: true")
      .replace("members: member,", "$& copyRolesTo: roles,")
      .replace(
        "      email: { type: string }",
        `$&\n      roles: { type: array, items: { type: string }, readOnly: true, filter: true }${more}`,
      );
  const stop = ({ nodes }) => Promise.all(nodes.map((node) => node.stop()));
  const first = await serveAccounts();
  const [ann, bob] = [await first.person(ANN), await first.person(BOB)];
  await first.found(ann);
  await first.hire(ann, bob, ["agent", "recruiter"]);
  const [bobs, { db }] = [await idOf(bob), first];
  await stop(first);

  const kept = `\n    invariants: { kept: { that: "=has(self.roles) || self.?name.orValue('') != 'Key'" } }
    actions: { boost: { set: { roles: [admin] } } }`;
  const second = await serveAccounts(withRoles(desk(), kept), { db });
  const [admin, cat] = [await second.logIn(ANN), await second.person(CAT)];
  const rolesOf = async (id, who = admin) => (await succeed(who.get(`/members/${id}`))).roles;
  expect(await rolesOf(bobs)).toEqual(["agent", "recruiter"]);
  await second.hire(admin, cat, ["agent"]);
  const cats = await idOf(cat);
  await succeed(admin.patch(`/auth/members/${cats}`, { roles: [] }));
  expect([await rolesOf(cats), await admin.all("/members?roles=agent")]).toMatchObject([[], [{ id: bobs }]]);
  expectError(await admin.patch(`/members/${cats}`, { roles: ["admin"] }), 422, "validation_failed");
  await succeed(admin.post(`/members/${cats}/boost`));
  expect(await rolesOf(cats)).toEqual([]);
  await succeed(admin.delete(`/auth/members/${cats}`));
  expect(await rolesOf(cats)).toBeNull();
  await second.hire(admin, cat, ["recruiter"]);
  expect(await rolesOf(cats)).toEqual(["recruiter"]);
  await succeed(admin.patch(`/members/${bobs}`, { name: "Key" }));
  expectError(await admin.delete(`/auth/members/${bobs}`), 422, "validation_failed");
  await stop(second);

  const fewer = withRoles(desk()).replace("admin, agent, recruiter", "admin, recruiter");
  await migrateWithLoss(fewer, db);
  expect(await rolesOf(bobs, await (await serveAccounts(withRoles(desk()), { db })).logIn(ANN))).toEqual([
    "recruiter",
  ]);
});
