import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { delimiter, join } from "node:path";
import { beforeEach, expect } from "vitest";
import { scratch } from "./files.js";
import { freePort } from "./ports.js";
import { launch } from "./process.js";

const NGINX_MISSING =
  "nginx is not installed. On Debian: sudo apt-get install nginx. Elsewhere, put nginx on PATH.";

const program = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "nginx"))
  .find((file) => existsSync(file));

/**
 * Skips the tests of a file or a `describe` without nginx. Gives a function that runs one on loopback until the
 * test ends. `server` is the inside of its server block, where `proxy_cache shared;` turns on a cache.
 */
export function useNginx() {
  beforeEach(({ skip }) => skip(program === undefined, NGINX_MISSING));

  return async (server: string, { port = 0 } = {}) => {
    port ||= await freePort();
    const folder = scratch();
    const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    // One process, which keeps its user and leaves no worker behind.
    writeFileSync(
      join(folder, "nginx.conf"),
      `daemon off; master_process off; pid nginx.pid; events {}
      http {
        access_log off;
        ${temporary.map((name) => `${name}_temp_path ${name};`).join(" ")}
        proxy_cache_path cache keys_zone=shared:1m;
        server { listen 127.0.0.1:${port}; ${server} }
      }`,
    );
    const { child, output, stop } = launch(program!, ["-p", folder, "-c", "nginx.conf", "-e", "stderr"]);
    await expect
      .poll(async () => child.exitCode !== null || (await accepts(port)), { interval: 20 })
      .toBe(true);
    if (child.exitCode !== null) throw new Error(`nginx did not start:\n${output.stderr}`);
    return { url: `http://127.0.0.1:${port}`, stop };
  };
}

function accepts(port) {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect").then(
    () => (socket.destroy(), true),
    () => false,
  );
}
