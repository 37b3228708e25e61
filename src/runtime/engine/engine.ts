import { DIRECTORY, TENANT_RESOURCE } from "../../core/model/accounts.js";
import { systemCaller } from "../../core/model/auth.js";
import type { Clock } from "../../core/model/clock.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import { SOLE_ID, soleIdOf, type Operation } from "../../core/model/resource.js";
import { isDeleted, isOperator, TenantDeleted } from "../../core/model/tenants.js";
import type { AddressGuard } from "../net/address-guard.js";
import { joinScope, type Database, type Errand, type Foresight, type Sql } from "../../store/database.js";
import type { FileStore } from "../../store/files/store.js";
import { addTenant, readStatus } from "../../store/tenants.js";
import { CHORES } from "../../store/timers.js";
import { checkCaller, Sight } from "./access.js";
import { checkAddresses } from "./addresses.js";
import {
  authorOf,
  type Actor,
  type Call,
  type Calls,
  type Output,
  type PageResult,
  type RecordCall,
  type RecordResult,
  type Renderer,
  type Results,
} from "./call.js";
import type { Erased } from "./erased.js";
import { answer, shorten, type Run } from "./execute.js";
import { Exports } from "./exports.js";
import { countUses, touchesFiles } from "./files.js";
import { foreseeCall } from "./foresee.js";
import { checkNobodyJoins } from "./members.js";
import { Memory } from "./memory.js";
import { WorkMeter } from "./meter.js";
import { Obstacles } from "./obstacles.js";
import { checkLeavesNoWayIn } from "./outsiders.js";
import { Overdue, Tries } from "./overdue.js";
import { withParts, type Within } from "./parts.js";
import { restorePostponed } from "./postpone.js";
import { publishChanges } from "./publish.js";
import { Records } from "./records.js";
import { scrubErased } from "./scrub.js";
import { findNamedTenant, recordTenants } from "./tenant-records.js";
import { reportTimer } from "./timer-outcomes.js";
import { Totals } from "./totals.js";
import type { Change, Work } from "./work.js";
import type { Violation } from "../../core/model/errors.js";

export { SMALL } from "./memory.js";

const MOST_REMEMBERED_TENANTS = 100_000;

const AS_IT_IS = { render: (result: unknown): unknown => result };

export interface Commit {
  readonly tenant: string;
  readonly changes: readonly Change[];
  /** The lanes of the outbox in which it put anything. */
  readonly lanes: readonly string[];
}

/** A read or a write, over all its attempts. */
interface Job<T> {
  readonly actor: Actor;
  readonly task: (work: Work, directory: Work, within?: Within) => Promise<T>;
  /** Who acts in the directory, for a write that works there too. Otherwise the task's two are the same. */
  readonly inDirectory?: Actor;
  readonly tries: Tries;
  /** Whether the limits of a request apply. */
  readonly metered: boolean;
  /** The moment that it runs at, if that is not the present. */
  readonly due: number | undefined;
  readonly foresee: Foresight | undefined;
  /** For a read of a snapshot. */
  readonly sql?: Sql;
}

/** Runs an operation whose slow work is no part of the engine. */
export type RunOutside = <T>(
  engine: Engine,
  actor: Actor,
  call: RecordCall,
  renderer: Renderer<RecordResult, T>,
) => Promise<T>;

/** What an engine needs from outside. */
export interface Surroundings {
  readonly runCode: RunOutside;
  readonly runFlow: RunOutside;
  /** Absent where the networks that webhooks may reach are not known. */
  readonly addresses?: AddressGuard;
  /** As in a sandbox, where all tests come from one address: mails are not counted by who asks for them. */
  readonly trustsSenders?: boolean;
  /** Absent where there are no files, and in a command, which leaves their bytes to a server. */
  readonly files?: FileStore;
  /** Whether all of a tenant's files are to stay for now, as those of a sandbox's snapshots must. */
  readonly sparesFiles?: (tenant: string) => boolean;
}

function errandOf({ caller, deadline = Infinity }: Actor): Errand {
  return { tenant: caller.tenant, deadline };
}

/** Runs operations, each in its transaction and at one moment in time. */
export class Engine {
  readonly model: Model;
  readonly database: Database;
  readonly clock: Clock;
  readonly observe: Observer;
  readonly trustsSenders: boolean;
  readonly files: FileStore | undefined;
  readonly sparesFiles: Surroundings["sparesFiles"];
  readonly memory = new Memory();
  readonly #obstacles = new Obstacles(this);
  readonly #exports: Exports;
  readonly #addresses: AddressGuard | undefined;
  readonly #runCode: RunOutside;
  readonly #runFlow: RunOutside;
  readonly #listeners = new Set<(commit: Commit) => void>();
  /** Those that are known to be in the table of tenants. */
  readonly #tenants = new Set<string>();

  constructor(
    model: Model,
    database: Database,
    clock: Clock,
    observe: Observer,
    { runCode, runFlow, addresses, trustsSenders = false, files, sparesFiles }: Surroundings,
  ) {
    this.model = model;
    this.database = database;
    this.clock = clock;
    this.observe = observe;
    this.trustsSenders = trustsSenders;
    this.files = files;
    this.sparesFiles = sparesFiles;
    this.#exports = new Exports(database, model.limits);
    this.#addresses = addresses;
    this.#runCode = runCode;
    this.#runFlow = runFlow;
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
    const asked: Calls[Output] = call;
    if (
      call.operation.realm === "operator" &&
      call.operation.resource === TENANT_RESOURCE &&
      "selection" in asked
    )
      await recordTenants(this, findNamedTenant(asked.selection));
    if (call.operation.flow === true)
      return await this.#runFlow(
        this,
        actor,
        call as RecordCall,
        renderer as Renderer<RecordResult, unknown>,
      );
    if (!call.operation.writes) {
      return await this.read(actor, (work) => answer(work, call, renderer)).catch((error: unknown) =>
        this.execute(actor, shorten(call, error), renderer),
      );
    }
    const sent = asked.output === "record" ? asked : undefined;
    // Slow work comes before the commit opens.
    const checking = sent && this.checkAddresses(sent);
    const violations = checking && (await checking);
    const checked = violations === undefined ? call : { ...call, violations };
    if (sent?.operation.code !== undefined)
      return await this.#runCode(
        this,
        actor,
        checked as RecordCall,
        renderer as Renderer<RecordResult, unknown>,
      );
    return await this.#commit({
      actor,
      task: (work, _, within) =>
        answer(
          work,
          checked,
          renderer,
          sent?.parts && within && (withParts(sent.parts, within) as unknown as Run<O>),
        ),
      tries: tries ?? new Tries(),
      metered: true,
      // A chore may take long, and what it changes is changed now.
      due: asked.output === "firing" && !CHORES.has(asked.timer.resource) ? asked.timer.due : undefined,
      foresee: (sql) => foreseeCall(sql, this.model, actor, asked),
    });
  }

  /** `execute` for every page of a list, from one snapshot. The next page waits until `take` has taken one. */
  async executeToEnd<T>(
    actor: Actor,
    call: Call<"page">,
    renderer: Renderer<PageResult, T>,
    take: (rendered: T) => Promise<void>,
  ): Promise<void> {
    this.checkCaller(actor, call.operation);
    // A snapshot would never come to have them.
    await this.makeSingles(actor.caller.tenant);
    const job = { metered: true, due: this.clock.now(actor.caller.tenant), foresee: undefined };
    await this.#exports.run(actor, call, renderer, take, (own, sql, task) =>
      this.#read({ ...job, actor: own, sql, task, tries: new Tries() }),
    );
  }

  /** Makes the records of which a tenant has exactly one. Other work does when it misses one. */
  async makeSingles(tenant: string): Promise<void> {
    for (const resource of tenant === DIRECTORY ? [] : [...this.model.resources.values()].filter(soleIdOf))
      await this.read(this.system(tenant), ({ records }) => records.get(resource, SOLE_ID));
  }

  /** A call's violations, with its webhook URLs that may not be reached. Nothing if it has no URL. It may wait on DNS. */
  checkAddresses(call: RecordCall): Promise<Violation[]> | undefined {
    return this.#addresses && checkAddresses(this.#addresses, call);
  }

  /** One of the commits of an action in code, under the limits of a request. `task` may run more than once. */
  commit<T>(actor: Actor, task: (work: Work) => Promise<T>, due?: number): Promise<T> {
    return this.#commit({ actor, task, tries: new Tries(), metered: true, due, foresee: undefined });
  }

  /** Likewise, for one commit that works both in the actor's tenant and in the directory. */
  commitAcross<T>(actor: Actor, task: (work: Work, directory: Work) => Promise<T>): Promise<T> {
    // Roles are a tenant's own, except an operator's.
    const roles = isOperator(actor.caller) ? actor.caller.roles : [];
    const inDirectory = { ...actor, caller: { ...actor.caller, tenant: DIRECTORY, roles } };
    return this.#commit({
      actor,
      inDirectory,
      task,
      tries: new Tries(),
      metered: true,
      due: undefined,
      foresee: undefined,
    });
  }

  /** For the runtime's own work that is no operation, such as rendering a delivery. It may run more than once. */
  read<T>(actor: Actor, task: (work: Work) => Promise<T>): Promise<T> {
    return this.#read({ actor, task, tries: new Tries(), metered: true, due: undefined, foresee: undefined });
  }

  /**
   * Likewise, such as seeding: runs `task` in one commit with its events, however much it loads or sends. It must
   * do nothing but its work.
   */
  write<T>(actor: Actor, task: (work: Work) => Promise<T>): Promise<T> {
    return this.#commit({
      actor,
      task,
      tries: new Tries(),
      metered: false,
      due: undefined,
      foresee: undefined,
    });
  }

  #begin(
    sql: Sql,
    { actor, tries }: Job<unknown>,
    now: number,
    meter: WorkMeter,
    overdue?: Overdue,
    outer?: Work,
  ): Work {
    const { model } = this;
    const { caller, version } = actor;
    const variables = { caller, now, version };
    const changes: Change[] = [];
    const totals = new Totals(model, { sql, tenant: caller.tenant, meter }, changes, tries.counted);
    const records = new Records(model, sql, caller.tenant, {
      variables: { caller, now, version, request: { origin: actor.origin ?? "" } },
      overdue,
      meter,
      totals,
      met: outer?.records.met,
      makesSingles: true,
    });
    return {
      model,
      sql,
      observe: this.observe,
      actor,
      tenant: caller.tenant,
      now,
      records,
      meter,
      totals,
      variables,
      guard: new Sight({ model, actor, records, variables }),
      addresses: this.#addresses,
      changes,
      postponed: [],
      letters: [],
      erased: outer?.erased ?? new Map<string, Erased>(),
      descended: new Set(),
      tries,
    };
  }

  #read<T>(job: Job<T>, reserved = 0): Promise<T> {
    const errand = errandOf(job.actor);
    const meter = new WorkMeter(this.model.limits, this.memory, errand, reserved);
    const { sql = this.database.readerFor(errand), due = this.clock.now(errand.tenant) } = job;
    const work = this.#begin(sql, job, due, meter);
    return job.task(work, work).then(
      (result) => {
        meter.close();
        return result;
      },
      async (error: unknown) => {
        meter.close();
        return this.#read(job, await this.#obstacles.clear(error, job));
      },
    );
  }

  #announce(commit: Commit): void {
    if (this.#tenants.size > MOST_REMEMBERED_TENANTS) this.#tenants.clear();
    this.#tenants.add(commit.tenant);
    for (const listener of this.#listeners) listener(commit);
  }

  /** Stores what follows from the work's changes. */
  async #conclude(work: Work): Promise<Commit> {
    const { sql, tenant, now, changes } = work;
    if (isOperator(authorOf(work.actor))) checkLeavesNoWayIn(work);
    const lanes = await publishChanges(work);
    if (work.postponed.length > 0) await restorePostponed(work);
    const lingering = work.postponed.flatMap(({ resource, record, trashing }) =>
      trashing ? [] : { resource, after: record.values },
    );
    if (changes.some(touchesFiles)) await countUses(work, [...changes, ...lingering]);
    await work.totals.follow(work.records);
    if (changes.length > 0 && !this.#tenants.has(tenant) && tenant !== DIRECTORY)
      await addTenant(sql, this.model, tenant, now);
    return { tenant, changes, lanes };
  }

  async #enterDirectory(sql: Sql, job: Job<unknown>, meter: WorkMeter): Promise<Work> {
    await joinScope(sql, DIRECTORY);
    return this.#begin(sql, job, this.clock.now(DIRECTORY), meter);
  }

  #commit<T>(job: Job<T>, reserved = 0): Promise<T> {
    const { actor, inDirectory, task, tries, due } = job;
    const errand = errandOf(actor);
    const { tenant } = errand;
    const meter = new WorkMeter(this.model.limits, this.memory, errand, reserved);
    if (!job.metered) meter.close();
    const attempt = async (sql: Sql): Promise<{ result: T; commits: Commit[]; overdue: Overdue }> => {
      // Under the tenant's lock, so that nothing which was admitted before its deletion is stored after it.
      const status = await readStatus(sql, tenant);
      if (isDeleted(status)) throw new TenantDeleted(tenant);
      const now = due ?? this.clock.now(tenant);
      // A timer gives way only to strictly earlier ones, so that two cannot wait for each other.
      const overdue = new Overdue(due === undefined ? now : due - 1, tries);
      meter.restart();
      const work = this.#begin(sql, job, now, meter, overdue);
      const directory = inDirectory
        ? await this.#enterDirectory(sql, { ...job, actor: inDirectory }, meter)
        : work;
      const commits: Commit[] = [];
      const within: Within = async (own, writes, part) => {
        const inner = this.#begin(
          sql,
          { ...job, actor: own },
          now,
          meter,
          writes ? overdue : undefined,
          work,
        );
        const outcome = await part(inner);
        if (status === "suspended") checkNobodyJoins(inner);
        commits.push(await this.#conclude(inner));
        return outcome;
      };
      const result = await task(work, directory, within);
      if (status === "suspended") checkNobodyJoins(work);
      commits.push(await this.#conclude(work));
      if (directory !== work) commits.push(await this.#conclude(directory));
      for (const one of work.erased.size + directory.erased.size === 0 ? [] : new Set([work, directory]))
        await scrubErased(one, Math.max(one.now, this.clock.now(one.tenant)));
      return { result, commits, overdue };
    };
    const foresee: Foresight = (sql) => [readStatus(sql, tenant), ...(job.foresee?.(sql) ?? [])];
    return this.database.write(attempt, tenant, foresee, actor.deadline, inDirectory !== undefined).then(
      ({ result, commits, overdue }) => {
        meter.close();
        for (const timer of overdue.abandoned) this.observe(reportTimer(timer, "abandoned", timer.error));
        for (const commit of commits) if (commit.changes.length > 0) this.#announce(commit);
        return result;
      },
      async (error: unknown) => {
        meter.close();
        return this.#commit(job, await this.#obstacles.clear(error, job));
      },
    );
  }
}
