import { createCipheriv, createDecipheriv, hkdfSync, randomBytes } from "node:crypto";
import { SetupError } from "../core/model/errors.js";
import type { Field } from "../core/model/value.js";

export const KEY_VARIABLE = "NINEFOLD_ENCRYPTION_KEY";

const SHORTEST_KEY = 32;
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

const MARK = "$nf$";
/** Stands before clear text that would otherwise look marked. */
const ESCAPE = `${MARK}0$`;
/** Version 1: the key's id, then nonce, AES-256-GCM text and tag. */
const SEALED = /^\$nf\$1\$([\da-f]{12})\$([\w-]{38,})$/;

function derive(secret: string, purpose: string, bytes: number): Buffer {
  return Buffer.from(hkdfSync("sha256", secret, "ninefold vault", purpose, bytes));
}

/** Whether a field is stored sealed. A unique one cannot be, because the database must compare it. */
export function isSealed({ type, role, writeOnly, shownOnce, unique, filter, sort }: Field): boolean {
  const compared = role !== "data" || unique === true || filter === true || sort === true;
  return type.kind === "string" && (writeOnly === true || shownOnce === true) && !compared;
}

/**
 * Encrypts the secrets that the service must be able to read again. The first key seals, and all of them
 * open. Without a key, text is stored as it is.
 */
export class Vault {
  /** Names the key that seals. An id tells nothing of its key. */
  readonly keyId: string | undefined;
  /** What everything that this vault seals starts with. */
  readonly prefix: string;
  readonly #keys = new Map<string, Buffer>();

  constructor(secrets: readonly string[] = []) {
    for (const [index, secret] of secrets.entries()) {
      if (secret.length < SHORTEST_KEY) {
        throw new SetupError(
          `Key ${index + 1} of ${KEY_VARIABLE} has ${secret.length} characters, and needs at least ${SHORTEST_KEY}. Make one with: openssl rand -base64 32`,
        );
      }
      this.#keys.set(derive(secret, "id", 6).toString("hex"), derive(secret, "seal", 32));
    }
    [this.keyId] = this.#keys.keys();
    this.prefix = this.keyId === undefined ? "" : `${MARK}1$${this.keyId}$`;
  }

  holds(keyId: string): boolean {
    return this.#keys.has(keyId);
  }

  /** Gives a different text each time, so sealed values cannot be compared. */
  seal(text: string): string {
    const key = this.#keys.get(this.keyId ?? "");
    if (key === undefined) return text.startsWith(MARK) ? ESCAPE + text : text;
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv("aes-256-gcm", key, nonce);
    const sealed = Buffer.concat([nonce, cipher.update(text, "utf8"), cipher.final(), cipher.getAuthTag()]);
    return this.prefix + sealed.toString("base64url");
  }

  /** Text that was stored before a key was set comes back as it is. */
  open(stored: string): string {
    if (!stored.startsWith(MARK)) return stored;
    if (stored.startsWith(ESCAPE)) return stored.slice(ESCAPE.length);
    const [, keyId, data] = SEALED.exec(stored) ?? [];
    if (keyId === undefined || data === undefined) return stored;
    const key = this.#keys.get(keyId);
    if (key === undefined)
      throw new SetupError(
        `A stored secret is sealed under key ${keyId}, which ${KEY_VARIABLE} does not hold.`,
      );
    const bytes = Buffer.from(data, "base64url");
    try {
      const cipher = createDecipheriv("aes-256-gcm", key, bytes.subarray(0, NONCE_BYTES));
      cipher.setAuthTag(bytes.subarray(-TAG_BYTES));
      return Buffer.concat([
        cipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)),
        cipher.final(),
      ]).toString();
    } catch (error) {
      throw new SetupError(`A stored secret that was sealed under key ${keyId} is damaged.`, {
        cause: error,
      });
    }
  }
}
