// Packs the package, installs it into an empty folder, and uses it there as a new user would. Build first.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const CHECKOUT = fileURLToPath(new URL("..", import.meta.url));
const ADDON = "node_modules/better-sqlite3/build/Release/better_sqlite3.node";

const folder = mkdtempSync(join(tmpdir(), "ninefold-packed-"));
const bin = (name) => join(folder, "node_modules/.bin", name);
const read = (...path) => readFileSync(join(...path), "utf8");
const write = (name, text) => writeFileSync(join(folder, name), text);
const versionHere = (name) => JSON.parse(read(CHECKOUT, "node_modules", name, "package.json")).version;

function run(command, args, cwd = folder) {
  return execFileSync(command, args, { cwd, encoding: "utf8", timeout: 300_000 });
}

const ninefold = (...args) => run(bin("ninefold"), args);

function install() {
  run("npm", ["pack", "--ignore-scripts", "--silent", "--pack-destination", folder], CHECKOUT);
  const [filename] = readdirSync(folder);
  // SQLite takes minutes to compile, so the checkout's build of the same version stands in for that one step.
  const overrides = { "better-sqlite3": versionHere("better-sqlite3") };
  write("package.json", JSON.stringify({ private: true, type: "module", overrides }));
  const wanted = [`./${filename}`, `@types/node@${versionHere("@types/node")}`];
  run("npm", ["install", "--ignore-scripts", "--prefer-offline", "--no-audit", "--no-fund", ...wanted]);
  cpSync(join(CHECKOUT, ADDON), join(folder, ADDON));

  const installed = Object.entries(JSON.parse(read(folder, "package-lock.json")).packages);
  const select = (test) => installed.filter(([path, entry]) => test(path, entry)).map(([path]) => path);
  assert.deepEqual(
    select((_, { hasInstallScript }) => hasInstallScript),
    ["node_modules/better-sqlite3"],
  );
  assert.deepEqual(
    select((path) => /node_modules\/(fastify|openapi-fetch)$/.test(path)),
    [],
  );
}

function startSpec() {
  ninefold("init");
  assert.match(ninefold("check", "service.yaml"), /POST \/v1\/tasks/);
  assert.match(ninefold("test"), /2 passed, 0 failed/);
  assert.match(ninefold("verify", "--steps", "100"), /No faults/);
}

async function serve() {
  const key = ninefold("keys", "create", "service.yaml", "--db", "data.db", "--tenant", "acme").trim();
  const flags = ["--db", "data.db", "--host", "127.0.0.1", "--port", "0", "--trust-proxy", "127.0.0.1"];
  const server = spawn(bin("ninefold"), ["serve", "service.yaml", ...flags], {
    cwd: folder,
    env: { ...process.env, NINEFOLD_CONSOLE_TOKEN: "c".repeat(32) },
    stdio: ["ignore", "pipe", "inherit"],
    timeout: 120_000,
  });
  const exited = once(server, "exit");
  try {
    const [line] = await Promise.race([once(createInterface(server.stdout), "line"), exited]);
    const [, url] = /listening on (\S+)/.exec(line) ?? assert.fail(`serve did not start: ${line}`);
    const headers = { authorization: `Bearer ${key}`, "content-type": "application/json" };
    const created = await fetch(`${url}/v1/tasks`, { method: "POST", headers, body: '{"title":"Pack"}' });
    assert.equal(created.status, 201);
    const task = `${url}/v1/tasks/${(await created.json()).id}`;
    assert.equal((await (await fetch(task, { headers })).json()).title, "Pack");
    assert.equal((await fetch(task)).status, 401);
    assert.match(await (await fetch(`${url}/_console/`)).text(), /<script/);
  } finally {
    server.kill();
    await exited;
  }
  assert.equal(server.exitCode, 0);
}

function writeClient() {
  ninefold("client", "service.yaml", "--output", "client.ts");
  assert.match(read(folder, "client.ts"), /"\/v1\/tasks"[^]*export function createClient/);
}

const PROGRAM = `
import assert from "node:assert/strict";
import { listen, loadSpec, openService } from "ninefold";
import { startSandbox } from "ninefold/testing";

const service = await openService(loadSpec("service.yaml"), { db: "library.db" });
const server = await listen(service.handle);
assert.equal((await fetch(server.url + "/_ready")).status, 200);
await assert.rejects(listen(service.handle, { extend() {} }), /needs Fastify/);
await server.close();
await service.close();

const sandbox = await startSandbox("service.yaml");
const tenant = await sandbox.createTenant();
assert.equal((await tenant.fetch("/v1/tasks", { json: { title: "Test" } })).status, 201);
await tenant.waitForEvent("task.created");
await sandbox.close();
`;

/** Without `skipLibCheck`, so that our declarations are checked too. */
function useAsLibrary() {
  write("program.ts", PROGRAM);
  const flags = ["--strict", "--module", "nodenext", "--target", "es2023", "--types", "node"];
  run(bin("tsc"), [...flags, "program.ts"]);
  run(process.execPath, ["program.js"]);
}

try {
  install();
  startSpec();
  await serve();
  writeClient();
  useAsLibrary();
  console.log("The packed package installs and runs.");
} finally {
  rmSync(folder, { recursive: true, force: true });
}
