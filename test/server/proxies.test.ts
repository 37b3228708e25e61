import { join } from "node:path";
import { get } from "node:http";
import Fastify from "fastify";
import { describe, expect, onTestFinished, test } from "vitest";
import { fastifyPlugin, listen } from "../../src/index.js";
import { useBrowser } from "../support/browser.js";
import { client } from "../support/client.js";
import { scratch, scratchFile } from "../support/files.js";
import { useNginx } from "../support/nginx.js";
import { freePort } from "../support/ports.js";
import { startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";
import { serve, serveOpen } from "../support/service.js";

const NOTES = "resources:\n  note: { fields: { text: { type: string } } }\n";

async function behindProxy(handle, options = {}) {
  const server = await listen(handle, { trustProxy: ["127.0.0.1", "10.0.0.0/8"], ...options });
  onTestFinished(() => server.close());
  return (forwarded, headers = {}) =>
    client(server.url).get("/notes", { "x-forwarded-for": forwarded, ...headers });
}

describe.each([
  ["IPv4", ["203.0.113.7:50001", "203.0.113.7:50002", "::ffff:203.0.113.7"], "203.0.113.8:50001"],
  ["IPv6", ["[2001:db8::1]:50001", "[2001:DB8:0::1]", "2001:db8::1:50003"], "[2001:db8:1::1]:50001"],
  [
    "a chain of proxies",
    ["203.0.113.7:1, 10.0.0.1:2", "198.51.100.1, 203.0.113.7:3,10.0.0.2:4", "203.0.113.7"],
    "203.0.113.8:1, 10.0.0.1:2",
  ],
])("a forwarded address with a port, for %s,", (_, same, other) => {
  test("counts as one in rate limits", async () => {
    const { service } = await serveOpen(
      `${NOTES}limits: { rate: { each: { requests: 2, per: 1h, by: address } } }`,
    );
    const from = await behindProxy(service.handle);
    const statuses: number[] = [];
    for (const address of [...same, other]) statuses.push((await from(address)).status);
    expect(statuses).toEqual([200, 200, 429, 200]);
  });

  test("counts as one for wrong credentials", async () => {
    const { service } = await serve(`ninefold: 1\n${NOTES}auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true }
  failures: { limit: 2, per: 1h }`);
    const from = await behindProxy(service.handle);
    const statuses: number[] = [];
    for (const address of [...same, other])
      statuses.push((await from(address, { authorization: "Bearer wrong" })).status);
    expect(statuses).toEqual([401, 401, 429, 401]);
  });
});

test("wrong credentials count for the whole of an IPv6 /64", async () => {
  const { service } = await serve(`ninefold: 1\n${NOTES}auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true }
  failures: { limit: 2, per: 1h }`);
  const from = await behindProxy(service.handle);
  const statuses: number[] = [];
  for (const address of ["2001:db8::1", "2001:db8:0:0:1:2:3:4", "2001:db8::ffff:0:0:9", "2001:db8:0:1::1"])
    statuses.push((await from(address, { authorization: "Bearer wrong" })).status);
  expect(statuses).toEqual([401, 401, 429, 401]);
});

test("a rate limit by address counts the whole of an IPv6 /64", async () => {
  const { service } = await serveOpen(
    `${NOTES}limits: { rate: { each: { requests: 1, per: 1h, by: address } } }`,
  );
  const from = await behindProxy(service.handle);
  const statuses: number[] = [];
  for (const address of ["2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"])
    statuses.push((await from(address)).status);
  expect(statuses).toEqual([200, 429, 200]);
});

test("a mounted service takes the port off too, and names its prefix in its OpenAPI document", async () => {
  const { service } = await serveOpen(
    `${NOTES}limits: { rate: { each: { requests: 1, per: 1h, by: address } } }`,
  );
  const app = Fastify({ trustProxy: ["127.0.0.1"] }).register(fastifyPlugin(service), { prefix: "/api" });
  onTestFinished(() => app.close());
  const api = client(`${await app.listen({ host: "127.0.0.1", port: 0 })}/api`);
  expect((await api.get("/notes", { "x-forwarded-for": "203.0.113.7:1" })).status).toBe(200);
  expect((await api.get("/notes", { "x-forwarded-for": "203.0.113.7:2" })).status).toBe(429);
  expect((await api.get("/_openapi.json")).body.servers).toEqual([{ url: "/api" }]);
});

test.each([
  [[], "timeout=620"],
  [["--keep-alive", "20m"], "timeout=1200"],
  [["--keep-alive", "5s", "--trust-proxy", "127.0.0.1"], "timeout=5"],
])("with the flags %j, an idle connection is kept for %s", async (flags, expected) => {
  const spec = scratchFile("service.yaml", `ninefold: 1\nauth: none\n${NOTES}`);
  const { url } = await startServer(["serve", spec, "--db", join(scratch(), "data.db"), ...flags]);
  const response: any = await new Promise((resolve) => get(`${url}/notes`, resolve));
  response.destroy();
  expect(response.headers["keep-alive"]).toBe(expected);
});

test.each(["https://a.example/x?y", "https://a.example/#x", "https://u:p@a.example", "https://a.example//x"])(
  "the public URL %s is refused",
  async (publicUrl) => {
    await expect(listen(async () => ({ status: 200, headers: {} }), { publicUrl })).rejects.toThrow(
      "a scheme and a host",
    );
  },
);

describe("behind a proxy that strips a prefix", () => {
  const nginx = useNginx();
  const browse = useBrowser();
  const token = "0123456789abcdef".repeat(2);

  async function start(absolute = false) {
    const spec = `ninefold: 1
auth: none
resources:
  note:
    fields:
      text: { type: string }
      url: { type: string, computed: "=request.origin + '/v1/notes/' + self.id" }
endpoints:
  base: /v1
  list: { links: { absolute: ${absolute} } }
  replies: { list: { headers: { Link: =page.link }, body: { data: =items, next: =page.next } } }
events: { types: { note.created: note.create } }
`;
    const port = await freePort();
    const root = `http://127.0.0.1:${port}/shop/eu`;
    const flags = ["--public-url", `${root}/`, "--console-token", token, "--allow-webhook-net", "127.0.0.1"];
    const db = join(scratch(), "data.db");
    const { url } = await startServer(["serve", scratchFile("service.yaml", spec), "--db", db, ...flags]);
    await nginx(`location /shop/eu/ { proxy_pass ${url}/; } location / { return 404; }`, { port });
    return { root, direct: url, api: client(root) };
  }

  test.each([false, true])("every link leads back through it (absolute: %s)", async (absolute) => {
    const { root, api } = await start(absolute);
    const follow = async (link) => (await fetch(new URL(link, root))).json() as any;
    const hooks = await receiver();
    await api.create("/v1/webhooks", { url: hooks.url, events: ["*"] });
    const post = () => api.post("/v1/notes", { text: "first" }, { "idempotency-key": "k" });
    const { body: note, headers } = await post();
    expect(headers.get("location")).toBe(`/shop/eu/v1/notes/${note.id}`);
    expect((await post()).headers.get("location")).toBe(headers.get("location"));
    expect(note.url).toBe(`${root}/v1/notes/${note.id}`);
    await expect.poll(() => hooks.events()[0]?.data.url).toBe(note.url);

    await api.create("/v1/notes", { text: "second" });
    const page = await api.get("/v1/notes?limit=1&sort=created_at");
    expect((await follow(page.body.next)).data).toMatchObject([{ text: "second" }]);
    expect(page.headers.get("link")).toBe(`<${page.body.next}>; rel="next"`);

    const { servers, paths } = (await api.get("/_openapi.json")).body;
    expect(paths).toHaveProperty(["/v1/notes"]);
    expect((await follow(`${servers[0].url}/v1/notes`)).data).toHaveLength(2);
  });

  test("the console works through it, and on the node's own address", async () => {
    const { root, direct, api } = await start();
    await api.create("/v1/notes", { text: "seen in the console" });
    for (const [url, slash] of [
      [root, ""],
      [root, "/"],
      [direct, ""],
    ]) {
      const { page, fill, open, expectText } = await browse(url);
      if (slash) await page.goto(`${url}/_console/`);
      await fill("Token", token);
      await page.keyboard.press("Enter");
      await open("Notes");
      await expectText("seen in the console");
      await open("API");
      const document = page.locator('a[href$="_openapi.json"]');
      expect(await document.evaluate((link: any) => link.href)).toBe(`${url}/_openapi.json`);
    }
  });
});
