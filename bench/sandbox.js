// What a sandbox's tenants cost: `npm run build && node bench/sandbox.js`. Client and server share this process.
import { cpus } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { startSandbox } from "../dist/testing/index.js";

const TENANTS = 2000;
const IDLE_MS = 5000;

async function timeEach(name, items, task) {
  const times = [];
  for (const item of items) {
    const started = performance.now();
    await task(item);
    times.push(performance.now() - started);
  }
  times.sort((a, b) => a - b);
  const at = (share) => times[Math.floor(share * times.length)].toFixed(2);
  console.log(`${name}: median ${at(0.5)} ms, p99 ${at(0.99)} ms`);
}

async function measureIdle(name) {
  await sleep(3000);
  const before = process.cpuUsage();
  await sleep(IDLE_MS);
  const { user, system } = process.cpuUsage(before);
  console.log(`${name}: ${((user + system) / 10 / IDLE_MS).toFixed(1)}% of a core`);
}

console.log(
  `Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}, ${TENANTS} tenants over HTTP, one at a time`,
);
const sandbox = await startSandbox(new URL("../examples/orders/service.yaml", import.meta.url));
await measureIdle("idle, no tenants");

const tenants = [];
await timeEach("fresh tenant", Array.from({ length: TENANTS }), async () =>
  tenants.push(await sandbox.createTenant()),
);
for (const tenant of tenants) {
  await tenant.seed({
    customer: [{ id: "cus_1", email: "ada@example.com" }],
    order: [{ id: "ord_1", customer: "cus_1", amount: 1000 }],
  });
}
await timeEach("advance, no timer due", tenants, (tenant) => tenant.advance("10m"));
await measureIdle("idle, every clock ahead with a timer waiting");
await timeEach("advance, one timer due", tenants, (tenant) => tenant.advance("21m"));
await timeEach("delete tenant", tenants, (tenant) => tenant.delete());
await sandbox.close();
