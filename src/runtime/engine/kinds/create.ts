import { mustGet } from "../../../core/model/model.js";
import type { Values } from "../../../core/model/value.js";
import type { RecordCall, RecordResult } from "../call.js";
import { locate } from "../read.js";
import { selectValues } from "../selection.js";
import { submit } from "../submit.js";
import type { Work } from "../work.js";

/** `fixed` has the values that the record's address gives it. A ref to nothing among them is `not_found`. */
export async function createAt(work: Work, call: RecordCall, fixed: Values): Promise<RecordResult> {
  for (const [name, value] of Object.entries(fixed)) {
    const { type } = mustGet(call.selection.resource.fields, name);
    if (type.kind !== "ref") continue;
    const parent = mustGet(work.model.resources, type.to);
    await locate(work, parent, { [parent.id.field]: value });
  }
  return await submit(work, call, { fixed });
}

export async function createRecord(work: Work, call: RecordCall): Promise<RecordResult> {
  return await createAt(work, call, await selectValues(work, call.selection));
}
