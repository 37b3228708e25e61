import { systemCaller } from "../../core/model/auth.js";
import type { Clock } from "../../core/model/clock.js";
import { Unavailable } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import type { Observation, Observer } from "../../core/model/observation.js";
import type { AddressGuard } from "../net/address-guard.js";
import type { Database, Foresight, Sql } from "../../store/database.js";
import { putTimer, takeTimer, type StoredTimer } from "../../store/timers.js";
import { Sight } from "./access.js";
import { applyStep } from "./apply.js";
import { completeInput } from "./effects.js";
import { explainFailure, Unmet } from "./objections.js";
import { Overdue, OverdueTimer, Tries } from "./overdue.js";
import { publishChanges } from "./publish.js";
import { Records } from "./records.js";
import { parseId } from "./replay.js";
import type { Actor, Change, Work } from "./work.js";

/** The gaps between the attempts of a timer that fails. After the last, it is parked. */
const TIMER_RETRIES = [1000, 10_000, 60_000, 600_000, 3_600_000];

export interface Commit {
  readonly tenant: string;
  readonly changes: readonly Change[];
  /** Whether it put anything in the outbox. */
  readonly enqueued: boolean;
}

function describeTimer({
  tenant,
  resource,
  transition,
  record,
}: StoredTimer): Omit<Observation & { kind: "timer" }, "outcome"> {
  return { kind: "timer", tenant, operation: `${resource}.${transition}`, record };
}

/** Gives operations their transaction and their moment in time. */
export class Engine {
  readonly model: Model;
  readonly database: Database;
  readonly clock: Clock;
  readonly observe: Observer;
  readonly #addresses: AddressGuard | undefined;
  readonly #listeners = new Set<(commit: Commit) => void>();

  constructor(model: Model, database: Database, clock: Clock, observe: Observer, addresses?: AddressGuard) {
    this.model = model;
    this.database = database;
    this.clock = clock;
    this.observe = observe;
    this.#addresses = addresses;
  }

  /** Calls `listener` after each commit of this process that changed something. Gives a function that stops it. */
  onCommit(listener: (commit: Commit) => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }

  /** The actor for work that no caller asked for. It skips `allow`. */
  system(tenant: string): Actor {
    return { caller: systemCaller(tenant), version: this.model.versions.current.name };
  }

  read<T>(actor: Actor, task: (work: Work) => Promise<T>): Promise<T> {
    return task(this.#begin(this.database.reader, actor, this.clock.now(actor.caller.tenant)));
  }

  /** Runs `task` in one commit with its events. It may run more than once, so it must do nothing but its work. */
  write<T>(actor: Actor, task: (work: Work) => Promise<T>, foresee?: Foresight): Promise<T> {
    return this.#commit(actor, task, new Tries(), undefined, foresee);
  }

  /** Runs a timer's transition, unless the timer has changed since it was read. A failure is stored with the timer. */
  async fireTimer(timer: StoredTimer): Promise<void> {
    await this.#fire(timer, new Tries(), false);
  }

  /** Tells whether the timer is gone. A failure ahead of its turn leaves it as it was, so that writes use up no retries. */
  async #fire(timer: StoredTimer, tries: Tries, early: boolean): Promise<boolean> {
    const { tenant, record, attempts } = timer;
    const report = describeTimer(timer);
    const id = report.operation;
    const fire = async (work: Work): Promise<boolean> => {
      const [operation, resource] = [this.model.operations.get(id), this.model.resources.get(timer.resource)];
      if (!(await takeTimer(work.sql, timer)) || operation?.transition?.timer === undefined) return false;
      const target = resource && (await work.records.get(resource, parseId(resource, record)));
      if (target !== undefined)
        await applyStep(work, {
          operation,
          target,
          fields: {},
          extra: completeInput(operation, {}),
          depth: 0,
        });
      return target !== undefined;
    };
    try {
      if (await this.#commit(this.system(tenant), fire, tries, timer.due))
        this.observe({ ...report, outcome: "fired" });
      return true;
    } catch (error) {
      if (error instanceof Unavailable) throw error;
      if (early && !(error instanceof Unmet)) return false;
      const gap = TIMER_RETRIES[attempts];
      const runAt = gap === undefined ? undefined : this.clock.now(tenant) + gap;
      const reason = explainFailure(error, timer.resource);
      await this.database.write(async (sql) => {
        const taken = await takeTimer(sql, timer);
        if (taken && !(error instanceof Unmet))
          await putTimer(sql, { ...timer, runAt, attempts: attempts + 1, error: reason });
      }, tenant);
      this.observe({
        ...report,
        outcome: error instanceof Unmet ? "dropped" : gap === undefined ? "parked" : "retrying",
        reason,
      });
      return error instanceof Unmet;
    }
  }

  #begin(sql: Sql, actor: Actor, now: number, overdue?: Overdue): Work {
    const { model } = this;
    const { caller, version } = actor;
    const variables = { caller, now, version };
    const records = new Records(model, sql, caller.tenant, {
      variables: { caller, now, version, request: { origin: actor.origin ?? "" } },
      overdue,
    });
    return {
      model,
      sql,
      observe: this.observe,
      actor,
      tenant: caller.tenant,
      now,
      records,
      variables,
      guard: new Sight({ model, actor, records, variables }),
      addresses: this.#addresses,
      changes: [],
    };
  }

  #commit<T>(
    actor: Actor,
    task: (work: Work) => Promise<T>,
    tries: Tries,
    due?: number,
    foresee?: Foresight,
  ): Promise<T> {
    const { tenant } = actor.caller;
    const attempt = async (sql: Sql): Promise<{ result: T; commit: Commit; overdue: Overdue }> => {
      const now = due ?? this.clock.now(tenant);
      // A timer gives way only to strictly earlier ones, so that two cannot wait for each other.
      const overdue = new Overdue(due === undefined ? now : due - 1, tries);
      const work = this.#begin(sql, actor, now, overdue);
      const result = await task(work);
      const enqueued = await publishChanges(work);
      return { result, commit: { tenant, changes: work.changes, enqueued }, overdue };
    };
    return this.database.write(attempt, tenant, foresee).then(
      ({ result, commit, overdue }) => {
        for (const timer of overdue.abandoned)
          this.observe({ ...describeTimer(timer), outcome: "abandoned", reason: timer.error });
        if (commit.changes.length > 0) for (const listener of this.#listeners) listener(commit);
        return result;
      },
      async (error: unknown) => {
        if (!(error instanceof OverdueTimer)) throw error;
        // In a commit of its own, so that it stands even if this write is then refused.
        await tries.make(error, () => this.#fire(error.met.timer, tries, error.early));
        return this.#commit(actor, task, tries, due, foresee);
      },
    );
  }
}
