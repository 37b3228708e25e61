// All that is held on the caller: in the directory, and in each tenant that has their profile.
import { ACCOUNT, IDENTITY, MEMBER, profilesOf, SESSION } from "../../../core/model/accounts.js";
import { mustGet } from "../../../core/model/model.js";
import type { Values } from "../../../core/model/value.js";
import { Book } from "../../engine/books.js";
import { gatherDisclosure } from "../../engine/kinds/disclose.js";
import { rolesOf } from "../../engine/members.js";
import type { Work } from "../../engine/work.js";
import { statusesOf } from "../../auth/statuses.js";
import type { Outcome, Plan, Request } from "../flow.js";
import { listTenantsOf } from "../memberships.js";
import { listProfileTenants } from "../profiles.js";
import { findHolder } from "../sessions.js";

async function discloseOwn(
  work: Work,
  name: string | undefined,
  id: string,
  related: boolean,
): Promise<Values[]> {
  const resource = work.model.resources.get(name ?? "");
  const record = resource && (await work.records.get(resource, id));
  return resource && record ? await gatherDisclosure(work, [resource, record.values], related) : [];
}

/** Other records are shown as far as they could get them there now. */
async function discloseIn({ engine, actor }: Request, tenant: string): Promise<Values> {
  const { model } = engine;
  const { id } = actor.caller;
  const member = await engine.read(engine.system(tenant), (work) => new Book(work, MEMBER).get(id));
  const mayEnter = member !== undefined && (await statusesOf(engine).of(tenant)) === "active";
  const caller = { ...actor.caller, tenant, roles: mayEnter ? rolesOf(member) : [] };
  const records = await engine.read({ ...actor, caller }, async (work) => [
    ...(await discloseOwn(work, MEMBER, id, false)),
    ...(await discloseOwn(work, profilesOf(model)?.name, id, mayEnter)),
  ]);
  return { id: tenant, records };
}

export async function discloseAccount(request: Request): Promise<Plan> {
  const { engine, actor } = request;
  const { id } = actor.caller;
  const all = [
    ...(await listTenantsOf(engine.database.reader, engine.model, id)),
    ...(await listProfileTenants(engine, id)),
  ];
  const tenants: Values[] = [];
  for (const tenant of new Set(all)) tenants.push(await discloseIn(request, tenant));
  return {
    async commit(work): Promise<Outcome> {
      const { account } = await findHolder(work, request);
      const records = await discloseOwn(work, ACCOUNT, id, false);
      for (const name of [SESSION, IDENTITY].filter((one) => work.model.resources.has(one)))
        for (const values of await new Book(work, name).having("account", id))
          records.push(
            ...(await gatherDisclosure(work, [mustGet(work.model.resources, name), values], false)),
          );
      return { value: { records, profile: account.profile ?? null, tenants } };
    },
  };
}
