import { Refusal } from "../../core/model/errors.js";
import { mustGet } from "../../core/model/model.js";
import { NO_RECORD } from "../../core/model/resource.js";
import type { Actor, RecordCall, RecordResult, Renderer } from "../engine/call.js";
import type { Engine, RunOutside } from "../engine/engine.js";
import { answer } from "../engine/execute.js";
import { submit } from "../engine/submit.js";
import type { Work } from "../engine/work.js";
import type { Environment } from "../net/proxy.js";
import type { Plan, Request } from "./flow.js";

/** An operation that names no record can be checked before its slow work. */
async function readInput(engine: Engine, actor: Actor, call: RecordCall): Promise<RecordResult["input"]> {
  return call.operation.does === "nothing"
    ? (await engine.read(actor, (work) => submit(work, call, {}))).input
    : undefined;
}

async function carryOut<T>(
  request: Request,
  { across, commit, otherwise, after }: Plan,
  renderer: Renderer<RecordResult, T>,
): Promise<T> {
  const { engine, actor, call, operation } = request;
  const conclude = (tenant: Work, directory = tenant): Promise<T | Refusal> => {
    const render = (result: RecordResult, work: Parameters<typeof renderer.render>[1]): T | Refusal =>
      result.failure ?? renderer.render(result, work);
    const home = operation.realm === undefined ? tenant : directory;
    return answer(home, call, { ...(renderer as Renderer<RecordResult, T | Refusal>), render }, async () => {
      const outcome = await commit(directory, tenant);
      return {
        record: NO_RECORD,
        created: false,
        ...(outcome instanceof Refusal ? { failure: outcome } : outcome),
      };
    });
  };
  let reply: T | Refusal;
  try {
    reply = await (across !== undefined
      ? engine.commitAcross({ ...actor, caller: across }, conclude)
      : operation.writes
        ? engine.commit(actor, conclude)
        : engine.read(actor, conclude));
  } catch (error) {
    if (otherwise === undefined || !(error instanceof Refusal)) throw error;
    return await carryOut(request, otherwise, renderer);
  }
  if (reply instanceof Refusal) throw reply;
  await after?.();
  return reply;
}

export function flowsWith(env: Environment): RunOutside {
  return async (engine, actor, call, renderer) => {
    const { operation } = call;
    // Late, since most services have no use for their libraries.
    const { FLOWS } = await import("./table.js");
    const input = (await readInput(engine, actor, call)) ?? {};
    const request = { engine, env, actor, call, operation, input };
    return await carryOut(request, await mustGet(FLOWS, operation.id)(request), renderer);
  };
}
