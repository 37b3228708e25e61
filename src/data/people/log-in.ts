// A person whom a test makes in one call: an account, a membership and a session, in one commit.
import { hashSecret } from "../../runtime/auth/credentials.js";
import { ACCOUNT, listProfileFields, profilesOf, SESSION } from "../../core/model/accounts.js";
import { Refusal, refuseInput, type Violation } from "../../core/model/errors.js";
import type { JsonObject } from "../../core/model/json.js";
import type { Value, Values } from "../../core/model/value.js";
import { readValue, unknownField } from "../../core/values/read.js";
import { draftAccount } from "../../runtime/accounts/accounts.js";
import { actingAs, join, readProfile } from "../../runtime/accounts/memberships.js";
import { Book } from "../../runtime/engine/books.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { addAccount, findUsedAccount, hashGiven, requestToAdd } from "../seed/accounts.js";
import { listPersonMistakes } from "../seed/read.js";

export interface PersonRequest {
  readonly email: string;
  readonly password?: string;
  readonly roles?: readonly string[];
  readonly profile?: JsonObject;
}

export interface LoggedIn {
  readonly id: string;
  readonly email: string;
  readonly token: string;
  readonly expiresAt: number;
}

function readGiven({ model }: Engine, profile: JsonObject, violations: Violation[]): Values {
  const resource = profilesOf(model);
  const fields = new Map((resource ? listProfileFields(resource) : []).map(({ name, type }) => [name, type]));
  const values: Record<string, Value | undefined> = {};
  for (const [name, sent = null] of Object.entries(profile)) {
    const [type, path] = [fields.get(name), ["profile", name]];
    if (type === undefined && resource?.fields.has(name) === true)
      violations.push({ path, code: "readOnly", detail: "is not taken by sign-up, so set it by an update" });
    else if (type === undefined) violations.push(unknownField(path, fields.keys()));
    else if (sent !== null)
      values[name] = readValue(type, sent, path, { time: "rfc3339", patch: false, violations });
  }
  return values;
}

/** What joining refuses is in the profile. */
function placeInProfile(error: unknown): never {
  const violations = error instanceof Refusal ? error.facts.violations : undefined;
  if (violations === undefined) throw error;
  const placed = violations.map((one) => ({ ...one, path: ["profile", ...one.path] }));
  throw new Refusal((error as Refusal).code, (error as Refusal).message, { violations: placed });
}

/** They join as anyone does, with effects and events. An address that has an account keeps it, and gains the roles. */
export async function logInPerson(engine: Engine, tenant: string, person: PersonRequest): Promise<LoggedIn> {
  const { email, roles = [] } = person;
  const violations = listPersonMistakes(engine.model, email, roles);
  const input = readGiven(engine, person.profile ?? {}, violations);
  if (violations.length > 0) throw refuseInput(violations);
  const password =
    person.password === undefined ? undefined : await hashGiven(engine, email, person.password);
  const { openSession } = await import("../../runtime/accounts/sessions.js");
  const request = requestToAdd(engine);
  // A profile's defaults read `caller`, so the commit is the person's. Another call may make the account meanwhile.
  const find = (): Promise<Values | undefined> =>
    engine.read(request.actor, (work) => findUsedAccount(work, email));
  const seen = (await find()) ?? draftAccount(email);
  const actor = { ...engine.system(tenant), caller: actingAs(seen, tenant, roles) };
  const made = await engine.commitAcross(actor, async (work, directory): Promise<LoggedIn | undefined> => {
    const known = await findUsedAccount(directory, email);
    if (known !== undefined && known.id !== seen.id) return undefined;
    const profile = readProfile({ engine, input }, known?.profile);
    const account = await (known === undefined
      ? addAccount(directory, { id: seen.id as string, email, password, profile }, request.operation)
      : new Book(directory, ACCOUNT).change(known, { profile, password: password ?? known.password }));
    await join(work, account, roles).catch(placeInProfile);
    const { token, expires_at } = (await openSession(directory, request, account)).value as Values;
    return { id: account.id, email: account.email, token, expiresAt: expires_at } as LoggedIn;
  });
  return made ?? (await logInPerson(engine, tenant, person));
}

/** The token of a session in place of this one, even if its time is up. Nothing if it has been ended. */
export async function renewSession(engine: Engine, token: string): Promise<string | undefined> {
  const { openSession } = await import("../../runtime/accounts/sessions.js");
  const request = requestToAdd(engine);
  return await engine.commit(request.actor, async (work) => {
    const sessions = new Book(work, SESSION);
    const [old] = await sessions.having("digest", hashSecret(token));
    const account = await new Book(work, ACCOUNT).get(old?.account);
    if (old === undefined || account === undefined || account.era !== old.era) return undefined;
    await sessions.drop([old]);
    return ((await openSession(work, request, account)).value as Values).token as string;
  });
}
