import type { Echo, RecordCall, RecordResult } from "../call.js";
import { checkRevision } from "../revisions.js";
import { selectRecord } from "../selection.js";
import { submit } from "../submit.js";
import type { Work } from "../work.js";

/** Runs an operation on one stored record, in the order that decides which refusal the caller gets. */
export async function changeRecord(work: Work, call: RecordCall, echo?: Echo): Promise<RecordResult> {
  const target = await selectRecord(work, call.selection);
  await checkRevision(work, call, target);
  return await submit(work, call, { target, echo });
}
