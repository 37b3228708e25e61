// What joining text without CEL saves of a request's CPU time. Run `npm run build` first.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { compileSpec, openService } from "../dist/index.js";

const read = (path) => parse(readFileSync(new URL(path, import.meta.url), "utf8"));
const folder = mkdtempSync(join(tmpdir(), "ninefold-bench-"));

/** Serves examples/orders, with each expression of the rate limit's headers put through `write`. */
async function open(name, write) {
  const spec = read("../examples/orders/service.yaml");
  const headers = Object.entries(read("../defaults/limits.yaml").limits.headers);
  spec.limits.headers = Object.fromEntries(headers.map(([key, text]) => [key, write(text)]));
  const options = { db: join(folder, `${name}.db`), observe() {} };
  const service = await openService(compileSpec(JSON.stringify(spec)).model, options);
  const { secret } = await service.keys.create({ tenant: "bench" });
  async function call(method, url, body) {
    const reply = await service.handle({
      method,
      url,
      headers: { authorization: `Bearer ${secret}`, "content-type": "application/json" },
      address: "127.0.0.1",
      origin: "http://localhost",
      readBody: async () => Buffer.from(JSON.stringify(body)),
    });
    if (reply.status > 299) throw new Error(reply.body);
    return reply.body;
  }
  const customer = JSON.parse(await call("POST", "/v1/customers", { email: "a@example.com" })).id;
  const create = () => call("POST", "/v1/orders", { customer, amount: 5 });
  const path = `/v1/orders/${JSON.parse(await create()).id}`;
  return { service, create, get: () => call("GET", path) };
}

// Only CEL evaluates a conditional.
const sides = [
  await open("joined", (text) => text),
  await open("cel", (text) => `=true ? ${text.slice(1)} : ''`),
];
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const table = {};
for (const operation of ["get", "create"]) {
  const samples = [[], []];
  // The two take turns, so that a busy machine slows them alike.
  for (let round = 0; round < 200; round++) {
    for (const index of round % 2 === 0 ? [0, 1] : [1, 0]) {
      const started = process.cpuUsage();
      for (let turn = 0; turn < 4; turn++)
        await Promise.all(Array.from({ length: 32 }, sides[index][operation]));
      const { user, system } = process.cpuUsage(started);
      if (round >= 80) samples[index].push((user + system) / 128);
    }
  }
  const [joined, cel] = samples.map((times) => `${median(times).toFixed(1)} µs`);
  table[operation] = {
    joined,
    cel,
    ratio: median(samples[1].map((time, at) => time / samples[0][at])).toFixed(2),
  };
}
console.table(table);
for (const { service } of sides) await service.close();
rmSync(folder, { recursive: true });
