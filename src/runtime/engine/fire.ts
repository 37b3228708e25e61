// Fires one timer: for the worker whose turn it is, or for a write that finds it overdue.
import { Unavailable } from "../../core/model/errors.js";
import { bareOperation } from "../../core/model/operations.js";
import type { StoredTimer } from "../../store/timers.js";
import type { Firing } from "./call.js";
import { findInCode, leaseTimer, runLeased } from "./fire-code.js";
import { Unmet } from "./objections.js";
import { Tries } from "./overdue.js";
import { findOperation, noteFailure, reportTimer, type Host } from "./timer-outcomes.js";

/**
 * Runs a timer's operation, unless the timer has changed since it was read, and tells whether it is gone. A
 * failure is stored with the timer, unless it is `early`: writes that try it ahead of its turn use up no retries.
 */
export async function fireTimer(
  host: Host,
  timer: StoredTimer,
  tries = new Tries(),
  early = false,
): Promise<boolean> {
  const { tenant, resource, transition } = timer;
  const inCode = findInCode(host.model, timer);
  if (inCode !== undefined) {
    const leased = await leaseTimer(host, inCode, timer);
    if (leased !== undefined) await runLeased(host, inCode, leased);
    return true;
  }
  const known = findOperation(host.model, timer);
  const operation =
    known && (known.transition ?? known.schedule) ? known : bareOperation(resource, "transition", transition);
  try {
    const call = { output: "firing", operation, timer, present: host.clock.now(tenant) } as const;
    const firing = await host.execute<"firing", Firing>(
      host.system(tenant),
      call,
      { render: (result) => result },
      tries,
    );
    if (firing !== undefined) host.observe(reportTimer(timer, firing.outcome, firing.reason));
    return true;
  } catch (error) {
    if (error instanceof Unavailable) throw error;
    if (!early || error instanceof Unmet) await noteFailure(host, timer, error);
    return error instanceof Unmet;
  }
}
