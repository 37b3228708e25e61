// Gives profiles to members who have none, as they joined before the spec had `members`.
import { ACCOUNT, DIRECTORY, listProfileFields, MEMBER } from "../../core/model/accounts.js";
import { SetupError, type Violation } from "../../core/model/errors.js";
import { getOwn, type JsonObject } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Resource } from "../../core/model/resource.js";
import type { Value, Values } from "../../core/model/value.js";
import { readValue } from "../../core/values/read.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { peek } from "../../store/directory.js";
import { listIds } from "../../store/find.js";
import { deleteMeta, readMeta, writeMeta } from "../../store/format.js";
import { listTenants } from "../../store/tenants.js";
import { addRecords } from "./apply.js";
import { profilesOf, toProfile } from "./people.js";
import type { SeedRecord } from "./read.js";

/** In `nf_meta`: the resource in which every member is known to have a profile. */
const MARK = "profiles";
const ALL = Number.MAX_SAFE_INTEGER;

/** What an account has kept of a profile, as far as it fits the fields of today. */
function readKept(resource: Resource, { profile = {} }: Values): Values {
  const fitting = listProfileFields(resource).flatMap(({ name, type }): [string, Value][] => {
    const [kept, violations] = [getOwn(profile as JsonObject, name) ?? undefined, new Array<Violation>()];
    const value =
      kept === undefined ? kept : readValue(type, kept, [], { time: "rfc3339", patch: false, violations });
    return value === undefined || violations.length > 0 ? [] : [[name, value]];
  });
  return Object.fromEntries(fitting);
}

/** One commit, without events. */
export async function addMissingProfiles(engine: Engine, tenant: string): Promise<void> {
  const { resources } = engine.model;
  const resource = profilesOf(engine.model);
  if (resource === undefined) return;
  await engine.write(engine.system(tenant), async (work) => {
    const present = new Set(await listIds(work, resource, true, ALL));
    const missing: SeedRecord[] = [];
    for (const id of (await listIds(work, mustGet(resources, MEMBER), true, ALL)) as string[]) {
      if (present.has(id)) continue;
      const account = await peek(work.sql, mustGet(resources, ACCOUNT), { tenant: DIRECTORY, id });
      if (account !== undefined)
        missing.push(toProfile(resource, account, readKept(resource, account), [id]));
    }
    await addRecords(work, missing, {
      blame: ([first]) =>
        new SetupError(
          `The member ${first?.at[0]} of ${tenant} cannot get a ${resource.name}: ${first?.message}`,
        ),
    });
  });
}

/** Does that for every tenant, once for each resource that `members` names. What fails is tried at the next start. */
export async function completeProfiles(engine: Engine, report?: (line: string) => void): Promise<void> {
  const { database, model } = engine;
  const name = profilesOf(model)?.name;
  if ((await readMeta(database.reader, MARK)) === name) return;
  let isWhole = true;
  for (const tenant of name === undefined ? [] : await listTenants(database.reader, ALL)) {
    await addMissingProfiles(engine, tenant).catch((error: unknown) => {
      if (!(error instanceof SetupError)) throw error;
      report?.(`Warning: ${error.message} Those of that tenant who have none stay without one.`);
      isWhole = false;
    });
  }
  await database.write(
    (sql) => (name !== undefined && isWhole ? writeMeta(sql, MARK, name) : deleteMeta(sql, MARK)),
    DIRECTORY,
  );
}
