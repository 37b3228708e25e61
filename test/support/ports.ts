import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

const given = new Set<number>();

/**
 * A port for a program that binds it later. It lies below those that the system hands out, any of which a
 * connection could take in between.
 */
export async function freePort(): Promise<number> {
  const port = randomInt(10_000, 32_000);
  if (given.has(port)) return freePort();
  given.add(port);
  const server = createServer().listen(port, "127.0.0.1");
  if ((await once(server, "listening").catch(() => undefined)) === undefined) return freePort();
  await new Promise((resolve) => server.close(resolve));
  return port;
}
