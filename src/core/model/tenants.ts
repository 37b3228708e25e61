// What can become of a whole tenant, and who looks after them all.
import { Refusal } from "./errors.js";
import type { Caller } from "./scheme.js";

/** A deleted tenant keeps its name, so that a token which is still valid cannot start it anew. */
export type TenantStatus = "active" | "suspended" | "deleting" | "deleted";

export function isDeleted(status: TenantStatus | undefined): boolean {
  return status === "deleting" || status === "deleted";
}

/** Those who hold this role in this one tenant, their home, are operators. */
export interface Operators {
  readonly role: string;
  readonly tenant: string;
  /** Those who hold this role there may look at every tenant in the console, and change nothing. */
  readonly viewer?: string;
  /** Those of their other roles that count in other tenants. Absent for all. */
  readonly brings?: readonly string[];
}

/** Outside their home, it stands before an operator's id. No credential can carry it. */
export const OPERATOR = "$operator:";

export function isOperator({ id }: Pick<Caller, "id">): boolean {
  return id.startsWith(OPERATOR);
}

/** The tenant was deleted while work for it was under way. */
export class TenantDeleted extends Refusal {
  constructor(tenant: string) {
    super("not_found", `The tenant ${tenant} has been deleted.`);
  }
}

export function tenantSuspended(): Refusal {
  return new Refusal("tenant_suspended", "This tenant is suspended.");
}
