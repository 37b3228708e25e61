import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type { Command } from "commander";
import { messageOf, SetupError } from "../core/model/errors.js";

interface Flags {
  readonly output: string;
  readonly json?: boolean;
  readonly force?: boolean;
}

function save(file: string, output: string, text: string, force: boolean): void {
  const [source, target] = [statSync(file), existsSync(output) ? statSync(output) : undefined];
  if (source.ino === target?.ino && source.dev === target.dev)
    throw new SetupError(`${output} is the document itself. It was left as it is.`);
  try {
    mkdirSync(dirname(output), { recursive: true });
    writeFileSync(output, text, { flag: force ? "w" : "wx" });
  } catch (error) {
    throw new SetupError(
      target?.isFile() === true && !force
        ? `${output} exists already. It was left as it is; --force overwrites it.`
        : `Cannot write ${output}: ${messageOf(error)}.`,
    );
  }
}

async function run(file: string, { output, json = false, force = false }: Flags): Promise<void> {
  const [{ importOpenApi }, { LARGEST_DOCUMENT }, { oneLine }, { readTextFile }] = await Promise.all([
    import("../tools/import/import.js"),
    import("../tools/import/document.js"),
    import("../tools/import/lines.js"),
    import("../compiler/load.js"),
  ]);
  if (/^https?:\/\//i.test(file)) throw new SetupError(`Import reads files only. Download ${file} first.`);
  if (/\.(md|markdown|json)$/i.test(output))
    throw new SetupError(`The spec is YAML with comments, so ${output} needs another ending, such as .yaml.`);
  const { spec, operations, bound, unbound, warnings, findings } = importOpenApi(
    readTextFile(file, LARGEST_DOCUMENT),
    file,
  );
  save(file, output, spec, force);
  for (const warning of warnings) console.error(`${file}: warning: ${oneLine(warning)}`);
  if (json) return console.log(JSON.stringify({ operations, bound, unbound, warnings: findings }, null, 2));
  console.log(`Wrote ${output}: ${bound} of ${operations} operations are bound to stored records.`);
  if (unbound.length > 0) console.log("\nThese are not, and answer 501:");
  for (const { method, path, reason } of unbound) console.log(oneLine(`  ${method} ${path}: ${reason}`));
  console.log(`\nRun it with:\n\n  ninefold dev ${output}\n`);
}

export function addImport(program: Command): void {
  program
    .command("import")
    .summary("make a spec from an OpenAPI document")
    .description(
      "Makes a spec from Swagger 2.0, OpenAPI 3.0 or 3.1. Plain reads and writes are bound to stored records; every other operation is listed with a reason, and answers 501.",
    )
    .argument("<openapi>", "the document, in JSON or YAML")
    .requiredOption("-o, --output <spec>", "the spec file to write")
    .option("--json", "print the counts, the unbound operations and every warning as JSON")
    .option("--force", "overwrite the spec file if it exists")
    .action(run);
}
