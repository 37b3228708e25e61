import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { receiver } from "../support/receiver.js";
import { serve, serveOpen } from "../support/service.js";

const HOUR = 3_600_000;
const spec = (webhooks = "", more = "") =>
  `resources: { note: {} }\nevents:\n  types: { made: note.create, gone: note.delete }\n  webhooks: { ${webhooks} }\n  ${more}`;

async function subscribe(answer, webhooks = "", more = "") {
  const hooks = await receiver(answer);
  const served = await serveOpen(spec(webhooks, more));
  const hook = await served.api.create("/webhooks", { url: hooks.url, events: ["made"] });
  const log = () => served.api.all("/deliveries?sort=created_at");
  const tried = async () => (await log()).map(({ status, attempts }) => `${status} ${attempts.length}`);
  const current = async () => (await served.api.get(`/webhooks/${hook.id}`)).body;
  return { ...served, hooks, hook, log, tried, current };
}

test("the log has each attempt, and a parked delivery can be replayed or canceled", async () => {
  let status = 500;
  const { api, hooks, hook, log, tried, clock } = await subscribe(() => status, "retries: [1h]");
  await api.create("/notes");
  await api.create("/notes");
  await expect.poll(tried).toEqual(["pending 1", "pending 1"]);
  clock.advance(HOUR);
  await expect.poll(tried).toEqual(["failed 2", "failed 2"]);
  const [first, second] = await log();
  expect(first).toMatchObject({
    kind: "webhook",
    type: "made",
    destination: hook.id,
    next_attempt_at: null,
    reason: "answered 500",
  });
  expect(first).not.toHaveProperty("payload");
  status = 204;
  expect((await api.post(`/deliveries/${first.id}/replay`)).body.status).toBe("pending");
  await api.post(`/deliveries/${second.id}/cancel`);
  await expect.poll(tried).toEqual(["delivered 3", "canceled 2"]);
  const [replayed] = await api.all(`/deliveries?event=${first.event}`);
  expect(replayed.attempts.map((attempt) => attempt.status)).toEqual([500, 500, 204]);
  expect(hooks.requests.at(-1)?.headers["webhook-id"]).toBe(first.event);
  expectError(await api.post(`/deliveries/${first.id}/cancel`), 409, "invalid_state");
});

test("a delivery that is canceled while it is under way stays canceled", async () => {
  const waiting: any[] = [];
  const { api, log, tried } = await subscribe((_, response) => void waiting.push(response), "retries: [1ms]");
  await api.create("/notes");
  await expect.poll(() => waiting.length).toBe(1);
  await api.post(`/deliveries/${(await log())[0].id}/cancel`);
  waiting[0].writeHead(500).end();
  await expect.poll(tried).toEqual(["canceled 1"]);
});

test.each([
  ["7200", 2],
  [new Date(Date.now() + 5 * HOUR).toUTCString(), 5],
  ["1", 1],
  ["soon", 1],
  ["99999999999999999999", 24],
])("Retry-After: %s makes the gap %i hours", async (value, hours) => {
  const answer = (_, response) => void response.writeHead(429, { "retry-after": value }).end();
  const { api, log, tried } = await subscribe(answer, "retries: [1h]");
  await api.create("/notes");
  await expect.poll(tried).toEqual(["pending 1"]);
  expect((Date.parse((await log())[0].next_attempt_at) - Date.now()) / HOUR).toBeCloseTo(hours, 0);
});

test("410 disables a subscription at once, until it is enabled again", async () => {
  let status = 410;
  const { api, hook, tried, current } = await subscribe(() => status);
  await api.create("/notes");
  await expect.poll(current).toMatchObject({ enabled: false, disabled_reason: "The receiver answered 410." });
  await api.create("/notes");
  expect(await tried()).toEqual(["failed 1"]);
  status = 200;
  expect((await api.patch(`/webhooks/${hook.id}`, { enabled: true })).body.disabled_reason).toBeNull();
  await api.create("/notes");
  await expect.poll(tried).toEqual(["failed 1", "delivered 1"]);
});

test("prolonged failure disables a subscription, and a success starts the count again", async () => {
  let status = 500;
  const { api, tried, current, clock } = await subscribe(
    () => status,
    "retries: [], subscriptions: { disableAfter: 2h }",
  );
  let count = 0;
  const send = async (answer, hoursLater) => {
    status = answer;
    clock.advance(hoursLater * HOUR);
    await api.create("/notes");
    await expect.poll(async () => (await tried())[count]).toMatch(/ 1$/);
    count++;
    return (await current()).enabled;
  };
  expect([
    await send(500, 0),
    await send(200, 1),
    await send(500, 2),
    await send(500, 1),
    await send(500, 1),
  ]).toEqual([true, true, true, true, false]);
});

test("what waits for a deleted subscription is canceled, and never sent", async () => {
  const { api, hook, hooks, tried, clock } = await subscribe(() => 500, "retries: [1h]");
  await api.create("/notes");
  await expect.poll(tried).toEqual(["pending 1"]);
  await api.delete(`/webhooks/${hook.id}`);
  clock.advance(HOUR);
  await expect.poll(tried).toEqual(["canceled 1"]);
  expect(hooks.requests).toHaveLength(1);
});

test("after a rotation both secrets sign, until the overlap ends", async () => {
  const { api, hook, hooks, clock, current } = await subscribe(() => 200, "subscriptions: { overlap: 1h }");
  const { secret } = (await api.post(`/webhooks/${hook.id}/rotate`)).body;
  expect(secret).toMatch(/^whsec_/);
  expect(await current()).not.toHaveProperty("secret");
  const verify = (key, index) => () =>
    new Webhook(key).verify(hooks.requests[index].body, hooks.requests[index].headers);
  await api.create("/notes");
  await expect.poll(() => hooks.requests.length).toBe(1);
  clock.advance(HOUR);
  await api.create("/notes");
  await expect.poll(() => hooks.requests.length).toBe(2);
  for (const accepted of [verify(secret, 0), verify(hook.secret, 0), verify(secret, 1)])
    expect(accepted).not.toThrow();
  expect(verify(hook.secret, 1)).toThrow(/signature/);
});

test("a receiver that hangs on a backlog, or streams without end, delays no other", async () => {
  const { api, hooks: hanging } = await subscribe(() => undefined, "timeout: 1h");
  await Promise.all(Array.from({ length: 210 }, () => api.create("/notes")));
  const endless = await receiver((_, response) => {
    const timer = setInterval(() => response.write("x".repeat(10_000)), 5);
    response.on("close", () => clearInterval(timer));
    return undefined;
  });
  const quick = await receiver();
  for (const { url } of [endless, quick]) await api.create("/webhooks", { url, events: ["gone"] });
  await api.delete(`/notes/${(await api.create("/notes")).id}`);
  await expect.poll(async () => (await api.all("/deliveries?status=delivered")).length).toBe(2);
  await expect.poll(() => hanging.requests.length).toBe(8);
});

test("what a stop cuts short is sent after the restart, and does not count as a failure", async () => {
  let hang = true;
  const { api, hooks, db, stop } = await subscribe(() => (hang ? undefined : 200), "retries: []");
  await api.create("/notes");
  await expect.poll(() => hooks.requests.length).toBe(1);
  await stop();
  hang = false;
  const again = await serveOpen(spec("retries: []"), { db });
  await expect
    .poll(() => again.api.all("/deliveries"))
    .toMatchObject([{ status: "delivered", attempts: [{ status: 200 }] }]);
});

test("retention drops old events and finished deliveries, but nothing undelivered", async () => {
  const statuses = [200, 500];
  const { api, tried, log, clock } = await subscribe(
    () => statuses.shift() ?? 200,
    "retries: []",
    "keep: { events: 2h, deliveries: 4h }",
  );
  await api.create("/notes");
  await expect.poll(tried).toEqual(["delivered 1"]);
  await api.delete(`/notes/${(await api.create("/notes")).id}`);
  await expect.poll(tried).toEqual(["delivered 1", "failed 1"]);
  const [, parked] = await log();
  const events = async () => (await api.all("/events")).map(({ id }) => id);
  expect(await events()).toHaveLength(3);
  clock.advance(3 * HOUR);
  await expect.poll(events).toEqual([parked.event]);
  expect(await log()).toHaveLength(2);
  clock.advance(2 * HOUR);
  await expect.poll(tried).toEqual(["failed 1"]);
  await api.post(`/deliveries/${parked.id}/replay`);
  await expect.poll(tried).toEqual(["delivered 2"]);
});

test("a tenant neither sees nor replays another's deliveries", async () => {
  const hooks = await receiver();
  const allow = '{ "*": true, $webhook.*: true, $delivery.*: true }';
  const { api, as } = await serve(
    `ninefold: 1\nauth: { schemes: { key: { type: apiKey } }, allow: ${allow} }\n${spec()}`,
  );
  const other = await as({ tenant: "other" });
  await api.create("/webhooks", { url: hooks.url, events: ["*"] });
  await other.create("/notes");
  await api.create("/notes");
  const [{ id }, ...rest] = await api.all("/deliveries");
  expect([rest, await other.all("/deliveries")]).toEqual([[], []]);
  expectError(await other.post(`/deliveries/${id}/replay`), 404, "not_found");
});
