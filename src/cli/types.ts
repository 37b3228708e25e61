import type { Command } from "commander";
import { SetupError } from "../core/model/errors.js";
import { writeGenerated } from "./generated.js";
import { loadModel, specArgument } from "./options.js";

async function types(spec: string, { output }: { readonly output: string }): Promise<void> {
  if (!/\.[cm]?ts$/.test(output))
    throw new SetupError(
      `Types are TypeScript source, so ${output} cannot hold them. Name a file that ends in .ts.`,
    );
  // The code is written against these types, so it need not exist yet.
  const model = await loadModel(spec, undefined, { code: "skip" });
  const { generateCodeTypes, TYPES_MARK } = await import("../tools/client/code-types.js");
  writeGenerated(output, generateCodeTypes(model), TYPES_MARK);
  console.log(`Wrote ${output}.`);
}

export function addTypes(program: Command): void {
  program
    .command("types")
    .summary("write the TypeScript types for a spec's actions in code")
    .description(
      "Writes the types of each action's input, record and result, and of the operations that it can run.",
    )
    .addArgument(specArgument())
    .requiredOption("-o, --output <file>", "a .ts file; only a file that this command wrote is replaced")
    .action(types);
}
