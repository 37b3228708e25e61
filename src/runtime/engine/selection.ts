// From a selection to the records that it means.
import { toFilter } from "../../core/expression/filter.js";
import { allOf, type Condition } from "../../core/model/query.js";
import { idOf, type StoredRecord } from "../../core/model/resource.js";
import { withKeptChildren } from "../../core/model/trash.js";
import type { Id, Value, Values } from "../../core/model/value.js";
import { listIds } from "../../store/find.js";
import { notFound, type FieldMatch, type Selection } from "./call.js";
import { locate, readPage } from "./read.js";
import { asWritten, restrict } from "./restrict.js";
import type { Work } from "./work.js";

/** It names its parent by something that several may have. */
function isLoose(match: FieldMatch): match is FieldMatch & { parent: Selection } {
  return match.parent?.unique === false;
}

/** The values that selected records have. A parent that is missing, or that the caller cannot see, is `not_found`. */
export async function selectValues(work: Work, { resource, matches }: Selection): Promise<Values> {
  const values: Record<string, Value> = {};
  for (const match of matches) {
    if (match.parent === undefined) {
      if (match.value === undefined) throw notFound(resource);
      values[match.field] = match.value;
    } else if (match.parent.unique) {
      values[match.field] = idOf(match.parent.resource, (await findRecord(work, match.parent)).values);
    }
  }
  return values;
}

/** `id` is that of the record that a child points to, where the selection alone could match several. */
async function findRecord(work: Work, selection: Selection, id?: Id): Promise<StoredRecord> {
  const { resource, matches } = selection;
  const key = await selectValues(work, selection);
  const record = await locate(
    work,
    resource,
    id === undefined ? key : { ...key, [resource.id.field]: id },
    selection.finds,
  );
  for (const { field, parent } of matches.filter(isLoose)) {
    const pointed = record.values[field] as Id | undefined;
    if (pointed === undefined) throw notFound(resource);
    await findRecord(work, parent, pointed);
  }
  return record;
}

/** The test that selected records pass. */
export async function selectCondition(work: Work, selection: Selection): Promise<Condition> {
  const values = Object.entries(await selectValues(work, selection));
  const conditions = values.map(([field, value = null]): Condition => ({ op: "eq", field, value }));
  for (const { field: own, parent } of selection.matches.filter(isLoose)) {
    const { resource } = parent;
    const where = await selectCondition(work, parent);
    conditions.push({ op: "related", own, resource, other: resource.id.field, where });
  }
  return allOf(conditions);
}

/** What its `condition` adds to that. It may differ from one moment to the next. */
export function selectNarrowing(
  { records }: Work,
  { resource, condition }: Selection,
): Promise<Condition> | true {
  if (condition === undefined) return true;
  return records.resolve(() => toFilter(condition.expression, resource, condition.variables, records));
}

async function findNarrowed(work: Work, selection: Selection): Promise<StoredRecord> {
  const { resource } = selection;
  const record = await findRecord(work, selection);
  const narrowing = await selectNarrowing(work, selection);
  const where = allOf([
    { op: "eq", field: resource.id.field, value: idOf(resource, record.values) },
    await work.records.resolve(() => restrict(work, resource, narrowing)),
    asWritten(narrowing),
  ]);
  const widened = selection.finds === undefined ? where : withKeptChildren(resource, where);
  if ((await listIds(work, resource, widened, 1)).length === 0) throw notFound(resource);
  return record;
}

async function findFirst(work: Work, selection: Selection): Promise<StoredRecord> {
  const { resource } = selection;
  const written = await selectNarrowing(work, selection);
  const where = allOf([await selectCondition(work, selection), written]);
  const order = { field: resource.createdField, descending: false };
  const [record] = (
    await readPage(work, resource, { where, order, limit: 1 }, { written, finds: selection.finds })
  ).records;
  if (record === undefined) throw notFound(resource);
  return record;
}

/** The one record that a call works on, if the caller can see it. */
export function selectRecord(work: Work, selection: Selection): Promise<StoredRecord> {
  if (!selection.unique) return findFirst(work, selection);
  if (selection.condition !== undefined) return findNarrowed(work, selection);
  const { resource, matches } = selection;
  const [only] = matches;
  // A lone value has no parent to wait for. `bench/cpu.js` measures what that is worth.
  if (matches.length !== 1 || only?.value === undefined) return findRecord(work, selection);
  const key: Record<string, Value> = {};
  key[only.field] = only.value;
  return locate(work, resource, key, selection.finds);
}

/** The values that name a record outright, whether it exists or not. Nothing where it has to be searched for. */
export function selectKey(work: Work, selection: Selection): Promise<Values> | undefined {
  return selection.unique && !selection.matches.some(isLoose) ? selectValues(work, selection) : undefined;
}
