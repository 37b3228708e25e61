import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderHeaders } from "../../core/expression/template.js";
import { DIRECTORY } from "../../core/model/accounts.js";
import { ANONYMOUS, type Caller } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import { getOwn } from "../../core/model/json.js";
import type { Admission, Claim, RateLimit, RateWindow } from "../../core/model/limits.js";
import type { Model } from "../../core/model/model.js";
import type { Operation } from "../../core/model/resource.js";
import { writingOf } from "../../core/render/record.js";
import { formatDuration } from "../../core/values/units.js";
import { networkOf } from "../../runtime/auth/failures.js";
import type { Exchange } from "./message.js";

/** Nothing for a limit that needs a caller, where there is none. */
function toClaim(limit: RateLimit, caller: Caller | undefined, address: string): Claim | undefined {
  // Those who are in no tenant have nothing in common, and one must not use up the others' logins.
  if (caller?.tenant === DIRECTORY && (limit.by === "caller" || limit.by === "tenant"))
    return { limit, tenant: DIRECTORY, who: caller.id === ANONYMOUS ? networkOf(address) : caller.id };
  switch (limit.by) {
    case "caller":
      return caller && { limit, tenant: caller.tenant, who: caller.id };
    case "tenant":
      return caller && { limit, tenant: caller.tenant, who: "" };
    case "address":
      return { limit, tenant: "", who: networkOf(address) };
    case "service":
      return { limit, tenant: "", who: "" };
  }
}

/** The one with least left comes first, and of those the one that ends last. */
function byTightness(a: RateWindow, b: RateWindow): number {
  const left = ({ limit, used }: RateWindow): number => Math.max(0, limit.requests - used);
  return left(a) - left(b) || b.endsAt - b.now - (a.endsAt - a.now);
}

/** What the request counts against: every limit that covers it. */
export function listClaims(
  model: Model,
  exchange: Exchange,
  operation: Operation | undefined,
  caller: Caller | undefined,
): Claim[] {
  const claims: Claim[] = [];
  for (const limit of model.limits.rates) {
    if (limit.operations?.has(operation?.id ?? "") === false) continue;
    const claim = toClaim(limit, caller, exchange.request.address);
    if (claim !== undefined) claims.push(claim);
  }
  return claims;
}

/** Adds the limits' headers, and refuses the request if one is spent. */
export function checkAdmission(model: Model, exchange: Exchange, { admitted, windows }: Admission): void {
  let longest: { limit: RateLimit; reset: number } | undefined;
  let headers: Record<string, string> | undefined;
  const joined = model.limits.report === "all";
  for (const { limit, used, endsAt, now } of joined ? windows : windows.toSorted(byTightness)) {
    const { name, requests } = limit;
    const reset = Math.max(1, Math.ceil((endsAt - now) / 1000));
    const remaining = Math.max(0, requests - used);
    const rate = {
      name,
      limit: requests,
      used,
      remaining,
      window: Math.ceil(limit.per / 1000),
      reset,
      reset_ms: Math.max(1, endsAt - now),
      reset_at: endsAt,
    };
    const own = renderHeaders(
      limit.headers ?? model.limits.rateHeaders,
      { rate },
      NO_RECORDS,
      writingOf(model),
    );
    if (headers === undefined) headers = own;
    else
      for (const [header, value] of Object.entries(own)) {
        const known = getOwn(headers, header);
        headers[header] = known === undefined ? value : joined ? `${known}, ${value}` : known;
      }
    if (remaining === 0 && reset > (longest?.reset ?? 0)) longest = { limit, reset };
  }
  Object.assign(exchange.headers, headers);
  if (admitted) return;
  const spent =
    longest === undefined
      ? ""
      : ` "${longest.limit.name}" of ${longest.limit.requests} per ${formatDuration(longest.limit.per)}`;
  throw new Refusal(longest?.limit.else ?? "rate_limited", `The rate limit${spent} is reached.`, {
    retryAfter: longest?.reset ?? 1,
  });
}
