import { count } from "../core/values/text.js";
import type { Command } from "commander";
import { specArgument } from "./options.js";

async function check(
  spec: string,
  flags: { readonly json?: boolean; readonly runCode?: boolean },
): Promise<void> {
  const [{ checkSpecFile }, { formatDiagnostics }, { summarise }] = await Promise.all([
    import("../compiler/load.js"),
    import("../compiler/language/diagnostic.js"),
    import("./summary.js"),
  ]);
  const { model, declared, diagnostics } = checkSpecFile(spec, {
    code: flags.runCode === true ? "run" : "read",
  });
  if (model === undefined) process.exitCode = 1;
  if (flags.json === true) {
    console.log(
      JSON.stringify({ ok: model !== undefined, declared: [...(declared ?? [])], diagnostics }, null, 2),
    );
    return;
  }
  const errors = diagnostics.filter(({ severity }) => severity === "error").length;
  const verdict = `${errors === 0 ? "No mistakes" : count(errors, "mistake")}, ${count(diagnostics.length - errors, "warning")}.`;
  const sections = [declared && summarise(declared, model), formatDiagnostics(diagnostics), verdict];
  console.log(sections.filter(Boolean).join("\n\n"));
}

export function addCheck(program: Command): void {
  program
    .command("check")
    .summary("find every mistake in a spec")
    .description(
      "Lists the nine parts, each as declared or open, and every mistake with its place. Exits 1 if there is one.",
    )
    .addArgument(specArgument())
    .option("--json", "print the result as JSON")
    .option("--run-code", "load the spec's code as serve does, instead of only reading it")
    .action(check);
}
