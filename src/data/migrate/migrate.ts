import { SetupError } from "../../core/model/errors.js";
import { keepsFiles } from "../../core/model/files.js";
import type { Model } from "../../core/model/model.js";
import { runAlone, type Secure } from "../../store/alone.js";
import { buildAutomatic, lacksAutomatic } from "../../store/automatic.js";
import { traitsOf, type Database, type Sql } from "../../store/database.js";
import { Fence, readStanding } from "../../store/fence.js";
import { createLedger, hasLedger } from "../../store/files/ledger.js";
import { readMeta } from "../../store/format.js";
import type { Plan, PlanOptions } from "./plan.js";
import type { Report } from "./rows.js";
import { encodeSchema, fingerprintOf, SCHEMA } from "./schema.js";

export interface MigrateOptions extends PlanOptions {
  /** Goes back to this spec even if the database has moved on from it. */
  readonly revert?: boolean;
  /** Lets steps drop data. It is called first, while no other write can run. */
  readonly allowLoss?: () => Promise<void>;
}

/** Whether the database needs no migration to this schema, does, or has moved on from it. */
async function readState(sql: Sql, schema: string, revert: boolean): Promise<"settled" | "due" | "passed"> {
  const standing = await readStanding(sql, fingerprintOf(schema));
  if (standing !== undefined && (await readMeta(sql, SCHEMA)) === schema) return "settled";
  // Only a cluster has old nodes that restart. With one node, an older spec is the operator's choice.
  if (revert || !traitsOf(sql).severalNodes || standing === undefined) return "due";
  return standing === "retired" ? "passed" : "settled";
}

/** `refusal` is what `migrate` would answer. */
function refuseOlder(database: Database, { file }: Model, refusal?: string): SetupError {
  const start = `${database.name} has been migrated from ${file} to a later spec, which this one does not fit. Serve the later spec`;
  return new SetupError(
    refusal === undefined
      ? `${start}, or go back to this one with: ninefold migrate ${file} --db DB\nNothing was changed.`
      : `${start}, or clear the way back and run migrate.\n\n${refusal}`,
  );
}

/** An edit that is no migration may still need an index, as a row rule does, or the ledger, as an input for a file does. */
async function completeSchema(
  database: Database,
  model: Model,
  report: Report = (): void => undefined,
): Promise<void> {
  const lacksLedger = async (sql: Sql): Promise<boolean> => keepsFiles(model) && !(await hasLedger(sql));
  if (!(await lacksAutomatic(database.reader, model)) && !(await lacksLedger(database.reader))) return;
  const work = async (sql: Sql, secure: Secure): Promise<void> => {
    await secure([]);
    if (await lacksLedger(sql)) await createLedger(sql);
    if (typeof (await readStanding(sql, fingerprintOf(encodeSchema(model)))) === "object")
      await buildAutomatic(sql, model, (name) => report(`Building the indexes of ${name}`));
  };
  await runAlone(database, work, report, true);
}

async function changeSchema(
  database: Database,
  model: Model,
  options: MigrateOptions,
): Promise<Plan | undefined> {
  const { report = (): void => undefined, revert = false, allowLoss } = options;
  const schema = encodeSchema(model);
  const state = await readState(database.reader, schema, revert);
  if (state === "settled") return undefined;
  const { carryOut, explainRefusal, planMigration, prepare } = await import("./plan.js");
  const refusalOf = (plan: Plan): string | undefined =>
    explainRefusal(plan, database, model, allowLoss !== undefined);
  // A spec that will be refused should not hold up the nodes that are serving.
  const forecast = traitsOf(database.reader).severalNodes
    ? await planMigration(database, model, options).catch((error: unknown) => {
        // Another node may be changing the tables right now. Any lasting failure comes up again below.
        if (error instanceof SetupError) throw error;
        return undefined;
      })
    : undefined;
  const foreseen = forecast && refusalOf(forecast);
  if (state === "passed") throw refuseOlder(database, model, foreseen);
  if (foreseen !== undefined) throw new SetupError(foreseen);
  const work = async (sql: Sql, secure: Secure): Promise<Plan | undefined> => {
    const now = await readState(sql, schema, revert);
    if (now === "settled") return undefined;
    if (now === "passed") throw refuseOlder(database, model);
    // After another migration, the forecast may name tables that are gone.
    await secure(forecast?.from === (await readMeta(sql, SCHEMA)) ? (forecast?.altered ?? []) : []);
    const prepared = await prepare(sql, model, options);
    const refusal = refusalOf(prepared.plan);
    if (refusal !== undefined) throw new SetupError(refusal);
    if (prepared.plan.findings.length > 0) await allowLoss?.();
    await carryOut(prepared);
    return prepared.plan;
  };
  return runAlone(database, work, report, (await readMeta(database.reader, SCHEMA)) !== undefined);
}

/** Brings the stored data in line with the model, wholly or not at all. Gives what it did, if anything. */
export async function runMigration(
  database: Database,
  model: Model,
  options: MigrateOptions = {},
): Promise<Plan | undefined> {
  const plan = await changeSchema(database, model, options);
  if (plan === undefined) await completeSchema(database, model, options.report);
  return plan;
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
  if (typeof (await readStanding(database.reader, fingerprint)) === "object") {
    await completeSchema(database, model);
    return new Fence(database, fingerprint);
  }
  throw new SetupError(
    `${database.name} was last migrated to another spec. First run: ninefold migrate ${model.file} --db DB\nNothing was changed.`,
  );
}
