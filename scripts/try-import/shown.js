// Whether a reply shows a stored record.
import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import { findList, findRecord } from "../../dist/tools/import/envelopes.js";
import { flat } from "../../dist/tools/import/names.js";
import { successOf } from "../../dist/tools/import/operations.js";
import { placeOf } from "../../dist/tools/import/places.js";
import { choicesOf } from "../../dist/tools/import/shape.js";

/** The names of the members that the document gives the record in a route's reply. */
function namesIn({ source }) {
  const shape = successOf(source).content?.shape;
  const { noun } = placeOf(source.path);
  const found = shape && (findRecord(shape, noun) ?? findList(shape, noun));
  const records = shape === undefined ? [] : [shape, found?.whole ?? shape].flatMap(choicesOf);
  return new Set(
    records.flatMap((one) =>
      [...one.properties].filter(([, member]) => !member.is("writeOnly")).map(([name]) => name),
    ),
  );
}

const membersIn = (value) =>
  typeof value === "object" && value !== null
    ? Object.entries(value).flatMap((entry) => [entry, ...membersIn(entry[1])])
    : [];

/** A stored object has null for what is unset, and members that are not for showing. */
function isShownAs(stored, shown) {
  if (typeof stored !== "object" || typeof shown !== "object" || shown === null || stored === null)
    return (
      isDeepStrictEqual(stored, shown) || stored === JSON.stringify(shown) || shown === JSON.stringify(stored)
    );
  if (Object.keys(shown).length === 0) return Object.values(stored).every((one) => one === null);
  return Object.entries(shown).every(([key, one]) => isShownAs(stored[key], one));
}

/** The values that a route's reply could show of a record, each under its name there. */
function valuesOf({ fields }, record) {
  return Object.entries(record).flatMap(([field, value]) => {
    const { writeOnly, hidden, wireName = field } = fields.get(field);
    return value === null || writeOnly || hidden ? [] : [[wireName, value]];
  });
}

/** The values of a record that a route's reply has a place for. A get that names none gives them bare. */
export function findEvidence(route, resource, record) {
  const [names, values] = [namesIn(route), valuesOf(resource, record)];
  const named = values.filter(([name]) => names.has(name));
  const alias = [...names].find((name) => flat(name) === flat(`${placeOf(route.source.path).noun}id`));
  if (named.length === 0 && alias !== undefined && route.operation.endsWith(".create"))
    return [[alias, record[resource.id.field]]];
  if (named.length > 0 || !route.operation.endsWith(".get")) return named;
  const own = values.filter(([name]) => flat(name) === flat(placeOf(route.source.path).word));
  return (own.length > 0 ? own : values).map(([, value]) => [undefined, value]);
}

/** Where it has values that only this run has given, a placeholder cannot pass for them. */
export function expectShown(evidence, { body }) {
  const members = [[undefined, body], ...membersIn(body)];
  const marked = evidence.filter(([, value]) => /text\d+/.test(JSON.stringify(value)));
  const isShown = ([name, value]) =>
    members.some(
      ([key, one]) =>
        (name ?? key) === key &&
        isShownAs(value, one) &&
        (marked.length === 0 || /text\d+/.test(JSON.stringify(one))),
    );
  assert.ok((marked.length > 0 ? marked : evidence).some(isShown), "It does not show what is stored.");
}
