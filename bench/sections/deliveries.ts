// Signed webhooks to a receiver on loopback, which checks every signature.
import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { judge, median } from "../harness/load.js";
import { fill, inParallel, ORDERS } from "../harness/orders.js";
import { newFile, startNinefold } from "../harness/servers.js";

const BACKLOG = ORDERS * 10;
const PATIENCE_MS = 300_000;

async function startReceiver() {
  const receiver = {
    url: "",
    key: Buffer.alloc(0),
    taken: new Set(),
    forged: 0,
    lastAt: 0,
    held: undefined as any[] | undefined,
  };
  const http = createServer((request, response) => {
    let body = "";
    request.on("data", (chunk) => (body += chunk));
    request.on("end", () => {
      const {
        "webhook-id": id,
        "webhook-timestamp": time,
        "webhook-signature": signature,
      } = request.headers as any;
      const expected = createHmac("sha256", receiver.key).update(`${id}.${time}.${body}`).digest("base64");
      if (signature !== `v1,${expected}`) receiver.forged++;
      receiver.taken.add(id);
      receiver.lastAt = performance.now();
      if (receiver.held === undefined) response.end();
      else receiver.held.push(response);
    });
  });
  await once(http.listen(0, "127.0.0.1").unref(), "listening");
  receiver.url = `http://127.0.0.1:${(http.address() as any).port}/`;
  return receiver;
}

export async function deliveries() {
  const receiver = await startReceiver();
  const server = await fill(
    await startNinefold(newFile(), { flags: ["--allow-webhook-net", "127.0.0.1/32"] }),
    100,
  );
  const { secret } = await server.call("POST", "/v1/webhooks", {
    url: receiver.url,
    events: ["order.created"],
  });
  receiver.key = Buffer.from(secret.replace("whsec_", ""), "base64");
  const order = () => server.call("POST", "/v1/orders", { customer: server.customers[0], amount: 5 });
  async function untilTaken(count, meanwhile = () => {}) {
    const deadline = performance.now() + PATIENCE_MS;
    while (receiver.taken.size < count) {
      assert.ok(performance.now() < deadline, `Only ${receiver.taken.size} of ${count} deliveries came.`);
      await sleep(100);
      meanwhile();
    }
  }

  // Until the service is idle.
  await sleep(1000);
  // From before the request, so this includes the commit itself.
  const delays = [];
  while (delays.length < 20) {
    const sent = performance.now();
    await order();
    await untilTaken(delays.length + 1);
    delays.push(receiver.lastAt - sent);
  }
  const slowest = Math.max(...delays);
  judge(
    "an idle service delivers within 100 ms",
    `median ${median(delays).toFixed(0)} ms, slowest ${slowest.toFixed(0)} ms`,
    slowest <= 100,
  );

  // A receiver that does not answer lets the backlog grow.
  receiver.held = [];
  await inParallel(BACKLOG, () => order().then(() => undefined));
  const [started, cpu, memory] = [performance.now(), server.cpu(), [server.memory()]];
  for (const response of receiver.held) response.end();
  receiver.held = undefined;
  await untilTaken(delays.length + BACKLOG, () => void memory.push(server.memory()));
  assert.equal(receiver.forged, 0);

  const rate = (BACKLOG / (receiver.lastAt - started)) * 1000;
  judge(
    "1,000 deliveries a second",
    `${rate.toFixed(0)}/s, CPU ${((server.cpu() - cpu) / BACKLOG).toFixed(0)} µs`,
    rate >= 1000,
  );
  const quarters = [0, 1, 2, 3, 4].map((quarter) => memory[Math.round(((memory.length - 1) * quarter) / 4)]);
  judge(
    "the backlog drains in flat memory",
    `${quarters.join(", ")} MB at each quarter`,
    quarters[4] <= quarters[1] * 1.15,
  );
}
