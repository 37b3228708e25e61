// node bench/cpu.js [FOLDER…]: CPU time per request on SQLite, with the log and without a socket. Run `npm run build` first.
// It races this build against those of other checkouts or, given none, against copies of itself without one speed trick each.
import { fork } from "node:child_process";
import { on, once } from "node:events";
import { cpSync, mkdtempSync, openSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { devNull, tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const [WARM_UP, ROUNDS, AT_ONCE] = [60, 150, 32];
/** How many times `AT_ONCE` requests make a round. */
const TURNS = { get: 6, list: 1, update: 2, create: 2 };
/** Each speed trick's module in `dist/`, and the edit that leaves the plain way. */
const TRICKS = {
  toRfc3339: ["core/values/time.js", "!isTime(milliseconds)", "true"],
  merge: ["core/model/merge.js", "...NOTHING, ", ""],
  "a lone ref read by id": ["runtime/engine/refs.js", "refs.length === 1", "false"],
  "a lone match": ["runtime/engine/selection.js", "matches.length !== 1", "true"],
  "the request's log line": ["server/service/log.js", 'observation.kind !== "request"', "true"],
  "reading ahead": ["store/sqlite/writer.js", "batch.readAhead(group.writes,", "batch.readAhead([],"],
  "plain events": ["runtime/engine/publish.js", "isPlain(emitter)", "false"],
};

async function serve(build, folder) {
  const { loadSpec, openService } = await import(join(build, "dist/index.js"));
  const { createLog } = await import(join(build, "dist/server/service/log.js"));
  const { observe, flush } = createLog("info", openSync(devNull, "w"));
  const model = loadSpec(join(ROOT, "examples/orders"));
  const service = await openService(model, {
    db: join(folder, `${process.pid}.db`),
    observe,
    durable: false,
  });
  const { secret } = await service.keys.create({ tenant: "bench" });
  const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" };
  const call = async (method, url, body) => {
    const readBody = async () => Buffer.from(JSON.stringify(body));
    const reply = await service.handle({
      method,
      url,
      headers,
      address: "::1",
      origin: "http://a",
      readBody,
    });
    if (reply.status > 299) throw new Error(reply.body);
    return reply.body;
  };
  const customer = JSON.parse(await call("POST", "/v1/customers", { email: "a@example.com" })).id;
  const details = { note: "Leave it at the door", tags: ["gift", "web"], metadata: { cart: "c_1" } };
  const ids = [];
  const requests = {
    get: (n) => call("GET", `/v1/orders/${ids[n % ids.length]}`),
    list: () => call("GET", "/v1/orders?limit=20"),
    update: (n) => call("PATCH", `/v1/orders/${ids[n % ids.length]}`, { note: `Ring ${n} times` }),
    create: (n) => call("POST", "/v1/orders", { customer, amount: n, ...details }),
  };
  let count = 0;
  while (ids.length < 500) ids.push(JSON.parse(await requests.create(++count)).id);
  process.on("disconnect", () => process.exit());
  process.send("ready");
  for await (const [name] of on(process, "message")) {
    const started = process.cpuUsage();
    for (let turn = 0; turn < TURNS[name]; turn++)
      await Promise.all(Array.from({ length: AT_ONCE }, () => requests[name](++count)));
    flush();
    const { user, system } = process.cpuUsage(started);
    process.send((user + system) / TURNS[name] / AT_ONCE);
  }
}

function copyWithout([module, trick, plain], folder) {
  const copy = mkdtempSync(join(folder, "build-"));
  cpSync(join(ROOT, "dist"), join(copy, "dist"), { recursive: true });
  for (const name of ["package.json", "node_modules", "defaults"])
    symlinkSync(join(ROOT, name), join(copy, name));
  const text = readFileSync(join(ROOT, "dist", module), "utf8");
  if (!text.includes(trick)) throw new Error(`${module} no longer has "${trick}".`);
  writeFileSync(join(copy, "dist", module), text.replace(trick, plain));
  return copy;
}

async function race(others) {
  const folder = mkdtempSync(join(tmpdir(), "ninefold-bench-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const rivals =
    others.length > 0
      ? others.map((other) => [other, resolve(other)])
      : Object.entries(TRICKS).map(([name, edit]) => [`without ${name}`, copyWithout(edit, folder)]);
  const builds = [["this build", ROOT], ...rivals].map(([label, build]) => {
    const child = fork(fileURLToPath(import.meta.url), [build, folder]);
    return { label, child: child.on("exit", (code) => code === 0 || process.exit(1)) };
  });
  await Promise.all(builds.map(({ child }) => once(child, "message")));
  const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
  const table = {};
  for (const name of Object.keys(TURNS)) {
    const times = builds.map(() => []);
    // The builds take short turns, so that a busy machine slows them alike.
    for (let round = -WARM_UP; round < ROUNDS; round++) {
      for (const [index, { child }] of builds.entries()) {
        child.send(name);
        const [time] = await once(child, "message");
        if (round >= 0) times[index].push(time);
      }
    }
    for (const [index, { label }] of builds.entries()) {
      const ratio = median(times[index].map((time, round) => time / times[0][round]));
      (table[label] ??= {})[name] = `${median(times[index]).toFixed(1)} µs, ×${ratio.toFixed(2)}`;
    }
  }
  console.table(table);
  for (const { child } of builds) child.disconnect();
}

await (process.send === undefined ? race(process.argv.slice(2)) : serve(...process.argv.slice(2)));
