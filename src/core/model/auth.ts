import type { JsonObject } from "./json.js";
import type { Expression } from "./value.js";

export interface Auth {
  /** `open` is a part that the spec left out, which only a sandbox will run. */
  readonly mode: "open" | "none" | "schemes";
  readonly schemes: readonly Scheme[];
  readonly roles: readonly string[];
  /** The deciding entry of `allow` for each operation id. One that is missing is refused. */
  readonly allow: ReadonlyMap<string, Rule>;
  readonly public?: PublicAccess;
  /** How many credentials one address may get wrong in a window of `per` milliseconds. */
  readonly failures?: { readonly limit: number; readonly per: number };
  readonly cors?: Cors;
}

export type Rule = boolean | Expression;

/** The operations that need no credentials. `allow` still decides. */
export interface PublicAccess {
  readonly operations: ReadonlySet<string>;
  /** The resources of those operations. */
  readonly resources: ReadonlySet<string>;
  readonly tenant: string;
}

export interface Cors {
  /** Each is an origin, `*`, or an origin whose host starts with `*.`. */
  readonly origins: readonly string[];
  /** The request headers that a page may send. Absent for any. */
  readonly headers?: readonly string[];
  readonly credentials: boolean;
  /** Milliseconds. */
  readonly maxAge: number;
}

/** Where in a request a scheme's credential may be. */
export interface Carrier {
  readonly header?: string;
  /** The words that may stand before it in the header, such as `Bearer`. Empty where it stands alone. */
  readonly scheme: readonly string[];
  readonly query?: string;
  /** HTTP Basic, and what its user name is. Unless that is the key, the password is. */
  readonly basic?: { readonly user: "key" | "tenant" | "subject" | "any" };
}

interface Named extends Carrier {
  readonly name: string;
  readonly description?: string;
}

export interface ApiKeyScheme extends Named {
  readonly type: "apiKey";
  readonly prefix: string;
  readonly alphabet: string;
  /** Characters after the prefix. */
  readonly length: number;
  /** Whether the secret is kept, sealed, beside its hash. */
  readonly recoverable: boolean;
  /** How long a new key works, in milliseconds. */
  readonly expires?: number;
}

/** Text from the spec, or the name of the environment variable that holds it. */
export type Configured = string | { readonly env: string };

export interface JwtScheme extends Named {
  readonly type: "jwt" | "oidc";
  /** With `discovery`, the value is the issuer. */
  readonly key: { readonly from: "secret" | "publicKey" | "jwks" | "discovery"; readonly value: Configured };
  readonly issuer: Configured;
  readonly audience: readonly Configured[];
  readonly algorithms: readonly string[];
  /** Milliseconds. */
  readonly leeway: number;
  /** The claim that holds each fact. */
  readonly claims: {
    readonly audience: string;
    readonly subject: string;
    readonly tenant?: string;
    readonly roles: string;
  };
  /** Serves where no claim is named for it. */
  readonly tenant: string;
}

export interface CustomScheme extends Named {
  readonly type: "custom";
  /** An export of the user's file. */
  readonly check: string;
  /** Milliseconds. */
  readonly timeout: number;
  /** Serves where the check names none. */
  readonly tenant: string;
}

export type Scheme = ApiKeyScheme | JwtScheme | CustomScheme;

export function listKeySchemes({ schemes }: Auth): ApiKeyScheme[] {
  return schemes.filter((scheme) => scheme.type === "apiKey");
}

export type Caller = {
  readonly id: string;
  readonly tenant: string;
  readonly roles: readonly string[];
  readonly claims: JsonObject;
};

/** The subject that timers run as. It skips `allow`, so no credential may carry it. */
export const SYSTEM = "$system";

/** The tenant of callers who need no credentials. */
export const DEFAULT_TENANT = "default";

export function systemCaller(tenant: string): Caller {
  return { id: SYSTEM, tenant, roles: [], claims: {} };
}

/** The subject of a request to a public operation that has no credentials. */
export const ANONYMOUS = "$anonymous";

/** Without credentials, only resources with a public operation can be seen, whatever `allow` says of the others. */
export function isClosedTo(auth: Auth, caller: Caller, resource: string): boolean {
  return caller.id === ANONYMOUS && auth.public?.resources.has(resource) !== true;
}

/** Whether a credential may carry this as its subject or tenant. Names that start with `$` are the runtime's. */
export function isCallerName(name: unknown): name is string {
  return typeof name === "string" && /^[^$\0][^\0]{0,254}$/.test(name) && name.isWellFormed();
}

/** Whether a URL's `hostname` is this machine's, by its spelling. */
export function isLoopbackHost(hostname: string): boolean {
  return /^(localhost|127(\.\d+){3}|\[::1\])$/i.test(hostname);
}

/** Whether keys fetched from this URL are safe from whoever is on the way. */
export function isTrustedUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const { protocol, hostname, username } = new URL(text);
  return username === "" && (protocol === "https:" || (protocol === "http:" && isLoopbackHost(hostname)));
}
