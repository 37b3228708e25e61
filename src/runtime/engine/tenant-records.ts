// A tenant that began with a key or a token gets its `$tenant` record when one is first asked for.
// So a tenant's first write need not wait for the directory.
import { DIRECTORY, TENANT_RESOURCE } from "../../core/model/accounts.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Resource } from "../../core/model/resource.js";
import type { Database, Sql } from "../../store/database.js";
import { findRecords, UNMETERED } from "../../store/find.js";
import { deleteRecord, insertRecord, updateRecord } from "../../store/records.js";
import { listOutlived, listUnrecorded } from "../../store/tenant-records.js";
import type { StoredTenant } from "../../store/tenants.js";
import type { Selection } from "./call.js";

const BATCH = 200;
const LONGEST_NAME = 200;

async function writeRecords(sql: Sql, resource: Resource, ids: readonly string[]): Promise<void> {
  // A status may have changed before the directory was locked.
  const tenants = await listUnrecorded(sql, resource, ids, BATCH);
  const scope = { sql, tenant: DIRECTORY, meter: UNMETERED };
  const found = await findRecords(scope, resource, { op: "in", field: "id", values: ids });
  for (const { id, createdAt, status } of tenants) {
    const stored = found.find(({ values }) => values.id === id);
    if (stored === undefined) {
      const name = Array.from(id).slice(0, LONGEST_NAME).join("");
      const values = { id, name, status, created_at: createdAt, updated_at: createdAt };
      await insertRecord(sql, resource, DIRECTORY, { seq: 0, revision: 1, values });
    } else {
      const next = { ...stored, revision: stored.revision + 1, values: { ...stored.values, status } };
      await updateRecord(sql, resource, DIRECTORY, next, ["status"]);
    }
  }
}

/** Brings one tenant's record up to date, or all. It is no change of anyone's, so it emits no event. */
export async function recordTenants(
  { model, database }: { readonly model: Model; readonly database: Database },
  only?: string,
): Promise<void> {
  const resource = mustGet(model.resources, TENANT_RESOURCE);
  // In a turn of its own, as it may walk every tenant.
  const reader = database.readerFor({ tenant: DIRECTORY, deadline: Infinity });
  for (let after: string | undefined = ""; after !== undefined;) {
    const found: StoredTenant[] = await listUnrecorded(reader, resource, only ? [only] : { after }, BATCH);
    if (found.length === 0) break;
    const ids = found.map(({ id }) => id);
    await database.write((sql) => writeRecords(sql, resource, ids), DIRECTORY);
    after = found[BATCH - 1]?.id;
  }
  for (let ids: string[]; (ids = await listOutlived(reader, resource, only, BATCH)).length > 0;) {
    await database.write(async (sql) => {
      for (const id of ids)
        if ((await listOutlived(sql, resource, id, 1)).length > 0)
          await deleteRecord(sql, resource, DIRECTORY, id);
    }, DIRECTORY);
  }
}

/** The one tenant that a call names by its id, if it does. */
export function findNamedTenant({ resource, matches }: Selection): string | undefined {
  return matches.find(({ field }) => field === resource.id.field)?.value as string | undefined;
}
