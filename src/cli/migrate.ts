import type { Command } from "commander";
import type { Plan } from "../data/migrate/plan.js";
import { formatCount } from "../data/migrate/rows.js";
import { SetupError } from "../core/model/errors.js";
import type { Model } from "../core/model/model.js";
import type { Database } from "../store/database.js";
import { encryptionKeys } from "./encryption.js";
import { dbOption, filesOption, loadForData, specArgument } from "./options.js";

interface MigrateFlags {
  readonly db: string;
  readonly files?: string;
  readonly plan?: boolean;
  readonly allowLoss?: boolean;
  readonly convert?: readonly string[];
}

function printSteps({ steps, additive }: Plan, tense: "can" | "will"): void {
  const width = Math.max(...steps.map(({ text }) => text.length));
  for (const { text, rows, samples = [] } of steps) {
    console.log(`  ${text.padEnd(width)}  ${formatCount(rows, "row")}`);
    // What a migration prints ends up in the logs of deploys.
    if (tense === "will") for (const sample of samples) console.log(`    ${sample}`);
  }
  if (!additive)
    console.log(
      `Servers that run the previous spec ${tense === "can" ? "can no longer write" : "will stop writing"}.`,
    );
}

async function showPlan(
  database: Database,
  model: Model,
  { allowLoss = false, convert }: MigrateFlags,
): Promise<void> {
  const { explainRefusal, planMigration } = await import("../data/migrate/plan.js");
  const plan = await planMigration(database, model, { report: console.error, convert });
  console.log(
    plan.steps.length === 0
      ? `No stored data in ${database.name} has to change.`
      : `The plan for ${database.name}:`,
  );
  printSteps(plan, "will");
  const refusal = explainRefusal(plan, database, model, allowLoss);
  if (refusal !== undefined) throw new SetupError(refusal);
}

async function takeBackup(file: string, files: string | undefined): Promise<void> {
  const { backUpDatabase } = await import("../store/backup.js");
  const target = `${file}.${new Date().toISOString().replace(/[-:.]/g, "")}.backup`;
  await backUpDatabase(file, target, { files, env: process.env, locked: true });
  console.log(`Saved a backup as ${target}`);
}

async function apply(
  database: Database,
  model: Model,
  { allowLoss, convert, files }: MigrateFlags,
): Promise<void> {
  const { runMigration } = await import("../data/migrate/migrate.js");
  const backUp = async (): Promise<void> =>
    database.file === undefined ? undefined : takeBackup(database.file, files);
  const plan = await runMigration(database, model, {
    report: console.error,
    revert: true,
    convert,
    allowLoss: allowLoss === true ? backUp : undefined,
  });
  console.log(plan === undefined ? `${database.name} is up to date.` : `Migrated ${database.name}.`);
  if (plan !== undefined) printSteps(plan, "can");
}

async function migrate(spec: string, flags: MigrateFlags): Promise<void> {
  const model = await loadForData(spec);
  const { openDatabase } = await import("../store/open.js");
  const { db, plan = false } = flags;
  const options = { create: !plan, upgrade: !plan, encryptionKeys: encryptionKeys() };
  const database = await openDatabase(db, model.service.name, options).catch((error: unknown) => {
    if (!(plan && error instanceof SetupError && error.message.startsWith("There is no "))) throw error;
    console.log(`${error.message} The plan:`);
    for (const name of model.resources.keys()) console.log(`  create the resource ${name}`);
  });
  if (!database) return;
  try {
    await (plan ? showPlan(database, model, flags) : apply(database, model, flags));
  } finally {
    await database.close();
  }
}

export function addMigrate(program: Command): void {
  program
    .command("migrate")
    .summary("bring stored data in line with the spec")
    .description(
      "Brings stored data in line with the spec, wholly or not at all. serve does the same when it starts, but never drops data.",
    )
    .addArgument(specArgument())
    .addOption(dbOption().makeOptionMandatory())
    .addOption(filesOption())
    .option("--plan", "show the steps, their row counts and a few values, and change nothing")
    .option("--allow-loss", "let steps drop data; on SQLite, a backup is taken first")
    .option(
      "--convert <field>",
      "run the backfill of RESOURCE.FIELD, although its values may have been converted; repeatable",
      (field: string, earlier: readonly string[] | undefined) => [...(earlier ?? []), field],
    )
    .addHelpText("after", "\nExample:\n  ninefold migrate service.yaml --db data.db --plan")
    .action(migrate);
}
