import type { TypeOf } from "../../model/value.js";
import { formatTime, isDate, isNumericTime, isTime, parseTime, TIME_EXAMPLES } from "../time.js";
import { CEL_TIMESTAMP } from "./cel-form.js";
import { ORDER, type FieldType } from "./entry.js";
import { numberFromText } from "./numeric.js";

const HOUR = 3_600_000;
/** Of a JavaScript date. */
const FARTHEST = 8.64e15;
const RFC_2822 = String.raw`^(?:[A-Z][a-z]{2}, )?\d\d? [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d (?:GMT|[+-]\d{4})$`;

/** Held as Unix milliseconds. */
export const timestamp: FieldType<TypeOf<"timestamp">, number> = {
  keys: {},
  compile: () => ({ kind: "timestamp" }),
  fromYaml: (value) => (typeof value === "string" && isDate(value) ? `${value}T00:00:00Z` : value),

  expected: (_, time) => TIME_EXAMPLES[time],
  read: (_, sent, time) => parseTime(sent, time),
  parsed: true,
  // A plus sign that was not escaped arrives as a space.
  fromText: (text, time) =>
    isNumericTime(time) ? numberFromText(text) : text.replace(/ (\d\d:\d\d)$/, "+$1"),
  empty: "mistake",
  check(_, value, fail) {
    if (!isTime(value)) fail("format", "must be in the years 0000 to 9999");
  },
  held: {
    write: (_, value, time) => formatTime(value, time),
    accepts: (value) => typeof value === "number" && isTime(value),
    expected: TIME_EXAMPLES["unix-ms"],
  },
  schema(_, { time }) {
    const description = `${TIME_EXAMPLES[time].replace("a", "A")}.`;
    if (isNumericTime(time)) return { type: "integer", format: "int64", description };
    if (time !== "rfc2822") return { type: "string", format: "date-time" };
    return { type: "string", pattern: RFC_2822, description, examples: ["Thu, 31 Jan 2030 09:30:00 +0000"] };
  },

  column: () => ({
    type: "integer",
    findProblem: (cell) => (Math.abs(Number(cell)) <= FARTHEST ? undefined : "a time in Unix milliseconds"),
  }),
  operators: ORDER,
  linear: true,
  cel: {
    name: CEL_TIMESTAMP,
    result: { kind: "timestamp" },
    to: (_, value) => new Date(value),
    from: (_, result) => (result instanceof Date ? result.getTime() : undefined),
    operand: (known) =>
      known instanceof Date && !Number.isNaN(known.getTime()) ? known.getTime() : undefined,
  },

  control: "time",
  samples: () => [Date.UTC(2029, 11, 1), Date.UTC(2030, 0, 31, 12, 30, 45)],
  example: (_, __, { later, time }) => formatTime(later(HOUR), time),
};
