// What a template gives. The checker types `record` and its kin as any JSON, so expressions are followed here
// with schemas in place of values.
import { REARRANGING } from "../../core/expression/lists.js";
import { namesRead } from "../../core/expression/reads.js";
import { SELECTING, selectionOf, textOf, treeOf, walk, type Node } from "../../core/expression/syntax.js";
import { getOwn, isList, isObject, type Json } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { memberOf } from "../../core/model/resource.js";
import type { Schema } from "../../core/model/schema.js";
import {
  foldTemplate,
  SPREAD_KEY,
  type Expression,
  type Field,
  type Template,
  type ValueType,
} from "../../core/model/value.js";
import { loosen } from "../../core/values/types/table.js";
import { writingFor, type Writing } from "../../core/values/write.js";
import type { Context } from "./context.js";
import {
  ANY,
  constant,
  either,
  isAny,
  listMembers,
  NULL,
  TEXT,
  toObject,
  union,
  type Member,
} from "./schema.js";
import { orUnset, shownType } from "./types.js";

/** The variables of which more is known than their type. */
export type Known = Readonly<Record<string, Schema>>;

const UNKNOWN: Member = { schema: ANY, optional: true };

const CONVERSIONS: Known = {
  string: TEXT,
  int: { type: "integer" },
  size: { type: "integer" },
  double: { type: "number" },
  has: { type: "boolean" },
};

export function writingIn({ endpoints }: Model): Writing {
  return { time: endpoints.time.output, unset: endpoints.unset };
}

function listChoices(context: Context, schema: Schema): Schema[] {
  const resolved = context.components.resolve(schema);
  return resolved.anyOf?.flatMap((choice) => listChoices(context, choice)) ?? [resolved];
}

function findMember(context: Context, parent: Member, name: string): Member {
  const found: Member[] = [];
  let optional = parent.optional === true;
  for (const choice of listChoices(context, parent.schema)) {
    const { properties = {}, required = [], additionalProperties: rest } = choice;
    const schema = getOwn(properties, name) ?? (isAny(choice) ? ANY : rest || undefined);
    optional ||= choice.type !== "object" || !required.includes(name);
    if (schema !== undefined) found.push({ schema });
  }
  return found.length === 0 ? { schema: NULL, optional: true } : { ...either(...found), optional };
}

function findItems(context: Context, { schema }: Member): Schema {
  const lists = listChoices(context, schema).filter(({ type }) => type !== "null");
  return union(...lists.map(({ items = ANY }) => items));
}

function describeLiteral(value: Json): Schema {
  if (isList(value)) return { type: "array", items: union(...value.map(describeLiteral)) };
  if (!isObject(value)) return constant(value);
  return toObject(
    Object.entries(value).map(([name, item = null]) => [name, { schema: describeLiteral(item) }]),
  );
}

function isNone(node: Node): boolean {
  return node.op === "rcall" && node.args[0] === "none";
}

function inferMethod(context: Context, node: Node & { op: "rcall" }, known: Known): Member {
  const [name, receiver, parameters] = node.args;
  const [first, last] = [parameters[0], parameters.at(-1)];
  const target = infer(context, receiver, known);
  if (name === "orValue" && first !== undefined)
    return { schema: union(target.schema, infer(context, first, known).schema) };
  if (SELECTING.has(name) || (REARRANGING.has(name) && name !== "take"))
    return { schema: { type: "array", items: findItems(context, target) } };
  if (name !== "map" || first?.op !== "id" || last === undefined) return UNKNOWN;
  const { schema } = infer(context, last, { ...known, [first.args]: findItems(context, target) });
  return { schema: { type: "array", items: schema } };
}

function infer(context: Context, node: Node, known: Known): Member {
  const inner = (child: Node): Member => infer(context, child, known);
  // oxlint-disable-next-line typescript/switch-exhaustiveness-check -- CEL's other operators are alike here
  switch (node.op) {
    case "value": {
      const value = typeof node.args === "bigint" ? Number(node.args) : node.args;
      return typeof value === "object" && value !== null ? UNKNOWN : { schema: constant(value) };
    }
    case "id":
      return { schema: getOwn(known, node.args) ?? ANY };
    case ".":
    case ".?":
    case "[]":
    case "[?]": {
      const selection = selectionOf(node);
      return selection === undefined ? UNKNOWN : findMember(context, inner(selection.owner), selection.name);
    }
    case "?:": {
      const branches = node.args.slice(1);
      const found = either(...branches.filter((branch) => !isNone(branch)).map(inner));
      return branches.some(isNone) ? { ...found, optional: true } : found;
    }
    case "list":
      return { schema: { type: "array", items: either(...node.args.map(inner)).schema } };
    case "map": {
      const members = node.args.map(([key, value]): [string, Member] => [textOf(key) ?? "", inner(value)]);
      return { schema: members.some(([name]) => name === "") ? { type: "object" } : toObject(members) };
    }
    case "call":
      return { schema: getOwn(CONVERSIONS, node.args[0]) ?? ANY };
    case "rcall":
      return inferMethod(context, node, known);
    default:
      return UNKNOWN;
  }
}

/** Whether an expression may give nothing because its caller cannot see what it reads, or that has been deleted. */
export function mayBeWithheld({ resources }: Model, expression: Expression): boolean {
  if (!("self" in expression.variables)) return false;
  const named = [...namesRead([expression])];
  return [...resources.values()].some((resource) =>
    named.some(([name, { entered }]) => {
      const field = memberOf(resource, name);
      if (field === undefined) return false;
      const leads = field.type.kind === "ref" || field.type.kind === "array";
      return (field.read ?? field.computed ?? field.children) !== undefined || (leads && entered);
    }),
  );
}

/** The fields along a path through typed variables, or nothing where it leaves them. */
function listFields(
  { resources }: Model,
  { variables, settings }: Expression,
  path: readonly string[],
): Field[] | undefined {
  const fields: Field[] = [];
  let type: ValueType | undefined = settings?.type ?? variables[path[0] ?? ""];
  for (const name of path.slice(1)) {
    const field: Field | undefined =
      type?.kind === "ref"
        ? memberOf(mustGet(resources, type.to), name)
        : type?.kind === "object"
          ? type.fields.get(name)
          : undefined;
    if (field === undefined) return undefined;
    fields.push(field);
    type = field.type;
  }
  return fields;
}

function describeExpression(context: Context, expression: Expression, known: Known): Member {
  const { model } = context;
  const { type, path } = expression;
  const writing = writingIn(model);
  const optional = mayBeWithheld(model, expression);
  if (path !== undefined && !Object.hasOwn(known, path[0] ?? "")) {
    const fields = listFields(model, expression, path);
    const found = { schema: shownType(type, writingFor(fields?.at(-1) ?? {}, writing)), optional };
    const isSet = fields?.every(({ required, computed }) => required && computed === undefined) ?? false;
    return isSet ? found : orUnset(found, writing);
  }
  const root = treeOf(expression);
  const inferred = infer(context, root, known);
  if (path !== undefined) {
    const found = { schema: inferred.schema, optional };
    return inferred.optional === true ? orUnset(found, writing) : found;
  }
  const lacking = optional || expression.optional;
  if (!isAny(inferred.schema) || type.kind === "json")
    return { schema: inferred.schema, optional: lacking || inferred.optional };
  const schema = shownType(loosen(type), writing);
  const mayBeNull = [...walk(root)].some((node) => node.op === "value" && node.args === null);
  return { schema: mayBeNull ? union(schema, NULL) : schema, optional: lacking };
}

function describeObject(context: Context, entries: readonly [string, Member][]): Schema {
  const members = new Map<string, Member>();
  let rest: Schema | undefined;
  for (const [key, value] of entries) {
    if (key !== SPREAD_KEY) {
      members.set(key, value);
      continue;
    }
    const choices = listChoices(context, value.schema);
    if (choices.some((choice) => isAny(choice) || choice.additionalProperties)) rest = ANY;
    for (const name of new Set(choices.flatMap((choice) => listMembers(choice).map(([one]) => one)))) {
      const [before, member] = [members.get(name), findMember(context, value, name)];
      const merged = before &&
        member.optional === true && { ...either(before, member), optional: before.optional };
      members.set(name, merged || member);
    }
  }
  return toObject(members, rest);
}

/** What `renderTemplate` can give. */
export function describeTemplate(context: Context, template: Template, known: Known): Member {
  return foldTemplate<Member>(template, {
    literal: (value) => ({ schema: describeLiteral(value) }),
    expression: (expression) => describeExpression(context, expression, known),
    list: (items) => ({ schema: { type: "array", items: either(...items).schema } }),
    object: (entries) => ({ schema: describeObject(context, entries) }),
  });
}
