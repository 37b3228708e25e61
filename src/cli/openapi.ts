import type { Command } from "commander";
import { loadModel, specArgument } from "./options.js";

async function openApi(spec: string, flags: { readonly apiVersion?: string }): Promise<void> {
  const [model, { createOpenApi }] = await Promise.all([
    loadModel(spec),
    import("../tools/openapi/document.js"),
  ]);
  console.log(JSON.stringify(createOpenApi(model, flags.apiVersion), null, 2));
}

export function addOpenApi(program: Command): void {
  program
    .command("openapi")
    .summary("print the service's OpenAPI document")
    .description("Prints OpenAPI 3.1 as JSON, for one API version.")
    .addArgument(specArgument())
    .option("--api-version <version>", "the API version (default: the current one)")
    .action(openApi);
}
