import { addTo } from "../../../core/model/shares.js";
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

  hasRoom(tenant: string): boolean {
    return (
      !this.#stopping && this.#running.size < MOST.ofNode && (this.#counts.get(tenant) ?? 0) < MOST.ofTenant
    );
  }

  /** Settles once the timer is leased, and so no longer due. */
  start(operation: InCode, timer: StoredTimer): Promise<unknown> {
    const engine = this.#engine;
    const { tenant } = timer;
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
        addTo(this.#counts, tenant, -1);
      });
    this.#running.add(run);
    addTo(this.#counts, tenant, 1);
    return leasing;
  }

  finish(): Promise<unknown> {
    this.#stopping = true;
    return Promise.all(this.#running);
  }
}
