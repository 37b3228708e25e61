import { SetupError } from "../model/errors.js";
import type { Model } from "../model/model.js";
import type { Database, Sql } from "../store/database.js";
import { readMeta, writeMeta } from "../store/format.js";
import { tableName } from "../store/layout.js";
import { applyChanges } from "./apply.js";
import { compareSchemas, isAdditive, listNewTargets } from "./changes.js";
import { promote } from "./fence.js";
import { formatFinding, type Finding } from "./findings.js";
import { Pass } from "./pass.js";
import type { Report } from "./rows.js";
import { decodeSchema, encodeSchema, fingerprintOf, SCHEMA } from "./schema.js";
import { listSteps, type Step } from "./steps.js";
import { survey, type Survey } from "./survey.js";

export interface Plan {
  readonly steps: readonly Step[];
  /** What stands in its way. */
  readonly findings: readonly Finding[];
  /** Whether servers that run the stored spec can go on. */
  readonly additive: boolean;
}

export interface Prepared {
  readonly plan: Plan;
  readonly pass: Pass;
  readonly surveyed: Survey;
}

export async function prepare(sql: Sql, model: Model, report: Report): Promise<Prepared> {
  const changes = compareSchemas(decodeSchema(await readMeta(sql, SCHEMA)), model);
  const pass = new Pass(sql, changes, report, Date.now());
  const surveyed = await survey(pass);
  const steps = await listSteps(sql, changes, surveyed);
  return { plan: { steps, findings: surveyed.findings, additive: isAdditive(changes) }, pass, surveyed };
}

/** What `migrate` would do now. It changes nothing and holds up no write. */
export async function planMigration(
  database: Database,
  model: Model,
  report: Report = (): void => undefined,
): Promise<Plan> {
  return (await database.snapshot((sql) => prepare(sql, model, report))).plan;
}

/** Throws, with the way forward, unless the plan may be carried out. */
export function checkPlan({ findings }: Plan, database: Database, model: Model, allowLoss: boolean): void {
  const blocking = findings.filter(({ kind }) => kind === "breach" || !allowLoss);
  if (blocking.length === 0) return;
  const backup =
    database.reader.dialect.name === "sqlite" ? "It takes a backup first." : "Take a backup first.";
  const permission = `To give up that data, run: ninefold migrate ${model.file} --db DB --allow-loss\n${backup}`;
  const parts = [
    `The data in ${database.name} does not fit ${model.file}. Nothing was changed.`,
    blocking.map(formatFinding).join("\n"),
    ...(blocking.some(({ kind }) => kind === "loss") ? [permission] : []),
  ];
  throw new SetupError(parts.join("\n\n"));
}

export async function carryOut({ plan, pass, surveyed }: Prepared): Promise<void> {
  const { sql, changes } = pass;
  await applyChanges(pass, surveyed);
  const schema = encodeSchema(changes.model);
  await writeMeta(sql, SCHEMA, schema);
  await promote(
    sql,
    fingerprintOf(schema),
    plan.additive ? listNewTargets(changes).map(tableName) : "retired",
  );
}
