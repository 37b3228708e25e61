// What differs between the stored schema and the model. No data is read here.
import { accountsOf, isOfAccounts, MEMBER } from "../../core/model/accounts.js";
import type { Violation } from "../../core/model/errors.js";
import { holdsFiles } from "../../core/model/files.js";
import type { Model } from "../../core/model/model.js";
import { refTo, type Choice, type Resource } from "../../core/model/resource.js";
import { templateText, type Field, type Template, type Value } from "../../core/model/value.js";
import { targetsOf } from "../../core/model/walk.js";
import { describeDerived } from "../../store/columns.js";
import { isSealed } from "../../store/vault.js";
import { checkConstraints } from "../../core/values/constraints.js";
import { bindBackfill, isSameBackfill, listReads } from "./backfill.js";
import { listRecurring } from "../../core/model/schedule.js";
import { isAlwaysSet, isPersonal } from "../../core/model/personal.js";
import { chooseCourse, type Course } from "./course.js";
import { findReaders, recall, type Account } from "./lineage.js";
import { listMigrationRules, type Rule } from "./rules.js";
import { listSecrets, touchesSecret } from "./samples.js";
import { listTimers, storedFields, type Schema, type Shape } from "./schema.js";
import { admits, findSource, type Renames } from "./types.js";

export interface FieldChange {
  readonly field: Field;
  /** Absent for a new field. */
  readonly source?: Field;
  /** Whether each record's value has to be worked out and checked. */
  readonly reworked: boolean;
  /** The columns that are worked out from it are others than before. */
  readonly relaid?: boolean;
  /** Gives a value to a record that has none, or whose value no longer fits. */
  readonly fill?: Template;
  /** For a stored field: whether its values are converted. */
  readonly course?: Course;
  /** The stored fields that the backfill reads, and that have been converted since it was written. */
  readonly outdated?: readonly string[];
  /** Its values, or what its backfill reads, may hold a secret, so no message shows them. */
  readonly secret?: boolean;
  /** The value of a new field in every record, which the column's default supplies without a rewrite. */
  readonly constant?: Value;
  /** Picks the state that stored records start in. */
  readonly choice?: Choice;
  /** Stored records are numbered in the order of their creation. */
  readonly numbered?: boolean;
  /** It holds the roles of a member, an invitation or a key, of which the spec may have dropped some. */
  readonly holdsRoles?: boolean;
  /** For a state field. */
  readonly replaced?: ReadonlyMap<string, string>;
}

export interface ResourceChange {
  readonly stored: Shape;
  readonly resource: Resource;
  readonly fields: readonly FieldChange[];
  readonly dropped: readonly Field[];
  /** The rules that stored records are not known to keep. */
  readonly rules: readonly Rule[];
  /** Whether stored timers have to be worked out again. */
  readonly retimed: boolean;
}

export interface Changes {
  readonly model: Model;
  readonly schema: Schema;
  readonly renames: Renames;
  /** One for each resource that is stored and stays, changed or not, by its new name. */
  readonly kept: ReadonlyMap<string, ResourceChange>;
  readonly added: readonly Resource[];
  readonly dropped: readonly Shape[];
}

/** What is known beyond the two schemas. */
export interface Past {
  readonly account: Account;
  /** The database has had the new schema before, at a time that its account does not cover. */
  readonly revisited: boolean;
  /** The fields whose backfills the operator has asked to run, as `RESOURCE.FIELD`. */
  readonly ordered: readonly string[];
}

interface Pairing {
  readonly stored: Shape;
  readonly resource: Resource;
  readonly renames: Renames;
  readonly past: Past;
  /** The names of all fields that hold a secret, under either schema. */
  readonly secrets: ReadonlySet<string>;
  readonly settings: Model["settings"];
}

/** Whether the backfill is run on values that the records have. */
export function isConverting({ course }: FieldChange): boolean {
  return course?.kind === "convert" || course?.kind === "edited";
}

function bind(backfill: Template | undefined, { resource }: Shape): Template | undefined {
  return backfill && bindBackfill(backfill, refTo(resource), resource.fields);
}

function listOutdated({ name, backfill }: Field, { stored, resource, past }: Pairing): string[] {
  if (backfill === undefined || past.ordered.includes(`${resource.name}.${name}`)) return [];
  const { fields } = stored.resource;
  return listReads(backfill, [...fields.keys()]).filter((read) => {
    const field = fields.get(read);
    const lineage = field && recall(past.account, stored, field);
    return (
      lineage && findReaders(lineage, name, templateText(backfill)).some(({ unit }) => unit !== lineage.unit)
    );
  });
}

function isConstant(field: Field, value: Value): boolean {
  const violations: Violation[] = [];
  checkConstraints(field.type, value, [], violations);
  // A fraction could come back from SQL text as another double.
  const exact = typeof value !== "number" || Number.isSafeInteger(value);
  return exact && violations.length === 0 && !isSealed(field) && targetsOf(field.type).length === 0;
}

function addField(field: Field, { resource, stored }: Pairing): FieldChange {
  const initial = resource.states.find((machine) => machine.field === field.name)?.initial;
  let fill = bind(field.backfill, stored);
  if (typeof initial === "object") return { field, choice: initial, reworked: true };
  if (field.counter !== undefined && fill === undefined) return { field, numbered: true, reworked: true };
  if (initial !== undefined) fill = { kind: "literal", value: initial };
  else if (field.required && field.default?.kind === "literal") fill ??= field.default;
  if (fill?.kind === "literal" && fill.value !== null && isConstant(field, fill.value))
    return { field, fill, constant: fill.value, reworked: false };
  return { field, fill, reworked: fill !== undefined || field.required };
}

function keepField(
  field: Field,
  source: Field,
  { resource, stored, renames, past, settings }: Pairing,
): FieldChange {
  // A subscription may go on naming an event type that the spec has dropped: it just matches nothing.
  const subscribes = field.name === resource.eventTypesField;
  const retyped = !subscribes && !admits(source.type, field.type, renames);
  const lineage = recall(past.account, stored, source);
  const ordered = past.ordered.includes(`${resource.name}.${field.name}`);
  const course = chooseCourse({
    field,
    source,
    stored,
    renames,
    lineage,
    revisited: past.revisited,
    ordered,
    settings,
  });
  const reworked =
    retyped ||
    course.kind !== "keep" ||
    (field.required && !source.required) ||
    (isAlwaysSet(field) && !isAlwaysSet(source)) ||
    isSealed(field) !== isSealed(source);
  // A backfill left over from an earlier migration must not overwrite what has been written since.
  const isLeftOver = isSameBackfill(
    field.backfill && templateText(field.backfill),
    stored.backfills.get(source.name),
  );
  const fill = !isLeftOver || field.required || ordered ? bind(field.backfill, stored) : undefined;
  const machine = resource.states.find((other) => other.field === field.name);
  return {
    field,
    source,
    reworked,
    relaid: describeDerived(field) !== describeDerived(source),
    fill: reworked ? fill : undefined,
    course,
    replaced: machine?.replaced,
    holdsRoles: isOfAccounts(resource.name) && field.name === "roles",
  };
}

type FieldsChange = Omit<ResourceChange, "rules" | "retimed">;

function compareFields(pairing: Pairing): FieldsChange {
  const { stored, resource } = pairing;
  const left = new Map(stored.resource.fields);
  const current = storedFields(resource);
  // A stored field goes to the one with its role, else its name, else a `was`.
  const claimOf = ({ role, name }: Field): number =>
    role !== "data" && role !== "state" ? 0 : left.has(name) ? 1 : 2;
  const sources = new Map<Field, Field>();
  for (const field of current.toSorted((a, b) => claimOf(a) - claimOf(b))) {
    const source = findSource(field, left);
    if (source !== undefined && left.delete(source.name)) sources.set(field, source);
  }
  const fields = current.map((field) => {
    const source = sources.get(field);
    const change = source ? keepField(field, source, pairing) : addField(field, pairing);
    const outdated =
      change.fill === undefined || isConverting(change) ? undefined : listOutdated(field, pairing);
    return { ...change, outdated, secret: change.reworked && touchesSecret(field, source, pairing.secrets) };
  });
  return { stored, resource, fields, dropped: [...left.values()] };
}

/** `reworked` names the resources in which values may change. */
function compareRules(change: FieldsChange, reworked: ReadonlySet<string>): ResourceChange {
  const { stored, resource, fields } = change;
  const isAmong = (names: readonly string[] | undefined, test: (field: FieldChange) => boolean): boolean =>
    fields.some((one) => names?.includes(one.field.name) === true && test(one));
  const rules = listMigrationRules(resource).filter(({ signature, fields: keyed, reads }) => {
    // Unset values never clash.
    if (isAmong(keyed, (one) => !one.source && !one.fill && !one.reworked)) return false;
    if (!stored.rules.includes(signature) || reads?.some((name) => reworked.has(name)) === true) return true;
    return isAmong(keyed, (one) => one.reworked || one.field.name !== one.source?.name);
  });
  const timed = resource.states
    .flatMap(({ transitions }) => transitions)
    .flatMap(({ timer }) =>
      timer
        ? [resource.name, ...(timer.kind === "at" ? timer.dependencies.map((read) => read.resource) : [])]
        : [],
    );
  const scheduled = listRecurring(resource).flatMap(({ schedule }) =>
    schedule.dependencies.map((read) => read.resource),
  );
  const retimed =
    JSON.stringify(listTimers(resource)) !== JSON.stringify(stored.timers) ||
    [...timed, ...scheduled].some((name) => reworked.has(name));
  return { ...change, rules, retimed };
}

export function compareSchemas(schema: Schema, model: Model, past: Past): Changes {
  const left = new Map(schema);
  const pairs: [Shape, Resource][] = [];
  const added: Resource[] = [];
  for (const resource of model.resources.values()) {
    const stored = left.get(resource.name) ?? left.get(resource.was ?? "");
    if (stored !== undefined && left.delete(stored.resource.name)) pairs.push([stored, resource]);
    else added.push(resource);
  }
  const renames = new Map(pairs.map(([stored, resource]) => [stored.resource.name, resource.name]));
  const secrets = listSecrets([
    ...model.resources.values(),
    ...[...schema.values()].map(({ resource }) => resource),
  ]);
  const compared = pairs.map(([stored, resource]) =>
    compareFields({ stored, resource, renames, past, secrets, settings: model.settings }),
  );
  const reworked = new Set(
    compared.filter(({ fields }) => fields.some((one) => one.reworked)).map(({ resource }) => resource.name),
  );
  const kept = new Map(compared.map((change) => [change.resource.name, compareRules(change, reworked)]));
  return { model, schema, renames, kept, added, dropped: [...left.values()] };
}

export function isRenamed({ stored, resource }: ResourceChange): boolean {
  return stored.resource.name !== resource.name;
}

/** Whether the copies of its records have yet to say whose they are. */
export function becomesPersonal({ stored, resource }: ResourceChange): boolean {
  return isPersonal(resource) && !isPersonal(stored.resource);
}

/** Whether a node that runs the stored spec still reads every record, and still writes them right. */
export function isAdditive({ model, kept, added, dropped }: Changes): boolean {
  const isHarmless = ({ field, source, reworked, relaid }: FieldChange): boolean =>
    !reworked &&
    relaid !== true &&
    (source === undefined
      ? // It would show what is in the trash.
        field.role !== "trashed" && field.role !== "purge"
      : source.name === field.name && source.required === field.required);
  return (
    dropped.length === 0 &&
    // It would leave gaps in a history that it does not know of.
    !added.some(({ historyOf }) => historyOf !== undefined && kept.has(historyOf)) &&
    // It would let people join without a profile.
    !(kept.has(MEMBER) && added.some(({ name }) => name === accountsOf(model.auth)?.members)) &&
    [...kept.values()].every(
      (change) =>
        !isRenamed(change) &&
        !change.retimed &&
        // It would make copies that no erasure finds.
        change.fields.every(({ field, source }) => !field.personal || source?.personal) &&
        change.dropped.length === 0 &&
        change.rules.length === 0 &&
        change.fields.every(isHarmless),
    )
  );
}

/** Whether records may gain or lose files. */
export function movesFiles({ kept, dropped }: Changes): boolean {
  const changed = [...kept.values()].flatMap((change) => [
    ...change.dropped,
    ...change.fields.flatMap(({ field, source, reworked }) => (reworked ? [field, source ?? field] : [])),
  ]);
  return [...changed, ...dropped.flatMap(({ resource }) => storedFields(resource))].some(({ type }) =>
    holdsFiles(type),
  );
}

/** The stored resources that new fields point to, or give files. A node that does not know those fields cannot safely delete them. */
export function listNewTargets({ kept, added }: Changes): string[] {
  const fields = [
    ...added.flatMap(storedFields),
    ...[...kept.values()].flatMap((change) =>
      change.fields.filter(({ source }) => !source).map(({ field }) => field),
    ),
  ];
  const holders = [...kept.values()]
    .filter((change) => change.fields.some(({ field, source }) => !source && holdsFiles(field.type)))
    .map(({ resource }) => resource.name);
  const targets = fields.flatMap(({ type, onDelete }) => (onDelete === "keep" ? [] : targetsOf(type)));
  return [...targets.filter((name) => kept.has(name)), ...holders];
}
