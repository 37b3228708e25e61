// Stores records.
import { idOf, type Resource, type StoredRecord } from "../core/model/resource.js";
import type { Id } from "../core/model/value.js";
import type { Cell, Sql } from "./database.js";
import { REVISION, SEQ, TENANT, type Column } from "./layout.js";
import { statementsOf, type Update } from "./statements.js";

function toCell(sql: Sql, column: Column, record: StoredRecord): Cell {
  const value = record.values[column.member];
  if (value === undefined) return null;
  return column.sealed ? sql.vault.seal(value as string) : column.fill(value);
}

export function insertRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  record: StoredRecord,
): Promise<void> {
  const { insert, table } = statementsOf(resource);
  const parameters: Cell[] = [tenant, record.revision];
  for (const column of table.columns) parameters.push(toCell(sql, column, record));
  return insert.send(sql, parameters);
}

function updateOf(resource: Resource, changed: readonly string[]): Update {
  const { table, keyed, updates } = statementsOf(resource);
  const key = changed.join("\0");
  let update = updates.get(key);
  if (update === undefined) {
    const columns = table.columns.filter((column) => changed.includes(column.member));
    const written = [REVISION, ...columns.map(({ name }) => name)];
    const byId = [TENANT, resource.id.field];
    update = { byId: keyed.update(written, byId), bySeq: keyed.update(written, [...byId, SEQ]), columns };
    updates.set(key, update);
  }
  return update;
}

/** Writes only the `changed` fields, which spares the indexes of the others. */
export function updateRecord(
  sql: Sql,
  resource: Resource,
  tenant: string,
  record: StoredRecord,
  changed: readonly string[],
): Promise<void> {
  const { byId, bySeq, columns } = updateOf(resource, changed);
  const id = idOf(resource, record.values);
  const parameters: Cell[] = [record.revision];
  for (const column of columns) parameters.push(toCell(sql, column, record));
  parameters.push(tenant, id);
  // Its place spares a search of the index. A record that this transaction has just made does not know it.
  if (record.seq > 0) parameters.push(record.seq);
  return (record.seq > 0 ? bySeq : byId).send(sql, parameters);
}

export function deleteRecord(sql: Sql, resource: Resource, tenant: string, id: Id): Promise<void> {
  return statementsOf(resource).remove.send(sql, [tenant, id]);
}
