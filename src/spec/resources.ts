import { z } from "zod";
import type { Path } from "../model/json.js";
import { mustGet } from "../model/model.js";
import { EVENT_RESOURCE, isBuiltIn } from "../model/resource.js";
import { STRING, TIMESTAMP, type Field, type ValueType } from "../model/value.js";
import { behaviourKeys } from "./behaviour.js";
import type { Context, DraftResource } from "./context.js";
import { fieldsSchema } from "./field-schema.js";
import { compileFields } from "./fields.js";
import { description, keys, named } from "./words.js";

const reading = z.union([z.boolean(), keys({ description })]).optional();
const writing = z.union([z.boolean(), keys(behaviourKeys)]).optional();

const resourceSchema = keys({
  description,
  id: keys({
    prefix: z
      .string()
      .regex(/^[\w-]{0,32}$/, "must be at most 32 letters, digits, underscores and hyphens")
      .optional()
      .describe("Text that every id starts with."),
  })
    .optional()
    .describe("How ids are made."),
  was: z.string().optional().describe("The name that stored data has this resource under."),
  fields: fieldsSchema.optional().describe("The fields, by name. id, created_at and updated_at are implied."),
  operations: keys({
    create: writing.describe("What creating a record does, or false to remove the operation."),
    get: reading.describe("false removes the operation."),
    list: reading.describe("false removes the operation."),
    update: writing.describe("What updating a record does, or false to remove the operation."),
    delete: writing.describe("What deleting a record does, or false to remove the operation."),
  })
    .optional()
    .describe("The five standard operations. Transitions are declared under states."),
});

export const resourcesSchema = named(
  resourceSchema,
  z
    .string()
    .regex(
      /^\$?[A-Za-z]\w{0,49}$/,
      "must start with a letter and hold at most 50 letters, digits and underscores",
    ),
);

export type ResourcesSpec = z.output<typeof resourcesSchema>;

/** Tables and columns of our own start with this. */
const RESERVED = /^(nf|sqlite|pg)_/i;

function implied(name: string, role: Field["role"], type: ValueType): Field {
  return {
    name,
    role,
    type,
    required: true,
    readOnly: true,
    filter: role === "created",
    sort: role === "created",
  };
}

/** Adds a field unless its name is taken, in which case it says so. Databases ignore the case of names. */
export function addField(context: Context, resource: DraftResource, field: Field, at: Path): void {
  const lower = field.name.toLowerCase();
  const taken = [resource.createdField, resource.updatedField, ...resource.fields.keys()].find(
    (name) => name?.toLowerCase() === lower,
  );
  const refuse = (message: string, hint?: string): void =>
    context.reporter.report(at, message, { hint, onKey: true });
  if (lower.startsWith("nf_")) refuse('Names that start with "nf_" are reserved.');
  else if (taken === undefined) resource.fields.set(field.name, field);
  else if (taken !== field.name) refuse(`"${field.name}" differs from the field "${taken}" only by case.`);
  else if (field.role === "state")
    refuse(`${resource.name} has a field "${taken}" already.`, "A state field is declared only here.");
  else refuse(`"${taken}" is implied.`, "Leave it out.");
}

/** Adds every resource with its own fields. States and operations follow. */
export function declareResources(context: Context, specs: ResourcesSpec): void {
  const names = new Set<string>();
  for (const [name, spec] of Object.entries(specs)) {
    if (RESERVED.test(name) || names.has(name.toLowerCase())) {
      const reason = RESERVED.test(name)
        ? "starts with a reserved prefix"
        : "differs from another only by case";
      context.reporter.report(["resources", name], `The name "${name}" ${reason}.`, { onKey: true });
    }
    names.add(name.toLowerCase());
    if (spec.was !== undefined && Object.hasOwn(specs, spec.was)) {
      context.reporter.report(["resources", name, "was"], `"${spec.was}" is still a resource.`);
    }
    const isEvent = name === EVENT_RESOURCE;
    context.resources.set(name, {
      name,
      description: spec.description,
      was: spec.was,
      id: { field: "id", prefix: spec.id?.prefix ?? "" },
      createdField: "created_at",
      updatedField: isEvent ? undefined : "updated_at",
      fields: new Map([["id", implied("id", "id", STRING)]]),
      states: [],
      operations: new Map(),
      commitOrdered: isEvent,
    });
  }
  for (const [name, spec] of Object.entries(specs)) {
    const at = ["resources", name, "fields"];
    for (const field of compileFields(context, spec.fields, at, "record").values()) {
      addField(context, mustGet(context.resources, name), field, [...at, field.name]);
      if (field.was !== undefined && Object.hasOwn(spec.fields ?? {}, field.was)) {
        context.reporter.report([...at, field.name, "was"], `"${field.was}" is still a field.`);
      }
      if (field.type.kind === "ref" && isBuiltIn(field.type.to) && !isBuiltIn(name)) {
        context.reporter.report([...at, field.name, "to"], "A ref cannot point to a built-in resource.");
      }
    }
  }
}

/** The times come last on the wire, so they are added after the state fields. */
export function addTimeFields(context: Context): void {
  for (const { fields, createdField, updatedField } of context.resources.values()) {
    fields.set(createdField, implied(createdField, "created", TIMESTAMP));
    if (updatedField !== undefined) fields.set(updatedField, implied(updatedField, "updated", TIMESTAMP));
  }
}
