// What a kind of durable job tells the scheduler.
import type { Commit } from "../engine/engine.js";
import type { Lane } from "../../store/outbox.js";

/**
 * A job that only changes the database is taken in its own commit, so it needs no lease. One that reaches outside
 * is a delivery, and gets its lease from the outbox. `findRetryTime` says when either is tried again, or parked.
 */
export interface JobKind<L extends Lane = Lane> {
  /** What a fault says that it happened during. */
  readonly name: string;
  /** Milliseconds between two looks for due jobs. */
  readonly pause: number;
  /** How many of its lanes have their turn at once. The last quarter is kept for tenants that have few running. */
  readonly width: number;
  /** The lanes in which a commit has made something due, which need no look to be found. */
  lanesOf?(commit: Commit): readonly L[];
  /** No look is made while a lane runs, as it would find the same jobs, and one is made when the last has ended. */
  readonly inRounds?: boolean;
  /** The lanes in which something is due by `now`. It is asked of all tenants, then of each whose clock is ahead. */
  findDue(now: number, tenant?: string): AsyncIterable<L>;
  /** Gives what is left of the lane, which goes to the back of the queue. */
  run(lane: L, turn: Turn): Promise<L | undefined>;
  /** Called at a stop. It settles when the work that turns have left running has ended. */
  finish?(): Promise<unknown>;
}

/** What a lane hears while it runs. One whose turns are short can ignore it. */
export class Turn {
  /** Set whenever a look finds the lane due. */
  due = true;
  /** Take nothing more. */
  stopping = false;
  /** Wait for nothing more. */
  cut = false;
  #resume: (() => void) | undefined;

  tell(news: "due" | "stopping" | "cut"): void {
    this[news] = true;
    this.wake();
  }

  wake(): void {
    this.#resume?.();
  }

  /** Settles at the next `wake`. */
  rest(): Promise<void> {
    return new Promise((resolve) => (this.#resume = resolve));
  }
}
