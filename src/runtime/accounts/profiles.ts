// A person's profiles, which stay in the tenants that they have left.
import { EMAIL_FIELD, profilesOf, SHOWN_PROFILE } from "../../core/model/accounts.js";
import type { Values } from "../../core/model/value.js";
import { listEverywhere, peek } from "../../store/directory.js";
import { applyStep } from "../engine/apply.js";
import type { Engine } from "../engine/engine.js";
import { eraseRecord } from "../engine/erase.js";
import type { Work } from "../engine/work.js";
import { schemeOf, type Request } from "./flow.js";

export async function listProfileTenants({ database, model }: Engine, account: string): Promise<string[]> {
  const resource = profilesOf(model);
  const found =
    resource &&
    (await listEverywhere(database.reader, resource, resource.id.field, account, Number.MAX_SAFE_INTEGER));
  return found?.map(({ tenant }) => tenant) ?? [];
}

export async function eraseProfile(work: Work, account: string): Promise<void> {
  const resource = profilesOf(work.model);
  const record = resource && (await work.records.get(resource, account));
  if (resource && record) await eraseRecord(work, resource, record, 1, applyStep);
}

/** The member of the request's result that shows the account's one profile, if it has such a member. */
export async function showProfile(
  { sql, model }: Work,
  { operation }: Request,
  account: Values,
): Promise<Values> {
  const [resource, { tenant }, type] = [profilesOf(model), schemeOf(model), operation.returns?.type];
  const shown = type?.kind === "object" ? type.fields.get(SHOWN_PROFILE)?.type : undefined;
  if (resource === undefined || tenant === undefined || shown?.kind !== "object") return {};
  const stored = await peek(sql, resource, { tenant, id: account.id as string });
  const values = Object.fromEntries([...shown.fields.keys()].map((name) => [name, stored?.[name]]));
  return { [SHOWN_PROFILE]: { ...values, [EMAIL_FIELD]: account.email } };
}
