import {
  NOT_LOADED,
  type Derivation,
  type Lookup,
  type Sum,
  type Total,
} from "../../core/expression/lookup.js";
import { computeValue } from "../../core/expression/template.js";
import { Expired, TooCostly } from "../../core/model/errors.js";
import { mustGet, type Model } from "../../core/model/model.js";
import {
  allOf,
  not,
  toKey,
  type Brood,
  type Census,
  type Condition,
  type Tally,
} from "../../core/model/query.js";
import { idOf, soleIdOf, type Resource, type StoredRecord } from "../../core/model/resource.js";
import { isTrashed, keptWithParent, mayBeTrashed, untrashed } from "../../core/model/trash.js";
import type { Field, Id, Value, Values } from "../../core/model/value.js";
import { targetsOf } from "../../core/model/walk.js";
import { findChildren, findOverdueChildren, listOverdueTimers, tallyChildren } from "../../store/children.js";
import type { Sql } from "../../store/database.js";
import { findRecord, findRecords, UNMETERED, type Meter, type Source } from "../../store/find.js";
import { listRemovals } from "../../store/timers.js";
import { parseId } from "./call.js";
import { isGone, isRemoved, mayLinger, toGone, type Removals } from "./family.js";
import { Met } from "./met.js";
import { hasTimers, type Overdue } from "./overdue.js";
import type { Totals } from "./totals.js";

export interface Setting {
  /** What computed fields see besides `self`. */
  readonly variables?: Values;
  /** In a write: a record whose timer is overdue stops it, before anything relies on that record. */
  readonly overdue?: Overdue;
  readonly meter?: Meter;
  /** Without it, children are counted afresh each time. */
  readonly totals?: Totals;
  /** To share with other work in the same commit. */
  readonly met?: Met;
  /** Whether a tenant's one record of a resource can be made, should the work find that it is not there yet. */
  readonly makesSingles?: boolean;
}

/** Stops the work until that record is made. */
export class Unmade extends Error {
  readonly resource: Resource;

  constructor(resource: Resource) {
    super(`The tenant has no ${resource.name} yet.`);
    this.resource = resource;
  }
}

/** One question about children, with its answer for each parent that it has been asked of. */
interface Inquiry<T> {
  readonly answers: Map<Id, T>;
  readonly waiting: Set<Id>;
  readonly load: (parents: readonly Id[]) => Promise<void>;
}

const NO_CHILDREN: Tally = { count: 0, sum: "0", exact: true };

/** As many as one query takes. */
export function* inBatches(ids: Iterable<Id>): Generator<Id[]> {
  const all = [...ids];
  for (let start = 0; start < all.length; start += MOST_IDS_PER_QUERY)
    yield all.slice(start, start + MOST_IDS_PER_QUERY);
}

const MOST_IDS_PER_QUERY = 200;

/** One tenant's records as one piece of work sees them: each is loaded once, and its own writes show at once. */
export class Records implements Lookup, Derivation {
  readonly derive: Derivation = this;
  readonly variables: Values | undefined;
  readonly resources: Model["resources"];
  readonly overdue: Overdue | undefined;
  /** Every personal record that it has loaded or written. */
  readonly met: Met;
  #traced: Met | undefined;
  readonly #source: Source;
  readonly #totals: Totals | undefined;
  readonly #makesSingles: boolean;
  /** By resource and id. `null` marks an id that is known to have no record. */
  readonly #known = new Map<string, Map<string, StoredRecord | null>>();
  #wanted: Map<string, Set<Id>> | undefined;
  #inquiries: Map<string, Inquiry<unknown>> | undefined;

  /** Set where the work removes the rows of deleted records, whose effects still find each other. */
  isRemoving = false;
  /** Set where the work is about the trash. A record there then has the children that will come back with it. */
  seesTrash = false;
  #removals: Removals | undefined;
  #wantsRemovals = false;
  #loadingRemovals: Promise<void> | undefined;

  constructor(
    model: Model,
    sql: Sql,
    tenant: string,
    { variables, overdue, meter = UNMETERED, totals, met = new Met(), makesSingles = false }: Setting = {},
  ) {
    this.resources = model.resources;
    this.#source = { sql, tenant, meter };
    this.#totals = totals;
    this.#makesSingles = makesSingles;
    this.variables = variables;
    this.overdue = overdue;
    this.met = met;
  }

  find(resource: string, id: Id): Values | undefined {
    const known = this.#recall(resource, id);
    this.#traced?.add(this.resources.get(resource), id);
    if (known !== undefined) return known?.values;
    this.#wanted ??= new Map();
    this.#wanted.set(resource, (this.#wanted.get(resource) ?? new Set<Id>()).add(id));
    throw NOT_LOADED;
  }

  /** The same, but nothing for a deleted record that still has a row. */
  findPresent(resource: string, id: Id): Values | undefined {
    const values = this.find(resource, id);
    return values && !isGone(this, mustGet(this.resources, resource), values) ? values : undefined;
  }

  /** Whether these values are the row of a deleted record, and no copy from an event. Run it in `resolve`. */
  isLeftOver(resource: Resource, values: Values): boolean {
    return isGone(this, resource, values) && this.find(resource.name, idOf(resource, values)) === values;
  }

  /** Whether effects take this record to be missing, although it has a row. Run it in `resolve`. */
  isOutOfReach(resource: Resource, values: Values): boolean {
    if (!this.isRemoving) return isGone(this, resource, values);
    return isTrashed(resource, values) && !this.isBeingRemoved(resource, idOf(resource, values));
  }

  removals(): Removals {
    if (this.#removals !== undefined) return this.#removals;
    this.#wantsRemovals = true;
    this.#wanted ??= new Map();
    throw NOT_LOADED;
  }

  /** Loads what `removals` gives. A read can do so beside its first statement. */
  loadRemovals(): Promise<void> {
    return (this.#loadingRemovals ??= this.#readRemovals());
  }

  async #readRemovals(): Promise<void> {
    const removals = new Map<string, Id[]>();
    for (const [name, id] of await listRemovals(this.#source.sql, this.#source.tenant)) {
      const resource = this.resources.get(name);
      if (resource !== undefined) removals.set(name, [...(removals.get(name) ?? []), parseId(resource, id)]);
    }
    this.#removals = removals;
  }

  /** Whether the work knows that this record has been deleted, although it has a row. */
  isBeingRemoved({ name }: Resource, id: Id): boolean {
    return this.#removals?.get(name)?.includes(id) === true;
  }

  noteRemoval({ name }: Resource, id: Id): void {
    const earlier = this.removals();
    this.#removals = new Map(earlier).set(name, [...(earlier.get(name) ?? []), id]);
  }

  /** Leaves out deleted children, unless their parent waits to be removed with them. */
  #present<T extends Brood>(brood: T, parent: Id): T {
    const { resources } = this;
    const { resource, by, where } = brood;
    const gone = mayLinger(resources, resource) && toGone(resources, this.removals(), resource);
    if (gone === false && !mayBeTrashed(resource)) return brood;
    const owner = mustGet(resources, targetsOf(mustGet(resource.fields, by).type).join());
    const values = gone !== false || this.seesTrash ? this.find(owner.name, parent) : undefined;
    const waits = values !== undefined && isRemoved(this, owner, values);
    const kept = this.seesTrash && isTrashed(owner, values) ? keptWithParent(resource) : untrashed(resource);
    return { ...brood, where: allOf([where, kept, waits || not(gone)]) };
  }

  children(all: Brood, parent: Id): readonly Values[] {
    const brood = this.#present(all, parent);
    const children = this.#ask<Values[]>(brood, parent, async (parents, answers) => {
      const { resource } = brood;
      const isKnown = ({ values }: StoredRecord): boolean =>
        this.#recall(resource.name, idOf(resource, values)) !== undefined;
      const records = await this.#source.meter.reload(
        () => findChildren(this.#source, brood, parents),
        (found) => found.filter(isKnown).length / Math.max(1, found.length),
      );
      await this.#take(brood.resource, records);
      for (const id of parents) answers.set(id, []);
      for (const { values } of records) answers.get(values[brood.by] as Id)?.push(values);
    });
    for (const child of this.#traced ? children : [])
      this.#traced?.add(brood.resource, idOf(brood.resource, child));
    return children;
  }

  total(total: Total, all: Brood, parent: Id): Sum | undefined {
    const brood = this.#present(all, parent);
    const totals = this.#totals;
    if (totals?.keeps(total, brood.where) !== true) return undefined;
    const question = { ...brood, total: total.key };
    const sum = this.#ask<Sum | null>(question, parent, async (parents, answers) => {
      const sums = await totals.find(total, brood.where, parents, this);
      await this.#meetOverdue(brood, [...sums.keys()]);
      for (const id of parents) answers.set(id, sums.get(id) ?? null);
    });
    return sum ?? undefined;
  }

  async #meetOverdue(brood: Brood, parents: readonly Id[]): Promise<void> {
    const { overdue } = this;
    const { sql, tenant } = this.#source;
    if (overdue === undefined || parents.length === 0 || !hasTimers(brood.resource)) return;
    const timers = await listOverdueTimers(sql, tenant, brood, parents, overdue.by, !overdue.tries.exhausted);
    overdue.foresee(timers);
    for (const { record } of timers) await this.get(brood.resource, parseId(brood.resource, record));
  }

  tally(all: Census, parent: Id): Tally {
    const census = this.#present(all, parent);
    return this.#ask<Tally>(census, parent, async (parents, answers) => {
      if (this.overdue !== undefined && hasTimers(census.resource)) {
        const { by, tries } = this.overdue;
        for (const id of await findOverdueChildren(
          this.#source.sql,
          this.#source.tenant,
          census,
          parents,
          by,
          !tries.exhausted,
        ))
          await this.get(census.resource, id);
      }
      const tallies = await tallyChildren(this.#source.sql, this.#source.tenant, census, parents);
      for (const id of parents) answers.set(id, tallies.get(id) ?? NO_CHILDREN);
    });
  }

  compute({ computed, type }: Field, record: Values, lookup: Lookup): Value | undefined {
    return computed && computeValue(computed, type, { ...lookup.variables, self: record }, lookup);
  }

  #ask<T>(
    question: Brood,
    parent: Id,
    load: (parents: readonly Id[], answers: Map<Id, T>) => Promise<void>,
  ): T {
    const key = toKey(question);
    let inquiry = (this.#inquiries ??= new Map()).get(key) as Inquiry<T> | undefined;
    if (inquiry === undefined) {
      const answers = new Map<Id, T>();
      inquiry = { answers, waiting: new Set(), load: (parents): Promise<void> => load(parents, answers) };
      this.#inquiries.set(key, inquiry);
    }
    const answer = inquiry.answers.get(parent);
    if (answer !== undefined) return answer;
    inquiry.waiting.add(parent);
    this.#wanted ??= new Map();
    throw NOT_LOADED;
  }

  #recall(resource: string, id: Id): StoredRecord | null | undefined {
    return this.#known.get(resource)?.get(String(id));
  }

  #keep(resource: string, id: Id, record: StoredRecord | undefined): StoredRecord | undefined {
    let known = this.#known.get(resource);
    if (known === undefined) this.#known.set(resource, (known = new Map()));
    known.set(String(id), record ?? null);
    this.met.add(this.resources.get(resource), id);
    return record;
  }

  #miss(resource: Resource, id: Id): undefined {
    if (this.#makesSingles && id === soleIdOf(resource)) throw new Unmade(resource);
    return void this.#keep(resource.name, id, undefined);
  }

  #admit(resource: Resource, record: StoredRecord): Promise<void> | undefined {
    return this.overdue?.check(this.#source.sql, this.#source.tenant, resource, record);
  }

  async #take(resource: Resource, records: readonly StoredRecord[]): Promise<void> {
    for (const record of records) {
      const id = idOf(resource, record.values);
      if (this.#recall(resource.name, id) === undefined) await this.#admit(resource, record);
      this.#keep(resource.name, id, record);
    }
  }

  async get(resource: Resource, id: Id): Promise<StoredRecord | undefined> {
    const known = this.#recall(resource.name, id);
    if (known !== undefined) return known ?? undefined;
    const by = hasTimers(resource) ? this.overdue?.by : undefined;
    const found = await findRecord(this.#source, resource, id, by !== undefined);
    if (found === undefined) return this.#miss(resource, id);
    if (found.quietUntil <= (by ?? 0)) await this.#admit(resource, found.record);
    return this.#keep(resource.name, id, found.record);
  }

  /** The same, without a look at its timers. */
  async getAsStored(resource: Resource, id: Id): Promise<StoredRecord | undefined> {
    const known = this.#recall(resource.name, id);
    if (known !== undefined) return known ?? undefined;
    return this.#keep(resource.name, id, (await findRecord(this.#source, resource, id))?.record);
  }

  /** The records that match, in no particular order. */
  async where(resource: Resource, condition: Condition, limit?: number): Promise<StoredRecord[]> {
    const records = await findRecords(this.#source, resource, condition, limit);
    await this.#take(resource, records);
    return records;
  }

  /** Takes records that were loaded elsewhere, without a look at their timers. */
  adopt(resource: Resource, records: readonly StoredRecord[]): void {
    for (const record of records) this.#keep(resource.name, idOf(resource, record.values), record);
  }

  /** Notes a record's latest state, or that it is gone. */
  note(resource: Resource, id: Id, record: StoredRecord | undefined): void {
    this.#keep(resource.name, id, record);
    this.#inquiries = undefined;
  }

  /** Runs a computation that may follow refs, again and again until all that it needs is loaded. */
  async resolve<T>(compute: () => T): Promise<T> {
    for (;;) {
      const result = this.#attempt(compute, undefined);
      if (this.#wanted === undefined) return result as T;
      await this.#loadWanted();
    }
  }

  /** Notes in `met` the personal records that `compute` reads. */
  trace<T>(met: Met, compute: () => T): T {
    this.#traced = met;
    try {
      return compute();
    } finally {
      this.#traced = undefined;
    }
  }

  /** Maps `items`, in `resolve`, so that what they all need is loaded together. */
  each<Item, T>(items: readonly Item[], compute: (item: Item) => T): T[] {
    const results = items.map((item) => {
      this.#source.meter.checkTime();
      return this.#attempt(compute, item) as T;
    });
    if (this.#wanted !== undefined) throw NOT_LOADED;
    return results;
  }

  resolveEach<Item, T>(items: readonly Item[], compute: (item: Item) => T): Promise<T[]> {
    return this.resolve(() => this.each(items, compute));
  }

  // CEL swallows some errors, so what was noted as wanted decides, not what was thrown.
  #attempt<Item, T>(compute: (item: Item) => T, item: Item): T | undefined {
    try {
      return compute(item);
    } catch (error) {
      // More records would not help.
      if (error instanceof TooCostly || error instanceof Expired) this.#wanted = undefined;
      if (this.#wanted === undefined) throw error;
      return undefined;
    }
  }

  async #loadWanted(): Promise<void> {
    const wanted = this.#wanted ?? [];
    this.#wanted = undefined;
    await this.#source.meter.breathe();
    if (this.#wantsRemovals) await this.loadRemovals();
    for (const [name, ids] of wanted) {
      const resource = mustGet(this.resources, name);
      for (const values of inBatches(ids))
        await this.where(resource, { op: "in", field: resource.id.field, values });
      for (const id of ids) if (this.#recall(name, id) === undefined) this.#miss(resource, id);
    }
    for (const { waiting, load } of this.#inquiries?.values() ?? []) {
      for (const parents of inBatches(waiting)) await load(parents);
      waiting.clear();
    }
  }
}
