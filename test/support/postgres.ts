// A throwaway PostgreSQL server on loopback. It needs no test runner, so scripts use it too.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { freePort } from "./ports.js";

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
export const SUPERVISE =
  'last=$1; shift; exec 3<&0; "$@" & server=$!; (read -r signal <&3; kill -"${signal:-$last}" $server) & wait $server';

/** A folder for a server that refuses to run as root, and the options to run its programs with. */
export function makeHome(parent: string) {
  const folder = mkdtempSync(join(parent, "ninefold-postgres-"));
  const user = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  function write(files: Record<string, string>) {
    for (const [name, text] of Object.entries(files)) {
      writeFileSync(join(folder, name), text, { mode: 0o600 });
      if (user) chownSync(join(folder, name), user.uid, user.gid);
    }
  }
  return { folder, write, options: { ...user, cwd: folder, env: { PATH: process.env.PATH, LC_ALL: "C" } } };
}

/** Runs a server in its home. `kill` is the signal that ends it at once. */
export function supervise(command: string[], home: ReturnType<typeof makeHome>, url: string, kill: string) {
  let running: { child: ReturnType<typeof spawn>; ended: Promise<unknown> } | undefined;

  async function start() {
    const child = spawn("sh", ["-c", SUPERVISE, "sh", kill, ...command], {
      ...home.options,
      stdio: ["pipe", "ignore", "pipe"],
    });
    let log = "";
    child.stderr.on("data", (text) => (log = (log + text).slice(-2000)));
    child.stdin.on("error", () => undefined);
    running = { child, ended: once(child, "exit") };
    while (!(await query(url, "SELECT 1").catch(() => false))) {
      if (child.exitCode !== null) throw new Error(`${command[0]} did not start:\n${log}`);
      await sleep(25);
    }
  }
  /** For PostgreSQL, INT is a clean stop. QUIT is a crash: the next start recovers from the log. */
  async function stop(signal = kill) {
    if (running?.child.exitCode === null) running.child.stdin?.end(`${signal}\n`);
    await running?.ended;
  }
  async function remove() {
    await stop();
    rmSync(home.folder, { recursive: true, force: true });
  }
  return { start, stop, remove, isRunning: () => running?.child.exitCode === null };
}

/** `files` go into its data folder. With `standbyOf`, it is a copy of the server at that URL, and follows it. */
export async function startPostgres({
  parent = tmpdir(),
  settings = {},
  initdb = [] as string[],
  files = {},
  standbyOf = "",
} = {}) {
  const programs = findPostgres();
  if (programs === undefined) throw new Error(POSTGRES_MISSING);
  const home = makeHome(parent);
  const { folder } = home;
  const [program, ...flags] = standbyOf
    ? ["pg_basebackup", "-d", standbyOf, "--write-recovery-conf", "--checkpoint=fast"]
    : ["initdb", "-U", "ninefold", "-A", "trust", "-E", "UTF8", ...initdb];
  execFileSync(join(programs, program), ["-D", folder, "--no-sync", ...flags], {
    ...home.options,
    stdio: "pipe",
  });
  home.write(files);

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
  const server = supervise(command, home, url, "QUIT");
  await server.start();
  return { url, port, folder, write: home.write, ...server };
}
