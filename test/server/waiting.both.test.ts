import { expect, onTestFinished, test, vi } from "vitest";
import { desk, serveAccounts } from "../support/accounts.js";
import { client, expectError } from "../support/client.js";
import { edited } from "../support/edits.js";
import { mistakesOf } from "../support/mistakes.js";
import { serveNodes, tally, times } from "../support/nodes.js";
import { serve } from "../support/service.js";
import { openStream } from "../support/stream.js";

const DONE = `until: "=self.status == 'done'"`;
const SPEC = `ninefold: 1
resources:
  job:
    id: { kind: counter }
    fields:
      owner: { type: string, default: =caller.id }
      note: { type: string }
      cost: { type: integer, default: 5, read: "='boss' in caller.roles" }
    operations: { watch: { ${DONE}, link: stream_url } }
  task: { id: { kind: counter }, operations: { watch: true } }
  pass: { fields: { code: { type: string, generate: {}, shownOnce: true }, ready: { type: boolean } } }
states:
  job:
    status: { values: [new, done], initial: new, transitions: { finish: { from: new, to: done }, redo: { from: done, to: new } } }
auth:
  schemes: { key: { type: apiKey } }
  roles: [boss]
  allow: { "*": true, $batch.run: true, $event.list: "='boss' in caller.roles", job.get: "=self.owner == caller.id || 'boss' in caller.roles" }
events:
  types: { made: [job.create, task.create], changed: job.update, done: job.finish, gone: job.delete }
limits: { timeout: 2s }
endpoints:
  routes:
    POST /batch: $batch.run
    POST /jobs: { operation: job.create, wait: { ${DONE}, timeout: "=request.headers[?'wait'].orValue('0') + 's'" } }
    GET /jobs: job.list
    GET /jobs/{id}: job.get
    PATCH /jobs/{id}: job.update
    DELETE /jobs/{id}: job.delete
    POST /jobs/{id}/finish: job.finish
    GET /jobs/{id}/soon: { operation: job.get, wait: { ${DONE}, timeout: 50ms } }
    GET /jobs/{id}/strict: { operation: job.get, wait: { ${DONE}, timeout: 50ms, else: invalid_state } }
    GET /jobs/{id}/result: { operation: job.get, wait: { ${DONE}, timeout: 1m } }
    GET /jobs/{id}/events: job.watch
    POST /jobs/{id}/redo: job.redo
    GET /events: $event.list
    POST /tasks: task.create
    POST /passes: { operation: pass.create, wait: { until: =has(self.ready), timeout: 1m } }
    GET /passes: pass.list
    PATCH /passes/{id}: pass.update
`;

/** Long enough for a request to arrive, and for a node to look twice. */
const settle = (milliseconds = 600) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const isPending = async (promise) =>
  (await Promise.race([promise, settle(0).then(() => "pending")])) === "pending";
const typesOf = (stream) => stream.events().map(({ event }) => event);

test("replies are held past the request's time-out, on one statement for all, until another node changes the record", async () => {
  const { clients, nodes } = await serveNodes(SPEC);
  const [here, there] = [clients[0], clients.at(-1)];
  const jobs = await times(20, () => here.create("/jobs"));
  const replies = jobs.map(({ id }) => here.get(`/jobs/${id}/result`));
  await there.patch(`/jobs/${jobs[0].id}`, { note: "not yet" });
  await settle();
  const rows = vi.spyOn(nodes[0].service.engine.database.reader, "rows");
  const began = performance.now();
  await settle(1500);
  const asked = rows.mock.calls.filter(([text]) => /\bjob\b/.test(text)).length;
  expect(asked).toBeGreaterThan(0);
  expect(asked).toBeLessThanOrEqual((performance.now() - began) / 250 + 1);
  expect(await isPending(Promise.any(replies))).toBe(true);
  expect(nodes[0].service.gate.inProgress).toBe(0);
  await there.delete(`/jobs/${jobs.pop().id}`);
  expectError(await replies.pop(), 404, "not_found");
  for (const { id } of jobs) await there.post(`/jobs/${id}/finish`);
  expect((await Promise.all(replies)).map(({ body }) => [body.id, body.status])).toEqual(
    jobs.map(({ id }) => [id, "done"]),
  );
  expect((await here.get(`/jobs/${jobs[0].id}/strict`)).body.status).toBe("done");
});

test("a state that has passed by the time of its commit ends no wait", async () => {
  const { api } = await serve(SPEC);
  await api.create("/jobs");
  const reply = api.get("/jobs/1/result");
  await settle(100);
  await api.post("/batch", {
    requests: ["finish", "redo"].map((name) => ({ method: "POST", path: `/jobs/1/${name}` })),
  });
  await settle(100);
  expect(await isPending(reply)).toBe(true);
  await api.post("/jobs/1/finish");
  expect((await reply).body.status).toBe("done");
});

test("a body counts by its bytes against what may be held, also where it comes in chunks", async () => {
  const { service, url } = await serve(SPEC, { maxStreams: 4 });
  const { secret } = await service.keys.create({ tenant: "acme" });
  const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json", wait: "60" };
  const body = new Blob(["{}", " ".repeat(100_000)]).stream();
  expect((await fetch(`${url}/jobs`, { method: "POST", headers, body, duplex: "half" } as any)).status).toBe(
    201,
  );
});

test("a visitor, a key that may not watch, an event and another caller's repeat get no link", async () => {
  const open = SPEC.replace(
    "  roles: [boss]",
    "  roles: [boss]\n  public: { operations: [job.create], tenant: acme }",
  );
  const { anonymous, as } = await serve(open.replace("{ timeout: 2s }", "{ idempotency: { by: tenant } }"));
  expect((await anonymous.create("/jobs")).stream_url).toBeNull();
  const [one, other] = [
    await as({ subject: "a", roles: ["boss"] }),
    await as({ subject: "b", roles: ["boss"] }),
  ];
  expect((await one.all("/events"))[0].data.stream_url).toBeNull();
  const repeat = async (path) => {
    await one.post(path, {}, { "idempotency-key": path });
    return (await other.post(path, {}, { "idempotency-key": path })).status;
  };
  expect([await repeat("/jobs"), await repeat("/tasks")]).toEqual([403, 201]);

  const parts = "events: { types: { made: ticket.create } }";
  const served = await serveAccounts(
    edited(desk({ parts }), { "resources > ticket > operations > watch > link": "link" }),
  );
  const ann = await served.person("ann@example.com");
  await served.found(ann);
  const key = served.bearer((await ann.create("/auth/keys", { operations: ["ticket.create"] })).secret);
  const links = [
    await ann.create("/tickets", { subject: "x" }),
    await key.create("/tickets", { subject: "x" }),
  ];
  expect(links.map(({ link }) => link)).toEqual([expect.stringContaining("/_watch?"), null]);
});

test("when the time runs out, the reply is the record or the route's error", async () => {
  const { api } = await serve(SPEC);
  const { id } = await api.create("/jobs");
  expect((await api.get(`/jobs/${id}/soon`)).body).toMatchObject({ id, status: "new" });
  expectError(await api.get(`/jobs/${id}/strict`), 409, "invalid_state");
  for (const wait of ["soon", "-1", "3601"])
    expectError(await api.post("/jobs", {}, { wait }), 400, "malformed_request");
  expect(await api.all("/jobs")).toHaveLength(1);
  const batch = (path) => api.post("/batch", { requests: [{ method: "GET", path: `/jobs/${id}/${path}` }] });
  expect([(await batch("result")).status, (await batch("strict")).status]).toEqual([200, 400]);
});

test("a write is stored at once, and its reply and that of its repeat show the record as it comes to be", async () => {
  const { api } = await serve(SPEC);
  const send = () => api.post("/jobs", { note: "a" }, { wait: "60", "idempotency-key": "k" });
  const first = send();
  await expect.poll(() => api.all("/jobs")).toHaveLength(1);
  const second = send();
  const pass = api.post("/passes", {});
  await expect.poll(() => api.all("/passes")).toHaveLength(1);
  expect(await isPending(Promise.any([first, second, pass]))).toBe(true);
  await api.post("/jobs/1/finish");
  for (const reply of [await first, await second, await send()])
    expect([reply.status, reply.headers.get("location"), reply.body.status]).toEqual([
      201,
      "/jobs/1",
      "done",
    ]);
  expect([await first, await second].map(({ headers }) => headers.get("idempotent-replayed"))).toEqual([
    null,
    "true",
  ]);
  await api.patch(`/passes/${(await api.all("/passes"))[0].id}`, { ready: true });
  expect((await pass).body).toMatchObject({ ready: true, code: expect.stringMatching(/^\w{64}$/) });
});

test("a caller who has lost the record or their key is not shown what it became, nor is another tenant woken", async () => {
  const { as, service, url } = await serve(SPEC);
  const key = await service.keys.create({ tenant: "acme", subject: "bob" });
  const [ann, boss, other] = [
    await as({ subject: "ann" }),
    await as({ roles: ["boss"] }),
    await as({ tenant: "other" }),
  ];
  const bob = client(url, { authorization: `Bearer ${key.secret}` });
  await ann.create("/jobs");
  await other.create("/jobs");
  expectError(await bob.get("/jobs/1/result"), 404, "not_found");
  const [lost, written, foreign] = [
    ann.get("/jobs/1/result"),
    bob.post("/jobs", {}, { wait: "60" }),
    other.get("/jobs/1/result"),
  ];
  await expect.poll(() => boss.all("/jobs")).toHaveLength(2);
  await boss.patch("/jobs/1", { owner: "cat" });
  await service.keys.revoke(key.id);
  await expect.poll(async () => (await bob.get("/jobs")).status).toBe(401);
  for (const id of [1, 2]) await boss.post(`/jobs/${id}/finish`);
  expectError(await lost, 404, "not_found");
  expect([(await written).status, (await written).body.status]).toEqual([201, "new"]);
  expect(await isPending(foreign)).toBe(true);
  await other.post("/jobs/1/finish");
  expect((await foreign).body.status).toBe("done");
});

test("a caller has only so many replies held, gets the room back on leaving, and a stop answers the rest", async () => {
  const { api, service, url, stop } = await serve(SPEC, { maxStreams: 4 });
  const key = await service.keys.create({ tenant: "acme", roles: ["boss"] });
  const headers = { authorization: `Bearer ${key.secret}` };
  await api.create("/jobs");
  const leaving = new AbortController();
  onTestFinished(() => leaving.abort());
  void times(2, () => fetch(`${url}/jobs/1/result`, { headers, signal: leaving.signal })).catch(
    () => undefined,
  );
  const boss = client(url, headers);
  await settle(300);
  expectError(await boss.get("/jobs/1/soon"), 429, "rate_limited");
  expect((await boss.post("/jobs", {}, { wait: "60" })).status).toBe(201);
  leaving.abort();
  await expect.poll(async () => (await boss.get("/jobs/1/soon")).status).toBe(200);
  const held = times(2, () => api.get("/jobs/1/result"));
  await settle(300);
  await stop();
  expect(tally(await held)).toEqual({ 200: 2 });
});

test("a record's stream has its events alone, from the first and from every node, and ends with it", async () => {
  const { clients, nodes, key } = await serveNodes(SPEC);
  const api = clients.at(-1);
  const open = (path, more = {}) =>
    openStream(nodes[0].url + path, { authorization: `Bearer ${key!.secret}`, ...more });
  for (const path of ["/jobs", "/jobs", "/tasks"]) await api.create(path);
  const [one, two, picked] = [
    await open("/jobs/1/events"),
    await open("/jobs/2/events"),
    await open("/jobs/1/events?type=changed"),
  ];
  for (let count = 0; count < 3; count++) await api.patch("/jobs/1", { note: `${count}` });
  await api.post("/jobs/1/finish");
  await api.delete("/jobs/2");
  await expect.poll(() => [one.ended, two.ended, picked.ended]).toEqual([true, true, true]);
  expect([one, two, picked].map(typesOf)).toEqual([
    ["made", "changed", "changed", "changed", "done"],
    ["made", "gone"],
    ["changed", "changed", "changed"],
  ]);
  expect(one.text).toMatch(/\n: end\n\n$/);
  expect(one.text).not.toMatch(/cost|_watch|record_id/);
  const resumed = await open("/jobs/1/events", { "last-event-id": one.events()[3].id });
  await expect.poll(() => resumed.ended && typesOf(resumed)).toEqual(["done"]);
  const [, last] = [...picked.text.matchAll(/^id: (.*)/gm)].at(-1)!;
  expect((await open("/jobs/1/events?type=changed", { "last-event-id": last })).response.statusCode).toBe(
    204,
  );
  expect((await open("/jobs/2/events")).response.statusCode).toBe(404);
  await expect(nodes[0].service.run({ tenant: "acme", operation: "job.watch", id: 1 })).rejects.toThrow(
    "Only a request",
  );
});

test("a rule of its own decides who may watch, also at a link", async () => {
  const { as, anonymous, url } = await serve(
    SPEC.replace('job.get: "', 'job.watch: "=!has(self.note)", job.get: "'),
  );
  const ann = await as({ subject: "ann" });
  const link = (await ann.create("/jobs")).stream_url;
  const stream = await openStream(link);
  await expect.poll(() => typesOf(stream)).toEqual(["made"]);
  await ann.patch("/jobs/1", { note: "closed" });
  await expect.poll(() => stream.ended && typesOf(stream)).toEqual(["made"]);
  for (const reply of [await ann.get("/jobs/1/events"), await anonymous.get(link.slice(url.length))])
    expectError(reply, 403, "forbidden");
});

test("a link gives the stream to anyone on any node, as its caller sees it, until it expires", async () => {
  const { nodes, clock } = await serveNodes(SPEC);
  const [{ as, url, anonymous }] = nodes;
  const [ann, bob, boss] = [
    await as({ subject: "ann" }),
    await as({ subject: "bob" }),
    await as({ roles: ["boss"] }),
  ];
  const link = (await ann.create("/jobs")).stream_url.slice(url.length);
  expectError(await bob.get("/jobs/1/events"), 404, "not_found");
  expect(Buffer.from(link.split("=")[1], "base64url").toString()).not.toMatch(/acme|"ann"/);
  const [hers, his] = [
    await openStream(nodes.at(-1)!.url + link),
    await openStream((await boss.get("/jobs/1")).body.stream_url),
  ];
  await expect
    .poll(() => [hers, his].map((one) => one.events()[0]?.body.data.cost ?? typesOf(one)))
    .toEqual([["made"], 5]);
  for (const wrong of [
    "/_watch",
    "/_watch?token=",
    link.replace(/token=(.)/, (_, first) => `token=${first === "A" ? "B" : "A"}`),
  ])
    expectError(await anonymous.get(wrong), 404, "not_found");
  await boss.patch("/jobs/1", { owner: "cat", note: "secret" });
  await expect.poll(() => hers.ended).toBe(true);
  expect(typesOf(hers)).toEqual(["made"]);
  expectError(await anonymous.get(link), 404, "not_found");
  expect(his.ended).toBe(false);
  clock.advance(15 * 60_000);
  await expect.poll(() => his.ended).toBe(true);
});

test.each([
  [DONE, "until: \"=self.stream_url == ''\"", "self.stream_url may be more"],
  ["until: =has(self.ready)", "until: =now > self.created_at", "now"],
  ["timeout: 1m } }\n    GET /passes", "timeout: 2h } }\n    GET /passes", "at most 1h"],
  [
    "timeout: 1m } }\n    GET /passes",
    "timeout: 1m, else: timeout } }\n    GET /passes",
    '"else" is for a read',
  ],
  [
    "GET /jobs: job.list",
    `GET /jobs: { operation: job.list, wait: { ${DONE}, timeout: 1s } }`,
    '"wait" is for a reply',
  ],
  ["link: stream_url", "link: note", 'has a field "note" already'],
  [/^events:\n.*\n/m, "", '"watch" needs event types'],
])("%s as %s is a mistake", (from, to, message) => {
  expect(mistakesOf(SPEC.replace(from, to))[0]).toContain(message);
});
