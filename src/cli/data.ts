// The commands that look after stored data. They report on standard error, because an export may take standard output.
import { open } from "node:fs/promises";
import type { Command } from "commander";
import { messageOf, SetupError } from "../core/model/errors.js";
import { keepsFiles } from "../core/model/files.js";
import type { FileStore } from "../store/files/store.js";
import type { Model } from "../core/model/model.js";
import type { Database } from "../store/database.js";
import type { Progress } from "../data/transfer/format.js";
import { encryptionKeys } from "./encryption.js";
import { dbOption, filesOption, loadForData, loadModel, specArgument } from "./options.js";

interface DataFlags {
  readonly db: string;
  readonly files?: string;
  readonly output?: string;
  readonly input?: string;
  readonly tenant?: string;
  readonly allowInvalid?: boolean;
}

const PROGRESS_MS = 1000;

function count(amount: number, noun: string): string {
  return `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;
}

function showProgress(): Progress {
  let shown = performance.now();
  return (table, rows) => {
    if (performance.now() - shown < PROGRESS_MS) return;
    shown = performance.now();
    console.error(`${count(rows, "row")} so far, now at ${table}`);
  };
}

async function withDatabase<T>(
  db: string,
  model: Model,
  create: boolean,
  use: (database: Database) => Promise<T>,
): Promise<T> {
  const { openDatabase } = await import("../store/open.js");
  const database = await openDatabase(db, model.service.name, { create, encryptionKeys: encryptionKeys() });
  try {
    return await use(database);
  } finally {
    await database.close();
  }
}

async function withFiles<T>(
  model: Model,
  { db, files }: DataFlags,
  use: (store?: FileStore) => Promise<T>,
): Promise<T> {
  if (!keepsFiles(model)) return await use();
  const store = await (await import("../store/files/open.js")).openFiles({ db, files, env: process.env });
  return await use(store).finally(() => store.close());
}

async function backup({ db, files, output }: Required<DataFlags>): Promise<void> {
  const { backUpDatabase } = await import("../store/backup.js");
  await backUpDatabase(db, output, { files, env: process.env });
  console.error(`Backed up ${db} to ${output}.`);
}

function writeOut(text: string): Promise<void> {
  return new Promise((resolve, reject) => {
    process.stdout.write(text, (error) =>
      error ? reject(new SetupError(`The export is incomplete: ${error.message}.`)) : resolve(),
    );
  });
}

async function exportTo(spec: string, flags: DataFlags): Promise<void> {
  const { db, output = "-", tenant } = flags;
  const model = await loadModel(spec);
  const [{ exportData }, { createFile }] = await Promise.all([
    import("../data/transfer/export.js"),
    import("../store/new-file.js"),
  ]);
  const run = (write: (text: string) => Promise<void>): Promise<number> =>
    withDatabase(db, model, false, (database) =>
      withFiles(model, flags, (files) =>
        exportData(database, model, write, { tenant, files, progress: showProgress() }),
      ),
    );
  const fill = async (draft: string): Promise<number> => {
    const file = await open(draft, "a");
    return run((text) => file.appendFile(text)).finally(() => file.close());
  };
  const rows = await (output === "-" ? run(writeOut) : createFile(output, fill));
  console.error(`Exported ${count(rows, "row")}${output === "-" ? "" : ` to ${output}`}.`);
}

async function* readInput(input: string): AsyncGenerator<Buffer> {
  try {
    yield* (input === "-" ? process.stdin : (await open(input)).createReadStream()) as AsyncIterable<Buffer>;
  } catch (error) {
    throw new SetupError(`Cannot read ${input}: ${messageOf(error).split(",")[0]}. Nothing was changed.`);
  }
}

async function load(spec: string, flags: DataFlags): Promise<void> {
  const { db, input = "-", allowInvalid } = flags;
  if (input === "-" && process.stdin.isTTY)
    throw new SetupError("Name the export with --input, or pipe it in.");
  const model = await loadForData(spec);
  const [{ loadData }, { prepareDiscard }] = await Promise.all([
    import("../data/transfer/load.js"),
    import("../store/open.js"),
  ]);
  const source = input === "-" ? "Standard input" : input;
  const options = { source, progress: showProgress(), allowInvalid };
  const discard = prepareDiscard(db);
  try {
    const { rows, renumbered, warnings } = await withDatabase(db, model, true, (database) =>
      withFiles(model, flags, (files) => loadData(database, model, readInput(input), { ...options, files })),
    );
    for (const warning of warnings) console.error(`Warning: ${source}, ${warning}`);
    console.error(`Loaded ${count(rows, "row")}.`);
    if (renumbered)
      console.error(
        "They are numbered after the other tenants' rows, so clients must start their lists anew.",
      );
  } catch (error) {
    // An empty database would let a server start as if the load had worked.
    await discard();
    throw error;
  }
}

async function seal(spec: string, { db }: DataFlags): Promise<void> {
  const model = await loadModel(spec);
  const { sealSecrets } = await import("../data/transfer/seal.js");
  const sealed = await withDatabase(db, model, false, (database) =>
    sealSecrets(database, model, showProgress()),
  );
  console.error(`Sealed ${count(sealed, "secret")}. The database needs only the first key from now on.`);
}

function addCommand(
  program: Command,
  name: string,
  summary: string,
  description: string,
  example: string,
): Command {
  return program
    .command(name)
    .summary(summary)
    .description(description)
    .addOption(dbOption().makeOptionMandatory())
    .addHelpText("after", `\nExample:\n  ${example}`);
}

export function addData(program: Command): void {
  addCommand(
    program,
    "backup",
    "copy a SQLite database while it is in use",
    "Copies a SQLite database to a new file, checked and synced, and its files to a folder beside that. To restore, serve the copy.",
    "ninefold backup --db data.db -o monday.db",
  )
    .requiredOption("-o, --output <file>", "the copy; it must not exist")
    .addOption(filesOption())
    .action(backup);
  addCommand(
    program,
    "export",
    "write all data as JSON Lines",
    "Writes records, files, keys, events and pending work as they are at one moment. The service may keep running.",
    "ninefold export service.yaml --db data.db -o data.jsonl",
  )
    .addArgument(specArgument())
    .option("-o, --output <file>", "a file that does not exist (default: standard output)")
    .option("--tenant <tenant>", "only what this tenant owns")
    .addOption(filesOption())
    .action(exportTo);
  addCommand(
    program,
    "load",
    "store an export in a database of either kind",
    "Stores all of an export or nothing. The database must be empty, or, for one tenant's export, without that tenant.",
    "ninefold load service.yaml --db postgres://localhost/shop -i data.jsonl",
  )
    .addArgument(specArgument())
    .option("-i, --input <file>", "the export (default: standard input)")
    .option("--allow-invalid", "store rows that break the spec's rules, with a warning")
    .addOption(filesOption())
    .action(load);
  addCommand(
    program,
    "seal",
    "encrypt stored secrets under the current key",
    "Encrypts, under the first key of NINEFOLD_ENCRYPTION_KEY, the secrets stored without a key or under an older one.",
    'NINEFOLD_ENCRYPTION_KEY="$NEW,$OLD" ninefold seal service.yaml --db data.db',
  )
    .addArgument(specArgument())
    .action(seal);
}
