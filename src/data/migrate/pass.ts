// Shows the stored tables as the new model will see them, without changing anything.
import { Records } from "../../runtime/engine/records.js";
import { realClock, type Clock } from "../../core/model/clock.js";
import type { Model } from "../../core/model/model.js";
import type { Brood, Tally } from "../../core/model/query.js";
import type { Id, Value, Values } from "../../core/model/value.js";
import type { Cell, Row, Sql } from "../../store/database.js";
import { decoderOf, tableName, TENANT } from "../../store/layout.js";
import { isSealed } from "../../store/vault.js";
import { isConverting, type Changes, type ResourceChange } from "./changes.js";
import { convertRecord, type Converted, type Surroundings } from "./convert.js";
import { scanRows, type Report } from "./rows.js";

/** One tenant's records, before and after. Use both inside `records.resolve`. */
export interface View extends Surroundings {
  readonly tenant: string;
  readonly records: Records;
}

export interface Migrated extends Converted {
  readonly seq: number;
  readonly id: Id;
  readonly old: Values;
}

export class Pass {
  readonly sql: Sql;
  readonly changes: Changes;
  readonly report: Report;
  readonly now: number;
  readonly #stored: Model;
  readonly #clock: Clock;

  constructor(sql: Sql, changes: Changes, report: Report, now: number, clock = realClock) {
    this.#clock = clock;
    this.sql = sql;
    this.changes = changes;
    this.report = report;
    this.now = now;
    const resources = new Map([...changes.schema].map(([name, { resource }]) => [name, resource]));
    this.#stored = { ...changes.model, resources };
  }

  /** On a tenant's own clock, which in a sandbox may be ahead. */
  nowOf(tenant: string): number {
    return this.#clock === realClock ? this.now : this.#clock.now(tenant);
  }

  /** Splits rows that start with their tenant. A view lasts for one batch, so what it loads does not pile up. */
  *byTenant(rows: readonly Row[]): Generator<[View, Row[]]> {
    const groups = new Map<string, Row[]>();
    for (const row of rows) {
      const tenant = row[0] as string;
      if (groups.get(tenant)?.push(row) === undefined) groups.set(tenant, [row]);
    }
    for (const [tenant, group] of groups) yield [this.#viewOf(tenant), group];
  }

  /** Every record of a resource, in batches of one tenant each. */
  async *records(change: ResourceChange, doing: string): AsyncGenerator<[View, Migrated[]]> {
    const { name, id, fields } = change.stored.resource;
    const readers = [...fields.values()].map((field) => ({
      name: field.name,
      decode: isSealed(field)
        ? (cell: Cell): Value => this.sql.vault.open(cell as string)
        : decoderOf(field.type),
    }));
    const numbers = new Map<string, number>();
    const selection = { table: tableName(name), columns: [TENANT, ...fields.keys()] };
    for await (const rows of scanRows(this.sql, selection, `${doing} ${change.resource.name}`, this.report)) {
      for (const [view, group] of this.byTenant(rows)) {
        const migrate = (row: Row): Migrated => {
          const old: Record<string, Value> = {};
          readers.forEach(({ name: field, decode }, index) => {
            const cell = row[index + 1] ?? null;
            if (cell !== null) old[field] = decode === undefined ? cell : decode(cell);
          });
          const { values, problems } = convertRecord(change, old, view);
          return { seq: row.at(-1) as number, id: old[id.field] as Id, old, values, problems };
        };
        yield [view, numbered(change, view.tenant, numbers, await view.records.resolveEach(group, migrate))];
      }
    }
  }

  #viewOf(tenant: string): View {
    const { kept, model } = this.changes;
    const records = new Records(this.#stored, this.sql, tenant);
    const find = (resource: string, id: Id): Values | undefined => {
      const change = kept.get(resource);
      const old = change && records.find(change.stored.resource.name, id);
      return change && old && convertRecord(change, old, view).values;
    };
    const children = ({ resource, by }: Brood, parent: Id): Values[] => {
      const change = kept.get(resource.name);
      const link = change?.fields.find(({ field }) => field.name === by);
      if (link?.fill !== undefined && (link.source === undefined || isConverting(link)))
        throw new Error(`backfill ${resource.name}.${by} in a migration of its own first`);
      if (change === undefined || link?.source === undefined) return [];
      const brood = { resource: change.stored.resource, by: link.source.name, where: true };
      return records.children(brood, parent).map((old) => convertRecord(change, old, view).values);
    };
    // The store cannot count by values that it does not hold yet, so expressions go through the children themselves.
    const tally = (): Tally => ({ count: 0, sum: "0", exact: false });
    const derive = { children, tally, compute: records.compute.bind(records) };
    const migrated = { resources: model.resources, find, derive, variables: { now: this.now } };
    const view: View = { stored: records, migrated, now: this.now, tenant, records };
    return view;
  }
}

/** Gives records their numbers in a new counter field. `last` holds the latest number of each count. */
function numbered(
  change: ResourceChange,
  tenant: string,
  last: Map<string, number>,
  records: Migrated[],
): Migrated[] {
  for (const { field, numbered: isNew } of change.fields) {
    const { name, counter } = field;
    if (isNew !== true || counter === undefined) continue;
    for (const { values } of records) {
      const key = JSON.stringify([tenant, name, counter.per.map((scope) => values[scope])]);
      const number = (last.get(key) ?? counter.start - 1) + 1;
      last.set(key, number);
      Object.assign(values, { [name]: number });
    }
  }
  return records;
}
