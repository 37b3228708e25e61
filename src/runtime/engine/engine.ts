import { systemCaller } from "../../core/model/auth.js";
import type { Clock } from "../../core/model/clock.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import type { Operation } from "../../core/model/resource.js";
import type { AddressGuard } from "../net/address-guard.js";
import type { Database, Foresight, Sql } from "../../store/database.js";
import { checkCaller, Sight } from "./access.js";
import { checkAddresses } from "./addresses.js";
import type { Actor, Call, Calls, Output, Renderer, Results } from "./call.js";
import { answer } from "./execute.js";
import { fireTimer, reportTimer } from "./fire.js";
import { foreseeWrite } from "./foresee.js";
import { Overdue, OverdueTimer, Tries } from "./overdue.js";
import { publishChanges } from "./publish.js";
import { Records } from "./records.js";
import type { Change, Work } from "./work.js";

const AS_IT_IS = { render: (result: unknown): unknown => result };

export interface Commit {
  readonly tenant: string;
  readonly changes: readonly Change[];
  /** Whether it put anything in the outbox. */
  readonly enqueued: boolean;
}

/** Runs operations, each in its transaction and at one moment in time. */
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

  /** Refuses a caller whom the operation's rule refuses whatever they send. `execute` does too; this can come sooner. */
  checkCaller(actor: Actor, operation: Operation): void {
    checkCaller(this.model, actor, operation, this.clock.now(actor.caller.tenant));
  }

  /**
   * The one way to run an operation: selects, replays, validates, allows, changes, renders and publishes, in one
   * commit. `tries` is for the engine's own calls, where a write fires the timers that stand in its way.
   */
  execute<O extends Output>(actor: Actor, call: Call<O>): Promise<Results[O]>;
  execute<O extends Output, T>(
    actor: Actor,
    call: Call<O>,
    renderer: Renderer<Results[O], T>,
    tries?: Tries,
  ): Promise<T>;
  async execute<O extends Output>(
    actor: Actor,
    call: Call<O>,
    renderer: Renderer<Results[O], unknown> = AS_IT_IS,
    tries?: Tries,
  ): Promise<unknown> {
    this.checkCaller(actor, call.operation);
    if (!call.operation.writes) return await this.read(actor, (work) => answer(work, call, renderer));
    const asked: Calls[Output] = call;
    const sent = asked.output === "record" ? asked : undefined;
    // Slow work comes before the commit opens.
    const checking = sent && this.#addresses && checkAddresses(this.#addresses, sent);
    const violations = checking && (await checking);
    const checked = violations === undefined ? call : { ...call, violations };
    return await this.#commit(
      actor,
      (work) => answer(work, checked, renderer),
      tries ?? new Tries(),
      asked.output === "firing" ? asked.timer.due : undefined,
      sent && ((sql): Promise<unknown>[] => foreseeWrite(sql, this.model, actor, sent)),
    );
  }

  /** For the runtime's own work that is no operation, such as rendering a delivery. */
  read<T>(actor: Actor, task: (work: Work) => Promise<T>): Promise<T> {
    const { tenant } = actor.caller;
    const sql = this.database.readerFor({ tenant, deadline: actor.deadline ?? Infinity });
    return task(this.#begin(sql, actor, this.clock.now(tenant)));
  }

  /**
   * Likewise, such as seeding: runs `task` in one commit with its events. It may run more than once, so it must do
   * nothing but its work.
   */
  write<T>(actor: Actor, task: (work: Work) => Promise<T>): Promise<T> {
    return this.#commit(actor, task, new Tries());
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
    return this.database.write(attempt, tenant, foresee, actor.deadline).then(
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
