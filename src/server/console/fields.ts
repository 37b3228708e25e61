// Which resources, operations and fields the console offers, and how it describes them.
import { MEMBER } from "../../core/model/accounts.js";
import { outlineEffect } from "../../core/model/effects.js";
import { holdsFiles } from "../../core/model/files.js";
import { isFilledBySet } from "../../core/model/filled.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { isAction, takesFields } from "../../core/model/operation-kinds.js";
import { listRunAfter, recoveryOf } from "../../core/model/operations.js";
import { resourceOf, type Operation, type Resource } from "../../core/model/resource.js";
import {
  expressionsOf,
  isSecret,
  type Expression,
  type Field,
  type Template,
  type ValueType,
} from "../../core/model/value.js";
import { elementOf, membersIn } from "../../core/model/walk.js";
import { briefsOf, entryOf, wireTypeOf } from "../../core/values/types/table.js";
import { formatSize } from "../../core/values/units.js";
import { defaultOf } from "../../core/values/write.js";
import type { FieldView, OperationView, Test, TypeView } from "./types.js";
import { runsByItself } from "../../core/model/schedule.js";

/** Text that may be longer than this is written in lines. */
const LONGEST_LINE = 255;

export function describeType(type: ValueType): TypeView {
  const { control } = entryOf(type);
  const [element, shownAs] = [elementOf(type), wireTypeOf(type, "rfc3339")];
  const fields = type.kind === "object" ? [...type.fields.values()].map(describeField) : undefined;
  const open = type.kind === "object" && type.values ? { fields, of: describeType(type.values) } : undefined;
  return {
    kind: type.kind,
    rules:
      type.kind === "file" ? [`at most ${formatSize(type.maxSize)}`, ...(type.accept ?? [])] : briefsOf(type),
    accept: type.kind === "file" ? type.accept : undefined,
    control: open ? "json" : control,
    numeric: (shownAs === "integer" && type.kind !== "int64") || shownAs === "number",
    prose: (type.kind === "string" && (type.format ?? type.pattern ?? type.enum) === undefined) || undefined,
    long: (type.kind === "string" && (type.maxLength ?? Infinity) > LONGEST_LINE) || undefined,
    format: type.kind === "string" ? type.format : undefined,
    enum: "enum" in type ? type.enum : undefined,
    to: type.kind === "ref" ? type.to : undefined,
    of: element && describeType(element),
    fields: open ? undefined : fields,
    open,
  };
}

function describeDefault(template: Template | undefined): string | undefined {
  if (template?.kind === "expression") return `=${template.expression.source}`;
  if (template?.kind !== "literal") return template && "from the spec";
  return typeof template.value === "string" && template.value !== ""
    ? template.value
    : JSON.stringify(template.value);
}

export function describeField(field: Field): FieldView {
  const { name, role, description } = field;
  return {
    name,
    role,
    description,
    type: describeType(field.type),
    required: field.required && field.default === undefined && field.generate === undefined,
    secret: isSecret(field),
    readOnly: field.readOnly,
    hidden: field.hidden,
    tests: listTests(field),
    default: isSecret(field) ? undefined : describeDefault(defaultOf(field)),
  };
}

/** What a request to the operation may send. */
export function listInputs(resource: Resource, operation: Operation): Field[] {
  const { takes, input } = operation;
  const own = takesFields(operation) ? [...resource.fields.values()] : [];
  const writable = own
    .filter(({ name, readOnly }) => readOnly !== true && !input.has(name))
    .filter(({ role, immutable }) => takes === "fields" || (immutable !== true && role !== "id"))
    .map((field) =>
      takes === "patch" || isFilledBySet(operation, field.name) ? { ...field, required: false } : field,
    );
  return [...writable, ...input.values()];
}

/**
 * Events and histories hold copies of other records, so they have views of their own, which know what is secret.
 * Accounts are in no tenant.
 */
export function isBrowsable({ holds, historyOf, inDirectory }: Resource): boolean {
  return holds !== "events" && historyOf === undefined && inDirectory !== true;
}

export function isRouted(model: Model, operation: Operation): boolean {
  return model.endpoints.routes.some((route) => route.operation.id === operation.id);
}

/** A create, update or delete without a route is for effects alone: by hand, it could unbalance what they keep. */
export function isOffered(model: Model, operation: Operation): boolean {
  const { writes, finds, realm } = operation;
  const resource = resourceOf(model.resources, operation);
  // Of the reads, only a disclosure has no page of its own.
  if ((!writes && finds !== "any") || realm !== undefined) return false;
  // It has a page of its own, which follows what comes of it.
  if (operation === recoveryOf(resource)) return false;
  // The other flows act for their caller, and the console is none.
  if (operation.flow === true) return operation.resource === MEMBER;
  if (resource.builtIn || isRouted(model, operation)) return true;
  // What went with a parent comes back with it.
  if (finds !== undefined) return finds === "any" || resource.trash !== undefined;
  return isAction(operation) && !runsByItself(operation);
}

/** Each expression of an operation's own, with the field that it fills, if it fills one. */
function listExpressions(model: Model, operation: Operation): [Expression | undefined, Field?][] {
  const { does, require, set, effects, returns } = operation;
  const { fields } = resourceOf(model.resources, operation);
  const filling = (template: Template | undefined, field?: Field): [Expression, Field?][] =>
    expressionsOf(template).map((expression) => [expression, field]);
  const others = effects.flatMap((effect) => [effect.when, ...outlineEffect(effect).expressions]);
  return [
    ...(does === "makes" ? [...fields.values()] : []).flatMap((field) => filling(field.default, field)),
    ...[...set].flatMap(([name, template]) => filling(template, fields.get(name))),
    ...filling(returns?.computed),
    ...[...require.map(({ that }) => that), ...others].map((one): [Expression | undefined] => [one]),
  ];
}

/** What it needs of a caller, if anything here or in an operation that it sets off reads `caller`. */
export function describeSubject(model: Model, first: Operation): OperationView["subject"] {
  const reached = new Set([first]);
  for (const operation of reached)
    for (const id of listRunAfter(operation)) reached.add(mustGet(model.operations, id));
  const readers = [...reached]
    .flatMap((operation) => listExpressions(model, operation))
    .filter(([expression]) => expression !== undefined && "caller" in expression.variables);
  if (readers.length === 0 && first.code === undefined) return undefined;
  // Where the form cannot give the field, the caller's id is all that can fill it.
  const filled = readers.flatMap(([expression, field]) =>
    expression?.path?.join() === "caller,id" && field && (field.readOnly ?? first.does !== "makes")
      ? field
      : [],
  );
  const [to] = filled.flatMap(({ type }) => (type.kind === "ref" ? type.to : []));
  return {
    required:
      to !== undefined ||
      filled.some(
        ({ required, role }) => required && role === "data" && !resourceOf(model.resources, first).builtIn,
      ),
    to,
  };
}

/** A filter or an order would give a secret away, a guess at a time. */
export function isComparable(field: Field): boolean {
  const isStored = field.role !== "computed" && field.role !== "children";
  return isStored && ![field, ...membersIn(field.type)].some(isSecret);
}

export function listTests(field: Field): Test[] {
  const { type } = field;
  const { nested, operators } = entryOf(type);
  const item = type.kind === "array" ? entryOf(type.items) : undefined;
  if (!isComparable(field)) return [];
  // What is stored of a file has its key, which signs links.
  if (holdsFiles(type)) return ["set", "unset"];
  if (item !== undefined && item.nested !== true && item.held === undefined) return ["has", "set", "unset"];
  if (nested === true) return ["contains", "set", "unset"];
  const isListed = "enum" in type && type.enum !== undefined;
  const tests = (["eq", "ne", "contains", "gt", "gte", "lt", "lte"] as const).filter(
    (test) => operators.includes(test) && (!isListed || test === "eq" || test === "ne"),
  );
  return [...tests, "set", "unset"];
}
