import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Command } from "commander";
import { messageOf, SetupError } from "../core/model/errors.js";

const SCHEMA_FILE = "ninefold.schema.json";
const SPEC_FILE = "service.yaml";
const SCENARIO_FILE = "scenarios.yaml";

const PACKAGE = fileURLToPath(new URL("../..", import.meta.url));

/** From each file's name in the new folder to where it is in the package. A README's links would lead nowhere. */
function listExample(name: string): Map<string, string> {
  const names = readdirSync(join(PACKAGE, "examples"));
  if (!names.includes(name))
    throw new SetupError(`There is no example "${name}". There are ${names.join(", ")}.`);
  const from = join(PACKAGE, "examples", name);
  const files = readdirSync(from, { recursive: true, encoding: "utf8" }).filter(
    (file) => file !== "README.md" && statSync(join(from, file)).isFile(),
  );
  return new Map(files.map((file) => [file, join(from, file)]));
}

/** Scenarios that are there already may be for a spec that is yet to come. */
function listStarter(folder: string): Map<string, string> {
  const files = new Map([[SPEC_FILE, join(PACKAGE, "starter.yaml")]]);
  if (existsSync(join(folder, SCENARIO_FILE))) return files;
  return files.set(SCENARIO_FILE, join(PACKAGE, "starter.scenarios.yaml"));
}

async function init(folder: string, { example }: { readonly example?: string }): Promise<void> {
  const files = example === undefined ? listStarter(folder) : listExample(example);
  const paths = [...files.keys()].map((name) => join(folder, name));
  const taken = paths.find((path) => existsSync(path));
  if (taken !== undefined) throw new SetupError(`${taken} exists already. Nothing was written.`);
  const { createJsonSchema } = await import("../compiler/schema.js");
  try {
    for (const [name, source] of files) {
      const head = name === SPEC_FILE ? `# yaml-language-server: $schema=${SCHEMA_FILE}\n` : "";
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), head + readFileSync(source, "utf8"), { flag: "wx" });
    }
    writeFileSync(join(folder, SCHEMA_FILE), `${JSON.stringify(createJsonSchema())}\n`);
  } catch (error) {
    throw new SetupError(`Cannot write ${join(folder, SPEC_FILE)}: ${messageOf(error)}.`);
  }
  const commands = ["dev", "test", "verify"].map(
    (command) => `  ninefold ${command} ${join(folder, SPEC_FILE)}\n`,
  );
  console.log(`Wrote ${paths.join(", ")}, and ${SCHEMA_FILE} for your editor. Try:\n\n${commands.join("")}`);
}

export function addInit(program: Command): void {
  program
    .command("init")
    .summary("write a starter spec")
    .description("Writes a commented service.yaml and its first scenarios. It overwrites neither.")
    .argument("[dir]", "the folder to write it in", ".")
    .option("--example <name>", "start from one of the package's examples")
    .action(init);
  program
    .command("schema")
    .summary("print the spec format as a JSON Schema")
    .description("Prints the JSON Schema that editors use to complete and check a spec.")
    .action(async () =>
      console.log(JSON.stringify((await import("../compiler/schema.js")).createJsonSchema(), null, 2)),
    );
}
