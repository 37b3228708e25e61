// What a session, a cookie and an own key cost beside a key, and what logins cost other requests.
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "undici";
import { onBothDatabases } from "../harness/databases.js";
import { compare, judge } from "../harness/load.js";
import { fill, inParallel, requestsFor } from "../harness/orders.js";
import { extendSpec, startNinefold } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

const LOGINS = 50;
const PASSWORD = "a horse that staples";
/** The quiet client sends 125 requests a second. */
const STEP_MS = 8;

const SPEC = `
auth:
  schemes:
    people: { type: account, tenant: bench, verify: optional, cookie: true }
  allow: { $key.*: true }
endpoints:
  routes:
    POST /signup: $account.signup
    POST /login: $account.login
    POST /keys: $key.create
`;

const credentialsOf = (index) => ({ email: `p${index}@example.com`, password: PASSWORD });

async function compareReads(name, server, token) {
  const { secret } = await server.call("POST", "/v1/keys", {}, token);
  const { get: request } = requestsFor(server);
  const ways = {
    key: server.headers,
    session: { authorization: `Bearer ${token}`, tenant: "bench" },
    cookie: { cookie: `__Host-session=${token}` },
    "own key": { authorization: `Bearer ${secret}` },
  };
  const sides = Object.entries(ways).map(([way, headers]) => ({
    name: way,
    server: { ...server, headers },
    request,
  }));
  const [, ...others] = await compare(`get, ${name}`, sides);
  for (const [index, { ratio }] of others.entries())
    judge(
      `${sides[index + 1].name} reads at 0.9 of a key's rate (${name})`,
      (1 / ratio).toFixed(2),
      1 / ratio >= 0.9,
    );
}

/** Requests leave on a fixed schedule and are timed from when they should have left, so a stall counts in full. */
async function watchQuietly(server, milliseconds) {
  const started = performance.now();
  const asked = [];
  for (let step = 0; step * STEP_MS < milliseconds; step++) {
    const due = started + step * STEP_MS;
    if (due > performance.now()) await sleep(due - performance.now());
    const reply =
      step % 4 === 0
        ? server.call("POST", "/v1/orders", { customer: server.customers[0], amount: 1 })
        : server.call("GET", `/v1/orders/${server.orders[step % server.orders.length]}`);
    asked.push(reply.then(() => performance.now() - due));
  }
  const times = (await Promise.all(asked)).toSorted((a, b) => a - b);
  return times[Math.ceil(times.length * 0.99) - 1];
}

async function crowdWithLogins(name, server) {
  const milliseconds = 1000 * Math.max(3, settings.rounds * settings.seconds);
  const alone = await watchQuietly(server, milliseconds);
  // Connections of their own, so that the quiet client never waits for one.
  const pool = new Pool(server.url, { connections: LOGINS });
  const crowd = { logins: 0, stopped: false };
  async function keepLoggingIn(index) {
    while (!crowd.stopped) {
      const { statusCode, body } = await pool.request({
        method: "POST",
        path: "/v1/login",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(credentialsOf(index)),
      });
      const text = await body.text();
      if (statusCode !== 201) throw new Error(`A login answered ${statusCode}: ${text}`);
      if (!crowd.stopped) crowd.logins++;
    }
  }
  server.resetPeakMemory();
  const [p99] = await Promise.all([
    watchQuietly(server, milliseconds).finally(() => (crowd.stopped = true)),
    inParallel(LOGINS, keepLoggingIn),
  ]);
  const peak = server.peakMemory();
  await pool.close();
  const rate = (crowd.logins / milliseconds) * 1000;
  console.log(`${rate.toFixed(0)} logins a second. Without them, p99 is ${alone.toFixed(1)} ms.`);
  judge(`${LOGINS} concurrent logins leave p99 under 100 ms (${name})`, `${p99.toFixed(1)} ms`, p99 < 100);
  judge(`and the server under 300 MB (${name})`, `${peak} MB`, peak < 300);
}

export function accounts() {
  return onBothDatabases(["reads", "logins"], async (name, newDatabase) => {
    const server = await fill(await startNinefold(await newDatabase(), { spec: extendSpec(SPEC) }));
    const people = await inParallel(LOGINS, (index) =>
      server.call("POST", "/v1/signup", credentialsOf(index)),
    );
    const parts = settings.pick(["reads", "logins"]);
    if (parts.includes("reads")) await compareReads(name, server, people[0].token);
    if (parts.includes("logins")) await crowdWithLogins(name, server);
    await server.stop();
  });
}
