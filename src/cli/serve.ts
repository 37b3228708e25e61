import { Option, type Command } from "commander";
import type { LogLevel } from "../service/log.js";
import {
  dbOption,
  loadModel,
  serverOptions,
  specArgument,
  untilStopped,
  type ServerFlags,
} from "./options.js";

interface ServeFlags extends ServerFlags {
  readonly db: string;
  readonly logLevel: LogLevel;
}

async function serve(spec: string, flags: ServeFlags): Promise<void> {
  const model = await loadModel(spec);
  const [{ openService }, { listen }, { createLog }] = await Promise.all([
    import("../service/service.js"),
    import("../service/server.js"),
    import("../service/log.js"),
  ]);
  const { observe } = createLog(flags.logLevel, process.stderr.fd);
  const service = await openService(model, { db: flags.db, webhookNetworks: flags.allowWebhookNet, observe });
  try {
    const server = await listen(service.handle, flags);
    const stopped = untilStopped();
    console.log(`${model.service.name} is listening on ${server.url}`);
    await stopped;
    await server.close();
  } finally {
    await service.close();
  }
}

export function addServe(program: Command): void {
  const command = program
    .command("serve")
    .summary("run the service in production")
    .description(
      "Runs the service. Every write is on disk before it is acknowledged. Logs go to standard error as JSON.",
    )
    .addArgument(specArgument())
    .addOption(dbOption().makeOptionMandatory());
  for (const option of serverOptions()) command.addOption(option);
  command
    .addOption(
      new Option("--log-level <level>", "debug also logs what went well")
        .choices(["debug", "info", "warn", "error", "silent"])
        .default("info")
        .env("NINEFOLD_LOG_LEVEL"),
    )
    .addHelpText(
      "after",
      "\nExample:\n  ninefold keys create service.yaml --db data.db --tenant acme\n  ninefold serve service.yaml --db data.db",
    )
    .action(serve);
}
