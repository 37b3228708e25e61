import { format } from "node:util";
import { vi } from "vitest";
import { createProgram } from "../../src/cli/program.js";
import { SetupError } from "../../src/core/model/errors.js";

/** Runs a command in this process, which spares its start. `beside` runs meanwhile, and can read the output so far. */
export async function inProcess(args: string[], beside?: (output: () => string) => Promise<void>) {
  let [stdout, stderr] = ["", ""];
  const spies = [
    vi.spyOn(console, "log").mockImplementation((...parts) => void (stdout += `${format(...parts)}\n`)),
    vi.spyOn(console, "error").mockImplementation((...parts) => void (stderr += `${format(...parts)}\n`)),
    vi
      .spyOn(process.stdout, "write")
      .mockImplementation((text, done: any) => ((stdout += text), done?.(), true)),
    vi.spyOn(process.stderr, "write").mockImplementation((text) => ((stderr += text), true)),
  ];
  try {
    await Promise.all([createProgram().parseAsync(args, { from: "user" }), beside?.(() => stdout)]);
    return { code: process.exitCode ?? 0, stdout, stderr };
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    return { code: 1, stdout, stderr: stderr + error.message };
  } finally {
    process.exitCode = undefined;
    for (const spy of spies) spy.mockRestore();
  }
}
