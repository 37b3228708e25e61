// Whom each subscription hears for. These rows stand among the idempotency records, under a name that no
// caller can have and without an end, so they are sealed, exported and copied in every storage format.
import type { Caller } from "../core/model/auth.js";
import type { Sql } from "./database.js";
import { deleteReplay, findReplay, putReplay, type ReplayKey } from "./replays.js";

const SUBSCRIBER = "$subscriber";
const NEVER = Number.MAX_SAFE_INTEGER;

function keyOf(tenant: string, subscription: string): ReplayKey {
  return { tenant, caller: SUBSCRIBER, key: subscription };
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

/** Takes the claims, which have their address, from one who is no member any more. */
export async function forgetClaims(sql: Sql, tenant: string, caller: string): Promise<void> {
  const text = "SELECT key, fingerprint, reply FROM nf_replay WHERE nf_tenant = ? AND caller = ?";
  for (const [subscription, stamp, reply] of (await sql.rows(text, [tenant, SUBSCRIBER])) as string[][]) {
    const callers = JSON.parse(sql.vault.open(reply ?? "")) as Partial<Caller>[];
    if (!callers.some(({ id }) => id === caller)) continue;
    const bare = callers.map((one) => (one.id === caller ? { ...one, claims: undefined } : one));
    await keepSubscriber(sql, tenant, subscription ?? "", stamp ?? "", bare);
  }
}
