// The arguments and options that several commands share. Each can come from the environment too.
import { Argument, InvalidArgumentError, Option } from "commander";
import type { Compilation, CompileOptions } from "../compiler/compile.js";
import type { Model } from "../core/model/model.js";
import { parseDuration } from "../core/values/units.js";

export function specArgument(): Argument {
  return new Argument("[spec]", "a YAML, JSON or Markdown file, or a folder with a service.yaml").default(
    process.env.NINEFOLD_SPEC ?? "service.yaml",
    "NINEFOLD_SPEC, else service.yaml",
  );
}

/**
 * Loads the spec and prints its warnings. A spec with mistakes throws, before anything else is touched.
 * `onChecked` hears of the outcome either way.
 */
export async function loadModel(
  spec: string,
  onChecked?: (compilation: Compilation) => void,
  options?: CompileOptions,
): Promise<Model> {
  const [{ checkSpecFile }, { formatDiagnostics, SpecError }] = await Promise.all([
    import("../compiler/load.js"),
    import("../compiler/language/diagnostic.js"),
  ]);
  const compilation = checkSpecFile(spec, options);
  const { model, diagnostics } = compilation;
  onChecked?.(compilation);
  if (model === undefined) throw new SpecError(diagnostics);
  if (diagnostics.length > 0) console.error(`${formatDiagnostics(diagnostics)}\n`);
  return model;
}

/** The same for a command that applies the spec's rules to stored data. It needs only the settings that those read. */
export async function loadForData(spec: string): Promise<Model> {
  const [model, { configure }, { isSpare }] = await Promise.all([
    loadModel(spec),
    import("../compiler/configure.js"),
    import("../data/migrate/settings.js"),
  ]);
  return configure(model, process.env, (setting) => isSpare(model, setting));
}

export function dbOption(description = "the path of a SQLite file, or a postgres:// URL"): Option {
  return new Option("--db <db>", description).env("NINEFOLD_DB");
}

export function filesOption(): Option {
  return new Option(
    "--files <place>",
    "where files are kept: a folder, or an s3:// URL (default on SQLite: the folder DB.files)",
  ).env("NINEFOLD_FILES");
}

export function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("A port is a number from 0 to 65535.");
}

export function parseDurationOption(text: string): number {
  const milliseconds = parseDuration(text);
  if (milliseconds === undefined)
    throw new InvalidArgumentError("Write a duration such as 30s, 5m, 2h or 7d.");
  return milliseconds;
}

/** For an option that may repeat, or hold a list with commas. */
export function collect(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").map((item) => item.trim())].filter((item) => item !== "");
}

export interface ServerFlags {
  readonly host: string;
  readonly port: number;
  readonly allowWebhookNet?: string[];
  readonly smtp?: string;
  readonly files?: string;
}

export function serverOptions(): Option[] {
  return [
    new Option("--host <host>", "the address to listen on").default("127.0.0.1").env("NINEFOLD_HOST"),
    new Option("--port <port>", "the port; 0 picks a free one")
      .default(4000)
      .argParser(parsePort)
      .env("NINEFOLD_PORT"),
    new Option("--allow-webhook-net <cidr>", "a private network that webhooks may reach (repeatable)")
      .argParser(collect)
      .env("NINEFOLD_ALLOW_WEBHOOK_NET"),
    new Option("--smtp <url>", "where email goes, such as smtps://USER:PASSWORD@HOST").env(
      "NINEFOLD_SMTP_URL",
    ),
    filesOption(),
  ];
}

/** Settles at the first SIGINT or SIGTERM. A second one ends the process at once. */
export function untilStopped(): Promise<void> {
  return new Promise((resolve) => {
    const stop = (): void => {
      process.off("SIGINT", stop).off("SIGTERM", stop);
      resolve();
    };
    process.on("SIGINT", stop).on("SIGTERM", stop);
  });
}

export function parseWhole(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Write a whole number from ${least} to ${most}.`);
  };
}
