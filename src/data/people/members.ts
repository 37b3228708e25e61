// Keeps a tenant's people in step when a sandbox replaces its rows behind the engine's back.
import { ACCOUNT, DIRECTORY, KEY, MEMBER, TENANT_RESOURCE } from "../../core/model/accounts.js";
import { mustGet } from "../../core/model/model.js";
import { bareOperation } from "../../core/model/operations.js";
import type { Id, Values } from "../../core/model/value.js";
import { Book } from "../../runtime/engine/books.js";
import type { Engine } from "../../runtime/engine/engine.js";
import type { Change, Work } from "../../runtime/engine/work.js";
import { peek } from "../../store/directory.js";
import { listIds, UNMETERED } from "../../store/find.js";
import { deleteRecord } from "../../store/records.js";
import { rolesOf } from "../../runtime/engine/members.js";

const ALL = Number.MAX_SAFE_INTEGER;

function listAll({ model, database }: Engine, name: string, tenant: string): Promise<Id[]> {
  const resource = model.resources.get(name);
  if (resource === undefined) return Promise.resolve([]);
  return listIds({ sql: database.reader, tenant, meter: UNMETERED }, resource, true, ALL);
}

/** The tenants that people have made. */
export async function listMadeTenants(engine: Engine): Promise<string[]> {
  return (await listAll(engine, TENANT_RESOURCE, DIRECTORY)) as string[];
}

export async function forgetTenantName(engine: Engine, id: string): Promise<void> {
  if (!engine.model.resources.has(TENANT_RESOURCE)) return;
  await engine.write(engine.system(DIRECTORY), (work) => new Book(work, TENANT_RESOURCE).drop([{ id }]));
}

/** Rows from before may be of an account that has gone since, or of a role that has. */
async function mend(work: Work, name: string, record: Values): Promise<void> {
  const { sql, model, tenant } = work;
  const [resource, accounts] = [mustGet(model.resources, name), model.resources.get(ACCOUNT)];
  const id = (name === MEMBER ? record.id : record.member) as string | undefined;
  if (accounts && id !== undefined && !(await peek(sql, accounts, { tenant: DIRECTORY, id })))
    return await deleteRecord(sql, resource, tenant, record.id as string);
  const roles = rolesOf(record).filter((role) => model.auth.roles.includes(role));
  await new Book(work, name).change(record, { roles }, bareOperation(name, "update", "$seed"));
}

/** Runs `rewrite`. Then a commit names each member and key of before and after, so that none stays in a cache. */
export async function rewriteMembers(
  engine: Engine,
  tenant: string,
  rewrite: () => Promise<void>,
): Promise<void> {
  const names = [MEMBER, KEY].filter((name) => engine.model.resources.has(name));
  const listChanges = async (): Promise<Change[]> => {
    const changes: Change[] = [];
    for (const name of names) {
      const [resource, operation] = [
        mustGet(engine.model.resources, name),
        bareOperation(name, "update", "$seed"),
      ];
      for (const id of await listAll(engine, name, tenant))
        changes.push({ resource, operation, before: { id }, after: { id }, changed: [] });
    }
    return changes;
  };
  const before = await listChanges();
  await rewrite();
  const named = [...before, ...(await listChanges())];
  if (named.length === 0) return;
  await engine.write(engine.system(tenant), async (work) => {
    for (const name of names)
      for (const record of await new Book(work, name).where(true)) await mend(work, name, record);
    for (const change of named) work.changes.push(change);
  });
}
