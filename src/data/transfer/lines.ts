import { isUtf8 } from "node:buffer";
import { isObject, type JsonObject } from "../../core/model/json.js";
import { messageOf } from "../../core/model/errors.js";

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

function parseLine(bytes: Buffer, number: number, ended: boolean): Line[] {
  const hint = ended ? "" : " The file stops in the middle of this line, so it was cut short.";
  if (!isUtf8(bytes)) {
    const other =
      number === 1 ? " If the file is compressed or in another encoding, convert it first." : hint;
    throw new BadLine(number, `it is not UTF-8 text.${other}`);
  }
  // This takes a byte-order mark and a carriage return too.
  const text = bytes.toString().trim();
  if (text === "") return [];
  let content: unknown;
  try {
    content = JSON.parse(text);
  } catch (error) {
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

/** Reads JSON Lines, skipping blank ones. */
export async function* readLines(input: AsyncIterable<Buffer>): AsyncGenerator<Line> {
  let number = 1;
  let begun: Buffer[] = [];
  let size = 0;
  for await (const chunk of input) {
    let start = 0;
    for (let end; (end = chunk.indexOf(NEWLINE, start)) >= 0; start = end + 1) {
      const piece = chunk.subarray(start, end);
      for (const line of parseLine(size === 0 ? piece : Buffer.concat([...begun, piece]), number++, true))
        yield line;
      [begun, size] = [[], 0];
    }
    begun.push(chunk.subarray(start));
    if ((size += chunk.length - start) > LONGEST_LINE)
      throw new BadLine(number, "it is too long to be a row.");
  }
  yield* parseLine(Buffer.concat(begun), number, false);
}
