import { runnerOf } from "../code/runners.js";
import type { Engine } from "../engine/engine.js";
import { listKeySchemes, unnamedCaller } from "../../core/model/auth.js";
import { Refusal, SetupError } from "../../core/model/errors.js";
import { getOwn, type Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import type {
  Check,
  CheckService,
  CheckSetup,
  Configured,
  Identity,
  JwtScheme,
  Presented,
  Scheme,
} from "../../core/model/scheme.js";
import { takeFromQuery } from "../../core/wire/pairs.js";
import type { Call } from "../code/thread.js";
import { describeCarrier, findCredential, SANDBOX_SCHEME } from "./credentials.js";
import { FailureLimit } from "./failures.js";
import type { Keyring, StoredKey } from "./keyring.js";
import { openRefusalLog, type Refused } from "./refusal-log.js";

export type Authenticate = (presented: Presented) => Promise<Identity>;

export interface AuthOptions {
  /** Admits its own keys whatever the schemes are, and leaves out a scheme whose variables are unset. */
  readonly sandbox?: boolean;
  /** The environment variables that the spec may name. */
  readonly env?: Readonly<Record<string, string | undefined>>;
}

class UnsetVariable extends SetupError {}

async function openCheck(
  scheme: Scheme,
  model: Model,
  { sandbox = false, env = {} }: AuthOptions,
): Promise<Check> {
  const setup: CheckSetup = {
    roles: model.auth.roles,
    bodyLimit: model.limits.body,
    codeFile: model.code?.file,
    sandbox,
    read(setting: Configured): string {
      if (typeof setting === "string") return setting;
      const value = getOwn(env, setting.env);
      if (value !== undefined && value !== "") return value;
      throw new UnsetVariable(
        `The scheme ${scheme.name} needs the environment variable ${setting.env}, which is not set.`,
      );
    },
    // Late, since most services have no use for the library.
    openTokens: async (own: JwtScheme): Promise<Check> =>
      (await import("./tokens.js")).openTokens(own, setup, env),
  };
  try {
    return await scheme.kind.open(scheme, setup);
  } catch (error) {
    if (sandbox && error instanceof UnsetVariable) return () => Promise.resolve(undefined);
    throw error;
  }
}

/** Throws what `openAuthenticator` would, but needs no database. */
export async function checkAuthSettings(model: Model, options: AuthOptions): Promise<void> {
  for (const scheme of model.auth.schemes) await openCheck(scheme, model, options);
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
    schemes.map(async (scheme) => ({ scheme, check: await openCheck(scheme, engine.model, options) })),
  );
  const running: CheckService = {
    findKey: (digest: string): Promise<StoredKey | undefined> => keys.findByHash(digest),
    callCode: (call: Call): Promise<Json | undefined> => runnerOf(engine, "credentials").call(call),
  };
  const queryNames = new Set(schemes.flatMap(({ query }) => query ?? []));
  const challenge = describeChallenge(auth.schemes, service.name);
  const ways = new Set(auth.schemes.flatMap((scheme) => describeCarrier(scheme, scheme.kind.noun)));
  const advice = ways.size === 0 ? "This operation is not public." : `Send ${[...ways].join(" or ")}.`;
  const failures = auth.failures && new FailureLimit(auth.failures.limit, auth.failures.per);
  const secretsSuffice = schemes.every(({ kind }) => kind.readsRequest !== true);
  const logRefusals = openRefusalLog(engine.observe);
  const unnamed = { caller: unnamedCaller(auth) };

  return async (presented) => {
    const split = queryNames.size === 0 ? undefined : takeFromQuery(presented.query, queryNames);
    if (split !== undefined) presented.query = split.rest;
    const { headers, address } = presented.request;
    const refusals: Refused[] = [];
    /** Each secret that was sent, and whether a scheme found that it was no guess. */
    const sent = new Map<string, boolean>();
    let trouble: { readonly error: unknown } | undefined;
    for (const { scheme, check } of doors) {
      const credential = findCredential(scheme, headers, split?.taken);
      if (credential === undefined) continue;
      failures?.check(address, credential);
      let outcome: Awaited<ReturnType<Check>>;
      try {
        outcome = await check(credential, presented, running);
      } catch (error) {
        // One scheme's outage must not shut out the callers of the next.
        trouble ??= { error };
      }
      if (outcome !== undefined && "caller" in outcome) {
        failures?.accept(address, credential);
        return outcome;
      }
      if (outcome !== undefined) refusals.push({ ...outcome, scheme: scheme.name });
      const stale = outcome?.told !== undefined || (secretsSuffice && failures?.knows(credential) === true);
      sent.set(credential.secret, stale || sent.get(credential.secret) === true);
    }
    if (trouble !== undefined) throw trouble.error;
    if (auth.mode !== "schemes") return unnamed;
    if (sent.size === 0) {
      if (auth.public?.operations.has(presented.route?.operation.id ?? "") === true) return unnamed;
      throw new Refusal("unauthenticated", advice, { challenge });
    }
    if ([...sent.values()].includes(false)) failures?.count(address);
    logRefusals(refusals);
    const told = refusals.findLast((refusal) => refusal.told !== undefined)?.told;
    throw new Refusal("unauthenticated", told ?? "These credentials are not valid.", { challenge });
  };
}
