// The quiet tenant, in a process of its own so that the noisy client's work does not delay it: `fork(probe, [URL, KEY])`.
// Requests leave on a fixed schedule and are timed from when they should have left, so a stall counts in full.
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "undici";

const STEP_MS = 8;
/** 125 requests a second, of which 100 are the tenant's. */
const SCHEDULE = "get create get health get list get create get ready".split(" ");
const TIMER_MS = 500;
/** How long it waits in the end for replies, timers and webhooks. */
const GRACE_MS = 3000;

const [url, secret] = process.argv.slice(2);
const pool = new Pool(url);
const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" };
const now = () => performance.timeOrigin + performance.now();

async function call(path, body) {
  const reply = await pool.request({
    method: body ? "POST" : "GET",
    path,
    headers,
    body: JSON.stringify(body),
  });
  const text = await reply.body.text();
  if (reply.statusCode > 299) throw new Error(String(reply.statusCode));
  return text;
}

/** When each webhook first came, by `TYPE ID`. */
const arrivals = new Map();
const receiver = createServer((request, response) => {
  const note = ({ type, data }) =>
    arrivals.has(`${type} ${data.id}`) || arrivals.set(`${type} ${data.id}`, now());
  void json(request)
    .then(note, () => undefined)
    .then(() => response.end());
});
await once(receiver.listen(0, "127.0.0.1"), "listening");

// A probe before this one may have subscribed.
for (const { id } of JSON.parse(await call("/v1/webhooks")).data)
  await (await pool.request({ method: "DELETE", path: `/v1/webhooks/${id}`, headers })).body.dump();
await call("/v1/webhooks", {
  url: `http://127.0.0.1:${receiver.address().port}/`,
  events: ["ping.made", "ping.rang"],
});
const first = JSON.parse(await call("/v1/pings", {}));

async function create(awaited) {
  const due = Math.ceil(now()) + TIMER_MS;
  const { id } = JSON.parse(await call("/v1/pings", { due_at: new Date(due).toISOString() }));
  awaited.push({ kind: "webhook", name: `ping.made ${id}`, from: now() });
  // A timer that was stored late is not to blame for that.
  awaited.push({ kind: "timer", name: `ping.rang ${id}`, from: Math.max(due, now()) });
}

const REQUESTS = {
  get: () => call(`/v1/pings/${first.id}`),
  list: () => call("/v1/pings?limit=20"),
  create,
  health: () => call("/_health"),
  ready: () => call("/_ready"),
};

let stopping = false;

/** Gives a sample for each request, timer and webhook. */
async function watch() {
  const [requests, awaited, started] = [[], [], now()];
  for (stopping = false; !stopping; await sleep(Math.max(0, started + requests.length * STEP_MS - now()))) {
    do {
      const request = {
        kind: SCHEDULE[requests.length % SCHEDULE.length],
        from: started + requests.length * STEP_MS,
      };
      requests.push(request);
      void REQUESTS[request.kind](awaited)
        .catch((error) => (request.failure = error.code ?? error.message))
        .then(() => (request.to = now()));
    } while (started + requests.length * STEP_MS <= now());
  }
  const isOver = () => requests.every(({ to }) => to) && awaited.every(({ name }) => arrivals.has(name));
  for (const end = now() + GRACE_MS; !isOver() && now() < end;) await sleep(20);
  return [...requests, ...awaited.map((one) => ({ ...one, to: arrivals.get(one.name) }))].map(
    ({ kind, from, to, failure }) => ({
      kind,
      milliseconds: Math.max(0, (to ?? now()) - from),
      failure: to === undefined ? "missing" : failure,
    }),
  );
}

process.on("disconnect", () => process.exit());
process.on("message", (order) => {
  if (order === "stop") stopping = true;
  else void watch().then((samples) => process.send(samples));
});
process.send("ready");
