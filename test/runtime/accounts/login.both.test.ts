import { expect, test } from "vitest";
import { Secret, TOTP } from "otpauth";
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

const ANN = "ann@example.com";
const MINUTE = 60_000;

test("someone signs up, proves the address, logs in and out", async () => {
  const { anyone, takeMail, bearer } = await serveAccounts();
  const signup = await anyone.post("/auth/signup", { email: "Ann@example.com", password: OTHER_PASSWORD });
  expect([signup.status, signup.text]).toEqual([202, ""]);
  expectError(
    await anyone.post("/auth/login", { email: ANN, password: OTHER_PASSWORD }),
    401,
    "unauthenticated",
  );
  const mail = await takeMail("Ann@example.com", "https://app.example.com/auth/verify?token=");
  expect(mail).toMatchObject({ from: "hello@example.com", subject: "Confirm your address for desk" });
  const token = /token=(\w+)/.exec(mail.text)![1];
  expectError(await anyone.get(`/auth/verify?token=${token}`), 405, "method_not_allowed");
  expectViolations(await anyone.post("/auth/reset", { token, password: PASSWORD }), "/token token");
  expectViolations(await anyone.post("/auth/verify", { token }), "/password required");
  const uses = await times(4, () => anyone.post("/auth/verify", { token, password: PASSWORD }));
  expect(tally(uses)).toEqual({ 204: 1, 422: 3 });

  expectError(
    await anyone.post("/auth/login", { email: ANN, password: OTHER_PASSWORD }),
    401,
    "unauthenticated",
  );
  const login = await anyone.post("/auth/login", { email: ANN, password: PASSWORD });
  expect([login.status, Object.keys(login.body), login.headers.get("cache-control")]).toEqual([
    201,
    ["token", "expires_at"],
    "no-store",
  ]);
  const ann = bearer(login.body.token);
  expect((await ann.get("/auth/me")).body).toEqual({
    id: expect.stringMatching(/^acc_/),
    email: "Ann@example.com",
    tenants: [],
  });
  expectError(await ann.get("/tickets"), 403, "forbidden");
  expectError(await anyone.get("/auth/me"), 401, "unauthenticated");
  expect((await ann.post("/auth/logout")).status).toBe(204);
  await expectSoon(ann, "/auth/sessions", 401);
  expect((await ann.post("/auth/login", { email: ANN, password: PASSWORD })).status).toBe(201);
});

test("no answer tells whether an address has an account", async () => {
  const { anyone, person, takeMail, mails, logIn } = await serveAccounts(desk({ scheme: "link: true" }));
  await person(ANN);
  for (const [path, more] of Object.entries({
    login: { password: OTHER_PASSWORD },
    redeem: { code: "12345678" },
    recover: {},
    link: {},
    signup: { password: OTHER_PASSWORD },
  })) {
    const ask = async (email) => {
      const { status, body } = await anyone.post(`/auth/${path}`, { email, ...more });
      return [status, { ...body, request_id: "" }];
    };
    expect(await ask("nobody@example.com"), path).toEqual(await ask(ANN));
  }
  expect((await takeMail(ANN, "has an account already")).text).not.toContain("token");
  await takeMail("nobody@example.com", "/verify?");
  expect(mails.filter(({ to }) => to[0] !== ANN)).toEqual([]);
  await logIn(ANN);
});

test("a password is long, uncommon, normalised and never cut", async () => {
  const { anyone, person, logIn } = await serveAccounts();
  const signUp = (password) => anyone.post("/auth/signup", { email: "annabelle@example.com", password });
  expectViolations(await signUp("🐴".repeat(14)), "/password minLength");
  for (const password of ["passwordpassword", "a".repeat(20), "1qaz2wsx3edc4rfv", "Annabelle@example.com"])
    expectViolations(await signUp(password), "/password format");
  const long = `café ${"and then some more ".repeat(20)}`;
  await succeed((await person(ANN)).post("/auth/password", { password: PASSWORD, new_password: `${long}1` }));
  expect((await anyone.post("/auth/login", { email: ANN, password: `${long}2` })).status).toBe(401);
  await logIn(ANN, `${long}1`.normalize("NFD"));
});

test("the Kelvin sign gets nobody another's mail", async () => {
  const { anyone, person } = await serveAccounts();
  await person("kim@example.com");
  expectViolations(await anyone.post("/auth/recover", { email: "\u212Aim@example.com" }), "/email format");
});

test.each(["reset", "change", "override"])(
  "a password's %s ends other sessions and pending links",
  async (way) => {
    const { anyone, person, logIn, takeToken, takeMail, service } = await serveAccounts();
    const [here, there] = [await person(ANN), await logIn(ANN)];
    await expectSoon(there, "/auth/sessions", 200);
    await times(2, () => anyone.post("/auth/recover", { email: "ANN@example.com" }));
    const [token, pending] = [await takeToken(ANN, "reset"), await takeToken(ANN, "reset")];
    if (way === "reset") await succeed(anyone.post("/auth/reset", { token, password: OTHER_PASSWORD }));
    else if (way === "override")
      await service.run({
        tenant: "acme",
        operation: "$account.override",
        input: { email: ANN, password: OTHER_PASSWORD },
      });
    else {
      expectError(
        await here.post("/auth/password", { password: "wrong", new_password: OTHER_PASSWORD }),
        403,
        "forbidden",
      );
      await succeed(here.post("/auth/password", { password: PASSWORD, new_password: OTHER_PASSWORD }));
    }
    await expectSoon(there, "/auth/sessions", 401);
    await expectSoon(here, "/auth/sessions", way === "change" ? 200 : 401);
    expectViolations(
      await anyone.post("/auth/reset", { token: pending, password: PASSWORD }),
      "/token token",
    );
    expect((await anyone.post("/auth/login", { email: ANN, password: PASSWORD })).status).toBe(401);
    await logIn(ANN, OTHER_PASSWORD);
    await takeMail(ANN, "The password of your account was changed");
  },
);

test("links and sessions expire, and their rows go", async () => {
  const { anyone, person, takeToken, clock, db } = await serveAccounts();
  const ann = await person(ANN);
  await anyone.post("/auth/signup", { email: "bob@example.com", password: PASSWORD });
  await anyone.post("/auth/recover", { email: ANN });
  const token = await takeToken(ANN, "reset");
  await takeToken("bob@example.com", "verify");
  clock.advance(61 * MINUTE);
  expectViolations(await anyone.post("/auth/reset", { token, password: OTHER_PASSWORD }), "/token token");
  await succeed(ann.get("/auth/me"));
  clock.advance(30 * 24 * 60 * MINUTE);
  expect((await ann.get("/auth/me")).status).toBe(401);
  const count = (tables) =>
    runSql(db, tables.map((table) => `SELECT id FROM nf_${table}`).join(" UNION ALL "));
  await expect.poll(() => count(["session", "token", "throttle", "account"])).toHaveLength(1);
});

test("a person lists and ends their own sessions alone", async () => {
  const { person, logIn } = await serveAccounts();
  const [ann, phone, bob] = [await person(ANN), await logIn(ANN), await person("bob@example.com")];
  const sessions = await ann.all("/auth/sessions");
  expect(sessions.map(({ current }) => current)).toEqual([false, true]);
  expect(Object.keys(sessions[0]).toSorted()).toEqual([
    "address",
    "agent",
    "created_at",
    "current",
    "expires_at",
    "id",
    "last_used_at",
    "second_factor",
  ]);
  expect((await bob.delete(`/auth/sessions/${sessions[0].id}`)).status).toBe(404);
  await succeed(ann.delete(`/auth/sessions/${sessions[0].id}`));
  await expectSoon(phone, "/auth/sessions", 401);
});

test("wrong passwords are throttled by account on all nodes, and a reset lifts that", async () => {
  const { anyone, person, takeToken, logIn, clock } = await serveAccounts(desk({ auth: "failures: false" }));
  await person(ANN);
  const guess = (password, email = ANN) => anyone.post("/auth/login", { email, password });
  for (const email of ["nobody@example.com", ANN]) {
    const counts = tally(await times(16, () => guess("wrong", email)));
    expect(counts[401]).toBeGreaterThanOrEqual(10);
    expect(counts[401]).toBeLessThan(14);
  }
  let wrong = 0;
  for (; wrong < 100; wrong++) {
    clock.advance(16 * MINUTE);
    if ((await guess("wrong")).status === 429) break;
  }
  expect(wrong).toBeLessThanOrEqual(90);
  const locked = await guess(PASSWORD);
  expectError(locked, 429, "rate_limited");
  expect(locked.body.detail).toContain("Reset the password");
  await anyone.post("/auth/recover", { email: ANN });
  await succeed(
    anyone.post("/auth/reset", { token: await takeToken(ANN, "reset"), password: OTHER_PASSWORD }),
  );
  await logIn(ANN, OTHER_PASSWORD);
});

test("they are throttled by address too, and right ones side by side are not", async () => {
  const { anyone, person, clock } = await serveAccounts(desk({ auth: "failures: { limit: 5, per: 1h }" }));
  await person(ANN);
  const logIn = (email) => anyone.post("/auth/login", { email, password: PASSWORD });
  expect(tally(await times(15, () => logIn(ANN)))).toEqual({ 201: 15 });
  expect(tally(await times(8, (index) => logIn(`n${index}@example.com`)))).toEqual({ 401: 5, 429: 3 });
  clock.advance(61 * MINUTE);
  expect((await logIn(ANN)).status).toBe(201);
});

test("an address gets ten mails of a kind in an hour", async () => {
  const { anyone, person, db } = await serveAccounts();
  await person(ANN);
  expect(tally(await times(13, () => anyone.post("/auth/recover", { email: ANN })))).toEqual({ 202: 13 });
  expect(await runSql(db, "SELECT id FROM nf_delivery WHERE type = 'reset'")).toHaveLength(10);
});

test("a link or its code logs in, once", async () => {
  const { anyone, person, takeMail, bearer, clock } = await serveAccounts(desk({ scheme: "link: true" }));
  await person(ANN);
  await person("bob@example.com");
  async function ask() {
    await anyone.post("/auth/link", { email: ANN });
    const { text } = await takeMail(ANN, "/login?");
    return { token: /token=(\w+)/.exec(text)![1], code: /code (\d{8})/.exec(text)![1] };
  }
  const redeem = (body) => anyone.post("/auth/redeem", body);
  const [old, first] = [await ask(), await ask()];
  expect((await redeem({ token: old.token })).status).toBe(422);
  expect((await redeem({ email: "bob@example.com", code: first.code })).status).toBe(401);
  expect(tally(await times(3, () => redeem({ email: ANN, code: first.code })))).toEqual({ 201: 1, 401: 2 });
  expect((await redeem({ token: first.token })).status).toBe(422);
  const { token } = await succeed(redeem({ token: (await ask()).token }));
  expect((await bearer(token).get("/auth/me")).body.email).toBe(ANN);
  const late = await ask();
  clock.advance(11 * MINUTE);
  expect([
    (await redeem({ token: late.token })).status,
    (await redeem({ email: ANN, code: late.code })).status,
  ]).toEqual([422, 401]);
});

test.each(["reset", "link", "verify"])(
  "whoever registered another's address loses it when the owner comes by %s",
  async (way) => {
    const { anyone, bearer, found, takeToken } = await serveAccounts(
      desk({ scheme: "verify: optional, link: true, totp: true" }),
    );
    const stranger = bearer((await anyone.create("/auth/signup", { email: ANN, password: PASSWORD })).token);
    expectError(
      await anyone.post("/auth/signup", { email: ANN, password: OTHER_PASSWORD }),
      409,
      "already_exists",
    );
    expectError(await stranger.post("/auth/totp", { password: PASSWORD }), 403, "forbidden");
    await found(stranger);
    const key = bearer((await stranger.create("/auth/keys", {})).secret);
    await expectSoon(key, "/tickets", 200);
    await stranger.post("/auth/email", { email: "thief@example.com", password: PASSWORD });
    await anyone.post(way === "link" ? "/auth/link" : "/auth/recover", { email: ANN });
    const token = await takeToken(ANN, way === "link" ? "login" : way);
    await succeed(
      way === "link"
        ? anyone.post("/auth/redeem", { token })
        : anyone.post(`/auth/${way}`, { token, password: OTHER_PASSWORD }),
    );
    await expectSoon(stranger, "/tickets", 401);
    await expectSoon(key, "/tickets", 401);
    expect((await anyone.post("/auth/login", { email: ANN, password: PASSWORD })).status).toBe(401);
  },
);

test("someone who registers and then verifies keeps their credentials", async () => {
  const { anyone, bearer, found, takeToken, logIn } = await serveAccounts(
    desk({ scheme: "verify: optional" }),
  );
  const ann = bearer((await anyone.create("/auth/signup", { email: ANN, password: PASSWORD })).token);
  await found(ann);
  const key = bearer((await ann.create("/auth/keys", {})).secret);
  const token = await takeToken(ANN, "verify");
  expectViolations(await anyone.post("/auth/verify", { token }), "/password required");
  await succeed(ann.post("/auth/verify", { token }));
  await succeed(ann.get("/auth/me"));
  await succeed(key.get("/tickets"));
  await logIn(ANN);
});

test("a second factor is asked for by every way in, and each code works once", async () => {
  const { anyone, person, logIn, takeToken, clock } = await serveAccounts(
    desk({ scheme: "link: true, totp: true" }),
  );
  const [ann, other] = [await person(ANN), await logIn(ANN)];
  const { secret, uri } = await ann.create("/auth/totp", { password: PASSWORD });
  expect(uri).toContain(`secret=${secret}`);
  const next = () => {
    clock.advance(30_000);
    return new TOTP({ secret: Secret.fromBase32(secret) }).generate({ timestamp: clock.now() });
  };
  await logIn(ANN);
  expectViolations(await ann.post("/auth/totp/confirm", { otp: "abcdef" }), "/otp token");
  const { recovery_codes: spare } = await succeed(ann.post("/auth/totp/confirm", { otp: next() }));
  await expectSoon(other, "/auth/sessions", 401);

  await anyone.post("/auth/recover", { email: ANN });
  await succeed(
    anyone.post("/auth/reset", { token: await takeToken(ANN, "reset"), password: OTHER_PASSWORD }),
  );
  const login = (otp?) => anyone.post("/auth/login", { email: ANN, password: OTHER_PASSWORD, otp });
  expectError(await login(), 401, "otp_required");
  for (const otp of [next(), spare[0].toUpperCase()])
    expect(tally(await times(3, () => login(otp)))).toEqual({ 201: 1, 401: 2 });
  await anyone.post("/auth/link", { email: ANN });
  const token = await takeToken(ANN, "login");
  expectError(await anyone.post("/auth/redeem", { token }), 401, "otp_required");
  await anyone.create("/auth/redeem", { token, otp: next() });

  expect(tally(await times(14, () => login("000000")))[429]).toBeGreaterThan(0);
  const idle = await logIn(ANN, OTHER_PASSWORD, { otp: spare[1] });
  clock.advance(61 * MINUTE);
  expect((await idle.get("/auth/me")).status).toBe(401);
  const last = await logIn(ANN, OTHER_PASSWORD, { otp: next() });
  expectError(await last.post("/auth/totp/remove", { password: OTHER_PASSWORD }), 401, "otp_required");
  await succeed(last.post("/auth/totp/remove", { password: OTHER_PASSWORD, otp: next() }));
  expect((await login()).status).toBe(201);
});

test("sessions last as long as the scheme says, with a second factor and without", async () => {
  const scheme = "expires: 2h, totp: { expires: 40m, idle: 10m }";
  const { anyone, person, bearer, clock } = await serveAccounts(desk({ scheme }));
  const ann = await person(ANN);
  async function logInFor(minutes, otp?) {
    const { token, expires_at } = await anyone.create("/auth/login", { email: ANN, password: PASSWORD, otp });
    expect(Math.round((Date.parse(expires_at) - clock.now()) / MINUTE)).toBe(minutes);
    return bearer(token);
  }
  await logInFor(120);

  const { secret } = await ann.create("/auth/totp", { password: PASSWORD });
  const otp = new TOTP({ secret: Secret.fromBase32(secret) }).generate({ timestamp: clock.now() });
  const { recovery_codes: spare } = await succeed(ann.post("/auth/totp/confirm", { otp }));
  const [used, unused] = [await logInFor(40, spare[0]), await logInFor(40, spare[1])];
  clock.advance(9 * MINUTE);
  await succeed(used.get("/auth/me"));
  clock.advance(2 * MINUTE);
  expectError(await unused.get("/auth/me"), 401, "unauthenticated");
});

test("a new address needs the password and its link, and reaches every tenant", async () => {
  const { anyone, person, found, takeToken, takeMail, logIn } = await serveAccounts();
  const [ann, bob] = [await person(ANN), await person("bob@example.com")];
  await found(ann);
  const ask = (email, password = PASSWORD) => ann.post("/auth/email", { email, password });
  expect((await ask("new@example.com", "wrong")).status).toBe(403);
  expect([(await ask("bob@example.com")).status, (await ask("new@example.com")).status]).toEqual([202, 202]);
  await takeMail("bob@example.com", "has an account already");
  await anyone.post("/auth/recover", { email: ANN });
  const [token, old] = [await takeToken("new@example.com", "confirm"), await takeToken(ANN, "reset")];
  expect((await bob.post("/auth/confirm", { token })).status).toBe(422);
  await succeed(ann.post("/auth/confirm", { token }));
  await takeMail(ANN, "The address of your account was changed");
  expect((await anyone.post("/auth/reset", { token: old, password: OTHER_PASSWORD })).status).toBe(422);
  const id = await idOf(await logIn("new@example.com"));
  for (const path of ["/auth/members", "/members"])
    expect((await ann.get(`${path}/${id}`)).body.email).toBe("new@example.com");
});

test("no password or token is stored, logged or put in an event", async () => {
  const parts = "events: { types: { all: [$account.*, $key.*, $invitation.*, $member.*] } }";
  const { anyone, person, found, takeToken, db, nodes } = await serveAccounts(
    desk({ scheme: "totp: true", parts }),
    {
      encryptionKeys: ["k".repeat(32)],
    },
  );
  const ann = await person(ANN);
  await found(ann);
  await anyone.post("/auth/recover", { email: ANN });
  await ann.create("/auth/invitations", { email: "bob@example.com" });
  const secrets = [
    PASSWORD,
    "$argon2",
    await takeToken(ANN, "reset"),
    await takeToken("bob@example.com", "accept"),
    (await anyone.create("/auth/login", { email: ANN, password: PASSWORD })).token,
    (await ann.create("/auth/totp", { password: PASSWORD })).secret,
    (await ann.create("/auth/keys", {})).secret,
  ];
  const tables = "account session token factor throttle invitation key_record event delivery replay".split(
    " ",
  );
  const rows = await Promise.all(tables.map((table) => runSql(db, `SELECT * FROM nf_${table}`)));
  const kept = JSON.stringify([rows, nodes.map(({ observed }) => observed)]);
  expect(kept).toContain("$account.login");
  for (const secret of secrets) expect(kept).not.toContain(secret);
});
