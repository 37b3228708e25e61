import { z } from "zod";
import type { Json, Path } from "../../core/model/json.js";
import type { Objection } from "../../core/model/resource.js";
import { STRING } from "../../core/model/value.js";
import type { Context } from "./context.js";
import { compileTemplate, type Site } from "./templates.js";

export const objectionKeys = {
  message: z.string().optional().describe("Text or an expression, in place of the error's own message."),
  field: z.string().optional().describe("The field or input that the error points to."),
};

export interface ObjectionSpec {
  readonly message?: Json;
  readonly field?: string;
}

/** `error` is its name and the key that it stands under. `fields` are the names that can be blamed. */
export function compileObjection(
  context: Context,
  [error, key]: readonly [string, string],
  { message, field }: ObjectionSpec,
  at: Path,
  site: Site,
  fields: readonly string[],
): Objection {
  const { reporter, errors } = context;
  if (!errors.includes(error)) reporter.reportUnknown([...at, key], "error", error, errors);
  if (field !== undefined && !fields.includes(field))
    reporter.reportUnknown([...at, "field"], "field", field, fields);
  return {
    error,
    field,
    message:
      message === undefined
        ? undefined
        : compileTemplate(context, message, [...at, "message"], { ...site, public: true }, STRING),
  };
}
