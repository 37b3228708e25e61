import { SetupError } from "../model/errors.js";
import type { Model } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import type { ValueType } from "../model/value.js";
import { quoteName, type Database, type Sql } from "../store/database.js";
import { readMeta, writeMeta } from "../store/format.js";
import { orderColumnName, REVISION, SEQ, tableName, tableOf, TENANT } from "../store/layout.js";

/** What the database remembers of one resource. */
interface StoredTable {
  /** From field name to its type. */
  readonly fields: Readonly<Record<string, string>>;
  readonly indexes: readonly string[];
}

function signatureOf(type: ValueType): string {
  if (type.kind === "array") return `array of ${signatureOf(type.items)}`;
  if (type.kind === "map") return `map of ${signatureOf(type.values)}`;
  if (type.kind === "object") {
    return `object of ${[...type.fields.values()].map((field) => `${field.name} ${signatureOf(field.type)}`).join(", ")}`;
  }
  return type.kind === "ref"
    ? `ref (${type.id})`
    : type.kind === "decimal"
      ? `decimal (${type.scale})`
      : type.kind;
}

function describeTable(resource: Resource): StoredTable {
  const fields = Object.fromEntries(
    [...resource.fields.values()].map(({ name, type }) => [name, signatureOf(type)]),
  );
  return { fields, indexes: tableOf(resource).indexes.map(({ name }) => name) };
}

async function createTable(sql: Sql, resource: Resource): Promise<void> {
  const { types, sequence, tableOptions } = sql.dialect;
  const { name, columns } = tableOf(resource);
  const definitions = [
    `${SEQ} ${sequence(resource.commitOrdered === true)}`,
    `${TENANT} ${types.text} NOT NULL`,
    `${REVISION} ${types.integer} NOT NULL`,
    ...columns.map((column) => `${quoteName(column.name)} ${types[column.type]}`),
  ];
  await sql.run(`CREATE TABLE ${quoteName(name)} (${definitions.join(", ")})${tableOptions}`);
}

async function alterTable(
  sql: Sql,
  resource: Resource,
  stored: StoredTable,
  refuse: (why: string) => never,
): Promise<void> {
  const table = tableOf(resource);
  const alter = `ALTER TABLE ${quoteName(table.name)}`;
  const left = new Map(Object.entries(stored.fields));
  for (const { name, type, field } of table.columns) {
    const source = field.name in stored.fields ? field.name : field.was;
    const signature = source === undefined ? undefined : stored.fields[source];
    if (source === undefined || signature === undefined) {
      if (field.required) refuse(`${resource.name}.${field.name} is new and required`);
      await sql.run(`${alter} ADD COLUMN ${quoteName(name)} ${sql.dialect.types[type]}`);
      continue;
    }
    if (signature !== signatureOf(field.type))
      refuse(`${resource.name}.${field.name} is stored as ${signature}`);
    left.delete(source);
    const column = name === field.name ? source : orderColumnName(source);
    if (column !== name) await sql.run(`${alter} RENAME COLUMN ${quoteName(column)} TO ${quoteName(name)}`);
  }
  for (const name of left.keys()) refuse(`${resource.name}.${name} is stored, but not in the spec`);
}

async function updateIndexes(sql: Sql, resource: Resource, stored: readonly string[]): Promise<void> {
  const { name: table, indexes } = tableOf(resource);
  for (const name of stored) {
    if (!indexes.some((index) => index.name === name)) await sql.run(`DROP INDEX ${quoteName(name)}`);
  }
  for (const { name, columns, unique } of indexes.filter((index) => !stored.includes(index.name))) {
    const all = [TENANT, ...columns, ...(unique ? [] : sql.dialect.tieBreaker)].map(quoteName).join(", ");
    await sql.run(
      `CREATE ${unique ? "UNIQUE " : ""}INDEX ${quoteName(name)} ON ${quoteName(table)} (${all})`,
    );
  }
}

/** Brings the resources' tables in line with the model, or changes nothing if that could lose data. */
export async function migrate(database: Database, model: Model): Promise<void> {
  const refuse = (why: string): never => {
    throw new SetupError(`${database.name} does not fit this spec: ${why}. Nothing was changed.`);
  };
  await database.write(async (sql) => {
    const stored = new Map(JSON.parse((await readMeta(sql, "tables")) ?? "[]") as [string, StoredTable][]);
    for (const resource of model.resources.values()) {
      const source = stored.has(resource.name) ? resource.name : (resource.was ?? "");
      const before = stored.get(source);
      stored.delete(source);
      if (before !== undefined && source !== resource.name) {
        await sql.run(
          `ALTER TABLE ${quoteName(tableName(source))} RENAME TO ${quoteName(tableName(resource.name))}`,
        );
      }
      await (before === undefined ? createTable(sql, resource) : alterTable(sql, resource, before, refuse));
      await updateIndexes(sql, resource, before?.indexes ?? []);
    }
    for (const name of stored.keys()) refuse(`${name} is stored, but not in the spec`);
    const tables = [...model.resources.values()].map((resource) => [resource.name, describeTable(resource)]);
    await writeMeta(sql, "tables", JSON.stringify(tables));
  });
}
