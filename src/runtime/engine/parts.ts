// Runs the calls of an atomic batch. They share its commit and its limits, and are otherwise as if each came alone.
import { Refusal, TooCostly } from "../../core/model/errors.js";
import { idOf } from "../../core/model/resource.js";
import { checkCaller } from "./access.js";
import type { Actor, Execute, RecordCall } from "./call.js";
import { answer, runKind, type Run } from "./execute.js";
import { OverdueTimer } from "./overdue.js";
import { EFFECT_LIMITS } from "./step.js";
import type { Work } from "./work.js";

/** Runs a piece of work in the open commit, and publishes what it changed. */
export type Within = <T>(actor: Actor, writes: boolean, task: (work: Work) => Promise<T>) => Promise<T>;

function executeIn(batch: Work, within: Within): Execute {
  const written = new Set<string>();
  let changes = 0;
  // Such a timer could fire only after the commit.
  const explain = (error: unknown): never => {
    const { resource, record, transition } = error instanceof OverdueTimer ? error.met.timer : {};
    if (!written.has(`${resource} ${record}`)) throw error;
    const message = `An earlier request has left a ${resource} due for ${transition}, which must come first. Send "atomic": false.`;
    throw new Refusal("invalid_state", message, { resource });
  };
  return async (actor, call, renderer) => {
    checkCaller(batch.model, actor, call.operation, batch.now);
    await batch.meter.breathe();
    const [reply, work] = await within(
      actor,
      call.operation.writes,
      async (own) => [await answer(own, call, renderer), own] as const,
    ).catch(explain);
    batch.guard.adopt(work.guard);
    for (const { resource, after } of work.changes)
      if (after) written.add(`${resource.name} ${idOf(resource, after)}`);
    if ((changes += work.changes.length) > EFFECT_LIMITS.changes)
      throw new TooCostly(`would bring the batch to more than ${EFFECT_LIMITS.changes} changed records`);
    return reply;
  };
}

export function withParts(parts: NonNullable<RecordCall["parts"]>, within: Within): Run<"record"> {
  return async (work, call, renderer) => {
    const result = await runKind(work, call, renderer);
    return { ...result, value: await parts(executeIn(work, within), result.input ?? {}) };
  };
}
