import { exportJWK, exportSPKI, generateKeyPair, SignJWT, UnsecuredJWT } from "jose";
import { expect, test } from "vitest";
import { expectError } from "../../support/client.js";
import { scratchFile } from "../../support/files.js";
import { mistakesOf } from "../../support/mistakes.js";
import { startServer } from "../../support/process.js";
import { receiver } from "../../support/receiver.js";
import { serve } from "../../support/service.js";

const SECRET = "a secret of more than thirty-two bytes";
const env = { SECRET };
const spec = (scheme: string, others = "") => `ninefold: 1
resources:
  note:
    fields:
      caller: { type: json, readOnly: true, default: =caller }
auth:
  schemes: { people: { audience: notes, ${scheme} }, ${others} }
  roles: [editor, admin]
  allow: { "*": true }
`;
const SHARED = "type: jwt, issuer: app, secret: { env: SECRET }";

const now = () => Math.floor(Date.now() / 1000);
const claims = (changes = {}) => ({ iss: "app", aud: "notes", sub: "ada", exp: now() + 600, ...changes });
const sign = (changes = {}, key: any = Buffer.from(SECRET), header = {}) =>
  new SignJWT(claims(changes)).setProtectedHeader({ alg: "HS256", ...header }).sign(key);
const post = async ({ anonymous }, token) =>
  anonymous.post("/notes", {}, { authorization: `Bearer ${await token}` });

test("only a sound token is admitted", async () => {
  const served = await serve(spec(`${SHARED}, tenant: acme`), { env });
  expect((await post(served, sign())).body.caller).toMatchObject({ id: "ada", tenant: "acme", roles: [] });
  const wrong = {
    expired: sign({ exp: now() - 1 }),
    endless: sign({ exp: undefined }),
    early: sign({ nbf: now() + 600 }),
    forged: sign({}, Buffer.from(`not ${SECRET}`)),
    unsigned: new UnsecuredJWT(claims()).encode(),
    algorithm: sign({}, undefined, { alg: "HS384" }),
    issuer: sign({ iss: "other" }),
    audience: sign({ aud: "other" }),
    nobody: sign({ sub: undefined }),
    system: sign({ sub: "$system" }),
    unstorable: sign({ sub: "a\0" }),
    garbage: "a.b.c",
  };
  for (const [name, token] of Object.entries(wrong))
    expect((await post(served, token)).status, name).toBe(401);
  expect(served.faults()).toEqual([]);
});

test("claims name the subject, tenant and roles, beside another scheme", async () => {
  const mapping = 'claims: { subject: uid, tenant: "https://x.test/org", roles: realm.roles }, leeway: 5m';
  const served = await serve(spec(`${SHARED}, ${mapping}`, "key: { type: apiKey }"), { env });
  const facts = {
    uid: 7,
    "https://x.test/org": "acme",
    realm: { roles: ["editor", "other"] },
    exp: now() - 60,
  };
  const { caller } = (await post(served, sign(facts))).body;
  expect(caller).toMatchObject({ id: "7", tenant: "acme", roles: ["editor"], claims: facts });
  expectError(await post(served, sign({ uid: 7 })), 401, "unauthenticated");
  const { secret } = await served.service.keys.create({ tenant: "acme", subject: "robot" });
  expect((await post(served, secret)).body.caller.id).toBe("robot");
});

test("a public key verifies, and cannot be used as a shared secret", async () => {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const PEM = await exportSPKI(publicKey);
  const scheme = "type: jwt, issuer: app, publicKey: { env: PEM }";
  const served = await serve(spec(`${scheme}, algorithms: [ES256]`), { env: { PEM } });
  expect((await post(served, sign({}, privateKey, { alg: "ES256" }))).status).toBe(201);
  expect((await post(served, sign({}, Buffer.from(PEM)))).status).toBe(401);
  await expect(serve(spec(scheme), { env: { PEM } })).rejects.toThrow("cannot verify RS256");
});

test.each(["oidc", "jwt"])("%s keys rotate, and an issuer that is down gives 503", async (type) => {
  const published = { up: false, keys: [] as object[] };
  const { port } = await receiver(({ url }, response) => {
    if (!published.up) return 502;
    const document = url === "/keys" ? { keys: published.keys } : { issuer: iss, jwks_uri: `${iss}/keys` };
    response.end(JSON.stringify(document));
    return undefined;
  });
  const iss = `http://127.0.0.1:${port}`;
  const publish = async (kid) => {
    const { publicKey, privateKey } = await generateKeyPair("ES256");
    published.keys = [{ ...(await exportJWK(publicKey)), kid }];
    return sign({ iss }, privateKey, { alg: "ES256", kid });
  };
  const source = type === "jwt" ? `, jwks: "${iss}/keys"` : "";
  const served = await serve(spec(`type: ${type}, issuer: "${iss}", algorithms: [ES256]${source}`));
  const status = (token) => async () => (await post(served, token)).status;
  const first = await publish("first");
  expectError(await post(served, first), 503, "unavailable");
  expect(await status(sign())()).toBe(401);
  published.up = true;
  await expect.poll(status(first), { interval: 200 }).toBe(201);
  const second = await publish("second");
  published.up = false;
  await expect.poll(status(second), { interval: 200 }).toBe(503);
  expect(await status(first)()).toBe(201);
  published.up = true;
  await expect.poll(status(second), { interval: 200 }).toBe(201);
  expect(await status(first)()).toBe(401);
});

test("settings that would be unsafe are refused", async () => {
  await expect(serve(spec(SHARED))).rejects.toThrow("variable SECRET, which is not set");
  await expect(serve(spec(SHARED), { env: { SECRET: "short" } })).rejects.toThrow("at least 32 bytes");
  const cases = {
    "type: jwt, issuer: app": "needs one of",
    "type: jwt, secret: { env: A }": '"issuer" is missing',
    "type: oidc, issuer: http://login.example.com": "must be an https URL",
    "type: oidc, issuer: https://login.example.com, algorithms: [HS256]": 'needs "secret"',
    [`${SHARED}, algorithms: [HS256, none]`]: "must be one of",
  };
  for (const [scheme, message] of Object.entries(cases))
    expect(mistakesOf(spec(scheme))[0]).toContain(message);
});

test("dev prints a key that works although the token secret is unset", async () => {
  const { url, output } = await startServer(["dev", scratchFile("service.yaml", spec(SHARED))], {
    env: { SECRET: "" },
  });
  await expect.poll(() => output.stdout).toContain("SECRET is not set");
  const authorization = /Authorization: ([^']+)/.exec(output.stdout)?.[1] ?? "";
  expect((await fetch(`${url}/notes`, { headers: { authorization } })).status).toBe(200);
  expect((await fetch(`${url}/notes`)).status).toBe(401);
});
