// A throwaway PostgreSQL server on loopback. It needs no test runner, so scripts use it too.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";

export const POSTGRES_MISSING =
  "PostgreSQL is not installed. On Debian or Ubuntu: sudo apt-get install postgresql. Elsewhere, put its initdb on PATH.";

const DEBIAN = "/usr/lib/postgresql";
const NOBODY = 65_534;

/** The folder with PostgreSQL's programs, if it is installed. */
export function findPostgres() {
  const versions = existsSync(DEBIAN) ? readdirSync(DEBIAN).toSorted((a, b) => Number(b) - Number(a)) : [];
  const folders = [
    ...versions.map((version) => join(DEBIAN, version, "bin")),
    ...(process.env.PATH ?? "").split(delimiter),
  ];
  return folders.find((folder) => ["initdb", "postgres"].every((name) => existsSync(join(folder, name))));
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as any;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Runs one statement on a connection of its own, and gives the rows. */
export async function query(url: string, text: string, values: unknown[] = []) {
  const client = new pg.Client(url).on("error", () => undefined);
  await client.connect();
  try {
    return (await client.query(text, values)).rows;
  } finally {
    await client.end();
  }
}

// The server stops when the shell's input closes, so it cannot outlive this process, however that ends.
const SUPERVISE =
  'exec 3<&0; "$@" & server=$!; (read -r signal <&3; kill -"${signal:-QUIT}" $server) & wait $server';

export async function startPostgres({ parent = tmpdir(), settings = {}, initdb = [] as string[] } = {}) {
  const programs = findPostgres();
  if (programs === undefined) throw new Error(POSTGRES_MISSING);
  const folder = mkdtempSync(join(parent, "ninefold-postgres-"));
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, env: { PATH: process.env.PATH, LC_ALL: "C" } };
  const flags = ["-D", folder, "-U", "ninefold", "-A", "trust", "-E", "UTF8", "--no-sync", ...initdb];
  execFileSync(join(programs, "initdb"), flags, { ...options, stdio: "pipe" });

  const port = await freePort();
  const url = `postgres://ninefold@127.0.0.1:${port}/postgres`;
  const all = {
    port,
    listen_addresses: "127.0.0.1",
    unix_socket_directories: "",
    max_connections: 300,
    ...settings,
  };
  const command = [
    join(programs, "postgres"),
    "-D",
    folder,
    ...Object.entries(all).map(([name, value]) => `--${name}=${value}`),
  ];
  let running: { child: ReturnType<typeof spawn>; ended: Promise<unknown> } | undefined;

  async function start() {
    const child = spawn("sh", ["-c", SUPERVISE, "sh", ...command], {
      ...options,
      stdio: ["pipe", "ignore", "pipe"],
    });
    let log = "";
    child.stderr.on("data", (text) => (log = (log + text).slice(-2000)));
    child.stdin.on("error", () => undefined);
    running = { child, ended: once(child, "exit") };
    while (!(await query(url, "SELECT 1").catch(() => false))) {
      if (child.exitCode !== null) throw new Error(`PostgreSQL did not start:\n${log}`);
      await sleep(25);
    }
  }
  /** INT is a clean stop. QUIT is a crash: the next start recovers from the log. */
  async function stop(signal: "INT" | "QUIT" = "QUIT") {
    if (running?.child.exitCode === null) running.child.stdin?.end(`${signal}\n`);
    await running?.ended;
  }
  async function remove() {
    await stop();
    rmSync(folder, { recursive: true, force: true });
  }
  await start();
  return { url, port, folder, start, stop, remove, isRunning: () => running?.child.exitCode === null };
}
