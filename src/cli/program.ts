import { readFileSync } from "node:fs";
import { Command } from "commander";
import { addCheck } from "./check.js";
import { addClient } from "./client.js";
import { addData } from "./data.js";
import { addDev } from "./dev.js";
import { addDiff } from "./diff.js";
import { addInit } from "./init.js";
import { addKeys } from "./keys.js";
import { addMigrate } from "./migrate.js";
import { addOpenApi } from "./openapi.js";
import { addDescribe } from "./describe.js";
import { addImport } from "./import.js";
import { addRun } from "./run.js";
import { addSeed } from "./seed.js";
import { addServe } from "./serve.js";
import { addTenants } from "./tenants.js";
import { addTest } from "./test.js";
import { addTypes } from "./types.js";
import { addVerify } from "./verify.js";

// Each command imports what it runs only when it is chosen, so that none pays for the others at start.
const COMMANDS = [
  addInit,
  addCheck,
  addTest,
  addVerify,
  addDev,
  addServe,
  addKeys,
  addTenants,
  addSeed,
  addRun,
  addOpenApi,
  addDescribe,
  addClient,
  addTypes,
  addImport,
  addDiff,
  addMigrate,
  addData,
];

const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8")) as {
  version: string;
};

export function createProgram(): Command {
  const program = new Command("ninefold")
    .description("Runs a service from one file.")
    .version(version)
    .showHelpAfterError("(Add --help for usage.)")
    .addHelpText(
      "after",
      "\nStart here:\n  ninefold init\n  ninefold dev\n\nExit codes: 0 fine, 1 the input or state is wrong, 2 the command line is.",
    )
    .exitOverride();
  for (const add of COMMANDS) add(program);
  return program;
}
