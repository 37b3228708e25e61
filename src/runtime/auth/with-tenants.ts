// What the state of a tenant adds to authentication, and where there are no accounts, what operators do.
import { DIRECTORY } from "../../core/model/accounts.js";
import { Refusal } from "../../core/model/errors.js";
import type { Identity } from "../../core/model/scheme.js";
import { isDeleted, isOperator, tenantSuspended } from "../../core/model/tenants.js";
import type { Placement } from "./placement.js";
import type { Statuses } from "./statuses.js";
import { ANY_ROUTE, type Authenticate } from "./with-accounts.js";

export function withOperators(placement: Placement, identify: Authenticate): Authenticate {
  return async (presented, way = presented.route ?? ANY_ROUTE) => {
    const identity = await identify(presented, way);
    if ("entries" in way) return await placement.placeForChoice(presented, way.entries, identity);
    const placed = await placement.place(presented, way, identity);
    if (placed instanceof Refusal) throw placed;
    return placed;
  };
}

/** Refuses whoever comes to a tenant that is suspended or deleted, whatever their credentials. */
export function withStatuses(statuses: Statuses, identify: Authenticate): Authenticate {
  return async (presented, way): Promise<Identity> => {
    const identity = await identify(presented, way);
    const { caller, scheme } = identity;
    // Without a scheme, a choice is authenticated again for its entry, which may be in no tenant.
    const isProvisional = way !== undefined && "entries" in way && scheme === undefined;
    if (caller.tenant === DIRECTORY || isProvisional) return identity;
    const status = await statuses.of(caller.tenant);
    if (status === "active") return identity;
    if (isDeleted(status)) throw new Refusal("forbidden", "This tenant has been deleted.");
    if (isOperator(caller)) return identity;
    throw tenantSuspended();
  };
}
