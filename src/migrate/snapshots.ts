// Copies of records in the event log must keep to the current shape, because that is how they are rendered.
import { isSame } from "../model/json.js";
import { EVENT_RESOURCE } from "../model/resource.js";
import { isSecret, type Value, type Values } from "../model/value.js";
import type { Cell, Row, Sql } from "../store/database.js";
import { readMeta, writeMeta } from "../store/format.js";
import { tableName, TENANT } from "../store/layout.js";
import { isRenamed, type Changes, type ResourceChange } from "./changes.js";
import { convertRecord, type Problem } from "./convert.js";
import type { Findings } from "./findings.js";
import type { Pass, View } from "./pass.js";
import { scanRows, updateRows } from "./rows.js";

const LOG = tableName(EVENT_RESOURCE);
const COLUMNS = [
  { name: "data", type: "text" },
  { name: "previous", type: "text" },
] as const;

function reshapes({ fields, dropped }: ResourceChange): boolean {
  return (
    dropped.length > 0 ||
    fields.some(
      ({ field, source, reworked, fill }) => reworked || (source ? source.name !== field.name : fill),
    )
  );
}

interface Snapshot {
  readonly values: Values;
  readonly losses: Problem[];
}

/** The past need not keep today's rules, so all that can go wrong is that a value is lost. */
function convertSnapshot(change: ResourceChange, old: Values, view: View): Snapshot {
  const { values, problems } = convertRecord(change, old, view);
  const shown: Record<string, Value | undefined> = { ...values };
  const losses = problems.filter(({ kind }) => kind === "loss");
  for (const { field, source } of change.fields) {
    const had = source !== undefined && old[source.name] !== undefined;
    // A secret is not in the snapshot because it is secret, not because it is unset.
    if (isSecret(field) && !had) delete shown[field.name];
    if (!had || values[field.name] !== undefined) continue;
    const place = `${change.resource.name}.${field.name}`;
    const cause = problems.find((problem) => problem.kind === "breach" && problem.place.startsWith(place));
    if (cause !== undefined) losses.push({ ...cause, kind: "loss" });
  }
  return { values: shown, losses };
}

/** `previous` holds only what changed, with null for what was unset. */
function convertPrevious(
  change: ResourceChange,
  data: Values,
  previous: Values,
  after: Values,
  view: View,
): Snapshot {
  const whole = Object.entries({ ...data, ...previous }).filter(([, value]) => value !== null);
  const { values, losses } = convertSnapshot(change, Object.fromEntries(whole), view);
  const changed = change.fields
    .filter(({ field, source }) =>
      source ? source.name in previous : !isSame(values[field.name], after[field.name]),
    )
    .map(({ field }): [string, Value] => [field.name, values[field.name] ?? null]);
  return { values: Object.fromEntries(changed), losses };
}

interface Rewritten {
  readonly id: string;
  /** Absent if nothing differs. */
  readonly cells?: Row;
  readonly losses: Problem[];
}

function convertEvent(
  change: ResourceChange,
  [, id, dataText, previousText, seq]: Row,
  view: View,
): Rewritten {
  const data = JSON.parse(dataText as string) as Values;
  const previous = previousText === null ? undefined : (JSON.parse(previousText as string) as Values);
  const after = convertSnapshot(change, data, view);
  const before = previous && convertPrevious(change, data, previous, after.values, view);
  const same = isSame(after.values, data) && isSame(before?.values, previous);
  const encode = (snapshot?: Snapshot): Cell => (snapshot ? JSON.stringify(snapshot.values) : null);
  return {
    id: id as string,
    cells: same ? undefined : [seq ?? null, encode(after), encode(before)],
    losses: [...after.losses, ...(before?.losses ?? [])],
  };
}

async function* convertEvents(
  pass: Pass,
  change: ResourceChange,
  doing: string,
): AsyncGenerator<Rewritten[]> {
  if (!pass.changes.kept.has(EVENT_RESOURCE) || !reshapes(change)) return;
  const only = ["resource", change.stored.resource.name] as const;
  const selection = { table: LOG, columns: [TENANT, "id", "data", "previous"], only };
  for await (const rows of scanRows(
    pass.sql,
    selection,
    `${doing} the events of ${change.resource.name}`,
    pass.report,
  ))
    for (const [view, group] of pass.byTenant(rows))
      yield await view.records.resolveEach(group, (row) => convertEvent(change, row, view));
}

/** Gives the number of events to rewrite. */
export async function surveySnapshots(
  pass: Pass,
  change: ResourceChange,
  findings: Findings,
): Promise<number> {
  let count = 0;
  for await (const events of convertEvents(pass, change, "Checking")) {
    for (const { id, cells, losses } of events) {
      if (cells !== undefined) count++;
      if (losses.length > 0) findings.note(losses, id, "stored event");
    }
  }
  return count;
}

export async function rewriteSnapshots(pass: Pass, change: ResourceChange): Promise<void> {
  for await (const events of convertEvents(pass, change, "Rewriting"))
    await updateRows(
      pass.sql,
      LOG,
      COLUMNS,
      events.flatMap(({ cells }) => (cells ? [cells] : [])),
    );
}

async function relabel(sql: Sql, from: string, to: string): Promise<void> {
  await sql.run(
    `UPDATE ${LOG} SET resource = ?, operation = CAST(? AS TEXT) || substr(operation, ${from.length + 1}) WHERE resource = ?`,
    [to, to, from],
  );
}

/** The events of a dropped resource stay in the log, and must not be taken for those of a later one with its name. */
export async function relabelSnapshots(sql: Sql, { kept, added, dropped }: Changes): Promise<void> {
  if (!kept.has(EVENT_RESOURCE)) return;
  const renamed = [...kept.values()].filter(isRenamed);
  for (const { name } of [...added, ...renamed.map(({ resource }) => resource)])
    if ((await readMeta(sql, `dropped ${name}`)) !== undefined) await relabel(sql, name, `${name} (dropped)`);
  for (const { stored, resource } of renamed) await relabel(sql, stored.resource.name, resource.name);
  for (const { resource } of dropped) await writeMeta(sql, `dropped ${resource.name}`, "");
}
