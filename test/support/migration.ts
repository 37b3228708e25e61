import { expect } from "vitest";
import { runMigration } from "../../src/data/migrate/migrate.js";
import { planMigration } from "../../src/data/migrate/plan.js";
import { openDatabase } from "../../src/store/open.js";
import { runSql } from "./database.js";
import { compile, serve } from "./service.js";

/** A spec with the resource `item`, open to anyone. */
export const itemSpec = (fields: string, rest = "") =>
  `ninefold: 1\nservice: { name: shop }\nauth: none\nresources:\n  item:\n    fields: { ${fields} }\n${rest}`;

async function withDatabase(spec, db, use) {
  const model = compile(spec);
  const database = await openDatabase(db, model.service.name);
  try {
    return await use(database, model);
  } finally {
    await database.close();
  }
}

export const planOf = (spec, db) => withDatabase(spec, db, planMigration);

/** What `migrate --allow-loss` does, but for the backup. */
export const migrateWithLoss = (spec, db) =>
  withDatabase(spec, db, (database, model) =>
    runMigration(database, model, { revert: true, allowLoss: async () => undefined }),
  );

/** What `migrate` does, with `--convert` for each of `convert`. */
export const migrateTo = (spec, db, ...convert: string[]) =>
  withDatabase(spec, db, (database, model) => runMigration(database, model, { revert: true, convert }));

/** Leaves a database as the first release would have: it kept no account of its conversions. */
export const forgetConversions = (db) => runSql(db, "DELETE FROM nf_meta WHERE key = 'conversions'");

/** Stops a server and serves another spec on its database. */
export async function redeploy(server, spec, options = {}) {
  await server.stop();
  return serve(spec, { db: server.db, clock: server.clock, ...options });
}

/** Why the spec cannot be served on this database. */
export async function refusalOf(spec, db): Promise<string> {
  const error = await serve(spec, { db }).then(
    () => undefined,
    (reason) => reason,
  );
  expect(error?.name, String(error?.stack)).toBe("SetupError");
  return error.message;
}
