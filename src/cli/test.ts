import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Command } from "commander";
import type { CompileOptions } from "../compiler/compile.js";
import { messageOf, SetupError } from "../core/model/errors.js";
import type { Model } from "../core/model/model.js";
import type { PlaceOf } from "../testing/scenarios/coverage.js";
import type { ScenarioFile } from "../testing/scenarios/format.js";
import type { Remote } from "../testing/scenarios/remote.js";
import type { Result } from "../testing/scenarios/run.js";
import { loadModel, specArgument } from "./options.js";

interface TestFlags {
  readonly against?: string;
  readonly key?: readonly string[];
  readonly tenant?: string;
  readonly only?: string;
  readonly junit?: string;
}

export interface Loaded {
  readonly model: Model;
  readonly placeOf: PlaceOf;
  readonly files: readonly ScenarioFile[];
}

/** Without `paths`, the scenario files are those beside the spec. */
export async function loadWithScenarios(
  spec: string,
  paths: readonly string[],
  options: CompileOptions,
): Promise<Loaded> {
  let placeOf: PlaceOf = () => spec;
  const [model, { findScenarioFiles, loadScenarios }, { formatDiagnostics }] = await Promise.all([
    loadModel(spec, (compilation) => ({ placeOf } = compilation), options),
    import("../testing/scenarios/read.js"),
    import("../compiler/language/diagnostic.js"),
  ]);
  const [files, warnings] = loadScenarios(model, findScenarioFiles(model, paths));
  if (warnings.length > 0) console.error(`${formatDiagnostics(warnings)}\n`);
  return { model, placeOf, files };
}

function variableOf(caller: string): string {
  return `NINEFOLD_KEY_${caller.toUpperCase()}`;
}

/** No message repeats what was given, as it may be the secret. */
function toRemote(
  { against: url, key = [], tenant }: TestFlags,
  callers: readonly string[],
): Remote | undefined {
  if (url === undefined) {
    if (key.length > 0 || tenant !== undefined) throw new SetupError("--key and --tenant go with --against.");
    return undefined;
  }
  if (!key.every((text) => callers.some((name) => text.startsWith(`${name}=`))))
    throw new SetupError(`Write --key CALLER=SECRET. The callers are: ${callers.join(", ")}.`);
  const secrets = callers.flatMap((name): [string, string][] => {
    const given = key.findLast((text) => text.startsWith(`${name}=`))?.slice(name.length + 1);
    const secret = (given ?? process.env[variableOf(name)] ?? "").trim();
    if (/[^ -~]/.test(secret + (tenant ?? "")))
      throw new SetupError(
        `The credential or the tenant of ${name} has a character that no header can hold.`,
      );
    return secret === "" ? [] : [[name, secret]];
  });
  return { url, tenant, secrets: new Map(secrets) };
}

function writeReport(file: string, text: string): void {
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, text);
  } catch (error) {
    throw new SetupError(`Cannot write ${file}: ${messageOf(error)}.`);
  }
}

async function test(spec: string, paths: readonly string[], flags: TestFlags): Promise<void> {
  const { model, placeOf, files } = await loadWithScenarios(spec, paths, {
    code: flags.against ? "read" : "run",
  });
  const [{ Coverage }, { runScenario }, report] = await Promise.all([
    import("../testing/scenarios/coverage.js"),
    import("../testing/scenarios/run.js"),
    import("../testing/scenarios/report.js"),
  ]);
  const callers = [...new Set(files.flatMap((file) => Object.keys(file.callers)))];
  const [against, coverage] = [toRemote(flags, callers), new Coverage(model, placeOf)];
  const results: Result[] = [];
  for (const file of files) {
    const chosen = file.scenarios.filter(({ name }) =>
      name.toLowerCase().includes(flags.only?.toLowerCase() ?? ""),
    );
    if (chosen.length > 0) console.log(file.file);
    for (const scenario of chosen) {
      const result = await runScenario(
        { model, placeOf, coverage, env: process.env, against },
        file,
        scenario,
      );
      results.push(result);
      console.log(report.describeResult(result));
    }
  }
  if (results.length === 0)
    throw new SetupError(
      flags.only === undefined
        ? `There is no scenario to run. Write some under "scenarios" in ${files[0]?.file ?? join(dirname(model.file), "scenarios.yaml")}.`
        : `No scenario has "${flags.only}" in its name.`,
    );
  if (against === undefined && flags.only === undefined)
    console.log(`\n${report.describeCoverage(coverage)}`);
  console.log(`\n${report.summarise(results)}`);
  if (flags.junit !== undefined) writeReport(flags.junit, report.toJUnit(model.service.name, results));
  if (results.some(({ failures }) => failures.length > 0)) process.exitCode = 1;
  const lacking = callers.filter((name) => against?.secrets.has(name) === false);
  if (lacking.length > 0 && model.auth.mode === "schemes")
    console.log(
      `To give a caller credentials, add --key CALLER=SECRET, or set ${lacking.map(variableOf).join(", ")}.`,
    );
  if (results.every(({ ran, failures }) => ran + failures.length === 0))
    throw new SetupError("No step could run.");
}

export function addTest(program: Command): void {
  program
    .command("test")
    .summary("run the scenarios beside a spec")
    .description(
      "Runs each scenario in a service of its own, and lists what none has reached. Exits 1 if one fails.",
    )
    .addArgument(specArgument())
    .argument(
      "[files...]",
      "scenario files or folders (default: scenarios.yaml and scenarios/ beside the spec)",
    )
    .option("--only <text>", "run the scenarios that have this in their name")
    .option("--junit <file>", "write the results as JUnit XML too")
    .option(
      "--against <url>",
      "run them on another implementation, and hold its replies to the spec's OpenAPI",
    )
    .option(
      "--key <caller=secret>",
      "a caller's credential there (repeatable; or set NINEFOLD_KEY_CALLER)",
      (text: string, earlier?: string[]) => [...(earlier ?? []), text],
    )
    .option("--tenant <tenant>", "the callers' tenant there, where requests name it")
    .action(test);
}
