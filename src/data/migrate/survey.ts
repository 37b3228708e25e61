// Finds out what a migration would do to the stored data, and what stands in its way. It only reads.
import { targetsOf } from "../../core/model/walk.js";
import { listRefs } from "../../runtime/engine/refs.js";
import {
  accountsOf,
  listProfileFields,
  MEMBER,
  SESSION,
  THROTTLE,
  TOKEN,
} from "../../core/model/accounts.js";
import { creationOf } from "../../core/model/operations.js";
import { isNeeded } from "../../core/model/value.js";
import { messageOf } from "../../core/model/errors.js";
import { isSame } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { soleIdOf } from "../../core/model/resource.js";
import { countRows, readFirstCells } from "../../store/bulk.js";
import { tableName } from "../../store/layout.js";
import { surveyArchives, type Archive } from "./archives.js";
import type { FieldChange, ResourceChange } from "./changes.js";
import { breaking, ClashFinder } from "./clashes.js";
import { listArrivals, undoes, type Earlier } from "./course.js";
import { describeKeeping, MEND, type Problem } from "./convert.js";
import { Findings, type Finding } from "./findings.js";
import type { Migrated, Pass, View } from "./pass.js";
import type { RecordRule } from "./rules.js";
import { describeSample, MOST_SAMPLES } from "./samples.js";
import type { Shape } from "./schema.js";
import { planTimers } from "./timers.js";

export class Tally<Key> extends Map<Key, number> {
  count(key: Key): void {
    this.set(key, (this.get(key) ?? 0) + 1);
  }
}

export interface Counts {
  /** The records whose value changes. */
  readonly changed: Tally<FieldChange>;
  /** A few of those, before and after. */
  readonly samples: Map<FieldChange, string[]>;
  /** The earlier conversions that a backfill undoes in every one of them. */
  readonly undone: Map<FieldChange, readonly Earlier[]>;
  /** The records with a value, by the stored name of a field that is dropped or reworked. */
  readonly held: Tally<string>;
  /** By what happens to them, such as "set the timer expire". */
  readonly timers: Tally<string>;
  /** The rows to rewrite, in each place that keeps copies of records. */
  readonly copies: ReadonlyMap<Archive, number>;
}

export interface Survey {
  readonly counts: ReadonlyMap<ResourceChange, Counts>;
  readonly findings: readonly Finding[];
}

export function isChanged({ field, source }: FieldChange, { old, values }: Migrated): boolean {
  return !isSame(source && old[source.name], values[field.name]);
}

function isStuck({ problems }: Migrated): boolean {
  return problems.some(({ kind }) => kind !== "loss");
}

/** Notes the records in which a field's value changes. */
async function noteChanged(
  counts: Omit<Counts, "copies">,
  one: FieldChange,
  view: View,
  changed: Migrated[],
): Promise<void> {
  const { field, source, course } = one;
  if (changed.length === 0) return;
  changed.forEach(() => counts.changed.count(one));
  const shown =
    one.secret === true ? [] : changed.filter((record) => !isStuck(record)).slice(0, MOST_SAMPLES);
  const samples = shown.map(({ id, old, values }) => describeSample(id, field, source, old, values));
  counts.samples.set(one, [...(counts.samples.get(one) ?? []), ...samples].slice(0, MOST_SAMPLES));
  const converted = changed.filter(({ old }) => source && old[source.name] !== undefined);
  if (source === undefined || course === undefined || converted.length === 0) return;
  const undone: Earlier[] = [];
  for (const earlier of counts.undone.get(one) ?? listArrivals(course)) {
    const results = await view.records.resolveEach(converted, ({ old, values }) =>
      undoes(earlier, { source, old, converted: values[field.name], lookup: view.stored, now: view.now }),
    );
    if (results.every(Boolean)) undone.push(earlier);
  }
  counts.undone.set(one, undone);
}

export function checkRule(rule: RecordRule, { values }: Pick<Migrated, "values">, view: View): Problem[] {
  try {
    return rule.holds(values, view.migrated) ? [] : [breaking(rule)];
  } catch (error) {
    return [{ ...breaking(rule), what: `${rule.what} (${messageOf(error)})` }];
  }
}

/** What is wrong with a record in the light of others. Run it in `resolve`. */
function checkRelations(
  change: ResourceChange,
  pointing: FieldChange[],
  record: Migrated,
  view: View,
): Problem[] {
  const problems: Problem[] = [];
  for (const { field } of pointing) {
    for (const { to, id } of listRefs(field.type, record.values[field.name], [])) {
      if (id === soleIdOf(mustGet(view.migrated.resources, to)) || view.migrated.find(to, id) !== undefined)
        continue;
      const place = `${change.resource.name}.${field.name}`;
      const remedy = `${MEND}, or give ${place} a "backfill".`;
      problems.push({ kind: "breach", place, what: `would point to no existing ${to}`, remedy });
    }
  }
  // A record that could not be converted would break rules for that reason alone.
  if (isStuck(record)) return problems;
  for (const rule of change.rules) if (!rule.fields) problems.push(...checkRule(rule, record, view));
  return problems;
}

async function surveyRecords(
  pass: Pass,
  change: ResourceChange,
  findings: Findings,
): Promise<Omit<Counts, "copies">> {
  const counts = {
    changed: new Tally<FieldChange>(),
    samples: new Map<FieldChange, string[]>(),
    undone: new Map<FieldChange, readonly Earlier[]>(),
    held: new Tally<string>(),
    timers: new Tally<string>(),
  };
  const reworked = change.fields.filter((field) => field.reworked);
  if (reworked.length + change.dropped.length + change.rules.length === 0 && !change.retimed) return counts;
  const pointing = reworked.filter(
    ({ field }) => field.onDelete !== "keep" && targetsOf(field.type).length > 0,
  );
  const watched = [...change.dropped, ...reworked.flatMap(({ source }) => source ?? [])];
  const finders = change.rules.flatMap((rule) => (rule.fields ? [new ClashFinder(rule)] : []));
  for await (const [view, records] of pass.records(change, "Checking")) {
    const related = await view.records.resolveEach(records, (record) =>
      checkRelations(change, pointing, record, view),
    );
    for (const [index, record] of records.entries()) {
      const problems = [...record.problems, ...(related[index] ?? [])];
      if (problems.length > 0) findings.note(problems, record.id);
      for (const { name } of watched) if (record.old[name] !== undefined) counts.held.count(name);
    }
    for (const one of reworked)
      await noteChanged(
        counts,
        one,
        view,
        records.filter((record) => isChanged(one, record)),
      );
    for (const finder of finders) await finder.see(view, records);
    for (const edit of change.retimed ? await planTimers(pass, change, view, records) : []) {
      const verb = edit.due === undefined ? "remove" : edit.existed ? "move" : "set";
      if (edit.problem === undefined)
        counts.timers.count(`${verb} the timer ${change.resource.name}.${edit.transition}`);
      else findings.note([edit.problem], edit.record.id);
    }
  }
  for (const finder of finders)
    await finder.finish(
      () => pass.records(change, "Comparing"),
      (id) => findings.note([breaking(finder.rule)], id),
    );
  return counts;
}

/** They lapse anyway, and go only with the accounts, whose loss is told. */
const FLEETING: ReadonlySet<string> = new Set([SESSION, TOKEN, THROTTLE]);

async function surveyDropped({ sql }: Pass, { resource }: Shape, findings: Findings): Promise<void> {
  if (FLEETING.has(resource.name)) return;
  const table = tableName(resource.name);
  const count = await countRows(sql, table);
  if (count === 0) return;
  const what = "would be deleted, as this spec has no such resource";
  const ids = (await readFirstCells(sql, table, resource.id.field, 3)).map(String);
  findings.add({
    kind: "loss",
    place: resource.name,
    what,
    remedy: describeKeeping(resource.name),
    noun: "record",
    count,
    ids,
  });
}

/** Members get a record of a new `members` resource when a server starts, and nobody is there to fill it in. */
async function surveyProfiles({ sql, changes }: Pass, findings: Findings): Promise<void> {
  const resource = changes.added.find(({ name }) => name === accountsOf(changes.model.auth)?.members);
  if (resource === undefined || !changes.kept.has(MEMBER)) return;
  const table = tableName(MEMBER);
  const [count, ids] = [await countRows(sql, table), (await readFirstCells(sql, table, "id", 3)).map(String)];
  const what = "would have no value in their new profile, although it is required";
  const remedy = 'Give it a "default", or leave out "required".';
  for (const field of count === 0 ? [] : listProfileFields(resource)) {
    if (!isNeeded(field) || creationOf(resource).set.has(field.name)) continue;
    const place = `${resource.name}.${field.name}`;
    findings.add({ kind: "breach", place, what, remedy, noun: "member", count, ids });
  }
}

export async function survey(pass: Pass): Promise<Survey> {
  const findings = new Findings();
  const counts = new Map<ResourceChange, Counts>();
  for (const change of pass.changes.kept.values()) {
    const ofRecords = await surveyRecords(pass, change, findings);
    counts.set(change, { ...ofRecords, copies: await surveyArchives(pass, change, findings) });
  }
  for (const shape of pass.changes.dropped) await surveyDropped(pass, shape, findings);
  await surveyProfiles(pass, findings);
  return { counts, findings: findings.list() };
}
