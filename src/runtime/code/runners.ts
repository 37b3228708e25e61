import type { Engine } from "../engine/engine.js";
import type { Code } from "../../core/model/code.js";
import type { Model } from "../../core/model/model.js";
import { CodeRunner } from "./thread.js";

const runners = new WeakMap<Engine, Map<string, CodeRunner>>();

export function codeOf({ code }: Model): Code {
  if (code === undefined) throw new Error("The model has no code.");
  return code;
}

/** Each lane has a thread of its own, so that a stuck handler keeps nobody from signing in. */
export function runnerOf(engine: Engine, lane: "handlers" | "credentials"): CodeRunner {
  const code = codeOf(engine.model);
  const lanes = runners.get(engine) ?? new Map<string, CodeRunner>();
  const runner = lanes.get(lane) ?? new CodeRunner(code.file, engine.observe);
  runners.set(engine, lanes.set(lane, runner));
  return runner;
}

/** Ends the threads that run the user's code for this engine. */
export async function stopCode(engine: Engine): Promise<void> {
  await Promise.all([...(runners.get(engine)?.values() ?? [])].map((runner) => runner.close()));
}
