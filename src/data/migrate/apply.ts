// Carries out a surveyed migration. New values go into spare columns first, so that every backfill reads
// the data as it was; only then do the tables take their new shape.
import type { Resource } from "../../core/model/resource.js";
import type { Field } from "../../core/model/value.js";
import { isNested } from "../../core/values/types/table.js";
import { buildAutomatic, dropAutomatic } from "../../store/automatic.js";
import { updateRows, type Target } from "../../store/bulk.js";
import { dropCounts, moveCounts } from "../../store/counters.js";
import type { Cell, Sql } from "../../store/database.js";
import { tableName, tableOf, type Column, type Index } from "../../store/layout.js";
import { purgeTable } from "../../store/purge.js";
import {
  addColumn,
  createIndex,
  createTable,
  dropColumn,
  dropIndex,
  dropResource,
  renameColumn,
  renameResource,
  servesAsIndex,
} from "../../store/tables.js";
import { isSealed } from "../../store/vault.js";
import { relabelArchives, rewriteArchive } from "./archives.js";
import { isAdditive, isRenamed, type Changes, type FieldChange, type ResourceChange } from "./changes.js";
import type { Migrated, Pass } from "./pass.js";
import { isChanged, type Counts, type Survey } from "./survey.js";
import { planTimers, writeTimers } from "./timers.js";

function columnsOf(resource: Resource, field: Field | undefined): Column[] {
  return tableOf(resource).columns.filter((column) => column.member === field?.name);
}

function spareFor(resource: Resource, column: Column): Target {
  return { name: `nf_spare_${tableOf(resource).columns.indexOf(column)}`, type: column.type };
}

/** The fields that get new columns with values worked out for each row. */
function listRewritten({ stored, resource, fields }: ResourceChange, { changed }: Counts): FieldChange[] {
  const layout = (of: Resource, field: Field): string =>
    `${columnsOf(of, field)
      .map(({ type }) => type)
      .join()} ${isSealed(field)} ${isNested(field.type)}`;
  return fields.filter(
    (one) =>
      changed.has(one) ||
      one.relaid === true ||
      (one.source && layout(stored.resource, one.source) !== layout(resource, one.field)),
  );
}

/** The stored tables whose shape changes, for which no other transaction may be reading them. */
export function listAltered({ dropped }: Changes, { counts }: Survey): string[] {
  const altered = [...counts].filter(([change, ofChange]) => {
    const { indexes } = tableOf(change.resource);
    return (
      isRenamed(change) ||
      change.dropped.length + listRewritten(change, ofChange).length > 0 ||
      change.fields.some(({ field, source }) => field.name !== source?.name) ||
      change.stored.indexes.some((index) => !indexes.some(({ name }) => name === index.name))
    );
  });
  return [...altered.map(([{ stored }]) => stored), ...dropped].map(({ resource }) =>
    tableName(resource.name),
  );
}

async function rewriteRecords(pass: Pass, change: ResourceChange, counts: Counts): Promise<void> {
  const { sql } = pass;
  const table = tableName(change.stored.resource.name);
  const rewritten = listRewritten(change, counts);
  const columns = rewritten.flatMap(({ field }) => columnsOf(change.resource, field));
  const spares = columns.map((column) => spareFor(change.resource, column));
  if (spares.length === 0 && counts.timers.size === 0) return;
  for (const spare of spares) await addColumn(sql, table, spare);
  const toCells = (record: Migrated): Cell[] => [
    record.seq,
    ...columns.map(({ member, sealed, fill }): Cell => {
      const value = record.values[member];
      if (value === undefined) return null;
      return sealed ? sql.vault.seal(value as string) : fill(value);
    }),
    // A client's ETag must not match a record whose values have changed.
    Number(rewritten.some((field) => isChanged(field, record))),
  ];
  for await (const [view, records] of pass.records(change, "Migrating")) {
    if (spares.length > 0) await updateRows(sql, table, spares, records.map(toCells), true);
    if (counts.timers.size > 0)
      await writeTimers(sql, change, view, await planTimers(pass, change, view, records));
  }
}

/** Gives the indexes that are missing afterwards. */
async function reshapeTable(sql: Sql, change: ResourceChange, counts: Counts): Promise<Index[]> {
  const { stored, resource, fields } = change;
  const table = tableName(stored.resource.name);
  const rewritten = listRewritten(change, counts);
  const outgoing = [...change.dropped, ...rewritten.map(({ source }) => source)]
    .flatMap((field) => columnsOf(stored.resource, field))
    .map(({ name }) => name);
  const renamed = fields.filter(
    (one) => one.source && one.source.name !== one.field.name && !rewritten.includes(one),
  );
  const leaving = [
    ...outgoing,
    ...renamed.flatMap(({ source }) => columnsOf(stored.resource, source)).map(({ name }) => name),
  ];
  const { indexes } = tableOf(resource);
  const staying = stored.indexes
    .filter((index) => servesAsIndex(sql, index, stored.resource, resource))
    .filter(({ columns }) => !columns.some((column) => leaving.includes(column)))
    .map(({ name }) => name);
  for (const { name } of stored.indexes) if (!staying.includes(name)) await dropIndex(sql, name);
  for (const name of outgoing) await dropColumn(sql, table, name);
  // By way of a spare name, which another field's old name cannot stand in the way of.
  for (const { field, source } of renamed) {
    const targets = columnsOf(resource, field);
    for (const [index, { name }] of columnsOf(stored.resource, source).entries())
      await renameColumn(sql, table, name, spareFor(resource, targets[index] as Column).name);
  }
  for (const one of fields) {
    for (const column of columnsOf(resource, one.field)) {
      if (rewritten.includes(one) || renamed.includes(one))
        await renameColumn(sql, table, spareFor(resource, column).name, column.name);
      else if (one.source === undefined)
        await addColumn(
          sql,
          table,
          column,
          one.constant === undefined ? undefined : (column.fill(one.constant) ?? undefined),
        );
    }
  }
  return indexes.filter(({ name }) => !staying.includes(name));
}

/** A counter remembers numbers that no record has any more, so it follows its field. */
async function moveCounters(sql: Sql, { stored, fields, dropped }: ResourceChange): Promise<void> {
  const resource = stored.resource.name;
  for (const { name } of dropped) await dropCounts(sql, resource, name);
  for (const { field, source } of fields)
    if (source !== undefined && source.name !== field.name)
      await moveCounts(sql, resource, source.name, field.name);
}

/** The stored tables that go, or lose their name or a column. */
function listReshaped({ dropped }: Changes, { counts }: Survey): string[] {
  const reshaped = [...counts].filter(
    ([change, ofChange]) =>
      isRenamed(change) ||
      change.dropped.length + listRewritten(change, ofChange).length > 0 ||
      change.fields.some(({ field, source }) => source !== undefined && field.name !== source.name),
  );
  return [...reshaped.map(([{ stored }]) => stored), ...dropped].map(({ resource }) =>
    tableName(resource.name),
  );
}

export async function applyChanges(pass: Pass, surveyed: Survey): Promise<void> {
  const { sql, changes, report } = pass;
  const { counts } = surveyed;
  // The rows of deleted tenants were not surveyed, and could break a unique index.
  for (const [change, ofChange] of counts)
    if (change.rules.some(({ fields }) => fields) || listRewritten(change, ofChange).length > 0)
      await purgeTable(sql, tableName(change.stored.resource.name));
  // Servers of earlier specs go on after an additive change, and count on the automatic indexes that they know.
  await dropAutomatic(sql, listReshaped(changes, surveyed), isAdditive(changes) ? undefined : changes.model);
  for (const [change, ofChange] of counts) {
    await rewriteRecords(pass, change, ofChange);
    for (const archive of ofChange.copies.keys()) await rewriteArchive(pass, change, archive);
  }
  await relabelArchives(sql, changes);
  for (const { resource } of changes.dropped) await dropResource(sql, resource.name);
  for (const [change, ofChange] of counts) {
    const { stored, resource } = change;
    await moveCounters(sql, change);
    const missing = await reshapeTable(sql, change, ofChange);
    if (isRenamed(change)) await renameResource(sql, stored.resource.name, resource.name);
    if (missing.length > 0) report(`Building the indexes of ${resource.name}`);
    for (const index of missing) await createIndex(sql, resource, index);
  }
  for (const resource of changes.added) await createTable(sql, resource);
  await buildAutomatic(
    sql,
    changes.model,
    (name) => changes.kept.has(name) && report(`Building the indexes of ${name}`),
  );
}
