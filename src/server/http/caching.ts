import { accountsOf } from "../../core/model/accounts.js";
import type { Model } from "../../core/model/model.js";

/**
 * Gives a function that keeps a reply's headers from letting a cache hand it to someone else. Caches know
 * only `Authorization` as a credential, and many keep a reply that says nothing.
 */
export function cacheGuardFor({ auth, versions }: Model): (headers: Record<string, string>) => void {
  const deciding = [
    ...auth.schemes.flatMap(({ header, basic }) => [header, basic && "Authorization"]),
    accountsOf(auth)?.cookie && "Cookie",
    auth.tenantHeader,
    versions.header,
  ].filter((name) => name !== undefined);
  return (headers) => {
    const own = headers["cache-control"];
    if (own === undefined) headers["cache-control"] = "private";
    else if (own !== "no-store" && deciding.length > 0)
      headers.vary = [...new Set([...(headers.vary?.split(/\s*,\s*/) ?? []), ...deciding])].join(", ");
  };
}
