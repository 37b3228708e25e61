import { z } from "zod";
import { LONGEST_ID } from "../../model/resource.js";
import { idOr, INTEGER, STRING, type Id, type RefType } from "../../model/value.js";
import { EQUALITY, type FieldType } from "./entry.js";
import { integer } from "./integer.js";
import { checkStorable } from "./json.js";
import { numberFromText, numberToText } from "./numeric.js";
import { string } from "./string.js";

/** It holds the id of its target. */
export const ref: FieldType<RefType, Id, { readonly to: string }> = {
  keys: { to: { schema: z.string(), about: "The resource that a ref points to.", needed: "RESOURCE" } },
  compile: (_, { refAt }) => refAt("to"),
  loosen: (type) => type,
  base: (type) => idOr(type),

  expected: ({ to }) => `the id of a record of ${to}`,
  read: ({ id }, sent, time) =>
    id === "integer" ? integer.read(INTEGER, sent, time) : string.read(STRING, sent, time),
  fromText: (text, _, { id }) => (id === "integer" ? numberFromText(text) : text),
  coerce: (sent, { id }) => (id === "integer" ? sent : numberToText(sent)),
  check: (_, id, fail) => checkStorable(id, fail),
  schema: ({ id, to }) => ({ type: id, "x-ninefold-ref": to }),

  column: ({ id }) => (id === "integer" ? { type: "integer" } : { type: "text", longest: 4 * LONGEST_ID }),
  operators: EQUALITY,
  discrete: true,
  findable: true,

  name: ({ to }, { noun }) => `${noun(to)} id`,
  samples: () => [],
  example: ({ to }, _, { refer }) => refer(to),

  within: ({ id }) => (id === "string" ? id : undefined),
};
