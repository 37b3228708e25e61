import { Option, type Command } from "commander";
import { messageOf, SetupError, SpecFault } from "../core/model/errors.js";
import type { Model } from "../core/model/model.js";
import type { Observation } from "../core/model/observation.js";
import type { OutgoingEmail } from "../runtime/net/mailer.js";
import type { Sandbox } from "../testing/sandbox/sandbox.js";
import { randomText } from "../core/values/random.js";
import { encryptionKeys } from "./encryption.js";
import {
  dbOption,
  loadModel,
  serverOptions,
  specArgument,
  untilStopped,
  type ServerFlags,
} from "./options.js";
import { describeSeeded, prepareSeed, seedOption } from "./seed.js";
import { watchFiles } from "./watch.js";

interface DevFlags extends ServerFlags {
  readonly db?: string;
  readonly seed?: string;
  readonly sandboxToken?: string;
}

function describe(observation: Observation): string {
  switch (observation.kind) {
    case "request":
      return `${observation.status || "dropped"} ${observation.method} ${observation.path} (${observation.milliseconds.toFixed(0)} ms)`;
    case "delivery":
      return `delivery to ${observation.destination} ${observation.outcome} ${observation.reason ?? ""}`;
    case "timer":
      return `timer ${observation.operation} ${observation.record} ${observation.outcome} ${observation.reason ?? ""}`;
    case "credential":
      return `scheme ${observation.scheme}: ${observation.reason}`;
    case "slow_query":
      return `slow list of ${observation.resource} (${observation.milliseconds.toFixed(0)} ms). ${observation.advice}`;
    case "fault": {
      const { error } = observation;
      return `error: ${error instanceof Error && !(error instanceof SpecFault) ? error.stack : messageOf(error)}`;
    }
  }
}

/** Callers choose much of its text, which must not steer the terminal. */
function printEmail({ to, subject, text, html }: OutgoingEmail): void {
  const lines = [`Email to ${to.join(", ")}: ${subject}`, ...(text ?? html ?? "").trimEnd().split(/\r?\n/)];
  console.log(lines.map((line) => line.replace(/\p{Cc}/gu, " ")).join("\n  | "));
}

/** What the console is told of reloads. */
interface Reloads {
  current?: Promise<void>;
  droppedAt?: number;
}

async function reload(
  sandbox: Sandbox,
  load: () => Promise<Model>,
  flags: DevFlags,
  reloads: Reloads,
): Promise<void> {
  try {
    const model = await load();
    const seed = await prepareSeed(model, flags.seed);
    const { keptData } = await sandbox.reload(model);
    if (!keptData) reloads.droppedAt = sandbox.revision;
    const seeded = await seed(sandbox.service.engine, {});
    console.log(
      `Reloaded ${model.file}.${keptData ? "" : " The throwaway data did not fit it and was dropped."}`,
    );
    if (seeded !== undefined)
      console.log(
        `${describeSeeded(seeded)}${seeded.skipped > 0 ? " Those stay as they are, even if the file has changed." : ""}`,
      );
  } catch (error) {
    sandbox.noteProblem(error);
    console.error(error instanceof SetupError ? error.message : error);
    console.error("\nThe last good spec is still running.");
  }
}

async function dev(spec: string, flags: DevFlags): Promise<void> {
  let listSpecFiles = (): string[] => [];
  const load = (): Promise<Model> => loadModel(spec, ({ listFiles }) => (listSpecFiles = listFiles));
  const loadedAt = Date.now();
  const model = await load();
  const seed = await prepareSeed(model, flags.seed);
  const [{ Sandbox }, { isLoopback }, { listen }, { describeFirstRequest }, { withConsole }] =
    await Promise.all([
      import("../testing/sandbox/sandbox.js"),
      import("../testing/sandbox/guard.js"),
      import("../server/service/server.js"),
      import("./first-request.js"),
      import("../server/console/console.js"),
    ]);
  const observe = (observation: Observation): void => console.log(describe(observation).trimEnd());
  const sandbox = await Sandbox.open(model, {
    db: flags.db,
    // Data that is thrown away must leave no files behind.
    files: flags.db === undefined ? undefined : flags.files,
    token: flags.sandboxToken ?? (isLoopback(flags.host) ? undefined : `sbt_${randomText(32)}`),
    webhookNetworks: flags.allowWebhookNet,
    smtp: flags.smtp,
    sendEmail: flags.smtp === undefined ? printEmail : undefined,
    observe,
    report: console.error,
    env: process.env,
    encryptionKeys: encryptionKeys(),
  });
  const listFiles = (): string[] => [
    ...listSpecFiles(),
    ...(sandbox.service.model.code?.sources ?? []),
    ...(flags.seed === undefined ? [] : [flags.seed]),
  ];
  const ending = new AbortController();
  let watching: Promise<void> | undefined;
  try {
    await seed(sandbox.service.engine, {});
    const reloads: Reloads = {};
    const handle = withConsole(sandbox.handle, {
      service: () => sandbox.service,
      guard: (request) => sandbox.guard(request),
      sandbox,
      reloads,
    });
    const server = await listen(handle, flags);
    const stopped = untilStopped();
    const follow = (): Promise<void> =>
      (reloads.current = reload(sandbox, load, flags, reloads).finally(() => (reloads.current = undefined)));
    watching = watchFiles(listFiles, follow, loadedAt, ending.signal);
    const others = listSpecFiles().length > 1 ? ", or any other file of the spec" : "";
    const lines = [
      `${model.service.name} is listening on ${server.url}`,
      `Its console is at ${server.url}/_console`,
      flags.db === undefined
        ? "Its data is thrown away when it stops; --db FILE keeps it."
        : `Its data is in ${flags.db}.`,
      `It reloads when you save ${model.file}${flags.seed === undefined ? "" : ` or ${flags.seed}`}${others}.`,
      `POST ${server.url}/_sandbox/tenants makes a tenant with a clock of its own.`,
      ...(sandbox.token === flags.sandboxToken ? [] : [`Sandbox token: ${sandbox.token}`]),
      `\nKey: ${sandbox.key.secret}`,
      describeFirstRequest(sandbox.service.model, server.url, sandbox.key, sandbox.token),
    ];
    console.log(lines.join("\n"));
    await stopped;
    await Promise.all([sandbox.interrupt(), server.close()]);
  } finally {
    ending.abort();
    await watching;
    await sandbox.close();
  }
}

export function addDev(program: Command): void {
  const command = program
    .command("dev")
    .summary("run the service as a sandbox, reloading on save")
    .description(
      "Runs the service for development and tests. It prints a working key, and lets webhooks reach loopback.",
    )
    .addArgument(specArgument())
    .addOption(dbOption("keep the data in this database (default: throw it away)"));
  for (const option of serverOptions()) command.addOption(option);
  const token = new Option(
    "--sandbox-token <token>",
    "what /_sandbox and /_console ask for (default: nothing on loopback, else a random one that is printed)",
  ).env("NINEFOLD_SANDBOX_TOKEN");
  command.addOption(seedOption()).addOption(token).action(dev);
}
