import { Refusal } from "../model/errors.js";
import { mustGet } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import type { Id } from "../model/value.js";
import { findReplay, putReplay, type Replay } from "../store/replays.js";
import { isVisible } from "./access.js";
import { notFound } from "./read.js";
import type { Work } from "./work.js";

/** An id that was stored as text. */
export function parseId(resource: Resource, text: string): Id {
  return mustGet(resource.fields, resource.id.field).type.kind === "integer" ? Number(text) : text;
}

/** The reply that this caller got for this key, if any. It refuses another request with the same key. */
export async function recallReply(
  work: Work,
  resource: Resource,
  key: string,
  fingerprint: string,
): Promise<string | undefined> {
  const replay = await findReplay(
    work.sql,
    { tenant: work.tenant, caller: work.actor.caller.id, key },
    work.now,
  );
  if (replay === undefined) return undefined;
  if (replay.fingerprint !== fingerprint) {
    throw new Refusal("idempotency_mismatch", "This idempotency key was used for a different request.");
  }
  const record = await work.records.get(resource, parseId(resource, replay.record));
  if (record !== undefined && !(await work.records.resolve(() => isVisible(work, resource, record.values))))
    throw notFound(resource);
  return replay.reply;
}

/** Stores a reply in the commit that it reports. */
export function rememberReply(work: Work, key: string, replay: Replay): Promise<void> {
  const expiresAt = work.now + work.model.limits.idempotency.keep;
  return putReplay(work.sql, { tenant: work.tenant, caller: work.actor.caller.id, key }, replay, expiresAt);
}
