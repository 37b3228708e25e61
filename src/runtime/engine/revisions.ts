// A record's revision is what its ETag names, so no two records that may have one address share any.
import { randomInt } from "node:crypto";
import { Refusal } from "../../core/model/errors.js";
import { filesIn } from "../../core/model/files.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import type { Resource, StoredRecord } from "../../core/model/resource.js";
import { isReadable } from "./access.js";
import type { RecordCall } from "./call.js";
import type { Work } from "./work.js";

/** The resources in which a record can take another's address: by an id that clients give, by a unique key, or by being the first. */
const listReplaceable = once(
  ({ resources, endpoints }: Model): ReadonlySet<string> =>
    new Set([
      ...[...resources.values()].flatMap(({ name, id, keys }) =>
        id.kind === "client" || keys.length > 1 ? [name] : [],
      ),
      ...endpoints.routes.flatMap(({ operation, selector }) =>
        operation.target === "one" && !selector.unique ? [operation.resource] : [],
      ),
    ]),
);

/** The widest range that `randomInt` has, which leaves room to count on within the 15 digits of a tag. */
const STARTS = 2 ** 48;

export function firstRevision(model: Model, { name }: Resource): number {
  return listReplaceable(model).has(name) ? randomInt(1, STARTS) : 1;
}

/** A file's hash is a tag only to those who may see it, or it would confirm a guess at the file. */
export async function checkRevision(
  work: Work,
  {
    operation,
    selection,
    revisions = "*",
    excluded = [],
    file = "",
  }: Pick<RecordCall, "operation" | "selection" | "revisions" | "excluded" | "file">,
  { revision, values }: StoredRecord,
): Promise<void> {
  const { name, fields } = selection.resource;
  const field = fields.get(file);
  const isShown =
    field !== undefined &&
    (field.hidden !== true || !operation.writes) &&
    (await work.records.resolve(() => isReadable(work, values, field)));
  const refuse = (fact: string): Refusal =>
    new Refusal("precondition_failed", `The ${name} ${fact}.`, { resource: name });
  const holds = (tag: number | string): boolean =>
    tag === revision || (isShown && filesIn(values[file]).some(({ sha256 }) => sha256 === tag));
  if (revisions !== "*" && !revisions.some(holds)) throw refuse("has changed since it was read");
  if (excluded === "*") throw refuse("exists already");
  if (excluded.some(holds)) throw refuse("still has a tag that If-None-Match names");
}
