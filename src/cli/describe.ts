import type { Command } from "commander";
import { apiVersionOption, pickVersion, writeGenerated } from "./generated.js";
import { specArgument } from "./options.js";

interface Flags {
  readonly apiVersion?: string;
  readonly output?: string;
}

async function describe(spec: string, { apiVersion, output }: Flags): Promise<void> {
  const [
    { describeService, DESCRIPTION_MARK },
    { loadBaseline },
    { compileSpec },
    { formatDiagnostics, SpecError },
    { findSpecFile, readTextFile },
    { SPEC_LIMITS },
  ] = await Promise.all([
    import("../tools/describe/describe.js"),
    import("../compiler/baseline.js"),
    import("../compiler/compile.js"),
    import("../compiler/language/diagnostic.js"),
    import("../compiler/load.js"),
    import("../compiler/language/source.js"),
  ]);
  const file = findSpecFile(spec);
  const { model, diagnostics } = compileSpec(readTextFile(file, SPEC_LIMITS.bytes), file, {
    allowEmpty: true,
  });
  if (model === undefined) throw new SpecError(diagnostics);
  if (diagnostics.length > 0) console.error(`${formatDiagnostics(diagnostics)}\n`);
  const document = describeService(model, pickVersion(model, apiVersion), loadBaseline());
  if (output === undefined) return void process.stdout.write(document);
  writeGenerated(output, document, DESCRIPTION_MARK);
  console.log(`Wrote ${output}.`);
}

export function addDescribe(program: Command): void {
  program
    .command("describe")
    .summary("write the interface as a document for people")
    .description(
      "Prints the service's interface as Markdown, under the nine headings, with field tables, state diagrams and examples.",
    )
    .addArgument(specArgument())
    .addOption(apiVersionOption())
    .option("-o, --output <file>", "write it here; only a file that this command wrote is replaced")
    .action(describe);
}
