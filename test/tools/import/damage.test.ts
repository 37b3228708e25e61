import fc from "fast-check";
import { expect, test } from "vitest";
import { importOpenApi } from "../../../src/tools/import/import.js";
import { compileSpec, SetupError } from "../../../src/index.js";
import { integer, list, object, op, openapi, query, ref, string, things } from "./support.js";

const Thing = object(
  {
    id: { ...string, pattern: "^t_\\w+$" },
    size: { ...integer, minimum: 1, default: 2 },
    state: { enum: ["on", "off"] },
    parts: list(object({ name: string, thing: ref("Thing") }, ["name"])),
    either: { oneOf: [string, integer] },
  },
  ["id", "state", "parts"],
);
const parameters = [query("limit", { ...integer, maximum: 50, default: 5 }), query("state", string)];
const DOCUMENT = openapi(
  {
    ...things(ref("Thing"), { allOf: [object({ size: integer, parts: list(object({ name: string })) })] }),
    "/things/{thing_id}/tags": {
      get: op(200, object({ data: list(ref("Tag")), total: integer }), undefined, { parameters }),
    },
    "/things/{thing_id}/tags/{name}": { put: op(200, ref("Tag"), ref("Tag")), delete: op(204) },
  },
  { Thing, Tag: object({ name: string, state: string }) },
  { servers: [{ url: "/v1" }] },
);

function placesIn(node): [any, string][] {
  if (typeof node !== "object" || node === null) return [];
  return Object.keys(node).flatMap((key) => [[node, key] as [any, string], ...placesIn(node[key])]);
}

test("a damaged document gives a spec that passes check, or a message", () => {
  const junk = fc.constantFrom<unknown>(
    undefined,
    null,
    true,
    -1,
    0.5,
    1e300,
    "",
    "=x",
    "(",
    [],
    [null],
    {},
    ref("Thing"),
    { $ref: "#/paths" },
  );
  const property = fc.property(
    fc.array(fc.tuple(fc.nat(), junk), { minLength: 1, maxLength: 6 }),
    (edits) => {
      const document = JSON.parse(DOCUMENT);
      const places = placesIn(document);
      for (const [index, value] of edits) {
        const [node, key] = places[index % places.length];
        node[key] = value;
      }
      try {
        const { spec, operations, bound, unbound } = importOpenApi(JSON.stringify(document));
        expect(compileSpec(spec).model).toBeDefined();
        expect(bound + unbound.length).toBe(operations);
      } catch (error) {
        if (!(error instanceof SetupError) || error.message.includes("does not pass check")) throw error;
      }
    },
  );
  fc.assert(property, { seed: 8, numRuns: 150 });
});

test("a misspelt type or place is reported", () => {
  const { warnings } = importOpenApi(
    DOCUMENT.replace('"in":"query"', '"in":"Query"').replaceAll('"integer"', '"int"'),
  );
  expect(warnings.slice(0, 2)).toEqual([
    expect.stringContaining('"in" cannot be "Query"'),
    expect.stringContaining('"int" is no type'),
  ]);
});
