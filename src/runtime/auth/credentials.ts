// Where credentials stand in a request: finding them, and writing them for clients.
import { hash } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";
import { apiKey } from "../../compiler/auth/schemes/api-key.js";
import { listKeySchemes, type Auth } from "../../core/model/auth.js";
import type { Carrier, Credential, KeyScheme } from "../../core/model/scheme.js";
import { BASE_62 } from "../../core/values/random.js";

/** How a sandbox's keys are sent to a service that has no scheme for keys. */
export const SANDBOX_SCHEME: KeyScheme = {
  type: "apiKey",
  kind: apiKey,
  name: "",
  header: "Authorization",
  scheme: ["Bearer"],
  prefix: "sk_",
  alphabet: BASE_62,
  length: 32,
  recoverable: false,
};

// A key has at least 96 random bits, so a fast hash is as good as a slow one.
export function hashSecret(secret: string): string {
  return hash("sha256", secret, "hex");
}

function toCredential(secret: string, user?: string): Credential {
  return { secret, digest: hashSecret(secret), user };
}

function after(word: string, value: string): string | undefined {
  const start = value.slice(0, word.length + 1);
  return start.toLowerCase() === `${word.toLowerCase()} ` ? value.slice(start.length).trim() : undefined;
}

function readHeader({ header, scheme }: Carrier, headers: IncomingHttpHeaders): Credential | undefined {
  const value = header === undefined ? undefined : headers[header.toLowerCase()];
  if (typeof value !== "string" || value === "") return undefined;
  if (scheme.length === 0) return toCredential(value);
  for (const word of scheme) {
    const secret = after(word, value);
    if (secret !== undefined) return toCredential(secret);
  }
  return undefined;
}

function readBasic({ basic }: Carrier, { authorization = "" }: IncomingHttpHeaders): Credential | undefined {
  const encoded = basic && after("Basic", authorization);
  if (encoded === undefined) return undefined;
  const [user = "", ...password] = Buffer.from(encoded, "base64").toString().split(":");
  return basic?.user === "key" ? toCredential(user) : toCredential(password.join(":"), user);
}

/** `taken` holds what `takeFromQuery` found. */
export function findCredential(
  carrier: Carrier,
  headers: IncomingHttpHeaders,
  taken: ReadonlyMap<string, string> | undefined,
): Credential | undefined {
  const secret = carrier.query === undefined ? undefined : taken?.get(carrier.query);
  return (
    readBasic(carrier, headers) ??
    readHeader(carrier, headers) ??
    (secret === undefined ? undefined : toCredential(secret))
  );
}

/** Each way to send a credential, in words. */
export function describeCarrier({ header, scheme, query, basic }: Carrier, what: string): string[] {
  const words = scheme.length === 0 ? [what] : scheme.map((word) => `${word} ${what}`);
  const pair =
    basic?.user === "key"
      ? `${what}:`
      : `${basic?.user === "any" ? "USER" : basic?.user.toUpperCase()}:${what}`;
  return [
    ...(header === undefined ? [] : words.map((value) => `"${header}: ${value}"`)),
    ...(basic === undefined ? [] : [`"${pair}" by HTTP Basic`]),
    ...(query === undefined ? [] : [`"?${query}=${what}"`]),
  ];
}

/** What a client adds to a request to present a key. `query` is encoded, and empty if a header serves. */
export function presentKey(
  auth: Auth,
  key: {
    readonly secret: string;
    readonly tenant: string;
    readonly subject: string;
    readonly scheme?: string;
  },
): { readonly headers: Record<string, string>; readonly query: string } {
  const schemes = listKeySchemes(auth);
  const { header, scheme, basic, query } =
    schemes.find(({ name }) => name === key.scheme) ?? schemes[0] ?? SANDBOX_SCHEME;
  const { secret } = key;
  if (header !== undefined)
    return { headers: { [header]: [...scheme.slice(0, 1), secret].join(" ") }, query: "" };
  if (basic === undefined)
    return { headers: {}, query: new URLSearchParams([[query ?? "", secret]]).toString() };
  const pair =
    basic.user === "key" ? `${secret}:` : `${basic.user === "subject" ? key.subject : key.tenant}:${secret}`;
  return { headers: { Authorization: `Basic ${Buffer.from(pair).toString("base64")}` }, query: "" };
}
