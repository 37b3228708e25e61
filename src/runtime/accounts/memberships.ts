// People joining and leaving tenants. Whoever adds a member holds the directory too, so an account cannot go meanwhile.
import {
  ACCOUNT,
  copiedToProfile,
  DIRECTORY,
  EMAIL_FIELD,
  isAccountId,
  listProfileFields,
  MEMBER,
  profilesOf,
  TENANT_RESOURCE,
} from "../../core/model/accounts.js";
import type { Caller } from "../../core/model/auth.js";
import { Refusal, refuseInput, TooCostly, type Violation } from "../../core/model/errors.js";
import { getOwn, type Json, type JsonObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { bareOperation, creationOf } from "../../core/model/operations.js";
import { idOf, type Resource, type StoredRecord } from "../../core/model/resource.js";
import type { Value, Values } from "../../core/model/value.js";
import { readValue } from "../../core/values/read.js";
import { toInput, writeValue } from "../../core/values/write.js";
import type { Sql } from "../../store/database.js";
import { listEverywhere, peek } from "../../store/directory.js";
import { claimsOf } from "../auth/people.js";
import { applyStep } from "../engine/apply.js";
import { Book } from "../engine/books.js";
import { selectAll } from "../engine/call.js";
import type { Engine } from "../engine/engine.js";
import { readInput } from "../engine/input.js";
import { rolesOf } from "../engine/members.js";
import { completeInput } from "../engine/nested.js";
import type { Work } from "../engine/work.js";
import type { Request } from "./flow.js";

const MOST_MEMBERSHIPS = 1000;

export async function listTenantsOf(sql: Sql, model: Model, account: string): Promise<string[]> {
  const found = await listEverywhere(sql, mustGet(model.resources, MEMBER), "id", account, MOST_MEMBERSHIPS);
  return found.map(({ tenant }) => tenant);
}

/** What `$account.get` shows of one. A tenant that no person made is known by its id alone. */
export async function describeMembership(directory: Work, id: string, member: Values): Promise<Values> {
  return {
    id,
    name: (await new Book(directory, TENANT_RESOURCE).get(id))?.name ?? id,
    roles: [...rolesOf(member)],
  };
}

/** Who acts in a tenant for this account, so that its history names them. */
export function actingAs(account: Values, tenant: string, roles: readonly string[] = []): Caller {
  return { id: account.id as string, tenant, roles, claims: claimsOf(account) };
}

/** The request's fields of a profile, over those that are `kept`. They are kept as JSON, which outlasts a change of spec. */
export function readProfile(
  { engine: { model }, input }: Pick<Request, "engine" | "input">,
  kept: unknown = {},
): JsonObject {
  const resource = profilesOf(model);
  const sent = (resource ? listProfileFields(resource) : []).flatMap(({ name, type }): [string, Json][] => {
    const value = input[name];
    return value === undefined ? [] : [[name, writeValue(type, value, { time: "rfc3339", unset: "omit" })]];
  });
  return { ...(kept as JsonObject), ...Object.fromEntries(sent) };
}

/** The fields of a profile that a provider's claims of the same names can fill. */
export function pickProfile(engine: Engine, claims: JsonObject): JsonObject {
  const resource = profilesOf(engine.model);
  const fitting = (resource ? listProfileFields(resource) : []).flatMap(
    ({ name, type }): [string, Value][] => {
      const [sent, violations] = [getOwn(claims, name) ?? undefined, [] as Violation[]];
      const value =
        sent === undefined ? sent : readValue(type, sent, [], { time: "rfc3339", patch: false, violations });
      return value === undefined || violations.length > 0 ? [] : [[name, value]];
    },
  );
  return readProfile({ engine, input: Object.fromEntries(fitting) });
}

async function setAddress(
  work: Work,
  resource: Resource,
  target: StoredRecord,
  email: Value | undefined,
): Promise<void> {
  const operation = resource.operations.get("update") ?? bareOperation(resource.name, "update");
  await applyStep(work, {
    operation,
    target,
    fields: { [EMAIL_FIELD]: email },
    extra: completeInput(operation, {}),
    depth: 1,
  });
}

/** A former member's profile stays. Where addresses are unique, it must not shut out the account that has theirs now. */
async function freeAddress(work: Work, resource: Resource, { email }: Values): Promise<void> {
  if (!resource.keys.some((key) => key.includes(EMAIL_FIELD))) return;
  const { required } = mustGet(resource.fields, EMAIL_FIELD);
  for (const rival of await work.records.where(resource, {
    op: "eq",
    field: EMAIL_FIELD,
    value: email as string,
  })) {
    const id = idOf(resource, rival.values) as string;
    if (isAccountId(id) && (await new Book(work, MEMBER).get(id)) === undefined)
      await setAddress(work, resource, rival, required ? `${id}@former.invalid` : undefined);
  }
}

/** Someone who comes back finds their profile as they left it. */
async function addProfile(work: Work, account: Values, roles: readonly string[]): Promise<void> {
  const resource = profilesOf(work.model);
  if (resource === undefined) return;
  if ((await work.records.get(resource, account.id as string)) !== undefined)
    return await copyAddress(work, account);
  await freeAddress(work, resource, account);
  const operation = creationOf(resource);
  const names = new Set(listProfileFields(resource).map(({ name }) => name));
  const kept = Object.entries((account.profile ?? {}) as JsonObject).filter(([name]) => names.has(name));
  const body = toInput(resource.fields, Object.fromEntries(kept), work.model.endpoints.time.input);
  const violations: Violation[] = [];
  const call = { output: "record", operation, selection: selectAll(resource), body } as const;
  const { fields, extra } = await readInput(
    work,
    call,
    { fixed: copiedToProfile(work.model, account, roles) },
    violations,
  );
  if (violations.length > 0) throw refuseInput(violations, resource.name);
  await applyStep(work, { operation, fields, extra, depth: 1 });
}

/** Makes the account a member, or gives one more roles. */
export async function join(work: Work, account: Values, roles: readonly string[]): Promise<Values> {
  const members = new Book(work, MEMBER);
  const member = await members.get(account.id);
  if (member !== undefined)
    return await members.change(member, { roles: [...new Set([...rolesOf(member), ...roles])] });
  if ((await listTenantsOf(work.sql, work.model, account.id as string)).length >= MOST_MEMBERSHIPS)
    throw new TooCostly(`would make an account a member of more than ${MOST_MEMBERSHIPS} tenants`);
  const added = await members.add({ id: account.id, email: account.email, roles: [...roles] });
  await addProfile(work, account, roles);
  return added;
}

/** Their keys go too. Their profile stays, as records refer to it. Gives false for one who is no member. */
export async function leave(work: Work, account: string): Promise<boolean> {
  const members = mustGet(work.model.resources, MEMBER);
  const target = await work.records.get(members, account);
  const operation = members.operations.get("delete") ?? bareOperation(MEMBER, "delete");
  if (target !== undefined) await applyStep(work, { operation, target, fields: {}, extra: {}, depth: 1 });
  return target !== undefined;
}

export async function copyAddress(work: Work, account: Values): Promise<void> {
  const { id, email } = account;
  const resource = profilesOf(work.model);
  const target = resource?.fields.has(EMAIL_FIELD)
    ? await work.records.get(resource, id as string)
    : undefined;
  if (resource === undefined || target === undefined || target.values[EMAIL_FIELD] === email) return;
  await freeAddress(work, resource, account);
  await setAddress(work, resource, target, email);
}

/** Gives each of the account's tenants its present address, one commit at a time. It is safe to repeat. */
export async function spreadAddress(engine: Engine, id: string): Promise<void> {
  const { database, model } = engine;
  for (const tenant of await listTenantsOf(database.reader, model, id)) {
    const copy = (task: (work: Work, account: Values, member: Values) => Promise<unknown>): Promise<void> =>
      engine.commit(engine.system(tenant), async (work) => {
        const account = await peek(work.sql, mustGet(model.resources, ACCOUNT), { tenant: DIRECTORY, id });
        const member = await new Book(work, MEMBER).get(id);
        if (account !== undefined && member !== undefined) await task(work, account, member);
      });
    await copy((work, { email }, member) => new Book(work, MEMBER).change(member, { email }));
    // A tenant's own rule, such as a unique address, may refuse it. That must not hold up the others.
    await copy(copyAddress).catch((error: unknown) => {
      if (!(error instanceof Refusal)) throw error;
      engine.observe({ kind: "fault", during: `giving a profile in ${tenant} its new address`, error });
    });
  }
}
