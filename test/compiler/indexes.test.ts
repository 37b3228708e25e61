import { expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";

const specWith = (indexes) => `ninefold: 1
resources:
  item:
    fields:
      a: { type: string }
      b: { type: integer }
      pin: { type: string, writeOnly: true }
      tags: { type: array, items: { type: string } }
      twice: { type: integer, computed: "=self.?b.orValue(0) * 2" }
    indexes: ${indexes}
states:
  item:
    status: { values: [open], initial: open }
`;

const FIELDS = ["a", "b", "id", "status", "created_at"];
const PAIRS = FIELDS.flatMap((one) => FIELDS.filter((other) => other !== one).map((other) => [one, other]));

test("an index takes stored fields, states and the implied times", () => {
  expect(mistakesOf(specWith("[[status, a, b, created_at], [updated_at]]"))).toEqual([]);
});

test.each([
  ["[a]", /^10:15 .*list/],
  ["[[]]", /^10:15 .*must not be empty/],
  ["[[a, nope]]", /^10:19 .*"nope"/],
  ["[[a, -b]]", /^10:19 .*Write "b"/],
  ["[[a, a]]", /^10:19 "a" is in this index already/],
  ["[[a, b], [a, b]]", /^10:23 This index is declared already/],
  ["[[pin]]", /^10:16 "pin" is secret/],
  ["[[tags]]", /^10:16 "tags" is stored as JSON.*"filter: true"/],
  ["[[twice]]", /^10:16 "twice" is not stored/],
  ["[[a, b, status, id, created_at]]", /^10:15 .*at most 4 fields/],
  [JSON.stringify(PAIRS.slice(0, 17)), /^10:\d+ .*at most 16 indexes/],
])("indexes: %s is refused", (indexes, mistake) => {
  expect(mistakesOf(specWith(indexes))).toEqual([expect.stringMatching(mistake)]);
});
