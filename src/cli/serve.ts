import { setTimeout as sleep } from "node:timers/promises";
import { InvalidArgumentError, Option, type Command } from "commander";
import type { Handler } from "../server/http/message.js";
import { SetupError } from "../core/model/errors.js";
import type { Model } from "../core/model/model.js";
import type { Observation } from "../core/model/observation.js";
import type { Log, LogLevel } from "../server/service/log.js";
import type { Metrics } from "../server/service/metrics.js";
import type { Service } from "../server/service/service.js";
import { isSealed, KEY_VARIABLE } from "../store/vault.js";
import { encryptionKeys } from "./encryption.js";
import {
  collect,
  dbOption,
  loadModel,
  parseDurationOption,
  parseWhole,
  parsePort,
  serverOptions,
  specArgument,
  untilStopped,
  type ServerFlags,
} from "./options.js";
import { prepareSeed, seedOption } from "./seed.js";

interface ServeFlags extends ServerFlags {
  readonly db: string;
  readonly seed?: string;
  readonly logLevel: LogLevel;
  readonly metricsHost: string;
  readonly metricsPort?: number;
  readonly trustProxy?: string[];
  readonly publicUrl?: string;
  readonly maxRequests?: number;
  readonly clientTimeout?: number;
  readonly keepAlive?: number;
  readonly stopDelay?: number;
  readonly stopTimeout?: number;
  readonly consoleToken?: string;
  readonly console?: "operators";
}

const LONGEST_WAIT = 86_400_000;

function hasSecrets(model: Model): boolean {
  return [...model.resources.values()].some(({ fields }) => [...fields.values()].some(isSealed));
}

/** Checks the token before the database is touched. Unless it is asked for, none of the console is loaded. */
async function prepareConsole(
  model: Model,
  flags: ServeFlags,
): Promise<(service: Service, log: Log) => Handler> {
  const [token, operators] = [flags.consoleToken || undefined, flags.console !== undefined];
  if (token === undefined && !operators) return (service) => service.handle;
  if (operators && model.auth.operator === undefined)
    throw new SetupError(`--console operators needs "auth.operator", which ${model.file} does not have.`);
  const [{ withConsole }, { requireToken }] = await Promise.all([
    import("../server/console/console.js"),
    import("../server/console/token.js"),
  ]);
  const guard = requireToken(token);
  return (service, log) =>
    withConsole(service.handle, {
      service: () => service,
      guard,
      operators,
      audit: (entry) => log.note("info", "console", entry),
    });
}

async function answerUntilStopped(
  service: Service,
  handle: Handler,
  flags: ServeFlags,
  log: Log,
  metrics?: Metrics,
): Promise<void> {
  const { listen } = await import("../server/service/server.js");
  const scraped = await metrics?.listen(service, flags.metricsHost, flags.metricsPort ?? 0);
  try {
    const server = await listen(handle, flags);
    const stopped = untilStopped();
    const { name } = service.model.service;
    // In one write, so that whoever waits for the first line has the second too.
    console.log(
      `${name} is listening on ${server.url}${scraped ? `\nIts metrics are at ${scraped.url}/metrics` : ""}`,
    );
    log.note("info", "started", { service: name, url: server.url, database: service.engine.database.name });
    await stopped;
    service.health.announceStop();
    log.note("info", "stopping", { requests: service.gate.inProgress });
    if (flags.stopDelay !== undefined) await sleep(flags.stopDelay);
    await server.close();
  } finally {
    await scraped?.close();
  }
}

async function serve(spec: string, flags: ServeFlags): Promise<void> {
  // Output that cannot be written must not end the service. Opening standard error also makes a pipe non-blocking.
  for (const stream of [process.stdout, process.stderr])
    stream.removeAllListeners("error").on("error", () => undefined);
  const model = await loadModel(spec);
  const [{ openService }, { createLog }, metrics] = await Promise.all([
    import("../server/service/service.js"),
    import("../server/service/log.js"),
    flags.metricsPort === undefined
      ? undefined
      : import("../server/service/metrics.js").then(({ Metrics }) => new Metrics()),
  ]);
  const log = createLog(flags.logLevel, process.stderr.fd);
  process.on("exit", () => log.flush());
  const seed = await prepareSeed(model, flags.seed);
  const createHandler = await prepareConsole(model, flags);
  const keys = encryptionKeys();
  const service = await openService(model, {
    db: flags.db,
    files: flags.files,
    webhookNetworks: flags.allowWebhookNet,
    encryptionKeys: keys,
    maxRequests: flags.maxRequests,
    env: process.env,
    smtp: flags.smtp,
    publicUrl: flags.publicUrl,
    report: (line: string): void => {
      log.note(line.startsWith("Warning:") ? "warn" : "info", line);
      // On SQLite, no timer runs during a migration.
      log.flush();
    },
    observe: (observation: Observation): void => {
      log.observe(observation);
      metrics?.observe(observation);
    },
  });
  if (keys.length === 0 && hasSecrets(model))
    log.note(
      "warn",
      `${KEY_VARIABLE} is not set, so secrets such as those of webhooks are stored unencrypted`,
    );
  try {
    await seed(service.engine);
    await answerUntilStopped(service, createHandler(service, log), flags, log, metrics);
  } finally {
    await service.close();
  }
  log.note("info", "stopped");
}

function parseWait(text: string, least: number): number {
  const milliseconds = parseDurationOption(text);
  if (milliseconds >= least && milliseconds <= LONGEST_WAIT) return milliseconds;
  throw new InvalidArgumentError(`It must be from ${least}ms to 1d.`);
}

function operationOptions(): Option[] {
  const wait = (flags: string, description: string, least = 0): Option =>
    new Option(flags, description).argParser((text) => parseWait(text, least));
  const options = [
    new Option("--log-level <level>", "info logs every request; debug also probes, deliveries and timers")
      .choices(["debug", "info", "warn", "error", "silent"])
      .default("info"),
    new Option("--metrics-port <port>", "serve Prometheus metrics on this port").argParser(parsePort),
    new Option("--metrics-host <host>", "the address for metrics").default("127.0.0.1"),
    new Option(
      "--trust-proxy <cidr>",
      "a proxy whose X-Forwarded headers are believed (repeatable)",
    ).argParser(collect),
    new Option("--console-token <token>", "serve the console at /_console, to those who have this token"),
    new Option(
      "--console <who>",
      "serve the console to the spec's operators, who sign in as themselves",
    ).choices(["operators"]),
    new Option("--public-url <url>", "where clients reach the service, for links; it may have a path"),
    new Option(
      "--max-requests <count>",
      "requests in progress past which more get 503 (default: 4096)",
    ).argParser(parseWhole(1, 999_999_999)),
    wait("--client-timeout <duration>", "for a client to send a request or read on (default: 30s)", 100),
    wait("--keep-alive <duration>", "how long an idle connection is kept (default: 620s)", 1000),
    wait("--stop-delay <duration>", "how long to go on answering, not ready, after a signal (default: 0s)"),
    wait("--stop-timeout <duration>", "how long a stop then waits for requests (default: 30s)"),
  ];
  return options.map((option) => option.env(`NINEFOLD_${option.name().toUpperCase().replaceAll("-", "_")}`));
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
  for (const option of [...serverOptions(), seedOption(), ...operationOptions()]) command.addOption(option);
  command
    .addHelpText(
      "after",
      `\nStored secrets are encrypted if ${KEY_VARIABLE} is set.\n\nExample:\n  ninefold keys create service.yaml --db data.db --tenant acme\n  ninefold serve service.yaml --db data.db`,
    )
    .action(serve);
}
