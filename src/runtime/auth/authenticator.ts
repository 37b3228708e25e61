import type { IncomingHttpHeaders } from "node:http";
import type { Engine } from "../engine/engine.js";
import {
  ANONYMOUS,
  DEFAULT_TENANT,
  listKeySchemes,
  type ApiKeyScheme,
  type JwtScheme,
  type Scheme,
} from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import type { Eventual } from "../../core/model/eventual.js";
import type { Model } from "../../core/model/model.js";
import { takeFromQuery } from "../../core/wire/pairs.js";
import {
  describeCarrier,
  findCredential,
  SANDBOX_SCHEME,
  type Credential,
  type Identity,
  type Rejection,
} from "./credentials.js";
import { FailureLimit } from "./failures.js";
import type { Keyring, StoredKey } from "./keyring.js";
import { openRefusalLog, type Refused } from "./refusal-log.js";

/** The parts of an exchange that credentials are checked against. */
export interface Presented {
  readonly request: {
    readonly method: string;
    readonly headers: IncomingHttpHeaders;
    readonly address: string;
  };
  readonly path: string;
  /** Credentials are taken out of it. */
  query: string;
  readonly route?: { readonly operation: { readonly id: string } };
}

export type Authenticate = (presented: Presented) => Eventual<Identity>;

export interface AuthOptions {
  /** Admits its own keys whatever the schemes are, and leaves out a scheme whose variables are unset. */
  readonly sandbox?: boolean;
  /** The environment variables that the spec may name. */
  readonly env?: Readonly<Record<string, string | undefined>>;
}

/** Gives the caller, or why not, or nothing. */
type Verify = (credential: Credential, presented: Presented) => Promise<Identity | Rejection | undefined>;

const ANYONE: Identity = { caller: { id: "anonymous", tenant: DEFAULT_TENANT, roles: [], claims: {} } };
const NOUNS = { apiKey: "KEY", jwt: "TOKEN", oidc: "TOKEN", custom: "CREDENTIAL" } as const;

function identify(
  scheme: ApiKeyScheme,
  key: StoredKey | undefined,
  { user }: Credential,
  { sandbox }: AuthOptions,
): Identity | undefined {
  if (key === undefined || (sandbox !== true && key.scheme !== scheme.name)) return undefined;
  const must = scheme.basic?.user;
  if (user !== undefined && (must === "tenant" || must === "subject") && user !== key[must]) return undefined;
  const { subject: id, tenant, roles, claims, version } = key;
  return { caller: { id, tenant, roles, claims }, version };
}

async function openScheme(
  scheme: Scheme,
  engine: Engine,
  keys: Keyring,
  options: AuthOptions,
): Promise<Verify> {
  if (scheme.type === "apiKey")
    return async (credential) => identify(scheme, await keys.verify(credential.secret), credential, options);
  if (scheme.type === "custom") {
    const { runCheck } = await import("./custom.js");
    return ({ secret: credential }, { request: { method, headers, address }, path }) =>
      runCheck(engine, scheme, { credential, method, path, headers, address });
  }
  return openTokenScheme(scheme, engine.model, options);
}

async function openTokenScheme(scheme: JwtScheme, { auth }: Model, options: AuthOptions): Promise<Verify> {
  const { sandbox = false, env = {} } = options;
  const { openTokens, UnsetVariable } = await import("./tokens.js");
  try {
    const verify = openTokens(scheme, auth.roles, env);
    return ({ secret }) => verify(secret);
  } catch (error) {
    if (sandbox && error instanceof UnsetVariable) return () => Promise.resolve(undefined);
    throw error;
  }
}

/** Throws what `openAuthenticator` would, but needs no database. */
export async function checkAuthSettings(model: Model, options: AuthOptions): Promise<void> {
  for (const scheme of model.auth.schemes)
    if ("issuer" in scheme) await openTokenScheme(scheme, model, options);
}

function describeChallenge(schemes: readonly Scheme[], service: string): string {
  const realm = service.replace(/[^\w .-]/g, "_");
  const words = schemes.flatMap(({ scheme, basic }) => {
    const all = [...scheme, ...(basic === undefined ? [] : [`Basic realm="${realm}"`])];
    return all.length === 0 ? ["ApiKey"] : all;
  });
  return [...new Set(words)].join(", ") || "Bearer";
}

/** Throws a `SetupError` if a scheme's settings cannot be used. */
export async function openAuthenticator(
  engine: Engine,
  keys: Keyring,
  options: AuthOptions,
): Promise<Authenticate> {
  const { auth, service } = engine.model;
  const lacksKeys = options.sandbox === true && listKeySchemes(auth).length === 0;
  const schemes = lacksKeys ? [SANDBOX_SCHEME, ...auth.schemes] : auth.schemes;
  const doors = await Promise.all(
    schemes.map(async (scheme) => ({ scheme, verify: await openScheme(scheme, engine, keys, options) })),
  );
  const queryNames = new Set(schemes.flatMap(({ query }) => query ?? []));
  const challenge = describeChallenge(auth.schemes, service.name);
  const ways = new Set(auth.schemes.flatMap((scheme) => describeCarrier(scheme, NOUNS[scheme.type])));
  const advice = ways.size === 0 ? "This operation is not public." : `Send ${[...ways].join(" or ")}.`;
  const failures = auth.failures && new FailureLimit(auth.failures.limit, auth.failures.per);
  // Custom code may read a second secret from the request, so there a known credential can carry a guess.
  const secretsSuffice = schemes.every(({ type }) => type !== "custom");
  const logRefusals = openRefusalLog(engine.observe);
  const visitor = { caller: { id: ANONYMOUS, tenant: auth.public?.tenant ?? "", roles: [], claims: {} } };

  /** The usual case: the first credential is a key that was read a moment ago. */
  function recall(
    { request: { headers, address } }: Presented,
    taken?: ReadonlyMap<string, string>,
  ): Identity | undefined {
    for (const scheme of schemes) {
      const credential = findCredential(scheme, headers, taken);
      if (credential === undefined) continue;
      if (scheme.type !== "apiKey") return undefined;
      failures?.check(address, credential);
      const identity = identify(scheme, keys.recall(credential.secret), credential, options);
      if (identity !== undefined) failures?.accept(address, credential);
      return identity;
    }
    return undefined;
  }

  async function tryEach(presented: Presented, taken?: ReadonlyMap<string, string>): Promise<Identity> {
    const { headers, address } = presented.request;
    const refusals: Refused[] = [];
    /** Each secret that was sent, and whether a scheme found that it was no guess. */
    const sent = new Map<string, boolean>();
    let trouble: { readonly error: unknown } | undefined;
    for (const { scheme, verify } of doors) {
      const credential = findCredential(scheme, headers, taken);
      if (credential === undefined) continue;
      failures?.check(address, credential);
      // One scheme's outage must not shut out the callers of the next.
      const outcome = await verify(credential, presented).catch(
        (error: unknown) => void (trouble ??= { error }),
      );
      if (outcome !== undefined && "caller" in outcome) {
        failures?.accept(address, credential);
        return outcome;
      }
      if (outcome !== undefined) refusals.push({ ...outcome, scheme: scheme.name });
      const stale = outcome?.told !== undefined || (secretsSuffice && failures?.knows(credential) === true);
      sent.set(credential.secret, stale || sent.get(credential.secret) === true);
    }
    if (trouble !== undefined) throw trouble.error;
    if (auth.mode !== "schemes") return ANYONE;
    if (sent.size === 0) {
      if (auth.public?.operations.has(presented.route?.operation.id ?? "") === true) return visitor;
      throw new Refusal("unauthenticated", advice, { challenge });
    }
    if ([...sent.values()].includes(false)) failures?.count(address);
    logRefusals(refusals);
    const told = refusals.findLast((refusal) => refusal.told !== undefined)?.told;
    throw new Refusal("unauthenticated", told ?? "These credentials are not valid.", { challenge });
  }

  return (presented) => {
    const split =
      queryNames.size === 0 || presented.query === ""
        ? undefined
        : takeFromQuery(presented.query, queryNames);
    if (split !== undefined) presented.query = split.rest;
    return recall(presented, split?.taken) ?? tryEach(presented, split?.taken);
  };
}
