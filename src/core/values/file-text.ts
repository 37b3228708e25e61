// Where a file's bytes become text, by the Encoding Standard: UTF-8, unless a byte-order mark says UTF-16.
import { TextDecoder } from "node:util";
import { getBOMEncoding, legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { SetupError } from "../model/errors.js";

export const ZERO_BYTE = "It may be UTF-16 without a byte-order mark, or not text at all.";

/** For the file that starts with these bytes. It drops the mark, and throws at what is not text. */
export function createFileDecoder(start: Uint8Array): TextDecoder {
  return new TextDecoder(getBOMEncoding(start) ?? "utf-8", { fatal: true });
}

function refuseAt(file: string, text: string, at: number, isUtf16 = false): SetupError {
  const lines = text.slice(0, at).split(/\r\n?|\n/);
  const place = `${file}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}`;
  const cause =
    text[at] === "\0"
      ? `The file has a zero byte here. ${ZERO_BYTE}`
      : isUtf16
        ? "The file starts as UTF-16, and this character is not. It may have been cut short, or added to in another encoding."
        : "This character is not UTF-8. The file may be in an older encoding such as Latin-1, or not text at all.";
  return new SetupError(`${place}: error: ${cause} Save it as UTF-8.`);
}

/** The text of a whole file. Throws, with the line and column, if it is not text. */
export function decodeFile(bytes: Uint8Array, file: string): string {
  const decoder = createFileDecoder(bytes);
  let text: string;
  try {
    text = decoder.decode(bytes);
  } catch {
    // The error has no place. A lenient decoder marks it with U+FFFD.
    const marked = legacyHookDecode(bytes);
    throw refuseAt(file, marked, marked.search(/[\0\uFFFD]/), decoder.encoding !== "utf-8");
  }
  if (text.includes("\0")) throw refuseAt(file, text, text.indexOf("\0"));
  return text;
}
