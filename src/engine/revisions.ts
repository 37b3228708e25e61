// A record's revision is what its ETag names, so no two records that may have one address share any.
import { hash } from "node:crypto";
import { Refusal } from "../model/errors.js";
import type { Eventual } from "../model/eventual.js";
import type { Model } from "../model/model.js";
import { once } from "../model/once.js";
import { hasTarget, type Resource, type StoredRecord } from "../model/resource.js";
import type { Id } from "../model/value.js";
import { readDeletions } from "../store/deletions.js";
import type { Work } from "./work.js";

/** Some revisions, or any at all. */
export type Revisions = readonly number[] | "*";

export interface Preconditions {
  /** The record must exist, at one of these revisions. */
  readonly revisions?: Revisions;
  /** It must not. */
  readonly excluded?: Revisions;
}

/** The resources in which a record can take another's address: by a unique key, or by being the first. */
const listReplaceable = once(
  ({ resources, endpoints }: Model): ReadonlySet<string> =>
    new Set([
      ...[...resources.values()].flatMap(({ name, keys }) => (keys.length > 1 ? [name] : [])),
      ...endpoints.routes.flatMap(({ operation, selector }) =>
        hasTarget(operation) && !selector.unique ? [operation.resource] : [],
      ),
    ]),
);

/** 48 bits, which leaves room to count on within the 15 digits of a tag. */
function scatter(id: Id, now: number, deletions: number): number {
  return 1 + hash("sha256", `${id} ${now} ${deletions}`, "buffer").readUIntBE(0, 6);
}

export function firstRevision(
  { model, sql, tenant, now }: Work,
  resource: Resource,
  id: Id,
): Eventual<number> {
  // Such an id can come back within one moment.
  if (resource.id.kind === "client")
    return readDeletions(sql, tenant, resource.name).then((deletions) => scatter(id, now, deletions));
  return listReplaceable(model).has(resource.name) ? scatter(id, now, 0) : 1;
}

export function checkRevision(
  { name }: Resource,
  { revision }: StoredRecord,
  { revisions = "*", excluded = [] }: Preconditions,
): void {
  const refuse = (fact: string): Refusal =>
    new Refusal("precondition_failed", `The ${name} ${fact}.`, { resource: name });
  if (revisions !== "*" && !revisions.includes(revision)) throw refuse("has changed since it was read");
  if (excluded === "*") throw refuse("exists already");
  if (excluded.includes(revision)) throw refuse("still has a tag that If-None-Match names");
}
