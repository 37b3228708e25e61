// Another process at work on the database.
import { statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { isPostgres, runSql } from "../harness/databases.js";
import { ALLOWED_IN_TIME, LEAST_MS } from "./noisy.js";

/** Runs `statement` in a transaction, and gives a function that ends it. */
async function keepOpen(db, statement) {
  if (!isPostgres(db)) {
    const file = new Sqlite(db).exec(statement);
    return async () => void file.close();
  }
  const client = new pg.Client(db).on("error", () => undefined);
  await client.connect();
  await client.query(statement);
  return () => client.end();
}

async function lockOutWrites(db) {
  if (!isPostgres(db)) return keepOpen(db, "BEGIN IMMEDIATE");
  const tables = await runSql(
    db,
    "SELECT quote_ident(tablename) AS name FROM pg_tables WHERE schemaname = 'public'",
  );
  return keepOpen(db, `BEGIN; LOCK TABLE ${tables.map(({ name }) => name).join()} IN EXCLUSIVE MODE`);
}

const createCustomer = async (noisy) =>
  (await noisy.ask("POST", "/customers", { email: `${crypto.randomUUID()}@example.com` })).id;

export const lock = {
  cases: {
    "another process holds the write lock": {
      // Nobody can write, so the service may well say that it is not ready.
      counts: ["get", "list", "health"],
      prepare: async (noisy, { db }) => ({
        customer: await createCustomer(noisy),
        release: await lockOutWrites(db),
      }),
      async noise(noisy, _, { customer, release }) {
        const body = { customer, amount: 1 };
        await Promise.all([
          noisy.send("POST", "/orders", { body, expect: ALLOWED_IN_TIME }),
          sleep(LEAST_MS).then(release),
        ]);
        await noisy.send("POST", "/orders", { body });
      },
    },
    "120 MB are written during a long read": {
      prepare: createCustomer,
      async noise(noisy, { db }, customer) {
        const write = (size) =>
          noisy.send("POST", "/orders", {
            body: { customer, amount: 1, metadata: { text: "x".repeat(size) } },
          });
        const release = await keepOpen(db, "BEGIN; SELECT count(*) FROM customer");
        try {
          for (let at = 0; at < 300; at++) await write(200_000);
        } finally {
          await release();
        }
        if (isPostgres(db)) return;
        const walSize = () => Math.round(statSync(`${db}-wal`).size / 2 ** 20);
        const grown = walSize();
        for (let at = 0; at < 30; at++) await write(10).then(() => sleep(100));
        noisy.notes.push(`WAL ${grown} MB, and ${walSize()} MB three seconds after the read`);
        noisy.check(walSize() < grown / 2, "the WAL stays large");
      },
    },
  },
};
