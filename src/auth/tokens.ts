// JSON Web Tokens, and the caller that their claims describe.
import {
  decodeJwt,
  errors,
  jwtVerify,
  type JWTPayload,
  type JWTVerifyGetKey,
  type JWTVerifyOptions,
} from "jose";
import { isCallerName, type Configured, type JwtScheme } from "../model/auth.js";
import { SetupError, Unavailable } from "../model/errors.js";
import { getOwn, isList, isObject, type Json, type JsonObject } from "../model/json.js";
import type { Identity } from "./credentials.js";
import { openKeys } from "./token-keys.js";

export class UnsetVariable extends SetupError {}

/** A claim whose name has dots, such as a URL, wins over a path through nested claims. */
function findClaim(claims: JsonObject, name: string): Json | undefined {
  const step = (value: Json | undefined, key: string): Json | undefined =>
    isObject(value) ? getOwn(value, key) : undefined;
  return getOwn(claims, name) ?? name.split(".").reduce(step, claims);
}

function findName(claims: JsonObject, name: string): string | undefined {
  const claim = findClaim(claims, name);
  const text = Number.isSafeInteger(claim) ? String(claim as number) : claim;
  return isCallerName(text) ? text : undefined;
}

function identify(scheme: JwtScheme, known: readonly string[], claims: JsonObject): Identity | string {
  const names = scheme.claims;
  const id = findName(claims, names.subject);
  const tenant = names.tenant === undefined ? scheme.tenant : findName(claims, names.tenant);
  if (id === undefined || tenant === undefined)
    return `The token's "${id === undefined ? names.subject : names.tenant}" claim is missing or not usable.`;
  const claim = findClaim(claims, names.roles);
  const held = typeof claim === "string" ? claim.split(" ") : isList(claim) ? claim : [];
  return { caller: { id, tenant, roles: known.filter((role) => held.includes(role)), claims } };
}

async function verifyToken(
  token: string,
  keys: JWTVerifyGetKey,
  options: JWTVerifyOptions,
): Promise<JWTPayload> {
  try {
    return (await jwtVerify(token, keys, options)).payload;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    // The token names no key, and the issuer has several.
    for await (const key of error) {
      const verified = await jwtVerify(token, key, options).catch(() => undefined);
      if (verified !== undefined) return verified.payload;
    }
    throw error;
  }
}

/** Gives a function from a token to its caller, to a sentence that says what is wrong with it, or to nothing. */
export function openTokens(
  scheme: JwtScheme,
  roles: readonly string[],
  env: Readonly<Record<string, string | undefined>>,
): (token: string) => Promise<Identity | string | undefined> {
  const read = (setting: Configured): string => {
    if (typeof setting === "string") return setting;
    const value = getOwn(env, setting.env);
    if (value !== undefined && value !== "") return value;
    throw new UnsetVariable(
      `The scheme ${scheme.name} needs the environment variable ${setting.env}, which is not set.`,
    );
  };
  const options = {
    issuer: read(scheme.issuer),
    audience: scheme.audience.map(read),
    algorithms: [...scheme.algorithms],
    clockTolerance: scheme.leeway / 1000,
    requiredClaims: ["exp"],
  };
  const keys = openKeys(scheme, read(scheme.key.value));
  return async (token) => {
    try {
      // Another issuer's token, or an API key, must not cause a fetch.
      if (decodeJwt(token).iss !== options.issuer) return undefined;
      return identify(scheme, roles, (await verifyToken(token, keys, options)) as JsonObject);
    } catch (error) {
      if (error instanceof Unavailable) throw error;
      // Claims are checked after the signature, so only the holder of a true token learns more.
      if (error instanceof errors.JWTExpired) return "The token has expired.";
      if (error instanceof errors.JWTClaimValidationFailed)
        return `The token's "${error.claim}" claim is missing or wrong.`;
      return undefined;
    }
  };
}
