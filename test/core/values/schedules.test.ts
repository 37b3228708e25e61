import fc from "fast-check";
import { expect, test } from "vitest";
import { findNextCron, findOldestKeptCron } from "../../../src/core/values/cron.js";
import { findNext, indexAt, parseEvery, timeAt } from "../../../src/core/values/series.js";

const show = (time) => new Date(time).toISOString().slice(0, 16);

function listRuns(schedule, after, count) {
  return Array.from({ length: count }, () => (after = findNextCron(schedule, after)));
}

// Berlin's clocks go forward at 01:00 UTC on 31 March 2030, and back at 01:00 UTC on 27 October.
test.each([
  ["30 2 * * *", "Europe/Berlin", "2030-03-30T12:00", "2030-03-31T01:30 2030-04-01T00:30"],
  ["30 2 * * *", "Europe/Berlin", "2030-03-31T01:10", "2030-03-31T01:30 2030-04-01T00:30"],
  ["30 2,3 * * *", "Europe/Berlin", "2030-03-30T12:00", "2030-03-31T01:30 2030-04-01T00:30"],
  [
    "15,45 2 * * *",
    "Europe/Berlin",
    "2030-10-26T12:00",
    "2030-10-27T00:15 2030-10-27T00:45 2030-10-28T01:15",
  ],
  ["30 * * * *", "Europe/Berlin", "2030-10-26T23:40", "2030-10-27T00:30 2030-10-27T01:30 2030-10-27T02:30"],
  ["@hourly", "Europe/Berlin", "2030-03-30T23:40", "2030-03-31T00:00 2030-03-31T01:00 2030-03-31T02:00"],
  ["0 0 L * *", "+05:30", "2030-01-31T00:00", "2030-02-27T18:30 2030-03-30T18:30"],
  ["0 0 * * *", "America/Santiago", "2026-09-05T12:00", "2026-09-06T04:00 2026-09-07T03:00"],
  ["0 9 1 * MON", "UTC", "2030-04-28T00:00", "2030-04-29T09:00 2030-05-01T09:00"],
])("%s in %s after %s runs at %s", (cron, zone, after, times) => {
  const runs = listRuns({ kind: "cron", cron, zone }, Date.parse(`${after}Z`), times.split(" ").length);
  expect(runs.map(show).join(" ")).toBe(times);
});

test.each(["Europe/Berlin", "Australia/Lord_Howe"])(
  "a run every ten minutes takes no notice of the clocks of %s",
  (zone) => {
    for (const day of ["2030-03-30", "2030-04-06", "2030-10-05", "2030-10-26"]) {
      const start = Date.parse(`${day}T12:00Z`);
      const runs = listRuns({ kind: "cron", cron: "*/10 * * * *", zone }, start, 100);
      expect(runs).toEqual(runs.map((_, index) => start + (index + 1) * 600_000));
    }
  },
);

test.each([
  "* * * * *",
  "0 3 * * *",
  "0 0 29 2 *",
  "0 9 L * *",
  "0 9 31 * *",
  "5 4 * * MON#2",
  "0 0 1,15 * FRI",
])("of the missed runs of %s, the last are kept", (cron) => {
  const schedule = { kind: "cron", cron, zone: "Asia/Tokyo" } as const;
  const runs = listRuns(schedule, Date.parse("2030-01-01"), 40);
  expect(findOldestKeptCron(schedule, runs[0], runs[39], 30)).toBe(runs[10]);
  expect(findOldestKeptCron(schedule, runs[10], runs[39], 30)).toBeUndefined();
  expect(findOldestKeptCron(schedule, runs[0], runs[39] + 60_000 - 1, 1000)).toBeUndefined();
});

test("in another zone, a schedule goes on with the same run", () => {
  const zone = fc.constantFrom(
    "UTC",
    "Europe/Berlin",
    "America/Santiago",
    "Pacific/Auckland",
    "Pacific/Honolulu",
  );
  const every = fc.constantFrom("1d", "2d", "1w", "1mo", "3mo", "1y");
  const days = fc
    .integer({ min: 0, max: 365 * 24 })
    .map((hours) => Date.parse("2030-01-01") + hours * 3_600_000);
  fc.assert(
    fc.property(
      days,
      every,
      zone,
      zone,
      fc.nat(30),
      fc.nat(100),
      (start, period, from, to, done, percent) => {
        const old = { start, every: parseEvery(period), zone: from };
        const moved = { ...old, zone: to };
        const progress = { doneUntil: timeAt(old, done), due: timeAt(old, done + 1) };
        const now = progress.doneUntil + Math.floor(((progress.due - progress.doneUntil) * percent) / 100);
        const due = findNext(moved, progress, now);
        expect([indexAt(moved, due), findNext(moved, { ...progress, due }, now)]).toEqual([done + 1, due]);
      },
    ),
    { seed: 1, numRuns: 500 },
  );
});
