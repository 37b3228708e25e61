import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    rounds: { type: "string", default: "9" },
    seconds: { type: "string", default: "1" },
    orders: { type: "string", default: "10000" },
    only: { type: "string", multiple: true },
    profile: { type: "string" },
    against: { type: "string" },
    "no-platformatic": { type: "boolean", default: false },
  },
});

function toCount(name) {
  if (/^[1-9]\d{0,5}$/.test(values[name])) return Number(values[name]);
  throw new Error(`--${name} takes a whole number from 1 to 999999.`);
}

export const settings = {
  sections: positionals,
  rounds: toCount("rounds"),
  seconds: toCount("seconds"),
  /** The large table has 100 times as many, and the backlog 10 times. */
  orders: toCount("orders"),
  /** Whether to run the operation of this name. */
  wants: (operation) => values.only?.includes(operation) ?? true,
  /** Those of `names` that were asked for, or all if none of them was. */
  pick: (names) => (names.some((name) => values.only?.includes(name)) ? names.filter(settings.wants) : names),
  only: values.only ?? [],
  /** The folder for Ninefold's CPU profiles. */
  profile: values.profile,
  /** The command of another checkout, built, to race in place of the other servers. */
  against: values.against && resolve(values.against, "dist/cli/main.js"),
  platformatic: !values["no-platformatic"],
  folder: mkdtempSync(join(tmpdir(), "ninefold-bench-")),
};

process.on("exit", () => rmSync(settings.folder, { recursive: true, force: true }));
