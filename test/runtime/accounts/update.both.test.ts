import { expect, test } from "vitest";
import { compileSpec } from "../../../src/index.js";
import { OTHER_PASSWORD, PASSWORD, serveAccounts, succeed } from "../../support/accounts.js";
import { expectError } from "../../support/client.js";

const UPDATING = "tenant: main, members: user, verify: optional, update: true";

const blog = (scheme = UPDATING, user = "") => `ninefold: 1
resources:
  user:
    fields:
      name: { type: string, unique: true }
      bio: { type: string }
      born: { type: date, immutable: true }
      note: { type: string, read: '=false' }
      email: { type: string, unique: true }
    ${user}
auth:
  roles: [admin]
  schemes:
    people: { type: account, mail: { from: hello@example.com, pages: "https://app.example.com" }, ${scheme} }
  allow: { "*": true, $member.*: true, user.update: "=next.?bio.orValue('') != 'spam'" }
`;

async function start(spec = blog()) {
  const served = await serveAccounts(spec);
  const ann = await served.person("ann@example.com", {
    name: "ann",
    bio: "Hi",
    born: "1990-01-31",
    note: "n",
  });
  return { ...served, ann };
}

test("a session and the account show the one profile, without what a rule guards", async () => {
  const { ann, anyone } = await start();
  const profile = { email: "ann@example.com", name: "ann", bio: "Hi", born: "1990-01-31" };
  const login = await anyone.create("/auth/login", { email: profile.email, password: PASSWORD });
  expect([login.profile, (await ann.get("/auth/me")).body.profile]).toEqual([profile, profile]);
  const signup = await anyone.create("/auth/signup", {
    email: "b@example.com",
    password: PASSWORD,
    name: "b",
  });
  expect(signup.profile).toEqual({ email: "b@example.com", name: "b", bio: null, born: null });
});

test("one request changes the address, the password and the profile", async () => {
  const { ann, anyone, logIn, takeMail } = await start();
  const [other, email] = [await logIn("ann@example.com"), "anna@example.com"];
  const { id, profile } = await succeed(
    ann.patch("/auth/me", { email, password: OTHER_PASSWORD, bio: null }),
  );
  expect(profile).toEqual({ email, name: "ann", bio: null, born: "1990-01-31" });
  expect((await ann.get(`/users/${id}`)).body.email).toBe(email);
  expect((await ann.get("/auth/members")).body.data).toMatchObject([{ email }]);
  await expect.poll(async () => (await other.get("/auth/me")).status).toBe(401);
  await takeMail("ann@example.com", "The address");
  await takeMail(email, "/verify?");
  expect((await anyone.post("/auth/login", { email, password: PASSWORD })).status).toBe(401);
  await logIn(email, OTHER_PASSWORD);
});

test("an update that is refused in any part changes nothing", async () => {
  const { ann, person, logIn } = await start();
  await person("bob@example.com", { name: "bob" });
  const before = (await ann.get("/auth/me")).body;
  for (const [sent, status] of [
    [{ email: "BOB@example.com" }, 409],
    [{ name: "bob" }, 409],
    [{ bio: "spam" }, 403],
    [{ born: "2000-01-01" }, 422],
    [{ password: "passwordpassword" }, 422],
  ] as const) {
    const all = { email: "anna@example.com", password: OTHER_PASSWORD, bio: "New", ...sent };
    expect((await ann.patch("/auth/me", all)).status, JSON.stringify(sent)).toBe(status);
  }
  expect((await ann.get("/auth/me")).body).toEqual(before);
  await logIn("ann@example.com");
});

test("the owner of an address takes the account that moved there unproved", async () => {
  const { ann, anyone, takeToken } = await start();
  const email = "bob@example.com";
  await succeed(ann.patch("/auth/me", { email }));
  await succeed(anyone.post("/auth/recover", { email }));
  await succeed(
    anyone.post("/auth/reset", { token: await takeToken(email, "reset"), password: OTHER_PASSWORD }),
  );
  await expect.poll(async () => (await ann.get("/auth/me")).status).toBe(401);
});

test("someone who has left changes nothing", async () => {
  const { ann } = await start();
  await succeed(ann.post("/auth/leave", { tenant: "main" }));
  expect((await ann.patch("/auth/me", { bio: "Back" })).status).toBe(403);
});

test("a suspended tenant's profiles stay as they are", async () => {
  const { ann, service } = await start();
  await service.run({ tenant: "main", operation: "$tenant.suspend", id: "main" });
  expectError(await ann.patch("/auth/me", { bio: "New" }), 403, "tenant_suspended");
});

test("it is offered only where it is asked for, and guessable passwords likewise", async () => {
  const { ann, anyone } = await start(blog("tenant: main, members: user, password: { guessable: true }"));
  expect((await ann.patch("/auth/me", { bio: "New" })).status).toBe(405);
  expect((await ann.get("/auth/me")).body).not.toHaveProperty("profile");
  const signUp = async (password) =>
    (await anyone.post("/auth/signup", { email: "b@example.com", password })).status;
  expect([await signUp("passwordpassword"), await signUp("password")]).toEqual([202, 422]);
});

test.each([
  [blog("owner: admin, members: user, verify: optional, update: true"), 'needs "tenant"'],
  [blog("tenant: main, verify: optional, update: true"), 'needs "members"'],
  [blog("tenant: main, members: user, update: true"), 'needs "verify: optional"'],
  [blog(`${UPDATING}, totp: true`), 'not safe with "totp"'],
  [
    blog(`${UPDATING}, providers: { work: { issuer: "https://id.example.com", clientId: a } }`),
    'with "providers"',
  ],
  [blog(undefined, "operations: { update: false }"), "user has no update"],
])("a spec that cannot have it is told why (%#)", (spec, words) => {
  expect(compileSpec(spec).diagnostics.map(({ message }) => message)).toContainEqual(
    expect.stringContaining(words),
  );
});
