// How connections and requests arrive in the turns of the event loop.
import { setImmediate as nextTurn } from "node:timers/promises";

const BURST_MS = 20;

// There is one event loop, however many services it runs.
let arrivedAt = -Infinity;
let gathering: Promise<void> | undefined;
let ending: Promise<void> | undefined;

export function noteConnection(): void {
  arrivedAt = performance.now();
}

/**
 * Whether more connections may be waiting, at a time of `performance.now()`. Node accepts one in each turn, so while
 * they arrive, turns must be short.
 */
export function areArriving(now: number): boolean {
  return now - arrivedAt < BURST_MS;
}

/**
 * Settles once this turn's requests are in. If they start together, each step runs for all of them in a row, while its
 * code is in the processor's cache.
 */
export function gather(): Promise<void> {
  if (gathering !== undefined) return gathering;
  gathering = nextTurn().then(() => (gathering = undefined));
  void planEnd();
  return gathering;
}

/** Settles at the end of this turn, after the gathered requests have started, so that gathering costs them no turn. */
export function endOfTurn(): Promise<void> {
  return ending ?? planEnd();
}

function planEnd(): Promise<void> {
  const end: Promise<void> = nextTurn().then(() => {
    if (ending === end) ending = undefined;
  });
  return (ending = end);
}
