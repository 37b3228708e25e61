// What accounts mean for those who call a service, as its tools tell it.
import { isAccountScheme } from "./accounts.js";
import { isSignedOnly, schemesOf, type Auth } from "./auth.js";
import { namesTenant } from "./endpoints.js";
import { membersOf, wordOf, type Operation, type Resource, type ResourceFacts } from "./resource.js";
import type { Door, Scheme } from "./scheme.js";
import type { Field, Fields } from "./value.js";

/** The schemes whose credentials can run what a route leads to. */
export function usefulSchemes(auth: Auth, door: Door): Scheme[] {
  const { realm } = door.operation ?? {};
  const schemes = schemesOf(auth, door);
  return realm === "open" || realm === "session" ? schemes.filter(isAccountScheme) : schemes;
}

/** Whether it needs no session, but can go otherwise with one: a mailed token may be for the caller's own account. */
export function heedsSession({ realm, input }: Operation): boolean {
  return realm === "open" && input.has("token");
}

/** The header that chooses the tenant on this route, unless it is in none or its path says which. */
export function tenantHeaderOf(auth: Auth, door: Door): string | undefined {
  const isOutside = door.operation === undefined ? door.public === true : door.operation.realm !== undefined;
  const inPath = door.parameters?.some((one) => one.in === "path" && namesTenant(one)) === true;
  return isOutside || inPath || isSignedOnly(auth, door) ? undefined : auth.tenantHeader;
}

/** Whether only the runtime has to do with it: no operation or event shows its records. */
export function isInner({ inDirectory, silent }: ResourceFacts): boolean {
  return inDirectory === true && silent === true;
}

/** Whether the runtime keeps this field of a resource of accounts or keys to itself. */
export function isInternal({ namesRoutes }: ResourceFacts, field: Field | undefined): boolean {
  return namesRoutes === true && (field?.hidden === true || field?.writeOnly === true);
}

export function withoutInternals(resource: Resource, fields: Fields = membersOf(resource)): Fields {
  return new Map([...fields].filter(([, field]) => !isInternal(resource, field)));
}

/** Whether it is a resource of accounts or keys, and the spec has its own of that name, as `member` beside `$member`. */
export function hasNamesake(resources: ReadonlyMap<string, Resource>, name: string): boolean {
  return resources.get(name)?.namesRoutes === true && resources.has(wordOf(name));
}
