import type { Caller } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import type { Admitted, Exchange } from "./message.js";

/** Checks a request's credentials again. */
export type Recheck = (exchange: Exchange) => Promise<{ readonly caller: Caller }>;

/** The caller as they are now, for what outlasts its request. */
export async function askAgain(recheck: Recheck, exchange: Admitted): Promise<Caller> {
  const { url } = exchange.request;
  // The first check took its key out of the query.
  const query = url.includes("?") ? url.slice(url.indexOf("?") + 1) : "";
  const { caller } = await recheck({ ...exchange, query });
  if (caller.tenant === exchange.actor.caller.tenant) return caller;
  throw new Refusal("unauthenticated", "The tenant has changed.");
}
