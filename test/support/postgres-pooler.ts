// A throwaway PgBouncer on loopback.
import { existsSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { freePort } from "./ports.js";
import { makeHome, supervise } from "./postgres.js";

export const PGBOUNCER = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "pgbouncer"))
  .find((file) => existsSync(file));

/** Pools every database of a server on loopback, in transaction mode. `url` is `database` through it. */
export async function startPooler(database: string, settings = {}) {
  if (PGBOUNCER === undefined)
    throw new Error("PgBouncer is not installed. On Debian or Ubuntu: sudo apt-get install pgbouncer.");
  const [home, url] = [makeHome(tmpdir()), new URL(database)];
  const all = {
    listen_addr: "127.0.0.1",
    listen_port: await freePort(),
    unix_socket_dir: "",
    auth_type: "trust",
    auth_file: "users.txt",
    pool_mode: "transaction",
    max_client_conn: 500,
    server_login_retry: 0,
    // So that a client seldom gets the same server connection twice.
    server_round_robin: 1,
    ...settings,
  };
  const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}\n`);
  home.write({
    "users.txt": `"${url.username}" ""\n`,
    "pgbouncer.ini": `[databases]\n* = host=127.0.0.1 port=${url.port}\n[pgbouncer]\n${lines.join("")}`,
  });
  url.port = String(all.listen_port);
  const pooler = supervise([PGBOUNCER, "pgbouncer.ini"], home, url.href, "KILL");
  await pooler.start();
  return { url: url.href, ...pooler };
}
