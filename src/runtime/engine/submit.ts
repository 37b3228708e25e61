import { refuseInput } from "../../core/model/errors.js";
import { applyStep } from "./apply.js";
import type { RecordCall, RecordResult } from "./call.js";
import { readInput, type Submission } from "./input.js";
import type { Work } from "./work.js";

function onBehalfOf(work: Work, subject: string | undefined): Work {
  if (subject === undefined) return work;
  return { ...work, variables: { ...work.variables, caller: { ...work.actor.caller, id: subject } } };
}

/** Reads a call's body, refuses it with all that is wrong, or else applies it. */
export async function submit(own: Work, call: RecordCall, submission: Submission): Promise<RecordResult> {
  const work = onBehalfOf(own, call.subject);
  const { operation, selection } = call;
  const { target } = submission;
  const violations = call.violations?.slice() ?? [];
  const { fields, extra, guessed } = await readInput(work, call, submission, violations);
  if (violations.length > 0) throw refuseInput(violations, selection.resource.name);
  const step = { operation, target, fields, extra, guessed, depth: 0 };
  const { record, failure, value } = await applyStep(work, step);
  return { record, created: operation.does === "makes", failure, value, input: extra };
}
