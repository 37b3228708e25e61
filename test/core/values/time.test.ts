import fc from "fast-check";
import { expect, test } from "vitest";
import { formatTime } from "../../../src/core/values/time.js";

test("times are written as Date writes them, from the year 0 to 9999", () => {
  const [min, max] = [Date.parse("0000-01-01T00:00:00Z"), Date.parse("9999-12-31T23:59:59.999Z")];
  const edges = [min, max, max + 1, -1, 0, 86_399_999, 86_400_000, Date.parse("2028-02-29T12:00:00Z")];
  fc.assert(
    fc.property(fc.integer({ min, max }), (time) => {
      expect(formatTime(time, "rfc3339")).toBe(new Date(time).toISOString());
    }),
    { seed: 1, numRuns: 5000, examples: edges.map((time): [number] => [time]) },
  );
});
