import { writeSync } from "node:fs";

const MOST_WAITING = 4 * 1024 * 1024;
const FLUSH_MS = 20;

/**
 * Writes lines to a file descriptor, many at a time. A log that is full, closed or not read never stops
 * the service: lines wait up to a bound, and those past it are dropped and counted.
 */
export class LogSink {
  readonly #descriptor: number;
  readonly #reportDropped: (lines: number) => void;
  #lines = "";
  /** What the descriptor has not taken yet. It may begin in the middle of a line. */
  #unsent: Buffer = Buffer.alloc(0);
  #dropped = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `reportDropped` is called once the log takes lines again. */
  constructor(descriptor: number, reportDropped: (lines: number) => void) {
    this.#descriptor = descriptor;
    this.#reportDropped = reportDropped;
  }

  write(line: string): void {
    if (this.#lines.length > MOST_WAITING) this.#dropped++;
    else this.#lines += line;
    this.#flushSoon();
  }

  flush(): void {
    try {
      this.#send();
      this.#unsent = Buffer.from(this.#lines);
      this.#lines = "";
      this.#send();
    } catch {
      return this.#flushSoon();
    }
    const dropped = this.#dropped;
    this.#dropped = 0;
    if (dropped > 0) this.#reportDropped(dropped);
  }

  #send(): void {
    while (this.#unsent.length > 0)
      this.#unsent = this.#unsent.subarray(writeSync(this.#descriptor, this.#unsent));
  }

  #flushSoon(): void {
    if (this.#timer !== undefined) return;
    this.#timer = setTimeout(() => {
      this.#timer = undefined;
      this.flush();
    }, FLUSH_MS).unref();
  }
}
