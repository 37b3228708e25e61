// Notes a signed message in the commit of its effect, and knows it when it comes again. The notes stand among the
// idempotency records, under a name that no caller can have. They hold no reply, since some are kept for ever.
import type { Receipt } from "../../core/model/scheme.js";
import type { Database, Sql } from "../../store/database.js";
import { findReplay, putReplay, type Replay, type ReplayKey } from "../../store/replays.js";
import type { Work } from "./work.js";

const NOTE: Replay = { fingerprint: "", record: "", reply: "{}" };

/** Holds the notes that are no one tenant's. */
const ALL_TENANTS = "$signed";

function keyOf(tenant: string, { scheme }: Receipt, key: string): ReplayKey {
  return { tenant, caller: `$signed ${scheme}`, key };
}

/** A note counts until it is deleted, which goes by the real clock as signatures do. */
export function findNotes(sql: Sql, tenant: string, receipt: Receipt): Promise<(Replay | undefined)[]> {
  return Promise.all(
    [receipt.id, receipt.text].map((key) => findReplay(sql, keyOf(tenant, receipt, key), 0)),
  );
}

function note({ sql, tenant }: Work, receipt: Receipt, key: string): Promise<void> {
  return putReplay(sql, keyOf(tenant, receipt, key), NOTE, receipt.keepUntil);
}

/** Whether the message has had its effect. If not, it has from this commit on. */
export async function isRepeat(work: Work, receipt: Receipt): Promise<boolean> {
  const [byId, byText] = await findNotes(work.sql, work.tenant, receipt);
  // Also for a repeat that was signed afresh, or a copy of that could come under another id.
  if (byText === undefined) await note(work, receipt, receipt.text);
  if ((byId ?? byText) !== undefined) return true;
  await note(work, receipt, receipt.id);
  return false;
}

/** Whether this is the first tenant that the message has come to. A commit of its own, as tenants' commits run side by side. */
export function bindMessage(database: Database, receipt: Receipt, tenant: string): Promise<boolean> {
  const key = keyOf(ALL_TENANTS, receipt, receipt.text);
  const bind = async (sql: Sql): Promise<boolean> => {
    const first = await findReplay(sql, key, 0);
    if (first === undefined) await putReplay(sql, key, { ...NOTE, fingerprint: tenant }, receipt.keepUntil);
    return (first?.fingerprint ?? tenant) === tenant;
  };
  return database.write(bind, ALL_TENANTS, (sql) => [findReplay(sql, key, 0)]);
}
