import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { messageOf, SetupError } from "../core/model/errors.js";

const SCHEMA_FILE = "ninefold.schema.json";

async function init(folder: string): Promise<void> {
  const file = join(folder, "service.yaml");
  const { createJsonSchema } = await import("../compiler/schema.js");
  const starter = readFileSync(new URL("../../starter.yaml", import.meta.url), "utf8");
  try {
    mkdirSync(folder, { recursive: true });
    writeFileSync(file, `# yaml-language-server: $schema=${SCHEMA_FILE}\n${starter}`, { flag: "wx" });
    writeFileSync(join(folder, SCHEMA_FILE), `${JSON.stringify(createJsonSchema())}\n`);
  } catch (error) {
    const { code, path } = error as NodeJS.ErrnoException;
    throw new SetupError(
      code === "EEXIST" && path === file
        ? `${file} exists already. It was left as it is.`
        : `Cannot write ${file}: ${messageOf(error)}.`,
    );
  }
  console.log(`Wrote ${file}, and ${SCHEMA_FILE} for your editor. Run it with:\n\n  ninefold dev ${file}\n`);
}

export function addInit(program: Command): void {
  program
    .command("init")
    .summary("write a starter spec")
    .description("Writes a commented service.yaml. It never overwrites one.")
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
