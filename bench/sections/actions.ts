// What a declared action costs beside an update, and what actions in code that wait cost other requests.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { compare, judge, runLoad } from "../harness/load.js";
import { fill, requestsFor } from "../harness/orders.js";
import { extendSpec, newFile, startNinefold } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

const WAITING = 100;

const SPEC = `
service:
  code: { file: actions.ts }
  actions:
    call_out: { code: callOut, timeout: 1h, returns: { type: string } }
resources:
  order:
    actions:
      annotate:
        input: { note: { type: string, required: true } }
        set: { note: =input.note }
events:
  types: { order.updated: [order.update, order.annotate] }
endpoints:
  routes:
    POST /orders/{id}/annotate: order.annotate
    POST /call_out: call_out
limits: { timeout: 1h }
`;

/** Another service, which answers only when it is told to. */
async function startSlowService() {
  const held = [];
  const server = createServer((_, response) => held.push(response)).listen(0, "127.0.0.1");
  await once(server, "listening");
  const code = `export const callOut = async (_, { signal }) =>
    (await fetch("http://127.0.0.1:${(server.address() as any).port}", { signal })).text();`;
  writeFileSync(join(settings.folder, "actions.ts"), code);
  return { held, server };
}

export async function actions() {
  const slow = await startSlowService();
  const server = await fill(await startNinefold(newFile(), { spec: extendSpec(SPEC) }));
  const { get, update, create } = requestsFor(server);
  // Both write the same field, and emit the same event.
  const [, { ratio }] = await compare("change", [
    { name: "action", server, request: { ...update, method: "POST", path: `${update.path}/annotate` } },
    { name: "update", server, request: update },
  ]);
  judge("an action runs at the rate of an update, within 5%", ratio.toFixed(2), ratio >= 0.95);

  const call = async () => {
    const reply = await fetch(`${server.url}/v1/call_out`, {
      method: "POST",
      headers: server.headers,
      body: "{}",
    });
    if ((await reply.json()) !== "done") throw new Error(`An action answered ${reply.status}.`);
  };
  // The first round takes in their arrival, and the start of their threads.
  const waiting = sleep(200).then(() => Promise.all(Array.from({ length: WAITING }, call)));
  const arriving = await runLoad(server, get, 3);
  while (slow.held.length < WAITING) await Promise.race([waiting, sleep(10)]);
  const figures = { "get, as they arrive": arriving.p99 };
  for (const [name, request] of Object.entries({ get, create }))
    figures[name] = (await runLoad(server, request, settings.rounds * settings.seconds)).p99;
  console.log(`With ${slow.held.length} waiting: ${server.memory()} MB`);
  for (const response of slow.held) response.end("done");
  await waiting;
  slow.server.close().closeAllConnections();
  for (const [name, p99] of Object.entries(figures))
    judge(
      `${WAITING} waiting actions leave p99 under 100 ms (${name})`,
      `${(p99 / 1000).toFixed(1)} ms`,
      p99 < 100_000,
    );
}
