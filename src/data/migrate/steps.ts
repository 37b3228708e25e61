// Puts a surveyed migration into words.
import type { Sql } from "../../store/database.js";
import { tableName, tableOf, type Index } from "../../store/layout.js";
import { isSealed } from "../../store/vault.js";
import { isRenamed, type Changes, type FieldChange, type ResourceChange } from "./changes.js";
import { countRows } from "../../store/bulk.js";
import type { Counts, Survey } from "./survey.js";
import { describeType } from "./types.js";

export interface Step {
  readonly text: string;
  /** How many stored rows it concerns. */
  readonly rows: number;
  /** A few of the values that it changes, before and after. */
  readonly samples?: readonly string[];
}

function describeRework({ field, source, replaced }: FieldChange, place: string, changes: boolean): string {
  if (source === undefined) return `add the field ${place}${changes ? " and fill it" : ""}`;
  const [from, to] = [describeType(source.type), describeType(field.type)];
  if (from !== to) return `convert ${place} from ${from} to ${to}`;
  if (isSealed(field) !== isSealed(source)) return `${isSealed(field) ? "seal" : "unseal"} ${place}`;
  if (!changes) return `check ${place}`;
  return replaced === undefined ? `rewrite ${place}` : `replace the removed states of ${place}`;
}

function listOthers(indexes: readonly Index[], others: readonly Index[]): string[] {
  return indexes
    .filter(({ name }) => !others.some((other) => other.name === name))
    .map(({ unique, columns }) => `the ${unique ? "unique " : ""}index on (${columns.join(", ")})`);
}

/** Steps without `rows` concern every record. */
function* describeChange(change: ResourceChange, counts: Counts): Generator<[string, number?, string[]?]> {
  const { stored, resource } = change;
  const { name } = resource;
  if (isRenamed(change)) yield [`rename the resource ${stored.resource.name} to ${name}`];
  for (const one of change.fields) {
    const { field, source, course } = one;
    const place = `${name}.${field.name}`;
    const changed = counts.changed.get(one);
    if (source !== undefined && source.name !== field.name)
      yield [`rename ${name}.${source.name} to ${field.name}`];
    if (field.personal === true && source !== undefined && source.personal !== true)
      yield [`make ${place} personal, and take it out of the history and events of deleted records`];
    const skips =
      course?.readAs !== undefined && (course.kind === "keep" || (course.kind === "edited" && !changed));
    const note =
      skips && course.lineage.conversions.length > 0 ? ", without its backfill, which has run" : "";
    if (one.reworked)
      yield [describeRework(one, place, changed !== undefined) + note, changed, counts.samples.get(one)];
    else if (one.relaid === true) yield [`store ${place} anew, for how it is searched, filtered or compared`];
    else if (one.constant !== undefined) yield [`add the field ${place} and fill it`];
    else if (source === undefined) yield [`add the field ${place}`, 0];
  }
  for (const field of change.dropped)
    yield [`drop the field ${name}.${field.name}`, counts.held.get(field.name) ?? 0];
  for (const place of new Set(change.rules.map((rule) => rule.place))) yield [`check the rule ${place}`];
  const { indexes } = tableOf(resource);
  for (const index of listOthers(stored.indexes, indexes))
    yield [`drop ${index} of ${stored.resource.name}`, 0];
  for (const index of listOthers(indexes, stored.indexes)) yield [`build ${index} of ${name}`];
  yield* counts.timers;
  for (const [{ plural }, count] of counts.copies) yield [`rewrite the ${plural} of ${name}`, count];
}

export async function listSteps(sql: Sql, changes: Changes, { counts }: Survey): Promise<Step[]> {
  const steps = changes.added.map(({ name }): Step => ({ text: `create the resource ${name}`, rows: 0 }));
  for (const [change, ofChange] of counts) {
    let all: number | undefined;
    for (const [text, rows, samples] of describeChange(change, ofChange))
      steps.push({
        text,
        samples,
        rows: rows ?? (all ??= await countRows(sql, tableName(change.stored.resource.name))),
      });
  }
  for (const { resource } of changes.dropped)
    steps.push({
      text: `drop the resource ${resource.name}`,
      rows: await countRows(sql, tableName(resource.name)),
    });
  return steps;
}
