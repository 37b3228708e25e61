import { runnerOf } from "../code/runners.js";
import type { Engine } from "../engine/engine.js";
import { bindMessage } from "../engine/receipts.js";
import {
  admits,
  isPublic,
  isSigning,
  listKeySchemes,
  schemesOf,
  unnamedCaller,
} from "../../core/model/auth.js";
import { accountsOf, KEY } from "../../core/model/accounts.js";
import { Refusal, SetupError } from "../../core/model/errors.js";
import { getOwn, type Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import type {
  Check,
  CheckService,
  CheckSetup,
  Configured,
  Credential,
  Identity,
  JwtScheme,
  KeyHolder,
  Message,
  Receipt,
  Scheme,
  SignatureScheme,
} from "../../core/model/scheme.js";
import { takeFromQuery } from "../../core/wire/pairs.js";
import type { Call } from "../code/thread.js";
import { describeCarrier, findCredential, SANDBOX_SCHEME } from "./credentials.js";
import { FailureLimit } from "./failures.js";
import type { Keyring } from "./keyring.js";
import { OwnKeys } from "./own-keys.js";
import { People } from "./people.js";
import { Placement } from "./placement.js";
import { openRefusalLog, type Refused } from "./refusal-log.js";
import { openSignatures } from "./signatures.js";
import { statusesOf } from "./statuses.js";
import { ANY_ROUTE, withAccounts, type Authenticate, type Way } from "./with-accounts.js";
import { withOperators, withStatuses } from "./with-tenants.js";

export type { Authenticate };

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
    openSignatures: (own: SignatureScheme): Check => openSignatures(own, setup, env),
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
  const words = schemes.flatMap(({ scheme, basic, kind }) => {
    if (kind.signs === true) return ["Signature"];
    const all = [...scheme, ...(basic === undefined ? [] : [`Basic realm="${realm}"`])];
    return all.length === 0 ? ["ApiKey"] : all;
  });
  return [...new Set(words)].join(", ") || "Bearer";
}

/** Every signature is new, so the limit on failures knows a sender by their scheme. */
function toSender({ name }: Scheme): Credential {
  return { secret: `signed ${name}`, digest: `signed ${name}` };
}

const NOBODY: Credential = { secret: "", digest: "" };

/** The same message, which calls `check` before a long body is read. */
function guardReading(message: Message | undefined, check: () => void): Message | undefined {
  if (message === undefined || message.short) return message;
  const after = <T>(next: () => Promise<T>): Promise<T> => Promise.resolve().then(check).then(next);
  return {
    ...message,
    read: () => after(message.read),
    readForm: () => after(message.readForm),
    describe: (parsed) => (parsed ? after(() => message.describe(true)) : message.describe(false)),
  };
}

/** A search that finds nothing is repeated for each request, so a secret is looked for where it was last found. */
function findKey(
  keys: Keyring,
  own: OwnKeys | undefined,
  people: People | undefined,
  digest: string,
): Promise<KeyHolder | undefined> {
  if (people?.knows(digest) === true) return Promise.resolve(undefined);
  if (own === undefined) return keys.findByHash(digest);
  return own.knows(digest)
    ? own.find(digest)
    : keys.findByHash(digest).then((key) => key ?? own.find(digest));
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
  const checks = await Promise.all(
    schemes.map(async (scheme) => ({ scheme, check: await openCheck(scheme, engine.model, options) })),
  );
  const accounts = accountsOf(auth);
  const people = accounts && new People(engine, accounts);
  const ownKeys = engine.model.resources.has(KEY) ? new OwnKeys(engine) : undefined;
  const running: CheckService = {
    findKey: (digest: string): Promise<KeyHolder | undefined> => findKey(keys, ownKeys, people, digest),
    findPerson: (digest: string): Promise<Identity | undefined> =>
      people?.find(digest) ?? Promise.resolve(undefined),
    bindMessage: (receipt: Receipt, tenant: string): Promise<boolean> =>
      bindMessage(engine.database, receipt, tenant),
    callCode: (call: Call): Promise<Json | undefined> => runnerOf(engine, "credentials").call(call),
  };
  const queryNames = new Set(schemes.flatMap(({ query }) => query ?? []));
  const failures = auth.failures && new FailureLimit(auth.failures.limit, auth.failures.per);
  const secretsSuffice = schemes.every(({ kind }) => kind.readsRequest !== true);
  const logRefusals = openRefusalLog(engine.observe);
  const unnamed = { caller: unnamedCaller(auth) };
  const planFor = once((way: Way) => {
    const doors = "entries" in way ? way.entries : [way];
    // A public route without an operation looks at no credentials.
    const guarded = doors.filter((door) => door.operation !== undefined || door.public !== true);
    const own = auth.schemes.filter((scheme) => guarded.some((door) => admits(door, scheme)));
    // A sandbox's keys stand in for any credential but a signature.
    const standsIn = guarded.some(
      (door) => door.schemes === undefined || !schemesOf(auth, door).every(isSigning),
    );
    const ways = own.flatMap((scheme) =>
      isSigning(scheme) ? "a signed request" : describeCarrier(scheme, scheme.kind.noun),
    );
    return {
      tried: checks.filter(({ scheme }) => (scheme === SANDBOX_SCHEME ? standsIn : own.includes(scheme))),
      open: doors.some((door) => isPublic(auth, door)),
      challenge: describeChallenge(own, service.name),
      advice:
        ways.length === 0 ? "This operation is not public." : `Send ${[...new Set(ways)].join(" or ")}.`,
    };
  });

  const identify: Authenticate = async (presented, way = presented.route ?? ANY_ROUTE) => {
    const { tried, open, challenge, advice } = planFor(way);
    const split = queryNames.size === 0 ? undefined : takeFromQuery(presented.query, queryNames);
    if (split !== undefined) presented.query = split.rest;
    const { headers, address } = presented.request;
    const refusals: Refused[] = [];
    /** Each secret that was sent, and whether a scheme found that it was no guess. */
    const sent = new Map<string, boolean>();
    let trouble: { readonly error: unknown } | undefined;
    let forged = false;
    for (const { scheme, check } of tried) {
      const signs = isSigning(scheme);
      const credential = signs ? toSender(scheme) : findCredential(scheme, headers, split?.taken);
      if (credential === undefined) continue;
      // A short message costs little to verify, so forgeries from its address never shut a true one out.
      if (!signs) failures?.check(address, credential);
      const shown = signs
        ? {
            ...presented,
            message: guardReading(presented.message, () => failures?.check(address, credential)),
          }
        : presented;
      let outcome: Awaited<ReturnType<Check>>;
      try {
        outcome = await check(credential, shown, running);
      } catch (error) {
        // One scheme's outage must not shut out the callers of the next.
        trouble ??= { error };
      }
      if (outcome !== undefined && "caller" in outcome) {
        failures?.accept(address, credential);
        return "entries" in way ? { ...outcome, scheme } : outcome;
      }
      if (signs && outcome === undefined) continue;
      if (outcome !== undefined) refusals.push({ ...outcome, scheme: scheme.name });
      const known = !signs && secretsSuffice && failures?.knows(credential) === true;
      const stale = outcome?.told !== undefined || known;
      forged ||= signs && !stale;
      sent.set(credential.secret, stale || sent.get(credential.secret) === true);
    }
    if (trouble !== undefined) throw trouble.error;
    if (auth.mode !== "schemes") return unnamed;
    if (sent.size === 0) {
      if (open) return unnamed;
      throw new Refusal("unauthenticated", advice, { challenge });
    }
    if (forged) failures?.check(address, NOBODY);
    if ([...sent.values()].includes(false)) failures?.count(address);
    logRefusals(refusals);
    const told = refusals.findLast((refusal) => refusal.told !== undefined)?.told;
    throw new Refusal("unauthenticated", told ?? "These credentials are not valid.", { challenge });
  };
  const placement = new Placement(engine, people);
  const placing =
    accounts && people
      ? withAccounts(auth, accounts, people, placement, identify)
      : auth.operator && withOperators(placement, identify);
  return withStatuses(statusesOf(engine), placing ?? identify);
}
