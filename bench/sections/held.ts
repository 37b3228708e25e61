// What replies cost while they are held, and how soon they leave when another node changes their records.
import { setTimeout as sleep } from "node:timers/promises";
import { Pool } from "undici";
import { isPostgres, onBothDatabases } from "../harness/databases.js";
import { judge, median } from "../harness/load.js";
import { fill, inParallel } from "../harness/orders.js";
import { extendSpec, startNinefold } from "../harness/servers.js";

const HELD = 1000;
const IDLE_SECONDS = 10;

const SPEC = `
endpoints:
  routes:
    GET /orders/{id}/paid: { operation: order.get, wait: { until: "=self.status == 'paid'", timeout: 5m } }
`;

export function held() {
  return onBothDatabases([], async (name, newDatabase) => {
    const [db, spec] = [await newDatabase(), extendSpec(SPEC)];
    const { orders, secret, stop } = await fill(await startNinefold(db, { spec }), HELD);
    // In a new process, so that no garbage of the filling counts as its size before.
    await stop();
    const server = await startNinefold(db, { spec, secret });
    const writer = isPostgres(db) ? await startNinefold(db, { spec, secret }) : server;
    async function measureIdle() {
      const cpu = server.cpu();
      await sleep(IDLE_SECONDS * 1000);
      return { memory: server.memory(), load: (server.cpu() - cpu) / IDLE_SECONDS / 10_000 };
    }
    const before = await measureIdle();
    const pool = new Pool(server.url, { connections: HELD });
    const replies = orders.map(async (id) => {
      const { body } = await pool.request({
        method: "GET",
        path: `/v1/orders/${id}/paid`,
        headers: server.headers,
      });
      const { status }: any = await body.json();
      if (status !== "paid") throw new Error(`A held reply had the status ${status}.`);
      return performance.now();
    });
    await sleep(2000);
    const during = await measureIdle();
    const paid = await inParallel(HELD, async (at) => {
      await writer.call("POST", `/v1/orders/${orders[at]}/pay`, {});
      return performance.now();
    });
    const delays = (await Promise.all(replies)).map((time, at) => time - paid[at]);
    await pool.close();
    const added = during.memory - before.memory;
    console.log(
      `${name}: ${during.load.toFixed(1)}% of a core while they wait, ${before.load.toFixed(1)}% without them`,
    );
    console.log(
      `${name}: a reply follows its write by ${median(delays).toFixed(0)} ms, and ${Math.max(...delays).toFixed(0)} at most`,
    );
    judge(`${HELD} held replies cost under 50 MB (${name})`, `${added} MB`, added < 50);
  });
}
