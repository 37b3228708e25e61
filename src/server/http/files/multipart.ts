// Splits multipart/form-data into its parts. It reads only when asked, so it holds one chunk and waits for nothing else.
import { parse } from "content-disposition";
import { malformed } from "../message.js";

const LONGEST_HEAD = 16 * 1024;
const [CR, BLANK_LINE] = [0x0d, Buffer.from("\r\n\r\n")];

export interface FormPart {
  readonly name: string;
  readonly filename: string | undefined;
  /** Without parameters. */
  readonly type: string;
  /** To be read to its end before the next part is asked for. */
  readonly chunks: AsyncGenerator<Buffer>;
}

function invalid(): Error {
  return malformed("The body is not valid multipart/form-data.");
}

/** Where an end of `bytes` begins that the next chunk could make into `mark`. */
function findCut(bytes: Buffer, mark: Buffer): number {
  let at = bytes.indexOf(CR, Math.max(0, bytes.length - mark.length + 1));
  while (at >= 0 && mark.compare(bytes, at, bytes.length, 0, bytes.length - at) !== 0)
    at = bytes.indexOf(CR, at + 1);
  return at < 0 ? bytes.length : at;
}

class Source {
  readonly #chunks: AsyncIterator<Buffer>;
  /** A body's first boundary lacks the line break that is part of the others. */
  #held: Buffer = Buffer.from("\r\n");

  constructor(chunks: AsyncIterable<Buffer>) {
    this.#chunks = chunks[Symbol.asyncIterator]();
  }

  /** Passes over `mark` too, which starts with a line break. */
  async *upTo(mark: Buffer): AsyncGenerator<Buffer> {
    for (;;) {
      const held = this.#held;
      const found = held.indexOf(mark);
      const end = found < 0 ? findCut(held, mark) : found;
      this.#held = held.subarray(found < 0 ? end : end + mark.length);
      if (end > 0) yield held.subarray(0, end);
      if (found >= 0) return;
      if (!(await this.#readMore())) throw invalid();
    }
  }

  async *rest(): AsyncGenerator<Buffer> {
    do {
      yield this.#held;
      this.#held = Buffer.alloc(0);
    } while (await this.#readMore());
  }

  async startsWith(text: string): Promise<boolean> {
    while (this.#held.length < text.length) if (!(await this.#readMore())) throw invalid();
    return this.#held.toString("latin1", 0, text.length) === text;
  }

  async #readMore(): Promise<boolean> {
    const next = await this.#chunks.next();
    if (next.done === true) return false;
    this.#held = this.#held.length === 0 ? next.value : Buffer.concat([this.#held, next.value]);
    return true;
  }
}

async function readHead(source: Source): Promise<Buffer> {
  const pieces: Buffer[] = [];
  let size = 0;
  for await (const piece of source.upTo(BLANK_LINE)) {
    if ((size += piece.length) > LONGEST_HEAD) throw invalid();
    pieces.push(piece);
  }
  return Buffer.concat(pieces);
}

/** `head` starts with what is left of the boundary's line. */
function parseHead(head: string): Omit<FormPart, "chunks"> {
  const [padding = "", ...lines] = head.split(/\r\n(?![ \t])/);
  const valueOf = (header: string): string | undefined =>
    lines
      .find((line) => line.toLowerCase().startsWith(header))
      ?.slice(header.length)
      .replaceAll("\r\n", "");
  // Browsers write a quote in a name as %22, and leave a backslash as it is. Some libraries write \".
  const disposition = (valueOf("content-disposition:") ?? "").replace(/\\"(?![ \t]*(;|$))/g, "%22");
  const { type, parameters } = parse(disposition, { multipart: true });
  const { name, filename } = parameters;
  if (padding.trim() !== "" || type !== "form-data" || name === undefined) throw invalid();
  return { name, filename, type: parse(valueOf("content-type:") ?? "text/plain").type };
}

/** `count` hears the size of all that is no part's content, and may throw. */
export async function* splitParts(
  contentType: string,
  chunks: AsyncIterable<Buffer>,
  count: (bytes: number) => void,
): AsyncGenerator<FormPart> {
  const { boundary = "" } = parse(contentType).parameters;
  // The standard allows 70 characters. A much longer one would make the search slow.
  if (boundary === "" || boundary.length > 250) throw invalid();
  const [source, mark] = [new Source(chunks), Buffer.from(`\r\n--${boundary}`, "latin1")];
  for await (const preamble of source.upTo(mark)) count(preamble.length);
  while (!(await source.startsWith("--"))) {
    const head = await readHead(source);
    count(head.length);
    yield { ...parseHead(head.toString()), chunks: source.upTo(mark) };
  }
  for await (const epilogue of source.rest()) count(epilogue.length);
}
