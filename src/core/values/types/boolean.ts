import type { TypeOf } from "../../model/value.js";
import { bothWays, EQUALITY, type FieldType } from "./entry.js";

const TRUTHS: ReadonlyMap<string, boolean> = new Map([
  ["true", true],
  ["1", true],
  ["false", false],
  ["0", false],
]);

export const boolean: FieldType<TypeOf<"boolean">, boolean> = {
  keys: {},
  compile: () => ({ kind: "boolean" }),

  expected: () => "true or false",
  read: (_, sent) => (typeof sent === "boolean" ? sent : undefined),
  fromText: (text) => (text === "true" || text === "false" ? text === "true" : text),
  coerce: (sent) => (typeof sent === "string" ? (TRUTHS.get(sent.toLowerCase()) ?? sent) : sent),
  empty: "mistake",
  schema: () => ({ type: "boolean" }),

  column: () => ({
    type: "integer",
    encode: (value) => (value === true ? 1 : 0),
    decode: (cell) => cell === 1,
    findProblem: (cell) => (cell === 0 || cell === 1 ? undefined : "0 or 1"),
  }),
  operators: EQUALITY,
  discrete: true,
  cel: {
    name: "bool",
    result: { kind: "boolean" },
    from: (_, result) => (typeof result === "boolean" ? result : undefined),
  },

  control: "switch",
  samples: () => [false, true],
  example: () => true,

  casts: bothWays(["boolean", "=value == 'true'"], ["string", "=string(value)"]),
};
