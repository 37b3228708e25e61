import type { Group } from "../write-queue.js";
import { LOCK_SCOPE, SERVICE } from "./dialect.js";
import type { Session } from "./session.js";

const LOCK_SERVICE = `SELECT pg_advisory_xact_lock(${SERVICE})`;
const SHARE_SERVICE = `SELECT pg_advisory_xact_lock_shared(${SERVICE})`;
const TRY_SCOPES = `SELECT place - 1 FROM unnest(CAST(? AS text[])) WITH ORDINALITY AS scopes (scope, place)
  WHERE NOT pg_try_advisory_xact_lock(${SERVICE}, hashtext(scope))`;
const TAKE_TIME =
  "SELECT set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '20s', true)";

function toArray(texts: readonly string[]): string {
  return `{${texts.map((text) => `"${text.replace(/["\\]/g, "\\$&")}"`).join()}}`;
}

/**
 * Begins a transaction that holds a group's scopes, or for a write without one, the whole service. Only a patient
 * group waits for a scope, and it holds no other, so nodes cannot deadlock here. Gives the scopes that another node has.
 */
export async function begin(session: Session, { scopes, patient }: Group): Promise<(string | undefined)[]> {
  const [first] = scopes;
  session.patient = first === undefined;
  // Each statement must see what the lock's last holder committed, which an earlier snapshot would not.
  session.defer("BEGIN ISOLATION LEVEL READ COMMITTED");
  session.defer(first === undefined ? TAKE_TIME : SHARE_SERVICE);
  if (!patient) {
    const refused = await session.rows(TRY_SCOPES, [toArray(scopes as string[])]);
    return refused.map(([place]) => scopes[place as number]);
  }
  await (first === undefined ? session.run(LOCK_SERVICE) : session.run(LOCK_SCOPE, [first]));
  return [];
}
