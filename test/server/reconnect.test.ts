import { describe, expect, test } from "vitest";
import { Unavailable } from "../../src/core/model/errors.js";
import { expectError } from "../support/client.js";
import { serve, serveOpen } from "../support/service.js";
import { openStream } from "../support/stream.js";

const NOTES = `
resources:
  note: { fields: { text: { type: string } } }
events: { types: { note.created: note.create } }
`;
const KEYED = `ninefold: 1${NOTES}auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, $event.*: true }
  failures: { limit: 1, per: 1h }
`;
const STREAM = { accept: "text/event-stream" };

function expectRetry({ status, headers, text }, milliseconds = /^\d+000$/) {
  const [type, caching] = [headers.get("content-type"), headers.get("cache-control")];
  expect([status, type, caching], text).toEqual([200, "text/event-stream", "no-store"]);
  expect(/^retry: (\d+)\n/m.exec(text)?.[1]).toMatch(milliseconds);
  expect(text).not.toContain("data:");
}

describe.each(["/events/stream", "/events"])("a client of %s is told to come back", (path) => {
  test.each([
    ["the database is away", new Unavailable("The database does not answer.")],
    ["the service fails", new Error("Unforeseen.")],
  ])("when %s, and keeps its place", async (_, error) => {
    const { api, observed } = await serveOpen(NOTES, { interceptors: [() => Promise.reject(error)] });
    const reply = await api.get(path, { ...STREAM, "last-event-id": "evt_1" });
    expectRetry(reply);
    expect(reply.text).toContain("id: evt_1\n");
    const { status } = await api.get(path);
    expect(status).toBeGreaterThanOrEqual(500);
    // The log tells of the failure, not of the 200.
    expect(observed.flatMap((entry) => (entry.kind === "request" ? entry.status : []))).toEqual([
      status,
      status,
    ]);
  });

  test("when the node is overloaded", async () => {
    const { promise, resolve } = latch();
    const { api, service } = await serveOpen(NOTES, {
      maxRequests: 1,
      interceptors: [(_, next) => promise.then(next)],
    });
    const held = api.get("/notes");
    await expect.poll(() => service.gate.inProgress).toBe(1);
    expectRetry(await api.get(path, STREAM));
    for (const other of ["/notes", "/nowhere"]) expectError(await api.get(other, STREAM), 503, "unavailable");
    resolve();
    await held;
  });

  test("when a rate limit is reached, once its window ends", async () => {
    const { api } = await serveOpen(`${NOTES}limits: { rate: { all: { requests: 1, per: 1h, else: slow } } }
errors: { codes: { slow: { status: 403 } } }`);
    await api.get("/notes");
    expectRetry(await api.get(path, STREAM), /^3[56]\d\d000$/);
    expectError(await api.get(path), 403, "slow");
  });
});

function latch() {
  let resolve!: () => void;
  const promise = new Promise<void>((done) => (resolve = done));
  return { promise, resolve };
}

test("a stream that is handed over after its request has timed out is closed", async () => {
  const { promise, resolve } = latch();
  let late;
  const { api } = await serveOpen(`${NOTES}limits: { timeout: 500ms }`, {
    interceptors: [(_, next) => next().then((reply) => promise.then(() => (late = reply)))],
  });
  expectRetry(await api.get("/events/stream", STREAM));
  resolve();
  await expect.poll(() => late?.stream.destroyed).toBe(true);
});

test("a stream that opens while the server stops ends in good order, with its place", async () => {
  const { promise, resolve } = latch();
  const { api, service, stop } = await serveOpen(NOTES, { interceptors: [(_, next) => promise.then(next)] });
  const connecting = api.get("/events/stream", STREAM);
  await expect.poll(() => service.gate.inProgress).toBe(1);
  const stopped = stop();
  resolve();
  expectRetry(await connecting);
  expect((await connecting).text).toContain("id: 0\n");
  await stopped;
});

test("a stream that opens while the service closes under a running server does not stay open", async () => {
  let closed: Promise<void> | undefined;
  const { url, service } = await serveOpen(NOTES, {
    interceptors: [
      (_, next) => {
        const opening = next();
        closed = service.close();
        return opening;
      },
    ],
  });
  const stream = await openStream(`${url}/events/stream`);
  await closed;
  await expect.poll(() => stream.ended).toBe(true);
  expect([stream.response.statusCode, stream.text]).toEqual([200, expect.stringContaining("retry: ")]);
});

test("a lasting refusal stays an error, and a passing one does not", async () => {
  const { url, api, anonymous, service } = await serve(KEYED);
  expectError(await anonymous.get("/events/stream", STREAM), 401, "unauthenticated");
  expectError(await api.get("/events/stream?type=none", STREAM), 400, "malformed_request");

  const headers = { authorization: `Bearer ${(await service.keys.create({ tenant: "acme" })).secret}` };
  await Promise.all(Array.from({ length: 100 }, () => openStream(`${url}/events/stream`, headers)));
  expectRetry(await anonymous.get("/events/stream", { ...STREAM, ...headers }));
  expectError(await anonymous.get("/events/stream", headers), 429, "rate_limited");

  const wrong = { ...STREAM, authorization: "Bearer wrong" };
  expectError(await anonymous.get("/events/stream", wrong), 401, "unauthenticated");
  expectRetry(await anonymous.get("/events/stream", wrong));
});
