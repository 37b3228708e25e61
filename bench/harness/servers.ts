// Each server is a process of its own on loopback. CPU time and memory come from /proc.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import Sqlite from "better-sqlite3";
import { Pool } from "undici";
import { parse, stringify } from "yaml";
import { freePort } from "../../test/support/ports.js";
import { query } from "../../test/support/postgres.js";
import { settings } from "./settings.js";

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
export const CLI = inProject("dist/cli/main.js");
export const SPEC = inProject("examples/orders/service.yaml");
const CACHE = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "ninefold-bench");
const HEAP = "--max-old-space-size=256";
const MICROSECONDS_PER_TICK = 10_000;

const running = new Set<any>();
process.on("exit", () => running.forEach((child) => child.kill("SIGKILL")));

export const stopAll = (signal?) =>
  Promise.all([...running].map((child) => child.kill(signal) && once(child, "exit")));

let files = 0;
export const newFile = () => join(settings.folder, `${files++}.db`);

/** Start-up lasts until the first list of orders is answered. */
async function start(name, node, toArguments, secret = "none", env = {}) {
  const port = await freePort();
  const logFile = join(settings.folder, `${port}.log`);
  const log = openSync(logFile, "w");
  const started = performance.now();
  const child = spawn(node, toArguments(String(port)), {
    stdio: ["ignore", log, log],
    env: { ...process.env, ...env },
  });
  closeSync(log);
  running.add(child.once("exit", () => running.delete(child)));

  const url = `http://127.0.0.1:${port}`;
  const pool = new Pool(url, { connections: 64 });
  const headers = { authorization: `Bearer ${secret}`, "content-type": "application/json" };
  async function call(method, path, body?, key = secret): Promise<any> {
    const reply = await pool.request({
      method,
      path,
      headers: { ...headers, authorization: `Bearer ${key}` },
      body: body && JSON.stringify(body),
    });
    if (reply.statusCode > 299) throw new Error(`${name}: ${method} ${path}: ${await reply.body.text()}`);
    return reply.body.json();
  }
  const notYet = (error) => (error.code === "ECONNREFUSED" ? undefined : Promise.reject(error));
  while ((await call("GET", "/v1/orders").catch(notYet)) === undefined) {
    if (!running.has(child)) throw new Error(`${name} did not start:\n${readFileSync(logFile, "utf8")}`);
    await sleep(10);
  }
  const read = (file) => readFileSync(`/proc/${child.pid}/${file}`, "utf8");
  const megabytes = (line) =>
    Math.round(Number(new RegExp(`${line}:\\s+(\\d+)`).exec(read("status"))[1]) / 1024);
  return {
    name,
    url,
    headers,
    secret,
    call,
    startup: Math.round(performance.now() - started),
    /** Microseconds, in all threads. */
    cpu() {
      const [user, system] = read("stat").split(") ")[1].split(" ").slice(11, 13).map(Number);
      return (user + system) * MICROSECONDS_PER_TICK;
    },
    memory: () => megabytes("VmRSS"),
    peakMemory: () => megabytes("VmHWM"),
    resetPeakMemory: () => writeFileSync(`/proc/${child.pid}/clear_refs`, "5"),
    isRunning: () => running.has(child),
    log: () => readFileSync(logFile, "utf8"),
    stop: (signal?) => child.kill(signal) && once(child, "exit"),
  };
}

/** Writes `examples/orders` with the parts in these YAML texts added, and gives the file's path. */
export function extendSpec(...texts) {
  const merge = (base, more) =>
    base?.constructor === Object && more.constructor === Object
      ? {
          ...base,
          ...Object.fromEntries(Object.entries(more).map(([key, part]) => [key, merge(base[key], part)])),
        }
      : more;
  const file = join(settings.folder, `${files++}.yaml`);
  writeFileSync(
    file,
    stringify([readFileSync(SPEC, "utf8"), ...texts].map((text) => parse(text) ?? {}).reduce(merge)),
  );
  return file;
}

export function createKey(db, cli = CLI, spec = SPEC) {
  const command = [cli, "keys", "create", spec, "--db", db, "--tenant", "bench"];
  return execFileSync(process.execPath, command, { encoding: "utf8", stdio: "pipe" }).trim();
}

/** Makes the spec's tables, so that they can be filled before a server starts. Gives a key. */
export function setUp(db, cli = CLI, spec = SPEC) {
  execFileSync(process.execPath, [cli, "migrate", spec, "--db", db], { stdio: "pipe" });
  return createKey(db, cli, spec);
}

export function startNinefold(
  db,
  { cli = CLI, spec = SPEC, secret = createKey(db, cli, spec), flags = [], env = {} } = {},
) {
  const profile = settings.profile ? ["--cpu-prof", "--cpu-prof-dir", settings.profile] : [];
  const toArguments = (port) => [HEAP, ...profile, cli, "serve", spec, "--db", db, "--port", port, ...flags];
  return start(cli === CLI ? "Ninefold" : "the other build", process.execPath, toArguments, secret, env);
}

export function startBareFiles(durability) {
  const [script, folder] = [
    inProject("bench/rivals/bare-files.js"),
    join(settings.folder, `${files++}.files`),
  ];
  return start("the bare server", process.execPath, (port) => [script, folder, port, durability]);
}

export function startByHand(db) {
  const secret = "sk_bench";
  return start(
    "by hand",
    process.execPath,
    (port) => [inProject("bench/rivals/by-hand.js"), db, port, secret],
    secret,
  );
}

/** Installs it once, outside the project. It needs Node 22, which comes from conda-forge if this Node is older. */
function installPlatformatic() {
  const [folder, forge] = [join(CACHE, "platformatic"), join(CACHE, "node")];
  const node = parseInt(process.versions.node) >= 22 ? process.execPath : join(forge, "bin/node");
  if (!existsSync(node))
    execFileSync(
      "micromamba",
      ["create", "-y", "-p", forge, "--override-channels", "-c", "conda-forge", "nodejs=22"],
      {
        stdio: "inherit",
      },
    );
  if (!existsSync(join(folder, "node_modules/@platformatic/db"))) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "package.json"), '{"private":true}');
    // Its SQLite driver must be built against the headers of the Node that runs it.
    const env = {
      ...process.env,
      PATH: dirname(node) + delimiter + process.env.PATH,
      npm_config_nodedir: dirname(dirname(node)),
    };
    execFileSync("npm", ["install", "--prefix", folder, "@platformatic/db@3"], {
      cwd: folder,
      env,
      stdio: "inherit",
    });
  }
  return { node, folder };
}

export async function startPlatformatic(db) {
  const { node, folder } = installPlatformatic();
  const onPostgres = db.startsWith("postgres://");
  const id = `id ${onPostgres ? "SERIAL" : "INTEGER"} PRIMARY KEY`;
  const tables = `
    CREATE TABLE customers (${id}, email TEXT NOT NULL UNIQUE);
    CREATE TABLE orders (
      ${id}, customer INTEGER, amount INTEGER, currency TEXT DEFAULT 'usd', note TEXT, tags TEXT, metadata TEXT,
      refunded INTEGER DEFAULT 0, tracking TEXT, paid_at TIMESTAMP, status TEXT DEFAULT 'pending',
      created_at TIMESTAMP, updated_at TIMESTAMP
    );
    CREATE INDEX orders_customer ON orders (customer);
    CREATE INDEX orders_amount ON orders (amount);
    CREATE INDEX orders_status ON orders (status);`;
  if (onPostgres) await query(db, tables);
  else new Sqlite(db).exec(`PRAGMA journal_mode = WAL; ${tables}`).close();
  const server = await start("Platformatic", node, (port) => [
    inProject("bench/rivals/platformatic.js"),
    folder,
    db,
    port,
  ]);
  return { ...server, flat: true };
}
