import { Ajv } from "ajv";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { createJsonSchema } from "../../src/compiler/schema.js";
import { compileSpec } from "../../src/index.js";
import { deskWith, PROVIDERS } from "../support/account-edits.js";
import { PASSWORD, serveAccounts, succeed } from "../support/accounts.js";
import { expectViolations } from "../support/client.js";

const ANN = "ann@example.com";
const routes = (more) => ({ "endpoints > routes": { "POST /in": "$account.login", ...more } });
const effect = (one) => ({ "resources > ticket > operations": { create: { effects: [one] } } });
const NO_MAIL = { "SCHEME > mail": undefined, "SCHEME > verify": "optional" };

/** Each diagnostic, with the text that it points to. */
function diagnose(edits) {
  const spec = deskWith(edits);
  return compileSpec(spec).diagnostics.map(({ severity, code, message, line, column }) => ({
    kind: `${severity} ${code}`,
    message,
    place: spec.split("\n")[line - 1].slice(column - 1),
  }));
}

// Each row has one mistake: the edits, its code, the text at its place, and its cause.
const ERRORS: [object, string, string, string][] = [
  [{ "SCHEME > owner": undefined }, "missing_key", "people:", 'needs "owner"'],
  [{ "SCHEME > mail": undefined }, "missing_key", "people:", 'verified by a link, so this needs "mail"'],
  [{ ...NO_MAIL, "SCHEME > link": true }, "missing_key", "people:", "log in by a link"],
  [{ ...NO_MAIL, "SCHEME > providers": PROVIDERS }, "missing_key", "people:", "one of your pages"],
  [{ "SCHEME > owner": "admn" }, "unknown_name", "admn", "no role"],
  [
    { "auth > schemes > staff": { type: "account", tenant: "a", verify: "optional" } },
    "duplicate",
    "staff:",
    "one set",
  ],
  [{ "SCHEME > password": { minLength: 7 } }, "invalid_value", "7", "at least 8"],
  [{ "SCHEME > cookie": { name: "a b" } }, "invalid_value", "a b", "cookie name"],
  [{ "SCHEME > query": "token" }, "unknown_key", "query:", "Unknown key"],
  [{ "SCHEME > mail > from": undefined }, "missing_key", "mail:", '"from"'],
  [{ "SCHEME > mail > from": "desk" }, "invalid_value", "desk", "an address"],
  [{ "SCHEME > mail > from": "=settings.from" }, "unknown_name", "settings", "no variable"],
  [{ "SCHEME > mail > pages": "/auth" }, "invalid_value", "/auth", "URL"],
  [{ "SCHEME > mail > verify": { text: "=code" } }, "unknown_name", "code", "no variable"],
  [
    { "SCHEME > providers": { work: { issuer: "http://id.example.com", clientId: "a" } } },
    "invalid_value",
    "http:",
    "https",
  ],
  [{ "auth > tenantHeader": "authorization" }, "duplicate", "tenantHeader:", "another use"],
  [{ "SCHEME > header": "Tenant" }, "duplicate", "people:", "another use"],

  [{ "SCHEME > members": "membr" }, "unknown_name", "membr", "no resource"],
  [{ "SCHEME > members": "$member" }, "unsuitable", "$member", "of your own"],
  [
    {
      "MEMBER > id": { kind: "counter" },
      "resources > ticket > fields > author": undefined,
      "ALLOW > ticket.get": true,
    },
    "unsuitable",
    "member",
    "an integer",
  ],
  [
    { "MEMBER > id": { kind: "client" }, "MEMBER > fields > id": { type: "string", maxLength: 8 } },
    "unsuitable",
    "member",
    "must take an account's",
  ],
  [{ "MEMBER > fields > email": { type: "integer" } }, "unsuitable", "member", "must be a string"],
  [
    { "MEMBER > fields > boss": { type: "ref", to: "member", required: true } },
    "unsuitable",
    "member",
    'needs "boss"',
  ],

  [NO_MAIL, "unknown_name", "$invitation.*", 'with "mail"'],
  [{ "auth > schemes > key": undefined }, "unknown_name", "$key.*", 'type "apiKey"'],
  [
    { "ALLOW > $key.*": undefined, ...routes({ "POST /keys": "$key.create" }) },
    "unknown_name",
    "$key.create",
    'names $key in "allow"',
  ],
  [
    { SCHEME: undefined, "auth > allow": { "$member.*": true } },
    "unknown_name",
    "$member.*",
    'type "account"',
  ],
  [{ "ALLOW > $identity.*": true }, "unknown_name", "$identity.*", '"providers"'],
  [{ "ALLOW > $account.start_totp": true }, "unknown_name", "$account.start_totp", '"totp"'],
  [{ "ALLOW > $account.resend": true }, "unknown_name", "$account.resend", '"verify: optional"'],
  [{ "SCHEME > tenant": "main" }, "unknown_name", "$tenant.create", 'without a single "tenant"'],
  [routes({ "POST /link": "$account.send_link" }), "unknown_name", "$account.send_link", '"link: true"'],
  [{ "events > types": { in: "$account.redeem" } }, "unknown_name", "$account.redeem", 'or "providers"'],
  [{ "ALLOW > $token.*": true }, "unknown_name", "$token.*", "no resource"],
  [{ "ALLOW > $factor.get": true }, "unknown_name", "$factor.get", "no operation"],

  [effect({ create: "$key" }), "unsuitable", "create: $key", "inside another"],
  [effect({ create: "$tenant", set: { name: "a" } }), "unsuitable", "create: $tenant", "inside another"],
  [
    { "resources > ticket > fields > by": { type: "ref", to: "$account" } },
    "unsuitable",
    "$account",
    "built-in",
  ],
  [
    { "events > types": { in: { on: "$account.login", vars: { a: "=self.password" } } } },
    "exposes_data",
    "password",
    "secret",
  ],
  [
    { "states > $member": { mood: { values: ["a"], initial: "a", transitions: {} } } },
    "unsuitable",
    "$member:",
    "no states",
  ],
  [
    { "limits > idempotency": { required: ["$account.signup"] } },
    "unsuitable",
    "$account.signup",
    "no idempotency key",
  ],

  [{ "auth > public": ["$account.logout"] }, "conflict", "public:", "cannot be public"],
  [{ "auth > public": ["$key.create"] }, "conflict", "public:", "cannot be public"],
  [
    routes({ "POST /out": { operation: "$account.logout", public: true } }),
    "conflict",
    "true",
    "cannot be public",
  ],
  [
    routes({ "POST /in": { operation: "$account.login", public: false } }),
    "conflict",
    "false",
    "would not guard",
  ],
  [
    routes({ "POST /in": { operation: "$account.login", schemes: "key" } }),
    "conflict",
    "key",
    "would not guard",
  ],
  [
    routes({ "POST /out": { operation: "$account.logout", schemes: "key" } }),
    "unreachable",
    "key",
    "needs a session",
  ],
  [
    { "SCHEME > providers": PROVIDERS, versions: { current: "1", required: true } },
    "conflict",
    "true",
    "cannot name a version",
  ],
];

const WARNINGS: typeof ERRORS = [
  [{ "SCHEME > mail > pages": "http://app.example.com" }, "insecure", "http:", "tokens"],
  [{ "SCHEME > mail > reset": { text: "Sorry." } }, "unreachable", "Sorry.", "leaves out the link"],
  [{ "SCHEME > mail > login": { subject: "Come in" } }, "no_effect", "login:", '"link: true"'],
  [{ "SCHEME > totp": { expires: "40d" } }, "no_effect", "expires: 40d", "after 30d"],
  [{ "SCHEME > totp": { idle: "2d" } }, "no_effect", "idle:", "after 1d"],
  [
    { SCHEME: undefined, "auth > allow": { "*": true }, "auth > tenantHeader": "Org" },
    "no_effect",
    "tenantHeader:",
    "without accounts",
  ],
  [
    { "auth > cors": { origins: "*", headers: ["Authorization"] } },
    "unreachable",
    "headers:",
    "cannot send Tenant",
  ],
  [{ "ALLOW > $tenant.create": '="admin" in caller.roles' }, "unset_value", '="admin"', "in no tenant"],
  [{ "auth > public": ["$member.list"] }, "exposes_data", "public:", "to anyone"],
  [
    { "endpoints > routes": { "GET /tickets": "ticket.list" } },
    "unreachable",
    "routes:",
    "nobody can log in",
  ],
  [routes({ "POST /up": "$account.signup" }), "unreachable", "routes:", "$account.verify"],
  [routes({ "GET /out": "$account.logout" }), "insecure", "GET /out", "changes data"],
];

describe.each([
  ["error", ERRORS],
  ["warning", WARNINGS],
] as const)("one %s, with its cause and place", (severity, rows) => {
  test.each(rows.map(([edits, code, place, cause]) => ({ edits, code, place, cause })))(
    "$code at $place: $cause",
    ({ edits, code, place, cause }) => {
      const found = diagnose(edits);
      expect(found).toEqual([
        { kind: `${severity} ${code}`, message: expect.stringContaining(cause), place: expect.any(String) },
      ]);
      expect(found[0].place.slice(0, place.length)).toBe(place);
    },
  );
});

test("every key at once is sound, for the compiler and for the JSON Schema", () => {
  const edits = {
    "SCHEME > link": true,
    "SCHEME > totp": { expires: "8h", idle: "30m" },
    "SCHEME > cookie": { name: "__Host-desk", sameSite: "strict" },
    "SCHEME > password": { minLength: 20 },
    "SCHEME > providers": { work: { ...PROVIDERS.work, clientSecret: { env: "A" }, trustEmail: true } },
    "SCHEME > mail > login": { text: ["Your code: ", "=code"] },
    "auth > tenantHeader": "Org",
  };
  expect(diagnose(edits)).toEqual([]);
  const fits = new Ajv({ strict: false }).compile(createJsonSchema());
  expect(fits(parse(deskWith(edits))), JSON.stringify(fits.errors)).toBe(true);
  for (const wrong of [{ "SCHEME > verify": "never" }, { "SCHEME > query": "a" }, { "MEMBER > flows": {} }])
    expect(fits(parse(deskWith(wrong)))).toBe(false);
});

test("no hint names an inner resource", () => {
  const [{ hint }] = compileSpec(deskWith({ "ALLOW > zzz.*": true })).diagnostics;
  expect(hint).toContain("$member");
  expect(hint).not.toMatch(/\$(token|factor|throttle)/);
});

test("a built-in resource in place of its operations gets the way to write them", () => {
  const [{ hint }] = compileSpec(deskWith({ "ALLOW > $key": true })).diagnostics;
  expect(hint).toContain('"$key.*"');
});

test.each([
  ["name", "unsuitable"],
  ["nothing", "unknown_name"],
])("roles cannot be copied to %s", (name, code) => {
  expect(compileSpec(deskWith({ "SCHEME > copyRolesTo": name })).diagnostics).toMatchObject([{ code }]);
});

describe("accounts work beside", () => {
  /** Sign-up answers with a session here, so that no mail is needed. */
  async function open(edits, options = {}) {
    const all = { "SCHEME > verify": "optional", ...edits };
    expect(diagnose(all)).toEqual([]);
    return await serveAccounts(deskWith(all), options);
  }
  const SIGNUP = { email: ANN, password: PASSWORD };

  test("resources of the same names, and one whose routes are under /auth", async () => {
    const names = ["account", "session", "key", "tenant", "token", "invitation", "identity"];
    const own = names.flatMap((name) => [
      [`resources > ${name}`, { fields: { text: { type: "string" } } }],
      [`ALLOW > ${name}.*`, true],
    ]);
    const { anyone, bearer, found } = await open({
      ...Object.fromEntries(own),
      "endpoints > resources > ticket > plural": "auth",
    });
    const [, ann] = await found(bearer((await anyone.create("/auth/signup", SIGNUP)).token));
    for (const path of ["accounts", "sessions", "keys", "tenants", "tokens", "invitations", "identities"])
      expect(await ann.create(`/${path}`, { text: path })).toMatchObject({ text: path });
    const { id } = await ann.create("/auth", { subject: "Fire" });
    expect(await succeed(ann.get(`/auth/${id}`))).toMatchObject({ subject: "Fire" });
    expect(await succeed(ann.get("/auth/me"))).toMatchObject({ email: ANN });
    expect(await ann.create("/auth/keys")).toHaveProperty("secret");
  });

  test("a base that names the tenant, and ids of another kind", async () => {
    const { anyone, bearer } = await open({
      "endpoints > base": "/v1/{tenant}",
      "service > records": { id: { field: "sid", kind: "uuid" } },
      "ALLOW > ticket.get": true,
    });
    const ann = bearer((await anyone.create("/v1/-/auth/signup", SIGNUP)).token);
    const { id } = await ann.create("/v1/-/auth/tenants", { name: "Acme" });
    const { author } = await ann.create(`/v1/${id}/tickets`, { subject: "Fire" });
    expect(await succeed(ann.get(`/v1/${id}/members/${author}`))).toMatchObject({ sid: author, email: ANN });
    expect((await ann.get("/v1/other/tickets")).status).toBe(403);
  });

  test("forms, other names and Unix times", async () => {
    const { anyone, bearer } = await open({
      "MEMBER > fields > born_at": { type: "timestamp" },
      "endpoints > request": { formats: ["form"], case: "pascal", names: { email: "Login" } },
      "endpoints > time": { input: "unix", output: "unix" },
    });
    const post = (caller, path, pairs) =>
      succeed(
        caller.post(path, new URLSearchParams(pairs).toString(), {
          "content-type": "application/x-www-form-urlencoded",
        }),
      );
    await post(anyone, "/auth/signup", { Login: ANN, Password: PASSWORD, BornAt: "86400" });
    const { token, expires_at } = await post(anyone, "/auth/login", { Login: ANN, Password: PASSWORD });
    expect(expires_at / (Date.now() / 1000 + 30 * 86_400)).toBeCloseTo(1);
    const ann = bearer(token);
    await post(ann, "/auth/tenants", { Name: "Acme" });
    const { id } = await succeed(ann.get("/auth/me"));
    expect(await succeed(ann.get(`/members/${id}`))).toMatchObject({ born_at: 86_400 });
    const key = await post(ann, "/auth/keys", { ExpiresAt: "4000000000" });
    expect(key.expires_at).toBe(4_000_000_000);
  });

  test("older versions, which may have other names", async () => {
    const differs = [
      { field: "member.name", named: "title" },
      { input: "$account.signup.name", named: "title" },
      { field: "$key.name", named: "label" },
    ];
    const { anyone, bearer, found } = await open({
      versions: { current: "2", header: "Version", older: { 1: { differs } } },
    });
    const older = { version: "1" };
    const { token } = await anyone.with(older).create("/auth/signup", { ...SIGNUP, title: "Ann" });
    const [, ann] = await found(bearer(token).with(older));
    const { id } = await succeed(ann.get("/auth/me"));
    const key = await ann.create("/auth/keys", { label: "CI" });
    expect(key.label).toBe("CI");
    expect(await succeed(bearer(key.secret).get(`/members/${id}`))).toMatchObject({ title: "Ann" });
    expect(await succeed(bearer(token).get(`/members/${id}`))).toMatchObject({ name: "Ann" });
  });

  test("their own header, cookie and length of password", async () => {
    const { anyone } = await open({
      "SCHEME > header": "X-Session",
      "SCHEME > cookie": { name: "__Host-desk", sameSite: "strict" },
      "SCHEME > password": { minLength: PASSWORD.length + 1 },
    });
    expectViolations(await anyone.post("/auth/signup", SIGNUP), "/password minLength");
    const { headers, body } = await anyone.post("/auth/signup", { ...SIGNUP, password: `${PASSWORD}!` });
    const [cookie, ...attributes] = headers.get("set-cookie")!.split("; ");
    expect(cookie).toBe(`__Host-desk=${body.token}`);
    expect(attributes).toEqual(expect.arrayContaining(["Path=/", "Secure", "SameSite=Strict"]));
    for (const sent of [{ cookie }, { "x-session": body.token }])
      expect(await succeed(anyone.get("/auth/me", sent))).toMatchObject({ email: ANN });
  });

  const SETTINGS = {
    "service > settings": Object.fromEntries(
      ["from", "pages", "issuer"].map((name) => [
        name,
        { type: "string", env: name.toUpperCase(), required: true },
      ]),
    ),
    "SCHEME > mail": { from: "=settings.from", pages: "=settings.pages" },
    "SCHEME > providers": { work: { issuer: "=settings.issuer", clientId: "desk" } },
  };
  // Nothing is asked of the issuer until someone logs in there.
  const env = { FROM: "desk@example.org", PAGES: "https://example.org/in", ISSUER: "http://127.0.0.1:1" };

  test("settings", async () => {
    const { anyone, takeMail } = await open(SETTINGS, { env });
    await anyone.create("/auth/signup", SIGNUP);
    expect(await takeMail(ANN, "https://example.org/in/verify?")).toMatchObject({ from: env.FROM });
  });

  test.each([
    [{ FROM: "desk" }, /FROM.*address/s],
    [{ PAGES: "https://example.org/?a" }, /PAGES.*without a query/s],
    [{ ISSUER: "ftp://127.0.0.1" }, /provider work.*https/s],
  ])("settings, and %j stops the start", async (wrong, cause) => {
    await expect(open(SETTINGS, { env: { ...env, ...wrong } })).rejects.toThrow(cause);
  });
});
