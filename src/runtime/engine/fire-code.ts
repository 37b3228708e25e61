// A scheduled action in code runs outside any commit, so its timer is leased first and moved on afterwards.
import { setTimeout as sleep } from "node:timers/promises";
import { Refusal, Unavailable } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { resourceOf, type Operation } from "../../core/model/resource.js";
import { keepReplays } from "../../store/replays.js";
import { hasBegun, isUnchanged, listTimersOf, putTimer, type StoredTimer } from "../../store/timers.js";
import { parseId, selectAll, selectById, type Firing } from "./call.js";
import { lapse } from "./kinds/schedule.js";
import { explainFailure, Unmet } from "./objections.js";
import { findRun } from "./schedules.js";
import { findOperation, noteFailure, reportTimer, type Host } from "./timer-outcomes.js";

/** The lease outlasts the code's time by this much, and so the claim that the run itself makes. */
const GRACE_MS = 6000;
const POLL_MS = 100;
const DAY = 86_400_000;
/** A run's journal must outlast any wait for its next attempt. Once it has ended, only a slow node may still ask. */
const KEPT = { afterAttempt: 366 * DAY, afterEnd: 7 * DAY } as const;

export interface Lease {
  readonly timer: StoredTimer;
  /** Tells its run from any other, also from one of a deleted record that had the same id. */
  readonly name: string;
}

export type InCode = Operation & Required<Pick<Operation, "code">>;

/** The action that a timer runs, if that is in code. */
export function findInCode(model: Model, timer: StoredTimer): InCode | undefined {
  const operation = findOperation(model, timer);
  return operation?.code && operation.schedule && (operation as InCode);
}

/** Gives nothing if another node was first, or the timer has nothing to run. */
export async function leaseTimer(
  host: Host,
  operation: InCode,
  timer: StoredTimer,
): Promise<Lease | undefined> {
  const { tenant, resource, record, transition, due } = timer;
  try {
    const { leased, lapsed } = await host.commit(
      host.system(tenant),
      async (work): Promise<{ leased?: Lease; lapsed?: Firing }> => {
        const stored = (await listTimersOf(work.sql, tenant, resource, record)).find(
          (one) => one.transition === transition,
        );
        const run =
          stored?.due === due && stored.runAt === timer.runAt
            ? await findRun(work, operation, timer)
            : undefined;
        const now = host.clock.now(tenant);
        const given = run && (await lapse(run, timer, now));
        if (run === undefined || given !== undefined) return { lapsed: given };
        const taken = { ...timer, runAt: now + operation.code.timeout + GRACE_MS, doneUntil: due };
        await putTimer(work.sql, taken);
        const { createdField } = resourceOf(host.model.resources, operation);
        const name = `$run ${JSON.stringify([operation.id, record, run.target?.values[createdField], due])}`;
        if (hasBegun(timer)) await keepReplays(work.sql, tenant, name, now + KEPT.afterAttempt);
        return { leased: { timer: taken, name } };
      },
      due,
    );
    if (lapsed !== undefined) host.observe(reportTimer(timer, lapsed.outcome, lapsed.reason));
    return leased;
  } catch (error) {
    if (error instanceof Unavailable) throw error;
    await noteFailure(host, timer, error);
    return undefined;
  }
}

/** The run's own journal keeps two attempts from overlapping, and a later one from repeating a commit. */
async function call(
  host: Host,
  operation: InCode,
  { timer: { tenant, record, due }, name }: Lease,
): Promise<NonNullable<Firing>> {
  const resource = resourceOf(host.model.resources, operation);
  const selection =
    operation.target === "one" ? selectById(resource, parseId(resource, record)) : selectAll(resource);
  const occasion = { key: name, due, shelf: { name, keep: KEPT.afterAttempt } };
  for (const end = Date.now() + operation.code.timeout + GRACE_MS; ; await sleep(POLL_MS)) {
    try {
      await host.execute(
        host.system(tenant),
        { output: "record", operation, selection, body: {}, occasion },
        { render: () => true },
      );
      return { outcome: "fired" };
    } catch (error) {
      if (error instanceof Unmet)
        return { outcome: "skipped", reason: explainFailure(error, operation.resource) };
      if (!(error instanceof Refusal && error.code === "idempotency_in_progress") || Date.now() > end)
        throw error;
    }
  }
}

export async function runLeased(host: Host, operation: InCode, lease: Lease): Promise<void> {
  const { timer, name } = lease;
  try {
    const { outcome, reason } = await call(host, operation, lease);
    const moved = await host.commit(
      host.system(timer.tenant),
      async (work) => {
        if (!(await isUnchanged(work.sql, timer))) return false;
        await (await findRun(work, operation, timer))?.pass();
        await keepReplays(work.sql, timer.tenant, name, host.clock.now(timer.tenant) + KEPT.afterEnd);
        return true;
      },
      timer.due,
    );
    if (moved) host.observe(reportTimer(timer, outcome, reason));
  } catch (error) {
    if (error instanceof Unavailable) throw error;
    await noteFailure(host, timer, error);
  }
}
