// The event log and histories hold copies of records. These must keep to the current shape, by which they are rendered.
import { CHANGES_FIELD, SUBJECT_FIELD } from "../../core/model/history.js";
import { isObject, isSame } from "../../core/model/json.js";
import { EVENT_RESOURCE } from "../../core/model/resource.js";
import type { Id, Values } from "../../core/model/value.js";
import { listMentions } from "../../core/model/mentions.js";
import { ABOUT, MENTION_HASH, toMention } from "../../core/model/personal.js";
import { updateRows, type Selection } from "../../store/bulk.js";
import type { Cell, Row, Sql } from "../../store/database.js";
import { readMeta, writeMeta } from "../../store/format.js";
import { tableName, TENANT } from "../../store/layout.js";
import { relabelEvents, relabelHistory } from "../../store/tables.js";
import { listRefs } from "../../runtime/engine/refs.js";
import { becomesPersonal, isRenamed, type Changes, type ResourceChange } from "./changes.js";
import type { Problem } from "./convert.js";
import type { Findings } from "./findings.js";
import type { Pass, View } from "./pass.js";
import { scanRows } from "./rows.js";
import { convertEntry, convertPrevious, convertRelated, convertSnapshot } from "./snapshots.js";

type Copies = readonly (Values | undefined)[];

/** Where copies of one resource's records are kept. Its `columns` hold them, as JSON. */
export interface Archive extends Selection {
  readonly noun: string;
  readonly plural: string;
  /** The column that `convert` gets as `subject`. */
  readonly subject: string;
  convert(copies: Copies, subject: Id, view: View): [Copies, Problem[]];
}

function movesValues({ fields, dropped }: ResourceChange): boolean {
  return (
    dropped.length > 0 ||
    fields.some(({ field, source, reworked }) => source && (reworked || source.name !== field.name))
  );
}

/** What a mail or a variable has read is not known of an earlier event, so it mentions all that its record points to. */
function convertMentions(
  { model, renames, kept }: Changes,
  { resource }: ResourceChange,
  data: Values,
  context: Values = {},
): string[] {
  const earlier = ((context[ABOUT] ?? []) as string[]).map((mention) => {
    const name = mention.slice(MENTION_HASH + 1);
    return mention.slice(0, MENTION_HASH + 1) + (renames.get(name) ?? name);
  });
  const pointed = [...resource.fields.values()].flatMap(({ name, type }) => listRefs(type, data[name], []));
  const found = [
    ...listMentions(model.resources, resource, data, context),
    ...pointed.map(({ to, id }) => toMention(to, id)),
  ];
  const isNew = (mention: string): boolean => {
    const change = kept.get(mention.slice(MENTION_HASH + 1));
    return change !== undefined && becomesPersonal(change);
  };
  return [...new Set([...earlier, ...found.filter(isNew)])];
}

function eventsOf(changes: Changes, change: ResourceChange): Archive | undefined {
  const { kept } = changes;
  const isTouched =
    movesValues(change) || change.fields.some(({ reworked, fill }) => reworked || fill !== undefined);
  // Its events may hold other records, which an earlier spec had them capture.
  const othersMove = [...kept.values()].some((other) => movesValues(other) || isRenamed(other));
  const marks = [...kept.values()].some(becomesPersonal);
  if (!kept.has(EVENT_RESOURCE) || !(isTouched || othersMove || marks)) return undefined;
  const convert: Archive["convert"] = ([data = {}, previous, context], _, view) => {
    const after = convertSnapshot(change, data, view);
    const before = previous && convertPrevious(change, data, previous, after.values, view);
    const related = isObject(context?.related) ? convertRelated(changes, context.related, view) : undefined;
    const converted = context && { ...context, related };
    const about = convertMentions(changes, change, after.values, converted);
    return [
      [after.values, before?.values, about.length === 0 ? converted : { ...converted, [ABOUT]: about }],
      [...after.losses, ...(before?.losses ?? [])],
    ];
  };
  const only = ["resource", change.stored.resource.name] as const;
  const names = { noun: "stored event", plural: "stored events" };
  return {
    ...names,
    table: tableName(EVENT_RESOURCE),
    columns: ["data", "previous", "context"],
    only,
    having: isTouched || marks ? undefined : "context",
    subject: "id",
    convert,
  };
}

/** The table of a history that is stored and stays. */
function historyTableOf({ renames }: Changes, { stored }: ResourceChange): string | undefined {
  const { history } = stored.resource;
  return history !== undefined && renames.has(history) ? tableName(history) : undefined;
}

function historyOf(changes: Changes, change: ResourceChange): Archive | undefined {
  const table = historyTableOf(changes, change);
  if (table === undefined || !movesValues(change)) return undefined;
  const convert: Archive["convert"] = ([entry], id, view) => {
    const { values, losses } = convertEntry(change, id, entry as Record<string, Values>, view);
    return [[values], losses];
  };
  const names = { noun: "history record", plural: "history records" };
  return { ...names, table, columns: [CHANGES_FIELD], subject: SUBJECT_FIELD, convert };
}

interface Rewritten {
  readonly id: Id;
  /** Absent if nothing differs. */
  readonly cells?: Row;
  readonly losses: Problem[];
}

function convertRow(archive: Archive, [, id, subject, ...rest]: Row, view: View): Rewritten {
  const stored = rest
    .slice(0, -1)
    .map((cell) => (cell === null ? undefined : (JSON.parse(cell as string) as Values)));
  const [copies, losses] = archive.convert(stored, subject as Id, view);
  const same = copies.every((copy, index) => isSame(copy, stored[index]));
  const encode = (copy: Values | undefined): Cell => (copy === undefined ? null : JSON.stringify(copy));
  return { id: id as Id, cells: same ? undefined : [rest.at(-1) ?? null, ...copies.map(encode)], losses };
}

async function* convertRows(
  pass: Pass,
  change: ResourceChange,
  archive: Archive,
  verb: string,
): AsyncGenerator<Rewritten[]> {
  const selection = { ...archive, columns: [TENANT, "id", archive.subject, ...archive.columns] };
  const doing = `${verb} the ${archive.plural} of ${change.resource.name}`;
  for await (const rows of scanRows(pass.sql, selection, doing, pass.report))
    for (const [view, group] of pass.byTenant(rows))
      yield await view.records.resolveEach(group, (row) => convertRow(archive, row, view));
}

/** Gives the archives that have rows to rewrite, and how many. */
export async function surveyArchives(
  pass: Pass,
  change: ResourceChange,
  findings: Findings,
): Promise<Map<Archive, number>> {
  const counts = new Map<Archive, number>();
  for (const archive of [eventsOf(pass.changes, change), historyOf(pass.changes, change)]) {
    if (archive === undefined) continue;
    for await (const rows of convertRows(pass, change, archive, "Checking")) {
      for (const { id, cells, losses } of rows) {
        if (cells !== undefined) counts.set(archive, (counts.get(archive) ?? 0) + 1);
        if (losses.length > 0) findings.note(losses, id, archive.noun);
      }
    }
  }
  return counts;
}

export async function rewriteArchive(pass: Pass, change: ResourceChange, archive: Archive): Promise<void> {
  const targets = archive.columns.map((name) => ({ name, type: "text" as const }));
  for await (const rows of convertRows(pass, change, archive, "Rewriting"))
    await updateRows(
      pass.sql,
      archive.table,
      targets,
      rows.flatMap(({ cells }) => (cells ? [cells] : [])),
    );
}

export async function relabelArchives(sql: Sql, changes: Changes): Promise<void> {
  const { kept, added, dropped } = changes;
  const renamed = [...kept.values()].filter(isRenamed);
  for (const change of renamed) {
    const table = historyTableOf(changes, change);
    if (table !== undefined)
      await relabelHistory(sql, table, change.stored.resource.name, change.resource.name);
  }
  if (!kept.has(EVENT_RESOURCE)) return;
  // The events of a dropped resource stay in the log, and must not be taken for those of a later one with its name.
  for (const { name } of [...added, ...renamed.map(({ resource }) => resource)])
    if ((await readMeta(sql, `dropped ${name}`)) !== undefined)
      await relabelEvents(sql, name, `${name} (dropped)`);
  for (const { stored, resource } of renamed) await relabelEvents(sql, stored.resource.name, resource.name);
  for (const { resource } of dropped) await writeMeta(sql, `dropped ${resource.name}`, "");
}
