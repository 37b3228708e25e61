import type { Task } from "../database.js";
import type { Session } from "./session.js";

// Advisory locks belong to the whole database, so the schema tells services apart. The forms with one key and
// with two never meet.
const SERVICE = "hashtext('ninefold ' || current_schema())";
const LOCK_SERVICE = `SELECT pg_advisory_xact_lock(${SERVICE})`;
const SHARE_SERVICE = `SELECT pg_advisory_xact_lock_shared(${SERVICE})`;
const LOCK_SCOPE = `SELECT pg_advisory_xact_lock(${SERVICE}, hashtext(?))`;
const TAKE_TIME =
  "SELECT set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '20s', true)";

/** Begins a transaction that holds one scope's lock, or without a scope, the whole service's. */
export async function begin(session: Session, scope: string | undefined, fence?: Task<void>): Promise<void> {
  session.patient = scope === undefined;
  // Each statement must see what the lock's last holder committed, which an earlier snapshot would not.
  session.defer("BEGIN ISOLATION LEVEL READ COMMITTED");
  session.defer(scope === undefined ? TAKE_TIME : SHARE_SERVICE);
  const locked = scope === undefined ? session.run(LOCK_SERVICE) : session.run(LOCK_SCOPE, [scope]);
  // In the same round trip. The server takes them in order.
  await Promise.all([locked, fence?.(session)]);
}
