// The built-in resources of accounts and keys.
import {
  ACCOUNT,
  FACTOR,
  IDENTITY,
  INVITATION,
  KEY,
  MEMBER,
  SESSION,
  TENANT_RESOURCE,
  THROTTLE,
  TOKEN,
} from "../core/model/accounts.js";
import type { JsonObject } from "../core/model/json.js";
import type { ResourceFacts } from "../core/model/resource.js";
import type { AuthSpec } from "./auth/auth.js";
import type { AccountSpec } from "./auth/schemes/account.js";
import type { BuiltInResource } from "./language/context.js";
import type { Spec } from "./schema.js";

export interface Entry extends BuiltInResource {
  readonly isWanted: (spec: Spec) => boolean;
  /** What the spec lays over its declaration, given that declaration. */
  readonly adapt?: (spec: Spec, declared: JsonObject) => JsonObject;
}

function authOf({ auth }: Spec): Exclude<AuthSpec, string> {
  return typeof auth === "object" && auth !== null ? auth : {};
}

/** The name and the keys of the spec's scheme for accounts. */
export function findAccounts(spec: Spec): [string, AccountSpec] | undefined {
  return Object.entries(authOf(spec).schemes ?? {}).find(
    (entry): entry is [string, AccountSpec] => entry[1].type === "account",
  );
}

export function hasOperators(spec: Spec): boolean {
  return authOf(spec).operator !== undefined;
}

/** What the `needs` of a built-in operation can name, and whether the spec has it. */
export function listFeatures(spec: Spec): Readonly<Record<string, boolean>> {
  const accounts: Partial<AccountSpec> = findAccounts(spec)?.[1] ?? {};
  const {
    mail,
    verify,
    link = false,
    totp = false,
    update = false,
    tenant,
    members,
    providers = {},
  } = accounts;
  return {
    mail: mail !== undefined,
    resend: mail !== undefined && verify === "optional",
    link,
    providers: Object.keys(providers).length > 0,
    redeem: link || Object.keys(providers).length > 0,
    totp: totp !== false,
    tenants: findAccounts(spec) !== undefined && tenant === undefined,
    members: members !== undefined,
    update,
  };
}

function withRoles(spec: Spec): JsonObject {
  const { roles = [] } = authOf(spec);
  return { fields: { roles: roles.length === 0 ? { maxItems: 0 } : { items: { enum: roles } } } };
}

function adaptAccount(spec: Spec, { flows }: JsonObject): JsonObject {
  const { verify, providers = {} } = findAccounts(spec)?.[1] ?? {};
  const named = { input: { provider: { enum: Object.keys(providers) } } };
  const { returns } = (flows as Record<string, JsonObject>).login ?? {};
  const signup = {
    ...(verify === "optional" && {
      description: "Makes an account, and opens a session.",
      route: { status: 201 },
      errors: ["already_exists"],
      returns,
    }),
    ...(listFeatures(spec).link && { input: { password: { required: false } } }),
  };
  return { flows: { signup, authorize: named, callback: named } };
}

function adaptKey(spec: Spec, { operations }: JsonObject): JsonObject {
  const [, accounts] = findAccounts(spec) ?? [];
  const { only } = (operations as Record<string, JsonObject>).get ?? {};
  const member = { type: "ref", to: MEMBER, onDelete: "cascade", readOnly: true, hidden: true };
  const { owner } = accounts ?? {};
  return {
    fields: { ...(withRoles(spec).fields as JsonObject), ...(accounts && { member }) },
    ...(owner !== undefined &&
      authOf(spec).roles?.includes(owner) === true && {
        operations: { get: { only: `${only as string} || ${JSON.stringify(owner)} in caller.roles` } },
      }),
  };
}

function adaptTenant(spec: Spec): JsonObject {
  const { owner = "" } = findAccounts(spec)?.[1] ?? {};
  if (authOf(spec).roles?.includes(owner) !== true) return {};
  const forOwners = { only: `${JSON.stringify(owner)} in caller.roles` };
  return { flows: { rename: forOwners, close: forOwners } };
}

function offersKeys(spec: Spec): boolean {
  const { schemes = {}, allow = {} } = authOf(spec);
  return (
    Object.values(schemes).some(({ type }) => type === "apiKey") &&
    Object.keys(allow).some((entry) => entry.startsWith(`${KEY}.`))
  );
}

const COMMON: ResourceFacts = {
  builtIn: true,
  namesRoutes: true,
  unlessNamed: "refused",
  unreferable: true,
  unconstrained: true,
};
const IN_DIRECTORY: ResourceFacts = { ...COMMON, inDirectory: true, seenWithoutRule: true };
const INNER: ResourceFacts = { ...IN_DIRECTORY, silent: true };

const WITH_ACCOUNTS = {
  onlyIn: 'has a scheme of the type "account"',
  isWanted: (spec: Spec): boolean => findAccounts(spec) !== undefined,
};

export const OF_ACCOUNTS: readonly [string, Entry][] = [
  [
    ACCOUNT,
    {
      ...WITH_ACCOUNTS,
      facts: { ...IN_DIRECTORY, unlessNamed: "allowed", lapses: true },
      adapt: adaptAccount,
    },
  ],
  [SESSION, { ...WITH_ACCOUNTS, facts: { ...IN_DIRECTORY, unlessNamed: "allowed", lapses: true } }],
  [TOKEN, { ...WITH_ACCOUNTS, facts: { ...INNER, lapses: true } }],
  [FACTOR, { ...WITH_ACCOUNTS, facts: INNER }],
  [
    IDENTITY,
    {
      facts: { ...IN_DIRECTORY, unlessNamed: "allowed" },
      onlyIn: 'has a scheme of the type "account", with "providers"',
      isWanted: (spec) => listFeatures(spec).providers === true,
    },
  ],
  [THROTTLE, { ...WITH_ACCOUNTS, facts: { ...INNER, lapses: true } }],
  [
    TENANT_RESOURCE,
    {
      facts: IN_DIRECTORY,
      onlyIn: 'has a scheme of the type "account", or an "operator"',
      isWanted: (spec) => findAccounts(spec) !== undefined || hasOperators(spec),
      adapt: adaptTenant,
    },
  ],
  [MEMBER, { ...WITH_ACCOUNTS, facts: { ...COMMON, holds: "members", foundBy: ["id"] }, adapt: withRoles }],
  [
    INVITATION,
    {
      facts: { ...COMMON, holds: "invitations", foundBy: ["digest"] },
      onlyIn: 'has a scheme of the type "account", with "mail"',
      isWanted: (spec) => listFeatures(spec).mail === true,
      adapt: withRoles,
    },
  ],
  [
    KEY,
    {
      facts: { ...COMMON, foundBy: ["digest", "previous_digest"] },
      onlyIn: `has a scheme of the type "apiKey", and names ${KEY} in "allow"`,
      isWanted: offersKeys,
      adapt: adaptKey,
    },
  ],
];
