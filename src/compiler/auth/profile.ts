// The spec's own resource for a person in a tenant, whose fields some operations on accounts take.
import { ACCOUNT, EMAIL_FIELD, listProfileFields } from "../../core/model/accounts.js";
import type { Violation } from "../../core/model/errors.js";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { creationOf } from "../../core/model/operations.js";
import { refTo, type Resource } from "../../core/model/resource.js";
import { mayBeTrashed } from "../../core/model/trash.js";
import { isNeeded, type Field } from "../../core/model/value.js";
import { readValue } from "../../core/values/read.js";
import { findResource, type Context } from "../language/context.js";

const ACCOUNT_ID = "acc_0aBcDeFgHiJkLmNoPqRsTuVw";

function holdsAccountIds({ id, fields }: Resource): boolean {
  const violations: Violation[] = [];
  readValue(mustGet(fields, id.field).type, ACCOUNT_ID, [], { time: "rfc3339", patch: false, violations });
  return violations.length === 0;
}

/** Why people could not join a tenant with this resource, if so. */
function findProblem(resource: Resource, taken: readonly Field[]): string | undefined {
  const { name, fields, builtIn, historyOf } = resource;
  const create = creationOf(resource);
  if (builtIn === true || historyOf !== undefined) return `${name} is not a resource of your own.`;
  if (mayBeTrashed(resource)) return `A member always has a record of ${name}, so it cannot go to the trash.`;
  if (refTo(resource).id !== "string") return `The id of ${name} is an integer, and an account's is text.`;
  if (!holdsAccountIds(resource)) return `The id of ${name} must take an account's, such as ${ACCOUNT_ID}.`;
  if ((fields.get(EMAIL_FIELD)?.type.kind ?? "string") !== "string")
    return `${name}.${EMAIL_FIELD} gets the account's address, so it must be a string.`;
  const unfilled = [...fields.values(), ...create.input.values()].find(
    (field) =>
      field.role === "data" &&
      isNeeded(field) &&
      field.name !== EMAIL_FIELD &&
      !taken.includes(field) &&
      !create.set.has(field.name),
  );
  return unfilled && `${name} needs "${unfilled.name}", which sign-up cannot take. Give it a default.`;
}

export function declareProfile(context: Context, name: string, at: Path): void {
  const [resource, accounts] = [findResource(context, name, at), context.resources.get(ACCOUNT)];
  if (resource === undefined || accounts === undefined) return;
  const fields = listProfileFields(resource);
  const problem = findProblem(resource, fields);
  if (problem !== undefined) return context.reporter.report(at, "unsuitable", problem);
  // Deleting an account erases its profiles, in the tenants that it has left too.
  const [draft, email] = [mustGet(context.resources, name), resource.fields.get(EMAIL_FIELD)];
  draft.foundBy = [resource.id.field];
  if (email !== undefined) draft.fields.set(EMAIL_FIELD, { ...email, personal: email.personal ?? true });
  for (const operation of accounts.operations.values()) {
    const { takesProfile } = operation.usual ?? {};
    if (takesProfile === undefined) continue;
    const input = new Map(operation.input);
    for (const field of fields) {
      const { type, description, time } = field;
      const required =
        takesProfile === "needed" && isNeeded(field) && !creationOf(resource).set.has(field.name);
      input.set(field.name, { name: field.name, role: "data", type, description, time, required });
    }
    const widened = { ...operation, input };
    accounts.operations.set(operation.name, widened);
    context.operations.set(operation.id, widened);
  }
}
