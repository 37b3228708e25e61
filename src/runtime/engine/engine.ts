import { systemCaller } from "../../core/model/auth.js";
import type { Clock } from "../../core/model/clock.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import type { AddressGuard } from "../net/address-guard.js";
import type { Database, Foresight, Sql } from "../../store/database.js";
import { Sight } from "./access.js";
import { fireTimer, reportTimer } from "./fire.js";
import { Overdue, OverdueTimer, Tries } from "./overdue.js";
import { publishChanges } from "./publish.js";
import { Records } from "./records.js";
import type { Actor, Change, Work } from "./work.js";

export interface Commit {
  readonly tenant: string;
  readonly changes: readonly Change[];
  /** Whether it put anything in the outbox. */
  readonly enqueued: boolean;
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

  /** Like `write`, for a job that fell due: as the system, and with `due` as its moment. */
  writeAt<T>(tenant: string, due: number, task: (work: Work) => Promise<T>, tries: Tries): Promise<T> {
    return this.#commit(this.system(tenant), task, tries, due);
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
        for (const timer of overdue.abandoned) this.observe(reportTimer(timer, "abandoned", timer.error));
        if (commit.changes.length > 0) for (const listener of this.#listeners) listener(commit);
        return result;
      },
      async (error: unknown) => {
        if (!(error instanceof OverdueTimer)) throw error;
        // In a commit of its own, so that it stands even if this write is then refused.
        await tries.make(error, () => fireTimer(this, error.met.timer, tries, error.early));
        return this.#commit(actor, task, tries, due, foresee);
      },
    );
  }
}
