import { z } from "zod";
import type { JsonObject } from "../core/model/json.js";
import { authSchema } from "./auth/auth.js";
import { codeSchema } from "./service/code.js";
import { endpointsSchema } from "./endpoints/endpoints.js";
import { errorsSchema } from "./errors/errors.js";
import { eventsSchema } from "./events/events.js";
import { limitsSchema } from "./limits/limits.js";
import { recordsSchema, resourcesSchema } from "./resources/resources.js";
import { statesSchema } from "./states/states.js";
import { versionsSchema } from "./versions/versions.js";
import { includeSchema } from "./language/include.js";
import { settingsSchema } from "./service/settings.js";
import { keys } from "./language/words.js";
import { actionsSchema } from "./service/actions.js";
import { typesSchema } from "./service/types.js";

const serviceSchema = keys({
  name: z
    .string()
    .min(1)
    .max(100)
    .optional()
    .describe("Names the service and its database. Default: the file's name."),
  summary: z.string().optional().describe("What the service does, in a sentence."),
  description: z.string().optional().describe("The same, at length."),
  records: recordsSchema
    .optional()
    .describe("Ids, times, shape and history for every resource that does not have its own."),
  types: typesSchema.optional().describe("Types that fields can name, and that may contain themselves."),
  actions: actionsSchema.optional().describe("Operations that belong to no record, by name."),
  settings: settingsSchema
    .optional()
    .describe("Fields that are read from the environment at start. Expressions see them as `settings`."),
  code: codeSchema.optional().describe("Functions, actions, handlers and credential checks in TypeScript."),
});

export const specSchema = keys({
  ninefold: z.literal(1).optional().describe("The version of the spec format."),
  include: includeSchema
    .optional()
    .describe("Other files of this spec, by path or pattern. They are merged into it."),
  service: serviceSchema.nullish().describe("What the service does."),
  resources: resourcesSchema.nullish().describe("Resources and their fields, by name."),
  states: statesSchema.nullish().describe("States and transitions, by resource and then by state field."),
  endpoints: endpointsSchema
    .nullish()
    .describe("Routes and the wire format. Left open: conventional routes."),
  auth: authSchema.nullish().describe("Credentials, roles and access rules."),
  events: eventsSchema.nullish().describe("Event types and their delivery."),
  errors: errorsSchema.nullish().describe("Error codes and the shape of errors."),
  limits: limitsSchema.nullish().describe("Rate, size and time limits."),
  versions: versionsSchema.nullish().describe("API versions, and how the older ones differ."),
});

export type Spec = z.output<typeof specSchema>;

/** The spec format as a JSON Schema, for editors. */
export function createJsonSchema(): JsonObject {
  const schema = z.toJSONSchema(specSchema, {
    io: "input",
    target: "draft-7",
    override: ({ jsonSchema }) => {
      if (jsonSchema.additionalProperties === false) jsonSchema.patternProperties = { "^x-": {} };
    },
  });
  const properties = {
    $schema: { type: "string", description: "Where this schema is." },
    ...schema.properties,
  };
  return { ...schema, title: "Ninefold spec", properties, required: ["ninefold"] } as unknown as JsonObject;
}
