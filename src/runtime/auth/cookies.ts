// A session in a cookie. A browser sends it by itself, so it must not count for a write that another site has caused.
import { parseCookie, stringifySetCookie } from "cookie";
import { allowsOrigin, type Auth } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import type { Credential, Presented } from "../../core/model/scheme.js";
import type { Cookie } from "../engine/call.js";
import { hashSecret } from "./credentials.js";

export function readCookie({ name }: Pick<Cookie, "name">, { request }: Presented): Credential | undefined {
  const secret = request.headers.cookie === undefined ? undefined : parseCookie(request.headers.cookie)[name];
  return secret ? { secret, digest: hashSecret(secret) } : undefined;
}

export function writeCookie({ name, value, sameSite, lasts }: Cookie): string {
  const maxAge = Math.ceil(lasts / 1000);
  // Browsers that block other sites' cookies still take a partitioned one.
  return stringifySetCookie({
    name,
    value,
    maxAge,
    sameSite,
    partitioned: sameSite === "none",
    path: "/",
    secure: true,
    httpOnly: true,
  });
}

/** A page on another origin passes only if `cors` lets it send credentials. A program sends neither header. */
export function checkSite({ cors }: Auth, { request }: Presented): void {
  const { origin, "sec-fetch-site": site } = request.headers;
  if (site === "same-origin" || site === "none") return;
  if (origin !== undefined && cors?.credentials === true && allowsOrigin(cors, origin)) return;
  if (site === undefined && (origin === undefined || `${request.origin}/`.startsWith(`${origin}/`))) return;
  throw new Refusal("forbidden", "A page on another origin cannot send this request.");
}
