// Tells the operator of slow lists, and of the index that would help.
import { LRUCache } from "lru-cache";
import { Expired } from "../../core/model/errors.js";
import { mustGet } from "../../core/model/model.js";
import type { Observer } from "../../core/model/observation.js";
import { once } from "../../core/model/once.js";
import type { Condition, Order } from "../../core/model/query.js";
import { WIDEST_INDEX, type Resource } from "../../core/model/resource.js";
import { isSecret } from "../../core/model/value.js";
import { isNested } from "../../core/values/types/table.js";
import type { Dialect } from "../database.js";
import { hasFewValues, tableOf, type Column } from "../layout.js";
import { listTests, readClue, type Clue } from "./clues.js";

export interface Watched {
  readonly dialect: Dialect;
  readonly resource: Resource;
  readonly tenant: string;
  readonly where: Condition;
  /** Absent for a total. */
  readonly order?: Order;
  readonly skips?: boolean;
}

const SLOW_MS = 250;
const QUIET_MS = 60_000;
const LONGEST_SHAPE = 1000;

/** When each shape was last announced. Clients choose the mix of filters. */
const announcedOf = once<Resource, LRUCache<string, number>>(
  () => new LRUCache<string, number>({ max: 500 }),
);

/** A condition without its values, or their number. */
function shapeOf(condition: Condition): string {
  if (typeof condition === "boolean") return String(condition);
  if ("of" in condition) {
    const parts = [...new Set(condition.of.map(shapeOf))].toSorted();
    return parts.length === 1 ? parts.join("") : `(${parts.join(` ${condition.op} `)})`;
  }
  if (condition.op === "not") return `not ${shapeOf(condition.condition)}`;
  if (condition.op === "compare") return `${condition.left.field} ${condition.is} ${condition.right.field}`;
  if (condition.op === "under") return `under [${shapeOf(condition.where)}]`;
  if (condition.op === "search") return "search";
  if (condition.op === "related")
    return `${condition.own} to ${condition.resource.name} [${shapeOf(condition.where)}]`;
  return `${condition.field} ${condition.op}`;
}

/** The columns that are asked for a value, then the one to sort by or, failing that, one with a range. */
function listWanted({ resource, order }: Watched, clues: readonly Clue[]): Column[] {
  const table = tableOf(resource);
  const isKey = ({ kind, column }: Clue): boolean =>
    kind !== "range" &&
    kind !== "words" &&
    !isNested(column.field.type) &&
    !isSecret(column.field) &&
    column.field.role !== "id";
  const isSeveral = (clue: Clue): boolean =>
    clue.kind === "related" || (clue.kind === "values" && clue.cells.length > 1);
  const rank = ({ column }: Clue): number => Number(hasFewValues(column.field));
  const keys = clues.filter(isKey).toSorted((a, b) => rank(a) - rank(b));
  const usable = [...keys.filter((clue) => !isSeveral(clue)), ...keys.filter(isSeveral).slice(0, 1)];
  const sorted = order && mustGet(table.compared, order.field);
  const ranged = clues
    .filter((clue) => clue.kind === "range" && clue.limits.length > 0)
    .map(({ column }) => column);
  const first = [...new Set(usable.map(({ column }) => column))]
    .filter((column) => column !== sorted)
    .slice(0, WIDEST_INDEX - 1);
  // Once an index has the order, what is left to try is one that has the range.
  const lasts = [...(sorted ? [sorted] : []), ...ranged].filter((column) => !first.includes(column));
  const last = lasts.find((column) => !isIndexed(resource, first, column)) ?? lasts[0];
  return last === undefined ? first : [...first, last];
}

/** Whether an index starts with `keys`, in any order, and goes on with `last`. */
function isIndexed(resource: Resource, keys: readonly Column[], last: Column | undefined): boolean {
  const { indexes, ruleIndexes } = tableOf(resource);
  return [...indexes, ...ruleIndexes].some(
    ({ columns }) =>
      keys.every(({ name }) => columns.slice(0, keys.length).includes(name)) &&
      (last === undefined || columns[keys.length] === last.name),
  );
}

function advise(watched: Watched): { index?: string[]; advice: string } {
  const { dialect, resource, where, order, skips } = watched;
  if (resource.builtIn === true || resource.historyOf !== undefined)
    return { advice: "No index can be declared for a built-in resource or a history." };
  if (order?.relevance !== undefined)
    return { advice: "No further index would help: an order by relevance reads every match." };
  const table = tableOf(resource);
  const tests = listTests(where) ?? [];
  const clues = tests.flatMap((test) => readClue(dialect, table, test) ?? []);
  const wanted = listWanted(watched, clues);
  if (!isIndexed(resource, wanted.slice(0, -1), wanted.at(-1))) {
    const index = wanted.map(({ field }) => field.name);
    const entry = index.map((name) => (/^[A-Za-z_]\w*$/.test(name) ? name : JSON.stringify(name))).join(", ");
    return { index, advice: `Add [${entry}] to resources.${resource.name}.indexes.` };
  }
  const bare = tests.filter((test) => !clues.some((clue) => clue.test === test));
  const array = bare.find((test) => test.op === "has");
  if (array?.op === "has")
    return { advice: `Give resources.${resource.name}.fields.${array.field} "filter: true".` };
  const reasons: [boolean, string][] = [
    [bare.length > 0, `no single one serves ${shapeOf({ op: "and", of: bare }).slice(0, LONGEST_SHAPE)}`],
    [skips === true, "an offset reads all that it skips, and a cursor does not"],
    [order === undefined, "a total or a report reads every match"],
    [
      clues.some(({ kind }) => kind === "related"),
      "it goes through other records, and a copy of their field in this one would be quicker",
    ],
    [
      clues.some(({ column }) => !wanted.includes(column)),
      "no single one serves all of these filters in this order",
    ],
  ];
  const reason =
    reasons.find(([holds]) => holds)?.[1] ??
    "the list has one that fits, so it waited for the database or its records are large";
  return { advice: `No further index would help: ${reason}.` };
}

function announce(watched: Watched, observe: Observer, milliseconds: number, timedOut: boolean): void {
  const { resource, tenant, order } = watched;
  const where = shapeOf(watched.where).slice(0, LONGEST_SHAPE);
  const sort = order && `${order.descending ? "-" : ""}${order.relevance ? "relevance" : order.field}`;
  const [announced, key, now] = [announcedOf(resource), `${sort ?? ""} ${where}`, performance.now()];
  if (now - (announced.get(key) ?? -Infinity) < QUIET_MS) return;
  announced.set(key, now);
  observe({
    kind: "slow_query",
    resource: resource.name,
    tenant,
    milliseconds,
    timedOut,
    where,
    sort,
    ...advise(watched),
  });
}

export async function watchSpeed<T>(watched: Watched, observe: Observer, read: () => Promise<T>): Promise<T> {
  const start = performance.now();
  let timedOut = false;
  try {
    return await read();
  } catch (error) {
    timedOut = error instanceof Expired;
    throw error;
  } finally {
    const milliseconds = performance.now() - start;
    if (timedOut || milliseconds >= SLOW_MS) announce(watched, observe, milliseconds, timedOut);
  }
}
