// What one tenant has piled up does not come before another's.
import { expect, onTestFinished, test } from "vitest";
import { Expired } from "../../src/core/model/errors.js";
import { expectError } from "../support/client.js";
import { runSql } from "../support/database.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";

const SPEC = `
ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, $webhook.*: true }
resources:
  box:
    fields: { text: { type: string } }
    children: { holds: { resource: hold, create: true, limit: 1000 } }
  hold: { fields: { box: { type: ref, to: box, required: true } } }
states:
  hold:
    status: { values: [held, expired], initial: held, transitions: { expire: { from: held, to: expired, after: 1h } } }
events: { types: { made: box.create }, webhooks: { timeout: 60s } }
limits: { body: 4mb }`;

const holds = (length) => ({ holds: Array.from({ length }, () => ({})) });

test("a tenant's timer fires long before another's earlier backlog is through", async () => {
  const { db, as, api, stop } = await serve(SPEC);
  await api.create("/boxes", holds(1000));
  await (await as({ tenant: "quiet" })).create("/boxes", holds(1));
  await stop();
  await runSql(db, "UPDATE nf_timer SET due = due - 7200000, run_at = run_at - 7200000");
  const { observed } = await serve(SPEC, { db });
  const fired = () => observed.flatMap((one) => (one.kind === "timer" ? one.tenant : []));
  await expect.poll(() => fired().length).toBe(1001);
  expect(fired().indexOf("quiet")).toBeLessThan(600);
});

test("large events wait for memory behind their own tenant's hanging receivers, and nobody else's", async () => {
  const { api, as, service, faults } = await serve(SPEC);
  const hanging = [];
  const [slow, quick] = [await receiver((_, response) => void hanging.push(response)), await receiver()];
  const quiet = await as({ tenant: "quiet" });
  await api.create("/webhooks", { url: slow.url, events: ["*"] });
  await quiet.create("/webhooks", { url: quick.url, events: ["*"] });
  // All but about 5 MB of the tenant's share, whatever the heap is.
  const { deliveries } = service.engine.memory;
  while (deliveries.tryTake("acme", 100_000));
  deliveries.give("acme", 5_000_000);
  const text = "x".repeat(2_000_000);
  for (let count = 0; count < 5; count++) await api.create("/boxes", { text });
  await quiet.create("/boxes", { text });
  await expect.poll(() => [slow.requests.length, quick.requests.length]).toEqual([2, 1]);
  await expect
    .poll(() => {
      for (const response of hanging.splice(0)) response.end();
      return new Set(slow.events().map(({ id }) => id)).size;
    })
    .toBe(5);
  expect([slow.requests.length, faults()]).toEqual([5, []]);
});

test("requests wait for memory, and go on when there is some", async () => {
  const { api, as, service } = await serve(SPEC);
  const text = "x".repeat(2_000_000);
  const quiet = await as({ tenant: "quiet" });
  const [{ id }, small] = [await api.create("/boxes", { text }), await api.create("/boxes")];
  const { records, replies, bodies } = service.engine.memory;
  for (const [shares, send] of [
    [records, () => api.get(`/boxes/${id}`)],
    [replies, () => api.patch(`/boxes/${id}`, {})],
    [bodies, () => api.post("/boxes", { text })],
  ] as const) {
    let taken = 0;
    while (shares.tryTake("acme", 100_000)) taken += 100_000;
    shares.add("acme", 100_000);
    let answered = false;
    const waiting = send().finally(() => (answered = true));
    expect((await quiet.get(`/boxes/${(await quiet.create("/boxes", { text })).id}`)).body.text).toBe(text);
    expect((await api.get(`/boxes/${small.id}`)).status).toBe(200);
    expect(answered).toBe(false);
    shares.give("acme", taken + 100_000);
    expect((await waiting).body.text).toBe(text);
  }
});

test("a tenant that has all the requests in progress shuts no other out", async () => {
  let release;
  const held = new Promise((resolve) => (release = resolve));
  const interceptors = [({ actor }, next) => (actor.caller.tenant === "acme" ? held.then(next) : next())];
  const { api, as, service } = await serve(SPEC, { maxRequests: 16, interceptors });
  const quiet = await as({ tenant: "quiet" });
  const waiting = Array.from({ length: 16 }, () => api.get("/boxes"));
  await expect.poll(() => service.gate.inProgress).toBe(16);
  expectError(await api.get("/boxes"), 503, "unavailable");
  expect((await quiet.get("/boxes")).status).toBe(200);
  release();
  expect(new Set((await Promise.all(waiting)).map(({ status }) => status))).toEqual(new Set([200]));
});

/** Takes all of the tenant's share, and gives a function that gives it back. */
function exhaust(shares) {
  shares.add("acme", 2 ** 30);
  return () => shares.give("acme", 2 ** 30);
}

test("a request that waits for memory leaves when its time is up", async () => {
  const { api, service } = await serve(SPEC.replace("body: 4mb", "timeout: 2s"));
  const { id } = await api.create("/boxes", { text: "x".repeat(100_000) });
  const { replies } = service.engine.memory;
  exhaust(replies);
  await expect(replies.take("acme", 1, performance.now() + 10)).rejects.toBeInstanceOf(Expired);
  expect((await api.get(`/boxes/${id}`)).status).toBeGreaterThan(500);
});

test("timers do not wait for clients that leave their replies untaken", async () => {
  const { api, service, clock, observed } = await serve(
    SPEC.replace("hold: { fields: {", "hold: { fields: { text: { type: string },"),
  );
  await api.create("/boxes", { holds: [{ text: "x".repeat(100_000) }] });
  const giveBack = exhaust(service.engine.memory.replies);
  onTestFinished(giveBack);
  clock.advance(7_200_000);
  await expect.poll(() => observed.some(({ kind }) => kind === "timer")).toBe(true);
});

test("a short body that is large once parsed waits for memory", async () => {
  const { api, service } = await serve(SPEC.replace("text: { type: string }", "data: { type: json }"));
  const giveBack = exhaust(service.engine.memory.parsed);
  let answered = false;
  const data = Array.from({ length: 400 }, () => ({}));
  const waiting = api.create("/boxes", { data }).finally(() => (answered = true));
  for (let count = 0; count < 3; count++) await api.create("/boxes", { data: {} });
  expect(answered).toBe(false);
  giveBack();
  expect((await waiting).data).toEqual(data);
});
