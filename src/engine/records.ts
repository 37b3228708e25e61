import { NOT_LOADED, type Lookup } from "../expression/lookup.js";
import { mustGet, type Model } from "../model/model.js";
import type { Condition } from "../model/query.js";
import { idOf, type Resource, type StoredRecord } from "../model/resource.js";
import type { Id, Values } from "../model/value.js";
import type { Sql } from "../store/database.js";
import { findRecord, findRecords } from "../store/records.js";

/** Runs for each record before anything may rely on it. */
export type Admission = (resource: Resource, record: StoredRecord) => Promise<void> | undefined;

const MOST_IDS_PER_QUERY = 200;

/** One tenant's records as one piece of work sees them: each is loaded once, and its own writes show at once. */
export class Records implements Lookup {
  readonly resources: Model["resources"];
  readonly #sql: Sql;
  readonly #tenant: string;
  readonly #admit: Admission | undefined;
  /** `null` marks an id that is known to have no record. */
  readonly #known = new Map<string, StoredRecord | null>();
  #wanted: Map<string, Set<Id>> | undefined;

  constructor(model: Model, sql: Sql, tenant: string, admit?: Admission) {
    this.resources = model.resources;
    this.#sql = sql;
    this.#tenant = tenant;
    this.#admit = admit;
  }

  find(resource: string, id: Id): Values | undefined {
    const known = this.#known.get(`${resource} ${id}`);
    if (known !== undefined) return known?.values;
    this.#wanted ??= new Map();
    this.#wanted.set(resource, (this.#wanted.get(resource) ?? new Set<Id>()).add(id));
    throw NOT_LOADED;
  }

  async get(resource: Resource, id: Id): Promise<StoredRecord | undefined> {
    const known = this.#known.get(`${resource.name} ${id}`);
    if (known !== undefined) return known ?? undefined;
    const record = await findRecord(this.#sql, resource, this.#tenant, id);
    if (record !== undefined && this.#admit !== undefined) await this.#admit(resource, record);
    this.note(resource, id, record);
    return record;
  }

  /** The records that match, in no particular order. */
  async where(resource: Resource, condition: Condition, limit?: number): Promise<StoredRecord[]> {
    const records = await findRecords(this.#sql, resource, this.#tenant, condition, limit);
    for (const record of records) {
      const id = idOf(resource, record.values);
      if (!this.#known.has(`${resource.name} ${id}`)) await this.#admit?.(resource, record);
      this.note(resource, id, record);
    }
    return records;
  }

  /** Notes a record's latest state, or that it is gone. */
  note(resource: Resource, id: Id, record: StoredRecord | undefined): void {
    this.#known.set(`${resource.name} ${id}`, record ?? null);
  }

  /** Runs a computation that may follow refs, again and again until all that it needs is loaded. */
  async resolve<T>(compute: () => T): Promise<T> {
    for (;;) {
      const outcome = this.#attempt(compute);
      if (outcome !== undefined) return outcome.result;
      await this.#loadWanted();
    }
  }

  /** The same for many items at once, so that what they need is loaded together. */
  async resolveEach<Item, T>(items: readonly Item[], compute: (item: Item) => T): Promise<T[]> {
    for (;;) {
      const outcomes = items.map((item) => this.#attempt(() => compute(item)));
      if (this.#wanted === undefined) return outcomes.map((outcome) => outcome?.result as T);
      await this.#loadWanted();
    }
  }

  // CEL swallows some errors, so what was noted as wanted decides, not what was thrown.
  #attempt<T>(compute: () => T): { result: T } | undefined {
    try {
      const result = compute();
      return this.#wanted === undefined ? { result } : undefined;
    } catch (error) {
      if (this.#wanted === undefined) throw error;
      return undefined;
    }
  }

  async #loadWanted(): Promise<void> {
    const wanted = this.#wanted ?? [];
    this.#wanted = undefined;
    for (const [name, ids] of wanted) {
      const resource = mustGet(this.resources, name);
      const all = [...ids];
      for (let start = 0; start < all.length; start += MOST_IDS_PER_QUERY) {
        const values = all.slice(start, start + MOST_IDS_PER_QUERY);
        await this.where(resource, { op: "in", field: resource.id.field, values });
      }
      for (const id of all) if (!this.#known.has(`${name} ${id}`)) this.note(resource, id, undefined);
    }
  }
}
