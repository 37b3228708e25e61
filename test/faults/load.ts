import { setTimeout as sleep } from "node:timers/promises";
import { seeded } from "../support/random.js";
import { call, type Node } from "./node.js";

const WRITERS = 8;
// Keeps the run's data small enough to read back whole.
const PAUSE_MS = 10;

/**
 * Writes transfers until stopped. Half of the writers repeat a request with its idempotency key until it is
 * acknowledged. The others send each once and without a key, so only the server could double it.
 */
export function startLoad(nodes: Node[], accounts: string[], seed) {
  const { below, pick } = seeded(seed);
  let [serials, stopping, lastAt] = [0, false, Date.now()];
  const load = {
    /** From serial to the id in the reply. */
    acknowledged: new Map<number, string>(),
    /** Answered 503, or not at all. */
    failed: 0,
    unexpected: [] as string[],
    longestPause: 0,
    note: "",
    async stop() {
      stopping = true;
      await Promise.all(writers);
    },
  };

  async function attempt(node: Node, body, headers) {
    if (node.url === undefined) return false;
    const reply = await call(node, "/transfers", body, headers).catch(() => undefined);
    if (reply?.status === 201) {
      load.acknowledged.set(body.serial, reply.body.id);
      load.longestPause = Math.max(load.longestPause, Date.now() - lastAt);
      lastAt = Date.now();
    } else if (reply === undefined || reply.status === 503) load.failed++;
    else load.unexpected.push(`${reply.status} ${JSON.stringify(reply.body)}`);
    return reply?.status === 201;
  }

  async function write(index: number) {
    // Each keeps to one node until it fails, so that a frozen node does not trap them all.
    let turn = Math.floor(index / 2);
    while (!stopping) {
      const body = {
        serial: ++serials,
        from: pick(accounts),
        to: pick(accounts),
        amount: 1 + below(100),
        note: load.note,
      };
      const repeats = index % 2 === 0;
      const headers = repeats ? { "idempotency-key": `k${body.serial}` } : {};
      while (!(await attempt(nodes[turn % nodes.length], body, headers)) && repeats && !stopping) {
        turn++;
        await sleep(PAUSE_MS);
      }
      turn = Math.floor(index / 2);
      await sleep(PAUSE_MS);
    }
  }

  const writers = Array.from({ length: WRITERS }, (_, index) => write(index));
  return load;
}
