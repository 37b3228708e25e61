// Works out what one stored record becomes.
import { evaluateValue } from "../../core/expression/evaluate.js";
import type { Lookup } from "../../core/expression/lookup.js";
import { computeValue } from "../../core/expression/template.js";
import { IDENTITY, INVITATION, isOfAccounts, KEY, TENANT_RESOURCE } from "../../core/model/accounts.js";
import { messageOf, type Violation } from "../../core/model/errors.js";
import type { Path } from "../../core/model/json.js";
import type { Field, Value, Values } from "../../core/model/value.js";
import { checkConstraints } from "../../core/values/constraints.js";
import { generateText } from "../../core/values/random.js";
import { isConverting, type FieldChange, type ResourceChange } from "./changes.js";
import { isAlike, listArrivals, repeats, undoes, type Course } from "./course.js";
import { isOvertaken } from "./lineage.js";
import { convertValue, describeType, type Casualties } from "./types.js";

/** Why a record cannot be migrated as it is. */
export interface Problem {
  /** A `loss` can be allowed. A `breach` cannot, nor can a `doubt` about what a stored value means. */
  readonly kind: "loss" | "breach" | "doubt";
  /** `RESOURCE.FIELD`, or deeper. */
  readonly place: string;
  /** Reads on from "3 records". */
  readonly what: string;
  readonly remedy: string;
}

export interface Converted {
  readonly values: Values;
  readonly problems: Problem[];
}

export interface Surroundings {
  /** Finds records as they are stored. */
  readonly stored: Lookup;
  /** Finds them as they will be. */
  readonly migrated: Lookup;
  readonly now: number;
}

export const MEND = "Correct those records under the previous spec";
export const RENAMED = 'If it was renamed, give its successor "was" with the old name.';
const CONVERT = 'a "backfill" that works out the new value from the one in `old`';

/** How to keep a resource or a field that the spec has no more. */
export function describeKeeping(place: string): string {
  if (!isOfAccounts(place.replace(/\..*/, ""))) return RENAMED;
  if (place === INVITATION) return 'To keep them, leave the scheme of the type "account" its "mail".';
  if (place === IDENTITY)
    return 'To keep them, leave the scheme of the type "account" one of its "providers".';
  if (place === KEY) return `To keep them, keep a scheme of the type "apiKey", and name ${KEY} in "allow".`;
  if (place === TENANT_RESOURCE)
    return 'To keep them, keep "operator", or a scheme of the type "account" with an "owner".';
  return 'To keep them, keep the scheme of the type "account".';
}

export function dropping(place: string): Problem {
  const remedy = describeKeeping(place);
  return { kind: "loss", place, what: "would lose a value that this spec has no field for", remedy };
}

/** Left in place, a role would count again if its name came back. */
function shedRoles({ type }: Field, held: readonly string[], place: string): Outcome {
  const known = (type.kind === "array" && type.items.kind === "string" && type.items.enum) || [];
  const remedy = "Take it away under the previous spec, or keep it in auth.roles.";
  return {
    value: held.filter((role) => known.includes(role)),
    problems: held
      .filter((role) => !known.includes(role))
      .map((role): Problem => ({ kind: "loss", place, what: `would lose the role "${role}"`, remedy })),
  };
}

function doubting({ field, source = field, course }: FieldChange, place: string, what: string): Outcome {
  const { conversions = [], unit } = course?.lineage ?? {};
  const last = conversions.findLast(({ to }) => to === unit);
  const holds = `old.${source.name} is the stored ${describeType(source.type)}${last ? `, after the backfill ${last.backfill}` : ""}`;
  const remedy = `To keep the values, leave the field as the previous spec has it. To convert them, give it a "backfill" that works out the new value (${holds}), and migrate with --convert ${place}.`;
  return { problems: [{ kind: "doubt", place, what, remedy }] };
}

function pathText(path: Path): string {
  return path.map((step) => (typeof step === "number" ? "[]" : `.${step}`)).join("");
}

function listBreaches({ field }: FieldChange, value: Value, place: string): Problem[] {
  const violations: Violation[] = [];
  checkConstraints(field.type, value, [], violations);
  return violations.map(({ path, detail }): Problem => {
    if (field.role === "state") {
      const remedy = `Say under "replaced" which state they take, as in replaced: { ${value as string}: … }.`;
      return {
        kind: "breach",
        place,
        what: `would be left in the removed state "${value as string}"`,
        remedy,
      };
    }
    // The keys of a map are data, and would make a finding of each.
    const within = field.type.kind === "map" ? "" : pathText(path);
    const remedy = `${MEND}, relax the rule, or give ${place} ${CONVERT}.`;
    return { kind: "breach", place: place + within, what: `would break the rule that it ${detail}`, remedy };
  });
}

interface Outcome {
  readonly value?: Value;
  readonly problems: Problem[];
}

function carryOver(change: FieldChange, stored: Value, place: string): Outcome {
  const { field, source = field, replaced, course } = change;
  const hurt: Casualties = { dropped: [], stuck: [] };
  const successor = replaced?.get(String(stored as string | boolean));
  if (
    successor !== undefined &&
    course?.ordered === false &&
    isOvertaken(course.lineage, [stored as string, successor])
  ) {
    const what = `would be moved from "${stored as string}", which holds other records than when that was last done`;
    const remedy = `Say under "replaced" which state those take, and migrate with --convert ${place}.`;
    return { problems: [{ kind: "doubt", place, what, remedy }] };
  }
  const value = successor ?? convertValue(source.type, field.type, stored, "", hurt);
  if (hurt.stuck.length === 0) {
    const losses = hurt.dropped.map((path) => dropping(place + path));
    return { value, problems: [...losses, ...listBreaches(change, value, place)] };
  }
  const remedy = field.role === "id" ? "Stored ids keep their type." : `Give ${place} ${CONVERT}.`;
  const problems = hurt.stuck.map(({ path, from, to }): Problem => {
    const what = `would need converting from ${describeType(from)} to ${describeType(to)}`;
    return { kind: "breach", place: place + path, what, remedy };
  });
  return { problems };
}

function fillIn(change: FieldChange, old: Values, place: string, { stored, now }: Surroundings): Outcome {
  const { field, fill } = change;
  if (fill === undefined) return { problems: [] };
  const outdated = change.outdated?.find((name) => old[name] !== undefined);
  if (outdated !== undefined) {
    const what = `would be filled from ${outdated}, which has been converted since the backfill was written`;
    const remedy = `Make sure that the backfill suits the values that ${outdated} has now, and migrate with --convert ${place}.`;
    return { problems: [{ kind: "doubt", place, what, remedy }] };
  }
  const remedy = "Correct the backfill. Test a field that may be unset with has().";
  try {
    const value = computeValue(fill, field.type, { old, now }, stored);
    const breaches = value === undefined ? [] : listBreaches(change, value, place);
    return { value, problems: breaches.map((breach) => ({ ...breach, remedy: "Correct the backfill." })) };
  } catch (error) {
    // The reason may quote a value.
    const what = `would fail the backfill${change.secret === true ? "" : ` (${messageOf(error)})`}`;
    return { problems: [{ kind: "breach", place, what, remedy }] };
  }
}

function convertUnset(change: FieldChange, old: Values, place: string, around: Surroundings): Outcome {
  const { field, source } = change;
  // It has been erased, and stays so.
  if (field.personal === true && source?.personal === true && source.required) return { problems: [] };
  const filled = fillIn(change, old, place, around);
  if (filled.value !== undefined) return filled;
  // A conversion need not allow for records that have nothing to convert.
  if (!field.required) return source === undefined ? filled : { problems: [] };
  if (filled.problems.length > 0) return filled;
  if (field.generate !== undefined) return { value: generateText(field.generate), problems: [] };
  const remedy =
    field.role === "data"
      ? `Give it a "backfill" that has a value for them, or leave out "required".`
      : `${MEND}.`;
  return {
    problems: [{ kind: "breach", place, what: "would have no value, although it is required", remedy }],
  };
}

/** Holds what a backfill has made of a value against the conversions that the value has been through. */
function vet(
  change: FieldChange,
  course: Course,
  old: Values,
  filled: Outcome,
  place: string,
  around: Surroundings,
): Outcome | undefined {
  const { field, source = field } = change;
  const stored = old[source.name] as Value;
  if (course.ordered || course.done.length === 0 || isAlike(stored, filled.value)) return undefined;
  const trial = { source, old, converted: filled.value, lookup: around.stored, now: around.now };
  const again = course.done.filter((earlier) => repeats(earlier, trial));
  if (course.kind === "edited") {
    if (again.some(({ to }) => to === course.lineage.unit)) return carryOver(change, stored, place);
    if (listArrivals(course).some((earlier) => undoes(earlier, trial))) return undefined;
  } else if (again.length === 0 && !course.done.some(({ untried }) => untried)) return undefined;
  return doubting(
    change,
    place,
    "may be converted a second time, by a backfill that follows one which has run",
  );
}

function convertSet(
  change: FieldChange,
  old: Values,
  stored: Value,
  place: string,
  around: Surroundings,
): Outcome {
  const { course } = change;
  if (change.holdsRoles === true) return shedRoles(change.field, stored as string[], place);
  if (course?.kind === "doubt")
    return doubting(change, place, "may be read wrongly, as this spec goes back past a conversion");
  const converts = isConverting(change);
  if (!converts) {
    const carried = carryOver(change, stored, place);
    const isFinal = change.fill === undefined || course?.readAs !== undefined;
    if (isFinal || carried.problems.every(({ kind }) => kind === "loss")) return carried;
  }
  const filled = fillIn(change, old, place, around);
  const overruled = course && converts ? vet(change, course, old, filled, place, around) : undefined;
  if (overruled !== undefined) return overruled;
  if (filled.problems.length > 0 || (converts && filled.value !== undefined)) return filled;
  const what = `would have a value ${filled.value === undefined ? "unset" : "overwritten"} by the backfill`;
  const loss: Problem = { kind: "loss", place, what, remedy: `To keep it, write ${CONVERT}.` };
  if (filled.value === undefined && change.field.required) return { problems: [{ ...loss, kind: "breach" }] };
  return { value: filled.value, problems: [loss] };
}

/** Without its marks it would come back unasked, or never go. */
function stillTrashed(place: string): Problem {
  const remedy = "Restore or purge them first.";
  return { kind: "breach", place, what: "would be left in a trash that this spec does not have", remedy };
}

/** Run it in `resolve`: a backfill may follow refs. */
export function convertRecord(change: ResourceChange, old: Values, around: Surroundings): Converted {
  const { resource, stored } = change;
  const values: Record<string, Value | undefined> = {};
  const problems: Problem[] = [];
  for (const one of change.fields) {
    const { field, source } = one;
    const before = source && old[source.name];
    if (!one.reworked) {
      values[field.name] = before ?? one.constant;
    } else if (field.role === "updated") {
      values[field.name] = before ?? old[stored.resource.createdField];
    } else if (one.choice === undefined && one.numbered !== true) {
      const place = `${resource.name}.${field.name}`;
      const outcome =
        before === undefined
          ? convertUnset(one, old, place, around)
          : convertSet(one, old, before, place, around);
      values[field.name] = outcome.value;
      problems.push(...outcome.problems);
    }
  }
  for (const { field, choice } of change.fields) {
    try {
      if (choice)
        values[field.name] = evaluateValue(
          choice.expression,
          field.type,
          { self: values, now: around.now },
          around.migrated,
        );
    } catch (error) {
      const what = `would have no initial state (${messageOf(error)})`;
      const remedy = 'Migrate with a plain "initial" first.';
      problems.push({ kind: "breach", place: `${resource.name}.${field.name}`, what, remedy });
    }
  }
  for (const { name, role } of change.dropped)
    if (old[name] !== undefined)
      problems.push(
        role === "trashed" || role === "purge"
          ? stillTrashed(resource.name)
          : dropping(`${resource.name}.${name}`),
      );
  return { values, problems };
}
