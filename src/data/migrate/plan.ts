import type { Clock } from "../../core/model/clock.js";
import { SetupError } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { templateText, type StringType } from "../../core/model/value.js";
import type { Database, Sql } from "../../store/database.js";
import { doubtProfiles } from "../../store/directory.js";
import { readMeta, writeMeta } from "../../store/format.js";
import { tableName } from "../../store/layout.js";
import { dropTallies } from "../../store/tallies.js";
import { applyChanges, listAltered } from "./apply.js";
import { readsField } from "./backfill.js";
import { keepsFiles } from "../../core/model/files.js";
import { EVENT_RESOURCE } from "../../core/model/resource.js";
import { scrubDeleted } from "../../store/mentions.js";
import { createLedger, hasLedger, recountUses } from "../../store/files/ledger.js";
import { compareSchemas, isAdditive, listNewTargets, movesFiles } from "./changes.js";
import { followCourse } from "./course.js";
import { promote, readStanding } from "../../store/fence.js";
import { formatFinding, type Finding } from "./findings.js";
import { extend, readAccount, writeAccount, type Account, type Lineage } from "./lineage.js";
import { Pass } from "./pass.js";
import type { Report } from "./rows.js";
import { applyCrons, compareCrons, listCronSteps, listRenamedCrons, type CronChange } from "./crons.js";
import { listRenamed, surveyBegun } from "./schedules.js";
import { decodeCrons, decodeSchema, listCronRules, encodeSchema, fingerprintOf, SCHEMA } from "./schema.js";
import { listSteps, type Step } from "./steps.js";
import { survey, type Survey } from "./survey.js";

export interface Plan {
  readonly steps: readonly Step[];
  /** What stands in its way. */
  readonly findings: readonly Finding[];
  /** Whether servers that run the stored spec can go on. */
  readonly additive: boolean;
  /** The stored schema that it starts from. */
  readonly from: string | undefined;
  /** The tables that change their shape. */
  readonly altered: readonly string[];
  /** The fields whose backfills the operator has asked to run. */
  readonly ordered: readonly string[];
}

export interface Prepared {
  readonly plan: Plan;
  readonly pass: Pass;
  readonly surveyed: Survey;
  readonly crons: readonly CronChange[];
  /** The fingerprints that the account covers afterwards. */
  readonly schemas: readonly string[];
}

export interface PlanOptions {
  /** Hears of progress, if there is anything to migrate. */
  readonly report?: Report;
  /** Fields, as `RESOURCE.FIELD`, whose backfills run although the values may have been converted before. */
  readonly convert?: readonly string[];
  /** Schedules start by it. */
  readonly clock?: Clock;
}

function checkOrdered(model: Model, ordered: readonly string[]): void {
  const fields = [...model.resources.values()].flatMap(({ name, fields: all, states }) => [
    ...[...all.values()].filter(({ backfill }) => backfill).map((field) => `${name}.${field.name}`),
    ...states.filter(({ replaced }) => replaced.size > 0).map(({ field }) => `${name}.${field}`),
  ]);
  const odd = ordered.find((place) => !fields.includes(place));
  if (odd === undefined) return;
  throw new SetupError(
    `--convert ${odd}: ${model.file} has no "backfill" or "replaced" there. It takes RESOURCE.FIELD of a field that has one. Nothing was changed.`,
  );
}

export async function prepare(sql: Sql, model: Model, options: PlanOptions): Promise<Prepared> {
  const { report = (): void => undefined, convert = [] } = options;
  checkOrdered(model, convert);
  const [stored, schema] = [await readMeta(sql, SCHEMA), encodeSchema(model)];
  const [account, fingerprint] = [await readAccount(sql), fingerprintOf(schema)];
  const covered = [...account.schemas, ...(stored === undefined ? [] : [fingerprintOf(stored)])];
  const revisited = !covered.includes(fingerprint) && (await readStanding(sql, fingerprint)) !== undefined;
  // An order holds for one migration. Given again, it finds that done.
  const ordered = stored === schema ? [] : convert;
  const changes = compareSchemas(decodeSchema(stored), model, { account, revisited, ordered });
  const pass = new Pass(sql, changes, report, Date.now(), options.clock);
  const surveyed = await survey(pass);
  const crons = compareCrons(decodeCrons(stored), listCronRules(model));
  const steps = [...(await listSteps(sql, changes, surveyed)), ...(await listCronSteps(pass, crons))];
  const renamed = [...[...changes.kept.values()].flatMap(listRenamed), ...listRenamedCrons(crons)];
  const findings = [...surveyed.findings, ...(await surveyBegun(sql, renamed))];
  const plan = {
    steps,
    findings,
    additive: isAdditive(changes) && crons.length === 0,
    from: stored,
    altered: listAltered(changes, surveyed),
    ordered,
  };
  return { plan, pass, surveyed, crons, schemas: [...new Set([...covered, fingerprint])] };
}

/** What `migrate` would do now. It changes nothing and holds up no write. */
export async function planMigration(
  database: Database,
  model: Model,
  options: PlanOptions = {},
): Promise<Plan> {
  return (await database.snapshot((sql) => prepare(sql, model, options))).plan;
}

/** Why the plan may not be carried out, if so, and the way forward. */
export function explainRefusal(
  { findings, ordered }: Plan,
  database: Database,
  model: Model,
  allowLoss: boolean,
): string | undefined {
  const blocking = findings.filter(({ kind }) => kind !== "loss" || !allowLoss);
  if (blocking.length === 0) return undefined;
  const backup = database.file === undefined ? "Take a backup first." : "It takes a backup first.";
  // Each command repeats the flags that were given, or following one would only lead back to the other.
  const command = (places: readonly string[], loses: boolean): string =>
    `ninefold migrate ${model.file} --db DB${[...new Set(places)].map((place) => ` --convert ${place}`).join("")}${loses ? " --allow-loss" : ""}`;
  const permission = `To give up that data, run: ${command(ordered, true)}\n${backup}`;
  const doubted = blocking.filter(({ kind }) => kind === "doubt").map(({ place }) => place);
  const order = `When the spec says that, see what it would do, and then run the same without --plan:\n${command([...ordered, ...doubted], allowLoss)} --plan`;
  const parts = [
    `The data in ${database.name} does not fit ${model.file}. Nothing was changed.`,
    blocking.map(formatFinding).join("\n"),
    ...(doubted.length > 0 ? [order] : []),
    ...(blocking.some(({ kind }) => kind === "loss") ? [permission] : []),
  ];
  return parts.join("\n\n");
}

function traceFields({ counts }: Survey): Account["fields"] {
  const lineages: Record<string, Lineage> = {};
  for (const [{ resource, fields }, { undone, held }] of counts) {
    for (const one of fields) {
      const { field, source, course, replaced = [] } = one;
      if (source === undefined || course === undefined) continue;
      const readers = fields.flatMap(({ field: { name, backfill } }) =>
        backfill && name !== field.name && readsField(backfill, source.name)
          ? [{ unit: course.lineage.unit, name, backfill: templateText(backfill) }]
          : [],
      );
      const moves = [...replaced].filter(([state]) => (source.type as StringType).enum?.includes(state));
      const evidence = { held: held.has(source.name), undone: undone.get(one)?.[0] };
      const lineage = followCourse(course, field, evidence);
      lineages[`${resource.name}.${field.name}`] = extend(lineage, {
        readers,
        moves: moves.length > 0 ? moves : undefined,
      });
    }
  }
  return lineages;
}

export async function carryOut({ plan, pass, surveyed, crons, schemas }: Prepared): Promise<void> {
  const { sql, changes } = pass;
  await applyChanges(pass, surveyed);
  if (keepsFiles(changes.model) && !(await hasLedger(sql))) await createLedger(sql);
  else if (movesFiles(changes)) await recountUses(sql, changes.model);
  for (const change of changes.kept.values())
    if (change.fields.some(({ field, source }) => field.personal && source && !source.personal))
      await scrubDeleted(sql, change.resource, changes.kept.has(EVENT_RESOURCE), pass.now);
  await applyCrons(pass, crons);
  await dropTallies(sql);
  const schema = encodeSchema(changes.model);
  await writeMeta(sql, SCHEMA, schema);
  await doubtProfiles(sql, changes.model);
  await writeAccount(sql, { schemas, fields: traceFields(surveyed) });
  await promote(
    sql,
    fingerprintOf(schema),
    plan.additive ? listNewTargets(changes).map(tableName) : "retired",
  );
}
