/** Text that no database we run on would store as it is. */
export function isUnstorable(text: string): boolean {
  return text.includes("\0") || !text.isWellFormed();
}

/** For a message that must be stored, whatever it quotes. */
export function toStorable(text: string): string {
  return text.replaceAll("\0", "\uFFFD").toWellFormed();
}

export function countCodePoints(text: string): number {
  let count = text.length;
  for (let index = 0; index < text.length; index++) {
    if ((text.charCodeAt(index) & 0xfc00) === 0xd800) count--;
  }
  return count;
}

/** Shortens a user's text for a message. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80).toWellFormed()}…` : text);
}

const UTF_8 = new TextDecoder("utf-8", { fatal: true });

function guessEncoding(bytes: Uint8Array): string | undefined {
  const [first, second] = bytes;
  if (first === 0xff && second === 0xfe) return "utf-16le";
  if (first === 0xfe && second === 0xff) return "utf-16be";
  // Without a mark, UTF-16 shows in the empty half of its first character.
  if (bytes.length < 2 || (first === 0) === (second === 0)) return undefined;
  return first === 0 ? "utf-16be" : "utf-16le";
}

/** Decodes UTF-8 or UTF-16, with or without a byte-order mark. Gives nothing for any other bytes. */
export function decodeText(bytes: Uint8Array): string | undefined {
  const encoding = guessEncoding(bytes);
  try {
    return (encoding === undefined ? UTF_8 : new TextDecoder(encoding, { fatal: true })).decode(bytes);
  } catch {
    return undefined;
  }
}
