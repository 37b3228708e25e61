import { expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";

const SPEC = `ninefold: 1
resources:
  box:
    fields:
      cents: { type: integer, required: true }
      size: { type: string, enum: [small, large] }
      parts: { type: array, items: { type: object, fields: { sku: { type: string } } } }
      place: { type: object, fields: { row: { type: integer, required: true } } }
    operations: { create: { input: { coupon: { type: string } } } }
events: { types: { box.made: box.create, box.gone: box.delete } }
`;

const differing = (differs) => `${SPEC}versions: { current: "2", older: { "1": { differs: [${differs}] } } }`;

test.each([
  ["{ field: box.cents, absent: true }", "could not create a record"],
  ["{ field: box.place.row, absent: true }", "could not create a record"],
  ["{ field: box.cents, named: size }", 'has a field "size" already'],
  ["{ field: box.cents, named: coupon }", "both a field and an input"],
  ["{ field: box.cent, named: price }", 'Did you mean "cents"?'],
  ["{ field: box.size, values: { small: large } }", "could not be read back"],
  ["{ field: box.size, shownAs: { small: tiny } }", 'no value "tiny"'],
  ["{ field: box.size, readAs: { small: large } }", "has a meaning already"],
  ["{ field: box.cents, values: { 1: 2 } }", "has no list of values"],
  ["{ field: box.parts.sku, at: sku }", "out of an array"],
  ["{ field: box.size, at: cents.size }", '"cents" is not an object'],
  ["{ field: box.place.row, at: place }", "in one step"],
  ["{ field: box.cents, down: =value * 2 }", 'needs both "down" and "up"'],
  ["{ field: box.cents, down: =value / 10, up: =value * 100 }", "do not undo each other"],
  ["{ field: box.cents, as: { type: string }, down: =value, up: =int(value) }", "a string is needed"],
  ["{ field: box.size, fill: huge }", "must be one of"],
  ["{ field: box.size, removed: { type: string } }", 'has a field "size" already'],
  ["{ field: box.tag, removed: { type: string, required: true } }", 'Give it a "value"'],
  ["{ field: box.size, absent: true, named: s }", 'cannot go with "absent"'],
  ["{ field: box.size }", "does not say what differs"],
  ["{ field: box.size, event: box.made, named: a }", "is about one of"],
  ["{ route: GET /boxs, absent: true }", 'Did you mean "GET /boxes"?'],
  ["{ route: 'GET /boxes/{id}', named: GET /box }", "needs the path parameters: {id}"],
  ["{ route: GET /boxes, named: POST /boxes }", "leads to box.create already"],
  ["{ event: box.made, named: box.gone }", "another event type"],
  ["{ event: box.made, status: 400 }", 'does not apply to "event"'],
  ["{ error: not_found, named: forbidden }", 'an error "forbidden" already'],
])("%s is refused", (differs, message) => {
  expect(mistakesOf(differing(differs))).toEqual([expect.stringContaining(message)]);
});

test("a conversion that loses digits is a warning", () => {
  const spec = differing("{ field: box.cents, down: =value / 100, up: =value * 100 }");
  expect(mistakesOf(spec)).toEqual([]);
  expect(mistakesOf(spec, "warning")).toEqual([expect.stringContaining("loses something")]);
});

test.each([
  ["{ current: c, older: { a: {}, b: {} } }", "do not say in which order"],
  ["{ current: v2, older: { v1: {}, v1beta1: {} } }", "do not say in which order"],
  ["{ current: v2, older: { v1: {}, v3: {} } }", "do not say in which order"],
  ["{ current: c, order: [a, c], older: { a: {}, b: {} } }", '"b" is missing'],
  ["{ current: c, order: [c, a], older: { a: {} } }", "comes last"],
  ["{ current: b, unknown: nearest, older: { a: {} } }", "needs names that their numbers order"],
  ["{ current: a, header: false, required: true }", "no way to name a version"],
])("versions: %s is refused", (versions, message) => {
  expect(mistakesOf(`${SPEC}versions: ${versions}`)).toEqual([expect.stringContaining(message)]);
});
