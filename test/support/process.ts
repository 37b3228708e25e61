import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { ROOT } from "./files.js";

export const CLI = join(ROOT, "dist/cli/main.js");

/** Starts a program, which is killed when the test ends. */
export function launch(command, args, { env = {}, cwd = ROOT } = {}) {
  const child = spawn(command, args, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  const stop = (signal: NodeJS.Signals = "SIGTERM") => (child.kill(signal), ended);
  onTestFinished(async () => {
    await stop("SIGKILL");
  });
  return { child, output, ended, stop };
}

/** Runs the built command to its end. */
export const ninefold = (args, options = {}) => launch(process.execPath, [CLI, ...args], options).ended;

/** Waits until a launched server says where it listens. */
export async function listening(running: ReturnType<typeof launch>) {
  const { output, child } = running;
  await expect
    .poll(() => output.stdout.includes("listening on") || child.exitCode !== null, { interval: 20 })
    .toBe(true);
  const url = /listening on (http:\S+)/.exec(output.stdout)?.[1];
  if (url === undefined) throw new Error(`The server did not start:\n${output.stderr}`);
  return { ...running, url };
}

/** Starts `serve` or `dev` on a free port. */
export const startServer = (args, options = {}) =>
  listening(launch(process.execPath, [CLI, ...args, "--port", "0"], options));

export async function createKey(spec, db, ...flags: string[]) {
  const { stdout, stderr, code } = await ninefold([
    "keys",
    "create",
    spec,
    "--db",
    db,
    "--tenant",
    "acme",
    ...flags,
  ]);
  expect(code, stderr).toBe(0);
  return stdout.trim();
}
