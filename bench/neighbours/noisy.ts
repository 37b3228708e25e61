// The noisy tenant's client, which keeps count of what it got.
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "undici";
import { secretOf } from "../harness/databases.js";

/** A case lasts at least this long, which gives the quiet tenant 500 requests. */
export const LEAST_MS = 5000;

export const ALLOWED = /^2/;
export const REFUSED = /^4/;
/** A request that runs out of time may be told so. */
export const ALLOWED_IN_TIME = /^(2|50[34])/;

export function openNoisy(url) {
  const pool = new Pool(url);
  const started = performance.now();
  let closed = false;

  async function request(method, path, body, caller) {
    if (closed) throw new Error("The case is over.");
    const headers = { authorization: `Bearer ${secretOf(caller)}`, "content-type": "application/json" };
    return pool.request({ method, path: `/v1${path}`, headers, body: JSON.stringify(body) });
  }

  const noisy = {
    /** How many replies had each status. */
    statuses: {},
    slowest: 0,
    notes: [],
    /** What did not go as the case needs. Each makes it a miss. */
    faults: new Set(),
    check(holds, fault) {
      if (!holds) noisy.faults.add(fault);
    },

    /** Throws the reply's body away unread, as it may be very large. Gives the status. */
    async send(method, path, { body, expect = ALLOWED, caller = "noisy" }: any = {}) {
      const sent = performance.now();
      const reply = await request(method, path, body, caller);
      await reply.body.forEach(() => undefined);
      const status = reply.statusCode;
      noisy.statuses[status] = (noisy.statuses[status] ?? 0) + 1;
      noisy.slowest = Math.max(noisy.slowest, performance.now() - sent);
      noisy.check(expect.test(String(status)), `${method} ${path.replace(/\d+/g, "N")} got ${status}`);
      return status;
    },

    /** For a case's own preparations and checks, which are not counted. */
    async ask(method, path, body?, caller = "noisy"): Promise<any> {
      const reply = await request(method, path, body, caller);
      const text = await reply.body.text();
      if (reply.statusCode > 299) throw new Error(`${method} ${path}: ${text.slice(0, 300)}`);
      return JSON.parse(text);
    },

    /** Has each of `clients` do `step` again and again, for as long as a case lasts, or until it gives false. */
    async repeat(clients, step) {
      let count = 0;
      const work = async () => {
        while (performance.now() - started < LEAST_MS) if ((await step(count++)) === false) return;
      };
      await Promise.all(Array.from({ length: clients }, work));
    },

    async until(holds) {
      while (!(await holds())) {
        if (closed) throw new Error("The case is over.");
        await sleep(100);
      }
    },

    close() {
      closed = true;
      return pool.destroy();
    },
  };
  return noisy;
}
