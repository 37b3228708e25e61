import type { IncomingMessage, ServerResponse } from "node:http";
import { finished, PassThrough, type Readable } from "node:stream";
import { malformed } from "./message.js";

const EMPTY = Buffer.alloc(0);
const TAKEN = "The body was taken as a stream, which is not remembered.";

function endedEarly(): Error {
  return malformed("The body ended early.");
}

const streamed = new WeakSet<IncomingMessage>();

/** Whether its body is taken as a stream, whose reader sees to how long that may take. */
export function isStreamed(request: IncomingMessage): boolean {
  return streamed.has(request);
}

/** A request's body. It takes from the socket only what is asked for, and remembers what `read` took. */
export class IncomingBody {
  readonly #source: IncomingMessage;
  readonly #response: ServerResponse;
  readonly #chunks: Buffer[] = [];
  #size = 0;
  /** Set once it has been read to its end. */
  #whole: Buffer | undefined;
  /** The latest read. The next waits for it. */
  #reading: Promise<Buffer | undefined> | undefined;

  constructor(source: IncomingMessage, response: ServerResponse) {
    this.#source = source;
    this.#response = response;
  }

  read(limit: number): Promise<Buffer | undefined> {
    if (isStreamed(this.#source) && this.#whole === undefined) return Promise.reject(new Error(TAKEN));
    return (this.#reading = this.#reading?.then(() => this.#readUpTo(limit)) ?? this.#readUpTo(limit));
  }

  stream(): Readable {
    if (isStreamed(this.#source) && this.#whole === undefined) throw new Error(TAKEN);
    streamed.add(this.#source);
    // Not the request itself, which would take the reply's socket with it if a reader destroyed it.
    const stream = new PassThrough();
    // With an error, which only a reader need hear: what it has so far is not the whole.
    const cutOff = (): void => void stream.on("error", () => undefined).destroy(endedEarly());
    finished(this.#response, cutOff);
    Promise.resolve(this.#reading).then(() => this.#pour(stream, cutOff), cutOff);
    return stream;
  }

  #pour(stream: PassThrough, cutOff: () => void): void {
    if (this.#whole !== undefined) return void stream.end(this.#whole);
    const source = this.#source;
    for (const chunk of this.#chunks.splice(0)) stream.write(chunk);
    finished(source, (failure) => failure && cutOff());
    source.pipe(stream);
    // What its reader leaves is dropped, so that the client gets to hear the reply.
    finished(stream, () => source.unpipe(stream).resume());
  }

  #readUpTo(limit: number): Promise<Buffer | undefined> {
    const source = this.#source;
    const length = Number(source.headers["content-length"] ?? 0);
    if (length > limit || this.#size > limit) return Promise.resolve(undefined);
    if (length === 0 && source.headers["transfer-encoding"] === undefined) this.#whole = EMPTY;
    if (this.#whole !== undefined) return Promise.resolve(this.#whole);
    if (source.destroyed) return Promise.reject(endedEarly());
    const chunks = this.#chunks;
    return new Promise((resolve, reject) => {
      const end = (): void => {
        this.#whole = chunks.length === 1 ? chunks.pop() : Buffer.concat(chunks.splice(0));
        resolve(this.#whole);
      };
      const take = (chunk: Buffer): void => {
        if (this.#size + chunk.length <= limit) {
          this.#size += chunk.length;
          return void chunks.push(chunk);
        }
        // Put back, for a read with a higher limit or a stream.
        source.off("data", take).off("end", end).pause().unshift(chunk);
        // The rest is read and dropped after the reply, so that the client gets to hear the refusal.
        finished(this.#response, () => source.resume());
        resolve(undefined);
      };
      const cutOff = (): void => reject(endedEarly());
      source.on("data", take).on("end", end).on("error", cutOff).resume();
    });
  }
}
