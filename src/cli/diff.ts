import type { Command } from "commander";
import type { SpecText } from "../tools/diff/diff.js";

async function diff(old: string, next: string, flags: { readonly json?: boolean }): Promise<void> {
  const [{ diffSpecs }, { formatDiff }, { findSpecFile, readTextFile }, { SPEC_LIMITS }] = await Promise.all([
    import("../tools/diff/diff.js"),
    import("../tools/diff/text.js"),
    import("../compiler/load.js"),
    import("../compiler/language/source.js"),
  ]);
  const read = (path: string): SpecText => {
    const file = findSpecFile(path);
    return { file, text: readTextFile(file, SPEC_LIMITS.bytes) };
  };
  const result = diffSpecs(read(old), read(next));
  if (result.verdict === "breaking") process.exitCode = 1;
  console.log(flags.json === true ? JSON.stringify(result, null, 2) : formatDiff(result));
}

export function addDiff(program: Command): void {
  program
    .command("diff")
    .summary("find the changes that break a client")
    .description(
      "Classifies every change between two specs as breaking, risky or safe, for each version still served. Exits 1 if NEW breaks a client of OLD.",
    )
    .argument("<old>", "the spec that clients use today")
    .argument("<new>", "the spec that is to replace it")
    .option("--json", "print the result as JSON")
    .action(diff);
}
