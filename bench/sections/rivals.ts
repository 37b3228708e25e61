// Ninefold against a hand-written server and Platformatic DB, on each database.
import { query } from "../../test/support/postgres.js";
import { withPostgres } from "../harness/databases.js";
import { compare, judge } from "../harness/load.js";
import { fill, requestsFor } from "../harness/orders.js";
import { newFile, startByHand, startNinefold, startPlatformatic } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

async function startFilled(start, db) {
  const server = await fill(await start(db));
  if (db.startsWith("postgres://")) await query(db, "ANALYZE");
  return server;
}

const compareOn = (name, servers) =>
  compare(
    name,
    servers.map((server) => ({ server, request: requestsFor(server)[name] })),
  );

function chooseRivals(targets) {
  if (settings.against !== undefined) {
    const cli = settings.against;
    return { rivals: [(db) => startNinefold(db, { cli })], targetOf: () => 0.9, name: "the other build" };
  }
  const rivals = [startByHand, ...(settings.platformatic ? [startPlatformatic] : [])];
  return { rivals, targetOf: (operation) => targets[operation] ?? 0.8, name: "the hand-written server" };
}

async function race(newDatabase, targets = {}) {
  const { rivals, targetOf, name: rival } = chooseRivals(targets);
  const servers = [];
  for (const start of [startNinefold, ...rivals]) servers.push(await startFilled(start, await newDatabase()));
  for (const name of Object.keys(requestsFor(servers[0])).filter(settings.wants)) {
    const [, { ratio }] = await compareOn(name, servers);
    const target = targetOf(name);
    judge(`${name} at ${target.toFixed(1)} of ${rival}`, ratio.toFixed(2), ratio >= target);
  }
  for (const server of servers)
    console.log(`${server.name}: ready in ${server.startup} ms, at most ${server.peakMemory()} MB`);
}

export const sqlite = () => race(newFile, { create: 1, update: 1 });

export const postgres = () => withPostgres(race);

/** Ninefold on SQLite against the better of Platformatic's two set-ups, in the same rounds. */
export async function platformatic() {
  if (!settings.platformatic) return console.log("Left out by --no-platformatic.");
  await withPostgres(async (newDatabase) => {
    const servers = [
      await startFilled(startNinefold, newFile()),
      { ...(await startFilled(startPlatformatic, newFile())), name: "Platformatic, SQLite" },
      { ...(await startFilled(startPlatformatic, await newDatabase())), name: "Platformatic, PostgreSQL" },
    ];
    for (const [name, times] of Object.entries({ get: 2, create: 3 })) {
      if (!settings.wants(name)) continue;
      const [, ...rivals] = await compareOn(name, servers);
      const ratio = Math.min(...rivals.map((rival) => rival.ratio));
      judge(`${name} at ${times} times Platformatic's best`, ratio.toFixed(2), ratio >= times);
    }
  });
}
