import { expect, test } from "vitest";
import { connectSandbox } from "../../src/testing/index.js";
import { desk, OTHER_PASSWORD, PASSWORD, succeed } from "../support/accounts.js";
import { client, expectError, expectViolations } from "../support/client.js";
import { times } from "../support/nodes.js";
import { openSandbox } from "../support/sandbox.js";
import { compile } from "../support/service.js";

const ANN = "ann+test@example.com";

async function open(spec = desk(), options = {}) {
  const opened = await openSandbox(spec, options);
  const { accounts, openTenant } = connectSandbox(opened.url);
  const anyone = client(opened.url);
  const bearer = (token) => anyone.with({ authorization: `Bearer ${token}` });
  async function person(tenant, given = {}) {
    const made = await tenant.createPerson(given);
    return Object.assign(made, { api: anyone.with(made.headers) });
  }
  return { ...opened, accounts, openTenant, anyone, bearer, person };
}

test("one call makes a person who is logged in, and an address keeps its account across tenants", async () => {
  const { tenant, person, anyone, faults } = await open();
  const [a, b] = [await tenant(), await tenant()];
  const [admin, agent] = await Promise.all([
    person(a, { email: ANN, roles: ["admin"], profile: { name: "Ann" }, password: PASSWORD }),
    person(b, { email: ANN, roles: ["agent"], profile: { name: "Annie" } }),
  ]);
  expect(agent.id).toBe(admin.id);
  const ticket = await admin.api.create("/tickets", { subject: "Hello" });
  expect(ticket.author).toBe(admin.id);
  expect((await agent.fetch(`/tickets/${ticket.id}`)).status).toBe(404);
  expect((await agent.api.get(`/members/${agent.id}`)).body).toMatchObject({ name: "Annie", email: ANN });
  expectError(await agent.api.get("/auth/members"), 403, "forbidden");
  expectError(await (await person(a)).api.get(`/tickets/${ticket.id}`), 404, "not_found");
  await anyone.create("/auth/login", { email: ANN, password: PASSWORD });

  const wrong = { email: "ann", roles: ["boss"], profile: { name: 1, age: 2 } };
  expectViolations(
    await a.control.post("/people", wrong),
    "/email format",
    "/roles/0 enum",
    "/profile/name type",
    "/profile/age additionalProperties",
  );
  expectViolations(await a.control.post("/people", { password: "short" }), "/password minLength");
  expect(faults()).toEqual([]);
});

test("the operators' home is a tenant of the sandbox, and a reset ends a suspension at once", async () => {
  const { tenant, control, anyone, bearer, faults } = await open(
    desk({ auth: "operator: { role: agent, tenant: platform }" }),
  );
  const staff = anyone.with((await control.create("/tenants/platform/people", { roles: ["agent"] })).headers);
  const key = bearer((await control.create("/tenants/platform/keys", { roles: ["agent"] })).key);
  const acme = await tenant();
  await succeed(staff.post(`/auth/tenants/${acme.id}/suspend`));
  expectError(await acme.api.get("/tickets"), 403, "tenant_suspended");
  await succeed(acme.control.post("/reset"));
  await succeed(acme.api.get("/tickets"));
  expect(await succeed(key.get(`/auth/tenants/${acme.id}`))).toMatchObject({ status: "active" });
  expectError(await control.delete("/tenants/platform"), 409, "invalid_state");
  expect(faults()).toEqual([]);
});

test("a missing field of a profile is named, and a spec without accounts has no people", async () => {
  const strict = await open(desk().replace("maxLength: 50", "required: true"));
  expectViolations(await (await strict.tenant()).control.post("/people", {}), "/profile/name required");
  const { control } = await openSandbox();
  expectError(await control.post("/tenants/default/people", {}), 404, "not_found");
  expectError(await control.get("/accounts/inbox"), 404, "not_found");
});

test("mails are found by recipient, a person's own tenant can be steered, and the log keeps no secret", async () => {
  const routes = `endpoints:
  routes:
    POST /signup: $account.signup
    POST /verify/{token}: $account.verify
    POST /login: $account.login
    POST /tenants: $tenant.create
    POST /invitations: $invitation.create
    POST /accept: $account.accept
    POST /keys: $key.create
    GET /tickets: ticket.list`;
  const spec = desk({ scheme: "cookie: true", parts: routes });
  const { anyone, accounts, bearer, openTenant, control, stop, db, faults } = await open(spec);
  await succeed(anyone.post("/signup", { email: "other@example.com", password: PASSWORD }));
  await succeed(anyone.post("/signup", { email: ANN, password: PASSWORD }));
  const link = await accounts.waitForToken(ANN, "verify");
  expect((await control.get(`/inbox?to=${ANN.toUpperCase()}`)).body.data).toMatchObject([{ to: [ANN] }]);
  const referer = `https://app.example.com/auth/verify?token=${link}`;
  await succeed(anyone.post(`/verify/${link}`, { password: PASSWORD }, { referer }));
  await anyone.post("/login", `{"password": ${PASSWORD}}`);
  const { token } = await anyone.create("/login", { email: ANN, password: PASSWORD });
  const ann = bearer(token);
  const tenant = await openTenant((await ann.create("/tenants", { name: "Acme" })).id);
  const { secret } = await ann.create("/keys", {});
  await succeed(anyone.get("/tickets", { cookie: `__Host-session=${token}`, referer }));

  await ann.create("/invitations", { email: "bob@example.com" });
  const invitation = await accounts.waitForToken("bob@example.com", "accept");
  expect(await tenant.inbox()).toHaveLength(1);
  await tenant.advance("8d");
  expectViolations(
    await anyone.post("/accept", { token: invitation, password: OTHER_PASSWORD }),
    "/token token",
  );
  await succeed(ann.get("/tickets"));

  const log = await control.get("/requests");
  expect(log.body.data).toContainEqual(expect.objectContaining({ path: "/verify/{token}", body: "***" }));
  for (const text of [PASSWORD, OTHER_PASSWORD, link, token, secret, invitation])
    expect(log.text).not.toContain(text);
  expect(faults()).toEqual([]);

  const second = (await ann.create("/tenants", { name: "Untouched" })).id;
  await stop();
  await succeed((await openSandbox(spec, { db })).control.get(`/tenants/${second}`));
});

test("sessions and links expire for one person at once, or for all by the accounts' clock", async () => {
  const { tenant, person, accounts, anyone, control } = await open();
  const made = await tenant();
  const [ann, bob] = [await person(made), await person(made)];
  for (const { api, email } of [ann, bob]) {
    await succeed(api.get("/tickets"));
    await succeed(anyone.post("/auth/recover", { email }));
  }
  const [first, second] = await times(2, (at) => accounts.waitForToken([ann, bob][at].email, "reset"));
  const reset = (token) => anyone.post("/auth/reset", { token, password: PASSWORD });
  await accounts.expire(ann.email);
  expectError(await ann.api.get("/tickets"), 401, "unauthenticated");
  expectViolations(await reset(first), "/token token");

  await accounts.advance("2h");
  expectViolations(await reset(second), "/token token");
  await succeed(bob.api.get("/tickets"));
  await accounts.advance("30d");
  expectError(await bob.api.get("/tickets"), 401, "unauthenticated");
  await succeed((await person(made)).api.get("/tickets"));
  await succeed(anyone.post("/auth/recover", { email: bob.email }));
  await succeed(reset(await accounts.waitForToken(bob.email, "reset")));

  expectError(await control.post("/accounts/expire", { email: "nobody@example.com" }), 404, "not_found");
  expectError(await control.post("/tenants/$accounts/reset"), 404, "not_found");
  expect((await control.get("/tenants")).text).not.toContain("$accounts");
});

test("one address may ask for any number of mails, and an account's throttles can be cleared", async () => {
  const { anyone, accounts, tenant, person } = await open();
  await times(20, async (worker) => {
    for (let step = 0; step < 52; step++)
      await succeed(anyone.post("/auth/recover", { email: `p${worker}.${step}@example.com` }));
  });
  const { email } = await person(await tenant());
  await times(11, () => succeed(anyone.post("/auth/recover", { email })));
  await times(10, () => accounts.waitForEmail(email));
  await expect(accounts.waitForEmail(email, { timeout: 1 })).rejects.toThrow("at most 10 mails");
  await accounts.clearThrottles();
  await succeed(anyone.post("/auth/recover", { email }));
  expect((await accounts.waitForEmail(email)).subject).toContain("Reset");
});

test("a reset keeps members and their keys, a restore brings back those of then, and a deletion ends them", async () => {
  const { tenant, person, bearer, faults } = await open();
  const [made, other] = [await tenant(), await tenant()];
  const ann = await person(made, { roles: ["admin"], profile: { name: "Ann" } });
  const [bob, gone] = [await person(made, { roles: ["agent"] }), await person(made)];
  const key = bearer((await bob.api.create("/auth/keys", {})).secret);
  await ann.api.create("/tickets", { subject: "Old" });
  await made.reset();
  expect(await key.all("/tickets")).toEqual([]);
  expect((await ann.api.get(`/members/${ann.id}`)).body.name).toBe("Ann");
  await bob.api.create("/tickets", { subject: "New" });

  const snapshot = await made.snapshot();
  await succeed(ann.api.delete(`/auth/members/${bob.id}`));
  await succeed(gone.api.post("/auth/delete", {}));
  const late = await person(made);
  const lateKey = bearer((await late.api.create("/auth/keys", {})).secret);
  await succeed(lateKey.get("/tickets"));
  await made.restore(snapshot);
  expectError(await late.api.get("/tickets"), 403, "forbidden");
  expectError(await lateKey.get("/tickets"), 401, "unauthenticated");
  expect(await key.all("/tickets")).toHaveLength(1);
  expect((await ann.api.all("/auth/members")).map(({ id }) => id)).toEqual([bob.id, ann.id]);
  expectError(await ann.api.delete(`/auth/members/${ann.id}`), 409, "last_owner");

  await person(other, { email: ann.email });
  expectError(await bearer(ann.token).get("/tickets"), 400, "malformed_request");
  await made.delete();
  expectError(await ann.api.get("/tickets"), 403, "forbidden");
  expectError(await key.get("/tickets"), 401, "unauthenticated");
  await succeed(bearer(ann.token).get("/tickets"));
  expect((await ann.api.get("/auth/me")).body.tenants).toMatchObject([{ id: other.id }]);
  expect(faults()).toEqual([]);
});

test("people outlast a reload that drops the data", async () => {
  const { sandbox, tenant, person, bearer, faults } = await open(desk(), { db: undefined });
  const ann = await person(await tenant(), { roles: ["agent", "recruiter"], profile: { name: "Ann" } });
  const key = bearer((await ann.api.create("/auth/keys", {})).secret);
  await ann.api.create("/auth/tenants", { name: "Acme" });
  await ann.api.create("/tickets", { subject: "Old" });
  const next = desk()
    .replace("subject:", "title:")
    .replace("[admin, agent, recruiter]", "[admin, recruiter]");
  expect(await sandbox.reload(compile(next))).toEqual({ keptData: false });
  expect((await ann.api.get("/auth/me")).body.tenants).toMatchObject([
    { roles: ["recruiter"] },
    { name: "Acme" },
  ]);
  expect((await key.create("/tickets", { title: "New" })).author).toBe(ann.id);
  expect((await ann.api.get(`/members/${ann.id}`)).body.name).toBe("Ann");
  expect(faults()).toEqual([]);
});

test("where all accounts share a tenant, the sandbox's key is for that one", async () => {
  const spec = desk({ scheme: "tenant: main, verify: optional" }).replace("$tenant.create: true,", "");
  const { sandbox, anyone, bearer, control } = await open(spec);
  const { token } = await anyone.create("/auth/signup", { email: ANN, password: PASSWORD });
  await bearer(token).create("/tickets", { subject: "Hello" });
  expect(await bearer(sandbox.key.secret).all("/tickets")).toHaveLength(1);
  await succeed(control.post("/tenants/main/reset"));
  expect(await bearer(token).all("/tickets")).toEqual([]);
  expectError(await control.delete("/tenants/main"), 409, "invalid_state");
});
