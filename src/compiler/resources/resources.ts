import { z } from "zod";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { TIMESTAMP, type Field } from "../../core/model/value.js";
import { operationKeys } from "../service/declarations.js";
import type { Context, DraftResource } from "../language/context.js";
import { fieldName, fieldsSchema } from "./field-schema.js";
import { compileFields } from "./fields.js";
import { compileId, compileTime, idSchema, implied, timestampsSchema, toClientId } from "./identity.js";
import { indexesSchema } from "./indexes.js";
import { invariantsSchema } from "./invariants.js";
import { childrenSchema, compileChildren, declareHistory, historyNameOf } from "./relations.js";
import { description, keys, named, positiveDuration, template, toMilliseconds } from "../language/words.js";

const recordKeys = {
  id: idSchema.optional().describe("How ids are made."),
  timestamps: timestampsSchema.optional().describe("The times that the runtime keeps."),
  shape: template
    .optional()
    .describe("A template for a record on the wire, wherever it appears. `record` is its usual form."),
  history: z
    .union([z.boolean(), positiveDuration])
    .optional()
    .describe(
      "Keeps who changed what and when, as the resource RESOURCE_history: for good, or for this long.",
    ),
  trash: z
    .union([z.boolean(), positiveDuration])
    .refine((setting) => setting !== true, "must be a duration such as 30d")
    .optional()
    .describe("For how long a deleted record can be restored."),
};

/** Settings for every resource that does not have its own. */
export const recordsSchema = keys(recordKeys);

export type RecordsSpec = z.output<typeof recordsSchema>;

const resourceSchema = keys({
  description,
  ...recordKeys,
  was: z.string().optional().describe("The name that stored data has this resource under."),
  fields: fieldsSchema.optional().describe("The fields, by name. id, created_at and updated_at are implied."),
  children: named(childrenSchema, fieldName)
    .optional()
    .describe("Names for the records that point to this one."),
  invariants: invariantsSchema.optional().describe("What must hold after every write, by name."),
  indexes: indexesSchema.optional().describe("Further indexes for lists, each a list of fields."),
  ...operationKeys,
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

/** Adds a field unless its name is taken, in which case it says so. Databases ignore the case of names. */
export function addField(context: Context, resource: DraftResource, field: Field, at: Path): void {
  const lower = field.name.toLowerCase();
  const taken = [...resource.fields.keys(), ...resource.computed.keys()].find(
    (name) => name.toLowerCase() === lower,
  );
  const refuse = (message: string, hint?: string): void =>
    context.reporter.report(at, "duplicate", message, { hint, onKey: true });
  if (lower.startsWith("nf_"))
    context.reporter.report(at, "reserved_name", 'Names that start with "nf_" are reserved.', {
      onKey: true,
    });
  else if (taken === undefined)
    (field.role === "computed" || field.role === "children" ? resource.computed : resource.fields).set(
      field.name,
      field,
    );
  else if (taken !== field.name) refuse(`"${field.name}" differs from the field "${taken}" only by case.`);
  else if (field.role === "state")
    refuse(`${resource.name} has a field "${taken}" already.`, "A state field is declared only here.");
  else if (field.role !== "data" && field.role !== "computed")
    refuse(`${resource.name} has a field "${taken}" already.`);
  else
    refuse(
      `"${taken}" is implied.`,
      taken === resource.id.field
        ? 'Leave it out, or let clients supply it with "id: { kind: client }".'
        : "Leave it out.",
    );
}

function lengthOf(setting: string | boolean | undefined): number | undefined {
  return typeof setting === "string" ? toMilliseconds(setting) : undefined;
}

function declareResource(
  context: Context,
  name: string,
  spec: ResourcesSpec[string],
  records: RecordsSpec,
): void {
  const at = ["resources", name];
  const facts = context.builtIn.get(name)?.facts;
  const shared = facts === undefined ? records : {};
  const [id, idField] = compileId(context, spec.id, shared.id, spec.fields, [...at, "id"]);
  const times = { ...shared.timestamps, ...spec.timestamps };
  const [created, updated] = [compileTime("created", times.created), compileTime("updated", times.updated)];
  const resource: DraftResource = {
    name,
    description: spec.description,
    was: spec.was,
    id,
    createdField: created.name,
    updatedField: times.updated === false ? undefined : updated.name,
    fields: new Map([[id.field, idField]]),
    computed: new Map(),
    declared: Object.keys(spec.fields ?? {}),
    keys: [],
    invariants: [],
    history: (spec.history ?? shared.history ?? false) === false ? undefined : historyNameOf(name),
    trash: id.kind === "single" ? undefined : lengthOf(spec.trash ?? shared.trash),
    states: [],
    operations: new Map(),
    commitOrdered: false,
    ...facts,
  };
  context.resources.set(name, resource);
  addField(context, resource, created, [...at, "timestamps", "created"]);
  if (resource.updatedField !== undefined)
    addField(context, resource, updated, [...at, "timestamps", "updated"]);
}

/** Adds every resource with its own fields. States and operations follow. */
export function declareResources(context: Context, specs: ResourcesSpec, shared: RecordsSpec = {}): void {
  const names = new Set<string>();
  for (const [name, spec] of Object.entries(specs)) {
    if (RESERVED.test(name) || names.has(name.toLowerCase())) {
      const code = RESERVED.test(name) ? "reserved_name" : "duplicate";
      const reason = RESERVED.test(name)
        ? "starts with a reserved prefix"
        : "differs from another only by case";
      context.reporter.report(["resources", name], code, `The name "${name}" ${reason}.`, { onKey: true });
    }
    names.add(name.toLowerCase());
    if (spec.was !== undefined && Object.hasOwn(specs, spec.was)) {
      context.reporter.report(["resources", name, "was"], "conflict", `"${spec.was}" is still a resource.`);
    }
    declareResource(context, name, spec, shared);
  }
  for (const [name, spec] of Object.entries(specs)) {
    const resource = mustGet(context.resources, name);
    const at = ["resources", name, "fields"];
    if (resource.history !== undefined) {
      if (names.has(resource.history.toLowerCase()))
        context.reporter.report(
          ["resources", name, "history"],
          "duplicate",
          `The history needs the name "${resource.history}", which is taken.`,
        );
      else
        context.resources.set(resource.history, {
          ...declareHistory(resource),
          keep: lengthOf(spec.history ?? shared.history),
        });
    }
    for (const field of compileFields(context, spec.fields, at, "record").values()) {
      if (field.name === resource.id.field && resource.id.kind === "client")
        resource.fields.set(
          field.name,
          toClientId(
            context,
            { ...field, hidden: field.hidden ?? spec.id?.hidden, was: field.was ?? spec.id?.was },
            [...at, field.name],
          ),
        );
      else addField(context, resource, field, [...at, field.name]);
      if (field.was !== undefined && Object.hasOwn(spec.fields ?? {}, field.was)) {
        context.reporter.report([...at, field.name, "was"], "conflict", `"${field.was}" is still a field.`);
      }
      if (
        field.type.kind === "ref" &&
        context.resources.get(field.type.to)?.unreferable &&
        !resource.builtIn
      ) {
        context.reporter.report(
          [...at, field.name, "to"],
          "unsuitable",
          "A ref cannot point to a built-in resource.",
        );
      }
    }
  }
  for (const [name, spec] of Object.entries(specs)) {
    const resource = mustGet(context.resources, name);
    for (const [member, children] of Object.entries(spec.children ?? {})) {
      const at = ["resources", name, "children", member];
      const field = compileChildren(context, resource, member, children, at);
      if (field !== undefined) addField(context, resource, field, at);
    }
  }
}

/** The times come last on the wire, so they are added after the state fields. */
export function addTimeFields(context: Context): void {
  for (const { fields, createdField, updatedField } of context.resources.values()) {
    for (const name of updatedField === undefined ? [createdField] : [createdField, updatedField]) {
      const field = fields.get(name) ?? implied(name, "created", TIMESTAMP);
      fields.delete(name);
      fields.set(name, field);
    }
  }
}
