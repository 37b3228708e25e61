// The parts of fields that are expressions over records, which can be compiled only when every resource is declared.
import { traceReading } from "../../core/expression/dependencies.js";
import { listFacets } from "../../core/model/facets.js";
import type { Json, Path } from "../../core/model/json.js";
import { creationOf, editorOf } from "../../core/model/operations.js";
import { membersOf, readsRecord, refTo, shownTypeOf, type Resource } from "../../core/model/resource.js";
import {
  ANY_JSON,
  expressionsOf,
  isUnshown,
  objectOf,
  STRING,
  type Expression,
  type Field,
  type Scope,
  type ValueType,
} from "../../core/model/value.js";
import { elementOf, targetsOf } from "../../core/model/walk.js";
import { entryOf, kindsThat } from "../../core/values/types/table.js";
import { findField, type Context, type DraftResource } from "../language/context.js";
import type { FieldSpec } from "./field-schema.js";
import { checkFilterable } from "./invariants.js";
import { callerScope } from "../language/scopes.js";
import { compileCondition, compileTemplate } from "../language/templates.js";

/** Each is tested for each term of a search. */
const MOST_SEARCHED = 16;

function showingScope(context: Context, resource: Resource): Scope {
  return { ...callerScope(context), request: objectOf({ origin: STRING }), self: refTo(resource) };
}

function compileRules(
  context: Context,
  resource: Resource,
  field: Field,
  spec: FieldSpec,
  at: Path,
): Pick<Field, "read" | "write"> {
  const scope = { ...callerScope(context), self: refTo(resource) };
  const compile = (key: "read" | "write", own: Scope): Expression | undefined =>
    spec[key] === undefined
      ? undefined
      : compileCondition(context, spec[key], [...at, key], { scope: own }).expression;
  const read = compile("read", scope);
  if (read !== undefined && field.role === "id")
    context.reporter.report([...at, "read"], "unsuitable", "An id is seen by all who see its record.", {
      onKey: true,
    });
  if (readsRecord(read) && (field.search === true || listFacets(field).some(({ filter }) => filter)))
    checkFilterable(context, read, resource, [...at, "read"]);
  if (readsRecord(read) && field.sort === true) {
    const message =
      '"sort" cannot go with a read rule that depends on the record: an order would give the value away.';
    context.reporter.report([...at, "sort"], "exposes_data", message, { onKey: true });
  }
  return { read, write: compile("write", { ...scope, next: scope.self }) };
}

/** Compiles computed fields and field rules. */
export function compileMembers(
  context: Context,
  resource: DraftResource,
  specs: Record<string, FieldSpec> = {},
): void {
  for (const [name, spec] of Object.entries(specs)) {
    const at = ["resources", resource.name, "fields", name];
    const fields = resource.fields.has(name) ? resource.fields : resource.computed;
    const field = fields.get(name);
    if (field === undefined) continue;
    const site = { scope: showingScope(context, resource), public: true };
    const computed =
      spec.computed === undefined
        ? undefined
        : compileTemplate(context, spec.computed, [...at, "computed"], site, field.type);
    fields.set(name, { ...field, computed, ...compileRules(context, resource, field, spec, at) });
  }
}

function embeds(context: Context, field: Field, goal: string, seen = new Set<string>()): boolean {
  return targetsOf(shownTypeOf(context.resources, field)).some((name) => {
    const target = context.resources.get(name);
    if (field.embed !== true || target === undefined || seen.has(name)) return false;
    return (
      name === goal ||
      [...membersOf(target).values()].some((next) => embeds(context, next, goal, seen.add(name)))
    );
  });
}

function checkCounter(context: Context, resource: Resource, { counter }: Field, at: Path): void {
  for (const name of counter?.per ?? []) {
    const field = findField(context, resource, name, [...at, "counter", "per"]);
    const unfit =
      field !== undefined &&
      (field.role !== "data" ||
        field.counter !== undefined ||
        entryOf(field.type).discrete !== true ||
        field.writeOnly === true ||
        field.shownOnce === true);
    if (unfit)
      context.reporter.report(
        [...at, "counter", "per"],
        "unsuitable",
        `"${name}" must be a plain field that is not secret, of one of these types: ${kindsThat(({ discrete }) => discrete)}.`,
      );
    else if (field?.personal === true)
      context.reporter.report(
        [...at, "counter", "per"],
        "unsuitable",
        `"${name}" is personal, and its count would outlast it.`,
      );
    else if (field?.compare !== undefined)
      context.reporter.report(
        [...at, "counter", "per"],
        "unsuitable",
        `"${name}" is caseless, and each spelling would count by itself.`,
      );
    else if (creationOf(resource).set.has(name))
      context.reporter.report(
        [...at, "counter", "per"],
        "conflict",
        `"${name}" is written by "set", after the number is drawn.`,
        { hint: 'Give it a "default" instead.' },
      );
  }
}

/** The members of array items that no reply shows, and that a request may leave out. */
function listLosable(type: ValueType, path: string, inArray: boolean): string[] {
  const element = elementOf(type);
  if (element !== undefined) return listLosable(element, path, inArray || type.kind === "array");
  return [...(type.kind === "object" ? type.fields.values() : [])].flatMap((member) => {
    const own = `${path}.${member.name}`;
    if (member.readOnly === true) return [];
    if (!inArray || !isUnshown(member)) return listLosable(member.type, own, inArray);
    return member.required && member.default === undefined ? [] : [own];
  });
}

/** Clients may mean to drop such a member, so only the spec can say that leaving it out is a mistake. */
function checkLosable({ reporter }: Context, resource: Resource, field: Field, at: Path): void {
  if (editorOf(resource) === undefined || field.readOnly === true || field.immutable === true) return;
  for (const member of listLosable(field.type, field.name, false))
    reporter.report(
      at,
      "data_loss",
      `An update that changes an array loses every "${member}" that it does not send again.`,
      {
        hint: 'To refuse that, make it "required", without a default. To keep it, use a map or children.',
        onKey: true,
        warning: true,
      },
    );
}

/** Finds what is wrong only among several fields. It runs last. */
export function checkMembers(context: Context, resource: Resource): void {
  const shown = new Set<string>();
  let searched = 0;
  for (const field of membersOf(resource).values()) {
    const { name, computed, children, wireName } = field;
    const at = ["resources", resource.name, children === undefined ? "fields" : "children", name];
    const cycle = computed && traceReading(context.resources, resource.name, expressionsOf(computed)).cycle;
    if (cycle === name)
      context.reporter.report([...at, "computed"], "cycle", `"${name}" is computed from itself.`);
    if (embeds(context, field, resource.name))
      context.reporter.report(
        [...at, "embed"],
        "cycle",
        `This would embed ${resource.name} in itself, without end.`,
        {
          hint: "A request can expand it instead.",
          onKey: true,
        },
      );
    const link = children && context.resources.get(children.resource)?.fields.get(children.by);
    if (link !== undefined && (link.read !== undefined || link.writeOnly === true || link.shownOnce === true))
      context.reporter.report(
        at,
        "exposes_data",
        `Children would give away "${link.name}", which not everyone may read.`,
        {
          onKey: true,
        },
      );
    if (field.role === "id" && field.compare !== undefined)
      context.reporter.report(
        [...at, "compare"],
        "unsuitable",
        "An id is compared exactly, as refs hold it.",
        {
          hint: 'Give the resource a caseless "unique" field, and name records by that in routes.',
          onKey: true,
        },
      );
    if (field.role === "id" && field.personal === true)
      context.reporter.report([...at, "personal"], "unsuitable", "An id cannot be erased, as refs hold it.", {
        hint: 'Give the resource a personal "unique" field, and name records by that in routes.',
        onKey: true,
      });
    if (field.search === true && ++searched > MOST_SEARCHED)
      context.reporter.report(
        [...at, "search"],
        "too_large",
        `At most ${MOST_SEARCHED} fields can be searched.`,
        {
          onKey: true,
        },
      );
    checkCounter(context, resource, field, at);
    checkLosable(context, resource, field, at);
    if (field.hidden === true || field.writeOnly === true) continue;
    if (shown.has(wireName ?? name))
      context.reporter.report(at, "duplicate", `Two fields would be shown as "${wireName ?? name}".`, {
        onKey: true,
      });
    shown.add(wireName ?? name);
  }
}

export function compileShape(context: Context, resource: DraftResource, shape: Json, at: Path): void {
  const scope = { ...showingScope(context, resource), resource: STRING, record: ANY_JSON };
  resource.shape = compileTemplate(
    context,
    shape,
    at,
    { scope, public: true },
    { kind: "map", values: ANY_JSON },
  );
}
