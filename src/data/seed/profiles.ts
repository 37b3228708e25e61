// Gives profiles to members who joined before the spec had `members`, and roles to profiles from before it had those.
import {
  ACCOUNT,
  DIRECTORY,
  findRolesField,
  listProfileFields,
  MEMBER,
  profilesOf,
} from "../../core/model/accounts.js";
import { Refusal, SetupError, type Violation } from "../../core/model/errors.js";
import { getOwn, type JsonObject } from "../../core/model/json.js";
import { mustGet } from "../../core/model/model.js";
import type { Resource } from "../../core/model/resource.js";
import type { Value, Values } from "../../core/model/value.js";
import { readValue } from "../../core/values/read.js";
import { Book } from "../../runtime/engine/books.js";
import type { Engine } from "../../runtime/engine/engine.js";
import { copyRoles } from "../../runtime/engine/members.js";
import { peek, PROFILES_MARK } from "../../store/directory.js";
import { listIds } from "../../store/find.js";
import { deleteMeta, readMeta, writeMeta } from "../../store/format.js";
import { listTenants } from "../../store/tenants.js";
import { addRecords } from "./apply.js";
import { toProfile } from "./people.js";
import type { SeedRecord } from "./read.js";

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
      const member = await new Book(work, MEMBER).get(id);
      if (account !== undefined && member !== undefined)
        missing.push(toProfile(work.model, resource, account, member, readKept(resource, account), [id]));
    }
    await addRecords(work, missing, {
      blame: ([first]) =>
        new SetupError(
          `The member ${first?.at[0]} of ${tenant} cannot get a ${resource.name}: ${first?.message}`,
        ),
    });
    for (const id of present)
      await copyRoles(work, id).catch((error: unknown) => {
        if (!(error instanceof Refusal)) throw error;
        throw new SetupError(
          `The ${resource.name} ${id} of ${tenant} cannot get its roles: ${error.message}`,
        );
      });
  });
}

/** Does that for every tenant, once for each resource that `members` names. What fails is tried at the next start. */
export async function completeProfiles(engine: Engine, report?: (line: string) => void): Promise<void> {
  const { database, model } = engine;
  const [resource, field] = [profilesOf(model), findRolesField(model)];
  const name = field === undefined ? resource?.name : `${resource?.name}.${field.name}`;
  if ((await readMeta(database.reader, PROFILES_MARK)) === name) return;
  let isWhole = true;
  for (const tenant of name === undefined ? [] : await listTenants(database.reader, ALL)) {
    await addMissingProfiles(engine, tenant).catch((error: unknown) => {
      if (!(error instanceof SetupError)) throw error;
      report?.(`Warning: ${error.message} That tenant's profiles stay as they are.`);
      isWhole = false;
    });
  }
  await database.write(
    (sql) =>
      name !== undefined && isWhole ? writeMeta(sql, PROFILES_MARK, name) : deleteMeta(sql, PROFILES_MARK),
    DIRECTORY,
  );
}
