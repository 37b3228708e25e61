/**
 * When a job is tried again after a failure at `failedAt`. `gaps` are the waits between its attempts, and
 * `failures` counts those before this one. Once the gaps are used up there is no such time, and the job is
 * parked: kept for an operator to see and start again.
 */
export function findRetryTime(
  gaps: readonly number[],
  failures: number,
  failedAt: number,
  leastGap = 0,
): number | undefined {
  const gap = gaps[failures];
  return gap === undefined ? undefined : failedAt + Math.max(gap, leastGap);
}
