import { z } from "zod";
import type { Path } from "../../core/model/json.js";
import type { Setting } from "../../core/model/settings.js";
import { toShape } from "../../core/values/types/keys.js";
import { KINDS, TYPE_KEYS } from "../../core/values/types/table.js";
import type { Context } from "../language/context.js";
import { description, identifier, keys, named, template } from "../language/words.js";
import { fieldSchema, fieldsSchema, type FieldSpec } from "../resources/field-schema.js";
import { compileFields } from "../resources/fields.js";

type SettingSpec = FieldSpec & { env?: string };

const settingSchema = keys({
  type: z.enum(KINDS).describe("The kind of value. Any but ref."),
  description,
  ...toShape(TYPE_KEYS, { mapping: keys, field: fieldSchema, fields: fieldsSchema }),
  env: z
    .string()
    .regex(/^[A-Za-z_]\w*$/, "must be the name of an environment variable")
    .optional()
    .describe("The environment variable that holds it. Default: its name in capitals."),
  required: z.boolean().optional().describe("The service does not start without it."),
  default: template.optional().describe("The value where the variable is unset or empty."),
  writeOnly: z.boolean().optional().describe("A secret. Expressions can only compare it."),
}) as unknown as z.ZodType<SettingSpec>;

export const settingsSchema = named(
  settingSchema,
  identifier.refine((name) => !(name in Object.prototype), "is reserved by JavaScript; choose another name"),
);

/** Shells and containers set these by themselves. */
const SYSTEM_VARIABLE =
  /^(HOME|HOSTNAME|LANG|LANGUAGE|LOGNAME|MAIL|OS|PATH|PWD|SHELL|TEMP|TERM|TMP|USER|USERNAME)$/;

const AT: Path = ["service", "settings"];

/** The spec of a field, and those of its parts. */
function listParts(spec: FieldSpec): FieldSpec[] {
  const inner = [spec.items, spec.values, ...Object.values(spec.fields ?? {})];
  return [spec, ...inner.flatMap((part) => (part === undefined ? [] : listParts(part)))];
}

/** It comes before all else, as any expression may read them. */
export function declareSettings(context: Context, specs: Record<string, SettingSpec>): Map<string, Setting> {
  const { reporter } = context;
  const settings = new Map<string, Setting>();
  for (const [name, spec] of Object.entries(specs)) {
    const [at, parts, env] = [[...AT, name], listParts(spec), spec.env ?? name.toUpperCase()];
    if (parts.some(({ type }) => type === "ref")) {
      reporter.report(at, "wrong_type", "A setting cannot hold a record.", {
        hint: "Give its id as a string.",
      });
      reporter.markBroken(name);
      continue;
    }
    const twin = [...settings.values()].find((other) => other.env === env);
    if (twin !== undefined)
      reporter.report([...at, "env"], "duplicate", `The setting ${twin.name} reads ${env} already.`);
    if (spec.env === undefined && SYSTEM_VARIABLE.test(env))
      reporter.report(
        at,
        "reserved_name",
        `This reads the variable ${env}, which systems set by themselves.`,
        {
          hint: `Name another, as in "env: APP_${env}", or this one if it is meant.`,
          onKey: true,
          warning: true,
        },
      );
    const secret = parts.some(({ writeOnly }) => writeOnly === true);
    for (const field of compileFields(context, { [name]: spec }, AT, "object").values()) {
      const fallback = field.default?.kind === "literal" ? field.default.value : undefined;
      if (secret && fallback !== undefined)
        reporter.report([...at, "default"], "insecure", "Whoever reads the spec knows this secret.", {
          hint: 'Write "required: true" instead.',
          warning: true,
        });
      const required = field.required && fallback === undefined;
      settings.set(name, { name, env, type: field.type, required, default: fallback, secret });
    }
  }
  return settings;
}
