import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import { listHoldersOfEndedKeys } from "../../src/store/ended-keys.js";
import { expectError } from "../support/client.js";
import { onPostgres, runSql } from "../support/database.js";
import { times } from "../support/nodes.js";
import { watchReads } from "../support/reads.js";
import { serve } from "../support/service.js";
import { openStream } from "../support/stream.js";

const NOTES = `
ninefold: 1
service: { name: notes }
auth:
  schemes: { key: { type: apiKey } }
  roles: [boss]
  allow: { "*": true, $event.stream: true }
resources:
  note: { fields: { text: { type: string }, pay: { type: integer, read: "='boss' in caller.roles" } } }
events: { types: { made: note.create } }
limits: { body: 4mb }`;

async function start(options = {}) {
  const served = await serve(NOTES, options);
  const { service, url, anonymous } = served;
  async function join(tenant, more = {}) {
    const key = await service.keys.create({ tenant, ...more });
    const headers = { authorization: `Bearer ${key.secret}` };
    const request = { method: "GET", url: "/events/stream", headers, address: "127.0.0.1", origin: url };
    return {
      key,
      api: anonymous.with(headers),
      open: () => openStream(`${url}/events/stream`, headers),
      /** Without a socket, whose buffers would take some megabytes. */
      openUnread: async () =>
        (await service.handle({ ...request, readBody: async () => Buffer.alloc(0) })).stream!,
    };
  }
  return { ...served, join };
}

const textsOf = (stream) => () => stream.events().map(({ body }) => body.data.text);

test("idle streams read nothing for themselves, while another tenant writes and until their key ends", async () => {
  const { service, api, join, faults } = await start();
  const members = await times(150, (at) => join(`t${at}`));
  const streams = await times(150, (at) => members[at]!.open());
  await times(150, (at) => members[at]!.api.create("/notes", { text: `${at}` }));
  await expect
    .poll(() => streams.map((stream) => textsOf(stream)()))
    .toEqual(streams.map((_, at) => [`${at}`]));

  const [reads, checks] = [watchReads(service), vi.spyOn(service.keys, "findByHash")];
  const looks = vi.spyOn(service.engine.database.reader, "rows");
  const started = Date.now();
  await times(20, () => api.create("/notes"));
  await service.keys.revoke(members[7]!.key.id);
  await expect.poll(() => streams[7]!.ended).toBe(true);
  await sleep(400);
  const seconds = Math.ceil((Date.now() - started) / 1000);
  expect(reads).not.toHaveBeenCalled();
  expect(checks.mock.calls.length).toBeLessThan(20 + 60 * seconds);
  expect(looks.mock.calls.filter(([text]) => text.includes("nf_event")).length).toBeLessThan(20 * seconds);
  expect(streams.filter(({ ended }) => ended)).toHaveLength(1);
  expect(faults()).toEqual([]);
});

test("the look for ended keys walks no others", async () => {
  const { service } = await start();
  const { reader } = service.engine.database;
  const explain = onPostgres ? "EXPLAIN" : "EXPLAIN QUERY PLAN";
  let plan;
  const rows = async (text, cells) => (plan = await reader.rows(`${explain} ${text}`, cells));
  await listHoldersOfEndedKeys({ ...reader, rows }, Date.now() - 5000, Date.now());
  expect(plan.join()).toContain("nf_key_ends_at");
});

test("no event leaves under a key that is gone, or with a role that it has lost", async () => {
  const { api, db, service, join } = await start();
  const [gone, demoted] = [await join("acme"), await join("acme", { roles: ["boss"] })];
  const [ended, kept] = [await gone.open(), await demoted.open()];
  await runSql(db, `UPDATE nf_key SET roles = '[]' WHERE id = '${demoted.key.id}'`);
  await service.keys.remove(gone.key.id);
  await sleep(150);
  await api.create("/notes", { text: "late", pay: 7_000_001 });
  await expect.poll(textsOf(kept)).toEqual(["late"]);
  await expect.poll(() => ended.ended).toBe(true);
  expect(kept.text).not.toContain("7000001");
  expect(ended.events()).toEqual([]);
});

test("every commit arrives once and in order, also from another process and during a read", async () => {
  const { db, join } = await start();
  const other = await serve(NOTES, { db });
  const member = await join("acme");
  const streams = await times(3, member.open);
  await times(4, async (writer) => {
    for (let at = 0; at < 30; at++) await (writer % 2 ? member : other).api.create("/notes");
  });
  await other.api.create("/notes", { text: "last" });
  const ids = (await runSql(db, "SELECT id FROM nf_event ORDER BY nf_seq")).map(({ id }) => id);
  expect(ids).toHaveLength(121);
  for (const stream of streams) await expect.poll(() => stream.events().map(({ id }) => id)).toEqual(ids);
});

test("a tenant's streams are limited, and no other's by them", async () => {
  const { join } = await start({ maxStreams: 2 });
  const [ada, bob, stranger] = [await join("acme"), await join("acme"), await join("other")];
  const opened = await times(4, ada.open);
  await expect.poll(() => opened.filter(({ ended }) => ended)).toHaveLength(2);
  const taken = opened.filter(({ ended }) => !ended);
  const refused = await bob.api.get("/events/stream");
  expectError(refused, 429, "rate_limited");
  expect(JSON.stringify(refused.body)).toContain("A tenant may have 2 streams open.");
  expect((await stranger.openUnread()).readable).toBe(true);
  taken[0]!.close();
  await expect.poll(bob.openUnread).toBeDefined();
});

test("readers who take nothing hold only their tenant's share, and make room for one who reads", async () => {
  const { join, faults } = await start();
  const [noisy, quiet] = [await join("noisy"), await join("quiet")];
  // One by one, as they are fed in the order in which they were admitted.
  const unread: Awaited<ReturnType<typeof noisy.openUnread>>[] = [];
  while (unread.length < 18) unread.push(await noisy.openUnread());
  const [reader, neighbour] = [await noisy.open(), await quiet.open()];
  const countFed = () => unread.filter(({ readableLength }) => readableLength > 1000).length;
  let fedAtFirstDrop;
  for (const stream of unread) stream.once("close", () => (fedAtFirstDrop ??= countFed()));
  await noisy.api.create("/notes", { text: "é".repeat(1_500_000) });
  await quiet.api.create("/notes", { text: "heard" });
  await expect.poll(textsOf(neighbour)).toEqual(["heard"]);
  await expect
    .poll(() => textsOf(reader)().map((text) => /^é+$/.test(text) && text.length))
    .toEqual([1_500_000]);
  // 32 MB hold 11 of them, and four reads may be under way.
  expect(fedAtFirstDrop).toBeLessThan(16);
  expect(unread.at(-1)!.destroyed).toBe(false);
  expect(reader.ended).toBe(false);
  expect(faults()).toEqual([]);
});
