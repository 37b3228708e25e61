import type { TextDecoder } from "node:util";
import { isObject, type JsonObject } from "../../core/model/json.js";
import { messageOf } from "../../core/model/errors.js";
import { createFileDecoder, ZERO_BYTE } from "../../core/values/file-text.js";

const NEWLINE = 10;
const LONGEST_LINE = 256 * 1024 * 1024;

/** What is wrong with one line of an export. The message reads on from the line's number. */
export class BadLine extends Error {
  override readonly name = "BadLine";
  readonly line: number;

  constructor(line: number, message: string) {
    super(message);
    this.line = line;
  }
}

export interface Line {
  /** From 1. */
  readonly number: number;
  /** Without the white space around it. */
  readonly text: string;
  readonly content: JsonObject;
}

const CUT_SHORT = " The file stops in the middle of this line, so it was cut short.";

function parseLine(written: string, number: number, hint = ""): Line[] {
  const text = written.trim();
  if (text === "") return [];
  let content: unknown;
  try {
    content = JSON.parse(text);
  } catch (error) {
    if (text.includes("\0")) throw new BadLine(number, `it has a zero byte. ${ZERO_BYTE}`);
    // The parser's own message may quote the line, which may hold a secret.
    const position = /position (\d+)/.exec(messageOf(error))?.[1];
    throw new BadLine(
      number,
      `it is not JSON${position === undefined ? "" : ` (column ${Number(position) + 1})`}.${hint}`,
    );
  }
  if (!isObject(content)) throw new BadLine(number, "it is not a JSON object.");
  return [{ number, text, content }];
}

/** Reads JSON Lines, skipping blank ones. `node:readline` has no bound on a line, and hides bytes that are not text. */
export async function* readLines(input: AsyncIterable<Buffer>): AsyncGenerator<Line> {
  let number = 1;
  let begun = "";
  let decoder: TextDecoder | undefined;
  const decode = (bytes?: Buffer): string => {
    try {
      return decoder?.decode(bytes, { stream: bytes !== undefined }) ?? "";
    } catch {
      const convert = " If the file is compressed or in another encoding, convert it first.";
      throw new BadLine(number, `it is not UTF-8 text.${bytes === undefined ? CUT_SHORT : convert}`);
    }
  };
  for await (const chunk of input) {
    decoder ??= createFileDecoder(chunk);
    // A line at a time, so that a fault has a number.
    for (let start = 0, end; start < chunk.length; start = end) {
      end = chunk.indexOf(NEWLINE, start) + 1 || chunk.length;
      const [more, ...next] = decode(chunk.subarray(start, end)).split("\n");
      begun += more;
      for (const text of next) {
        for (const line of parseLine(begun, number++)) yield line;
        begun = text;
      }
    }
    if (begun.length > LONGEST_LINE) throw new BadLine(number, "it is too long to be a row.");
  }
  yield* parseLine(begun + decode(), number, CUT_SHORT);
}
