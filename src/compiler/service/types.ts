import { z } from "zod";
import { ANY_JSON, type ValueType } from "../../core/model/value.js";
import type { Context } from "../language/context.js";
import { named } from "../language/words.js";
import { fieldSchema, TYPE_NAME, type FieldSpec } from "../resources/field-schema.js";
import { compileElement } from "../resources/field-types.js";
import { compileFields } from "../resources/fields.js";

export const typesSchema = named(
  fieldSchema,
  z.string().regex(TYPE_NAME, "must start with a capital, and hold at most 50 letters and digits"),
);

const AT = ["service", "types"];

/** The names that a value of this type has to fit as a whole. */
function listAliases(type: ValueType | undefined): string[] {
  if (type?.kind !== "json") return [];
  return type.named ? [type.named.name] : (type.oneOf ?? []).flatMap(listAliases);
}

export function declareTypes(context: Context, specs: Record<string, FieldSpec> = {}): void {
  const definitions = new Map<string, ValueType>();
  for (const [name, { description }] of Object.entries(specs))
    context.types.set(name, { name, description, define: () => definitions.get(name) ?? ANY_JSON });
  for (const [name, spec] of Object.entries(specs)) {
    const type = compileElement(context, spec, [...AT, name], "type", true, (members, at) =>
      compileFields(context, members, at, "checked"),
    );
    const reached = new Set(listAliases(type));
    for (const other of reached) for (const next of listAliases(definitions.get(other))) reached.add(next);
    if (!reached.has(name)) definitions.set(name, type);
    else
      context.reporter.report([...AT, name], "conflict", `"${name}" is defined as itself.`, {
        hint: "A type can contain itself only inside an object, an array or a map.",
        onKey: true,
      });
  }
}
