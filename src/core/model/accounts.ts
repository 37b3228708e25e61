// People who log in. Their accounts span tenants, so they live in a tenant of their own, the directory.
import type { Auth } from "./auth.js";
import type { EmailTemplates } from "./events.js";
import type { Model } from "./model.js";
import type { Resource } from "./resource.js";
import type { Caller, Configured, Scheme } from "./scheme.js";
import { isSecret, type Field, type Template, type Values } from "./value.js";
import { someType } from "./walk.js";

export const DIRECTORY = "$accounts";

/** In the directory. */
export const ACCOUNT = "$account";
export const SESSION = "$session";
export const TOKEN = "$token";
export const FACTOR = "$factor";
export const IDENTITY = "$identity";
export const THROTTLE = "$throttle";
export const TENANT_RESOURCE = "$tenant";

/** In each tenant. */
export const MEMBER = "$member";
export const INVITATION = "$invitation";
export const KEY = "$key";

const RESOURCES: ReadonlySet<string> = new Set([
  ACCOUNT,
  SESSION,
  TOKEN,
  FACTOR,
  IDENTITY,
  THROTTLE,
  TENANT_RESOURCE,
  MEMBER,
  INVITATION,
  KEY,
]);

/** Whether a resource is one of the above. */
export function isOfAccounts(resource: string): boolean {
  return RESOURCES.has(resource);
}

export const SESSION_PREFIX = "ses_";

/** The mails. Each links to the page of its name, except the last two, which carry no token. */
export const PURPOSES = ["verify", "reset", "login", "confirm", "accept", "taken", "changed"] as const;

export type Purpose = (typeof PURPOSES)[number];

/** Where people can log in with OpenID Connect. */
export interface Provider {
  readonly issuer: Configured;
  readonly clientId: Configured;
  readonly clientSecret?: Configured;
  readonly scopes: readonly string[];
  /** Its addresses count as verified without its saying so. */
  readonly trustEmail: boolean;
}

export interface AccountScheme extends Scheme {
  readonly owner?: string;
  /** The spec's own resource for a person in a tenant. */
  readonly members?: string;
  /** Its field that follows the member's roles, so that rules and filters can ask for them. */
  readonly copyRolesTo?: string;
  /** The only tenant, if people make none. */
  readonly tenant?: string;
  readonly verify: "required" | "optional";
  /** Milliseconds. */
  readonly expires: number;
  readonly password: { readonly minLength: number; readonly guessable: boolean };
  /** A session is enough to change an address or a password. */
  readonly update: boolean;
  readonly link: boolean;
  readonly providers: Readonly<Record<string, Provider>>;
  /** For sessions that were opened with a second factor, in milliseconds. */
  readonly totp?: { readonly expires: number; readonly idle: number };
  readonly cookie?: { readonly name: string; readonly sameSite: "lax" | "strict" | "none" };
  readonly mail?: {
    readonly from: Template;
    readonly pages: Template;
    readonly letters: Readonly<Record<Purpose, EmailTemplates>>;
  };
}

/** What a `$key` keeps of its maker's credentials. */
export type KeyOrigin = {
  readonly scheme: string;
  readonly version: string;
  readonly claims: Caller["claims"];
  /** Set for a person's. It has no more than their membership has. */
  readonly era?: number;
  /** It has no more than its subject's keys in the keyring have. */
  readonly issued?: true;
  /** How many keys lie between it and its first maker. */
  readonly depth: number;
};

export function isAccountScheme(scheme: Scheme): scheme is AccountScheme {
  return scheme.kind.keepsAccounts === true;
}

export function accountsOf({ schemes }: Auth): AccountScheme | undefined {
  return schemes.find(isAccountScheme);
}

/** The form in which addresses are compared. They are ASCII, so no other letter folds into one of theirs. */
export function foldAddress(email: string): string {
  return email.toLowerCase();
}

/** The ids among `all` that patterns such as `thing.get` and `thing.*` stand for. */
export function matchOperations(all: Iterable<string>, patterns: readonly string[]): Set<string> {
  const named = new Set(patterns);
  return new Set([...all].filter((id) => named.has(id) || named.has(id.replace(/\..*/, ".*"))));
}

/** The field of a profile that gets the account's address. */
export const EMAIL_FIELD = "email";

export function profilesOf({ auth, resources }: Pick<Model, "auth" | "resources">): Resource | undefined {
  return resources.get(accountsOf(auth)?.members ?? "");
}

export function findRolesField(model: Pick<Model, "auth" | "resources">): Field | undefined {
  return profilesOf(model)?.fields.get(accountsOf(model.auth)?.copyRolesTo ?? "");
}

/** What a new profile takes from its account and membership. */
export function copiedToProfile(model: Model, { id, email }: Values, roles: readonly string[]): Values {
  const [profiles, field] = [profilesOf(model), findRolesField(model)];
  return {
    ...(profiles && { [profiles.id.field]: id }),
    ...(profiles?.fields.has(EMAIL_FIELD) === true && { [EMAIL_FIELD]: email }),
    ...(field && { [field.name]: [...roles] }),
  };
}

/** The fields of their profile that a person gives for themselves. A rule, a secret or a ref needs a tenant. */
export function listProfileFields({ fields }: Resource): Field[] {
  return [...fields.values()].filter(
    (field) =>
      field.role === "data" &&
      field.readOnly !== true &&
      field.write === undefined &&
      !isSecret(field) &&
      !someType(field.type, ({ kind }) => kind === "ref") &&
      ![EMAIL_FIELD, "password", "token"].includes(field.name),
  );
}

/** The member of a result that shows the caller's profile, where they update it with their account. */
export const SHOWN_PROFILE = "profile";

/** A mail that waits in the outbox. Its token is drawn as it is sent, so that it is stored nowhere. */
export interface Letter {
  readonly purpose: Purpose;
  readonly email: string;
  /** The id of the `$token` or `$invitation` that its link is for. Once that is gone, it is not sent. */
  readonly record?: string;
  /** The id of the account, unless it is an invitation. */
  readonly account?: string;
  /** For a notice. */
  readonly change?: "password" | "address" | "second factor";
}

/** Whether a caller's id is of the form that accounts have. */
export function isAccountId(id: string): boolean {
  return /^acc_[\dA-Za-z]{24}$/.test(id);
}

/** Whether someone may give and take these roles: an owner any, and others those that they hold. */
export function mayGrant(auth: Auth, held: readonly string[], roles: readonly string[]): boolean {
  const owner = accountsOf(auth)?.owner;
  return (owner !== undefined && held.includes(owner)) || roles.every((role) => held.includes(role));
}

/** Whether an operation's requests or replies may hold a password or a token, which a spec can put anywhere. */
export function carriesSecrets(operation: string): boolean {
  return operation.startsWith(`${ACCOUNT}.`) && operation !== `${ACCOUNT}.get`;
}
