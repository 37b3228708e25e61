// Decides whether a stored reply may be shown again, perhaps to another caller.
import { hash } from "node:crypto";
import { passes } from "../../core/expression/evaluate.js";
import { Refusal } from "../../core/model/errors.js";
import { toKey } from "../../core/model/query.js";
import { memberOf, readsRecord, type Resource } from "../../core/model/resource.js";
import { isTrashed } from "../../core/model/trash.js";
import { readRule, permittedRecords } from "./access.js";
import type { Grant, Work } from "./work.js";

/** Whom a reply was made for, and when. */
export interface Standpoint {
  readonly caller: string;
  readonly roles: readonly string[];
  readonly at: number;
  /** The children that it counted, added up or listed under a rule, with a digest of which ones the rule let through. */
  readonly broods: readonly (readonly [resource: string, listed: boolean, digest: string])[];
}

function digestRows(work: Work, resource: Resource, listed: boolean, now: number): string | true {
  const where = permittedRecords({ ...work, variables: { ...work.variables, now } }, resource, listed);
  return where === true || hash("sha256", toKey(where), "base64url");
}

export function describeStandpoint(work: Work): Standpoint {
  const { id: caller, roles } = work.actor.caller;
  const broods = work.guard.broods.map(
    ([resource, listed]) =>
      [resource.name, listed, String(digestRows(work, resource, listed, work.now))] as const,
  );
  return { caller, roles, at: work.now, broods };
}

/** Whether the caller sees every child that could be seen from there. */
export function seesSameChildren(work: Work, { at, broods }: Standpoint): boolean {
  return broods.every(([name, listed, digest]) => {
    const resource = work.model.resources.get(name);
    return resource === undefined || [true, digest].includes(digestRows(work, resource, listed, at));
  });
}

export function refuseRepeat(): Refusal {
  return new Refusal("forbidden", "These credentials do not allow all that the first reply showed.");
}

/** Refuses to repeat a reply that showed something which the caller may not see. `own` says that it was made for them. */
export async function checkGrants(work: Work, grants: readonly Grant[], own: boolean): Promise<void> {
  const kept = await work.records.resolveEach(grants, ([name, id, member]) => {
    const resource = work.model.resources.get(name);
    if (resource === undefined) return true;
    const row = work.records.find(name, id);
    const self = isTrashed(resource, row) ? undefined : row;
    const rule =
      (member === undefined ? undefined : memberOf(resource, member)?.read) ?? readRule(work, resource);
    // Of a deleted record, only what does not depend on it can be asked again.
    return (
      (own && self === undefined && readsRecord(rule)) ||
      passes(rule, { ...work.variables, self }, work.records)
    );
  });
  if (kept.includes(false)) throw refuseRepeat();
}
