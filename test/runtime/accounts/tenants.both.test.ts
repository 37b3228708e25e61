import { expect, test } from "vitest";
import {
  desk,
  expectSoon,
  idOf,
  OTHER_PASSWORD,
  PASSWORD,
  serveAccounts,
  succeed,
} from "../../support/accounts.js";
import { expectError, expectViolations } from "../../support/client.js";
import { runSql } from "../../support/database.js";
import { tally, times } from "../../support/nodes.js";
import { receiver } from "../../support/receiver.js";

const [ANN, BOB, CAT] = ["ann", "bob", "cat"].map((name) => `${name}@example.com`);
const subjects = async (caller) => (await caller.all("/tickets")).map(({ subject }) => subject);

test("one person is an admin in one tenant and an agent in another, and sees exactly each one's records", async () => {
  const { person, found, hire } = await serveAccounts();
  const [ann, bob] = [await person(ANN, { name: "Ann" }), await person(BOB)];
  const [acme, annAtAcme] = await found(ann);
  await ann.create("/tickets", { subject: "the only tenant needs no header" });
  const [beta, bobAtBeta] = await found(bob, "Beta");
  expectError(await ann.get("/tickets", { tenant: beta }), 403, "forbidden");
  const annAtBeta = await hire(bobAtBeta, ann, ["agent"]);
  const bobAtAcme = await hire(annAtAcme, bob, ["agent"]);
  await bobAtAcme.create("/tickets", { subject: "bob at acme" });
  const hidden = await bobAtBeta.create("/tickets", { subject: "bob at beta" });
  const own = await annAtBeta.create("/tickets?expand=author", { subject: "ann at beta" });

  expect(own.author).toMatchObject({ id: await idOf(ann), name: "Ann", email: ANN });
  expect(await subjects(annAtAcme)).toEqual(["bob at acme", "the only tenant needs no header"]);
  expect(await subjects(annAtBeta)).toEqual(["ann at beta"]);
  for (const caller of [annAtAcme, annAtBeta])
    expect((await caller.get(`/tickets/${hidden.id}`)).status).toBe(404);
  expect((await annAtBeta.get("/auth/members")).status).toBe(403);
  expect((await ann.get("/auth/me")).body.tenants).toEqual([
    { id: acme, name: "Acme", roles: ["admin"] },
    { id: beta, name: "Beta", roles: ["agent"] },
  ]);
  await expectSoon(ann, "/tickets", 400);
  for (const tenant of ["$accounts", "acme", "x".repeat(300)])
    expectError(await ann.get("/tickets", { tenant }), 403, "forbidden");

  await succeed(bobAtBeta.patch(`/auth/members/${await idOf(ann)}`, { roles: ["admin"] }));
  await expectSoon(annAtBeta, "/auth/members", 200);
  await succeed(bobAtBeta.delete(`/auth/members/${await idOf(ann)}`));
  await expectSoon(annAtBeta, "/tickets", 403);
  await expectSoon(annAtAcme, "/tickets", 200);
  expect((await bobAtBeta.get(`/tickets/${own.id}?expand=author`)).body.author.name).toBe("Ann");
});

test("a path chooses the tenant, and routes, bodies and errors can be reshaped", async () => {
  const parts = `endpoints:
  routes:
    POST /users: $account.signup
    POST /sessions: { operation: $account.login, status: 200, body: { access_token: =result.token } }
    POST /orgs: $tenant.create
    GET /orgs/{tenant}/tickets: ticket.list
errors:
  codes: { unauthenticated: { code: E_AUTH } }`;
  const mail = 'mail: { verify: { subject: Welcome, text: [Type, " ", =token] },';
  const { anyone, bearer, takeMail } = await serveAccounts(
    desk({ scheme: "verify: optional", parts }).replace("mail: { from", `${mail} from`),
  );
  await anyone.create("/users", { email: ANN, password: PASSWORD });
  expect(await takeMail(ANN, "Type ")).toMatchObject({ subject: "Welcome" });
  expectError(await anyone.post("/sessions", { email: ANN, password: "wrong" }), 401, "E_AUTH");
  expect((await anyone.post("/auth/login", { email: ANN, password: PASSWORD })).status).toBe(404);
  const ann = bearer(
    (await succeed(anyone.post("/sessions", { email: ANN, password: PASSWORD }))).access_token,
  );
  const [one, two] = [await ann.create("/orgs", { name: "1" }), await ann.create("/orgs", { name: "2" })];
  await succeed(ann.get(`/orgs/${two.id}/tickets`));
  expect((await ann.get(`/orgs/${two.id}/tickets`, { tenant: one.id })).status).toBe(400);
  expect((await ann.get("/orgs/acme/tickets")).status).toBe(403);
});

test("a repeated request makes one tenant", async () => {
  const { person } = await serveAccounts();
  const ann = await person(ANN);
  const replies = await times(4, () =>
    ann.post("/auth/tenants", { name: "Acme" }, { "idempotency-key": "k" }),
  );
  expect(new Set(replies.map(({ status, body }) => `${status} ${body.id}`)).size).toBe(1);
  expect((await ann.get("/auth/me")).body.tenants).toHaveLength(1);
});

test("an invitation is for its address in any case, once, and for seven days", async () => {
  const { anyone, person, found, takeMail, takeToken, clock } = await serveAccounts();
  const [ann, bob, cat] = [await person(ANN), await person(BOB), await person(CAT)];
  const [id] = await found(ann, "Acme <b>\r\nBcc: x");
  const invite = (email) => ann.create("/auth/invitations", { email, roles: ["agent"] });
  const accept = (caller, token) => caller.post("/auth/invitations/accept", { token });
  expectViolations(await ann.post("/auth/invitations", { email: BOB, roles: ["king"] }), "/roles/0 enum");
  await invite(BOB);
  const replaced = await takeMail(BOB, "/accept?");
  expect([replaced.subject, replaced.bcc]).toEqual(["You are invited to Acme <b> Bcc: x", []]);
  await invite("Bob@example.com");
  const token = await takeToken("Bob@example.com", "accept");
  expect((await accept(bob, /token=(\w+)/.exec(replaced.text)![1])).status).toBe(422);
  expect([(await accept(cat, token)).status, (await accept(anyone, token)).status]).toEqual([403, 401]);
  const replies = await times(3, () => accept(bob, token));
  expect(tally(replies)).toEqual({ 200: 1, 422: 2 });
  expect(replies.find(({ status }) => status === 200)!.body).toMatchObject({ id, roles: ["agent"] });
  expect(await ann.all("/auth/invitations")).toEqual([]);

  const { id: revoked } = await invite(CAT);
  const first = await takeToken(CAT, "accept");
  await succeed(ann.delete(`/auth/invitations/${revoked}`));
  expect((await accept(cat, first)).status).toBe(422);
  await invite(CAT);
  const second = await takeToken(CAT, "accept");
  clock.advance(7.01 * 86_400_000);
  expect((await accept(cat, second)).status).toBe(422);
});

test("someone without an account accepts with a password and their profile", async () => {
  const spec = desk().replace("maxLength: 50", "maxLength: 50, required: true");
  const { anyone, person, found, takeToken, logIn } = await serveAccounts(spec);
  expectViolations(await anyone.post("/auth/signup", { email: ANN, password: PASSWORD }), "/name required");
  const ann = await person(ANN, { name: "Ann" });
  await found(ann);
  await ann.create("/auth/invitations", { email: BOB, roles: ["agent"] });
  const token = await takeToken(BOB, "accept");
  const accept = (more) => anyone.post("/auth/invitations/accept", { token, ...more });
  expectViolations(await accept({ name: "Bob" }), "/password required");
  expectViolations(await accept({ password: OTHER_PASSWORD }), "/name required");
  expect((await anyone.post("/auth/login", { email: BOB, password: OTHER_PASSWORD })).status).toBe(401);
  await succeed(accept({ password: OTHER_PASSWORD, name: "Bob" }));
  const bob = await logIn(BOB, OTHER_PASSWORD);
  expect((await bob.get(`/members/${await idOf(bob)}`)).body.name).toBe("Bob");
});

test("nobody but an owner gives or takes a role that they lack, also through an old invitation", async () => {
  const { person, found, hire, takeToken } = await serveAccounts();
  const [ann, cat] = [await person(ANN), await person(CAT)];
  await found(ann);
  const bob = await hire(ann, await person(BOB), ["recruiter", "agent"]);
  const [annsPath, bobsPath] = [`/auth/members/${await idOf(ann)}`, `/auth/members/${await idOf(bob)}`];
  for (const reply of [
    await bob.post("/auth/invitations", { email: CAT, roles: ["admin"] }),
    await bob.patch(bobsPath, { roles: ["admin"] }),
    await bob.patch(annsPath, { roles: ["agent"] }),
    await bob.delete(annsPath),
  ])
    expectError(reply, 403, "forbidden");
  await bob.create("/auth/invitations", { email: CAT, roles: ["agent"] });
  const token = await takeToken(CAT, "accept");
  await succeed(ann.patch(bobsPath, { roles: ["recruiter"] }));
  expectViolations(await cat.post("/auth/invitations/accept", { token }), "/token token");
});

test("the last owner cannot leave, be demoted or be deleted, also when two try at once", async () => {
  const { person, found, hire } = await serveAccounts();
  const [ann, bob] = [await person(ANN), await person(BOB)];
  const [tenant, admin] = await found(ann);
  await admin.create("/auth/invitations", { email: CAT, roles: ["admin"] });
  const path = `/auth/members/${await idOf(ann)}`;
  for (const reply of [
    await admin.delete(path),
    await admin.patch(path, { roles: ["agent"] }),
    await ann.post("/auth/leave", { tenant }),
    await ann.post("/auth/delete", { password: PASSWORD }),
  ])
    expectError(reply, 409, "last_owner");
  await hire(admin, bob, ["admin"]);
  expect(tally(await Promise.all([ann, bob].map((one) => one.post("/auth/leave", { tenant }))))).toEqual({
    204: 1,
    409: 1,
  });
});

test("a deleted account leaves its tenants, and its address is free again", async () => {
  const { person, found, hire, bearer, db } = await serveAccounts();
  const [ann, bob] = [await person(ANN), await person(BOB)];
  const [[, one], [, two]] = [await found(ann), await found(ann)];
  const key = bearer((await (await hire(one, bob, ["agent"])).create("/auth/keys", {})).secret);
  await hire(two, bob, ["admin"]);
  const id = await idOf(bob);
  expect((await bob.post("/auth/delete", { password: "wrong" })).status).toBe(403);
  await succeed(bob.post("/auth/delete", { password: PASSWORD }));
  await expectSoon(bob, "/auth/sessions", 401);
  await expectSoon(key, "/tickets", 401);
  expect(
    await runSql(
      db,
      `SELECT id FROM nf_member WHERE id = '${id}' UNION SELECT id FROM nf_account WHERE id = '${id}'`,
    ),
  ).toEqual([]);
  expect((await (await person(BOB)).get("/auth/me")).body.tenants).toEqual([]);
});

test("with one tenant, every account joins it, and the system names the first admin", async () => {
  const { anyone, person, service, db } = await serveAccounts(
    desk({ scheme: "tenant: acme" }).replace("$tenant.create: true,", ""),
  );
  await anyone.post("/auth/signup", { email: BOB, password: PASSWORD });
  const ann = await person(ANN, { name: "Ann" });
  expect(await runSql(db, "SELECT name FROM member")).toEqual([{ name: "Ann" }]);
  expect((await ann.get("/auth/me")).body.tenants).toEqual([{ id: "acme", name: "acme", roles: [] }]);
  expect((await ann.post("/auth/tenants", { name: "x" })).status).toBe(404);
  await service.run({ tenant: "acme", operation: "$member.create", input: { email: ANN, roles: ["admin"] } });
  await expectSoon(ann, "/auth/members", 200);
  await service.run({ tenant: "acme", operation: "$account.add", input: { email: CAT, password: PASSWORD } });
  expect((await ann.all("/auth/members")).map(({ email }) => email)).toEqual([CAT, ANN]);
});

test("accounts and members emit events, and a tenant's log has only its own", async () => {
  const hook = await receiver();
  const parts = `events:
  types: { account.created: $account.signup, member.joined: $member.create, member.left: $member.delete }
  webhooks: { destinations: { crm: { url: "${hook.url}", on: [account.created] } }, signature: none }`;
  const { person, found } = await serveAccounts(
    desk({ parts, allow: "$event.list: '=\"admin\" in caller.roles'," }),
  );
  const ann = await person(ANN);
  await found(ann);
  await found(await person(BOB));
  expect((await ann.all("/events")).map(({ type, data }) => [type, data.email])).toEqual([
    ["member.joined", ANN],
  ]);
  await expect.poll(() => hook.requests.length).toBe(2);
  expect(hook.requests.map(({ body }) => JSON.parse(body).data.email as string).toSorted()).toEqual([
    ANN,
    BOB,
  ]);
});

test("a rate limit by tenant does not let one stranger use up everyone's logins", async () => {
  const parts = "limits: { rate: { all: { requests: 6, per: 1h, by: tenant } } }";
  const { anyone, person } = await serveAccounts(desk({ parts }));
  const ann = await person(ANN);
  expect(tally(await times(8, () => anyone.post("/auth/recover", { email: BOB })))[429]).toBeGreaterThan(0);
  await succeed(ann.get("/auth/me"));
});
