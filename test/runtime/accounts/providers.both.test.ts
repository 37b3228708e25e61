import { Secret, TOTP } from "otpauth";
import { expect, test } from "vitest";
import { desk, expectSoon, idOf, PASSWORD, serveAccounts, succeed } from "../../support/accounts.js";
import { expectError, expectViolations } from "../../support/client.js";
import { runSql } from "../../support/database.js";
import { listenOnLoopback, startProvider } from "../../support/provider.js";
import { serve } from "../../support/service.js";

const ANN = "ann@example.com";
const PAGE = "https://app.example.com/auth/login";
const providers = (issuer, more = "") =>
  `providers: { work: { issuer: "${issuer}", clientId: desk, clientSecret: { env: SECRET }, ${more} } },`;

async function openWithProvider({ scheme = "", allow = "", more = "", edit = (spec) => spec } = {}) {
  const people = {
    ann: { email: "Ann@example.com", email_verified: true, name: "Ann" },
    liar: { email: ANN, email_verified: false },
    quiet: { email: "quiet@example.com", name: "x".repeat(51) },
  };
  const { issuer, open } = await startProvider(people);
  const served = await serveAccounts(edit(desk({ scheme: providers(issuer, more) + scheme, allow })), {
    env: { SECRET: "a secret" },
  });
  const [{ url }] = served.nodes;
  open([`${url}/auth/providers/work/callback`]);

  /** Follows redirects with a browser's cookies, until an address starts with `end`. */
  async function visit(
    who,
    { query = "", end = PAGE, start = `${url}/auth/providers/work${query}`, jar = new Map() } = {},
  ) {
    let next = start;
    while (!next.startsWith(end)) {
      const target = next.includes("/interaction/") ? `${next}?who=${who}` : next;
      const reply = await fetch(target, {
        redirect: "manual",
        headers: { cookie: [...jar.values()].join("; ") },
      });
      expect(reply.status, await reply.text()).toBe(303);
      for (const [pair] of reply.headers.getSetCookie().map((line) => line.split(";")))
        jar.set(pair.split("=")[0], pair);
      next = new URL(reply.headers.get("location")!, next).href;
    }
    return { ...Object.fromEntries(new URL(next).searchParams), next, jar } as any;
  }
  const enter = async (who) =>
    served.bearer((await served.anyone.create("/auth/redeem", { token: (await visit(who)).token })).token);
  return { ...served, url, people, visit, enter };
}

test("a provider's person gets an account, and keeps it under another address", async () => {
  const { enter, found, people } = await openWithProvider();
  const ann = await enter("ann");
  await found(ann);
  const id = await idOf(ann);
  expect((await ann.get(`/members/${id}`)).body).toMatchObject({ name: "Ann", email: "Ann@example.com" });
  people.ann.email = "other@example.com";
  expect(await idOf(await enter("ann"))).toBe(id);
  expect(await ann.all("/auth/identities")).toMatchObject([{ provider: "work", email: "Ann@example.com" }]);
  await succeed(ann.delete(`/auth/identities/${(await ann.all("/auth/identities"))[0].id}`));
  expect(await idOf(await enter("ann"))).not.toBe(id);
});

test.each([
  ["", "openid email profile"],
  ["scopes: [email, phone]", "openid email phone"],
])("with { %s }, the provider is asked for %s", async (more, scope) => {
  const { url } = await openWithProvider({ more });
  const { headers } = await fetch(`${url}/auth/providers/work`, { redirect: "manual" });
  expect(new URL(headers.get("location")!).searchParams.get("scope")).toBe(scope);
});

test("only an address that the provider has verified is linked, and a second factor is still asked for", async () => {
  const { anyone, person, visit, enter, clock } = await openWithProvider({ scheme: "totp: true" });
  const ann = await person(ANN);
  for (const who of ["liar", "quiet"]) expect((await visit(who)).next).toBe(`${PAGE}?error=email_unverified`);
  expect(await idOf(await enter("ann"))).toBe(await idOf(ann));
  const { secret } = await ann.create("/auth/totp", { password: PASSWORD });
  await succeed(
    ann.post("/auth/totp/confirm", {
      otp: new TOTP({ secret: Secret.fromBase32(secret) }).generate({ timestamp: clock.now() }),
    }),
  );
  expectError(await anyone.post("/auth/redeem", { token: (await visit("ann")).token }), 401, "otp_required");
});

test("trustEmail takes silence for a yes, and the rule of sign-up holds", async () => {
  const allow = `$account.signup: "=input.email.startsWith('q')",`;
  const { visit, enter, found } = await openWithProvider({ more: "trustEmail: true", allow });
  expect([(await visit("liar")).error, (await visit("ann")).error]).toEqual([
    "email_unverified",
    "signup_refused",
  ]);
  await found(await enter("quiet"));
});

test("a newcomer whose claims make no profile ends at the login page, and nothing is kept", async () => {
  const { visit, db } = await openWithProvider({
    scheme: "tenant: acme",
    more: "trustEmail: true",
    edit: (spec) => spec.replace("$tenant.create: true,", "").replace("maxLength: 50", "$&, required: true"),
  });
  expect(await visit("quiet")).toMatchObject({ error: "signup_refused" });
  expect(await runSql(db, "SELECT id FROM nf_account")).toEqual([]);
});

test("whoever registered the address loses it when its owner comes by a provider", async () => {
  const { anyone, bearer, enter } = await openWithProvider({ scheme: "verify: optional" });
  const stranger = bearer((await anyone.create("/auth/signup", { email: ANN, password: PASSWORD })).token);
  await enter("ann");
  await expectSoon(stranger, "/auth/sessions", 401);
  expect((await anyone.post("/auth/login", { email: ANN, password: PASSWORD })).status).toBe(401);
});

test("a login counts once, in the browser that began it, and returns only to the pages' origin", async () => {
  const { anyone, visit, url } = await openWithProvider();
  const { next: start, jar } = await visit("ann", {
    query: "?return_to=/inbox?a=1",
    end: `${url}/auth/providers/work/callback`,
  });
  expect((await visit("ann", { start })).next).toBe(`${PAGE}?error=invalid_state`);
  expect(await visit("ann", { start, jar: new Map(jar) })).toMatchObject({
    token: expect.any(String),
    return_to: "https://app.example.com/inbox?a=1",
  });
  expect((await visit("ann", { start, jar })).error).toBe("invalid_state");
  expect((await visit("nobody")).error).toBe("access_denied");
  for (const target of [
    "/\\example.org",
    "//example.org",
    "https://app.example.com.example.org",
    "javascript:1",
    "blob:https://app.example.com/1",
  ])
    expectViolations(
      await anyone.get(`/auth/providers/work?return_to=${encodeURIComponent(target)}`),
      "/return_to format",
    );
  expect((await anyone.get("/auth/providers/other")).status).toBeGreaterThanOrEqual(404);
});

test("a provider that fails is logged, and one without its secret stops the start", async () => {
  const issuer = await listenOnLoopback((_, response) =>
    response.setHeader("content-type", "application/json").end(" ".repeat(2 << 20)),
  );
  const [spec, sendEmail] = [desk({ scheme: providers(issuer) }), () => {}];
  await expect(serve(spec, { sendEmail })).rejects.toThrow("needs the environment variable SECRET");
  const { url, faults } = await serve(spec, { sendEmail, env: { SECRET: "s" } });
  const reply = await fetch(`${url}/auth/providers/work`, { redirect: "manual" });
  expect([reply.headers.get("location"), faults().length]).toEqual([`${PAGE}?error=provider_failed`, 1]);
});
