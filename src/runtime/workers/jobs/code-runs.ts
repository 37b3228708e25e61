import type { StoredTimer } from "../../../store/timers.js";
import type { Engine } from "../../engine/engine.js";
import { leaseTimer, runLeased, type InCode } from "../../engine/fire-code.js";

/** Well below what a node can run, so that requests keep their places. */
const MOST = { ofNode: 256, ofTenant: 32 } as const;

/** The scheduled actions in code that this node is running. Other timers do not wait for them. */
export class CodeRuns {
  readonly #engine: Engine;
  readonly #running = new Set<Promise<void>>();
  readonly #counts = new Map<string, number>();
  #stopping = false;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Settles once the timer is leased, and so no longer due. Gives nothing if there is no room for now. */
  start(operation: InCode, timer: StoredTimer): Promise<unknown> | undefined {
    const engine = this.#engine;
    const { tenant } = timer;
    if (
      this.#stopping ||
      this.#running.size >= MOST.ofNode ||
      (this.#counts.get(tenant) ?? 0) >= MOST.ofTenant
    )
      return undefined;
    const leasing = leaseTimer(engine, operation, timer);
    const run = leasing
      .then(
        (leased) => leased && runLeased(engine, operation, leased),
        () => undefined,
      )
      .catch((error: unknown) => {
        // Its lease runs out, and it is tried again.
        if (!this.#stopping) engine.observe({ kind: "fault", during: `schedule of ${operation.id}`, error });
      })
      .finally(() => {
        this.#running.delete(run);
        this.#count(tenant, -1);
      });
    this.#running.add(run);
    this.#count(tenant, 1);
    return leasing;
  }

  finish(): Promise<unknown> {
    this.#stopping = true;
    return Promise.all(this.#running);
  }

  #count(tenant: string, change: number): void {
    const count = (this.#counts.get(tenant) ?? 0) + change;
    if (count > 0) this.#counts.set(tenant, count);
    else this.#counts.delete(tenant);
  }
}
