import { expect, test } from "vitest";
import { expectError } from "../support/client.js";
import { watchReads } from "../support/reads.js";
import { serve, serveOpen } from "../support/service.js";
import { openStream } from "../support/stream.js";

const NOTES = `
resources: { note: { fields: { text: { type: string } } } }
events:
  types: { made: note.create, gone: note.delete }`;

const textsOf = (stream) => () => stream.events().map(({ body }) => body.data.text);

test("a stream starts from now, filters by type, and resumes without a gap", async () => {
  const { api, url } = await serveOpen(`${NOTES}\n  stream: { heartbeat: 10ms }`);
  await api.create("/notes", { text: "early" });
  const [live, gone] = [
    await openStream(`${url}/events/stream`),
    await openStream(`${url}/events?type=gone`),
  ];
  expect(live.response.headers["content-type"]).toBe("text/event-stream");
  const { id } = await api.create("/notes", { text: "a\n\ndata: b" });
  await api.delete(`/notes/${id}`);
  const logged = (await api.all("/events?sort=created_at")).map((body) => ({
    id: body.id,
    event: body.type,
    body,
  }));
  await expect.poll(live.events).toEqual(logged.slice(1));
  await expect.poll(gone.events).toEqual(logged.slice(2));
  expect(live.text).toMatch(new RegExp(`^retry: 1000\nid: ${logged[0].id}\n\n`));
  await expect.poll(() => live.text).toContain("\n:\n\n");
  await Promise.all(Array.from({ length: 120 }, () => api.create("/notes", { text: "later" })));
  const resumed = await openStream(`${url}/events/stream`, { "last-event-id": logged[2].id });
  const whole = await openStream(`${url}/events/stream?last_event_id=0`);
  const ids = (await api.all("/events?sort=created_at")).map((event) => event.id);
  await expect.poll(() => resumed.events().map((event) => event.id)).toEqual(ids.slice(3));
  await expect.poll(() => whole.events().map((event) => event.id)).toEqual(ids);
  for (const query of ["last_event_id=evt_none", "last_event_id=%00", "type=lost", "limit=1"])
    expectError(await api.get(`/events/stream?${query}`), 400, "malformed_request");
});

test("a caller gets only what they may get, and only while their key works", async () => {
  const { url, service, anonymous, faults } = await serve(`
ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, note.get: =self.owner == caller.id, $event.stream: true }
resources:
  note: { fields: { text: { type: string }, owner: { type: string, required: true, default: =caller.id } } }
events: { types: { made: note.create, gone: note.delete } }`);
  async function join(subject, tenant = "acme") {
    const key = await service.keys.create({ tenant, subject });
    const headers = { authorization: `Bearer ${key.secret}` };
    return { key, api: anonymous.with(headers), stream: await openStream(`${url}/events/stream`, headers) };
  }
  const [ada, bob, stranger] = [await join("ada"), await join("bob"), await join("ada", "other")];
  for (const [{ api }, text] of [
    [bob, "b"],
    [stranger, "s"],
    [ada, "a"],
  ] as any)
    await api.delete(`/notes/${(await api.create("/notes", { text })).id}`);
  await expect.poll(textsOf(ada.stream)).toEqual(["a", "a"]);
  await expect.poll(textsOf(bob.stream)).toEqual(["b", "b"]);
  expect(
    (await openStream(`${url}/events`, { authorization: `Bearer ${ada.key.secret}` })).response.statusCode,
  ).toBe(403);
  await service.keys.revoke(ada.key.id);
  await expect.poll(() => ada.stream.ended).toBe(true);
  expect(bob.stream.ended).toBe(false);
  expect(faults()).toEqual([]);
});

test("a reader that takes nothing is dropped, and a stop ends the others", async () => {
  const { api, url, service, stop } = await serveOpen(`${NOTES}\n  stream: { stall: 300ms }`);
  const request = { method: "GET", url: "/events/stream", headers: {}, address: "127.0.0.1", origin: url };
  const { stream: unread } = await service.handle({ ...request, readBody: async () => Buffer.alloc(0) });
  await api.create("/notes", { text: "x".repeat(200_000) });
  await expect.poll(() => unread?.destroyed).toBe(true);
  const open = await openStream(`${url}/events/stream`);
  await stop();
  await expect.poll(() => open.ended).toBe(true);
});

test("a stream's bodies keep field rules, and the row rules of the records that they refer to", async () => {
  const {
    url,
    anonymous: api,
    service,
  } = await serve(`
ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  roles: [boss]
  allow: { "*": true, vault.get: "='boss' in caller.roles", $event.stream: true }
resources:
  vault: { fields: { code: { type: string } } }
  note:
    fields:
      vault: { type: ref, to: vault }
      pay: { type: integer, read: "='boss' in caller.roles" }
events:
  types: { edited: note.update }
  body: { code: =self.vault.code, pay: =self.pay, data: =record, was: =previous }`);
  const keyOf = async (roles) => ({
    authorization: `Bearer ${(await service.keys.create({ tenant: "acme", roles })).secret}`,
  });
  const [bossKey, clerkKey] = [await keyOf(["boss"]), await keyOf([])];
  const [boss, clerk] = [
    await openStream(`${url}/events/stream`, bossKey),
    await openStream(`${url}/events/stream`, clerkKey),
  ];
  const vault = await api.with(bossKey).create("/vaults", { code: "open sesame" });
  const { id } = await api.with(bossKey).create("/notes", { vault: vault.id, pay: 7_000_001 });
  await api.with(bossKey).patch(`/notes/${id}`, { pay: 7_000_002 });
  await expect
    .poll(boss.events)
    .toMatchObject([{ body: { code: "open sesame", pay: 7_000_002, was: { pay: 7_000_001 } } }]);
  await expect.poll(clerk.events).toMatchObject([{ body: { data: { id } } }]);
  expect(clerk.text).not.toMatch(/sesame|700000/);
});

test("a stream of one type reads no record to judge the events of other types", async () => {
  const { api, url, service } = await serve(`
ninefold: 1
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, memo.get: =self.open, $event.stream: true }
resources:
  note: { fields: { text: { type: string } } }
  memo: { fields: { open: { type: boolean, required: true, default: true } } }
events: { types: { noted: note.create, filed: memo.create } }`);
  await api.create("/memos");
  await api.create("/notes", { text: "wanted" });
  const { secret } = await service.keys.create({ tenant: "acme" });
  const rows = watchReads(service);
  const follow = (type) =>
    openStream(`${url}/events/stream?last_event_id=0&type=${type}`, { authorization: `Bearer ${secret}` });
  const readsMemos = () => rows.mock.calls.some(([text]) => text.includes('FROM "memo"'));
  await expect.poll(textsOf(await follow("noted"))).toEqual(["wanted"]);
  expect(readsMemos()).toBe(false);
  await expect.poll((await follow("filed")).events).toHaveLength(1);
  expect(readsMemos()).toBe(true);
});
