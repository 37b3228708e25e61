import { STRING, type TypeOf } from "../../model/value.js";
import { isDate } from "../time.js";
import { bothWays, ORDER, type FieldType } from "./entry.js";
import { textOperand } from "./string.js";

const DAY = 86_400_000;
const EXPECTED = "a date such as 2030-01-31";

export const date: FieldType<TypeOf<"date">, string> = {
  keys: {},
  compile: () => ({ kind: "date" }),
  base: () => STRING,

  expected: () => EXPECTED,
  read: (_, sent) => (typeof sent === "string" ? sent : undefined),
  empty: "mistake",
  check(_, text, fail) {
    if (!isDate(text)) fail("format", `must be ${EXPECTED}`);
  },
  schema: () => ({ type: "string", format: "date" }),

  column: () => ({
    type: "text",
    longest: 64,
    findProblem: (cell) => (/^\d{4}-\d\d-\d\d$/.test(String(cell)) ? undefined : "a date"),
  }),
  operators: ORDER,
  linear: true,
  discrete: true,
  cel: {
    name: "string",
    from: (_, result) => (typeof result === "string" ? result : undefined),
    takes: ["string"],
    operand: textOperand,
  },

  control: "date",
  samples: () => ["2029-12-01", "2030-01-31"],
  example: (_, __, { later }) => new Date(later(DAY)).toISOString().slice(0, 10),

  within: () => "string",
  casts: bothWays(["date", "=date(value)"], ["timestamp", "=timestamp(value)"]),
};
