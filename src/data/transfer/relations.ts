// Holds loaded records to their refs and invariants, once all of them are in.
import { targetsOf } from "../../core/model/walk.js";
import { Records } from "../../runtime/engine/records.js";
import { listRefs } from "../../runtime/engine/refs.js";
import { traceReading } from "../../core/expression/dependencies.js";
import { readsZone } from "../../core/expression/literals.js";
import { treeOf, walk } from "../../core/expression/syntax.js";
import { ClashFinder } from "../migrate/clashes.js";
import type { View } from "../migrate/pass.js";
import { listRules, type RecordRule, type Rule } from "../migrate/rules.js";
import { checkRule } from "../migrate/survey.js";
import type { Model } from "../../core/model/model.js";
import type { Invariant, Resource } from "../../core/model/resource.js";
import type { Field, Values } from "../../core/model/value.js";
import { readPages, refreshStatistics, type CatalogueTable } from "../../store/catalogue.js";
import type { Sql } from "../../store/database.js";
import { TENANT } from "../../store/layout.js";
import { createDecoder } from "./values.js";
import type { Breach, Verdict } from "./verdict.js";

/** The line of each row number. It keeps runs, of which a table without gaps has one. */
export class RowLines {
  /** First row number, first line and length. */
  readonly #runs: [number, number, number][] = [];

  get isEmpty(): boolean {
    return this.#runs.length === 0;
  }

  add(seq: number, line: number): void {
    const run = this.#runs.at(-1);
    if (run !== undefined && seq === run[0] + run[2] && line === run[1] + run[2]) run[2]++;
    else this.#runs.push([seq, line, 1]);
  }

  /** In the order of the row numbers. */
  *[Symbol.iterator](): Generator<number> {
    for (const [, line, length] of this.#runs.toSorted((a, b) => a[0] - b[0]))
      for (let step = 0; step < length; step++) yield line + step;
  }
}

export interface Stored {
  readonly table: CatalogueTable;
  readonly resource: Resource;
  readonly lines: RowLines;
}

interface Load {
  readonly sql: Sql;
  readonly model: Model;
  readonly tenant: string | undefined;
  readonly verdict: Verdict;
  /** Its rows are known to differ from those that were exported, so a broken invariant may be the editor's doing. */
  readonly edited: boolean;
}

/** A record, with its line as the id by which the checks name it. */
interface Placed {
  readonly id: number;
  readonly values: Values;
}

/** The loaded records, in batches of one tenant each. */
async function* readBack(
  { sql, model, tenant: only }: Load,
  { table, resource, lines }: Stored,
): AsyncGenerator<[View, Placed[]]> {
  const decode = createDecoder(table, resource, sql.vault);
  const owner = table.columns.findIndex(({ name }) => name === TENANT);
  const places = lines[Symbol.iterator]();
  for await (const page of readPages(sql, table, only)) {
    const groups = new Map<string, Placed[]>();
    for (const row of page) {
      const [tenant, placed] = [
        row[owner] as string,
        { id: places.next().value as number, values: decode(row) },
      ];
      if (groups.get(tenant)?.push(placed) === undefined) groups.set(tenant, [placed]);
    }
    for (const [tenant, group] of groups) {
      const records = new Records(model, sql, tenant);
      yield [{ tenant, records, stored: records, migrated: records, now: Date.now() }, group];
    }
  }
}

/** Release 0.1.0 had other results for these functions, on records with such text in their JSON. */
const CORRECTED: readonly [functions: readonly string[], text: RegExp][] = [
  [
    ["indexOf", "lastIndexOf", "substring", "split", "trim", "lowerAscii", "upperAscii", "matches"],
    /\P{ASCII}/u,
  ],
  [["int", "uint"], /" *"/],
  [["duration"], /"-[\d.]+[a-z]/],
];

/** Whether a record can have come to break a rule without a write or a migration that tested it. */
type Excuse = (values: Values) => boolean;

function findExcuse({ resources }: Model, resource: Resource, invariant: Invariant, rule: Rule): Excuse {
  const own = [invariant.when, invariant.kind === "condition" ? invariant.that : undefined];
  const expressions = [
    ...traceReading(
      resources,
      resource.name,
      own.filter((one) => one !== undefined),
    ).expressions,
  ];
  const calls = expressions
    .flatMap((expression) => [...walk(treeOf(expression))])
    .filter((node) => node.op === "call" || node.op === "rcall");
  const drifts =
    rule.reads?.some((name) => resources.get(name)?.historyOf !== undefined) === true ||
    calls.some(readsZone) ||
    // A migration tests a rule again only if its signature changes.
    expressions.some(
      ({ source, functions = [] }) =>
        functions.length > 0 || !rule.signature.includes(JSON.stringify(source)),
    );
  const corrected = CORRECTED.filter(([names]) => calls.some(({ args }) => names.includes(args[0])));
  return (values) => drifts || corrected.some(([, text]) => text.test(JSON.stringify(values)));
}

/** The database has seen to the keys. */
function listInvariants(model: Model, resource: Resource): Map<Rule, Excuse> {
  const rules = listRules(resource).flatMap((rule): [Rule, Excuse][] => {
    const invariant = resource.invariants.find(({ name }) => rule.place === `${resource.name}.${name}`);
    return invariant && rule.reads ? [[rule, findExcuse(model, resource, invariant, rule)]] : [];
  });
  return new Map(rules);
}

function findDangling(
  table: string,
  { name, type, default: fallback }: Field,
  values: Values,
  view: View,
): Breach[] {
  // The runtime does not look up a plain default.
  const unchecked = fallback?.kind === "literal" ? listRefs(type, fallback.value, []) : [];
  return listRefs(type, values[name], [table, name])
    .filter(({ to, id }) => view.records.find(to, id) === undefined)
    .map(({ to, id, path }) => ({
      rule: `${table}.${name} ref`,
      message: `${path.join(".")} must be the id of an existing ${to}`,
      excused: unchecked.some((ref) => ref.to === to && ref.id === id),
    }));
}

async function checkResource(load: Load, stored: Stored, progress: (table: string) => void): Promise<void> {
  const { table, resource } = stored;
  const { verdict } = load;
  const pointing = [...resource.fields.values()].filter(
    ({ type, onDelete }) => onDelete !== "keep" && targetsOf(type).length > 0,
  );
  const invariants = listInvariants(load.model, resource);
  if (pointing.length + invariants.size === 0) return;
  const breach = (rule: Rule, message: string, values: Values = {}): Breach => ({
    rule: rule.place,
    message: `${rule.place}: this record ${message}`,
    excused: !load.edited && invariants.get(rule)?.(values) === true,
  });
  const conditions = [...invariants.keys()].filter((rule): rule is RecordRule => !rule.fields);
  const finders = [...invariants.keys()].flatMap((rule) => (rule.fields ? [new ClashFinder(rule)] : []));
  for await (const [view, batch] of readBack(load, stored)) {
    // A family that is half removed keeps no rules.
    const found = await view.records.resolveEach(batch, (record) =>
      view.records.isOutOfReach(resource, record.values)
        ? []
        : [
            ...pointing.flatMap((field) => findDangling(table.name, field, record.values, view)),
            ...conditions.flatMap((rule) =>
              checkRule(rule, record, view).map(({ what }) => breach(rule, what, record.values)),
            ),
          ],
    );
    for (const [index, { id }] of batch.entries())
      for (const one of found[index] ?? []) verdict.note(id, one);
    for (const finder of finders) await finder.see(view, batch);
    progress(table.name);
  }
  for (const finder of finders) {
    const { rule } = finder;
    let first: number | undefined;
    await finder.finish(
      () => readBack(load, stored),
      (line) => {
        if (first === undefined) first = line as number;
        else verdict.note(line as number, breach(rule, `and that of line ${first} ${rule.what}`));
      },
    );
  }
}

export async function checkRelations(
  load: Load,
  stored: readonly Stored[],
  progress: (table: string) => void,
): Promise<void> {
  const filled = stored.filter(({ lines }) => !lines.isEmpty);
  for (const { table } of filled) await refreshStatistics(load.sql, table.name);
  for (const one of filled) await checkResource(load, one, progress);
}
