// Talks to OpenID Connect providers. What a login must remember lies in the browser, as one secret.
import { hash } from "node:crypto";
import { LRUCache } from "lru-cache";
import * as openid from "openid-client";
import type { Provider } from "../../core/model/accounts.js";
import { isTrustedUrl } from "../../core/model/auth.js";
import { getOwn, type JsonObject } from "../../core/model/json.js";
import type { Configured } from "../../core/model/scheme.js";
import { fetchByProxy, type Environment } from "../net/proxy.js";

const TIMEOUT_SECONDS = 5;
const LONGEST_REPLY = 1 << 20;

/** A provider's document names further addresses, which are held to the same rule as its own. */
function guard(get: typeof fetch): openid.CustomFetch {
  return async (url, options) => {
    if (!isTrustedUrl(url)) throw new Error(`${url} is neither https nor on loopback`);
    const reply = await get(url, options as RequestInit);
    let room = LONGEST_REPLY;
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform(chunk, rest): void {
        if ((room -= chunk.length) < 0) throw new Error(`${url} answered with more than 1 MB`);
        rest.enqueue(chunk);
      },
    });
    return new Response(reply.body?.pipeThrough(counter), reply);
  };
}

function discover(
  { issuer, clientId, clientSecret }: Provider,
  env: Environment,
): Promise<openid.Configuration> {
  const read = (setting: Configured): string => {
    const value = typeof setting === "string" ? setting : getOwn(env, setting.env);
    if (!value) throw new Error(`the environment variable ${(setting as { env: string }).env} is not set`);
    return value;
  };
  const secret = clientSecret === undefined ? undefined : read(clientSecret);
  // In the body where the provider takes it there: many do not decode the header as the standard says.
  const authenticate: openid.ClientAuth = (server, ...rest) => {
    const takesPost = server.token_endpoint_auth_methods_supported?.includes("client_secret_post") === true;
    (takesPost ? openid.ClientSecretPost : openid.ClientSecretBasic)(secret)(server, ...rest);
  };
  return openid.discovery(
    new URL(read(issuer)),
    read(clientId),
    undefined,
    secret === undefined ? openid.None() : authenticate,
    {
      timeout: TIMEOUT_SECONDS,
      [openid.customFetch]: guard(fetchByProxy(env)),
      execute: [openid.allowInsecureRequests],
    },
  );
}

const discovered = new LRUCache<Provider, openid.Configuration, Environment>({
  max: 1000,
  ttl: 3_600_000,
  fetchMethod: (provider, _, { context }): Promise<openid.Configuration> => discover(provider, context),
});

/** One login. `back` is where the provider sends the browser. */
export interface Trip {
  readonly provider: Provider;
  readonly env: Environment;
  readonly secret: string;
  readonly back: string;
}

export function derive(secret: string, purpose: "state" | "nonce" | "verifier"): string {
  return hash("sha256", `${purpose} ${secret}`, "base64url");
}

export async function findEntrance({ provider, env, secret, back }: Trip): Promise<string> {
  return openid.buildAuthorizationUrl(await discovered.forceFetch(provider, { context: env }), {
    redirect_uri: back,
    scope: [...new Set(["openid", ...provider.scopes])].join(" "),
    state: derive(secret, "state"),
    nonce: derive(secret, "nonce"),
    code_challenge: await openid.calculatePKCECodeChallenge(derive(secret, "verifier")),
    code_challenge_method: "S256",
  }).href;
}

/** Trades the code in the query for what the provider says of the person. Nothing if it takes no such code. */
export async function fetchClaims(
  { provider, env, secret, back }: Trip,
  query: URLSearchParams,
): Promise<JsonObject | undefined> {
  const server = await discovered.forceFetch(provider, { context: env });
  const checks = {
    expectedState: derive(secret, "state"),
    expectedNonce: derive(secret, "nonce"),
    pkceCodeVerifier: derive(secret, "verifier"),
  };
  try {
    const tokens = await openid.authorizationCodeGrant(
      server,
      new URL(`${back}?${query.toString()}`),
      checks,
    );
    const claims = tokens.claims() as openid.IDToken;
    const asks = claims.email === undefined && server.serverMetadata().userinfo_endpoint !== undefined;
    if (!asks) return claims as JsonObject;
    return {
      ...(await openid.fetchUserInfo(server, tokens.access_token, claims.sub)),
      iss: claims.iss,
    } as JsonObject;
  } catch (error) {
    if (error instanceof openid.ResponseBodyError && error.error === "invalid_grant") return undefined;
    throw error;
  }
}
