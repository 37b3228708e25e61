import { count } from "../core/values/text.js";
import { randomInt } from "node:crypto";
import { setFlagsFromString } from "node:v8";
import { Option, type Command } from "commander";
import type { Verdict } from "../testing/verify/verify.js";
import { parseDurationOption, parseWhole, specArgument } from "./options.js";
import { loadWithScenarios, type Loaded } from "./test.js";

interface VerifyFlags {
  readonly random?: number;
  readonly steps: number;
  readonly faults: number;
  readonly time: number;
  readonly runCode?: boolean;
  readonly json?: boolean;
}

/** The user's file is loaded only if it is asked for, or if expressions call its functions. */
async function load(spec: string, runCode: boolean): Promise<Loaded> {
  const [{ checkSpecFile }, { listExpressionsIn }] = await Promise.all([
    import("../compiler/load.js"),
    import("../testing/verify/clues.js"),
  ]);
  const needsFunctions = (): boolean =>
    listExpressionsIn(checkSpecFile(spec, { code: "read" }).model).some(({ functions = [] }) =>
      functions.some(({ absent }) => absent),
    );
  return await loadWithScenarios(spec, [], { code: runCode || needsFunctions() ? "run" : "read" });
}

/** On a terminal it is one line that changes, and elsewhere a line for each quarter. */
function showProgress(all: number): (steps: number, faults: number) => void {
  const { isTTY } = process.stderr;
  const every = Math.ceil(all / (isTTY ? 100 : 4));
  return (steps, faults) => {
    const line = `${steps} of ${all} steps${faults === 0 ? "" : `, faults: ${faults}`}`;
    if (steps % every === 0) process.stderr.write(isTTY ? `\r${line}\u001B[K` : `${line}\n`);
  };
}

async function describe({ random, steps, stopped, faults, warnings, reached }: Verdict): Promise<string> {
  const { indent } = await import("../testing/scenarios/report.js");
  const found = faults.map(({ place, message, after, steps: length, repeats, scenario }) => {
    const cause = after === undefined ? "" : `, after the operation at ${after}`;
    const advice = !repeats
      ? "It came after these steps, but not when they ran again:"
      : `This scenario shows it in ${count(length, "step")}. Save it in scenarios/ beside the spec, and "ninefold test" runs it:`;
    return `${indent(`${place}: fault: ${message}${cause}`, 0)}\n${advice}\n\n${indent(scenario.trimEnd(), 2)}`;
  });
  const shares = Object.entries(reached).map(([kind, [some, all]]) => `${some} of ${count(all, kind)}`);
  const why = {
    time: "Its time ran out, so a scenario may be longer than it need be.",
    faults: "It stops at that many faults.",
    "nothing to do": "It found nothing more to do.",
  };
  return [
    ...found,
    warnings.map(({ place, message }) => `${place}: warning: ${message}`).join("\n"),
    [
      `Reached ${shares.join(", ")}, in ${count(steps, "step")}.`,
      [
        `${faults.length === 0 ? "No faults" : count(faults.length, "fault")}, ${count(warnings.length, "warning")}.`,
        stopped && why[stopped],
        stopped === "time" ? `This was --random ${random}.` : `--random ${random} repeats this run.`,
      ]
        .filter(Boolean)
        .join(" "),
    ].join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}

async function run(spec: string, flags: VerifyFlags): Promise<void> {
  const { random = randomInt(1_000_000), steps, faults, time, runCode: code = false } = flags;
  // Hundreds of services come and go, and V8 would let their garbage double the memory.
  setFlagsFromString("--heap-growing-percent=30");
  const [loaded, { verify }] = await Promise.all([load(spec, code), import("../testing/verify/verify.js")]);
  const verdict = await verify({
    ...loaded,
    env: process.env,
    code,
    random,
    steps,
    faults,
    time,
    onProgress: showProgress(steps),
  });
  if (process.stderr.isTTY) process.stderr.write("\r\u001B[K");
  if (verdict.faults.length > 0) process.exitCode = 1;
  const ok = verdict.faults.length === 0;
  console.log(flags.json === true ? JSON.stringify({ ok, ...verdict }, null, 2) : await describe(verdict));
}

export function addVerify(program: Command): void {
  program
    .command("verify")
    .summary("look for faults in a spec by trying it")
    .description(
      "Explores the spec in a sandbox, and gives each fault as a scenario. Exits 1 if there is one.",
    )
    .addArgument(specArgument())
    .option(
      "--random <n>",
      "the same number gives the same run (default: a new one)",
      parseWhole(0, 2 ** 31 - 1),
    )
    .option("--steps <n>", "how many steps to try", parseWhole(1, 100_000_000), 3000)
    .option("--faults <n>", "stop after this many faults", parseWhole(1, 1000), 10)
    .addOption(
      new Option("--time <duration>", "stop after this long, whatever is left")
        .default(300_000, "5m")
        .argParser(parseDurationOption),
    )
    .option("--run-code", "run the spec's handlers and its actions in code, which may reach outside")
    .option("--json", "print the result as JSON")
    .action(run);
}
