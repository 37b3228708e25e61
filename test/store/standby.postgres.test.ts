import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { openService } from "../../src/index.js";
import { scratch } from "../support/files.js";
import { tally, times } from "../support/nodes.js";
import { PGBOUNCER, startPooler } from "../support/postgres-pooler.js";
import { freePort } from "../support/ports.js";
import { findPostgres, query, startPostgres } from "../support/postgres.js";
import { ninefold } from "../support/process.js";
import { startProxy } from "../support/proxy.js";
import { compile, serve } from "../support/service.js";

const NOTES = `ninefold: 1
service: { name: notes }
auth: none
resources:
  note: { fields: { text: { type: string } } }
`;
const settings = { fsync: "off" };
let primary, standby;

// The standby has the service's tables. Then it stops following, so a read from it misses every later write.
beforeAll(async () => {
  if (findPostgres() === undefined) return;
  primary = await startPostgres({ settings });
  await (await openService(compile(NOTES), { db: primary.url })).close();
  standby = await startPostgres({ settings, standbyOf: primary.url });
  await query(standby.url, "SELECT pg_wal_replay_pause()");
});
afterAll(() => Promise.all([primary?.remove(), standby?.remove()]));

const hosts = (...servers) =>
  `postgres://ninefold@${servers.map(({ port }) => `127.0.0.1:${port}`).join()}/postgres`;
const statusOf = (api, path) => async () => (await api.get(path)).status;

async function startAddress(server) {
  const address = await startProxy(server.url);
  onTestFinished(address.close);
  return address;
}

/** Once the node has recovered, every one of many reads at once must find a new note. */
async function expectReadsToFollowWrites(api) {
  await expect.poll(async () => (await api.post("/notes", {})).status).toBe(201);
  const { id } = await api.create("/notes");
  let missed = 0;
  async function readMany() {
    const counts = tally(await times(24, (index) => api.get(index % 2 ? `/notes/${id}` : "/notes?limit=1")));
    missed += counts[404] ?? 0;
    return counts;
  }
  await expect.poll(readMany).toEqual({ 200: 24 });
  expect(missed).toBe(0);
  await expect.poll(statusOf(api, "/_ready")).toBe(200);
}

test.for(["directly", "through PgBouncer"])(
  "while the address leads %s to a standby the node is not ready, and it never reads from there",
  async (way, { skip }) => {
    skip(way !== "directly" && PGBOUNCER === undefined);
    const address = await startAddress(primary);
    const pooler = way === "directly" ? undefined : await startPooler(address.url);
    onTestFinished(async () => pooler?.remove());
    const { api } = await serve(NOTES, { db: (pooler ?? address).url });
    const { id } = await api.create("/notes");

    address.leadTo(standby.url);
    address.cut();
    expect(tally(await times(24, () => api.get(`/notes/${id}`)))).toEqual({ 503: 24 });
    expect((await api.post("/notes", {})).status).toBe(503);
    expect((await api.get("/_ready")).status).toBe(503);

    address.leadTo(primary.url);
    await expectReadsToFollowWrites(api);
  },
);

test("a node that starts on a standby is not ready, and leaves it unasked when the primary is back", async () => {
  const { id } = await (await serve(NOTES, { db: primary.url })).api.create("/notes");
  const address = await startAddress(standby);
  const { api } = await serve(NOTES, { db: address.url });
  expect((await api.get("/_ready")).status).toBe(503);
  expect(tally(await times(24, () => api.get("/notes")))).toEqual({ 200: 24 });
  address.leadTo(primary.url);
  await expect.poll(statusOf(api, `/notes/${id}`)).toBe(200);
  await expectReadsToFollowWrites(api);
});

test("export reads from a standby, and a command that writes says what is wrong", async () => {
  const spec = join(scratch(), "service.yaml");
  writeFileSync(spec, NOTES);
  for (const db of [standby.url, `${hosts(primary, standby)}?target_session_attrs=standby`]) {
    const { code, stderr } = await ninefold(["export", spec, "--db", db]);
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.not.stringContaining("Cannot") });
  }
  writeFileSync(spec, NOTES.replace("text:", "more: { type: string }, text:"));
  expect(await ninefold(["migrate", spec, "--db", standby.url])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/cannot execute .* Connect to the primary/),
  });
});

test("of several hosts, the one that takes writes is used", async () => {
  const closed = { port: await freePort() };
  for (const db of [
    hosts(closed, standby, primary),
    `${hosts(standby, primary)}?target_session_attrs=read-write`,
    `${hosts(primary, standby)}?target_session_attrs=primary`,
    `postgres:///postgres?user=ninefold&host=127.0.0.1,127.0.0.1&port=${standby.port},${primary.port}`,
  ]) {
    const { api, stop } = await serve(NOTES, { db });
    expect((await api.get(`/notes/${(await api.create("/notes")).id}`)).status).toBe(200);
    await stop();
  }
  await expect(
    serve(NOTES, { db: `${hosts(closed, standby)}?target_session_attrs=read-write` }),
  ).rejects.toThrow(new RegExp(`${closed.port}.*ECONNREFUSED.*${standby.port}.*is a standby`, "s"));
  await expect(serve(NOTES, { db: `${primary.url}?target_session_attrs=leader` })).rejects.toThrow(
    /target_session_attrs.*read-write/,
  );
});

test("a host that never answers is passed over after connect_timeout, and not asked again", async () => {
  const sockets: Socket[] = [];
  const silent = createServer((socket) => sockets.push(socket.on("error", () => undefined)));
  await once(silent.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    silent.close();
    for (const socket of sockets) socket.destroy();
  });
  const { api } = await serve(NOTES, { db: `${hosts(silent.address(), primary)}?connect_timeout=2` });
  await expectReadsToFollowWrites(api);
  expect(sockets).toHaveLength(1);
});

test("after a switchover, reads follow writes to the new primary although the old one still answers", async () => {
  const old = await startPostgres({ settings, standbyOf: primary.url });
  onTestFinished(old.remove);
  await query(old.url, "SELECT pg_promote()");
  const next = await startPostgres({ settings, standbyOf: old.url });
  onTestFinished(next.remove);
  const address = await startAddress(old);
  const nodes = [await serve(NOTES, { db: address.url }), await serve(NOTES, { db: hosts(old, next) })];
  for (const { api } of nodes) await expectReadsToFollowWrites(api);

  await query(old.url, "ALTER SYSTEM SET default_transaction_read_only = on");
  await query(old.url, "SELECT pg_reload_conf()");
  for (const { api } of nodes) await expect.poll(statusOf(api, "/_ready")).toBe(503);
  await query(next.url, "SELECT pg_promote()");
  address.leadTo(next.url);
  for (const { api } of nodes) await expectReadsToFollowWrites(api);
});
