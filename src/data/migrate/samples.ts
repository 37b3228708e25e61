// The values that a plan shows, and those that it must not.
import { namesRead } from "../../core/expression/reads.js";
import type { Resource } from "../../core/model/resource.js";
import { expressionsOf, isSecret, type Field, type Id, type Values } from "../../core/model/value.js";
import { membersIn } from "../../core/model/walk.js";
import { writeValue } from "../../core/values/write.js";
import { listReads } from "./backfill.js";
import { bareType } from "./schema.js";

export const MOST_SAMPLES = 3;
const LONGEST_SAMPLE = 60;

function holdsSecret(field: Field): boolean {
  return [field, ...membersIn(field.type)].some(isSecret);
}

export function listSecrets(resources: readonly Resource[]): Set<string> {
  const fields = resources.flatMap((resource) => [...resource.fields.values()]);
  return new Set(fields.filter(holdsSecret).map(({ name }) => name));
}

/** Errs on the side of a secret. `secrets` names the fields that hold one, in any resource. */
export function touchesSecret(
  field: Field,
  source: Field | undefined,
  secrets: ReadonlySet<string>,
): boolean {
  // The stored schema marks only sealed text as secret, so a member that is gone may have been one.
  const kept = new Set(membersIn(field.type).flatMap(({ name, was }) => [name, was]));
  if (source && (holdsSecret(source) || membersIn(source.type).some(({ name }) => !kept.has(name))))
    return true;
  const selected = namesRead(expressionsOf(field.backfill)).keys();
  const reads = [...selected, ...listReads(field.backfill, [...secrets])];
  return holdsSecret(field) || reads.some((name) => secrets.has(name));
}

export function describeSample(
  id: Id,
  field: Field,
  source: Field | undefined,
  old: Values,
  values: Values,
): string {
  const show = (of: Field | undefined, record: Values): string => {
    const value = of && record[of.name];
    if (of === undefined || value === undefined) return "unset";
    const text = JSON.stringify(writeValue(bareType(of.type), value, { time: "rfc3339", unset: "omit" }));
    return text.length > LONGEST_SAMPLE ? `${text.slice(0, LONGEST_SAMPLE).toWellFormed()}…` : text;
  };
  return `${id}: ${show(source, old)} → ${show(field, values)}`;
}
