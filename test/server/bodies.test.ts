import { request } from "node:http";
import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import Fastify from "fastify";
import { describe, expect, onTestFinished, test } from "vitest";
import { fastifyPlugin, listen } from "../../src/index.js";
import type { Handler } from "../../src/server/http/message.js";
import { serveOpen } from "../support/service.js";

const OK = { status: 200, headers: {} };
const BYTES = Buffer.from(Array.from({ length: 300_000 }, (_, index) => index % 256));

async function listening(handle: Handler, options = {}) {
  const server = await listen(handle, options);
  onTestFinished(() => server.close());
  return server.url;
}

async function mounted(handle: Handler) {
  const app = Fastify({ forceCloseConnections: true }).register(fastifyPlugin({ handle }));
  onTestFinished(() => app.close());
  return app.listen({ host: "127.0.0.1", port: 0 });
}

/** A stream is sent in chunks, with no length ahead of it. */
async function post(url, body: Buffer | Readable) {
  const response = await fetch(url, { method: "POST", body, duplex: "half" });
  return Buffer.from(await response.arrayBuffer());
}

const inChunks = (bytes = BYTES) => Readable.from([bytes.subarray(0, 10), bytes.subarray(10)]);

describe.each([
  ["its own server", listening],
  ["a Fastify app", mounted],
])("in %s,", (_, start) => {
  test("a body can be read again, with any limit, and then as a stream", async () => {
    const url = await start(async ({ readBody, streamBody }) => {
      const reads = await Promise.all([100, BYTES.length, BYTES.length - 1, 1e6].map(readBody));
      const same = [...reads, await buffer(streamBody!())].map((bytes) => bytes?.equals(BYTES) ?? "too long");
      return { ...OK, body: same.join() };
    });
    for (const body of [BYTES, inChunks()])
      expect(String(await post(url, body))).toBe("too long,true,too long,true,true");
  });

  test("a body that was too long to remember streams from its first byte, and only once", async () => {
    const refused: unknown[] = [];
    const url = await start(async ({ readBody, streamBody }) => {
      await readBody(100);
      const stream = streamBody!();
      refused.push(await readBody(1e6).catch(({ message }) => message));
      return { ...OK, stream };
    });
    for (const body of [BYTES, inChunks()]) expect((await post(url, body)).equals(BYTES)).toBe(true);
    expect(refused).toEqual(Array(2).fill("The body was taken as a stream, which is not remembered."));
  });

  test.each(["/read", "/stream"])(
    "what %s leaves is dropped, and the client can finish sending",
    async (path) => {
      const url = await start(async ({ readBody, streamBody }) => {
        await (path === "/read" ? readBody(100) : streamBody!().iterator().next());
        return { status: 413, headers: {} };
      });
      const sending = request(url + path, { method: "POST" });
      const answered = new Promise<any>((resolve) => sending.on("response", resolve));
      sending.write(BYTES);
      await new Promise<void>((resolve) => sending.end(Buffer.alloc(30_000_000), resolve));
      expect((await answered).resume().statusCode).toBe(413);
    },
  );

  test.each(["/read", "/stream"])("a body that is cut off fails a %s", async (path) => {
    let outcome: unknown;
    const url = await start(async ({ readBody, streamBody }) => {
      const reading = path === "/read" ? readBody(1e6) : buffer(streamBody!());
      sending.destroy();
      outcome = await reading.catch(({ message }) => message);
      return OK;
    });
    const sending = request(url + path, { method: "POST" }).on("error", () => undefined);
    sending.write("begun");
    await expect.poll(() => outcome).toBe("The body ended early.");
  });

  test("a reply may be bytes", async () => {
    const url = await start(async () => ({ ...OK, bytes: new Uint8Array(BYTES) }));
    const response = await fetch(url);
    expect(response.headers.get("content-length")).toBe(String(BYTES.length));
    expect(BYTES.equals(new Uint8Array(await response.arrayBuffer()))).toBe(true);
  });

  test.each([new Error("lost"), undefined])(
    "a stream destroyed with %s breaks the connection",
    async (error) => {
      const stream = new PassThrough();
      stream.write("begun");
      const response = await fetch(await start(async () => ({ ...OK, stream })));
      stream.destroy(error);
      await expect(response.text()).rejects.toThrow("terminated");
    },
  );
});

test("HEAD does not wait for a stream", async () => {
  const stream = new PassThrough();
  const url = await listening(async () => ({ ...OK, stream }));
  expect((await fetch(url, { method: "HEAD" })).status).toBe(200);
  await expect.poll(() => stream.destroyed).toBe(true);
});

test("extend adds routes beside the service's, and both believe the proxy", async () => {
  const url = await listening(async ({ address }) => ({ ...OK, body: `service ${address}` }), {
    trustProxy: ["127.0.0.1"],
    extend: (app) => void app.get("/mine", async ({ ip }) => `mine ${ip}`),
  });
  const get = async (path) =>
    (await fetch(url + path, { headers: { "x-forwarded-for": "203.0.113.7" } })).text();
  expect([await get("/mine"), await get("/other")]).toEqual(["mine 203.0.113.7", "service 203.0.113.7"]);
});

test.each([
  ["10.0.0.0/8", /^http:\/\/127.0.0.1:\d+$/],
  ["127.0.0.1", /^https:\/\/shop.example$/],
])("with extend, trusting %s decides the origin, whatever Fastify believes", async (proxy, expected) => {
  const headers = { "x-forwarded-host": "shop.example", "x-forwarded-proto": "https" };
  // What Fastify 5.0 makes of these headers from any address.
  const believed = { host: { value: "shop.example" }, protocol: { value: "https" } };
  const url = await listening(async ({ origin }) => ({ ...OK, body: origin }), {
    trustProxy: [proxy],
    extend: (app) =>
      void app.addHook("onRequest", async (sent) => void Object.defineProperties(sent, believed)),
  });
  expect(await (await fetch(url, { headers })).text()).toMatch(expected);
});

test("a JSON body is UTF-8, and a refusal names the cause", async () => {
  const { api, url } = await serveOpen("resources:\n  note: { fields: { text: { type: string } } }\n");
  const send = async (body: Buffer) => {
    const headers = { "content-type": "application/json" };
    const response = await fetch(`${url}/notes`, { method: "POST", headers, body });
    return [response.status, ((await response.json()) as any).detail];
  };
  const text = '{"text":"é"}';
  const inUtf16 = (sent) => [Buffer.from(sent, "utf16le"), Buffer.from(sent, "utf16le").swap16()];
  for (const body of [...inUtf16(text), ...inUtf16(`\uFEFF${text}`)])
    expect(await send(body)).toEqual([400, "The body is not valid UTF-8."]);
  // These bytes are UTF-8 too, with a NUL beside each character.
  for (const body of inUtf16('{"text":"e"}'))
    expect(await send(body)).toEqual([400, expect.stringContaining("The body is not valid JSON")]);
  expect(await send(Buffer.from(text, "latin1"))).toEqual([400, "The body is not valid UTF-8."]);
  expect(await api.all("/notes")).toEqual([]);
  expect(await send(Buffer.from(`\uFEFF${text}`))).toEqual([201, undefined]);
  expect(await api.all("/notes")).toMatchObject([{ text: "é" }]);
});
