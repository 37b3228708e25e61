// What can be said of a request's files before their bytes are taken.
import { creatorOf } from "../../core/model/operations.js";
import { listFiles } from "../../core/model/files.js";
import type { Expression } from "../../core/model/value.js";
import { readTotal } from "../../store/files/ledger.js";
import { findReplay } from "../../store/replays.js";
import { checkAllowed, checkWritable, ruleFor } from "./access.js";
import type { RecordCall } from "./call.js";
import { toReplayKey } from "./replay.js";
import { checkRevision } from "./revisions.js";
import { selectRecord, selectValues } from "./selection.js";
import type { Work } from "./work.js";

/** A call whose body has not come yet. */
export interface Announcement extends Pick<
  RecordCall,
  "operation" | "replace" | "file" | "revisions" | "excluded"
> {
  /** Absent where it depends on the body. */
  readonly selection?: RecordCall["selection"];
  /** Its idempotency key, where that is outside the body. */
  readonly key?: string;
  /** The field or input that the first file is for. */
  readonly field: string;
}

/**
 * Refuses a call that would be refused whatever it sends. Gives the most bytes that the tenant may have room for, or
 * nothing for a call that has been carried out already, and so will store none.
 */
export async function admitUploads(work: Work, call: Announcement): Promise<number | undefined> {
  const { model, actor, sql, tenant } = work;
  const { operation, selection, key, field } = call;
  if (key !== undefined && (await findReplay(sql, toReplayKey(work, { key, fingerprint: "" }), work.now)))
    return undefined;
  const room = model.limits.storage - (await readTotal(sql, tenant));
  const mayCreate =
    call.replace === true && selection?.resource.id.kind === "client" && creatorOf(selection.resource);
  // It may take the place of files whose size is not known.
  if (selection === undefined || mayCreate) return operation.target === "one" ? model.limits.storage : room;
  const target = operation.target === "one" ? await selectRecord(work, selection) : undefined;
  if (target === undefined) await selectValues(work, selection);
  else checkRevision({ ...call, selection }, target);
  const variables = { ...work.variables, self: target?.values };
  const isDecided = (rule: Expression | boolean | undefined): boolean =>
    typeof rule !== "object" ||
    Object.keys(rule.variables).every((name) => variables[name as "self"] !== undefined);
  const { resource } = selection;
  await work.records.resolve(() => {
    if (isDecided(ruleFor(model, actor, operation.id))) checkAllowed(work, operation, variables);
    const written = operation.input.has(field) ? undefined : resource.fields.get(field);
    if (written !== undefined && isDecided(written.write))
      checkWritable(work, resource, { [field]: true }, target?.values, variables);
  });
  return listFiles(resource, target?.values).reduce((sum, { size }) => sum + size, Math.max(0, room));
}
