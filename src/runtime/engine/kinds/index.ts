// How each kind of operation runs. Its facts are in core/model/operation-kinds.ts.
import type { OperationKind } from "../../../core/model/operation-kinds.js";
import type { Calls, Echo, Output, Results } from "../call.js";
import type { Work } from "../work.js";
import { changeRecord } from "./change.js";
import { createRecord } from "./create.js";
import { discloseRecord } from "./disclose.js";
import { getRecord } from "./get.js";
import { listPage } from "./list.js";
import { recoverSubscription } from "./recover.js";
import { runReport } from "./report.js";
import { runSchedule } from "./schedule.js";
import { followLog } from "./stream.js";
import { runTimer } from "./timer.js";
import { updateRecord } from "./update.js";
import { followRecord } from "./watch.js";
import { submit } from "../submit.js";

/** By the form of result that a call asks for. */
type Runners = {
  readonly [O in Output]?: (work: Work, call: Calls[O], echo?: Echo) => Promise<Results[O]>;
};

export const RUNNERS: Readonly<Record<OperationKind, Runners>> = {
  create: { record: createRecord },
  get: { record: getRecord },
  report: { report: runReport },
  update: { record: updateRecord },
  delete: { record: changeRecord },
  trashed: { page: listPage },
  restore: { record: changeRecord },
  purge: { record: changeRecord },
  erase: { record: changeRecord },
  disclose: { record: discloseRecord },
  watch: { stream: followRecord },
  transition: { record: changeRecord, firing: runTimer },
  action: { record: changeRecord, firing: runSchedule },
  recover: { record: recoverSubscription },
  serviceAction: { record: (work, call) => submit(work, call, {}), firing: runSchedule },
  batch: { record: (work, call) => submit(work, call, {}) },
  // Only flows are of this kind.
  lookup: {},
  // The event log can be read either way, by either operation.
  list: { page: listPage, stream: followLog },
  stream: { stream: followLog, page: listPage },
};
