// Node accepts one connection in each turn of the event loop, so while they arrive, turns must be short.

const BURST_MS = 20;

// There is one event loop, however many services it runs.
let arrivedAt = -Infinity;

export function noteConnection(): void {
  arrivedAt = performance.now();
}

/** Whether more connections may be waiting, at a time of `performance.now()`. */
export function areArriving(now: number): boolean {
  return now - arrivedAt < BURST_MS;
}
