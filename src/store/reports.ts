// Works out a report in one statement.
import { LRUCache } from "lru-cache";
import { TooCostly } from "../core/model/errors.js";
import type { Observer } from "../core/model/observation.js";
import type { Condition } from "../core/model/query.js";
import { REPORT_LIMITS } from "../core/model/report.js";
import type { Resource } from "../core/model/resource.js";
import type { Value } from "../core/model/value.js";
import { toSieve } from "./conditions.js";
import { quoteName, type Cell, type Row } from "./database.js";
import type { Source } from "./find.js";
import { SEQ, tableOf, TENANT, type Table } from "./layout.js";
import { findUnknown, learnYear, yearOf } from "./periods.js";
import {
  outputOfGroup,
  outputOfMeasure,
  Terms,
  type Group,
  type Output,
  type Total,
} from "./report-terms.js";
import type { Scope } from "./search/bounds.js";
import { capture, joinPhrases, phrase, type Phrase } from "./search/phrase.js";
import { ask, chooseWay } from "./search/race.js";
import { fromMatches } from "./search/scans.js";
import { watchSpeed } from "./search/slow.js";
import type { Way } from "./search/ways.js";

export interface Tabulation {
  readonly where: Condition;
  readonly groups: readonly Group[];
  readonly totals: readonly Total[];
  /** Most records are taken to lie in the years around it. */
  readonly now: number;
}

/** The years that a tenant's table has had times in. A statement that lacks one has to be run again. */
const yearsSeen = new LRUCache<string, readonly number[]>({ max: 2000 });

/** Where no index narrows it, the database knows best how to read all of a tenant's rows. */
function toSource(scope: Scope, table: Table, way: Way | undefined, columns: readonly string[]): Phrase {
  const { dialect, tenant } = scope;
  if (
    way?.runs.some(({ keys, limits, terms }) => keys.length > 0 || (limits ?? terms) !== undefined) === true
  )
    return fromMatches(scope, way, columns);
  return capture((cells) => {
    cells.push(tenant);
    const passing = toSieve(way?.residue ?? false, table, dialect, cells);
    return `FROM ${quoteName(table.name)} WHERE ${dialect.watch(SEQ)}${TENANT} = ? AND ${passing}`;
  });
}

function toStatement(
  scope: Scope,
  table: Table,
  way: Way | undefined,
  { groups, totals }: Tabulation,
  years: ReadonlySet<number>,
): [Phrase, Output[]] {
  const terms = new Terms(scope.dialect, table);
  const grouped = groups.map((group, at) => outputOfGroup(terms, group, `nf_group${at}`, years));
  const outputs = [...grouped, ...totals.map((total) => outputOfMeasure(terms, total))];
  const rows = terms.select(toSource(scope, table, way, terms.columns));
  const keyed = joinPhrases(
    ["*", ...grouped.map(({ key }, at) => phrase`${key} AS nf_group${String(at)}`)],
    ", ",
  );
  const keys = grouped.map((_, at) => `nf_group${at}`);
  const order = `GROUP BY ${keys.join(", ")} ORDER BY ${keys.map((key) => `${key} NULLS LAST`).join(", ")}`;
  const statement = phrase`SELECT ${outputs.flatMap(({ columns }) => columns).join(", ")}
    FROM (SELECT ${keyed} FROM (${rows}) nf_terms) nf_keyed ${keys.length === 0 ? "" : order} LIMIT ${String(REPORT_LIMITS.rows + 1)}`;
  return [statement, outputs];
}

async function readRows(
  { sql, tenant, meter }: Source,
  resource: Resource,
  tabulation: Tabulation,
): Promise<(Value | undefined)[][]> {
  const { where, groups, now } = tabulation;
  const table = tableOf(resource);
  const way = await chooseWay({ sql, table, tenant, where });
  const name = JSON.stringify([table.name, tenant]);
  const years = new Set(yearsSeen.get(name) ?? [-3, -2, -1, 0, 1].map((step) => yearOf(now) + step));
  for (let added = 0; ;) {
    for (const { unit, zone } of groups.flatMap(({ period }) => period ?? []))
      for (const year of years) {
        learnYear(unit, zone, year);
        await meter.breathe();
      }
    const [statement, outputs] = toStatement({ dialect: sql.dialect, tenant }, table, way, tabulation, years);
    const rows = await ask(sql, statement);
    if (rows.length > REPORT_LIMITS.rows)
      throw new TooCostly(`would get more than ${REPORT_LIMITS.rows} rows. Narrow the report with a filter`);
    // A group has one column.
    const keys = groups.flatMap(({ period }, at) =>
      period === undefined ? [] : rows.map((row) => Number(row[at])),
    );
    const unknown = new Set(keys.flatMap((key) => findUnknown(key) ?? []));
    if (unknown.size === 0) return rows.map((row) => readRow(outputs, row));
    if ((added += unknown.size) > REPORT_LIMITS.years)
      throw new TooCostly(
        `would group times in more than ${REPORT_LIMITS.years} years. Narrow the report with a filter`,
      );
    for (const year of unknown) years.add(year);
    if (years.size <= REPORT_LIMITS.years) yearsSeen.set(name, [...years]);
  }
}

function readRow(outputs: readonly Output[], row: Row): (Value | undefined)[] {
  const cells: Cell[] = [...row];
  return outputs.map(({ columns, read }) => read(cells.splice(0, columns.length)));
}

/** Each row has the values of the groups, and then of the totals. `observe` hears of it if it is slow. */
export function tabulate(
  source: Source & { readonly observe: Observer },
  resource: Resource,
  tabulation: Tabulation,
): Promise<(Value | undefined)[][]> {
  const { sql, tenant, observe } = source;
  const watched = { dialect: sql.dialect, resource, tenant, where: tabulation.where };
  return watchSpeed(watched, observe, () => readRows(source, resource, tabulation));
}
