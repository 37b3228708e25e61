import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { expect, test } from "vitest";
import { diffSpecs } from "../../../src/index.js";
import { scratchFile } from "../../support/files.js";
import { ninefold, startServer } from "../../support/process.js";
import { receiver } from "../../support/receiver.js";
import { serve } from "../../support/service.js";

const spec = (schemes: string, more = "") => `ninefold: 1
resources: { note: {} }
auth:
  schemes: { ${schemes} }
  allow: { "*": true }
  ${more}`;
const now = () => Math.floor(Date.now() / 1000);
const bearer = async (token) => ({ authorization: `Bearer ${await token}` });
const status = async ({ anonymous }, token, more = {}) =>
  (await anonymous.get("/notes", { ...(await bearer(token)), ...more })).status;

/** An issuer on loopback that signs with ES256. `ending` follows the port in its name. */
async function issuer(ending = "") {
  const { publicKey, privateKey } = await generateKeyPair("ES256");
  const keys = [{ ...(await exportJWK(publicKey)), kid: "one" }];
  const { port } = await receiver(({ url: path }, response) => {
    const document = {
      issuer: iss,
      jwks_uri: `${url}/keys`,
      id_token_signing_alg_values_supported: ["ES256"],
    };
    return void response.end(JSON.stringify(path === "/keys" ? { keys } : document));
  });
  const url = `http://127.0.0.1:${port}`;
  const iss = url + ending;
  const sign = (changes = {}, key = privateKey, kid = "one") =>
    new SignJWT({ iss, aud: "notes", sub: "ada", exp: now() + 600, ...changes })
      .setProtectedHeader({ alg: "ES256", kid })
      .sign(key);
  const scheme = (more = "") =>
    `{ type: oidc, issuer: "${iss}", audience: notes, algorithms: [ES256], ${more} }`;
  return { url, sign, scheme };
}

test("tokens that are truly signed lock nobody out, whatever else is wrong with them", async () => {
  const { sign, scheme } = await issuer();
  const served = await serve(spec(`key: { type: apiKey }, people: ${scheme()}`));
  const stale = [{ exp: now() - 1 }, { aud: "other" }, { nbf: now() + 600 }, { sub: undefined }];
  for (let index = 0; index < 104; index++)
    expect(await status(served, sign({ jti: `${index}`, ...stale[index % 4] }))).toBe(401);
  expect(await status(served, sign())).toBe(200);
});

test("a forged token counts as a guess, and so does a wrong key beside a true token", async () => {
  const { sign, scheme } = await issuer();
  const schemes = `people: ${scheme()}, key: { type: apiKey, header: X-Key }`;
  const served = await serve(spec(schemes, "failures: { limit: 2, per: 1h }"));
  const forger = (await generateKeyPair("ES256")).privateKey;
  expect(await status(served, sign({ exp: now() - 1 }, forger))).toBe(401);
  expect(await status(served, sign({ exp: now() - 1 }), { "x-key": "sk_guess" })).toBe(401);
  expect(await status(served, sign())).toBe(429);
});

test("a key that has stopped working does not lock out its successor", async () => {
  const served = await serve(spec("key: { type: apiKey }", "failures: { limit: 2, per: 1h }"));
  const { keys } = served.service;
  const old = await keys.create({ tenant: "acme" });
  expect(await status(served, old.secret)).toBe(200);
  await keys.revoke(old.id);
  await expect.poll(() => status(served, old.secret)).toBe(401);
  for (let index = 0; index < 3; index++) expect(await status(served, old.secret)).toBe(401);
  expect(await status(served, (await keys.create({ tenant: "acme" })).secret)).toBe(200);
});

test.each(["client_id", "azp"])("the audience can be in the claim %s", async (claim) => {
  const { sign, scheme } = await issuer();
  const [plain, named] = [
    spec(`people: ${scheme()}`),
    spec(`people: ${scheme(`claims: { audience: ${claim} }`)}`),
  ];
  const token = sign({ aud: undefined, [claim]: "notes" });
  expect(await status(await serve(plain), token)).toBe(401);
  const served = await serve(named);
  expect(await status(served, token)).toBe(200);
  expect(await status(served, sign({ aud: "other", [claim]: ["other", "notes"] }))).toBe(200);
  for (const value of [undefined, "other", "notes other", [], { notes: true }]) {
    const { status: code, body } = await served.anonymous.get(
      "/notes",
      await bearer(sign({ [claim]: value })),
    );
    expect([code, body.detail]).toEqual([401, `The token's "${claim}" claim is missing or wrong.`]);
  }
  expect(diffSpecs({ text: plain, file: "a.yaml" }, { text: named, file: "a.yaml" }).changes).toMatchObject([
    { severity: "breaking" },
  ]);
  const { stdout } = await ninefold(["describe", scratchFile("service.yaml", named)]);
  expect(stdout).toContain(`in the claim \`${claim}\``);
});

test("the log says why a token was refused, without the token, and the caller learns nothing", async () => {
  const [slashed, elliptic] = [await issuer("/"), await issuer()];
  const schemes = `a: { type: oidc, issuer: "${slashed.url}", audience: notes },
    b: { type: oidc, issuer: "${elliptic.url}", audience: notes }`;
  const file = scratchFile("service.yaml", spec(schemes));
  const { url, stop } = await startServer(["serve", file, "--db", `${file}.db`]);
  const tokens = [await slashed.sign(), await elliptic.sign()];
  for (const token of [...tokens, ...tokens]) {
    const reply = await fetch(`${url}/notes`, { headers: await bearer(token) });
    expect([reply.status, ((await reply.json()) as any).detail]).toEqual([
      401,
      "These credentials are not valid.",
    ]);
  }
  const { stderr } = await stop();
  const lines = stderr
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const refusals = lines.filter(({ kind }) => kind === "credential");
  expect(refusals).toMatchObject([
    {
      level: "warn",
      scheme: "a",
      reason: expect.stringContaining(`"${slashed.url}/", not "${slashed.url}"`),
    },
    { scheme: "b", reason: expect.stringContaining(`"${slashed.url}/", not "${elliptic.url}"`) },
    { scheme: "b", reason: expect.stringMatching(/"ES256".*"algorithms".*RS256/) },
  ]);
  for (const part of tokens.flatMap((token) => token.split("."))) expect(stderr).not.toContain(part);
});

test("each cause has its reason, a token that is admitted has none, and made-up ones cannot flood the log", async () => {
  const [one, two] = [await issuer(), await issuer()];
  const served = await serve(spec(`one: ${one.scheme()}, two: ${two.scheme()}`));
  const reasons = () =>
    served.observed.flatMap((entry: any) => (entry.kind === "credential" ? entry.reason : []));
  expect(await status(served, two.sign())).toBe(200);
  for (const token of ["sk_not_a_token", two.sign({ exp: now() - 1 })])
    expect(await status(served, token)).toBe(401);
  expect(reasons()).toEqual([]);
  const forger = (await generateKeyPair("ES256")).privateKey;
  for (const token of [
    two.sign({}, forger),
    two.sign({}, forger, "new"),
    two.sign({ aud: undefined, azp: "notes" }),
  ])
    expect(await status(served, token)).toBe(401);
  expect(reasons()).toEqual([
    expect.stringContaining("signature"),
    expect.stringContaining('no key "new"'),
    expect.stringMatching(/"azp".*claims\.audience/),
  ]);
  for (let index = 0; index < 50; index++) await status(served, one.sign({ iss: `${index}\n`.repeat(500) }));
  expect(reasons().length).toBeLessThanOrEqual(20);
  expect(reasons().filter((reason) => reason.length > 400 || reason.includes("\n"))).toEqual([]);
});

test("a discovery document for another spelling of the issuer is named in the log", async () => {
  const { url, sign } = await issuer("/");
  const served = await serve(
    spec(`a: { type: oidc, issuer: "${url}", audience: notes, algorithms: [ES256] }`),
  );
  expect(await status(served, sign({ iss: url }))).toBe(503);
  expect(served.faults()).toEqual([expect.stringContaining(`the issuer "${url}/"`)]);
});

test("keys on loopback are fetched whatever proxy the environment names", async () => {
  const { sign, scheme } = await issuer();
  const proxy = await receiver();
  const env = { HTTPS_PROXY: `socks5://127.0.0.1:${proxy.port}` };
  expect(await status(await serve(spec(`people: ${scheme()}`), { env }), sign())).toBe(200);
  expect(proxy.requests).toEqual([]);
});
