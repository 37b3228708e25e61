// How each kind of effect runs. Its condition, its repetition and the limits are the same for all.
import { evaluateCondition, evaluateValue, type Variables } from "../../../core/expression/evaluate.js";
import type { Effect, EffectKind, EffectOf } from "../../../core/model/effects.js";
import { SpecFault } from "../../../core/model/errors.js";
import type { Value } from "../../../core/model/value.js";
import { checkRoom } from "../nested.js";
import { EFFECT_LIMITS, type Perform } from "../step.js";
import type { Work } from "../work.js";
import { changeRunner } from "./change.js";
import type { EffectRunner } from "./common.js";
import { createRunner } from "./create.js";

const RUNNERS: { readonly [Kind in EffectKind]: EffectRunner<EffectOf<Kind>> } = {
  create: createRunner,
  update: changeRunner,
  transition: changeRunner,
  action: changeRunner,
  delete: changeRunner,
};

/**
 * Runs an effect once, or once for each item of its list, and gives the id or ids that it reached. `current` gives
 * the variables as the effects so far leave them.
 */
export async function runEffect<Kind extends EffectKind>(
  work: Work,
  effect: Effect & EffectOf<Kind> & { kind: Kind },
  current: () => Promise<Variables>,
  depth: number,
  perform: Perform,
): Promise<Value | undefined> {
  const { records } = work;
  const { when, place } = effect;
  const { listOf, run } = RUNNERS[effect.kind];
  const runOnce = async (variables: Variables): Promise<Value | undefined> => {
    if (when !== undefined && !(await records.resolve(() => evaluateCondition(when, variables, records))))
      return undefined;
    if (depth > EFFECT_LIMITS.depth)
      throw new SpecFault(place, `effects go more than ${EFFECT_LIMITS.depth} deep`);
    checkRoom(work);
    return await run(work, effect, { variables, depth, perform });
  };
  const list = listOf(effect);
  const first = await current();
  if (list === undefined) return runOnce(first);
  const items = (await records.resolve(() => evaluateValue(list, list.type, first, records))) ?? [];
  const reached: (Value | undefined)[] = [];
  for (const item of items as readonly Value[]) reached.push(await runOnce({ ...(await current()), item }));
  return reached.filter((id) => id !== undefined);
}
