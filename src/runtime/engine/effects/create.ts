import type { CreateEffect } from "../../../core/model/effects.js";
import { mustGet } from "../../../core/model/model.js";
import { idOf, resourceOf } from "../../../core/model/resource.js";
import type { Id } from "../../../core/model/value.js";
import { computeFields } from "../assign.js";
import { isGone } from "../family.js";
import { sharing } from "../invariants.js";
import { blameEffect } from "../nested.js";
import type { Work } from "../work.js";
import { callOperation, type EffectRunner, type Turn } from "./common.js";

/** A tenant's writes run in turn, so no other can make the record between this look and the create. */
async function findByKey(
  work: Work,
  { operation: id, set, key = [] }: CreateEffect,
  { variables }: Turn,
): Promise<Id | undefined> {
  const { model, records } = work;
  const operation = mustGet(model.operations, id);
  const resource = resourceOf(model.resources, operation);
  const templates = new Map(key.map((name) => [name, mustGet(set, name)]));
  const values = await computeFields(work, resource.fields, templates, variables).catch((error: unknown) => {
    throw blameEffect(error, operation);
  });
  const where = sharing(key, values);
  const [found] = where === false ? [] : await records.where(resource, where, 1);
  if (found === undefined || (await records.resolve(() => isGone(records, resource, found.values))))
    return undefined;
  return idOf(resource, found.values);
}

async function run(work: Work, effect: CreateEffect, turn: Turn): Promise<Id | undefined> {
  return (effect.key && (await findByKey(work, effect, turn))) ?? (await callOperation(work, effect, turn));
}

export const createRunner: EffectRunner<CreateEffect> = { listOf: ({ each }) => each, run };
