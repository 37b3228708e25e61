import { expect, test, vi } from "vitest";
import { serveNodes, tally, times } from "../support/nodes.js";
import { serve } from "../support/service.js";

const limited = (requests, more = "") => `
ninefold: 1
auth: none
resources: { note: {} }
limits:
  rate:
    all: { requests: ${requests}, per: 1h, by: service }
    ${more}`;

async function read(api, count) {
  const replies = await times(20, async () => {
    const own: unknown[] = [];
    while (own.length < count / 20) own.push(await api.get("/notes"));
    return own;
  });
  return tally(replies.flat());
}

test("a small limit admits exactly what it says over all nodes, in each window", async () => {
  const { api, clock } = await serveNodes(limited(25));
  expect(await read(api, 60)).toEqual({ 200: 25, 429: 35 });
  clock.advance(3_600_000);
  expect(await read(api, 60)).toEqual({ 200: 25, 429: 35 });
});

test("a node that goes quiet keeps at most a hundredth of a limit from the others", async () => {
  const { clients } = await serveNodes(limited(500));
  await clients[0].get("/notes");
  const admitted = 1 + (await read(clients.at(-1), 600))[200];
  expect(admitted).toBeLessThanOrEqual(500);
  expect(admitted).toBeGreaterThanOrEqual(495);
});

test("neither a large limit nor a spent one costs a write per request", async () => {
  for (const [requests, replies] of [
    [1_000_000, { 200: 400 }],
    [1, { 200: 1, 429: 399 }],
  ]) {
    const { api, nodes } = await serveNodes(limited(requests));
    const spies = nodes.map(({ service }) => vi.spyOn(service.engine.database, "write"));
    expect(await read(api, 400)).toEqual(replies);
    const writes = spies.flatMap(({ mock }) => mock.calls).filter(([, scope]) => scope?.startsWith("$rate"));
    expect(writes.length).toBeGreaterThan(0);
    expect(writes.length).toBeLessThanOrEqual(10);
  }
});

test("a request that one limit refuses counts against no other", async () => {
  const { api } = await serveNodes(
    limited(20, "writes: { requests: 3, per: 1h, by: service, operations: [note.create] }"),
  );
  const writes: unknown[] = [];
  while (writes.length < 10) writes.push(await api.post("/notes", {}));
  expect(tally(writes)).toEqual({ 201: 3, 429: 7 });
  expect(await read(api, 60)).toEqual({ 200: 17, 429: 43 });
});

test("a restart keeps the count", async () => {
  const first = await serve(limited(5000));
  await read(first.api, 20);
  await first.stop();
  const { api } = await serve(limited(5000), { db: first.db });
  expect((await api.get("/notes")).headers.get("ratelimit")).toMatch(/^"all";r=4979;/);
});
