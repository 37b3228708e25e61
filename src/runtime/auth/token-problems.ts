// Says why a token was refused: to the operator always, and to the caller only if its signature is true.
import { decodeProtectedHeader, errors } from "jose";
import { messageOf } from "../../core/model/errors.js";
import type { JwtScheme, Rejection } from "../../core/model/scheme.js";

const LONGEST_QUOTE = 150;
/** Where tokens without `aud` name the client that they are for: RFC 9068 and OpenID Connect. */
const CLIENT_CLAIMS = ["client_id", "azp"];

/** What a token says is its sender's text. */
function quote(value: unknown): string {
  const text = JSON.stringify(value) ?? "none";
  return text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE).toWellFormed()}…` : text;
}

export function rejectIssuer(found: unknown, wanted: string): Rejection {
  return { reason: `The token's issuer is ${quote(found)}, not ${quote(wanted)}.`, foreign: true };
}

export function rejectClaim(claim: string, claims: Readonly<Record<string, unknown>>): Rejection {
  const told = `The token's "${claim}" claim is missing or wrong.`;
  const other = claim === "aud" && claims.aud === undefined && CLIENT_CLAIMS.find((name) => name in claims);
  const detail = other
    ? `It has "${other}", which claims.audience can name.`
    : `It is ${quote(claims[claim])}.`;
  return { told, reason: `${told} ${detail}` };
}

export function rejectToken(error: unknown, token: string, { algorithms }: JwtScheme): Rejection {
  // Claims are checked after the signature. Expiry is routine, and nothing for the operator to mend.
  if (error instanceof errors.JWTExpired) return { told: "The token has expired." };
  if (error instanceof errors.JWTClaimValidationFailed) return rejectClaim(error.claim, error.payload);
  if (error instanceof errors.JOSEAlgNotAllowed) {
    const { alg } = decodeProtectedHeader(token);
    return {
      reason: `The token is signed with ${quote(alg)}, and "algorithms" has only ${algorithms.join(", ")}.`,
    };
  }
  if (error instanceof errors.JWKSNoMatchingKey) {
    const { kid, alg } = decodeProtectedHeader(token);
    return { reason: `The issuer has no key ${quote(kid)} for ${quote(alg)}.` };
  }
  if (error instanceof errors.JWKSMultipleMatchingKeys)
    return { reason: "None of the issuer's keys fits the token's signature." };
  return { reason: `The token cannot be verified: ${quote(messageOf(error))}.` };
}
