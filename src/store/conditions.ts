import { mustGet } from "../core/model/model.js";
import type { Condition, Reach, Search } from "../core/model/query.js";
import { countCodePoints } from "../core/values/text.js";
import { lowerAscii, WORD_START } from "../core/values/words.js";
import { placeholders, quoteName, type Cell, type Dialect } from "./database.js";
import { narrowTo, operandOf } from "./indexes.js";
import { ITEM, selectItems } from "./items.js";
import { SEQ, tableOf, TENANT, trailsTo, valuesOf, wordsOf, type Table } from "./layout.js";
import { confine, favour } from "./search/bounds.js";
import { guessWay } from "./search/ways.js";

const OPERATORS = { eq: "=", ne: "<>", gt: ">", gte: ">=", lt: "<", lte: "<=" } as const;

/** A table in a statement. Depth 0 is the statement's own, and subqueries count up from there. */
interface Source {
  readonly table: Table;
  readonly depth: number;
}

function nameOf({ table, depth }: Source): string {
  return depth === 0 ? quoteName(table.name) : `nf_${depth}`;
}

function columnOf(source: Source, field: string): string {
  return `${nameOf(source)}.${quoteName(mustGet(source.table.compared, field).name)}`;
}

/** The rows of `inner`, in the outer row's tenant, whose field `other` has this value. */
function join(outer: Source, value: string, inner: Source, other: string): string {
  const sameTenant = `${nameOf(inner)}.${TENANT} = ${nameOf(outer)}.${TENANT}`;
  return `FROM ${quoteName(inner.table.name)} ${nameOf(inner)} WHERE ${sameTenant} AND ${columnOf(inner, other)} = ${value}`;
}

/** With `stored`, it is the field's own column, where another is the one to compare. */
function reach(source: Source, { through: [first, ...through], field }: Reach, stored = false): string {
  if (first === undefined)
    return stored
      ? `${nameOf(source)}.${quoteName(valuesOf(source.table, field).name)}`
      : columnOf(source, field);
  const inner = { table: tableOf(first.resource), depth: source.depth + 1 };
  const row = join(source, columnOf(source, first.field), inner, first.resource.id.field);
  return `(SELECT ${reach(inner, { through, field }, stored)} ${row})`;
}

/** The same, for a statement that names `table` without an alias. */
export function toReach(way: Reach, table: Table, stored: boolean): string {
  return reach({ table, depth: 0 }, way, stored);
}

// SQLite limits how deep an expression nests, and a chain counts as nesting.
export function chain(parts: readonly string[], operator: string): string {
  if (parts.length <= 16) return `(${parts.join(operator)})`;
  const half = parts.length >> 1;
  return `(${chain(parts.slice(0, half), operator)}${operator}${chain(parts.slice(half), operator)})`;
}

function printUnder(
  { resource, refs, where }: Extract<Condition, { op: "under" }>,
  source: Source,
  dialect: Dialect,
  parameters: Cell[],
): string {
  const [one, next] = [1, 2].map((step) => ({ table: source.table, depth: source.depth + step })) as [
    Source,
    Source,
  ];
  const [id, table, line] = [resource.id.field, quoteName(source.table.name), `nf_line_${source.depth}`];
  const onLine = `FROM ${line} CROSS JOIN ${table} ${nameOf(one)}`;
  const inTenant = (row: Source): string => `${nameOf(row)}.${TENANT} = ${nameOf(source)}.${TENANT}`;
  const found = `${inTenant(one)} AND ${columnOf(one, id)} = ${line}.nf_id`;
  const pointed = `${inTenant(next)} AND ${columnOf(next, id)} IN (${refs.map((ref) => columnOf(one, ref)).join(", ")})`;
  return `EXISTS (WITH RECURSIVE ${line} (nf_id) AS (SELECT ${columnOf(source, id)} UNION
      SELECT ${columnOf(next, id)} ${onLine} CROSS JOIN ${table} ${nameOf(next)} WHERE ${found} AND ${pointed}
    ) SELECT 1 ${onLine} WHERE ${watch(one, dialect)}${found} AND ${print(where, one, dialect, parameters)})`;
}

function printRelated(
  { resource, own, other, where, several }: Extract<Condition, { op: "related" }>,
  source: Source,
  dialect: Dialect,
  parameters: Cell[],
): string {
  const inner = { table: tableOf(resource), depth: source.depth + 1 };
  const key = mustGet(inner.table.compared, other);
  // PostgreSQL would make a join or a hash of it, for which it may read whole tables.
  const fence = dialect.name === "postgres" ? " OFFSET 0" : "";
  const matches = (value: string): string =>
    `EXISTS (SELECT 1 ${join(source, value, inner, other)}${favour(dialect, key)}
      AND ${watch(inner, dialect)}${sieve(where, inner, dialect, parameters)}${fence})`;
  if (several !== true) return matches(columnOf(source, own));
  const held = `nf_held_${source.depth}`;
  const id = key.type === "text" ? `${held}.${ITEM}` : `CAST(${held}.${ITEM} AS BIGINT)`;
  return `EXISTS (SELECT 1 FROM (${selectItems(dialect, columnOf(source, own), [[null]])}) ${held} WHERE ${matches(id)}${fence})`;
}

function printSearch({ terms, among }: Search, source: Source, dialect: Dialect, parameters: Cell[]): string {
  const has = (term: string, { field, where }: Search["among"][number]): string => {
    parameters.push(WORD_START + term);
    const found = dialect.contains(`${nameOf(source)}.${quoteName(wordsOf(source.table, field).name)}`);
    return where === true ? found : `(${found} AND ${print(where, source, dialect, parameters)})`;
  };
  return chain(
    terms.map((term) =>
      chain(
        among.map((one) => has(term, one)),
        " OR ",
      ),
    ),
    " AND ",
  );
}

function watch(source: Source, dialect: Dialect): string {
  return dialect.watch(`${nameOf(source)}.${SEQ}`);
}

function sieve(condition: Condition, source: Source, dialect: Dialect, parameters: Cell[]): string {
  const test = print(condition, source, dialect, parameters);
  return condition === true
    ? test
    : `CASE WHEN ${test} THEN ${dialect.truth(true)} ELSE ${dialect.truth(false)} END`;
}

function print(condition: Condition, source: Source, dialect: Dialect, parameters: Cell[]): string {
  if (typeof condition === "boolean") return dialect.truth(condition);
  if ("of" in condition) {
    const parts = condition.of.map((part) => print(part, source, dialect, parameters));
    return parts.length === 0
      ? dialect.truth(condition.op === "and")
      : chain(parts, ` ${condition.op.toUpperCase()} `);
  }
  if (condition.op === "not")
    return `((${print(condition.condition, source, dialect, parameters)}) IS NOT ${dialect.truth(true)})`;
  if (condition.op === "compare")
    return `${reach(source, condition.left)} ${OPERATORS[condition.is]} ${reach(source, condition.right)}`;
  if (condition.op === "under") return printUnder(condition, source, dialect, parameters);
  if (condition.op === "related") return printRelated(condition, source, dialect, parameters);
  if (condition.op === "search") return printSearch(condition, source, dialect, parameters);
  const compared = mustGet(source.table.compared, condition.field);
  const { encode } = compared;
  // Unqualified, it belongs to the innermost table.
  const column = quoteName(compared.name);
  switch (condition.op) {
    case "set":
      return `${operandOf(dialect, compared)} IS NOT NULL`;
    case "unset":
      return `${operandOf(dialect, compared)} IS NULL`;
    case "in": {
      const cells = condition.values.map(encode);
      for (const cell of cells) parameters.push(cell);
      return cells.length === 0
        ? dialect.truth(false)
        : `${operandOf(dialect, compared, cells)} IN (${placeholders(cells.length)})`;
    }
    case "contains":
      parameters.push(compared.holds === "order" ? encode(condition.text) : condition.text);
      return dialect.contains(column);
    case "resembles":
      parameters.push(lowerAscii(condition.text));
      return condition.whole === true ? `lower(${column}) = ?` : dialect.contains(`lower(${column})`);
    case "startsWith":
      parameters.push(countCodePoints(condition.text), condition.text);
      return `substr(${column}, 1, CAST(? AS INTEGER)) = ?`;
    case "endsWith":
      parameters.push(countCodePoints(condition.text), condition.text);
      return `substr(${column}, length(${column}) + 1 - CAST(? AS INTEGER)) = ?`;
    case "has":
      parameters.push(JSON.stringify(condition.value));
      return dialect.has(columnOf(source, condition.field));
    case "refers": {
      const trails = trailsTo(compared.field.type, condition.to);
      if (trails.length === 0 || condition.ids.length === 0) return dialect.truth(false);
      for (const id of condition.ids) parameters.push(String(id));
      return `EXISTS (SELECT 1 FROM (${selectItems(dialect, columnOf(source, condition.field), trails)}) nf_held
        WHERE ${ITEM} IN (${placeholders(condition.ids.length)}))`;
    }
    case "ne":
      parameters.push(encode(condition.value));
      return `(${column} IS NULL OR ${column} <> ?)`;
    case "eq":
    case "gt":
    case "gte":
    case "lt":
    case "lte": {
      const cell = encode(condition.value);
      const operand = operandOf(dialect, compared, [cell]);
      const narrow =
        operand === column && condition.op === "eq" ? narrowTo(dialect, compared, "=", cell, parameters) : "";
      parameters.push(cell);
      return `(${narrow}${operand} ${OPERATORS[condition.op]} ?)`;
    }
  }
}

/** A condition as SQL, for a statement that names `table` without an alias. Values go to `parameters`, never to the text. */
export function toSql(condition: Condition, table: Table, dialect: Dialect, parameters: Cell[]): string {
  return print(condition, { table, depth: 0 }, dialect, parameters);
}

/** The same, as a test of rows that have been found already, by which the planner can choose no index. */
export function toSieve(condition: Condition, table: Table, dialect: Dialect, parameters: Cell[]): string {
  return sieve(condition, { table, depth: 0 }, dialect, parameters);
}

/**
 * The WHERE clause of a statement on a tenant's rows that may have to walk many of them. It leads to the index
 * that looks best for the condition. Lists, which can afford to try several, are in search/.
 */
export function toWhere(
  tenant: string,
  condition: Condition,
  table: Table,
  dialect: Dialect,
  parameters: Cell[],
): string {
  const start = `WHERE ${watch({ table, depth: 0 }, dialect)}`;
  const way = condition === true ? undefined : guessWay(dialect, table, condition);
  if (way === undefined) {
    parameters.push(tenant);
    return `${start}${TENANT} = ? AND ${toSql(condition, table, dialect, parameters)}`;
  }
  const { text, cells } = confine({ dialect, tenant }, table, way.runs);
  for (const cell of cells) parameters.push(cell);
  return `${start}${text} AND ${toSieve(way.residue, table, dialect, parameters)}`;
}
