// Plants each fault of mutants.yaml in a copy of its example, and counts those that `verify` finds.
// Usage: node scripts/try-mutants.js [RANDOM] [TEXT IN THE NAME]
import { spawnSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";

const [random = "1", only = ""] = process.argv.slice(2);
const LONGEST = 6;

function ninefold(...words) {
  return spawnSync(process.execPath, ["dist/cli/main.js", ...words], { encoding: "utf8" });
}

function verify(folder) {
  const { stdout, stderr } = ninefold("verify", folder, "--random", random, "--faults", "1", "--json");
  if (stdout === "") throw new Error(stderr);
  return JSON.parse(stdout);
}

/** A fault counts if its scenario is short, and `test` shows it on the mutant and not on the example. */
function tryMutant(example, [from, to], folder) {
  const [original, spec] = [join("examples", example), join(folder, "service.yaml")];
  cpSync(original, folder, { recursive: true });
  const text = readFileSync(spec, "utf8");
  if (!text.includes(from)) throw new Error(`${original} no longer has: ${from}`);
  writeFileSync(
    spec,
    text.replace(from, () => to),
  );
  const {
    faults: [fault],
    steps,
  } = verify(folder);
  if (fault === undefined) return { found: false, note: "MISSED" };
  const file = join(folder, "found.yaml");
  writeFileSync(file, fault.scenario);
  const shows = (one) => ninefold("test", one, file).stdout.includes(`  ${fault.message}\n         `);
  const problem = fault.steps > LONGEST ? "TOO LONG " : shows(folder) && !shows(original) ? "" : "NOT SHOWN ";
  return { found: problem === "", note: `${problem}${fault.kind} after ${steps}, in ${fault.steps} steps` };
}

const mutants = parse(readFileSync(new URL("mutants.yaml", import.meta.url), "utf8"));
const results = [];
let alarms = 0;
for (const [example, changes] of Object.entries(mutants)) {
  const chosen = Object.entries(changes).filter(([name]) => `${example}: ${name}`.includes(only));
  if (only === "") alarms += verify(join("examples", example)).faults.length;
  for (const [name, change] of chosen) {
    const folder = mkdtempSync(join(tmpdir(), "ninefold-"));
    try {
      results.push(tryMutant(example, change, folder));
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
    console.log(`${example}: ${name}`.padEnd(76), results.at(-1).note);
  }
}
const found = results.filter((one) => one.found).length;
console.log(
  `\nFound ${found} of ${results.length} in at most ${LONGEST} steps. Faults in the examples as shipped: ${alarms}.`,
);
if (alarms > 0 || found < 0.9 * results.length) process.exitCode = 1;
