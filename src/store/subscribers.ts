// Whom each subscription hears for. These rows stand among the idempotency records, under a name that no
// caller can have and without an end, so they are sealed, exported and copied in every storage format.
import type { Caller } from "../core/model/auth.js";
import type { Sql } from "./database.js";
import { deleteReplay, findReplay, putReplay, type ReplayKey } from "./replays.js";

const NEVER = Number.MAX_SAFE_INTEGER;

function keyOf(tenant: string, subscription: string): ReplayKey {
  return { tenant, caller: "$subscriber", key: subscription };
}

/** `stamp` tells this subscription and URL from any that a node changes without coming here. */
export function keepSubscriber(
  sql: Sql,
  tenant: string,
  subscription: string,
  stamp: string,
  callers: readonly Partial<Caller>[],
): Promise<void> {
  const row = { fingerprint: stamp, record: subscription, reply: JSON.stringify(callers) };
  return putReplay(sql, keyOf(tenant, subscription), row, NEVER);
}

export async function findSubscriber(
  sql: Sql,
  tenant: string,
  subscription: string,
  stamp: string,
): Promise<Partial<Caller>[] | undefined> {
  const row = await findReplay(sql, keyOf(tenant, subscription), 0);
  return row?.fingerprint === stamp ? (JSON.parse(row.reply) as Partial<Caller>[]) : undefined;
}

export function forgetSubscriber(sql: Sql, tenant: string, subscription: string): Promise<void> {
  return deleteReplay(sql, keyOf(tenant, subscription));
}
