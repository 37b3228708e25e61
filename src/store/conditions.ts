import { mustGet } from "../model/model.js";
import type { Condition } from "../model/query.js";
import { placeholders, quoteName, type Cell, type Dialect } from "./database.js";
import type { Table } from "./layout.js";

const OPERATORS = { eq: "=", gt: ">", gte: ">=", lt: "<", lte: "<=" } as const;

/** A condition as SQL. Its values are appended to `parameters`, never to the text. */
export function toSql(condition: Condition, table: Table, dialect: Dialect, parameters: Cell[]): string {
  if (typeof condition === "boolean") return condition ? "TRUE" : "FALSE";
  if ("of" in condition) {
    const parts = condition.of.map((part) => toSql(part, table, dialect, parameters));
    return parts.length === 0
      ? String(condition.op === "and")
      : `(${parts.join(` ${condition.op.toUpperCase()} `)})`;
  }
  const { name, encode } = mustGet(table.compared, condition.field);
  const column = quoteName(name);
  switch (condition.op) {
    case "set":
      return `${column} IS NOT NULL`;
    case "unset":
      return `${column} IS NULL`;
    case "in":
      for (const value of condition.values) parameters.push(encode(value));
      return condition.values.length === 0
        ? "FALSE"
        : `${column} IN (${placeholders(condition.values.length)})`;
    case "contains":
      parameters.push(condition.text);
      return dialect.contains(column);
    case "has":
      parameters.push(JSON.stringify(condition.value));
      return dialect.has(column);
    case "ne":
      parameters.push(encode(condition.value));
      return `(${column} IS NULL OR ${column} <> ?)`;
    default:
      parameters.push(encode(condition.value));
      return `${column} ${OPERATORS[condition.op]} ?`;
  }
}
