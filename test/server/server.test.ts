import { once } from "node:events";
import { connect } from "node:net";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test } from "vitest";
import { listen } from "../../src/index.js";
import { client } from "../support/client.js";
import { serveOpen } from "../support/service.js";

const NOTES = "resources:\n  note:\n    fields:\n      text: { type: string }\n";
const OK = { status: 200, headers: {} };

async function open(url, text = "") {
  const socket = connect(Number(new URL(url).port), "127.0.0.1");
  onTestFinished(() => void socket.destroy());
  await once(socket, "connect");
  let heard = "";
  socket.on("data", (chunk) => (heard += chunk)).on("error", () => undefined);
  socket.write(text);
  return {
    socket,
    heard: () => heard,
    closed: new Promise((resolve) => socket.on("close", () => resolve(heard))),
  };
}

function latch() {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  return { release, released };
}

const get = (path) => `GET ${path} HTTP/1.1\r\nhost: here\r\n\r\n`;

test("a stop finishes requests and long replies, and waits for no event stream or idle connection", async () => {
  const { release, released } = latch();
  const streams: PassThrough[] = [];
  const size = 30_000_000;
  let arrived = 0;
  const server = await listen(
    async ({ url }) => {
      arrived++;
      if (url === "/slow") await released;
      if (url !== "/stream") return { ...OK, body: url === "/large" ? "x".repeat(size) : "done" };
      const stream = new PassThrough();
      stream.write("begun");
      streams.push(stream);
      return { ...OK, headers: { "content-type": "text/event-stream" }, stream };
    },
    { stopTimeout: 3_600_000 },
  );
  const texts = ["", "GET /ha", get("/"), get("/stream"), get("/slow")];
  const [silent, halfway, idle, streaming, slow] = await Promise.all(
    texts.map((text) => open(server.url, text)),
  );
  const large = await fetch(`${server.url}/large`);
  await expect.poll(() => arrived).toBe(4);

  const closing = server.close();
  await Promise.all([silent!.closed, halfway!.closed, idle!.closed]);
  expect(await streaming!.closed).toMatch(/begun\r\n0\r\n\r\n$/);
  await expect(fetch(server.url)).rejects.toThrow("fetch failed");
  release();
  expect(await slow!.closed).toMatch(/^HTTP\/1.1 200.*connection: close.*done$/is);
  expect((await large.text()).length).toBe(size);
  await closing;
  await expect.poll(() => streams.map(({ destroyed }) => destroyed)).toEqual([true]);
});

test("a stop gives up on a request that never ends", async () => {
  const { release, released } = latch();
  const server = await listen(() => (release(), new Promise(() => {})), { stopTimeout: 50 });
  const { closed } = await open(server.url, get("/"));
  await released;
  await server.close();
  expect(await closed).toBe("");
});

test("slow clients are dropped, but not one that waits for the service", async () => {
  const { release, released } = latch();
  const endless = new PassThrough();
  const server = await listen(
    async ({ url, readBody }) => {
      if (url === "/unread") return (endless.write(Buffer.alloc(30_000_000)), { ...OK, stream: endless });
      await (url === "/slow" ? released : readBody(1000).catch(() => undefined));
      return { ...OK, body: "done" };
    },
    { clientTimeout: 1000 },
  );
  onTestFinished(() => server.close());
  const patient = await open(server.url, get("/slow"));
  (await open(server.url, get("/unread"))).socket.pause();
  const texts = ["", "GET / HTTP/1.1\r\nho", "POST / HTTP/1.1\r\nhost: here\r\ncontent-length: 9\r\n\r\n{"];
  for (const { closed } of await Promise.all(texts.map((text) => open(server.url, text))))
    expect(await closed).not.toContain("done");
  await expect.poll(() => endless.destroyed).toBe(true);
  release();
  await expect.poll(patient.heard).toContain("done");
});

test.each([
  [{}, /^127.0.0.1 http:\/\/127/],
  [{ trustProxy: ["10.0.0.0/8"] }, /^127.0.0.1 http:\/\/127/],
  [{ trustProxy: ["127.0.0.1"] }, /^203.0.113.7 https:\/\/api.example.com$/],
  [{ trustProxy: ["::ffff:127.0.0.1"] }, /^203.0.113.7 https:\/\/api.example.com$/],
  [{ trustProxy: ["::1", "127.0.0.0/8", "203.0.113.0/24"] }, /^198.51.100.1 https:\/\/api.example.com$/],
  [{ publicUrl: "https://shop.example.com/" }, /^127.0.0.1 https:\/\/shop.example.com$/],
])("forwarded headers under %j", async (options, seen) => {
  const server = await listen(
    async ({ address, origin }) => ({ ...OK, body: `${address} ${origin}` }),
    options,
  );
  onTestFinished(() => server.close());
  const { text } = await client(server.url).get("/", {
    "x-forwarded-for": "198.51.100.1, 203.0.113.7",
    "x-forwarded-proto": "https",
    "x-forwarded-host": "api.example.com",
  });
  expect(text).toMatch(seen);
});

test("of several forwarded hosts and protocols, the nearest proxy's counts", async () => {
  const server = await listen(async ({ origin }) => ({ ...OK, body: origin }), { trustProxy: ["127.0.0.1"] });
  onTestFinished(() => server.close());
  const headers = { "x-forwarded-proto": "ftp, https", "x-forwarded-host": "a.example, b.example" };
  expect((await client(server.url).get("/", headers)).text).toBe("https://b.example");
  expect((await client(server.url).get("/")).text).toBe(server.url);
});

test("a bad proxy or public URL is refused", async () => {
  await expect(listen(async () => OK, { trustProxy: ["10.0.0.0/33"] })).rejects.toThrow("is not an address");
  await expect(listen(async () => OK, { publicUrl: "example.com" })).rejects.toThrow("a scheme and a host");
});

test("past the bound a request gets the spec's own 503 and does nothing, while probes are answered", async () => {
  const { release, released } = latch();
  const { api, service } = await serveOpen(`${NOTES}errors:\n  body: { oops: =error.code }\n`, {
    maxRequests: 2,
    interceptors: [(_, next) => released.then(next)],
  });
  const admitted = [api.create("/notes"), api.create("/notes")];
  await expect.poll(() => service.gate.inProgress).toBe(2);
  const { status, body, headers } = await api.post("/notes", {});
  expect([status, body, headers.get("retry-after")]).toEqual([503, { oops: "unavailable" }, "1"]);
  expect(headers.get("request-id")).toMatch(/^req_/);
  expect((await api.get("/_health")).status).toBe(200);
  release();
  await Promise.all(admitted);
  expect(await api.all("/notes")).toHaveLength(2);
});

test("a thousand writes at once are all served by default", async () => {
  const { release, released } = latch();
  const { api, service } = await serveOpen(NOTES, { interceptors: [(_, next) => released.then(next)] });
  const writes = Promise.all(Array.from({ length: 1000 }, () => api.create("/notes")));
  await expect.poll(() => service.gate.inProgress, { timeout: 25_000 }).toBe(1000);
  release();
  expect(new Set((await writes).map(({ id }) => id)).size).toBe(1000);
});

test("without its database a node is alive, but not ready", async () => {
  const { api, service } = await serveOpen(NOTES);
  await expect.poll(async () => (await api.get("/_ready")).status).toBe(200);
  const { reader } = service.engine.database;
  const rows = reader.rows.bind(reader);
  const { release, released } = latch();
  reader.rows = (...parameters) => released.then(() => rows(...parameters));
  const [ready, health] = await Promise.all([api.get("/_ready"), api.get("/_health")]);
  release();
  expect([ready.status, health.status, health.body]).toEqual([503, 200, { status: "degraded" }]);
  await expect.poll(async () => (await api.get("/_ready")).status).toBe(200);
});
