// Many streams and many tenants.
import { once } from "node:events";
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { copyKey, secretOf } from "../harness/databases.js";
import { inParallel } from "../harness/orders.js";
import { LEAST_MS } from "./noisy.js";
import { createOrder, setPiece } from "./sizes.js";

const names = (prefix, count) => Array.from({ length: count }, (_, at) => prefix + at);
/** Each stream has one heartbeat in this time. */
const IDLE_MS = 15_000;

async function openStream(url, caller) {
  const headers = { authorization: `Bearer ${secretOf(caller)}`, accept: "text/event-stream" };
  const request = get(`${url}/v1/events`, { agent: false, headers }).on("error", () => undefined);
  const [response] = await once(request, "response");
  const stream = { response, events: 0, ended: false };
  response.on("error", () => undefined).on("close", () => (stream.ended = true));
  response.on("data", (chunk) => (stream.events += chunk.includes("\nevent: ") ? 1 : 0));
  return stream;
}

/** As a percentage of one core. */
async function measureCpu(server, milliseconds) {
  const before = server.cpu();
  await sleep(milliseconds);
  return (server.cpu() - before) / milliseconds / 10;
}

const streams = {
  async fill({ db, addCallers }) {
    await copyKey(db, names("t", 2000));
    await addCallers(names("caller", 20));
  },
  cases: {
    "2,000 tenants have an idle one each": {
      leavesOpen: true,
      async prepare(_, { server }) {
        const without = await measureCpu(server, 1000);
        const open = await inParallel(2000, (at) => openStream(server.url, `t${at}`));
        await sleep(1000);
        return { open, without, idle: await measureCpu(server, IDLE_MS) };
      },
      async noise(noisy, _, { open, without, idle }) {
        noisy.notes.push(`idle CPU ${idle.toFixed(1)}% of a core, ${without.toFixed(1)}% without streams`);
        noisy.check(idle < 5, "idle streams take over 5% of a core");
        await sleep(LEAST_MS - 1000);
        const { id: customer } = await noisy.ask("POST", "/customers", { email: "a@example.com" }, "t1234");
        await noisy.send("POST", "/orders", { body: { customer, amount: 1 }, caller: "t1234" });
        await sleep(1000);
        noisy.check(
          open.every(({ events }, at) => events === (at === 1234 ? 1 : 0)),
          "an event was missed or misplaced",
        );
        noisy.check(
          open.every(({ ended }) => !ended),
          "a stream ended",
        );
      },
    },
    "one tenant's 2,000 wake for a small event and a large one, and half take nothing": {
      async prepare(noisy, { server }) {
        const order = await createOrder(noisy);
        for (let at = 0; at < 16; at++) await setPiece(noisy, order, at);
        // The last event is small, as each stream reads it to find its start.
        await createOrder(noisy);
        return { order, open: await inParallel(2000, (at) => openStream(server.url, `caller${at % 20}`)) };
      },
      async noise(noisy, _, { order, open }) {
        const started = performance.now();
        await createOrder(noisy);
        await noisy.until(() => open.every(({ events }) => events === 1));
        noisy.notes.push(`a small event reached all in ${(performance.now() - started).toFixed(0)} ms`);
        for (const [at, { response }] of open.entries()) if (at % 2 === 1) response.pause();
        await setPiece(noisy, order, 0, "y");
        await sleep(LEAST_MS);
        noisy.notes.push(`the large one reached ${open.filter(({ events }) => events > 1).length} so far`);
      },
    },
  },
};

const tenants = {
  fill: ({ db }) => copyKey(db, names("t", 10_000)),
  cases: {
    "10,000 have a write each, 64 at once": {
      noise: (noisy) =>
        inParallel(10_000, (at) =>
          noisy.send("POST", "/customers", { body: { email: "a@example.com" }, caller: `t${at}` }),
        ),
    },
  },
};

export const crowds = { streams, tenants };
