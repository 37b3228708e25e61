import { expect, test } from "vitest";
import { SignJWT } from "jose";
import { desk, expectSoon, idOf, serveAccounts, succeed } from "../../support/accounts.js";
import { expectError, expectViolations } from "../../support/client.js";
import { runSql } from "../../support/database.js";

const HOUR = 3_600_000;

async function openTeam() {
  const served = await serveAccounts();
  const ann = await served.person("ann@example.com");
  const [tenant] = await served.found(ann);
  const bob = await served.hire(ann, await served.person("bob@example.com"), ["agent", "recruiter"]);
  async function make(maker, body = {}) {
    const key = await maker.create("/auth/keys", body);
    return [served.bearer(key.secret), key] as const;
  }
  return { ...served, ann, bob, tenant, make };
}

test("a key acts as its maker, shows its secret once, and notes its last use", async () => {
  const { bob, make, tenant } = await openTeam();
  const [api, key] = await make(bob, { name: "ci" });
  expect(key).toMatchObject({
    name: "ci",
    roles: ["agent", "recruiter"],
    hint: key.secret.slice(-4),
    last_used_at: null,
  });
  expect((await api.create("/tickets", { subject: "x" })).author).toBe(await idOf(bob));
  await expect.poll(async () => (await bob.get(`/auth/keys/${key.id}`)).body.last_used_at).not.toBe(null);
  expect(JSON.stringify(await bob.all("/auth/keys"))).not.toContain(key.secret);
  await succeed(api.get("/tickets", { tenant }));
  for (const reply of [
    await api.get("/tickets", { tenant: "acme" }),
    await api.get("/auth/me"),
    await api.post("/auth/tenants", { name: "x" }),
  ])
    expectError(reply, 403, "forbidden");
});

test("callers see and revoke their own keys, and an owner everyone's", async () => {
  const { ann, bob, make } = await openTeam();
  const [[, anns], [api, bobs]] = [await make(ann), await make(bob)];
  expect((await bob.all("/auth/keys")).map(({ id }) => id)).toEqual([bobs.id]);
  expect(await ann.all("/auth/keys")).toHaveLength(2);
  expect((await bob.delete(`/auth/keys/${anns.id}`)).status).toBe(404);
  expect((await ann.post(`/auth/keys/${bobs.id}/rotate`)).status).toBe(403);
  await expectSoon(api, "/tickets", 200);
  await succeed(ann.delete(`/auth/keys/${bobs.id}`));
  await expectSoon(api, "/tickets", 401);
});

test("a key never has more roles than its maker has now, and ends with the membership", async () => {
  const { ann, bob, make, hire } = await openTeam();
  expectError(await bob.post("/auth/keys", { roles: ["admin"] }), 403, "forbidden");
  const [[api], [weak]] = [await make(bob), await make(bob, { roles: ["agent"] })];
  await expectSoon(api, "/auth/members", 200);
  await expectSoon(weak, "/auth/members", 403);
  const path = `/auth/members/${await idOf(bob)}`;
  await succeed(ann.patch(path, { roles: ["admin"] }));
  await expectSoon(api, "/auth/members", 403);
  await succeed(ann.delete(path));
  await expectSoon(api, "/tickets", 401);
  await hire(ann, bob, ["agent"]);
  await expectSoon(api, "/tickets", 401);
});

test("a key runs only its operations, and so do the keys that it makes", async () => {
  const { ann, make, clock } = await openTeam();
  expectViolations(await ann.post("/auth/keys", { operations: ["ticket.lsit"] }), "/operations/0 enum");
  expectViolations(
    await ann.post("/auth/keys", { expires_at: "2020-01-01T00:00:00Z" }),
    "/expires_at minimum",
  );
  const [, strong] = await make(ann);
  const expires_at = new Date(clock.now() + HOUR).toISOString();
  const [api, key] = await make(ann, { operations: ["ticket.list", "$key.*"], expires_at });
  await succeed(api.get("/tickets"));
  for (const reply of [
    await api.post("/tickets", { subject: "x" }),
    await api.get("/tickets?expand=author"),
    await api.post("/auth/keys", { operations: ["ticket.*"] }),
    await api.post("/auth/keys", { expires_at: "2999-01-01T00:00:00Z" }),
    await api.post(`/auth/keys/${strong.id}/rotate`),
  ])
    expectError(reply, 403, "forbidden");
  const [child, made] = await make(api);
  expect(made).toMatchObject({ operations: key.operations, expires_at: key.expires_at });
  await succeed(ann.delete(`/auth/keys/${key.id}`));
  await expectSoon(child, "/tickets", 401);
});

test("a rotated secret works through its overlap, and a key until it expires", async () => {
  const { ann, make, bearer, clock } = await openTeam();
  const [first, key] = await make(ann, { expires_at: new Date(clock.now() + 3 * HOUR).toISOString() });
  const rotate = async (body) =>
    bearer((await succeed(ann.post(`/auth/keys/${key.id}/rotate`, body))).secret);
  const second = await rotate({ overlap: 3600 });
  await expectSoon(first, "/tickets", 200);
  for (const path of ["/auth/keys", `/auth/keys/${key.id}/rotate`])
    expectError(await first.post(path, {}), 403, "forbidden");
  clock.advance(HOUR + 1000);
  await expectSoon(first, "/tickets", 401);
  const third = await rotate({});
  await expectSoon(second, "/tickets", 401);
  await expectSoon(third, "/tickets", 200);
  clock.advance(2 * HOUR);
  await expectSoon(third, "/tickets", 401);
  expectError(await ann.post(`/auth/keys/${key.id}/rotate`), 409, "invalid_state");
});

test("a repeated request gives the same key, whose secret was not kept for it", async () => {
  const { ann, db } = await openTeam();
  const ask = () => succeed(ann.post("/auth/keys", {}, { "idempotency-key": "k" }));
  const [first, again] = [await ask(), await ask()];
  expect([again.id, again.secret ?? undefined]).toEqual([first.id, undefined]);
  expect(JSON.stringify(await runSql(db, "SELECT * FROM nf_replay"))).not.toContain(first.secret);
});

test("callers of other schemes make keys too, in a service without accounts", async () => {
  const secret = "s".repeat(32);
  const spec = `ninefold: 1
resources: { note: { fields: { by: { type: string, readOnly: true, default: "=caller.id + string(caller.claims.?plan.orValue(''))" } } } }
auth:
  schemes:
    token: { type: jwt, secret: { env: SECRET }, issuer: me, audience: you, claims: { tenant: org, roles: roles } }
    key: { type: apiKey }
  roles: [admin]
  allow: { $key.*: true, note.*: '="admin" in caller.roles' }`;
  const { service, bearer } = await serveAccounts(spec, { env: { SECRET: secret } });
  const token = await new SignJWT({
    sub: "ann",
    org: "acme",
    roles: ["admin"],
    plan: "+",
    iss: "me",
    aud: "you",
  })
    .setProtectedHeader({ alg: "HS256" })
    .setExpirationTime("1h")
    .sign(Buffer.from(secret));
  const anns = bearer((await bearer(token).create("/auth/keys", {})).secret);
  expect((await anns.create("/notes")).by).toBe("ann+");

  const issued = await service.keys.create({ tenant: "acme", subject: "bob", roles: ["admin"] });
  const bobs = bearer((await bearer(issued.secret).create("/auth/keys", {})).secret);
  expect(await bobs.all("/auth/keys")).toHaveLength(1);
  await expectSoon(bobs, "/notes", 200);
  await service.keys.revoke(issued.id);
  await expectSoon(bobs, "/notes", 401);
});

test('"*" in allow opens neither members nor keys', async () => {
  const spec = desk().replace(/allow: \{[^]*?\}\n/, 'allow: { "*": true, $tenant.create: true }\n');
  const { person, found } = await serveAccounts(spec);
  const [, ann] = await found(await person("ann@example.com"));
  expect([(await ann.get("/auth/members")).status, (await ann.get("/auth/keys")).status]).toEqual([403, 404]);
});
