// Verifies a signed request, and says what a repeat of it is known by.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { evaluateValue, type Variables } from "../../core/expression/evaluate.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { readsMember } from "../../core/expression/reads.js";
import { isCallerName } from "../../core/model/auth.js";
import { Refusal, SetupError, SpecFault } from "../../core/model/errors.js";
import { getOwn } from "../../core/model/json.js";
import type {
  Check,
  CheckSetup,
  Identity,
  Message,
  Rejection,
  SignatureScheme,
} from "../../core/model/scheme.js";
import { ANY_JSON, type Expression, type Value } from "../../core/model/value.js";
import { parseTime } from "../../core/values/time.js";
import { formatDuration } from "../../core/values/units.js";
import { listEnvelopeReads } from "../../core/wire/envelope.js";
import { isSigned, losesSecret, sortForm } from "../net/signing.js";

/** Far longer than senders try again by themselves. */
const KEEP_MS = 90 * 86_400_000;

/** How JSON, XML and multipart bodies start. */
const NO_FORM = /^\s*(?:[{[<]|--)/;

type Environment = Readonly<Record<string, string | undefined>>;

/** A body that is not UTF-8 is read a character for a byte, so that the signed text still gives back its very bytes. */
function encodingOf(bytes: Buffer): BufferEncoding {
  return isUtf8(bytes) ? "utf8" : "latin1";
}

/** Nothing where it fails. It takes from the message only what it reads, so most run before any parsing. */
async function find(
  expression: Expression | undefined,
  message: Message,
  more?: Variables,
): Promise<Value | undefined> {
  if (expression === undefined) return undefined;
  const reads = (name: string): boolean => name in expression.variables;
  const bytes = reads("body") ? await message.read() : undefined;
  const pairs = reads("form") ? await message.readForm() : undefined;
  const variables = {
    ...more,
    url: message.url,
    body: bytes?.toString(encodingOf(bytes)),
    form: sortForm((pairs ?? []).map(([name, value]) => ({ name, value }))),
    request: reads("request")
      ? await message.describe(readsMember([expression], "request", ["body"]))
      : undefined,
  };
  try {
    return evaluateValue(expression, ANY_JSON, variables, NO_RECORDS);
  } catch (error) {
    if (error instanceof SpecFault) return undefined;
    throw error;
  }
}

function toName(value: Value | undefined): string | undefined {
  const text = Number.isSafeInteger(value) ? String(value as number) : value;
  return typeof text === "string" && text !== "" ? text : undefined;
}

function toTime(value: Value | undefined): number | undefined {
  const text = toName(value) ?? "";
  return /^\d+$/.test(text) ? parseTime(Number(text), "unix") : parseTime(text, "rfc3339");
}

function digest(...parts: readonly (string | Buffer)[]): string {
  return parts.reduce((hash, part) => hash.update(part), createHash("sha256")).digest("base64url");
}

/** Whether a copy of a message is sure to go stale. */
function expires({ sentAt, signature: { text } }: SignatureScheme): boolean {
  if (sentAt === undefined || text === undefined) return false;
  return "sent_at" in text.variables || (listEnvelopeReads(sentAt).length === 0 && "body" in text.variables);
}

/** The signed text if the signature is true, and nothing if there is none. */
async function verify(
  scheme: SignatureScheme,
  secrets: readonly string[],
  message: Message,
): Promise<{ readonly text: Buffer; readonly sentAt?: number } | Rejection | undefined> {
  const { signature: recipe } = scheme;
  const signatures = [await find(scheme.signatures, message)].flat().filter((one) => typeof one === "string");
  if (signatures.length === 0) return undefined;
  const reads = recipe.text?.variables ?? {};
  const sentAt = toTime(await find(scheme.sentAt, message));
  if (scheme.sentAt !== undefined && sentAt === undefined) return { reason: '"sentAt" gives no time' };
  const event = "event" in reads ? { id: toName(await find(scheme.id, message)) } : undefined;
  if (event !== undefined && event.id === undefined) return { reason: '"id" gives nothing' };
  const bytes = await message.read();
  // Or the signature of an empty form would do for any JSON.
  if ("form" in reads && !("body" in reads) && bytes.length > 0 && !message.isForm)
    return { reason: "the recipe signs a form, and the body is none" };
  const written = await find(recipe.text, message, { sent_at: sentAt, event });
  if (typeof written !== "string") return { reason: 'the request lacks something that "text" reads' };
  const text = Buffer.from(written, "body" in reads ? encodingOf(bytes) : "utf8");
  return isSigned(recipe, secrets, text, signatures)
    ? { text, sentAt }
    : { reason: "the signature does not match the secret and the recipe" };
}

function readSecrets(scheme: SignatureScheme, setup: CheckSetup, env: Environment): string[] {
  const { name, secret, signature: recipe } = scheme;
  const previous = typeof secret === "string" ? undefined : getOwn(env, `${secret.env}_PREVIOUS`);
  // One that was read from a file often ends in a line break.
  const secrets = [setup.read(secret), ...(previous?.trim() ? [previous] : [])].map((one) => one.trim());
  const lost = secrets.findIndex((one) => losesSecret(recipe, one));
  if (lost < 0) return secrets;
  const where = typeof secret === "string" ? "" : ` in ${secret.env}${lost === 0 ? "" : "_PREVIOUS"}`;
  const problem = recipe.key.decode === "utf8" ? "is empty, or only a prefix" : `is not ${recipe.key.decode}`;
  throw new SetupError(`The secret of the scheme ${name}${where} ${problem}, so its key could be guessed.`);
}

export function openSignatures(scheme: SignatureScheme, setup: CheckSetup, env: Environment): Check {
  const { name, roles, leeway } = scheme;
  const secrets = readSecrets(scheme, setup, env);
  const keep = expires(scheme) ? KEEP_MS : Infinity;
  // Also where the recipe reads that part: it may sign only a piece of it.
  const canBeRedirected = listEnvelopeReads(scheme.tenant).length > 0;
  return async (_, { message, request }, { bindMessage }): Promise<Identity | Rejection | undefined> => {
    if (message === undefined) return undefined;
    const signed = await verify(scheme, secrets, message).catch((error: unknown) => {
      // What is wrong with a body is told only to those who could sign it.
      const unread =
        error instanceof Refusal && ["malformed_request", "unsupported_media_type"].includes(error.code);
      if (unread) return { reason: "the recipe needs the body parsed, and it cannot be" };
      throw error;
    });
    if (signed === undefined || !("text" in signed)) return signed;
    // Or a copy could be sent as a form, in which a user's text such as "&type=paid&" would be a field.
    if (message.isForm && NO_FORM.test((await message.read()).toString("utf8", 0, 256)))
      return { told: "The Content-Type says that the body is a form, and it is none." };
    const now = Date.now();
    if (Math.abs(now - (signed.sentAt ?? now)) > leeway) {
      const late = `more than ${formatDuration(leeway)} from the present`;
      return { told: `This was signed at a time ${late}.`, reason: `"sentAt" is ${late}` };
    }
    const tenant =
      typeof scheme.tenant === "string" ? scheme.tenant : toName(await find(scheme.tenant, message));
    if (!isCallerName(tenant))
      return { told: "This message names no tenant.", reason: '"tenant" gives none' };
    const id = toName(await find(scheme.id, message));
    const receipt = {
      scheme: name,
      id:
        id === undefined
          ? digest(`${request.method} ${request.url}\n`, await message.read())
          : digest("id\n", id),
      text: digest("text\n", signed.text),
      keepUntil: Math.min(now + keep, Number.MAX_SAFE_INTEGER),
    };
    if (canBeRedirected && !(await bindMessage(receipt, tenant)))
      return { told: "This message was sent to another tenant.", reason: "it is a copy of another tenant's" };
    return { caller: { id: name, tenant, roles, claims: {} }, receipt };
  };
}
