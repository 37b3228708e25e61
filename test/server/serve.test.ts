import { once } from "node:events";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { get } from "node:http";
import { join } from "node:path";
import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { freshSqlite, runSql } from "../support/database.js";
import { scratch, scratchFile } from "../support/files.js";
import { CLI, createKey, launch, listening, ninefold, startServer } from "../support/process.js";
import { serve } from "../support/service.js";
import { SHOP } from "../support/transfer.js";

async function serveShop(flags: string[] = [], start = startServer) {
  const [spec, db] = [scratchFile("service.yaml", SHOP), freshSqlite()];
  const key = await createKey(spec, db);
  const server = await start(["serve", spec, "--db", db, ...flags]);
  return { ...server, db, key, api: client(server.url, { authorization: `Bearer ${key}` }) };
}

test("the log has each request under its id, and no secret; a stop is announced first", async () => {
  const { api, key, stop, child } = await serveShop(["--stop-delay", "3s"]);
  const created = await api.post("/items", { pin: "hush-body" });
  await api.get("/items?name=hush-query", { cookie: "hush-cookie" });
  child.kill("SIGTERM");
  await expect.poll(async () => (await api.get("/_ready")).status, { interval: 20 }).toBe(503);
  expect((await api.get("/items")).status).toBe(200);
  const { code, stderr } = await stop("SIGCONT");
  expect(code).toBe(0);
  const lines = stderr
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(lines.find(({ requestId }) => requestId === created.headers.get("request-id"))).toMatchObject({
    level: "info",
    method: "POST",
    route: "/items",
    tenant: "acme",
    status: 201,
  });
  expect(lines[0].msg).toContain("stored unencrypted");
  expect(lines.at(-1).msg).toBe("stopped");
  for (const secret of [key, "hush"]) expect(stderr).not.toContain(secret);
});

test("a client's text cannot break out of its log line", async () => {
  const { url, stop } = await serveShop();
  const path = '/a"b\\","level":"x';
  await once(
    get(url, { path }, (reply) => reply.resume()),
    "close",
  );
  const lines = (await stop()).stderr
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const { pid, hostname } = lines[0];
  expect(lines.filter(({ kind }) => kind === "request")).toEqual([
    {
      level: "info",
      time: expect.stringMatching(/^\d{4}-.*Z$/),
      pid,
      hostname,
      kind: "request",
      requestId: expect.stringMatching(/^req_/),
      method: "GET",
      path,
      status: 404,
      milliseconds: expect.any(Number),
      msg: "request",
    },
  ]);
});

test("metrics go by route template, on their own port, and show the backlog", async () => {
  const { api, db, output } = await serveShop(["--metrics-port", "0"]);
  const { id } = await api.create("/items");
  await api.create("/items");
  await api.get(`/items/${id}`);
  expect((await api.get("/metrics")).status).toBe(404);
  await runSql(db, `UPDATE nf_timer SET run_at = NULL WHERE record = '${id}'`);
  // A timer that can be neither taken nor put off stays due.
  const refuse = "BEGIN SELECT RAISE(ABORT, 'stuck'); END";
  await runSql(db, `CREATE TRIGGER stuck BEFORE DELETE ON nf_timer ${refuse}`);
  await runSql(db, `CREATE TRIGGER held BEFORE UPDATE ON nf_timer WHEN NEW.run_at > OLD.run_at ${refuse}`);
  await api.create("/items");
  await runSql(
    db,
    `UPDATE nf_timer SET run_at = ${Date.now() - 600_000} WHERE record = (SELECT max(record) FROM nf_timer WHERE run_at > 0)`,
  );
  const text = await (await fetch(/http:\S+\/metrics/.exec(output.stdout)![0])).text();
  expect(text.split("\n")).toEqual(
    expect.arrayContaining([
      'ninefold_requests_total{method="GET",route="/items/{id}",status="200"} 1',
      'ninefold_requests_total{method="GET",route="other",status="404"} 1',
      'ninefold_request_duration_seconds_count{method="POST",route="/items"} 3',
      'ninefold_backlog_waiting{queue="timers"} 2',
      'ninefold_backlog_due{queue="timers"} 1',
      'ninefold_backlog_parked{queue="timers"} 1',
      'ninefold_backlog_age_seconds{queue="deliveries"} 0',
      expect.stringMatching(/^ninefold_backlog_age_seconds{queue="timers"} 6\d\d/),
      "ninefold_ready 1",
    ]),
  );
  expect(text).not.toContain(id);
  expect((await api.get("/_health")).body.backlog_age_seconds.timers).toBeGreaterThanOrEqual(600);
});

test.each(["full", "closed", "not read"])("the service outlives a log that is %s", async (fault) => {
  const onFullDisk = (args) =>
    listening(launch("sh", ["-c", 'exec "$@" --port 0 2>/dev/full', "sh", process.execPath, CLI, ...args]));
  const { api, child } = await serveShop([], fault === "full" ? onFullDisk : startServer);
  if (fault === "closed") child.stderr.destroy();
  if (fault === "not read") child.stderr.pause();
  for (let n = 0; n < 100; n++) expect((await api.get(`/${"x".repeat(8000)}`)).status).toBe(404);
  await api.create("/items");
  child.kill("SIGTERM");
  await expect.poll(() => child.exitCode).toBe(0);
  child.stderr.resume();
});

test("a log that is not read keeps 4 MB of lines, and then says how many it dropped", async () => {
  const { api, child } = await serveShop();
  let text = "";
  child.stderr.on("data", (more) => (text += more)).pause();
  for (let n = 0; n < 400; n++) await api.get(`/${"x".repeat(15_000)}`);
  child.stderr.resume();
  await expect.poll(() => text).toMatch(/log lines were dropped"}\n/);
  const lines = text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const dropped = lines.at(-1).lines;
  expect(dropped).toBeGreaterThan(0);
  expect(text.split('"path":"/x').length - 1 + dropped).toBe(400);
});

test("a backup taken under load restores, and is never written over", async () => {
  const { api, db, key } = await serveShop();
  const acknowledged: string[] = [];
  const load = { on: true };
  const writers = Array.from({ length: 8 }, async () => {
    while (load.on) acknowledged.push((await api.create("/items")).id);
  });
  await expect.poll(() => acknowledged.length).toBeGreaterThan(100);
  const before = [...acknowledged];
  const folder = scratch();
  const copy = join(folder, "copy.db");
  const { code, stderr } = await ninefold(["backup", "--db", db, "-o", copy]);
  load.on = false;
  await Promise.all(writers);
  expect(code, stderr).toBe(0);
  expect(acknowledged.length).toBeGreaterThan(before.length + 8);
  expect([readdirSync(folder), statSync(copy).mode & 0o777]).toEqual([["copy.db"], 0o600]);

  const bytes = readFileSync(copy);
  expect((await ninefold(["backup", "--db", db, "-o", copy])).stderr).toContain("exists already");
  expect(readFileSync(copy).equals(bytes)).toBe(true);

  const restored = client((await serve(SHOP, { db: copy })).url, { authorization: `Bearer ${key}` });
  const ids = new Set((await restored.all("/items?limit=100")).map(({ id }) => id));
  expect(before.filter((id) => !ids.has(id))).toEqual([]);
  expect(new Set((await restored.all("/events?limit=100")).map(({ data }) => data.id))).toEqual(ids);
  await restored.create("/items");
});
