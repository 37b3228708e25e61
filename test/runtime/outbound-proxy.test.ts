import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { expect, onTestFinished, test, vi } from "vitest";
import { client } from "../support/client.js";
import { scratch, scratchFile } from "../support/files.js";
import { forwardProxy } from "../support/forward-proxy.js";
import { startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";
import { serve, serveOpen } from "../support/service.js";

// The only names that resolve, so that no test asks a name server.
const names = vi.hoisted(() => new Map<string, string[]>());
vi.mock("node:dns/promises", () => ({
  lookup: async (host) => {
    const found = (host === "127.0.0.1" ? [host] : names.get(host))?.map((address) => ({
      address,
      family: 4,
    }));
    if (found === undefined) throw new Error(`getaddrinfo ENOTFOUND ${host}`);
    return found;
  },
}));

const events = (destinations = "") => `
resources: { note: {} }
events:
  types: { made: note.create }
  webhooks: { signature: none, retries: [], destinations: { ${destinations} } }`;

async function start(env, { destinations = "", webhookNetworks = ["127.0.0.1/32"] } = {}) {
  const { api } = await serveOpen(events(destinations), { env, webhookNetworks });
  return {
    subscribe: (url) => api.create("/webhooks", { url, events: ["*"] }),
    async send() {
      await api.create("/notes");
      const log = () => api.all("/deliveries");
      await expect.poll(async () => (await log()).some(({ status }) => status === "pending")).toBe(false);
      return (await log()).map(({ status, reason }) => reason ?? status);
    },
  };
}

test.each(["HTTP_PROXY", "http_proxy"])(
  "%s is asked for the address that the guard checked",
  async (name) => {
    const hooks = await receiver();
    const proxy = await forwardProxy(hooks.port);
    const { subscribe, send } = await start({ [name]: proxy.url.replace("http://", "me:p%40ss@") });
    await subscribe(`http://mixed.test:${hooks.port}/hook`);
    names.set("mixed.test", ["127.0.0.2", "127.0.0.1"]);
    onTestFinished(() => names.clear());
    expect(await send()).toEqual(["delivered"]);
    expect([proxy.tunnels, proxy.logins]).toEqual([
      [`127.0.0.1:${hooks.port}`],
      [`Basic ${btoa("me:p@ss")}`],
    ]);
    expect(hooks.requests[0]!.headers.host).toBe(`mixed.test:${hooks.port}`);
    expect(hooks.requests[0]!.headers["proxy-authorization"]).toBeUndefined();
  },
);

test("the proxy never hears of an address that is refused, or of a name that cannot be checked", async () => {
  const hooks = await receiver();
  const proxy = await forwardProxy(hooks.port);
  const at = (host) => `http://${host}:${hooks.port}/`;
  const { subscribe, send } = await start(
    { HTTP_PROXY: proxy.url, NO_PROXY: "direct.test" },
    {
      webhookNetworks: [],
      destinations: `a: { url: "${at("127.0.0.1")}" }, b: { url: "${at("own.test")}" }`,
    },
  );
  for (const host of ["turncoat.test", "direct.test", "unknown.test"]) await subscribe(at(host));
  for (const host of ["turncoat.test", "direct.test", "own.test"]) names.set(host, ["127.0.0.1"]);
  onTestFinished(() => names.clear());
  expect((await send()).toSorted((a, b) => a.localeCompare(b))).toEqual([
    "127.0.0.1 is not a public address",
    "direct.test is not a public address",
    "getaddrinfo ENOTFOUND unknown.test",
    "own.test is not a public address",
    "turncoat.test is not a public address",
  ]);
  expect([proxy.tunnels, hooks.requests]).toEqual([[], []]);
});

test("the proxy resolves the operator's own names, and every name once all addresses are allowed", async () => {
  const hooks = await receiver();
  const proxy = await forwardProxy(hooks.port);
  const env = { HTTP_PROXY: proxy.url, HOOK: `http://env.test:${hooks.port}/` };
  const own = await start(env, { destinations: "a: { url: { env: HOOK } }" });
  expect(await own.send()).toEqual(["delivered"]);
  const open = await start(env, { webhookNetworks: ["0.0.0.0/0", "::/0"] });
  await open.subscribe(`http://any.test:${hooks.port}/`);
  expect(await open.send()).toEqual(["delivered"]);
  expect(proxy.tunnels).toEqual([`env.test:${hooks.port}`, `any.test:${hooks.port}`]);
});

test("NO_PROXY goes direct, and so does http where only HTTPS_PROXY is set", async () => {
  const hooks = await receiver();
  const proxy = await forwardProxy();
  for (const env of [
    { HTTP_PROXY: proxy.url, NO_PROXY: "other.test, 127.0.0.1" },
    { HTTPS_PROXY: proxy.url },
  ]) {
    const { subscribe, send } = await start(env);
    await subscribe(hooks.url);
    expect(await send()).toEqual(["delivered"]);
  }
  expect(proxy.tunnels).toEqual([]);
});

test("a proxy that refuses, or that is of another kind, fails the attempt and is not bypassed", async () => {
  const hooks = await receiver();
  const { url } = await forwardProxy();
  for (const [HTTP_PROXY, reason] of [
    [url, /403/],
    [url.replace("http://", "socks5://me:hunter2@"), /^HTTP_PROXY must look like(?!.*hunter2)/],
  ] as const) {
    const { subscribe, send } = await start({ HTTP_PROXY });
    await subscribe(hooks.url);
    expect(await send()).toEqual([expect.stringMatching(reason)]);
  }
  expect(hooks.requests).toEqual([]);
});

test("NO_PROXY=* turns off even a proxy that cannot be used", async () => {
  const hooks = await receiver();
  const { subscribe, send } = await start({ HTTP_PROXY: "socks5://127.0.0.1:1", NO_PROXY: "*" });
  await subscribe(hooks.url);
  await send();
  expect(hooks.requests).toHaveLength(1);
});

test("the log says that it was the proxy that kept an issuer's keys away", async () => {
  const proxy = await forwardProxy();
  const iss = proxy.url.replace("http:", "https:");
  const { anonymous, faults } = await serve(
    `ninefold: 1
resources: { note: {} }
auth: { schemes: { people: { type: oidc, issuer: "${iss}", audience: notes, algorithms: [ES256] } } }`,
    { env: { HTTPS_PROXY: proxy.url } },
  );
  const { privateKey } = await generateKeyPair("ES256");
  const token = await new SignJWT({ iss }).setProtectedHeader({ alg: "ES256" }).sign(privateKey);
  expect((await anonymous.get("/notes", { authorization: `Bearer ${token}` })).status).toBe(503);
  expect(faults()).toEqual([expect.stringMatching(/proxy.*403/i)]);
});

test.skipIf(spawnSync("openssl", ["version"]).error)(
  "serve sends webhooks and fetches an issuer's keys through HTTPS_PROXY, and checks the certificate's name",
  async () => {
    const folder = scratch();
    const [key, cert] = [join(folder, "key.pem"), join(folder, "cert.pem")];
    const request =
      "req -x509 -newkey ed25519 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost";
    execFileSync("openssl", [...request.split(" "), "-keyout", key, "-out", cert], { stdio: "ignore" });
    const { publicKey, privateKey } = await generateKeyPair("ES256");
    const keys = [await exportJWK(publicKey)];
    const paths: string[] = [];
    const server = createServer(
      { key: readFileSync(key), cert: readFileSync(cert) },
      ({ url = "" }, response) => {
        paths.push(url);
        response
          .setHeader("connection", "close")
          .end(JSON.stringify({ issuer: iss, jwks_uri: `${iss}/keys`, keys }));
      },
    );
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close());
    const { port } = server.address() as any;
    const iss = `https://localhost:${port}`;
    const proxy = await forwardProxy(port);
    const spec = scratchFile(
      "service.yaml",
      `ninefold: 1
auth:
  schemes: { people: { type: oidc, issuer: "${iss}", audience: notes, algorithms: [ES256] } }
  allow: { "*": true, $webhook.*: true, $delivery.*: true }${events()}`,
    );
    const { url } = await startServer(
      ["serve", spec, "--db", `${spec}.db`, "--allow-webhook-net", "127.0.0.1"],
      {
        env: {
          HTTPS_PROXY: proxy.url,
          https_proxy: "",
          NO_PROXY: "",
          no_proxy: "",
          NODE_EXTRA_CA_CERTS: cert,
        },
      },
    );
    const token = await new SignJWT({ iss, aud: "notes", sub: "ada" })
      .setExpirationTime("10m")
      .setProtectedHeader({ alg: "ES256" })
      .sign(privateKey);
    const api = client(url).with({ authorization: `Bearer ${token}` });
    for (const hook of [`${iss}/hook`, `https://127.0.0.1:${port}/misnamed`])
      await api.create("/webhooks", { url: hook, events: ["*"] });
    await api.create("/notes");
    await expect
      .poll(async () => (await api.all("/deliveries")).map(({ status }) => status).join())
      .toMatch(/^(delivered,failed|failed,delivered)$/);
    expect(paths).toEqual(["/.well-known/openid-configuration", "/keys", "/hook"]);
    expect(proxy.tunnels).toEqual(
      ["localhost", "localhost", "127.0.0.1", "127.0.0.1"].map((host) => `${host}:${port}`),
    );
  },
);
