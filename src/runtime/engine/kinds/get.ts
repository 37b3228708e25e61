import type { RecordCall, RecordResult } from "../call.js";
import { checkRevision } from "../revisions.js";
import { selectRecord } from "../selection.js";
import type { Work } from "../work.js";

export async function getRecord(work: Work, call: RecordCall): Promise<RecordResult> {
  const record = await selectRecord(work, call.selection);
  await checkRevision(work, call, record);
  work.records.met.addShown(work.model.resources, call.selection.resource, record.values);
  return { record, created: false };
}
