// Programs import these names, so none may go.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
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

test.each(Object.entries(ENTRIES))("the entry %s keeps its exports", async (entry, { values, types }) => {
  const loaded = await import(pathToFileURL(join(ROOT, exports[entry].default)).href);
  expect(values.split(/\s+/).filter((name) => typeof loaded[name] !== "function")).toEqual([]);
  const declared = read(exports[entry].types)
    .match(/^export (?:(?:type )?\{[^}]*\}|\w+ \w+)/gm)!
    .flatMap((statement) => statement.split(/\W+/));
  expect(types.split(/\s+/).filter((name) => !declared.includes(name))).toEqual([]);
});
