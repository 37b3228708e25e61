// Timers that are due go before a write that meets their record, even those that have failed.
import { once } from "../../core/model/once.js";
import { idOf, type Resource, type State, type StoredRecord } from "../../core/model/resource.js";
import { listRecurring } from "../../core/model/schedule.js";
import { isTrashed } from "../../core/model/trash.js";
import type { Values } from "../../core/model/value.js";
import type { Sql } from "../../store/database.js";
import { listTimersOf, type StoredTimer, type TimerKey } from "../../store/timers.js";

/** How many failing timers one write tries ahead of their turn, since it starts again after each. */
const MOST_EARLY_TRIES = 20;

/** A timer, and the revision of its record. */
interface Met {
  readonly timer: StoredTimer;
  readonly revision: number;
}

/** Stops a transaction that met a record whose timer should have fired already. */
export class OverdueTimer extends Error {
  readonly met: Met;
  /** It has failed, and is parked or waits for its next try. */
  readonly early: boolean;
  /** The next ones that the write is known to need, which can share a commit with it. */
  readonly next: readonly StoredTimer[];

  constructor(met: Met, early: boolean, next: readonly StoredTimer[] = []) {
    super("A timer is overdue.");
    this.met = met;
    this.early = early;
    this.next = next;
  }
}

function keyOf({ resource, record, transition }: Omit<TimerKey, "tenant">): string {
  return `${resource} ${transition} ${record}`;
}

/** What has stood in the way of one piece of work, over all its attempts: above all, timers that have failed. */
export class Tries {
  /** The parents whose children have been counted for it. */
  counted: Set<string> | undefined;
  /** Whether a deletion has had records to take along, and whether that has proved too much for one commit. */
  cascaded = false;
  postponing = false;
  /** How many changes a removal takes on in its commit. */
  batch: number | undefined;
  /** The revision that each one's record had. */
  #revisions: Map<string, number> | undefined;
  #early = 0;

  get exhausted(): boolean {
    return this.#early >= MOST_EARLY_TRIES;
  }

  revisionOf(timer: StoredTimer): number | undefined {
    return this.#revisions?.get(keyOf(timer));
  }

  /**
   * `fire` tells whether the timer is gone, or was changed before it could be tried. Until then it counts as
   * failed, which bounds those that it meets in turn.
   */
  async make({ met: { timer, revision }, early }: OverdueTimer, fire: () => Promise<boolean>): Promise<void> {
    (this.#revisions ??= new Map()).set(keyOf(timer), revision);
    this.#early += Number(early);
    if (!(await fire())) return;
    this.#revisions.delete(keyOf(timer));
    this.#early -= Number(early);
  }
}

/** No write waits for code, which may take long and write to the record itself. */
const hasDeclaredSchedule = once((resource: Resource) =>
  listRecurring(resource).some(({ code }) => code === undefined),
);

function mayHaveTimers(resource: Resource, values: Values): boolean {
  return (
    hasDeclaredSchedule(resource) ||
    resource.states.some(({ field, transitions }) =>
      transitions.some(({ timer, from }) => timer !== undefined && from.includes(values[field] as State)),
    )
  );
}

/** Holds one attempt at a write to the timers that were due by the time `by`. */
export class Overdue {
  readonly by: number;
  readonly tries: Tries;
  /** The failing timers that the write has done away with. */
  readonly abandoned: StoredTimer[] = [];
  #passed: Map<string, Met> | undefined;
  #foreseen: readonly StoredTimer[] | undefined;

  constructor(by: number, tries: Tries) {
    this.by = by;
    this.tries = tries;
  }

  /** Notes the timers of records that the write is about to meet. */
  foresee(timers: readonly StoredTimer[]): void {
    this.#foreseen = timers.filter(({ runAt = Infinity }) => runAt <= this.by);
  }

  /** Throws `OverdueTimer` if one of the record's timers is to be fired first. */
  check(sql: Sql, tenant: string, resource: Resource, record: StoredRecord): Promise<void> | undefined {
    const { values, revision } = record;
    if (!mayHaveTimers(resource, values) || isTrashed(resource, values)) return undefined;
    return listTimersOf(sql, tenant, resource.name, String(idOf(resource, values))).then((timers) => {
      for (const timer of timers.filter(({ due }) => due <= this.by).toSorted((a, b) => a.due - b.due)) {
        if (resource.operations.get(timer.transition)?.code !== undefined) continue;
        const early = (timer.runAt ?? Infinity) > this.by;
        if (!early || (!this.tries.exhausted && this.tries.revisionOf(timer) === undefined))
          throw new OverdueTimer(
            { timer, revision },
            early,
            this.#foreseen?.filter((next) => keyOf(next) !== keyOf(timer)),
          );
        (this.#passed ??= new Map()).set(keyOf(timer), { timer, revision });
      }
    });
  }

  /** Notes that a timer is dropped or put off. Another write may have mended its record since it was tried. */
  release(key: TimerKey): void {
    const met = this.#passed?.get(keyOf(key));
    if (met === undefined) return;
    if (!this.tries.exhausted && this.tries.revisionOf(met.timer) !== met.revision)
      throw new OverdueTimer(met, true);
    this.#passed?.delete(keyOf(key));
    this.abandoned.push(met.timer);
  }
}

export const hasTimers = once(
  (resource: Resource) =>
    hasDeclaredSchedule(resource) ||
    resource.states.some(({ transitions }) => transitions.some(({ timer }) => timer !== undefined)),
);
