import { parseJson, toText, valueAt } from "./settings.js";

/** A piece of the text that a signature covers. */
export type Piece =
  | { readonly text: string }
  | { readonly from: "body" | "url" }
  /** What the first group of `pattern` finds in a header. With `time`, it says when the webhook was sent. */
  | { readonly header: string; readonly pattern: string; readonly time?: "seconds" | "milliseconds" | "text" }
  | { readonly member: readonly string[] }
  /** The sorted pairs of a form. In `each`, 0 stands for the name and 1 for the value. */
  | { readonly each: readonly (string | 0 | 1)[]; readonly join: string };

export interface Recipe {
  readonly pieces: readonly Piece[];
  /** The header that has the signatures, and what stands before each. */
  readonly header: string;
  readonly prefix: string;
}

export interface WebhookSettings {
  readonly format: "json" | "form";
  readonly exact?: boolean;
  readonly hash: string;
  readonly strip: string;
  readonly decode: "utf8" | "base64" | "hex";
  readonly encoding: "base64" | "base64url" | "hex";
  /** Event types may differ in their headers. */
  readonly recipes: readonly Recipe[];
}

export interface Webhook {
  /** Exactly as it came, not parsed. */
  body: string | Uint8Array;
  headers: Headers | Readonly<Record<string, string | readonly string[] | undefined>>;
  /** The address that it was sent to, where the signature covers that. */
  url?: string | undefined;
}

export interface VerifyOptions {
  /** How many seconds its time may be from `now`. Default: 300. */
  tolerance?: number | undefined;
  /** Unix milliseconds. */
  now?: number | undefined;
}

/** The webhook is not the service's, or is too old. */
export class WebhookError extends Error {
  override readonly name = "WebhookError";
}

function toKeyBytes({ strip, decode }: WebhookSettings, secret: string): number[] {
  const bare = secret.startsWith(strip) ? secret.slice(strip.length) : secret;
  if (decode === "utf8") return [...new TextEncoder().encode(bare)];
  if (decode === "hex")
    return (/^(?:[\da-f]{2})*/i.exec(bare)?.[0].match(/../g) ?? []).map((pair) => Number.parseInt(pair, 16));
  const digits = bare
    .replaceAll("-", "+")
    .replaceAll("_", "/")
    .replace(/=.*|[^\w+/]/gs, "");
  return Array.from(atob(digits.length % 4 === 1 ? digits.slice(0, -1) : digits), (sign) =>
    sign.charCodeAt(0),
  );
}

async function sign(
  { hash, encoding }: WebhookSettings,
  secret: readonly number[],
  text: string,
): Promise<string> {
  const key = await crypto.subtle.importKey("raw", Uint8Array.from(secret), { name: "HMAC", hash }, false, [
    "sign",
  ]);
  const bytes = [...new Uint8Array(await crypto.subtle.sign("HMAC", key, new TextEncoder().encode(text)))];
  if (encoding === "hex") return bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("");
  const base64 = btoa(String.fromCharCode(...bytes));
  return encoding === "base64"
    ? base64
    : base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** Whether `signature` follows `prefix` anywhere in the header. Its time does not depend on how much of it does. */
function holdsSignature(header: string, prefix: string, signature: string): boolean {
  for (let start = 0; start + prefix.length + signature.length <= header.length; start++) {
    if (!header.startsWith(prefix, start)) continue;
    let difference = 0;
    for (let at = 0; at < signature.length; at++)
      difference |= header.charCodeAt(start + prefix.length + at) ^ signature.charCodeAt(at);
    if (difference === 0) return true;
  }
  return false;
}

function parseEvent(settings: WebhookSettings, body: string): unknown {
  if (settings.format === "form") return new URLSearchParams(body);
  try {
    return parseJson(settings, body);
  } catch {
    throw new WebhookError("The body is not JSON.");
  }
}

function readHeader({ headers }: Webhook, name: string): string {
  const all = typeof headers.get === "function" ? [...(headers as Headers)] : Object.entries(headers);
  const value = (all as [string, string | string[] | undefined][]).find(
    ([key]) => key.toLowerCase() === name,
  )?.[1];
  if (value === undefined) throw new WebhookError(`The header ${name} is missing.`);
  return typeof value === "string" ? value : value.join(", ");
}

function readPiece(
  settings: WebhookSettings,
  piece: Piece,
  webhook: Webhook,
  body: string,
  options: VerifyOptions,
): string {
  if ("text" in piece) return piece.text;
  if ("member" in piece) return toText(valueAt(parseEvent(settings, body), piece.member));
  if ("each" in piece) {
    const compare = (left: string, right: string): number => (left < right ? -1 : Number(left > right));
    const pairs = [...new URLSearchParams(body)];
    pairs.sort((a, b) => compare(a[0], b[0]) || compare(a[1], b[1]));
    return pairs
      .map((pair) => piece.each.map((part) => (typeof part === "string" ? part : pair[part])).join(""))
      .join(piece.join);
  }
  if ("from" in piece) {
    if (piece.from === "body") return body;
    if (webhook.url === undefined)
      throw new TypeError("The signature covers the webhook's address, so pass it as `url`.");
    return webhook.url;
  }
  const value = new RegExp(piece.pattern).exec(readHeader(webhook, piece.header))?.[1];
  if (value === undefined) throw new WebhookError(`The header ${piece.header} is malformed.`);
  if (piece.time === undefined) return value;
  const sentAt =
    piece.time === "text" ? Date.parse(value) : Number(value) * (piece.time === "seconds" ? 1000 : 1);
  if (Math.abs((options.now ?? Date.now()) - sentAt) <= (options.tolerance ?? 300) * 1000) return value;
  throw new WebhookError("The webhook's time is too far from now.");
}

export async function verify(
  settings: WebhookSettings,
  webhook: Webhook,
  secrets: string | readonly string[],
  options: VerifyOptions,
): Promise<unknown> {
  const keys = [secrets]
    .flat()
    .map((secret) => (typeof secret === "string" ? toKeyBytes(settings, secret) : []));
  if (keys.length === 0 || keys.some((key) => key.length === 0))
    throw new TypeError("The secret is missing or empty.");
  if (typeof webhook.body !== "string" && !ArrayBuffer.isView(webhook.body))
    throw new TypeError("The body must be the text or bytes that came, not parsed.");
  const body = typeof webhook.body === "string" ? webhook.body : new TextDecoder().decode(webhook.body);
  let problem = new WebhookError("No signature matches.");
  for (const { pieces, header, prefix } of settings.recipes) {
    try {
      const text = pieces.map((piece) => readPiece(settings, piece, webhook, body, options)).join("");
      for (const key of keys)
        if (holdsSignature(readHeader(webhook, header), prefix, await sign(settings, key, text)))
          return parseEvent(settings, body);
    } catch (error) {
      if (!(error instanceof WebhookError)) throw error;
      problem = error;
    }
  }
  throw problem;
}
