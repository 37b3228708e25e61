// The variables that expressions see inside an operation.
import { takesFields } from "../../core/model/operation-kinds.js";
import { refTo, type Operation, type Resource } from "../../core/model/resource.js";
import {
  ANY_JSON,
  arrayOf,
  objectOf,
  STRING,
  TIMESTAMP,
  type Field,
  type Scope,
} from "../../core/model/value.js";
import type { Context } from "./context.js";

/** Who is asking, when, and in which version. */
export function callerScope(context: Context): Scope {
  const role = { ...STRING, enum: context.roles };
  const caller = objectOf({
    id: STRING,
    tenant: STRING,
    roles: arrayOf(role),
    claims: { kind: "map", values: ANY_JSON },
  });
  return { caller, now: TIMESTAMP, version: STRING };
}

export function operationScope(context: Context, resource: Resource, operation: Operation): Scope {
  const { writes, takes, does, input } = operation;
  const common = callerScope(context);
  const self = refTo(resource);
  if (!writes) return { ...common, self };
  const sent = new Map<string, Field>();
  for (const field of takesFields(operation) ? resource.fields.values() : []) {
    if (field.readOnly === true) continue;
    const required = takes === "fields" && field.required && field.default === undefined;
    sent.set(field.name, { name: field.name, type: field.type, role: "data", required });
  }
  const scope: Scope = { ...common, input: { kind: "object", fields: new Map([...sent, ...input]) } };
  if (does === "nothing") return scope;
  return does === "changes" ? { ...scope, self, next: self } : { ...scope, self };
}
