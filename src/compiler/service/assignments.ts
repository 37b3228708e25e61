// The values that an operation or effect gives to fields and inputs.
import type { Json, Path } from "../../core/model/json.js";
import type { Resource } from "../../core/model/resource.js";
import type { Fields, Template, Templates } from "../../core/model/value.js";
import { findField, type Context } from "../language/context.js";
import { compileTemplate, type Site } from "../language/templates.js";

type Assignments = Record<string, Json> | undefined;

export function compileSet(
  context: Context,
  resource: Resource,
  set: Assignments,
  at: Path,
  site: Site,
  creates = false,
): Templates {
  const compiled = new Map<string, Template>();
  for (const [name, value] of Object.entries(set ?? {})) {
    const field = findField(context, resource, name, [...at, name], true);
    const suppliesId = creates && resource.id.kind === "client" && name === resource.id.field;
    if (field !== undefined && (suppliesId || (field.role === "data" && field.counter === undefined))) {
      compiled.set(name, compileTemplate(context, value, [...at, name], site, field.type));
    } else if (field !== undefined) {
      const reason = field.role === "state" ? "changes only through a transition" : "is kept by the runtime";
      context.reporter.report([...at, name], "unsuitable", `"${name}" ${reason}.`, { onKey: true });
    }
  }
  return compiled;
}

export function compileInput(
  context: Context,
  fields: Fields,
  input: Assignments,
  at: Path,
  site: Site,
): Templates {
  const compiled = new Map<string, Template>();
  for (const [name, value] of Object.entries(input ?? {})) {
    const field =
      fields.get(name) ?? context.reporter.reportUnknown([...at, name], "input", name, fields.keys(), true);
    if (field !== undefined)
      compiled.set(name, compileTemplate(context, value, [...at, name], site, field.type));
  }
  for (const { name, required, default: fallback } of fields.values()) {
    if (required && fallback === undefined && input?.[name] === undefined) {
      context.reporter.report(at, "missing_key", `This effect must give the input "${name}".`);
    }
  }
  return compiled;
}
