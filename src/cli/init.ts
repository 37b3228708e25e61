import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { messageOf, SetupError } from "../core/model/errors.js";

const SCHEMA_FILE = "ninefold.schema.json";

async function init(folder: string): Promise<void> {
  const file = join(folder, "service.yaml");
  const { createJsonSchema } = await import("../compiler/schema.js");
  const read = (name: string): string => readFileSync(new URL(`../../${name}`, import.meta.url), "utf8");
  const scenarios = join(folder, "scenarios.yaml");
  const hasScenarios = existsSync(scenarios);
  try {
    mkdirSync(folder, { recursive: true });
    writeFileSync(file, `# yaml-language-server: $schema=${SCHEMA_FILE}\n${read("starter.yaml")}`, {
      flag: "wx",
    });
    if (!hasScenarios) writeFileSync(scenarios, read("starter.scenarios.yaml"));
    writeFileSync(join(folder, SCHEMA_FILE), `${JSON.stringify(createJsonSchema())}\n`);
  } catch (error) {
    const { code, path } = error as NodeJS.ErrnoException;
    throw new SetupError(
      code === "EEXIST" && path === file
        ? `${file} exists already. It was left as it is.`
        : `Cannot write ${file}: ${messageOf(error)}.`,
    );
  }
  const written = hasScenarios ? file : `${file}, ${scenarios}`;
  const commands = ["dev", "test", "verify"].map((command) => `  ninefold ${command} ${file}\n`).join("");
  console.log(`Wrote ${written}, and ${SCHEMA_FILE} for your editor. Try:\n\n${commands}`);
}

export function addInit(program: Command): void {
  program
    .command("init")
    .summary("write a starter spec")
    .description("Writes a commented service.yaml and its first scenarios. It overwrites neither.")
    .argument("[dir]", "the folder to write it in", ".")
    .action(init);
  program
    .command("schema")
    .summary("print the spec format as a JSON Schema")
    .description("Prints the JSON Schema that editors use to complete and check a spec.")
    .action(async () =>
      console.log(JSON.stringify((await import("../compiler/schema.js")).createJsonSchema(), null, 2)),
    );
}
