// The keys that tokens are verified with.
import { createPublicKey, createSecretKey, type KeyObject } from "node:crypto";
import { createRemoteJWKSet, customFetch, errors, type JWTVerifyGetKey } from "jose";
import { isTrustedUrl } from "../../core/model/auth.js";
import { messageOf, SetupError, Unavailable } from "../../core/model/errors.js";
import { isObject } from "../../core/model/json.js";
import type { JwtScheme } from "../../core/model/scheme.js";
import { fetchByProxy, type Environment } from "../net/proxy.js";

const FETCH_TIMEOUT = 5000;
/** The least time between two fetches, whatever key ids callers make up. */
const COOLDOWN = 1000;
/** How long a key that the issuer withdrew can go on working. */
const KEEP = 300_000;
const SHORTEST_SECRET = 32;

/** The algorithms that each kind of public key can verify. */
function fits(
  algorithm: string,
  { asymmetricKeyType: type, asymmetricKeyDetails: details }: KeyObject,
): boolean {
  if (type === "rsa") return /^[RP]S/.test(algorithm) && (details?.modulusLength ?? 0) >= 2048;
  if (type === "ed25519") return algorithm.startsWith("Ed");
  return (
    { ES256: "prime256v1", ES384: "secp384r1", ES512: "secp521r1" }[algorithm] === (details?.namedCurve ?? "")
  );
}

function readPublicKey({ name, algorithms }: JwtScheme, pem: string): KeyObject {
  let key: KeyObject;
  try {
    // A variable often holds PEM on one line.
    key = createPublicKey(pem.replaceAll("\\n", "\n"));
  } catch {
    throw new SetupError(`The publicKey of the scheme ${name} is not a public key or certificate in PEM.`);
  }
  const unfit = algorithms.find((algorithm) => !fits(algorithm, key));
  if (unfit === undefined) return key;
  const advice = 'Name its algorithm in "algorithms". An RSA key needs 2048 bits.';
  throw new SetupError(
    `The ${key.asymmetricKeyType} key of the scheme ${name} cannot verify ${unfit}. ${advice}`,
  );
}

async function discover(issuer: string, get: typeof fetch): Promise<string> {
  const url = `${issuer.replace(/\/$/, "")}/.well-known/openid-configuration`;
  const reply = await get(url, { redirect: "error", signal: AbortSignal.timeout(FETCH_TIMEOUT) });
  const text = await reply.text();
  if (!reply.ok) throw new Error(`${url} answered ${reply.status}`);
  const document: unknown = JSON.parse(text);
  if (!isObject(document)) throw new Error(`${url} is not a JSON object`);
  if (document.issuer !== issuer)
    throw new Error(
      `${url} is for the issuer ${JSON.stringify(document.issuer)}, and "issuer" must be exactly that`,
    );
  if (typeof document.jwks_uri === "string" && isTrustedUrl(document.jwks_uri)) return document.jwks_uri;
  throw new Error(`${url} has no https jwks_uri`);
}

/** `fetch` wraps what went wrong, and twice where a proxy refused. */
function rootOf(error: unknown): unknown {
  return error instanceof Error && error.cause !== undefined ? rootOf(error.cause) : error;
}

function fetchKeys({ name, key }: JwtScheme, url: string, env: Environment): JWTVerifyGetKey {
  const get = fetchByProxy(env);
  const settings = {
    timeoutDuration: FETCH_TIMEOUT,
    cooldownDuration: COOLDOWN,
    cacheMaxAge: KEEP,
    [customFetch]: get,
  };
  const open = async (): Promise<ReturnType<typeof createRemoteJWKSet>> =>
    createRemoteJWKSet(new URL(key.from === "discovery" ? await discover(url, get) : url), settings);
  let opening: ReturnType<typeof open> | undefined;
  let outage: { readonly error: Unavailable; readonly until: number } | undefined;
  return async (header, token) => {
    if (outage !== undefined && outage.until > Date.now()) throw outage.error;
    let keys: Awaited<typeof opening>;
    try {
      keys = await (opening ??= open());
      return await keys(header, token);
    } catch (cause) {
      if (cause instanceof errors.JWKSNoMatchingKey || cause instanceof errors.JWKSMultipleMatchingKeys)
        throw cause;
      const why = messageOf(rootOf(cause));
      const error = new Unavailable(`The keys of the scheme ${name} cannot be fetched from ${url}: ${why}.`);
      // While the keys at hand are fresh, the tokens that they signed go on working.
      if (keys?.fresh !== true) [opening, outage] = [undefined, { error, until: Date.now() + COOLDOWN }];
      throw error;
    }
  };
}

/** `value` is the scheme's secret, public key or URL. Nothing is fetched before the first token. */
export function openKeys(scheme: JwtScheme, value: string, env: Environment): JWTVerifyGetKey {
  const { name, key } = scheme;
  if (key.from === "jwks" || key.from === "discovery") {
    if (isTrustedUrl(value)) return fetchKeys(scheme, value, env);
    throw new SetupError(
      `The scheme ${name} fetches its keys, so it needs an https URL, or http on loopback.`,
    );
  }
  if (key.from === "secret" && Buffer.byteLength(value) < SHORTEST_SECRET) {
    const advice = "Make one with: openssl rand -base64 32";
    throw new SetupError(
      `The secret of the scheme ${name} needs at least ${SHORTEST_SECRET} bytes. ${advice}`,
    );
  }
  const fixed = key.from === "secret" ? createSecretKey(value, "utf8") : readPublicKey(scheme, value);
  return () => fixed;
}
