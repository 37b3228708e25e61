// The spec's own resource for a person in a tenant, whose fields some operations on accounts take.
import { isDeepStrictEqual } from "node:util";
import { ACCOUNT, EMAIL_FIELD, listProfileFields, SHOWN_PROFILE } from "../../core/model/accounts.js";
import type { Violation } from "../../core/model/errors.js";
import { holdsFiles } from "../../core/model/files.js";
import type { Path } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import { creationOf } from "../../core/model/operations.js";
import { refTo, type Operation, type Resource } from "../../core/model/resource.js";
import { mayBeTrashed } from "../../core/model/trash.js";
import { isNeeded, type Field } from "../../core/model/value.js";
import { readValue } from "../../core/values/read.js";
import { findField, findResource, type Context } from "../language/context.js";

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

/** The operations whose result has the profile too, where people update it with their account. */
const SHOWING = new Set(["signup", "login", "redeem", "get", "update"]);

/** What a person gave of their profile and needs no rule to see, with their address. */
function describeShown(given: readonly Field[]): Field {
  const email: Field = { name: EMAIL_FIELD, role: "data", type: { kind: "string" }, required: true };
  const shown = given
    .filter(({ read, hidden, type }) => read === undefined && hidden !== true && !holdsFiles(type))
    .map(({ name, type, description, time, required }): Field => ({
      name,
      role: "data",
      type,
      description,
      time,
      required,
    }));
  const fields = new Map([email, ...shown].map((field) => [field.name, field]));
  return { name: SHOWN_PROFILE, role: "data", type: { kind: "object", fields }, required: true };
}

function withProfile({ name, returns }: Operation, profile: Field): Operation["returns"] {
  if (!SHOWING.has(name) || returns?.type.kind !== "object") return returns;
  const fields = new Map(returns.type.fields).set(profile.name, profile);
  return { ...returns, type: { ...returns.type, fields } };
}

export function declareProfile(context: Context, name: string, update: boolean, at: Path): void {
  const [resource, accounts] = [findResource(context, name, at), context.resources.get(ACCOUNT)];
  if (resource === undefined || accounts === undefined) return;
  const fields = listProfileFields(resource);
  const isFixed = update && !resource.operations.has("update");
  const problem = isFixed
    ? `${name} has no update, which "update: true" runs.`
    : findProblem(resource, fields);
  if (problem !== undefined) return context.reporter.report(at, "unsuitable", problem);
  // Deleting an account erases its profiles, in the tenants that it has left too.
  const [draft, email] = [mustGet(context.resources, name), resource.fields.get(EMAIL_FIELD)];
  draft.foundBy = [resource.id.field];
  if (email !== undefined) draft.fields.set(EMAIL_FIELD, { ...email, personal: email.personal ?? true });
  for (const operation of accounts.operations.values()) {
    const { takesProfile } = operation.usual ?? {};
    const input = new Map(operation.input);
    for (const field of takesProfile === undefined ? [] : fields) {
      const { type, description, time } = field;
      const required =
        takesProfile === "needed" && isNeeded(field) && !creationOf(resource).set.has(field.name);
      input.set(field.name, { name: field.name, role: "data", type, description, time, required });
    }
    const returns = update ? withProfile(operation, describeShown(fields)) : operation.returns;
    const widened = { ...operation, input, returns };
    accounts.operations.set(operation.name, widened);
    context.operations.set(operation.id, widened);
  }
}

/** The runtime is its only writer, and must be able to store any roles there. */
export function checkRolesField(context: Context, profiles: string, name: string, at: Path): void {
  const resource = context.resources.get(profiles);
  const field = resource && findField(context, resource, name, at);
  if (field === undefined) return;
  const isPlain = isDeepStrictEqual(JSON.parse(JSON.stringify(field.type)), {
    kind: "array",
    items: { kind: "string" },
  });
  if (!isPlain || field.readOnly !== true || field.personal === true)
    context.reporter.report(at, "unsuitable", `${profiles}.${name} cannot take a member's roles.`, {
      hint: "Declare it as { type: array, items: { type: string }, readOnly: true }, with no constraint and not personal.",
    });
}
