// The built-in records of accounts, as the runtime reads and changes them itself. No rule applies.
import { mustGet } from "../../core/model/model.js";
import type { Condition } from "../../core/model/query.js";
import { bareOperation, creationOf } from "../../core/model/operations.js";
import type { Operation, StoredRecord } from "../../core/model/resource.js";
import type { Value, Values } from "../../core/model/value.js";
import { draftRecord } from "./assign.js";
import { removeRecord, saveRecord } from "./save.js";
import type { Work } from "./work.js";

/** One resource's. A change is that of the `operation` given, and emits its events. */
export class Book {
  readonly #work: Work;
  readonly #name: string;

  constructor(work: Work, name: string) {
    this.#work = work;
    this.#name = name;
  }

  async get(id: Value | undefined): Promise<Values | undefined> {
    return id === undefined ? undefined : (await this.#load({ id }))?.values;
  }

  async where(condition: Condition): Promise<Values[]> {
    const { records, model } = this.#work;
    return (await records.where(mustGet(model.resources, this.#name), condition)).map(({ values }) => values);
  }

  having(field: string, value: Value | undefined): Promise<Values[]> {
    return value === undefined ? Promise.resolve([]) : this.where({ op: "eq", field, value });
  }

  async add(given: Values, operation?: Operation): Promise<Values> {
    const work = this.#work;
    const resource = mustGet(work.model.resources, this.#name);
    const values = await draftRecord(work, resource, given, work.variables);
    return (await saveRecord(work, resource, operation ?? creationOf(resource), undefined, values)).values;
  }

  /** A key without a value unsets. An action is news even if it changes nothing. */
  async change(
    record: Values,
    changes: Values,
    operation = bareOperation(this.#name, "update"),
  ): Promise<Values> {
    const work = this.#work;
    const stored = await this.#load(record);
    if (stored === undefined) throw new Error(`This ${this.#name} is gone.`);
    const values = { ...stored.values, ...changes };
    return (await saveRecord(work, mustGet(work.model.resources, this.#name), operation, stored, values))
      .values;
  }

  async drop(records: readonly Values[], operation = bareOperation(this.#name, "delete")): Promise<void> {
    const work = this.#work;
    for (const record of records) {
      const stored = await this.#load(record);
      if (stored !== undefined)
        await removeRecord(work, mustGet(work.model.resources, this.#name), operation, stored);
    }
  }

  #load({ id }: Values): Promise<StoredRecord | undefined> {
    return this.#work.records.get(mustGet(this.#work.model.resources, this.#name), id as string);
  }
}
