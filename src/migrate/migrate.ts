import { SetupError, Unavailable } from "../model/errors.js";
import type { Model } from "../model/model.js";
import type { Database, Sql, Task } from "../store/database.js";
import { readMeta } from "../store/format.js";
import { Fence, readStanding } from "./fence.js";
import type { Plan } from "./plan.js";
import type { Report } from "./rows.js";
import { encodeSchema, fingerprintOf, SCHEMA } from "./schema.js";

const LONGEST_WAIT_MS = 3_600_000;

export interface MigrateOptions {
  /** Hears of progress, if there is anything to migrate. */
  readonly report?: Report;
  /** Goes back to this spec even if the database has moved on from it. */
  readonly revert?: boolean;
  /** Lets steps drop data. It is called first, while no other write can run. */
  readonly allowLoss?: () => Promise<void>;
}

/** Runs `work` in one transaction, so that a migration that is cut short leaves no trace. */
async function runAlone<T>(database: Database, work: Task<T>, report: Report): Promise<T> {
  if (database.reader.dialect.name !== "sqlite") return database.write(work);
  const stocked = (await readMeta(database.reader, SCHEMA)) !== undefined;
  for (const deadline = performance.now() + LONGEST_WAIT_MS; ;) {
    try {
      // The undo log, and the sorting for an index, grow as large as the table. It takes effect at the next BEGIN.
      if (stocked) await database.write((sql) => sql.run("PRAGMA temp_store = FILE"));
      return await database.write(work);
    } catch (error) {
      if (!(error instanceof Unavailable && error.message.includes("locked")) || performance.now() > deadline)
        throw error;
      report("Waiting for another process that is writing to the database");
    }
  }
}

async function isSettled(
  sql: Sql,
  database: Database,
  model: Model,
  schema: string,
  revert: boolean,
): Promise<boolean> {
  const standing = await readStanding(sql, fingerprintOf(schema));
  if (standing !== undefined && (await readMeta(sql, SCHEMA)) === schema) return true;
  // Only a cluster has old nodes that restart. On SQLite, an older spec is the operator's choice.
  if (revert || sql.dialect.name === "sqlite") return false;
  if (standing !== "retired") return standing !== undefined;
  throw new SetupError(
    `${database.name} has been migrated from ${model.file} to a later spec, which this one does not fit. Serve the later spec, or go back to this one with: ninefold migrate ${model.file} --db DB\nNothing was changed.`,
  );
}

/** Brings the stored data in line with the model, wholly or not at all. Gives what it did, if anything. */
export async function runMigration(
  database: Database,
  model: Model,
  options: MigrateOptions = {},
): Promise<Plan | undefined> {
  const { report = (): void => undefined, revert = false, allowLoss } = options;
  const schema = encodeSchema(model);
  if (await isSettled(database.reader, database, model, schema, revert)) return undefined;
  const { carryOut, checkPlan, planMigration, prepare } = await import("./plan.js");
  const check = (plan: Plan): void => checkPlan(plan, database, model, allowLoss !== undefined);
  // A spec that will be refused should not hold up the nodes that are serving.
  if (database.reader.dialect.name === "postgres") {
    const plan = await planMigration(database, model, report).catch((error: unknown) => {
      // Another node may be changing the tables right now. Any lasting failure comes up again below.
      if (error instanceof SetupError) throw error;
    });
    if (plan) check(plan);
  }
  const work = async (sql: Sql): Promise<Plan | undefined> => {
    if (await isSettled(sql, database, model, schema, revert)) return undefined;
    const prepared = await prepare(sql, model, report);
    check(prepared.plan);
    if (prepared.plan.findings.length > 0) await allowLoss?.();
    await carryOut(prepared);
    return prepared.plan;
  };
  return runAlone(database, work, report);
}

/** Migrates for a server, whose writes are refused from the moment that the database no longer fits its spec. */
export async function migrate(
  database: Database,
  model: Model,
  options: MigrateOptions = {},
): Promise<Fence> {
  const steps = (await runMigration(database, model, options))?.steps ?? [];
  for (const { text, rows } of steps) if (rows > 0) options.report?.(`Migrated: ${text} (${rows} rows)`);
  return new Fence(database, fingerprintOf(encodeSchema(model)));
}

/** Like `migrate`, for a command that must not reshape a live database: it only creates the tables of an empty one. */
export async function attach(database: Database, model: Model): Promise<Fence> {
  if ((await readMeta(database.reader, SCHEMA)) === undefined) return migrate(database, model);
  const fingerprint = fingerprintOf(encodeSchema(model));
  if (typeof (await readStanding(database.reader, fingerprint)) === "object")
    return new Fence(database, fingerprint);
  throw new SetupError(
    `${database.name} was last migrated to another spec. First run: ninefold migrate ${model.file} --db DB\nNothing was changed.`,
  );
}
