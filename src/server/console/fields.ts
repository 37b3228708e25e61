// Which resources, operations and fields the console offers, and how it describes them.
import { MEMBER } from "../../core/model/accounts.js";
import { outlineEffect } from "../../core/model/effects.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { isAction, takesFields } from "../../core/model/operation-kinds.js";
import { listRunAfter } from "../../core/model/operations.js";
import { resourceOf, type Operation, type Resource } from "../../core/model/resource.js";
import {
  expressionsOf,
  isChecked,
  isSecret,
  type Field,
  type Template,
  type ValueType,
} from "../../core/model/value.js";
import { elementOf } from "../../core/model/walk.js";
import { briefsOf, entryOf, wireTypeOf } from "../../core/values/types/table.js";
import { formatSize } from "../../core/values/units.js";
import { defaultOf } from "../../core/values/write.js";
import type { FieldView, TypeView } from "./types.js";
import { runsByItself } from "../../core/model/schedule.js";

export function describeType(type: ValueType): TypeView {
  const { control, nested, operators } = entryOf(type);
  const [element, shownAs] = [elementOf(type), wireTypeOf(type, "rfc3339")];
  const fields = type.kind === "object" ? [...type.fields.values()].map(describeField) : undefined;
  const open = type.kind === "object" && type.values ? { fields, of: describeType(type.values) } : undefined;
  return {
    kind: type.kind,
    rules:
      type.kind === "file" ? [`at most ${formatSize(type.maxSize)}`, ...(type.accept ?? [])] : briefsOf(type),
    accept: type.kind === "file" ? type.accept : undefined,
    control: open ? "json" : control,
    whole: isChecked(type) || undefined,
    numeric: (shownAs === "integer" && type.kind !== "int64") || shownAs === "number",
    operators: nested === true ? [] : operators,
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
    default: isSecret(field) ? undefined : describeDefault(defaultOf(field)),
  };
}

/** What a request to the operation may send. */
export function listInputs(resource: Resource, operation: Operation): Field[] {
  const { takes, input, set } = operation;
  const own = takesFields(operation) ? [...resource.fields.values()] : [];
  const writable = own
    .filter(({ name, readOnly }) => readOnly !== true && !input.has(name))
    .filter(({ role, immutable }) => takes === "fields" || (immutable !== true && role !== "id"))
    .map((field) => (takes === "patch" || set.has(field.name) ? { ...field, required: false } : field));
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
  // The other flows act for their caller, and the console is none.
  if (operation.flow === true) return operation.resource === MEMBER;
  if (resource.builtIn || isRouted(model, operation)) return true;
  // What went with a parent comes back with it.
  if (finds !== undefined) return finds === "any" || resource.trash !== undefined;
  return isAction(operation) && !runsByItself(operation);
}

/** Whether a default, a condition or an assignment reads `caller`, here or in an operation that this one sets off. */
export function readsCaller(model: Model, operation: Operation, seen = new Set<Operation>()): boolean {
  if (seen.has(operation)) return false;
  seen.add(operation);
  if (operation.code !== undefined) return true;
  const { does, require, set, effects } = operation;
  const fields = does === "makes" ? [...resourceOf(model.resources, operation).fields.values()] : [];
  const templates = [
    ...fields.flatMap((field) => field.default ?? []),
    ...set.values(),
    operation.returns?.computed,
  ];
  const expressions = [
    ...templates.flatMap(expressionsOf),
    ...require.map(({ that }) => that),
    ...effects.flatMap((effect) => [effect.when, ...outlineEffect(effect).expressions]),
  ];
  return (
    expressions.some((expression) => expression !== undefined && "caller" in expression.variables) ||
    listRunAfter(operation).some((id) => readsCaller(model, mustGet(model.operations, id), seen))
  );
}
