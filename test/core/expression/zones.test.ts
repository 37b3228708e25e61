import fc from "fast-check";
import { expect, inject, test } from "vitest";
import { evaluateAll, evaluator } from "./support.js";

test("the host keeps daylight saving in the run that is meant to", () => {
  const [winter, summer] = [0, 6].map((month) => new Date(2030, month).getTimezoneOffset());
  expect(winter !== summer).toBe(inject("daylightSaving" as never) === true);
});

test("a clock is read in the zone that is named, whatever the host's", async () => {
  const cases = {
    "timestamp('2030-03-10T01:30:00Z').getHours('Europe/Berlin')": 2,
    "timestamp('2030-03-10T01:30:00Z').getHours('+05:30')": 7,
    "timestamp('2030-03-10T01:30:00Z').getDate('-08:00')": 9,
    "timestamp('2030-03-10T01:30:00Z').getMinutes('-00:45')": 45,
    "timestamp('2030-03-10T01:30:00Z').getHours('02:00')": 3,
    "timestamp('2030-07-01T00:30:00Z').getDayOfYear()": 181,
    "timestamp('2030-07-01T00:30:00Z').getDayOfYear('UTC')": 181,
    "timestamp('0050-03-01').getFullYear('UTC')": 50,
    "timestamp('0050-03-01').getDayOfYear()": 59,
    "timestamp('1850-01-01').getSeconds('Europe/Berlin')": 28,
  };
  expect(await evaluateAll(Object.keys(cases))).toEqual(cases);
});

test("every part of a time agrees with the calendar, around changes of the clocks", async () => {
  const parts = "FullYear Month Date DayOfMonth DayOfYear DayOfWeek Hours Minutes Seconds Milliseconds";
  const read = (zone) =>
    `[${parts
      .split(" ")
      .map((part) => `self.at.get${part}(${zone})`)
      .join()}]`;
  const { evaluate } = await evaluator(
    [read("self.zone"), read("")],
    "at: { type: timestamp, required: true }, zone: { type: string, required: true }",
  );
  function expected(time: number, timeZone: string) {
    const shown = new Date(time).toLocaleString("sv-SE", { timeZone });
    const [year, month, day, ...clock] = shown.split(/\D/).map(Number);
    const date = Date.UTC(year, month - 1, day);
    const dayOfYear = (date - Date.UTC(year, 0, 1)) / 86_400_000;
    return [year, month - 1, day, day - 1, dayOfYear, new Date(date).getUTCDay(), ...clock, time % 1000];
  }
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom("2030-03-10", "2030-03-31", "2030-10-06", "2030-11-03", "2029-01-01", "2028-02-29"),
      fc.noBias(fc.integer({ min: -43_200_000, max: 43_200_000 })),
      fc.constantFrom("UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"),
      async (day, offset, zone) => {
        const time = Date.parse(day) + offset;
        const sent = { at: new Date(time).toISOString(), zone };
        expect(await evaluate(0, sent)).toEqual(expected(time, zone));
        expect(await evaluate(1, sent)).toEqual(expected(time, "UTC"));
      },
    ),
    { seed: 1, numRuns: 100 },
  );
});
