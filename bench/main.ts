// npm run bench -- [SECTION…] [--rounds N] [--seconds N] [--orders N] [--only NAME]… [--profile FOLDER] [--no-platformatic] [--against FOLDER]
// README.md has the sections and options, and docs/internals/performance.md the figures.
import { spawnSync } from "node:child_process";
import { cpus, loadavg } from "node:os";
import { stopAll } from "./harness/servers.js";
import { settings } from "./harness/settings.js";
import { accounts } from "./sections/accounts.js";
import { actions } from "./sections/actions.js";
import { aggregates } from "./sections/aggregates.js";
import { backOffice } from "./sections/console.js";
import { deliveries } from "./sections/deliveries.js";
import { features } from "./sections/features.js";
import { files } from "./sections/files.js";
import { held } from "./sections/held.js";
import { million } from "./sections/million.js";
import { neighbours } from "./sections/neighbours.js";
import { queries } from "./sections/queries.js";
import { reports } from "./sections/reports.js";
import { platformatic, postgres, sqlite } from "./sections/rivals.js";
import { check, startup } from "./sections/startup.js";
import { tenants } from "./sections/tenants.js";

const SECTIONS = {
  sqlite,
  postgres,
  tenants,
  platformatic,
  features,
  actions,
  accounts,
  held,
  million,
  console: backOffice,
  queries,
  reports,
  aggregates,
  neighbours,
  deliveries,
  files,
  startup,
  check,
};

function refuse(message) {
  console.error(message);
  process.exit(2);
}

const chosen = settings.sections.length > 0 ? settings.sections : Object.keys(SECTIONS);
for (const name of chosen)
  if (!Object.hasOwn(SECTIONS, name))
    refuse(`There is no section "${name}". Choose from: ${Object.keys(SECTIONS).join(", ")}.`);
if (process.platform !== "linux" || spawnSync("wrk", ["-v"]).error)
  refuse("The benchmark needs Linux and wrk. On Debian or Ubuntu: sudo apt-get install wrk.");
// So that the servers and their files go too.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

console.log(`Node ${process.versions.node}, ${cpus().length} × ${cpus()[0].model}`);
for (const name of chosen) {
  console.log(`\n${name} (load average ${loadavg()[0].toFixed(1)})`);
  await SECTIONS[name]();
  await stopAll();
}
