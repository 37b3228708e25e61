import { buffer } from "node:stream/consumers";
import type { Command } from "commander";
import { parseExact } from "../core/model/exact-json.js";
import { DEFAULT_TENANT } from "../core/model/auth.js";
import { messageOf, Refusal, SetupError, SpecFault } from "../core/model/errors.js";
import { nestsDeeper, type Json } from "../core/model/json.js";
import type { Model } from "../core/model/model.js";
import { dbOption, loadModel } from "./options.js";

interface RunFlags {
  readonly db: string;
  readonly tenant?: string;
  readonly id?: string;
  readonly input: string;
}

async function readInput(given: string, { limits: { body, nesting }, exact }: Model): Promise<Json> {
  const [{ readTextFile }, { decodeFile }] = await Promise.all([
    import("../compiler/load.js"),
    import("../core/values/file-text.js"),
  ]);
  const file = given.startsWith("@") ? given.slice(1) : undefined;
  const text =
    file === undefined
      ? decodeFile(given === "-" ? await buffer(process.stdin) : Buffer.from(given), "<input>")
      : readTextFile(file, body);
  let input: Json;
  try {
    // A file that was converted together with its byte-order mark has two.
    input = (exact ? parseExact : JSON.parse)(text.replace(/^\uFEFF/, "")) as Json;
  } catch (error) {
    throw new SetupError(`${file ?? "The input"} is not JSON: ${messageOf(error)}.`);
  }
  if (nestsDeeper(input, nesting)) throw new SetupError(`The input nests more than ${nesting} levels deep.`);
  return input;
}

async function run(spec: string, operation: string, flags: RunFlags, command: Command): Promise<void> {
  const model = await loadModel(spec);
  if (flags.tenant === undefined && model.auth.mode === "schemes")
    command.error("error: required option '--tenant <tenant>' not specified");
  const [{ findRunnable, runAsSystem }, { withEngine }, { checkName }] = await Promise.all([
    import("../runtime/engine/system.js"),
    import("./offline.js"),
    import("../runtime/auth/keyring.js"),
  ]);
  const { tenant = DEFAULT_TENANT, id } = flags;
  const request = { tenant, operation, id, input: await readInput(flags.input, model) };
  checkName("tenant", tenant);
  findRunnable(model, request);
  try {
    const result = await withEngine(model, flags.db, (engine) => runAsSystem(engine, request));
    console.log(JSON.stringify(result, null, 2));
  } catch (error) {
    throw error instanceof Refusal || error instanceof SpecFault ? new SetupError(error.message) : error;
  }
}

export function addRun(program: Command): void {
  program
    .command("run")
    .summary("run one operation as the system, with or without a route")
    .description(
      "Runs an operation without its allow rule, and prints the record, or an action's result, as JSON. A server may be running.",
    )
    .argument("<spec>", "the spec's file")
    .argument("<operation>", "such as thing.create")
    .addOption(dbOption().makeOptionMandatory())
    .option("--tenant <tenant>", "whose records it reaches; needed if the spec has schemes")
    .option("--id <id>", "the record to work on")
    .option("--input <json>", "JSON, @FILE, or - for standard input", "{}")
    .action(run);
}
