// What stops an attempt at a read or a write without refusing it. Each is dealt with outside, and the work starts again.
import { TooCostly, Unavailable } from "../../core/model/errors.js";
import { creationOf } from "../../core/model/operations.js";
import { SOLE_ID } from "../../core/model/resource.js";
import { selectAll, type Actor } from "./call.js";
import { findInCode } from "./fire-code.js";
import { fireTimer } from "./fire.js";
import type { Memory } from "./memory.js";
import { Crowded } from "./meter.js";
import { OverdueTimer, type Tries } from "./overdue.js";
import { Unmade } from "./records.js";
import { submit } from "./submit.js";
import type { Host } from "./timer-outcomes.js";
import { countKeyOf, countOn, Uncounted } from "./totals.js";
import type { Work } from "./work.js";

/** A node with another spec drops a tally that it cannot follow, so counting it may never end. */
const MOST_BEGINNINGS = 3;

interface Engine extends Host {
  readonly memory: Memory;
  write<T>(actor: Actor, task: (work: Work) => Promise<T>): Promise<T>;
}

interface Stopped {
  readonly actor: Actor;
  readonly tries: Tries;
  /** Set for a timer. */
  readonly due: number | undefined;
}

export class Obstacles {
  readonly #engine: Engine;
  /** For each tenant, the timers that are being fired for its writes. They all wait for the same ones. */
  readonly #firing = new Map<string, Promise<unknown>>();

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  /** Throws `error` if it is none of these. Gives the bytes that it has reserved for the next attempt. */
  async clear(error: unknown, stopped: Stopped): Promise<number> {
    const { actor, tries } = stopped;
    const { caller, deadline = Infinity } = actor;
    const { batch = 1 } = tries;
    if (error instanceof Crowded) {
      await this.#engine.memory.reserve(caller.tenant, error.bytes, deadline);
      return error.bytes;
    }
    if (error instanceof OverdueTimer) await this.#fire(error, stopped);
    else if (error instanceof Unmade) await this.#make(error, stopped);
    else if (error instanceof Uncounted) await this.#count(error, stopped);
    else if (error instanceof TooCostly && batch > 1) tries.batch = Math.ceil(batch / 4);
    else if (error instanceof TooCostly && tries.cascaded && !tries.postponing) tries.postponing = true;
    else throw error;
    return 0;
  }

  /** In commits of their own, so that they stand even if the write is then refused. */
  async #fire(overdue: OverdueTimer, { actor, tries, due }: Stopped): Promise<void> {
    const engine = this.#engine;
    const { met, early } = overdue;
    const next = overdue.next.filter((timer) => findInCode(engine.model, timer) === undefined);
    const { tenant } = actor.caller;
    const first = tries.make(overdue, () => fireTimer(engine, met.timer, tries, early));
    // A timer might be one of those that it would wait for.
    if (next.length === 0 || due !== undefined) return await first;
    const rest =
      this.#firing.get(tenant) ??
      Promise.allSettled(next.map((timer) => fireTimer(engine, timer))).finally(() =>
        this.#firing.delete(tenant),
      );
    this.#firing.set(tenant, rest);
    await Promise.all([first, rest]);
  }

  async #make({ resource }: Unmade, { actor }: Stopped): Promise<void> {
    const system = { ...this.#engine.system(actor.caller.tenant), deadline: actor.deadline };
    const call = {
      output: "record",
      operation: creationOf(resource),
      selection: selectAll(resource),
      body: {},
    } as const;
    await this.#engine.write(system, async (work) => {
      if ((await work.records.getAsStored(resource, SOLE_ID)) === undefined) await submit(work, call, {});
    });
  }

  async #count({ family, parents }: Uncounted, { actor, tries }: Stopped): Promise<void> {
    const engine = this.#engine;
    const system = { ...engine.system(actor.caller.tenant), deadline: actor.deadline };
    for (const parent of parents) (tries.counted ??= new Set()).add(countKeyOf(family, parent));
    try {
      for (const parent of parents) {
        for (let step = "begun", beginnings = 0; step !== "done" && beginnings <= MOST_BEGINNINGS;) {
          step = await engine.write(system, (work) => countOn(work, family, parent));
          if (step === "begun") beginnings++;
        }
      }
    } catch (error) {
      // A read can go without, as on a standby.
      if (!(error instanceof Unavailable)) throw error;
    }
  }
}
