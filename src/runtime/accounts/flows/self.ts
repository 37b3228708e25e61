// A person's own account.
import { ACCOUNT, MEMBER } from "../../../core/model/accounts.js";
import { Refusal } from "../../../core/model/errors.js";
import { mustGet } from "../../../core/model/model.js";
import type { Values } from "../../../core/model/value.js";
import { peek } from "../../../store/directory.js";
import { Book } from "../../engine/books.js";
import { lastOwner } from "../../engine/members.js";
import { noteErased } from "../../engine/erased.js";
import type { Work } from "../../engine/work.js";
import { endCredentials } from "../accounts.js";
import { announce, schemeOf, type Outcome, type Plan, type Request } from "../flow.js";
import { describeMembership, leave, listTenantsOf, readProfile } from "../memberships.js";
import { eraseProfile, listProfileTenants, showProfile } from "../profiles.js";
import { sessionCookie, findHolder, reauthenticate } from "../sessions.js";

export async function describeAccount(work: Work, request: Request, account: Values): Promise<Outcome> {
  const { sql, model } = work;
  const id = account.id as string;
  const tenants: Values[] = [];
  for (const tenant of await listTenantsOf(sql, model, id)) {
    const member = await peek(sql, mustGet(model.resources, MEMBER), { tenant, id });
    if (member !== undefined) tenants.push(await describeMembership(work, tenant, member));
    await work.meter.breathe();
  }
  return { value: { id, email: account.email, tenants, ...(await showProfile(work, request, account)) } };
}

export function getAccount(request: Request): Plan {
  return {
    commit: async (work) => await describeAccount(work, request, (await findHolder(work, request)).account),
  };
}

export function setProfile(request: Request): Plan {
  return {
    async commit(work): Promise<undefined> {
      const { account } = await findHolder(work, request);
      await announce(work, request, account, { profile: readProfile(request, account.profile) });
    },
  };
}

/** So that they leave none, if there is one that they cannot leave. */
async function checkMayLeave({ engine, actor }: Request, tenant: string): Promise<void> {
  const { owner } = schemeOf(engine.model);
  if (owner === undefined) return;
  const holds = { op: "has", field: "roles", value: owner } as const;
  const owners = await engine.read(engine.system(tenant), (work) =>
    work.records.where(mustGet(work.model.resources, MEMBER), holds, 2),
  );
  if (owners.length === 1 && owners[0]?.values.id === actor.caller.id) throw lastOwner(owner, tenant);
}

/** Undoes a commit that was only to show that it can be made, so that a later tenant's refusal erases nothing. */
const REHEARSED = new Error("Rehearsed.");

/** Each tenant is left in a commit of its own, and the account goes last. So it is safe to repeat. */
export async function deleteAccount(request: Request): Promise<Plan> {
  const { engine, actor } = request;
  const { id } = actor.caller;
  const check = await reauthenticate(request, () => Promise.resolve(undefined));
  const refusal = await engine.commit(actor, (work) => check(work, work));
  if (refusal instanceof Refusal) throw refusal;
  const tenants = await listTenantsOf(engine.database.reader, engine.model, id);
  for (const tenant of tenants) await checkMayLeave(request, tenant);
  const all = [...new Set([...(await listProfileTenants(engine, id)), ...tenants])];
  const depart = (tenant: string, rehearses: boolean): Promise<void> =>
    engine.commit({ ...actor, caller: { ...actor.caller, tenant } }, async (work) => {
      await eraseProfile(work, id);
      await leave(work, id);
      if (rehearses) throw REHEARSED;
    });
  for (const tenant of all.slice(1))
    await depart(tenant, true).catch((error: unknown) => error === REHEARSED || Promise.reject(error));
  for (const tenant of all) await depart(tenant, false);
  // Its pending mails go now. The deletion below lets only its own deliveries out.
  await engine.commit(actor, (work) =>
    Promise.resolve(
      noteErased(work.erased, { resource: mustGet(work.model.resources, ACCOUNT), id, patient: false }),
    ),
  );
  return {
    async commit(work): Promise<Outcome> {
      const { account } = await findHolder(work, request);
      if ((await listTenantsOf(work.sql, work.model, id)).length > 0)
        throw new Refusal("invalid_state", "The account has joined a tenant meanwhile. Try again.");
      await endCredentials(work, account);
      await new Book(work, ACCOUNT).drop([account], request.operation);
      return { cookie: sessionCookie(work) };
    },
  };
}
