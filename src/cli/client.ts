import { extname, join } from "node:path";
import { statSync } from "node:fs";
import type { Command } from "commander";
import { SetupError } from "../core/model/errors.js";
import { apiVersionOption, pickVersion, writeGenerated } from "./generated.js";
import { loadModel, specArgument } from "./options.js";

interface Flags {
  readonly apiVersion?: string;
  readonly output: string;
}

function findFile(output: string): string {
  const isFolder =
    /[/\\]$/.test(output) ||
    (extname(output) === "" ? true : statSync(output, { throwIfNoEntry: false })?.isDirectory());
  if (isFolder === true) return join(output, "client.ts");
  if (/(?<!\.d)\.m?ts$/.test(output)) return output;
  throw new SetupError(
    `A client is TypeScript source, so ${output} cannot hold it. Name a folder, or a file that ends in .ts.`,
  );
}

async function client(spec: string, { apiVersion, output }: Flags): Promise<void> {
  const file = findFile(output);
  const model = await loadModel(spec);
  const { generateClient, CLIENT_MARK } = await import("../tools/client/generate.js");
  const { source, gaps } = await generateClient(model, pickVersion(model, apiVersion));
  writeGenerated(file, source, CLIENT_MARK);
  for (const gap of gaps) console.error(`warning: ${gap}`);
  console.log(`Wrote ${file}. It needs one package:\n\n  npm install openapi-fetch\n`);
}

export function addClient(program: Command): void {
  program
    .command("client")
    .summary("write a typed TypeScript client")
    .description(
      "Writes a client as one TypeScript file, with paging, safe retries, typed errors and events, and webhook verification.",
    )
    .addArgument(specArgument())
    .requiredOption(
      "-o, --output <path>",
      "a .ts file, or a folder for client.ts; only a file that this command wrote is replaced",
    )
    .addOption(apiVersionOption())
    .action(client);
}
