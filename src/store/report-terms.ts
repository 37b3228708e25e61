// The columns of a report's statement, and how their cells become values.
import { TooCostly } from "../core/model/errors.js";
import { mustGet } from "../core/model/model.js";
import type { Condition, Reach } from "../core/model/query.js";
import { REPORT_LIMITS, type Measure, type PeriodUnit } from "../core/model/report.js";
import type { Value } from "../core/model/value.js";
import { Decimal, formatDecimal } from "../core/values/decimal.js";
import { toReach, toSql } from "./conditions.js";
import type { Cell, Dialect } from "./database.js";
import { decoderOf, tableOf, TENANT, valuesOf, type Column, type Table } from "./layout.js";
import { printPeriod } from "./periods.js";
import { capture, joinPhrases, phrase, type Phrase } from "./search/phrase.js";
import { listRead } from "./search/scans.js";
import { readSum, selectSum } from "./sums.js";

/** A value of each record. It is taken to be unset in those that fail `known`. */
export interface Term extends Reach {
  readonly known: Condition;
}

export interface Group {
  readonly term: Term;
  readonly period?: { readonly unit: PeriodUnit; readonly zone: string };
  /** Values that count as another. */
  readonly merged: readonly (readonly [value: Value, into: Value])[];
}

export type Total =
  | { readonly kind: "count" }
  | { readonly kind: Exclude<Measure["kind"], "count">; readonly term: Term };

export interface Output {
  readonly columns: readonly string[];
  readonly read: (cells: readonly Cell[]) => Value | undefined;
}

/** The Unix milliseconds of a date's text. PostgreSQL has no year 0, and the calendar repeats after 400. */
function toTime({ name }: Dialect, date: string): string {
  if (name === "sqlite") return `unixepoch(${date}) * 1000`;
  const part = (from: number, length: number): string =>
    `CAST(substr(${date}, ${from}, ${length}) AS integer)`;
  return `CAST(make_date(${part(1, 4)} + 400, ${part(6, 2)}, ${part(9, 2)}) - DATE '2370-01-01' AS bigint) * 86400000`;
}

/** What the statement reads of each record, under names of its own. */
export class Terms {
  readonly dialect: Dialect;
  /** Those of the table that the terms read. */
  readonly columns = [TENANT];
  readonly #table: Table;
  readonly #selected: Phrase[] = [];
  #isPlain = true;

  constructor(dialect: Dialect, table: Table) {
    this.dialect = dialect;
    this.#table = table;
  }

  /** A term's own column, and the one to compare. They may be the same. */
  columnsOf({ through, field }: Term): [stored: Column, compared: Column] {
    const last = through.at(-1);
    const table = last === undefined ? this.#table : tableOf(last.resource);
    return [valuesOf(table, field), mustGet(table.compared, field)];
  }

  /** Gives its name. `as` says whether it is wanted as it is stored, to be compared, or, for a date, as a time. */
  add(term: Term, as: "stored" | "compared" | "time"): string {
    const [table, name, [first]] = [this.#table, `nf_term${this.#selected.length}`, term.through];
    const own = first === undefined ? this.columnsOf(term) : [mustGet(table.compared, first.field)];
    this.columns.push(...own.map((column) => column.name), ...listRead(table, term.known));
    const reached = toReach(term, table, as !== "compared");
    const value = as === "time" ? toTime(this.dialect, reached) : reached;
    this.#isPlain &&= term.known === true && first === undefined && as !== "time";
    this.#selected.push(
      term.known === true
        ? phrase`${value} AS ${name}`
        : capture(
            (cells) =>
              `CASE WHEN ${toSql(term.known, table, this.dialect, cells)} THEN ${value} END AS ${name}`,
          ),
    );
    return name;
  }

  /** A term that takes work is kept from being worked out anew wherever it is named. */
  select(from: Phrase): Phrase {
    const fence = this.#isPlain ? "" : this.dialect.name === "sqlite" ? " LIMIT -1 OFFSET 0" : " OFFSET 0";
    return phrase`SELECT ${joinPhrases(["1 AS nf_one", ...this.#selected], ", ")} ${from}${fence}`;
  }
}

function decode({ field }: Column, cell: Cell = null): Value | undefined {
  return cell === null ? undefined : (decoderOf(field.type)?.(cell) ?? cell);
}

/** `key` is what rows are grouped and ordered by, and the statement calls it `name`. */
export function outputOfGroup(
  terms: Terms,
  { term, period, merged }: Group,
  name: string,
  years: ReadonlySet<number>,
): Output & { readonly key: Phrase | string } {
  const [stored, compared] = terms.columnsOf(term);
  if (period !== undefined) {
    const time = terms.add(term, stored.type === "text" ? "time" : "stored");
    const show = (start: number): Value =>
      period.unit === "hour" ? start : new Date(start).toISOString().replace(/T.*/, "");
    const key = printPeriod(time, period.unit, period.zone, years);
    return {
      key,
      columns: [name],
      read: ([cell = null]) => (cell === null ? undefined : show(Number(cell))),
    };
  }
  const value = terms.add(term, "compared");
  const cases = merged.map((pair) => ({ text: "WHEN ? THEN ?", cells: pair.map(compared.encode) }));
  // Of the spellings in a caseless group, the first by code point stands for all.
  const shown = stored === compared ? name : `MIN(${terms.add(term, "stored")})`;
  const { text: most } = REPORT_LIMITS;
  return {
    key: cases.length === 0 ? value : phrase`CASE ${value} ${joinPhrases(cases, " ")} ELSE ${value} END`,
    columns: [stored.type === "text" ? `substr(${shown}, 1, ${most + 1})` : shown],
    read([cell]) {
      const signs = typeof cell === "string" && cell.length > most ? Array.from(cell) : [];
      return signs.length > most ? `${signs.slice(0, most).join("")}…` : decode(stored, cell);
    },
  };
}

function outputOfExtreme(terms: Terms, term: Term, extreme: "MIN" | "MAX"): Output {
  const [stored, compared] = terms.columnsOf(term);
  const value = terms.add(term, "stored");
  if (stored === compared)
    return { columns: [`${extreme}(${value})`], read: ([cell]) => decode(stored, cell) };
  return {
    columns: [`${extreme}(${terms.add(term, "compared")} || ' ' || ${value})`],
    read: ([cell]) => (typeof cell === "string" ? cell.split(" ")[1] : undefined),
  };
}

function outputOfSum(terms: Terms, term: Term, averaged: boolean): Output {
  const { dialect } = terms;
  const [{ field, type: cells }] = terms.columnsOf(term);
  const value = terms.add(term, "stored");
  const { type } = field;
  // PostgreSQL would fail where a double overflows.
  const floating =
    dialect.name === "sqlite"
      ? `SUM(${value})`
      : `CAST(SUM(CAST(CAST(${value} AS text) AS numeric)) AS text)`;
  const sums = cells === "real" ? [floating] : selectSum(dialect, value, cells === "text");
  return {
    columns: [averaged ? `COUNT(${value})` : "1", ...sums],
    read([count, ...parts]) {
      if (count === 0) return undefined;
      const scale = type.kind === "decimal" ? type.scale : 0;
      const sum = new Decimal(cells === "real" ? (parts[0] ?? 0) : `${readSum(parts)}e-${scale}`);
      const amount = sum.div(Number(count));
      if (type.kind === "decimal") return formatDecimal(amount.toDecimalPlaces(scale), scale);
      if (type.kind === "int64" && !averaged) return formatDecimal(amount, 0);
      const number = amount.toNumber();
      if (averaged || cells === "real" ? Number.isFinite(number) : Number.isSafeInteger(number))
        return number;
      throw new TooCostly(`would add ${term.field} up to more than a JSON number holds exactly`);
    },
  };
}

export function outputOfMeasure(terms: Terms, total: Total): Output {
  const counting = (what: string): Output => ({
    columns: [`COUNT(${what})`],
    read: ([cell]) => Number(cell),
  });
  switch (total.kind) {
    case "count":
      return counting("*");
    case "distinct":
      return counting(`DISTINCT ${terms.add(total.term, "compared")}`);
    case "min":
    case "max":
      return outputOfExtreme(terms, total.term, total.kind === "min" ? "MIN" : "MAX");
    case "sum":
    case "average":
      return outputOfSum(terms, total.term, total.kind === "average");
  }
}
