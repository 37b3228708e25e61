import { TENANT_RESOURCE } from "../../../core/model/accounts.js";
import type { Lane } from "../../../store/outbox.js";
import { purgeSome, type Purge } from "../../../store/purge.js";
import { listDeleting } from "../../../store/tenants.js";
import type { Engine } from "../../engine/engine.js";
import type { JobKind } from "../job.js";

/** The rest are found as these end. */
const AT_ONCE = 100;

type Purging = Lane & Purge;

/** Removes all that deleted tenants own. A tenant's status is the job, so it outlasts any crash. */
export function deletedTenants({ database }: Engine): JobKind<Purging> {
  return {
    name: "deletion of tenants",
    pause: 1000,
    width: 1,
    lanesOf: ({ changes }) =>
      changes
        .filter(({ resource, after }) => after === undefined && resource.name === TENANT_RESOURCE)
        .map(({ before }) => ({ tenant: before?.id as string, name: "" })),
    async *findDue(_, only): AsyncGenerator<Purging> {
      if (only === undefined)
        for (const tenant of await listDeleting(database.reader, AT_ONCE)) yield { tenant, name: "" };
    },
    async run(lane): Promise<Purging | undefined> {
      const rest = await purgeSome(database, lane);
      return rest && { ...rest, name: "" };
    },
  };
}
