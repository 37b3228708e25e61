// Programs import these names, so none may go.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT } from "./support/files.js";

const ENTRIES = {
  ".": {
    values: `AddressGuard SetupError SpecError applySeed compileSpec createOpenApi diffSpecs fastifyPlugin
      formatDiagnostics importOpenApi listen loadSeed loadSpec openService parseSeed runAsSystem`,
    types: `Answer Change CheckedCaller Clock Compilation CredentialCheck CredentialRequest Diagnostic Diff
      EventHandler HandledEvent Handler HandlerContext Imported IssuedKey KeyRequest Model Observation Observer
      OutgoingEmail OutgoingWebhook Refusal RunArguments RunRefusal Seed SeedOptions Seeded Server ServerOptions
      Service ServiceOptions SystemRun Unbound WireReply WireRequest`,
  },
  "./testing": {
    values: "SandboxError connectSandbox startSandbox",
    types: `CallOptions CaughtEmail CaughtWebhook Fault FaultRequest KeyOptions LoggedEvent LoggedRequest Message
      RunningSandbox SandboxClient StartOptions TestCaller TestTenant WaitOptions`,
  },
};

const read = (file) => readFileSync(join(ROOT, file), "utf8");
const { exports } = JSON.parse(read("package.json"));

test.each(Object.entries(ENTRIES))("the entry %s keeps its exports", (entry, { values, types }) => {
  const list = `console.log(Object.keys(await import("ninefold${entry.slice(1)}")).join(" "))`;
  const loaded = execFileSync(process.execPath, ["--input-type=module", "-e", list], { cwd: ROOT });
  expect(String(loaded).split(/\s+/)).toEqual(expect.arrayContaining(values.split(/\s+/)));
  const declared = read(exports[entry].types)
    .match(/^export (?:(?:type )?\{[^}]*\}|\w+ \w+)/gm)!
    .flatMap((statement) => statement.split(/\W+/));
  expect(types.split(/\s+/).filter((name) => !declared.includes(name))).toEqual([]);
});
