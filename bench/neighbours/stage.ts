// One database with its server, the quiet tenant's probe, and a receiver for the noisy tenant's webhooks.
import { fork } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { copyKey, insertRecords, isPostgres, runSql, secretOf } from "../harness/databases.js";
import { setUp, extendSpec, startNinefold, stopAll } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

const WARM_UP_MS = 1000;
const START_PATIENCE_MS = 30_000;

const QUIET = `
resources:
  ping: { fields: { due_at: { type: timestamp } } }
states:
  ping:
    status:
      values: [waiting, rung]
      initial: waiting
      transitions: { ring: { from: waiting, to: rung, at: =self.due_at } }
endpoints:
  routes: { POST /pings: ping.create, GET /pings: ping.list, "GET /pings/{id}": ping.get }
events:
  types: { ping.made: ping.create, ping.rang: ping.ring }`;

/** Rejects with `complaint` unless the work is done in time. */
export function within(milliseconds, complaint, work) {
  const late = sleep(milliseconds, undefined, { ref: false }).then(() =>
    Promise.reject(new Error(complaint)),
  );
  return Promise.race([work, late]);
}

async function startProbe(url) {
  const child = fork(new URL("probe.js", import.meta.url), [url, secretOf("quiet")], {
    execArgv: [],
    silent: true,
  });
  let errors = "";
  child.stderr.on("data", (text) => (errors += text));
  const ended = once(child, "close").then(() =>
    Promise.reject(new Error(`the probe failed: ${/^\w*Error.*/m.exec(errors)?.[0]}`)),
  );
  const next = async () => (await Promise.race([once(child, "message"), ended]))[0];
  await next();
  return {
    start: () => child.send("start"),
    stop: () => (child.send("stop"), next()),
    close: () => child.kill(),
  };
}

/** It answers `/quick/…` at once, `/slow/…` after two seconds, and anything else never. */
async function startReceiver() {
  const http = createServer((request, response) => {
    request.resume().on("end", () => {
      receiver.taken++;
      if (request.url.startsWith("/quick/")) response.end();
      else if (request.url.startsWith("/slow/")) setTimeout(() => response.end(), 2000);
    });
  });
  await once(http.listen({ port: 0, host: "127.0.0.1", backlog: 8192 }), "listening");
  const url = `http://127.0.0.1:${(http.address() as any).port}`;
  const receiver = { url, taken: 0, close: () => http.close().closeAllConnections() };
  return receiver;
}

/** A scene has a `spec` to add to the orders example, and may `fill` the tables before the server first starts. */
export async function openStage(db, { spec: added = "", fill = async (_stage) => {}, analyzed = true }) {
  const { against: cli } = settings;
  const spec = extendSpec(QUIET, added);
  const secret = setUp(db, cli, spec);
  const stage = {
    db,
    receiver: await startReceiver(),
    server: undefined,
    probe: undefined,
    insert: (table, count, prefix, cells = {}) => insertRecords(db, "noisy", table, count, prefix, cells),
    /** More keys for the noisy tenant. */
    async addCallers(names) {
      await copyKey(db, names);
      await runSql(db, `UPDATE nf_key SET nf_tenant = 'noisy' WHERE nf_tenant IN ('${names.join("', '")}')`);
    },
    /** Kills the server if it runs. Without `warm`, the new one has had no time to get through a backlog. */
    async restart({ warm = true } = {}) {
      await stage.halt();
      const flags = ["--allow-webhook-net", "127.0.0.1/32"];
      const starting = startNinefold(db, { cli, spec, secret, flags });
      stage.server = await within(START_PATIENCE_MS, "the server did not start", starting);
      stage.probe = await within(START_PATIENCE_MS, "the probe was not served", startProbe(stage.server.url));
      if (!warm) return;
      stage.probe.start();
      await sleep(WARM_UP_MS);
      await stage.probe.stop();
    },
    async halt() {
      stage.probe?.close();
      stage.server = stage.probe = undefined;
      // A profile is written only in an orderly stop.
      if (settings.profile)
        await Promise.race([stopAll(), sleep(START_PATIENCE_MS, undefined, { ref: false })]);
      await stopAll("SIGKILL");
    },
    async close() {
      await stage.halt();
      stage.receiver.close();
    },
  };
  await copyKey(db, ["quiet", "noisy"]);
  await fill(stage);
  if (analyzed && isPostgres(db)) await runSql(db, "ANALYZE");
  return stage;
}
