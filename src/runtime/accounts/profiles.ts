// A person's profiles, which stay in the tenants that they have left.
import { listEverywhere } from "../../store/directory.js";
import { applyStep } from "../engine/apply.js";
import type { Engine } from "../engine/engine.js";
import { eraseRecord } from "../engine/erase.js";
import type { Work } from "../engine/work.js";
import { profileResourceOf } from "./memberships.js";

export async function listProfileTenants({ database, model }: Engine, account: string): Promise<string[]> {
  const resource = profileResourceOf(model);
  const found =
    resource &&
    (await listEverywhere(database.reader, resource, resource.id.field, account, Number.MAX_SAFE_INTEGER));
  return found?.map(({ tenant }) => tenant) ?? [];
}

export async function eraseProfile(work: Work, account: string): Promise<void> {
  const resource = profileResourceOf(work.model);
  const record = resource && (await work.records.get(resource, account));
  if (resource && record) await eraseRecord(work, resource, record, 1, applyStep);
}
