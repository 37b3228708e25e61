// A way to sign in, and what each kind of scheme says of itself. The kinds are in compiler/auth/schemes/.
import type { IncomingHttpHeaders } from "node:http";
import type { Signature } from "./events.js";
import type { Json, JsonObject } from "./json.js";
import type { Realm } from "./operation-kinds.js";
import type { Expression, Template, Values } from "./value.js";

/** Where in a request a scheme's credential may be. */
export interface Carrier {
  readonly header?: string;
  /** The words that may stand before it in the header, such as `Bearer`. Empty where it stands alone. */
  readonly scheme: readonly string[];
  readonly query?: string;
  /** HTTP Basic, and what its user name is. Unless that is the key, the password is. */
  readonly basic?: { readonly user: "key" | "tenant" | "subject" | "any" };
}

/** Each kind adds its own settings, as plain data that `diff` can compare. */
export interface Scheme extends Carrier {
  readonly name: string;
  readonly description?: string;
  /** The kind's name, for people. */
  readonly type: string;
  readonly kind: SchemeKind;
}

export interface SchemeKind<Own extends Scheme = Scheme> {
  /** What `describe` calls it. */
  readonly title: string;
  /** Stands for the credential where a refusal says what to send. */
  readonly noun: string;
  /** OpenAPI's word for what follows `Bearer`. */
  readonly bearerFormat?: string;
  /** Its credentials are the keyring's, each pinned to an API version, and its schemes are `KeyScheme`s. */
  readonly issuesKeys?: boolean;
  /** Its check may read a second secret from the request, so a credential that has worked can carry a guess. */
  readonly readsRequest?: boolean;
  /** Its credential is a signature over the message, which covers no path. So it counts only on routes that name it. */
  readonly signs?: boolean;
  /** Its credentials are the sessions of the service's own accounts, and its scheme is an `AccountScheme`. */
  readonly keepsAccounts?: boolean;
  /** Settings, by path, that lock callers out when they change, or when their list loses an item. */
  readonly locksOut?: Readonly<Record<string, "changed" | "narrowed">>;
  /** Those that may name an environment variable. */
  listSettings?(scheme: Own): Configured[];
  /** What the user's file must export, by the key that names it. */
  listExports?(scheme: Own): Readonly<Record<string, string>>;
  /** Sentences for those who call the service. Never a secret, which a spec may hold as text. */
  describe?(scheme: Own, words: Words): (string | false)[];
  /** Runs before the database is opened. Throws a `SetupError` if the settings cannot be used. */
  open(scheme: Own, setup: CheckSetup): Check | Promise<Check>;
}

/** Markdown. */
export interface Words {
  readonly code: (text: string) => string;
  readonly series: (items: readonly string[], last: "and" | "or") => string;
  readonly duration: (milliseconds: number) => string;
}

/** Text from the spec, or the name of the environment variable that holds it. */
export type Configured = string | { readonly env: string };

export interface CheckSetup {
  /** The roles that a caller can have. */
  readonly roles: readonly string[];
  /** In bytes. */
  readonly bodyLimit: number;
  readonly codeFile?: string;
  readonly sandbox: boolean;
  /** An unset variable keeps a service from starting, and a sandbox from using the scheme. */
  readonly read: (setting: Configured) => string;
  /** A check of signatures. It is the runtime's, which signs by the same recipes. */
  readonly openSignatures: (scheme: SignatureScheme) => Check;
  /** A check of JSON Web Tokens. It is the runtime's, which fetches their keys. */
  readonly openTokens: (scheme: JwtScheme) => Promise<Check>;
}

/** Gives the caller, or why not, or nothing. If it throws, the other schemes are still tried. */
export type Check = (
  credential: Credential,
  presented: Presented,
  service: CheckService,
) => Promise<Identity | Rejection | undefined>;

export interface Credential {
  readonly secret: string;
  /** The secret's hash, which is all that may be kept of it. */
  readonly digest: string;
  /** The user name of HTTP Basic, where the secret is the password. */
  readonly user?: string;
}

/** The parts of an exchange that credentials are checked against. */
export interface Presented {
  readonly request: {
    readonly method: string;
    /** The path and query, as sent. */
    readonly url: string;
    readonly headers: IncomingHttpHeaders;
    readonly address: string;
    /** Scheme and host, as the client knows them. */
    readonly origin: string;
    /** The bytes as sent, or nothing if there are more than `limit`. The operation still gets them. */
    readBody(limit: number): Promise<Buffer | undefined>;
  };
  readonly path: string;
  /** Credentials are taken out of it. */
  query: string;
  readonly route?: Door;
  /** The route's path parameters, decoded. */
  readonly parameters?: ReadonlyMap<string, string>;
  /** Present where a scheme that signs may count. */
  readonly message?: Message;
}

/** What a route says of who may come in. */
export interface Door {
  readonly schemes?: readonly string[];
  readonly public?: boolean;
  readonly operation?: { readonly id: string; readonly writes?: boolean; readonly realm?: Realm };
  readonly parameters?: readonly {
    readonly name: string;
    readonly in: string;
    readonly equals?: { readonly value: Template };
  }[];
}

/** A request as its sender signed it. Each part is worked out when it is first asked for, and may be refused. */
export interface Message {
  /** With scheme, host and query. */
  readonly url: string;
  /** Its body takes little time and memory. */
  readonly short: boolean;
  /** By its Content-Type, which no signature covers. */
  readonly isForm: boolean;
  readonly read: () => Promise<Buffer>;
  /** The `request` variable, with or without the parsed `body`. */
  readonly describe: (parsed: boolean) => Promise<Values>;
  /** Nothing if the body is not a form. */
  readonly readForm: () => Promise<readonly (readonly [name: string, value: string])[] | undefined>;
}

/** What a signed message is known by, should it come again. Either digest is enough. */
export interface Receipt {
  readonly scheme: string;
  /** Of what stays the same when its sender tries again. */
  readonly id: string;
  /** Of the signed text, which stays the same in a copy whose id was changed. */
  readonly text: string;
  /** On the real clock. */
  readonly keepUntil: number;
}

/** What a check may ask of the running service. */
export interface CheckService {
  /** The key with this hash, if it still works. */
  readonly findKey: (digest: string) => Promise<KeyHolder | undefined>;
  /** The person whose session has this hash, if it still works. They are in no tenant yet. */
  readonly findPerson: (digest: string) => Promise<Identity | undefined>;
  /** Gives a message to the first tenant that it comes to. False if that was another. */
  readonly bindMessage: (receipt: Receipt, tenant: string) => Promise<boolean>;
  /** Calls an export of the user's file, in a thread. */
  readonly callCode: (call: {
    readonly role: string;
    readonly name: string;
    readonly argument: unknown;
    readonly timeout: number;
  }) => Promise<Json | undefined>;
}

export interface KeyHolder extends Omit<Caller, "id"> {
  readonly subject: string;
  readonly scheme: string;
  readonly version: string;
  /** Absent from a key of the keyring. */
  readonly pass?: Pass;
}

export type Caller = {
  readonly id: string;
  readonly tenant: string;
  readonly roles: readonly string[];
  readonly claims: JsonObject;
};

/** What credentials say besides who the caller is. */
export interface Pass {
  /** The id of a person's session. */
  readonly session?: string;
  /** Of the person's account, when they logged in. */
  readonly era?: number;
  /** The id of a `$key`. */
  readonly key?: string;
  /** The key has been rotated, and this is its old secret. */
  readonly outgoing?: boolean;
  /** All that the key may run. */
  readonly operations?: ReadonlySet<string>;
  /** For any API key, its scheme's name. Without `key`, it is the keyring's. */
  readonly scheme?: string;
}

export interface Identity {
  readonly caller: Caller;
  /** The API version that the credentials are pinned to. */
  readonly version?: string;
  readonly receipt?: Receipt;
  readonly pass?: Pass;
  /** The scheme that accepted them, where a request may yet come to a route that does not take it. */
  readonly scheme?: Scheme;
}

/** Why a scheme refuses a credential. */
export interface Rejection {
  /** For the caller. Only a credential that is truly its issuer's gets this, so it was no guess. */
  readonly told?: string;
  /** For the log. */
  readonly reason?: string;
  /** It names an issuer that is not this scheme's. */
  readonly foreign?: boolean;
}

export interface KeyScheme extends Scheme {
  readonly prefix: string;
  readonly alphabet: string;
  /** Characters after the prefix. */
  readonly length: number;
  /** Whether the secret is kept, sealed, beside its hash. */
  readonly recoverable: boolean;
  /** How long a new key works, in milliseconds. */
  readonly expires?: number;
}

export interface JwtScheme extends Scheme {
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

export interface SignatureScheme extends Scheme {
  readonly secret: Configured;
  readonly signature: Signature & { readonly text?: Expression };
  /** Absent, like `text`, only from a spec with mistakes. */
  readonly signatures?: Expression;
  readonly sentAt?: Expression;
  readonly id?: Expression;
  /** Milliseconds. */
  readonly leeway: number;
  readonly tenant: string | Expression;
  readonly roles: readonly string[];
}
