import { DIRECTORY } from "../../core/model/accounts.js";
import { ANONYMOUS } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { SERVICE, type Resource } from "../../core/model/resource.js";
import { isTrashed } from "../../core/model/trash.js";
import type { Id } from "../../core/model/value.js";
import type { Sql } from "../../store/database.js";
import { ERASED, findReplay, putReplay, type Replay, type ReplayKey } from "../../store/replays.js";
import { isPermitted } from "./access.js";
import { notFound, parseId, type Actor, type Repeatable } from "./call.js";
import type { Work } from "./work.js";

export function toReplayKey(
  { model, actor }: Pick<Work, "model" | "actor">,
  { key, visitor }: Repeatable,
): ReplayKey {
  const { tenant, id } = actor.caller;
  if (visitor !== undefined) return { tenant, caller: `${ANONYMOUS} ${visitor}`, key };
  // The directory is everybody's.
  const shared = model.limits.idempotency.by === "tenant" && tenant !== DIRECTORY;
  return { tenant, caller: shared ? "" : id, key };
}

export function foreseeReplay(
  sql: Sql,
  model: Model,
  actor: Actor,
  repeatable: Repeatable,
): Promise<unknown> {
  return findReplay(sql, toReplayKey({ model, actor }, repeatable), 0);
}

/** The first release kept the keys of all callers without credentials together. */
async function findShared(
  work: Work,
  { key, fingerprint, visitor }: Repeatable,
): Promise<Replay | undefined> {
  if (visitor === undefined) return undefined;
  const replay = await findReplay(work.sql, { tenant: work.tenant, caller: ANONYMOUS, key }, work.now);
  return replay?.fingerprint === fingerprint ? replay : undefined;
}

export function refuseErased(): Refusal {
  return new Refusal(
    "idempotency_repeated",
    "This request was carried out already, and its reply has been erased since.",
  );
}

/** The reply that this caller got for this key, if any. */
export async function recallReply(
  work: Work,
  resource: Resource,
  repeatable: Repeatable,
): Promise<Replay | undefined> {
  const { fingerprint } = repeatable;
  const replay =
    (await findReplay(work.sql, toReplayKey(work, repeatable), work.now)) ??
    (await findShared(work, repeatable));
  if (replay === undefined) return undefined;
  if (replay.reply === ERASED) throw refuseErased();
  const { mismatch, repeat } = work.model.limits.idempotency;
  // Even where the bodies may differ, the reply of one operation never stands for another's.
  const compared = (text: string): string | undefined => (mismatch === "replay" ? text.split(".")[0] : text);
  if (compared(replay.fingerprint) !== compared(fingerprint)) {
    throw new Refusal("idempotency_mismatch", "This idempotency key was used for a different request.");
  }
  const id = resource === SERVICE ? undefined : parseId(resource, replay.record);
  const values = id === undefined ? undefined : (await work.records.get(resource, id))?.values;
  const isPermittedNow =
    values === undefined || (await work.records.resolve(() => isPermitted(work, resource, values)));
  if (repeat === "refuse")
    throw new Refusal("idempotency_repeated", "This request was carried out already.", {
      id: isPermittedNow && resource.fields.get(resource.id.field)?.hidden !== true ? id : undefined,
    });
  if (!isPermittedNow && !isTrashed(resource, values)) throw notFound(resource);
  return replay;
}

/** Stores a reply in the commit that it reports. */
export function rememberReply(
  work: Work,
  repeatable: Repeatable,
  id: Id,
  reply: string,
  about: readonly string[],
): Promise<void> {
  const expiresAt = work.now + work.model.limits.idempotency.keep;
  const replay = { fingerprint: repeatable.fingerprint, record: String(id), reply };
  return putReplay(work.sql, toReplayKey(work, repeatable), replay, expiresAt, about);
}
