// The indexes that a model needs beyond its stored schema. The schema's fingerprint must not change with them,
// so the database's own catalogue says which there are.
import { mustGet, type Model } from "../core/model/model.js";
import { quoteName, type Dialect, type Sql } from "./database.js";
import { createIndexSql } from "./indexes.js";
import { createItemIndexSql, dropItemIndexSql } from "./items.js";
import { markOf, nameAutomatic, tableOf } from "./layout.js";
import { createWordIndexSql } from "./words.js";

interface Wanted {
  readonly name: string;
  readonly resource: string;
  readonly statements: () => string[];
}

const NAME = /^nf__\w+_([\da-f]{8})[\da-f]{8}$/;

/** Each gives a name, and whether it is a table's. */
const OBJECTS = {
  sqlite: "SELECT name, type = 'table' FROM sqlite_schema WHERE type IN ('table', 'index')",
  postgres: `SELECT c.relname::text, (c.relkind = 'r')::int FROM pg_class c
    JOIN pg_namespace n ON n.oid = c.relnamespace AND n.nspname = current_schema() WHERE c.relkind IN ('r', 'i')`,
};

/** By name: whether it is a table with triggers. */
async function listBuilt(sql: Sql): Promise<Map<string, boolean>> {
  const rows = await sql.rows(OBJECTS[sql.dialect.name]);
  return new Map(
    rows.flatMap(([name, isTable]) => (NAME.test(String(name)) ? [[String(name), isTable === 1]] : [])),
  );
}

function listWanted(dialect: Dialect, model: Model): Wanted[] {
  return [...model.resources].flatMap(([resource, declared]) => {
    const table = tableOf(declared);
    return [
      ...table.ruleIndexes.map((index): Wanted => ({
        name: index.name,
        resource,
        statements: () => [createIndexSql(dialect, table, index)],
      })),
      ...(declared.foundBy ?? []).map((field): Wanted => {
        const name = nameAutomatic(table.name, mustGet(table.compared, field), "everywhere");
        const text = `CREATE INDEX ${quoteName(name)} ON ${quoteName(table.name)} (${quoteName(field)})`;
        return { name, resource, statements: () => [text] };
      }),
      ...(table.wordIndex === undefined ? [] : [table.wordIndex]).map((index): Wanted => ({
        name: index.name,
        resource,
        statements: () => createWordIndexSql(dialect, table, index),
      })),
      ...table.itemIndexes.map((index): Wanted => ({
        name: index.name,
        resource,
        statements: () => createItemIndexSql(dialect, table, index),
      })),
    ];
  });
}

async function listMissing(sql: Sql, model: Model): Promise<Wanted[]> {
  const wanted = listWanted(sql.dialect, model);
  const built = wanted.length === 0 ? undefined : await listBuilt(sql);
  return wanted.filter(({ name }) => built?.has(name) !== true);
}

export async function lacksAutomatic(sql: Sql, model: Model): Promise<boolean> {
  return (await listMissing(sql, model)).length > 0;
}

/** Builds those that are missing. `announce` hears of each resource that has any. */
export async function buildAutomatic(
  sql: Sql,
  model: Model,
  announce: (resource: string) => unknown,
): Promise<void> {
  let last: string | undefined;
  for (const { resource, statements } of await listMissing(sql, model)) {
    if (resource !== last) announce((last = resource));
    for (const statement of statements()) await sql.run(statement);
  }
}

/** Drops all those of these tables. With a model, it drops any other too that the model does not need. */
export async function dropAutomatic(sql: Sql, tables: readonly string[], model?: Model): Promise<void> {
  const marks = tables.map(markOf);
  const needed = model && listWanted(sql.dialect, model).map(({ name }) => name);
  for (const [name, ofItems] of await listBuilt(sql)) {
    if (!marks.includes(NAME.exec(name)?.[1] ?? "") && needed?.includes(name) !== false) continue;
    const statements = ofItems ? dropItemIndexSql(sql.dialect, name) : [`DROP INDEX ${quoteName(name)}`];
    for (const statement of statements) await sql.run(statement);
  }
}
