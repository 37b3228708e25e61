// What a write takes: its body, and the inputs that may come in the query.
import { KEY } from "../../core/model/accounts.js";
import type { Schema } from "../../core/model/schema.js";
import { layoutOf, placesOf, type Slot } from "../../core/wire/layout.js";
import { hasBody, type Route } from "../../core/model/endpoints.js";
import { isFilledBySet } from "../../core/model/filled.js";
import type { JsonObject } from "../../core/model/json.js";
import { isAction } from "../../core/model/operation-kinds.js";
import { bodyPath, MEDIA_TYPES, toBodyPath, type BodyFormat } from "../../core/model/requests.js";
import { hasBuiltInName } from "../../core/model/resource.js";
import { isUnshown, type Field } from "../../core/model/value.js";
import { startsWith } from "../../core/versions/paths.js";
import { placeInputs } from "../../core/versions/places.js";
import { eventTypesOf, inputOf, routesOf } from "../../core/versions/view.js";
import { encodeBytes, holdsBytes } from "./files.js";
import { toName } from "./components.js";
import type { Context } from "./context.js";
import type { Parameter } from "./lists.js";
import {
  ANY,
  described,
  distinct,
  isAny,
  listMembers,
  NULL,
  toObject,
  union,
  type Member,
} from "./schema.js";
import { closing, isSendable, sentField, sentType, type Sending } from "./types.js";

export function sendingOf({ model }: Context, route: Route, textual: boolean): Sending {
  const updates = route.operation.takes === "patch";
  const [patch, unshown] = [updates && !route.replace, updates ? "kept" : undefined] as const;
  return { format: route.request, time: model.endpoints.time.input, patch, unshown, textual, keeps: updates };
}

/** A subscription's list of event types is plain text to the spec, so the version's types go in as examples. */
function withEventTypes(
  { model, version }: Context,
  resource: string,
  field: string,
  schema: Schema,
): Schema {
  const { subscriptions } = model.events.webhooks;
  const { items } = schema;
  if (subscriptions?.resource !== resource || subscriptions.types !== field) return schema;
  if (items === undefined || items.enum !== undefined) return schema;
  return { ...schema, items: { ...items, examples: ["*", ...eventTypesOf(model, version).keys()] } };
}

/** What a key may be limited to. The service checks that by itself, so the field's type does not say. */
function withOperations(
  { model, version }: Context,
  resource: string,
  field: string,
  schema: Schema,
): Schema {
  if (resource !== KEY || field !== "operations") return schema;
  const routed = new Set(routesOf(model, version).map(({ operation }) => operation.id));
  const names = [...model.operations.values()]
    .filter(({ id, realm }) => realm === undefined && (routed.has(id) || !hasBuiltInName(id)))
    .flatMap(({ id }) => [id.replace(/\..*/, ".*"), id]);
  return { ...schema, items: { type: "string", enum: distinct(names) } };
}

interface Input extends Member {
  /** It takes a file, and this request cannot bring one. */
  readonly unsendable: boolean;
}

function describeInput(context: Context, route: Route, field: Field, sending: Sending): Input {
  const { operation, selector, replace } = route;
  const name = layoutOf(context.model, route, context.version).lens.fieldOf(field.name) ?? field.name;
  const lacking = field.required && field.default === undefined && field.generate === undefined;
  if (inputOf(context.version, operation).has(field.name) || operation.input.has(name)) {
    const own = { ...sending, patch: false, unshown: undefined, keeps: false };
    return { schema: sentField(field, own), optional: !lacking, unsendable: !isSendable(field, own) };
  }
  const creates = operation.takes === "fields";
  const given = selector.matches.has(name);
  const kept = field.immutable === true || isUnshown(field) || field.read !== undefined;
  const needed = lacking && !given && !isFilledBySet(operation, name) && (creates || (replace && !kept));
  const note = creates
    ? given && "The route gives it. If sent, it must match."
    : field.immutable === true && "It cannot be changed.";
  const sent = withOperations(context, operation.resource, name, sentField(field, sending));
  return {
    schema: described(withEventTypes(context, operation.resource, name, sent), note),
    optional: !needed,
    unsendable: !isSendable(field, sending),
  };
}

/** Nothing where a request has nothing to put there. */
function describeSlot(context: Context, route: Route, slot: Slot, sending: Sending): Member | undefined {
  if (slot.ignored === true)
    return route.request.readOnlyFields === "ignore"
      ? undefined
      : { schema: described(ANY, "Accepted and ignored."), optional: true };
  if (slot.input?.readOnly === true) return undefined;
  if (slot.input !== undefined) {
    const { unsendable, ...member } = describeInput(context, route, slot.input, sending);
    return unsendable ? undefined : member;
  }
  const members = [...slot.members].flatMap(([name, inner]): [string, Member][] => {
    const member = describeSlot(context, route, inner, sending);
    return member === undefined ? [] : [[name, member]];
  });
  return {
    schema: toObject(members, closing(sending)),
    optional: members.every(([, { optional }]) => optional),
  };
}

/** `root`, with what is at `path` changed. All that leads to a required member is required. */
function changeAt(root: Member, [name, ...rest]: readonly string[], change: (old: Member) => Member): Member {
  if (name === undefined) return change(root);
  const members = new Map(listMembers(root.schema));
  const member = changeAt(members.get(name) ?? { schema: toObject([]), optional: true }, rest, change);
  return {
    schema: toObject(members.set(name, member), root.schema.additionalProperties),
    optional: root.optional === true && member.optional === true,
  };
}

/** Adds the keys of a route that come in the body. */
function withKeys(route: Route, body: Member, sending: Sending): Member {
  return route.parameters.reduce((root, { name, in: where, type, description }) => {
    const schema = described(sentType(type, sending), description);
    return where === "body" ? changeAt(root, toBodyPath(route.request, name), () => ({ schema })) : root;
  }, body);
}

/** Fits a body that has something at this path. */
function having([name, ...rest]: readonly string[]): Schema {
  return name === undefined ? ANY : toObject([[name, { schema: having(rest) }]]);
}

function describeWrite(context: Context, route: Route, sending: Sending): Member {
  const { model, version } = context;
  const { request: format, operation } = route;
  const { field, operations, maxLength } = model.limits.idempotency;
  let body = describeSlot(context, route, layoutOf(model, route, version).body, sending) ?? {
    schema: toObject([]),
    optional: true,
  };
  const wraps = format.wrap.length > 0 && !isAction(operation);
  const outside = placeInputs(model, route, version)
    .body.placed.filter(({ readOnly }) => readOnly !== true)
    .map((input) => bodyPath(format, input))
    .filter((path) => !startsWith(path, format.wrap));
  if (wraps && outside.length === 0) body = changeAt(body, format.wrap, ({ schema }) => ({ schema }));
  if (field !== undefined && operations.has(operation.id)) {
    const key = { type: ["string", "integer"], minLength: 1, maxLength, description: "The idempotency key." };
    const { header, query, required } = model.limits.idempotency;
    const optional = !required.has(operation.id) || (header ?? query) !== undefined;
    const schema = optional && !sending.textual ? union(key, NULL) : key;
    for (const [at, path] of placesOf(format, field).entries())
      body = changeAt(body, path, () => ({ schema, optional: optional || at > 0 }));
  }
  const keyed = withKeys(route, body, sending);
  if (!wraps || outside.length === 0) return keyed;
  // An input outside the wrapper will do in its place. Tools that make types pass over this form.
  const unless = { if: { anyOf: outside.map(having) }, else: having(format.wrap) };
  return { schema: { ...keyed.schema, ...unless } };
}

function isNested({ type, items }: Schema): boolean {
  return type === "object" || (items !== undefined && (items.type === "array" || isNested(items)));
}

/** How a value is written in a form or query, where that is not OpenAPI's default. */
function styleOf(schema: Schema): { style: string; explode: boolean } | undefined {
  return isNested(schema) ? { style: "deepObject", explode: true } : undefined;
}

function encodingOf(format: BodyFormat, schema: Schema): JsonObject | undefined {
  const entries = listMembers(schema).flatMap(([name, { schema: member }]) => {
    const asJson = { contentType: "application/json" };
    if (holdsBytes(member)) return [[name, encodeBytes(member)] as const];
    const encoding = isAny(member)
      ? asJson
      : styleOf(member) && (format === "form" ? styleOf(member) : asJson);
    return encoding === undefined ? [] : [[name, encoding] as const];
  });
  return format === "json" || entries.length === 0 ? undefined : Object.fromEntries(entries);
}

/** A request that must bring a file can only be multipart. */
function listFormats(context: Context, route: Route): readonly BodyFormat[] {
  const { operation, request } = route;
  if (!operation.writes || !request.formats.includes("multipart")) return request.formats;
  const needsFile = placeInputs(context.model, route, context.version)
    .body.placed.filter(({ readOnly }) => readOnly !== true)
    .map((field) => describeInput(context, route, field, sendingOf(context, route, false)))
    .some(({ unsendable, optional }) => unsendable && optional !== true);
  return needsFile ? ["multipart"] : request.formats;
}

function toRequestBody(
  context: Context,
  route: Route,
  id: string,
  describe: (sending: Sending) => Member,
): JsonObject | undefined {
  const bodies = listFormats(context, route).map((format) => {
    const body = describe({
      ...sendingOf(context, route, format !== "json"),
      uploads: format === "multipart",
    });
    return { format, ...body };
  });
  const isEmpty = ({ properties }: Schema): boolean =>
    properties !== undefined && Object.keys(properties).length === 0;
  if (!hasBody(route.method) || bodies.every(({ schema }) => isEmpty(schema))) return undefined;
  const content = bodies.map(({ format, schema }) => {
    const named = context.components.share(
      "schemas",
      toName(id, format === "json" ? "request" : "form"),
      schema,
    );
    return [MEDIA_TYPES[format], { schema: named, encoding: encodingOf(format, schema) }] as const;
  });
  return { required: bodies.some(({ optional }) => optional !== true), content: Object.fromEntries(content) };
}

export function describeWriteBody(context: Context, route: Route, id: string): JsonObject | undefined {
  return toRequestBody(context, route, id, (sending) => describeWrite(context, route, sending));
}

/** A read by a method with a body takes its parameters there too. Brackets in a name lead into objects. */
export function describeReadBody(
  context: Context,
  route: Route,
  id: string,
  parameters: readonly Parameter[],
): JsonObject | undefined {
  const names = new Set(parameters.map(({ name }) => name));
  const body = parameters.reduce<Member>(
    (root, { name, schema, description }) => {
      const steps = name.replaceAll("]", "").split("[");
      const flat = names.has(name.replace(/\[[^[]*$/, "")) || steps.includes("");
      const member = { schema: described(schema, description), optional: true };
      return changeAt(root, flat ? [name] : steps, () => member);
    },
    { schema: toObject([]), optional: true },
  );
  return toRequestBody(context, route, id, (sending) => withKeys(route, body, sending));
}

/** Where there is a body, it is the one place shown for a required input. */
export function describeQueryInputs(context: Context, route: Route): Parameter[] {
  const sending = { ...sendingOf(context, route, true), keeps: false };
  const hasOtherPlace = hasBody(route.method) && route.file === undefined;
  return [...layoutOf(context.model, route, context.version).query.members].flatMap(
    ([name, slot]): Parameter[] => {
      const input = describeSlot(context, route, slot, sending);
      if (input === undefined || (input.optional !== true && hasOtherPlace)) return [];
      const { schema, optional } = input;
      return [
        { name, in: "query", required: optional === true ? undefined : true, schema, ...styleOf(schema) },
      ];
    },
  );
}
