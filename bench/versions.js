// CPU time per request in older versions against the current one. Run `npm run build` first.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { compileSpec, openService } from "../dist/index.js";

const spec = `${readFileSync(new URL("../examples/orders/service.yaml", import.meta.url), "utf8")}
    "2026-03-01":
      differs:
        - { field: order.note, at: details.note }
        - { field: order.tracking, at: details.tracking }
        - { field: order.currency, values: { usd: USD } }
    "2026-01-01":
      differs:
        - { field: order.total, as: { type: decimal, scale: 2 }, down: =decimal(value) / 100, up: =int(value * 100) }
        - { field: order.paid, removed: { type: boolean }, value: "=self.status == 'paid'" }
`;
const AMOUNTS = {
  "2026-12-01": { amount: 5 },
  "2026-06-01": { total: 5 },
  "2026-03-01": { total: 5 },
  "2026-01-01": { total: "0.05" },
};
const VERSIONS = Object.keys(AMOUNTS);

const folder = mkdtempSync(join(tmpdir(), "ninefold-bench-"));
const service = await openService(compileSpec(spec).model, { db: join(folder, "data.db"), observe() {} });
const { secret } = await service.keys.create({ tenant: "bench" });

async function call(version, url, body) {
  const headers = {
    authorization: `Bearer ${secret}`,
    "orders-version": version,
    "content-type": "application/json",
  };
  const readBody = async () => Buffer.from(JSON.stringify(body));
  const method = body === undefined ? "GET" : "POST";
  const reply = await service.handle({
    method,
    url,
    headers,
    address: "127.0.0.1",
    origin: "http://localhost",
    readBody,
  });
  if (reply.status > 299) throw new Error(reply.body);
  return reply.body;
}

const create = async (url, body) => JSON.parse(await call(VERSIONS[0], url, body)).id;
const customer = await create("/v1/customers", { email: "a@example.com" });
const orders = [];
for (let page = 0; page < 25; page++) {
  const order = (_, index) =>
    create("/v1/orders", { customer, amount: 1 + page * 100 + index, note: "n", tags: ["a"] });
  orders.push(...(await Promise.all(Array.from({ length: 100 }, order))));
}

const CASES = [
  ["get", 100, (version) => call(version, `/v1/orders/${orders[0]}`)],
  ["list of 100, repeated", 10, (version) => call(version, "/v1/orders?limit=100")],
  // More different amounts than a conversion remembers.
  [
    "list of 100, all different",
    5,
    (version, turn) => call(version, `/v1/orders?limit=100&${pageOf(version, turn % 25)}`),
  ],
  ["create", 20, (version) => call(version, "/v1/orders", { customer, ...AMOUNTS[version] })],
];

function pageOf(version, page) {
  const [[name, sample]] = Object.entries(AMOUNTS[version]);
  return `sort=${name}&${name}[gt]=${typeof sample === "string" ? page : page * 100}`;
}

const table = {};
for (const [name, count, request] of CASES) {
  const samples = VERSIONS.map(() => []);
  // The versions take turns, so that a busy machine slows them alike.
  for (let round = 0; round < 45; round++) {
    for (const [index, version] of VERSIONS.entries()) {
      const started = process.cpuUsage();
      for (let turn = 0; turn < count; turn++) await request(version, round * count + turn);
      const { user, system } = process.cpuUsage(started);
      if (round >= 4) samples[index].push((user + system) / count);
    }
  }
  const medians = samples.map((times) => times.toSorted((a, b) => a - b)[20]);
  const show = (time) => `${time.toFixed(0)} µs, ${((1 - medians[0] / time) * 100).toFixed(0)}% slower`;
  table[name] = Object.fromEntries(VERSIONS.map((version, index) => [version, show(medians[index])]));
}
console.table(table);
await service.close();
rmSync(folder, { recursive: true });
