import type { Engine } from "../engine/engine.js";
import type { Code } from "../../core/model/code.js";
import type { Model } from "../../core/model/model.js";
import { CodeRunner, type Program } from "./thread.js";
import { ActionPool } from "./pool.js";

const runners = new WeakMap<Engine, Map<string, CodeRunner>>();
const pools = new WeakMap<Engine, ActionPool>();

export function codeOf({ code }: Model): Code {
  if (code === undefined) throw new Error("The model has no code.");
  return code;
}

function programOf({ model }: Engine): Program {
  const { file, compiled } = codeOf(model);
  return { file, compiled, deployment: model.settings?.deployment };
}

/** Each lane has a thread of its own, so that a stuck handler keeps nobody from signing in. */
export function runnerOf(engine: Engine, lane: "handlers" | "credentials"): CodeRunner {
  const lanes = runners.get(engine) ?? new Map<string, CodeRunner>();
  const runner = lanes.get(lane) ?? new CodeRunner(programOf(engine), engine.observe);
  runners.set(engine, lanes.set(lane, runner));
  return runner;
}

export function poolOf(engine: Engine): ActionPool {
  const pool = pools.get(engine) ?? new ActionPool(programOf(engine), engine.observe);
  pools.set(engine, pool);
  return pool;
}

/** Ends the threads that run the user's code for this engine. */
export async function stopCode(engine: Engine): Promise<void> {
  const all = [...(runners.get(engine)?.values() ?? []), ...(engine.model.code ? [poolOf(engine)] : [])];
  await Promise.all(all.map((runner) => runner.close()));
}
