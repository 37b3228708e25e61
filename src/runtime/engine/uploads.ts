// What can be said of a request's files before their bytes are taken.
import { takesFields } from "../../core/model/operation-kinds.js";
import { creatorOf } from "../../core/model/operations.js";
import { listFileFields, listFiles } from "../../core/model/files.js";
import { resourceOf, type Operation, type Resource } from "../../core/model/resource.js";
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
  /** Its idempotency key, where that alone finds a stored reply. */
  readonly key?: string;
  /** Only its body can tell whether it is a repeat. */
  readonly mayRepeat?: boolean;
  /** The field or input that the first file is for. */
  readonly field: string;
}

/** The most bytes that a call's files may have. */
export interface Room {
  readonly each: number;
  /** Equal files are stored once, which is known only when they have come. */
  readonly all: number;
}

/** Whether it stores every file that it is sent, and frees none but its own record's. */
function storesAsSent(resource: Resource, operation: Operation): boolean {
  const { input, effects, triggers = [], set } = operation;
  return (
    takesFields(operation) &&
    input.size + effects.length + triggers.length === 0 &&
    !listFileFields(resource).some(({ name }) => set.has(name))
  );
}

/**
 * Refuses a call that would be refused whatever it sends. Gives the room past which it would be refused too, or the
 * whole quota where only the commit can tell. Nothing for a call that has been carried out already, and so stores none.
 */
export async function admitUploads(work: Work, call: Announcement): Promise<Room | undefined> {
  const { model, actor, sql, tenant } = work;
  const { operation, selection, key, mayRepeat = false, field } = call;
  if (key !== undefined && (await findReplay(sql, toReplayKey(work, { key, fingerprint: "" }), work.now)))
    return undefined;
  const [{ storage }, total] = [model.limits, await readTotal(sql, tenant)];
  const [free, all] = [Math.max(0, storage - total), Math.max(storage, total)];
  const resource = resourceOf(model.resources, operation);
  const isCertain = !mayRepeat && storesAsSent(resource, operation);
  const mayCreate = call.replace === true && resource.id.kind === "client" && creatorOf(resource);
  // It may take the place of files whose size is not known.
  if (selection === undefined || mayCreate)
    return { each: isCertain && operation.target !== "one" ? free : all, all };
  // A repeat gets its reply, whatever has become of the record since.
  const target = operation.target === "one" && !mayRepeat ? await selectRecord(work, selection) : undefined;
  if (target !== undefined) await checkRevision(work, { ...call, selection }, target);
  else if (!mayRepeat) await selectValues(work, selection);
  const variables = { ...work.variables, self: target?.values };
  const isDecided = (rule: Expression | boolean | undefined): boolean =>
    typeof rule !== "object" ||
    Object.keys(rule.variables).every((name) => variables[name as "self"] !== undefined);
  await work.records.resolve(() => {
    if (isDecided(ruleFor(model, actor, operation.id))) checkAllowed(work, operation, variables);
    const written = operation.input.has(field) ? undefined : resource.fields.get(field);
    if (written !== undefined && isDecided(written.write))
      checkWritable(work, resource, { [field]: true }, target?.values, variables);
  });
  const each = listFiles(resource, target?.values).reduce((sum, { size }) => sum + size, free);
  return { each: isCertain ? each : all, all };
}
