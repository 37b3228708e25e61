// Who may use the sandbox's own routes.
import { isIPv4 } from "node:net";
import { bearsToken } from "../../server/http/bearer.js";
import type { WireRequest } from "../../server/http/message.js";
import { Refusal } from "../../core/model/errors.js";

export type Visitor = Pick<WireRequest, "headers" | "address">;

/** Takes an address or a host's name. It looks nothing up: a foreign name may well lead here. */
export function isLoopback(host: string): boolean {
  const name = host.toLowerCase().replace(/^\[(.*)\]$/, "$1");
  const address = name.replace(/^::ffff:/, "");
  return name === "localhost" || name === "::1" || (isIPv4(address) && address.startsWith("127."));
}

function checkToken(token: string, visitor: Visitor): Refusal | undefined {
  if (bearsToken(visitor, token)) return undefined;
  return new Refusal("unauthenticated", 'Send the sandbox\'s token as "Authorization: Bearer TOKEN".', {
    challenge: "Bearer",
  });
}

/** A page in the user's browser can reach loopback too. It cannot hide its origin, or the name that it came by. */
function checkLocal({ headers: { host = "", origin }, address }: Visitor): Refusal | undefined {
  if (!isLoopback(address)) return new Refusal("forbidden", "This sandbox answers only on loopback.");
  if (!isLoopback(host.replace(/:\d+$/, "")))
    return new Refusal("forbidden", "The Host header must name loopback, such as localhost or 127.0.0.1.");
  if (origin !== undefined && origin.toLowerCase() !== `http://${host.toLowerCase()}`)
    return new Refusal("forbidden", "Pages of other origins may not use the sandbox.");
  return undefined;
}

/** Why a visitor is turned away, if they are. */
export function guardSandbox(token: string | undefined, visitor: Visitor): Refusal | undefined {
  return token === undefined ? checkLocal(visitor) : checkToken(token, visitor);
}
