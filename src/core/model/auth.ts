import type { Caller, Door, KeyScheme, Scheme, SignatureScheme } from "./scheme.js";
import type { Operators } from "./tenants.js";
import type { Expression } from "./value.js";

export type { Caller };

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
  /** The header that names a tenant. Absent where every caller has only one. */
  readonly tenantHeader?: string;
  readonly operator?: Operators;
}

export type Rule = boolean | Expression;

/** The operations that need no credentials. `allow` still decides. */
export interface PublicAccess {
  readonly operations: ReadonlySet<string>;
  /** The resources of those operations, and of routes that are public by themselves. */
  readonly resources: ReadonlySet<string>;
  readonly tenant: string;
}

export const ORIGIN = /^(\*|[a-z][a-z\d+.-]*:\/\/((\*\.)?[a-z\d_.-]+|\[[\da-f:]+\])(:\d+)?)$/;

export interface Cors {
  /** Each is an origin, `*`, or an origin whose host starts with `*.`. Until settings have values, it may be an expression. */
  readonly origins: readonly string[];
  /** The request headers that a page may send. Absent for any. */
  readonly headers?: readonly string[];
  readonly credentials: boolean;
  /** Milliseconds. */
  readonly maxAge: number;
}

function matchesOrigin(pattern: string, origin: string): boolean {
  const [start = "", end] = pattern.split("*");
  if (end === undefined) return origin === pattern;
  return (
    origin.startsWith(start) &&
    origin.endsWith(end) &&
    /^[\w.-]+$/.test(origin.slice(start.length, -end.length))
  );
}

export function allowsOrigin({ origins }: Cors, origin: string): boolean {
  return origins.some((pattern) => pattern === "*" || matchesOrigin(pattern, origin));
}

export function listKeySchemes({ schemes }: Auth): KeyScheme[] {
  return schemes.filter((scheme): scheme is KeyScheme => scheme.kind.issuesKeys === true);
}

export function isSigning(scheme: Scheme): scheme is SignatureScheme {
  return scheme.kind.signs === true;
}

export function admits({ schemes }: Door, scheme: Scheme): boolean {
  return schemes?.includes(scheme.name) ?? !isSigning(scheme);
}

/** The schemes that count on a route, in the order in which they are tried. */
export function schemesOf(auth: Auth, door: Door): Scheme[] {
  return auth.schemes.filter((scheme) => admits(door, scheme));
}

/** Whether a route takes requests without credentials. One that asks for a signature does only by its own word. */
export function isPublic(auth: Auth, door: Door): boolean {
  if (door.public !== undefined) return door.public;
  return (
    auth.public?.operations.has(door.operation?.id ?? "") === true && !schemesOf(auth, door).some(isSigning)
  );
}

/** Whether only signed messages come in by this route. */
export function isSignedOnly(auth: Auth, door: Door): boolean {
  return door.schemes !== undefined && !isPublic(auth, door) && schemesOf(auth, door).every(isSigning);
}

/** The subject that timers run as. It skips `allow`, so no credential may carry it. */
export const SYSTEM = "$system";

/** The tenant of callers who need no credentials. */
export const DEFAULT_TENANT = "default";

export function systemCaller(tenant: string): Caller {
  return { id: SYSTEM, tenant, roles: [], claims: {} };
}

/** The subject of a request to a public operation that has no credentials. */
export const ANONYMOUS = "$anonymous";

/**
 * Who a request runs as if no credential names its caller. A service without schemes has one ordinary caller,
 * whose name is in its stored records. Visitors to public operations are strangers, and `ANONYMOUS` restricts them.
 */
export function unnamedCaller(auth: Auth): Caller {
  const id = auth.mode === "schemes" ? ANONYMOUS : "anonymous";
  return { id, tenant: auth.public?.tenant ?? DEFAULT_TENANT, roles: [], claims: {} };
}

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
