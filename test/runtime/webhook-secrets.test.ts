import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { scratchFile } from "../support/files.js";
import { startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";
import { serve, serveOpen } from "../support/service.js";

const signaturesOf = ({ headers }) => headers["webhook-signature"].split(" ");
const signedWith = (key, { headers, body }) =>
  `v1,${createHmac("sha256", key).update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${body}`).digest("base64")}`;
const verifyAsText = (secret, { body, headers }) =>
  new Webhook(Buffer.from(secret), { format: "raw" }).verify(body, headers);

async function deliver(env, { settings = "", status = 200 } = {}) {
  const hooks = await receiver(() => status);
  const said: string[] = [];
  const { api } = await serveOpen(
    `resources: { note: {} }
events:
  types: { made: note.create }
  webhooks: { destinations: { main: { url: "${hooks.url}", secret: { env: KEY } } }, ${settings} }`,
    { env, report: (line) => said.push(line) },
  );
  await api.create("/notes");
  await expect.poll(async () => (await api.all("/deliveries"))[0].attempts.length).toBe(1);
  const warnings = said.filter((line) => line.includes("KEY"));
  return { request: hooks.requests[0]!, warnings, delivery: (await api.all("/deliveries"))[0] };
}

test("a base64 secret gives one signature and no warning", async () => {
  const KEY = `whsec_${btoa("thirty-two bytes, give or take")}`;
  const { request, warnings, delivery } = await deliver({ KEY }, { status: 401 });
  expect(new Webhook(KEY).verify(request.body, request.headers)).toMatchObject({ type: "made" });
  expect([signaturesOf(request).length, warnings, delivery.reason]).toEqual([1, [], "answered 401"]);
});

test.each(["correct horse, battery!", "whsec_url-safe_text", "pässwörd-pässwörd", "unpadded00"])(
  "the secret %j verifies as text, and still for a receiver that decodes it leniently",
  async (KEY) => {
    const { request, warnings, delivery } = await deliver({ KEY }, { status: 401 });
    expect(verifyAsText(KEY, request)).toMatchObject({ type: "made" });
    expect(signaturesOf(request)[0]).toBe(
      signedWith(Buffer.from(KEY.replace("whsec_", ""), "base64"), request),
    );
    expect(warnings).toEqual([expect.stringContaining("is not base64")]);
    expect(delivery.reason).toMatch(/^answered 401.*not base64/);
    expect(warnings.join() + delivery.reason).not.toContain(KEY);
  },
);

test.each(["x=a long secret", "!!!", "whsec_"])(
  "the secret %j never signs with an empty key",
  async (KEY) => {
    const { request } = await deliver({ KEY });
    expect(signaturesOf(request)).toEqual([signedWith(KEY, request)]);
  },
);

test("both secrets of a rotation verify as text", async () => {
  const { request, warnings } = await deliver({ KEY: "x=new", KEY_PREVIOUS: "the old one!" });
  for (const secret of ["x=new", "the old one!"]) expect(verifyAsText(secret, request)).toBeDefined();
  expect(signaturesOf(request)[0]).toBe(signedWith("x=new", request));
  expect(warnings).toHaveLength(2);
});

test.each([
  ["decode: hex", "00FF", Buffer.from([0, 255]), 0],
  ["decode: hex", "00ffzz", Buffer.from([0, 255]), 1],
  ["decode: hex", "no digits", "no digits", 1],
  ["strip: k_", "k_", "k_", 1],
])("with %s, the one signature for %j has a key", async (key, KEY, expected, warned) => {
  const settings = `signature: { text: =body, key: { ${key} } }, headers: { s: =signature }`;
  const { request, warnings } = await deliver({ KEY }, { settings });
  expect(request.headers.s).toBe(createHmac("sha256", expected).update(request.body).digest("hex"));
  expect(warnings).toHaveLength(warned);
});

test("an API key, and a secret that a subscriber picked, verify as text", async () => {
  const [named, subscribed] = [await receiver(), await receiver()];
  const { service, anonymous } = await serve(`ninefold: 1
resources:
  note: {}
  hook: { fields: { url: { type: string, format: webhook-url }, secret: { type: string, writeOnly: true } } }
auth: { schemes: { key: { type: apiKey, recoverable: true } }, allow: { "*": true } }
events:
  types: { made: note.create }
  webhooks:
    subscriptions: { resource: hook, url: url, secret: secret }
    destinations: { callback: { url: "${named.url}", secret: { apiKey: true } } }`);
  const { secret } = await service.keys.create({ tenant: "acme", subject: "ada" });
  const api = anonymous.with({ authorization: `Bearer ${secret}` });
  await api.create("/hooks", { url: subscribed.url, secret: "x=mine" });
  await api.create("/notes");
  await expect.poll(() => [named.requests.length, subscribed.requests.length]).toEqual([1, 1]);
  const [callback, hook] = [named.requests[0]!, subscribed.requests[0]!];
  expect(new Webhook(secret, { format: "raw" }).verify(callback.body, callback.headers)).toBeDefined();
  expect(new Webhook(btoa(secret)).verify(callback.body, callback.headers)).toBeDefined();
  expect(signaturesOf(callback)).toContain(signedWith(Buffer.from(secret, "base64"), callback));
  expect(signaturesOf(hook)).toEqual([signedWith("x=mine", hook)]);
});

test("a log that shows only warnings says that a secret is not base64", async () => {
  const file = scratchFile(
    "service.yaml",
    `ninefold: 1
auth: none
resources: { note: {} }
events:
  types: { made: note.create }
  webhooks: { destinations: { main: { url: "${(await receiver()).url}", secret: { env: KEY } } } }`,
  );
  const env = { KEY: "x=a long secret" };
  const { stop } = await startServer(["serve", file, "--db", `${file}.db`, "--log-level", "warn"], { env });
  const { stderr } = await stop();
  expect(stderr).toMatch(/"level":"warn".*KEY is not base64/);
  expect(stderr).not.toContain(env.KEY);
});

test("an API key with the prefix whsec_ verifies as it is", async () => {
  const hooks = await receiver();
  const { service, anonymous } = await serve(`ninefold: 1
resources: { note: {} }
auth: { schemes: { key: { type: apiKey, recoverable: true, prefix: whsec_ } }, allow: { "*": true } }
events:
  types: { made: note.create }
  webhooks: { destinations: { callback: { url: "${hooks.url}", secret: { apiKey: true } } } }`);
  const { secret } = await service.keys.create({ tenant: "acme" });
  await anonymous.with({ authorization: `Bearer ${secret}` }).create("/notes");
  await expect.poll(() => hooks.requests.length).toBe(1);
  const request = hooks.requests[0]!;
  expect(new Webhook(secret).verify(request.body, request.headers)).toMatchObject({ type: "made" });
  expect(signaturesOf(request)).toHaveLength(1);
});
