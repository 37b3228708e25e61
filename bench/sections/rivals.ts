// Ninefold against a hand-written server and Platformatic DB, on each database.
import { query, startPostgres } from "../../test/support/postgres.js";
import { compare, judge } from "../harness/load.js";
import { fill, requestsFor } from "../harness/orders.js";
import { newFile, startByHand, startNinefold, startPlatformatic, stopAll } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

async function race(newDatabase, settle = async (_db): Promise<unknown> => undefined) {
  const servers = [];
  for (const start of [startNinefold, startByHand, ...(settings.platformatic ? [startPlatformatic] : [])]) {
    const db = await newDatabase();
    servers.push(await fill(await start(db)));
    await settle(db);
  }
  const results = {};
  for (const name of Object.keys(requestsFor(servers[0])).filter(settings.wants))
    results[name] = await compare(
      name,
      servers.map((server) => ({ server, request: requestsFor(server)[name] })),
    );
  for (const server of servers)
    console.log(`${server.name}: ready in ${server.startup} ms, at most ${server.peakMemory()} MB`);
  for (const [name, [, { ratio }]] of Object.entries<any>(results))
    judge(`${name} at 0.8 of the hand-written server`, ratio.toFixed(2), ratio >= 0.8);
  return results;
}

export const sqlite = () => race(newFile);

export async function postgres() {
  const server = await startPostgres();
  let count = 0;
  async function newDatabase() {
    const name = `bench_${count++}`;
    await query(server.url, `CREATE DATABASE ${name}`);
    return server.url.replace(/postgres$/, name);
  }
  try {
    return await race(newDatabase, (db) => query(db, "ANALYZE"));
  } finally {
    await stopAll();
    await server.remove();
  }
}

/** Ninefold on SQLite against the better of Platformatic's set-ups that ran. */
export function judgePlatformatic(results) {
  for (const [name, times] of [
    ["get", 2],
    ["create", 3],
  ] as const) {
    const [own, , onSqlite] = results.sqlite?.[name] ?? [];
    if (onSqlite === undefined) continue;
    const ratio = own.rate / Math.max(onSqlite.rate, results.postgres?.[name][2].rate ?? 0);
    judge(`${name} at ${times} times Platformatic's best`, ratio.toFixed(2), ratio >= times);
  }
}
