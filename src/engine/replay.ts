import { ANONYMOUS } from "../model/auth.js";
import { Refusal } from "../model/errors.js";
import { mustGet, type Model } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import type { Id } from "../model/value.js";
import type { Sql } from "../store/database.js";
import { findReplay, putReplay, type Replay, type ReplayKey } from "../store/replays.js";
import { isVisible } from "./access.js";
import { notFound } from "./read.js";
import type { Actor, Work } from "./work.js";

/** An id that was stored as text. */
export function parseId(resource: Resource, text: string): Id {
  return mustGet(resource.fields, resource.id.field).type.kind === "integer" ? Number(text) : text;
}

function toReplayKey({ model, actor }: Pick<Work, "model" | "actor">, key: string): ReplayKey {
  // Callers without credentials share no keys with those who have some.
  const shared = model.limits.idempotency.by === "tenant" && actor.caller.id !== ANONYMOUS;
  return { tenant: actor.caller.tenant, caller: shared ? "" : actor.caller.id, key };
}

export function foreseeReplay(sql: Sql, model: Model, actor: Actor, key: string): Promise<unknown> {
  return findReplay(sql, toReplayKey({ model, actor }, key), 0);
}

/** The reply that this caller got for this key, if any. A fingerprint is `ADDRESS.CONTENT`. */
export async function recallReply(
  work: Work,
  resource: Resource,
  key: string,
  fingerprint: string,
): Promise<string | undefined> {
  const replay = await findReplay(work.sql, toReplayKey(work, key), work.now);
  if (replay === undefined) return undefined;
  const { mismatch, repeat } = work.model.limits.idempotency;
  // Even where the bodies may differ, the reply of one operation never stands for another's.
  const compared = (text: string): string | undefined => (mismatch === "replay" ? text.split(".")[0] : text);
  if (compared(replay.fingerprint) !== compared(fingerprint)) {
    throw new Refusal("idempotency_mismatch", "This idempotency key was used for a different request.");
  }
  if (repeat === "refuse") throw new Refusal("idempotency_repeated", "This request was carried out already.");
  const record = await work.records.get(resource, parseId(resource, replay.record));
  if (record !== undefined && !(await work.records.resolve(() => isVisible(work, resource, record.values))))
    throw notFound(resource);
  return replay.reply;
}

/** Stores a reply in the commit that it reports. */
export function rememberReply(work: Work, key: string, replay: Replay): Promise<void> {
  const expiresAt = work.now + work.model.limits.idempotency.keep;
  return putReplay(work.sql, toReplayKey(work, key), replay, expiresAt);
}
