// 1,000,000 orders against 10,000, on SQLite.
import assert from "node:assert/strict";
import Sqlite from "better-sqlite3";
import { compare, judge } from "../harness/load.js";
import { fill, ORDERS, requestsFor } from "../harness/orders.js";
import { newFile, startNinefold } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

const COPIES = 99;

/** Copies the orders with their events and timers in SQL, which is far quicker than the API. Gives a sample of ids. */
function multiply(file) {
  const db = new Sqlite(file);
  db.exec("PRAGMA cache_size = -1000000; BEGIN");
  for (const [table, id] of [
    ["order", "id"],
    ["nf_event", "id"],
    ["nf_timer", "record"],
  ]) {
    // Each copy is older than the originals, and its ids sort before theirs.
    const changed = {
      [id]: `substr(${id}, 1, 4) || printf('00%02d', @copy) || substr(${id}, 9)`,
      created_at: `created_at - (${COPIES} - @copy) * 10000`,
    };
    const names = (db.pragma(`table_info("${table}")`) as any[])
      .map(({ name }) => name)
      .filter((name) => name !== "nf_seq");
    db.exec(`CREATE TEMP TABLE originals AS SELECT * FROM "${table}"`);
    const insert = db.prepare(
      `INSERT INTO "${table}" (${names.join()}) SELECT ${names.map((name) => changed[name] ?? name).join()} FROM originals`,
    );
    for (let copy = 0; copy < COPIES; copy++) insert.run({ copy });
    db.exec("DROP TABLE originals");
  }
  db.exec("COMMIT");
  assert.equal(db.prepare('SELECT count(*) FROM "order"').pluck().get(), ORDERS * (COPIES + 1));
  const ids = db.prepare('SELECT id FROM "order" WHERE nf_seq % 11 = 0').pluck().all();
  db.close();
  return ids;
}

/** The path of a page nine tenths of the way through all orders. */
async function findDeepPage(server) {
  // A cursor belongs to its query, so this one walks there.
  let cursor = "";
  for (let passed = 100; passed <= server.count * 0.9; passed += 100)
    cursor = `&cursor=${(await server.call("GET", `/v1/orders?limit=100${cursor}`)).next_cursor}`;
  return `/v1/orders?limit=20${cursor}`;
}

async function prepare(large) {
  const file = newFile();
  const { customers, orders, secret, stop } = await fill(await startNinefold(file));
  await stop();
  const sample = large ? multiply(file) : orders;
  const count = large ? ORDERS * (COPIES + 1) : ORDERS;
  const server = { ...(await startNinefold(file, { secret })), customers, orders: sample, count };
  const { get, list, create } = requestsFor(server);
  const requests = {
    get,
    filtered: { ...list, path: "/v1/orders?limit=20&customer=@value", values: customers },
    deep: { ...list, path: await findDeepPage(server) },
    create,
  };
  return { name: count.toLocaleString("en"), server, requests };
}

export async function million() {
  const sides = [await prepare(true), await prepare(false)];
  for (const name of Object.keys(sides[0].requests).filter(settings.wants)) {
    const [, { ratio }] = await compare(
      name,
      sides.map((side) => ({ ...side, request: side.requests[name] })),
    );
    judge(`${name} keeps 0.7 of its rate`, ratio.toFixed(2), ratio >= 0.7);
  }
  const memory = sides[0].server.peakMemory();
  judge("memory under 200 MB", `${memory} MB`, memory < 200);
}
