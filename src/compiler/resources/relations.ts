// Children and history: what a resource has besides its own fields.
import { z } from "zod";
import { CHANGES_FIELD, SUBJECT_FIELD, TIME_FIELD } from "../../core/model/history.js";
import type { Path } from "../../core/model/json.js";
import { creatorOf } from "../../core/model/operations.js";
import { refTo, type Resource } from "../../core/model/resource.js";
import { ANY_JSON, arrayOf, isSecret, STRING, type Field, type Fields } from "../../core/model/value.js";
import { findResource, type Context, type DraftResource } from "../language/context.js";
import { implied } from "./identity.js";
import { description, keys } from "../language/words.js";

export const childrenSchema = keys({
  description,
  resource: z.string().describe("The resource whose records point to this one."),
  by: z.string().optional().describe("Their ref field. Default: the only one that points here."),
  as: z.string().optional().describe("Another ref of theirs. Each is shown as the record that it points to."),
  embed: z.boolean().optional().describe("Always show them in the parent. Otherwise a request expands them."),
  limit: z
    .int()
    .min(1)
    .max(10_000)
    .optional()
    .describe("The most that a parent shows, or is created with. Default 100."),
  create: z
    .boolean()
    .optional()
    .describe("The parent's create takes a list of them, and makes them in the same commit."),
});

export function compileChildren(
  context: Context,
  parent: Resource,
  name: string,
  spec: z.output<typeof childrenSchema>,
  at: Path,
): Field | undefined {
  const child = findResource(context, spec.resource, [...at, "resource"]);
  if (child === undefined) return undefined;
  const refs = [...child.fields.values()]
    .filter((field) => field.type.kind === "ref" && field.type.to === parent.name && field.name !== spec.as)
    .map((field) => field.name);
  const by = spec.by ?? (refs.length === 1 ? refs[0] : undefined);
  if (refs.length === 0)
    return context.reporter.report(
      [...at, "resource"],
      "unknown_name",
      `${child.name} has no ref to ${parent.name}.`,
    );
  if (by === undefined)
    return context.reporter.report(at, "missing_key", `Say which ref in "by": ${refs.join(", ")}.`, {
      onKey: true,
    });
  if (!refs.includes(by))
    return context.reporter.reportUnknown([...at, "by"], `ref to ${parent.name} named`, by, refs);
  const others = [...child.fields.values()]
    .filter((field) => field.type.kind === "ref" && field.name !== by && !isSecret(field))
    .map((field) => field.name);
  if (spec.as !== undefined && !others.includes(spec.as))
    return context.reporter.reportUnknown([...at, "as"], `other ref of ${child.name} named`, spec.as, others);
  return {
    name,
    role: "children",
    type: arrayOf(refTo(child)),
    description: spec.description,
    required: true,
    readOnly: true,
    embed: spec.embed,
    children: {
      resource: child.name,
      by,
      as: spec.as,
      limit: spec.limit ?? 100,
      create: spec.create ?? false,
    },
  };
}

/** Whether the spec's `create` of a resource fills this field when a request does not. */
export type IsFilled = (resource: Resource, field: string) => boolean;

/** The inputs by which `create` takes children: for each, what their own `create` takes, but for the parent. */
export function inputsForChildren(
  context: Context,
  parent: Resource,
  isFilled: IsFilled,
  above: readonly string[] = [],
): Fields {
  const inputs = new Map<string, Field>();
  for (const { name, children, description: about } of parent.computed.values()) {
    const child = children?.create === true ? context.resources.get(children.resource) : undefined;
    if (children === undefined || child === undefined || above.includes(parent.name)) continue;
    const create = creatorOf(child);
    if (create === undefined || creatorOf(parent) === undefined) {
      context.reporter.report(
        ["resources", parent.name, "children", name, "create"],
        "conflict",
        `Both ${parent.name} and ${child.name} need their create.`,
      );
      continue;
    }
    const members = new Map<string, Field>();
    for (const field of child.fields.values()) {
      if (field.readOnly === true || field.name === children.by) continue;
      const required =
        field.required &&
        field.default === undefined &&
        field.generate === undefined &&
        !isFilled(child, field.name);
      const { type, time, writeOnly } = field;
      members.set(field.name, {
        name: field.name,
        type,
        time,
        writeOnly,
        role: "data",
        required,
        description: field.description,
      });
    }
    const fields = new Map([
      ...members,
      ...create.input,
      ...inputsForChildren(context, child, isFilled, [...above, parent.name]),
    ]);
    const type = { ...arrayOf({ kind: "object", fields }), maxItems: children.limit };
    inputs.set(name, { name, type, role: "data", required: false, description: about });
  }
  return inputs;
}

export function historyNameOf(resource: string): string {
  return `${resource}_history`;
}

/** The resource that holds another's history. Its time is added with all the others'. */
export function declareHistory(subject: Resource): DraftResource {
  const kept = (name: string, type: Field["type"], about: string, more: Partial<Field> = {}): Field => ({
    ...implied(name, "data", type),
    description: about,
    ...more,
  });
  const fields = [
    implied("id", "id", STRING),
    kept(SUBJECT_FIELD, refTo(subject), "The record that changed.", { filter: true, onDelete: "keep" }),
    kept("operation", STRING, "The operation that changed it.", { filter: true }),
    kept("actor", STRING, "The caller's id.", { filter: true }),
    kept("request_id", STRING, "Unset for a timer.", { required: false }),
    kept(CHANGES_FIELD, ANY_JSON, "For each field that changed, `from` and `to`."),
  ];
  return {
    name: historyNameOf(subject.name),
    description: `One change to a record of ${subject.name}.`,
    was: subject.was && historyNameOf(subject.was),
    historyOf: subject.name,
    // It is open to all who see its record.
    unlessNamed: "allowed",
    unconstrained: true,
    id: { field: "id", kind: "random", prefix: "chg_" },
    createdField: TIME_FIELD,
    commitOrdered: true,
    fields: new Map(fields.map((field) => [field.name, field])),
    computed: new Map(),
    declared: [],
    keys: [],
    invariants: [],
    states: [],
    operations: new Map(),
  };
}
