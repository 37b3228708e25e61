import { Readable } from "node:stream";

export interface OutputEvents {
  /** The reader has taken all that was sent. */
  drained(): void;
  heartbeat(): void;
}

/** Text leaves in slices, so that a slow reader of a large event is seen to make progress. */
const SLICE = 16_384;
const HEARTBEAT = Buffer.from(":\n\n");
const LONGEST_TIMER = 2 ** 31 - 1;

/** The body of one event stream. It holds what its reader has yet to take, and drops one who takes nothing. */
export class StreamOutput extends Readable {
  readonly #stall: number;
  readonly #events: OutputEvents;
  readonly #heartbeat: NodeJS.Timeout;
  #stalling: NodeJS.Timeout | undefined;
  #unsent: Buffer | undefined;
  /** Set while the reader takes nothing. */
  #fullSince: number | undefined;
  #finished = false;

  constructor({ heartbeat, stall }: { heartbeat: number; stall: number }, events: OutputEvents) {
    super({ highWaterMark: SLICE });
    this.#stall = stall;
    this.#events = events;
    this.#heartbeat = setInterval(() => this.#beat(), Math.min(heartbeat, LONGEST_TIMER));
  }

  get isOpen(): boolean {
    return !this.destroyed && !this.#finished;
  }

  get wantsMore(): boolean {
    return this.isOpen && this.#fullSince === undefined && this.#unsent === undefined;
  }

  /** For how many milliseconds the reader has taken nothing, though it could have. */
  get stuckFor(): number {
    return this.#fullSince === undefined ? 0 : performance.now() - this.#fullSince;
  }

  /** Only after what was sent before has drained. */
  send(bytes: Buffer): void {
    if (!this.isOpen) return;
    this.#heartbeat.refresh();
    this.#unsent = bytes;
    this.#pour();
  }

  /** Ends the reply in good order, unless the reader has stopped taking it. */
  finish(): void {
    if (!this.isOpen) return;
    if (!this.wantsMore) return void this.destroy();
    this.#finished = true;
    this.push(null);
    this.#waitForReader();
  }

  override _read(): void {
    if (!this.isOpen || this.#fullSince === undefined) return;
    this.#fullSince = undefined;
    clearTimeout(this.#stalling);
    this.#pour();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearInterval(this.#heartbeat);
    clearTimeout(this.#stalling);
    this.#unsent = undefined;
    done(error);
  }

  #pour(): void {
    while (this.#unsent !== undefined && this.#fullSince === undefined) {
      const bytes = this.#unsent;
      this.#unsent = bytes.length > SLICE ? bytes.subarray(SLICE) : undefined;
      // A copy, or a slice that waits in the socket would keep the whole in memory.
      this.#push(Buffer.from(bytes.subarray(0, SLICE)));
    }
    if (this.wantsMore) this.#events.drained();
  }

  #push(bytes: Buffer): void {
    if (!this.push(bytes)) this.#waitForReader();
  }

  #waitForReader(): void {
    if (this.destroyed) return;
    this.#fullSince = performance.now();
    this.#stalling = setTimeout(() => this.destroy(), Math.min(this.#stall, LONGEST_TIMER));
  }

  #beat(): void {
    if (this.wantsMore) this.#push(HEARTBEAT);
    this.#events.heartbeat();
  }
}
