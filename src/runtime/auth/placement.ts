// Puts a person in the tenant that their request names.
import { isCallerName, type Auth } from "../../core/model/auth.js";
import { namesTenant } from "../../core/model/endpoints.js";
import { Refusal } from "../../core/model/errors.js";
import type { Door, Identity, Presented } from "../../core/model/scheme.js";
import type { People } from "./people.js";

function readHeader({ tenantHeader }: Auth, { request }: Presented): string | undefined {
  const value = tenantHeader && request.headers[tenantHeader.toLowerCase()];
  return typeof value === "string" && value !== "" ? value : undefined;
}

function readPath({ parameters }: Presented, door: Door): string | undefined {
  const parameter = door.parameters?.find((one) => one.in === "path" && namesTenant(one));
  return parameter && parameters?.get(parameter.name);
}

function notTheirs(): Refusal {
  return new Refusal("forbidden", "These credentials are not for this tenant.");
}

/** Someone whose credentials fix their tenant may name it too, but no other. */
export function checkNamedTenant(auth: Auth, presented: Presented, { caller }: Identity): void {
  if ((readHeader(auth, presented) ?? caller.tenant) !== caller.tenant) throw notTheirs();
}

/** Gives the refusal where they have no place. */
export async function placePerson(
  auth: Auth,
  people: People,
  presented: Presented,
  door: Door,
  { caller: { id, claims }, pass }: Identity,
): Promise<Identity | Refusal> {
  const [inPath, inHeader] = [readPath(presented, door), readHeader(auth, presented)];
  if (inPath !== undefined && inHeader !== undefined && inPath !== inHeader)
    return new Refusal("malformed_request", `${auth.tenantHeader} and the path name different tenants.`);
  const named = inPath ?? inHeader;
  const [tenant, another] = named === undefined ? ((await people.someTenantsOf(id)) ?? []) : [named];
  if (tenant === undefined) return new Refusal("forbidden", "This account is not a member of any tenant.");
  if (another !== undefined)
    return new Refusal(
      "malformed_request",
      `This account has several tenants. Name one in the header ${auth.tenantHeader}.`,
      {
        parameter: auth.tenantHeader,
      },
    );
  const roles = isCallerName(tenant) ? await people.rolesIn(tenant, id) : undefined;
  return roles === undefined ? notTheirs() : { caller: { id, tenant, roles, claims }, pass };
}
