// Tenants, and the people who have accounts.
import { z } from "zod";
import { ACCOUNT, DIRECTORY, FACTOR, MEMBER, TENANT_RESOURCE } from "../../core/model/accounts.js";
import { Refusal } from "../../core/model/errors.js";
import { mustGet } from "../../core/model/model.js";
import { anyOf } from "../../core/model/query.js";
import { selectById } from "../../runtime/engine/call.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { listEverywhere, peek } from "../../store/directory.js";
import { findTenants, type TenantSearch } from "../../store/overview.js";
import { isAmong, pageOf, parse, readOffset, text, type Call } from "./call.js";
import { resembles } from "./filters.js";
import { readSought } from "./search.js";
import { PAGE, type Listed, type Person, type TenantView } from "./types.js";
import { showTime } from "./values.js";

const MOST_MEMBERSHIPS = 10;

const MOVE = z.strictObject({ id: text, move: z.enum(["suspend", "resume"]) });

async function searchTenants({ database, model }: Engine, search: TenantSearch): Promise<TenantView[]> {
  const reader = database.readerFor({
    tenant: DIRECTORY,
    deadline: performance.now() + model.limits.timeout,
  });
  const found = await findTenants(reader, model.resources.get(TENANT_RESOURCE), search);
  return found.map((tenant) => ({ ...tenant, createdAt: showTime(tenant.createdAt) }));
}

export async function findTenant(engine: Engine, id: string): Promise<TenantView | undefined> {
  return (await searchTenants(engine, { text: id, exact: true, offset: 0, limit: 1 }))[0];
}

export async function listTenants({ engine, query }: Call): Promise<Listed<TenantView>> {
  const search = { text: readSought(query), offset: readOffset(query), limit: PAGE + 1 };
  const found = await searchTenants(engine, search);
  return { data: found.slice(0, PAGE), hasMore: found.length > PAGE };
}

/** An operator does it as they would over the API. */
export async function moveTenant({ engine, actor, body }: Call): Promise<{ id: string }> {
  const { id, move } = parse(MOVE, body);
  const tenants = engine.model.resources.get(TENANT_RESOURCE);
  if (tenants === undefined) throw new Refusal("not_found", 'Here, only "ninefold tenants" can do that.');
  const caller = { ...(actor.operator ?? actor.caller), tenant: DIRECTORY };
  await engine.execute(
    { ...actor, caller },
    { output: "record", operation: mustGet(tenants.operations, move), selection: selectById(tenants, id) },
  );
  return { id };
}

async function listMemberships(engine: Engine, id: string): Promise<Person["memberships"]> {
  const { reader } = engine.database;
  const members = mustGet(engine.model.resources, MEMBER);
  const data: Person["memberships"]["data"][number][] = [];
  const places = await listEverywhere(reader, members, "id", id, MOST_MEMBERSHIPS + 1);
  for (const place of places.slice(0, MOST_MEMBERSHIPS)) {
    const [member, tenant] = [await peek(reader, members, place), await findTenant(engine, place.tenant)];
    if (tenant !== undefined) data.push({ tenant, roles: (member?.roles ?? []) as string[] });
  }
  return { data, hasMore: places.length > MOST_MEMBERSHIPS };
}

/** Newest first. Of an account it shows no more than its address and how far it is secured. */
export async function listPeople({ engine, actor, query }: Call): Promise<Listed<Person>> {
  const { resources } = engine.model;
  const accounts = resources.get(ACCOUNT);
  if (accounts === undefined) return { data: [], hasMore: false };
  const sought = readSought(query);
  const where =
    sought === "" || anyOf([isAmong("id", [sought]), resembles(mustGet(accounts.fields, "email"), sought)]);
  const { records, hasMore } = await engine.execute(
    { ...engine.system(DIRECTORY), deadline: actor.deadline },
    pageOf(accounts, { where, start: { offset: readOffset(query) }, limit: PAGE }),
  );
  const data: Person[] = [];
  for (const { values } of records) {
    const id = values.id as string;
    const factor = await peek(engine.database.reader, mustGet(resources, FACTOR), { tenant: DIRECTORY, id });
    data.push({
      id,
      email: values.email as string,
      isVerified: values.verified_at !== undefined,
      hasFactor: factor?.step !== undefined,
      createdAt: showTime(values.created_at as number),
      memberships: await listMemberships(engine, id),
    });
  }
  return { data, hasMore };
}
