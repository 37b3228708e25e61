import { evaluateValue } from "../../../core/expression/evaluate.js";
import type { ChangeEffect } from "../../../core/model/effects.js";
import { mustGet } from "../../../core/model/model.js";
import type { Expression, Id } from "../../../core/model/value.js";
import type { Work } from "../work.js";
import { callOperation, type EffectRunner, type Turn } from "./common.js";

function listOf({ target }: ChangeEffect): Expression | undefined {
  return target?.type.kind === "array" ? target : undefined;
}

async function run(work: Work, effect: ChangeEffect, turn: Turn): Promise<Id | undefined> {
  const { records, model } = work;
  const { target: pointer, operation } = effect;
  if (pointer === undefined) return await callOperation(work, effect, turn);
  const id =
    pointer.type.kind === "array"
      ? turn.variables.item
      : await records.resolve(() => evaluateValue(pointer, pointer.type, turn.variables, records));
  const { resource: name, does } = mustGet(model.operations, operation);
  const resource = mustGet(model.resources, name);
  const target = id === undefined ? undefined : await records.get(resource, id as Id);
  // An optional ref that is unset leaves nothing to change.
  if (target === undefined) return undefined;
  // Nor does one that is yet to be unset.
  if (await records.resolve(() => records.isOutOfReach(resource, target.values))) return undefined;
  if (does === "removes" && records.isBeingRemoved(resource, id as Id)) return undefined;
  return await callOperation(work, effect, turn, target);
}

export const changeRunner: EffectRunner<ChangeEffect> = { listOf, run };
