// Making a tenant, and joining or leaving one.
import {
  ACCOUNT,
  foldAddress,
  INVITATION,
  isAccountId,
  mayGrant,
  MEMBER,
} from "../../../core/model/accounts.js";
import { isCallerName, SYSTEM } from "../../../core/model/auth.js";
import { Refusal, refuseInput, type Violation } from "../../../core/model/errors.js";
import { mustGet } from "../../../core/model/model.js";
import type { Values } from "../../../core/model/value.js";
import { createId } from "../../../core/values/random.js";
import { listEverywhere, peek } from "../../../store/directory.js";
import { hashSecret } from "../../auth/credentials.js";
import { Book } from "../../engine/books.js";
import { authorOf } from "../../engine/call.js";
import { readInput } from "../../engine/input.js";
import { rolesOf } from "../../engine/members.js";
import { submit } from "../../engine/submit.js";
import type { Work } from "../../engine/work.js";
import { draftAccount, findAccount, isUnused, prove } from "../accounts.js";
import {
  announce,
  look,
  schemeOf,
  textOf,
  unauthenticated,
  type Outcome,
  type Plan,
  type Request,
} from "../flow.js";
import { actingAs, describeMembership, join, leave, readProfile } from "../memberships.js";
import { hashFirstPassword } from "../passwords.js";
import { findHolder } from "../sessions.js";
import { badToken } from "../tokens.js";

export function createTenant(request: Request): Plan {
  const { engine, actor, call } = request;
  const id = createId(call.selection.resource.id.prefix);
  const { owner } = schemeOf(engine.model);
  const roles = owner === undefined ? [] : [owner];
  return {
    across: { ...actor.caller, tenant: id, roles },
    async commit(directory, tenant): Promise<Outcome> {
      const { account } = await findHolder(directory, request);
      const result = await submit(directory, call, { fixed: { id } });
      await join(tenant, account, roles);
      return result;
    },
  };
}

/** Nobody else may add a person who has not agreed. */
export function addMember({ actor, call, operation }: Request): Plan {
  if (authorOf(actor).id !== SYSTEM)
    throw new Refusal("forbidden", `Only the system can run ${operation.id}. Send an invitation.`);
  return {
    across: actor.caller,
    async commit(directory, tenant): Promise<Outcome> {
      const violations: Violation[] = [];
      const { fields } = await readInput(tenant, call, {}, violations);
      if (violations.length > 0) throw refuseInput(violations, MEMBER);
      const account = await findAccount(directory, fields.email);
      if (account === undefined || isUnused(account))
        throw new Refusal("not_found", "This address has no account.");
      await join(tenant, account, rolesOf(fields));
      return {
        record: await tenant.records.get(call.selection.resource, account.id as string),
        created: true,
      };
    },
  };
}

/** It counts only while a person who sent it is an owner, or has all the roles that they sent it with. */
async function findInvitation(work: Work, digest: string): Promise<Values> {
  const [invitation] = await new Book(work, INVITATION).having("digest", digest);
  if (invitation === undefined || (invitation.expires_at as number) <= work.now) throw badToken();
  if (!isAccountId(invitation.invited_by as string)) return invitation;
  const inviter = await new Book(work, MEMBER).get(invitation.invited_by);
  const needed = invitation.sender_roles as string[];
  if (inviter === undefined || !mayGrant(work.model.auth, rolesOf(inviter), needed)) throw badToken();
  return invitation;
}

/** The account of the invited address, if it has one. A verified one must be the caller's. */
async function findInvited(work: Work, request: Request, { email }: Values): Promise<Values | undefined> {
  if (request.actor.pass?.session !== undefined) {
    const { account } = await findHolder(work, request);
    if (account.address === foldAddress(email as string)) return account;
    throw new Refusal("forbidden", "This invitation is for another address.");
  }
  const account = await findAccount(work, email);
  if (account?.verified_at !== undefined)
    throw unauthenticated("This address has an account. Log in, and accept then.");
  return account;
}

/** The token went to the address, so it proves that too. */
export async function accept(request: Request): Promise<Plan> {
  const { engine, actor } = request;
  const digest = hashSecret(textOf(request, "token") ?? "");
  const [place] = await listEverywhere(
    engine.database.reader,
    mustGet(engine.model.resources, INVITATION),
    "digest",
    digest,
    1,
  );
  if (place === undefined) throw badToken();
  const seen = await engine.read(engine.system(place.tenant), (work) => findInvitation(work, digest));
  const person =
    (await look(request, (work) => findInvited(work, request, seen))) ?? draftAccount(seen.email);
  const byRegistrant = actor.pass?.session !== undefined;
  const own = byRegistrant
    ? {}
    : { email: seen.email, password: await hashFirstPassword(request, seen.email) };
  return {
    across: actingAs(person, place.tenant, rolesOf(seen)),
    async commit(directory, tenant): Promise<Outcome> {
      const invitation = await findInvitation(tenant, digest);
      const known =
        (await findInvited(directory, request, invitation)) ??
        (await new Book(directory, ACCOUNT).add(person));
      const changes = { ...own, profile: readProfile(request, known.profile) };
      const account = await prove([directory, directory], request, known, { byRegistrant, changes });
      await new Book(tenant, INVITATION).drop([invitation]);
      return {
        value: await describeMembership(
          directory,
          place.tenant,
          await join(tenant, account, rolesOf(invitation)),
        ),
      };
    },
  };
}

export async function leaveTenant(request: Request): Promise<Plan> {
  const {
    engine: { database, model },
    actor: { caller },
  } = request;
  const tenant = textOf(request, "tenant");
  const absent = new Refusal("not_found", "This account is not a member of that tenant.");
  const member =
    isCallerName(tenant) &&
    (await peek(database.reader, mustGet(model.resources, MEMBER), { tenant, id: caller.id }));
  if (!member) throw absent;
  return {
    across: { ...caller, tenant, roles: rolesOf(member) },
    async commit(directory, work): Promise<undefined> {
      const { account } = await findHolder(directory, request);
      if (!(await leave(work, caller.id))) throw absent;
      await announce(directory, request, account);
    },
  };
}
