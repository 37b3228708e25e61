// JSON Web Tokens, and the caller that their claims describe.
import {
  decodeJwt,
  errors,
  jwtVerify,
  type JWTPayload,
  type JWTVerifyGetKey,
  type JWTVerifyOptions,
} from "jose";
import { isCallerName } from "../../core/model/auth.js";
import { Unavailable } from "../../core/model/errors.js";
import { getOwn, isList, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import type { Check, CheckSetup, Identity, JwtScheme, Rejection } from "../../core/model/scheme.js";
import type { Environment } from "../net/proxy.js";
import { openKeys } from "./token-keys.js";
import { rejectClaim, rejectIssuer, rejectToken } from "./token-problems.js";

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

function identify(scheme: JwtScheme, known: readonly string[], claims: JsonObject): Identity | Rejection {
  const names = scheme.claims;
  const id = findName(claims, names.subject);
  const tenant = names.tenant === undefined ? scheme.tenant : findName(claims, names.tenant);
  if (id === undefined || tenant === undefined) {
    const told = `The token's "${id === undefined ? names.subject : names.tenant}" claim is missing or not usable.`;
    return { told, reason: told };
  }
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
      try {
        return (await jwtVerify(token, key, options)).payload;
      } catch (failure) {
        if (failure instanceof errors.JWTExpired || failure instanceof errors.JWTClaimValidationFailed)
          throw failure;
      }
    }
    throw error;
  }
}

function peek(token: string): JWTPayload | undefined {
  try {
    return decodeJwt(token);
  } catch {
    return undefined;
  }
}

/** Its check gives nothing for what is no token. */
export function openTokens(scheme: JwtScheme, { roles, read }: CheckSetup, env: Environment): Check {
  const options = {
    issuer: read(scheme.issuer),
    algorithms: [...scheme.algorithms],
    clockTolerance: scheme.leeway / 1000,
    requiredClaims: ["exp"],
  };
  const audience: readonly Json[] = scheme.audience.map(read);
  const keys = openKeys(scheme, read(scheme.key.value), env);
  return async ({ secret: token }) => {
    // Another issuer's token, or an API key, must not cause a fetch.
    const unverified = peek(token);
    if (unverified?.iss !== options.issuer) return unverified && rejectIssuer(unverified.iss, options.issuer);
    try {
      const claims = (await verifyToken(token, keys, options)) as JsonObject;
      const named = findClaim(claims, scheme.claims.audience) ?? [];
      const meant = (isList(named) ? named : [named]).some((one) => audience.includes(one));
      return meant ? identify(scheme, roles, claims) : rejectClaim(scheme.claims.audience, claims);
    } catch (error) {
      if (error instanceof Unavailable) throw error;
      return rejectToken(error, token, scheme);
    }
  };
}
