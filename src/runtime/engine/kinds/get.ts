import type { RecordCall, RecordResult } from "../call.js";
import { checkRevision } from "../revisions.js";
import { selectRecord } from "../selection.js";
import type { Work } from "../work.js";

export async function getRecord(work: Work, call: RecordCall): Promise<RecordResult> {
  const record = await selectRecord(work, call.selection);
  checkRevision(call, record);
  return { record, created: false };
}
