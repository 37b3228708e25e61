// Records and events as a version shows them.
import { shapeOf, type EventShape } from "../../core/model/events.js";
import { mustGet } from "../../core/model/model.js";
import { isAlwaysSet, readsPersonal } from "../../core/model/personal.js";
import { memberOf, shownTypeOf, type Operation, type Resource } from "../../core/model/resource.js";
import type { Schema } from "../../core/model/schema.js";
import { expressionsOf, isChecked, TIMESTAMP, type Field, type ValueType } from "../../core/model/value.js";
import { listReportColumns } from "../../core/render/report.js";
import { writingFor } from "../../core/values/write.js";
import { lensOf } from "../../core/versions/lens.js";
import { eventTypesOf, routesOf } from "../../core/versions/view.js";
import { toName } from "./components.js";
import { wordFor, type Context } from "./context.js";
import { ANY, constant, described, NULL, TEXT, toObject, union, type Member } from "./schema.js";
import { describeTemplate, mayBeWithheld, writingIn, type Known } from "./templates.js";
import { orUnset, shownType } from "./types.js";

/** A ref is an id, or its record where it is expanded and the caller may see that. */
function describeExpandable(context: Context, type: ValueType, plain: Schema): Schema {
  if (type.kind === "ref") return union(plain, recordSchema(context, type.to));
  if (type.kind !== "array") return plain;
  return { ...plain, items: describeExpandable(context, type.items, plain.items ?? ANY) };
}

function isAlwaysShown({ model }: Context, field: Field): boolean {
  const { computed } = field;
  if (computed === undefined) return isAlwaysSet(field);
  if (computed.kind === "literal") return computed.value !== null;
  if (readsPersonal(model.resources, expressionsOf(computed))) return false;
  return expressionsOf(computed).every((one) => !one.optional && !mayBeWithheld(model, one));
}

function describeField(context: Context, field: Field, expands: boolean): Member | undefined {
  const type = shownTypeOf(context.model.resources, field);
  const { computed, children, embed = false, shownOnce = false, read } = field;
  if (field.hidden === true || field.writeOnly === true || (children && !embed && !expands)) return undefined;
  const writing = writingFor(field, writingIn(context.model));
  const plain =
    computed !== undefined && type.kind === "json" && !isChecked(type)
      ? describeTemplate(context, computed, {}).schema
      : shownType(type, writing);
  const value = {
    schema: embed || expands ? describeExpandable(context, type, plain) : plain,
    optional: shownOnce || read !== undefined || (children !== undefined && !embed),
  };
  const { schema, optional } = isAlwaysShown(context, field) ? value : orUnset(value, writing);
  const notes = [
    shownOnce && "Shown only when it is made.",
    read !== undefined && "Left out for callers who may not read it.",
    children !== undefined && !embed && "Shown when expanded.",
  ];
  return { schema: described(schema, field.description, ...notes), optional };
}

function describeRecord(context: Context, resource: Resource): Schema {
  const { model, version } = context;
  const lens = lensOf(model, version, resource.name);
  const expands = routesOf(model, version).some(({ expand }) => expand !== undefined);
  const members = [...lens.fields.values()].flatMap((field): [string, Member][] => {
    const { name } = field;
    const member = describeField(context, field, expands);
    const wireName = lens.fieldOf(name) === name ? memberOf(resource, name)?.wireName : undefined;
    if (member === undefined) return [];
    const schema = { ...member.schema, "x-ninefold-ref": resource.name };
    return [[wireName ?? name, field.role === "id" ? { ...member, schema } : member]];
  });
  const record = toObject(members);
  const known = { record, resource: constant(resource.name) };
  const shaped =
    resource.shape === undefined ? record : describeTemplate(context, resource.shape, known).schema;
  return described(shaped, resource.description);
}

/** A reference to a resource's record. Those of the event log are the events of every type. */
export function recordSchema(context: Context, name: string): Schema {
  const { model, version, components } = context;
  const resource = mustGet(model.resources, name);
  return components.define("schemas", `record ${name}`, toName(wordFor(context, name)), () => {
    if (resource.holds !== "events") return describeRecord(context, resource);
    const events = [...eventTypesOf(model, version)].map((names) => eventSchema(context, ...names));
    return described(union(...events), resource.description);
  });
}

/** A reference to one row of a report. */
export function rowSchema({ model, version, components }: Context, operation: Operation): Schema {
  const members = listReportColumns(model, version, operation).map((column): [string, Member] => {
    const writing = writingFor(column, writingIn(model));
    const value = { schema: shownType(column.type, writing) };
    return [column.name, column.required ? value : orUnset(value, writing)];
  });
  return components.define("schemas", `row ${operation.id}`, toName(operation.id, "row"), () =>
    toObject(members),
  );
}

/** What an action returns. */
export function resultSchema(context: Context, returns: Field): Schema {
  const { type, embed, required, description } = returns;
  const plain = shownType(type, writingFor(returns, writingIn(context.model)));
  const schema = embed === true ? describeExpandable(context, type, plain) : plain;
  return described(required ? schema : union(schema, NULL), description);
}

/** The templates of an event type, for each resource that emits it. */
export function listShapes({ model }: Context, type: string): Map<string, EventShape> {
  const resources = mustGet(model.events.types, type).map((id) => mustGet(model.operations, id).resource);
  return new Map(resources.map((resource) => [resource, shapeOf(model.events, type, resource)]));
}

/** What the templates of an event see. */
function listKnown(context: Context, shown: string, resource: string): Known {
  const { model, version } = context;
  const event = toObject([
    ["id", { schema: TEXT }],
    ["type", { schema: constant(shown) }],
    ["timestamp", { schema: shownType(TIMESTAMP, writingIn(model)) }],
    ["resource", { schema: constant(resource) }],
    ["operation", { schema: TEXT }],
    ["actor", { schema: TEXT }],
    ["request_id", { schema: TEXT, optional: true }],
  ]);
  return { event, record: recordSchema(context, resource), version: constant(version.name) };
}

/** A reference to an event of the current `type`, which the version calls `shown`. */
export function eventSchema(context: Context, shown: string, type: string): Schema {
  const describe = ([resource, { body }]: [string, EventShape]): Schema =>
    describeTemplate(context, body, listKnown(context, shown, resource)).schema;
  return context.components.define("schemas", `event ${type}`, toName(shown, "event"), () =>
    union(...[...listShapes(context, type)].map(describe)),
  );
}

/** What a webhook with such an event carries. One of several events may have any others too. */
export function webhookSchema(context: Context, shown: string, type: string): Schema {
  const { model, version } = context;
  const types =
    model.events.webhooks.batch > 1 ? [...eventTypesOf(model, version)] : [[shown, type] as const];
  const items = union(...types.map(([name, current]) => eventSchema(context, name, current)));
  const schemas = [...listShapes(context, type)].map(([resource, { sent }]) =>
    sent === undefined
      ? items
      : describeTemplate(context, sent, {
          ...listKnown(context, shown, resource),
          events: { type: "array", items },
        }).schema,
  );
  return union(...schemas);
}
