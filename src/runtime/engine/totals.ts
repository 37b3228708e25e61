// Keeps the counts and sums of parents with many children running, so that they cost no more than those of a few.
import type { Lookup, Sum, Total } from "../../core/expression/lookup.js";
import { NO_SUM, totalsOf } from "../../core/expression/total.js";
import { isSame } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import { allOf, not, type Condition, type Family } from "../../core/model/query.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import { isTrashed, untrashed } from "../../core/model/trash.js";
import type { Id, Values } from "../../core/model/value.js";
import { listWithMore } from "../../store/children.js";
import { findPage, findRecords, type Source } from "../../store/find.js";
import {
  deleteTally,
  endTallies,
  findTallies,
  listTalliedRefs,
  putTally,
  startTallies,
  type Tally,
} from "../../store/tallies.js";
import type { Change } from "./change.js";

/** Up to so many children are counted afresh each time. */
const FEW = 200;
/** How many are added in one commit while a tally is made, and their bytes. */
const STEP = { records: 500, bytes: 1024 * 1024 } as const;

/** Stops work that needs the totals of parents whose children have yet to be counted. */
export class Uncounted extends Error {
  readonly family: Family;
  readonly parents: readonly Id[];

  constructor(family: Family, parents: readonly Id[]) {
    super("Children have yet to be counted.");
    this.family = family;
    this.parents = parents;
  }
}

/** One in the trash has a row, and adds to no sum. */
function addChild(total: Total, sum: Sum, child: Values, sign: 1 | -1, lookup: Lookup): Sum {
  return isTrashed(total.resource, child) ? sum : total.add(sum, child, sign, lookup);
}

function withChild(
  tally: Tally,
  totals: readonly Total[],
  child: Values,
  sign: 1 | -1,
  lookup: Lookup,
): Tally {
  const sums = totals.map((total) => [
    total.key,
    addChild(total, tally.sums[total.key] ?? NO_SUM, child, sign, lookup),
  ]);
  return { ...tally, children: tally.children + sign, sums: Object.fromEntries(sums) as Tally["sums"] };
}

interface Counting extends Source {
  readonly model: Model;
  readonly records: Lookup;
  readonly observe: Observer;
}

/** Counts some more of a parent's children, in a commit of its own. Tells how far that has got. */
export async function countOn(
  work: Counting,
  family: Family,
  parent: Id,
): Promise<"begun" | "further" | "done"> {
  const { model, sql, tenant, records: lookup } = work;
  const { resource, by } = family;
  const totals = totalsOf(model, resource, by);
  const stored = (await findTallies(sql, tenant, family, [parent])).get(String(parent));
  const known = totals.every(({ key }) => stored?.sums[key] !== undefined) ? stored : undefined;
  if (known !== undefined && known.upTo === undefined) return "done";
  const order = { field: resource.createdField, descending: false };
  const query = {
    where: { op: "eq", field: by, value: parent },
    order,
    after: known?.upTo,
    limit: STEP.records,
  } as const;
  const { records, hasMore } = await findPage(work, resource, query, STEP.bytes);
  const start = known ?? { children: 0, sums: {} };
  const tally = records.reduce<Tally>(
    (sofar, { values }) => withChild(sofar, totals, values, 1, lookup),
    start,
  );
  const last = hasMore ? records.at(-1) : undefined;
  const upTo = last && { value: last.values[order.field] as number, seq: last.seq };
  if (known === undefined) await startTallies(sql, tenant, family);
  if (tally.children > 0) await putTally(sql, tenant, family, parent, { ...tally, upTo });
  else await deleteTally(sql, tenant, family, parent);
  return upTo === undefined ? "done" : known === undefined ? "begun" : "further";
}

/** Whether a child is among those that a tally has got to. Nothing if that cannot be told. */
function isCounted({ upTo }: Tally, { resource, seq = 0 }: Moved, values: Values): boolean | undefined {
  if (upTo === undefined) return true;
  const created = values[resource.createdField] as number;
  if (created !== upTo.value) return created < upTo.value;
  return seq === 0 ? undefined : seq <= upTo.seq;
}

/** Whether a condition has the same answer for all children of one parent. */
function isOfParent(where: Condition, by: string): boolean {
  if (typeof where === "boolean") return true;
  if ("of" in where) return where.of.every((part) => isOfParent(part, by));
  if (where.op === "not") return isOfParent(where.condition, by);
  return where.op === "related" ? where.own === by : "field" in where && where.field === by;
}

/** Splits a condition into the children that it leaves out by id, as it does deleted ones, and the rest, without what no sum holds. */
function splitOff(
  where: Condition,
  resource: Resource,
): { readonly ids: readonly Id[]; readonly rest: Condition } {
  if (typeof where === "boolean") return { ids: [], rest: where };
  if (where === untrashed(resource)) return { ids: [], rest: true };
  const inner = where.op === "not" ? where.condition : undefined;
  if (typeof inner === "object" && inner.op === "in" && inner.field === resource.id.field)
    return { ids: inner.values as Id[], rest: true };
  const all =
    where.op === "and" ? where.of : typeof inner === "object" && inner.op === "or" && inner.of.map(not);
  if (all === false) return { ids: [], rest: where };
  const parts = all.map((part) => splitOff(part, resource));
  return { ids: [...new Set(parts.flatMap(({ ids }) => ids))], rest: allOf(parts.map(({ rest }) => rest)) };
}

type Moved = Pick<Change, "resource" | "before" | "after" | "seq">;

/** The totals as one piece of work sees them. */
export class Totals {
  readonly #model: Model;
  readonly #source: Source;
  readonly #changes: readonly Change[];
  /** The parents that the work has had counted already. If one still has no tally, it goes without. */
  readonly #counted: ReadonlySet<string> | undefined;
  #followed = 0;
  /** The tallies that it has brought up to date, which need not be read again. */
  #stored: Map<string, Tally | undefined> | undefined;
  #unannounced: Moved[] | undefined;

  constructor(
    model: Model,
    source: Source,
    changes: readonly Change[],
    counted: ReadonlySet<string> | undefined,
  ) {
    this.#model = model;
    this.#source = source;
    this.#changes = changes;
    this.#counted = counted;
  }

  /** Whether `find` can answer this, of the children that `where` lets through. */
  keeps({ key, resource, by }: Total, where: Condition): boolean {
    const { rest } = splitOff(where, resource);
    return totalsOf(this.#model, resource, by).some((total) => total.key === key) && isOfParent(rest, by);
  }

  /** The sums of those parents that have many children. It throws `Uncounted` if one of them has none yet. */
  async find(total: Total, where: Condition, parents: readonly Id[], lookup: Lookup): Promise<Map<Id, Sum>> {
    const { sql, tenant } = this.#source;
    await this.follow(lookup);
    const [only] = parents;
    const own = parents.length === 1 ? this.#stored?.get(countKeyOf(total, only as Id)) : undefined;
    const isAtHand = own?.sums[total.key] !== undefined && own.upTo === undefined;
    // Another commit, which would count them, could not see those that this work has added.
    const [tallies, large] = isAtHand
      ? [new Map([[String(only), own]]), []]
      : await Promise.all([
          findTallies(sql, tenant, total, parents),
          listWithMore(sql, tenant, total, parents, FEW + this.#changes.length),
        ]);
    const sums = new Map<Id, Sum>();
    const { ids, rest } = splitOff(where, total.resource);
    for (const parent of parents) {
      const tally = tallies.get(String(parent));
      const sum = tally?.upTo === undefined ? tally?.sums[total.key] : undefined;
      if (sum === undefined) continue;
      const isShown = await this.#letsThrough(total, rest, parent);
      sums.set(parent, isShown ? await this.#without(total, sum, parent, ids, lookup) : NO_SUM);
    }
    const missing = large.filter(
      (parent) => !sums.has(parent) && this.#counted?.has(countKeyOf(total, parent)) !== true,
    );
    if (missing.length > 0) throw new Uncounted(total, missing);
    return sums;
  }

  async #without(total: Total, sum: Sum, parent: Id, ids: readonly Id[], lookup: Lookup): Promise<Sum> {
    if (ids.length === 0) return sum;
    const { resource, by } = total;
    const where = allOf([
      { op: "in", field: resource.id.field, values: ids },
      { op: "eq", field: by, value: parent },
    ]);
    const children = await findRecords(this.#source, resource, where);
    return children.reduce((sofar, { values }) => addChild(total, sofar, values, -1, lookup), sum);
  }

  async #letsThrough({ resource, by }: Family, where: Condition, parent: Id): Promise<boolean> {
    if (where === true) return true;
    const [one] = await findRecords(this.#source, resource, { op: "eq", field: by, value: parent }, 1);
    const isIt =
      one !== undefined &&
      ({ op: "eq", field: resource.id.field, value: idOf(resource, one.values) } as const);
    return (await findRecords(this.#source, resource, allOf([isIt, where]), 1)).length > 0;
  }

  /** For a row that comes or goes without being one of the work's changes. */
  note(moved: Moved): void {
    (this.#unannounced ??= []).push(moved);
  }

  /** Brings the stored tallies up to the changes so far. */
  async follow(lookup: Lookup): Promise<void> {
    const { sql, tenant } = this.#source;
    const moves: Moved[] = this.#changes.slice(this.#followed);
    this.#followed = this.#changes.length;
    if (this.#unannounced !== undefined) moves.push(...this.#unannounced.splice(0));
    for (const resource of new Set(moves.map((move) => move.resource))) {
      // The database is asked, as a node with another spec may keep totals that this one has not heard of.
      for (const by of resource.builtIn ? [] : await listTalliedRefs(sql, tenant, resource)) {
        if (totalsOf(this.#model, resource, by).length === 0) await endTallies(sql, tenant, { resource, by });
        else await this.#followFamily({ resource, by }, moves, lookup);
      }
    }
  }

  async #followFamily(family: Family, all: readonly Moved[], lookup: Lookup): Promise<void> {
    const { sql, tenant, meter } = this.#source;
    const { resource, by } = family;
    const moves = all.filter((move) => move.resource === resource);
    const parents = new Set(
      moves.flatMap(({ before, after }) => [before?.[by] ?? [], after?.[by] ?? []].flat() as Id[]),
    );
    const stored = await findTallies(sql, tenant, family, [...parents]);
    const tallies = new Map<string, Tally | undefined>(stored);
    const known = totalsOf(this.#model, resource, by);
    for (const move of moves) {
      for (const [child, sign] of [
        [move.before, -1],
        [move.after, 1],
      ] as const) {
        const parent = child?.[by] as Id | undefined;
        const tally = parent === undefined ? undefined : tallies.get(String(parent));
        if (child === undefined || tally === undefined) continue;
        const totals = known.filter(({ key }) => key in tally.sums);
        const counted = totals.length === 0 ? undefined : isCounted(tally, move, child);
        if (counted !== false)
          tallies.set(String(parent), counted && withChild(tally, totals, child, sign, lookup));
      }
      await meter.breathe();
    }
    for (const [parent, tally] of tallies) {
      (this.#stored ??= new Map()).set(countKeyOf(family, parent), tally?.children === 0 ? undefined : tally);
      if (tally === undefined || tally.children === 0) await deleteTally(sql, tenant, family, parent);
      else if (!isSame(tally, stored.get(parent))) await putTally(sql, tenant, family, parent, tally);
    }
  }
}

export function countKeyOf({ resource, by }: Family, parent: Id): string {
  return `${resource.name} ${by} ${parent}`;
}
