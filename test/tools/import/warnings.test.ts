import { expect, test } from "vitest";
import { importOpenApi } from "../../../src/tools/import/import.js";
import { expectViolations } from "../../support/client.js";
import {
  content,
  integer,
  list,
  object,
  op,
  openapi,
  query,
  ref,
  serveImported,
  string,
  things,
} from "./support.js";

const placesOf = ({ findings }): string[] => findings.flatMap(({ places }) => places);
const id = { ...string, readOnly: true };

/** A schema, a value that passes it, and one that does not. */
const ENFORCED = {
  enum: [{ ...string, enum: ["a"] }, "a", "b"],
  const: [{ const: 1 }, 1, 2],
  pattern: [{ ...string, pattern: "^a" }, "ab", "b"],
  email: [{ ...string, format: "email" }, "a@example.com", "a"],
  byte: [{ ...string, format: "byte" }, "aGk=", "!"],
  int32: [{ ...integer, format: "int32" }, 2 ** 31 - 1, 2 ** 31],
  length: [{ ...string, minLength: 1, maxLength: 2 }, "ab", "abc"],
  open: [{ type: "number", exclusiveMinimum: 0, maximum: 1, multipleOf: 0.5 }, 0.5, 0],
  unique: [{ ...list(integer), uniqueItems: true, maxItems: 2 }, [1, 2], [1, 1]],
  map: [{ type: "object", additionalProperties: integer, maxProperties: 1 }, { a: 1 }, { a: "1" }],
  types: [{ type: ["string", "integer"], maxLength: 1 }, 12, "12"],
  oneOf: [{ oneOf: [string, list(string)] }, ["a"], 1],
  allOf: [{ allOf: [integer, { minimum: 2 }] }, 2, 1],
};

/** A schema, and the place in it of what is not enforced. */
const WARNED: Record<string, [object, string]> = {
  not: [{ ...string, not: { const: "a" } }, "not"],
  if: [{ ...object({ a: string }), if: { required: ["a"] } }, "if"],
  patterns: [{ type: "object", patternProperties: { "^a": integer } }, "patternProperties"],
  names: [{ type: "object", propertyNames: { maxLength: 1 } }, "propertyNames"],
  depends: [{ ...object({ a: string }), dependentRequired: { a: ["b"] } }, "dependentRequired"],
  contains: [{ ...list(integer), contains: { const: 1 } }, "contains"],
  tuple: [{ type: "array", prefixItems: [integer] }, "prefixItems"],
  lookahead: [{ ...string, pattern: "^(?=a)" }, "pattern"],
  patterns2: [{ allOf: [{ ...string, pattern: "a" }, { pattern: "b" }] }, "allOf/1/pattern"],
  format: [{ ...string, format: "colour" }, "format"],
  default: [{ ...integer, minimum: 1, default: 0 }, "default"],
  flag: [{ type: "boolean", enum: [true] }, "enum"],
  untyped: [{ minLength: 2 }, "minLength"],
  closed: [object({ a: string }, [], { additionalProperties: false }), "additionalProperties"],
  counted: [object({ a: string }, [], { minProperties: 1 }), "minProperties"],
  overlap: [{ oneOf: [integer, { type: "number" }] }, "oneOf"],
  inside: [{ anyOf: [integer, { ...string, not: { const: "a" } }] }, "anyOf/1/not"],
  beside: [{ anyOf: [integer, string], pattern: "^(?=a)" }, "pattern"],
  nulls: [list({ type: ["string", "null"] }), "items"],
  invented: [{ ...string, invented: 1 }, "invented"],
  extension: [{ ...string, "x-most": 1 }, "x-most"],
};

const documentOf = (cases) => {
  const members = Object.fromEntries(Object.entries<any>(cases).map(([name, [schema]]) => [name, schema]));
  return openapi(things(ref("Thing")), { Thing: object({ id, ...members }) }, { openapi: "3.1.0" });
};

test("a keyword that draws no warning is enforced", async () => {
  const { api, warnings } = await serveImported(documentOf(ENFORCED));
  expect(warnings).toEqual([]);
  for (const [name, [, good, bad]] of Object.entries(ENFORCED)) {
    expect((await api.create("/things", { [name]: good }))[name]).toEqual(good);
    expect([name, (await api.post("/things", { [name]: bad })).status]).toEqual([name, 422]);
  }
});

test("any other keyword is named at its place, known or not", () => {
  const expected = Object.entries(WARNED).map(
    ([name, [, at]]) => `#/components/schemas/Thing/properties/${name}/${at}`,
  );
  expect(placesOf(importOpenApi(documentOf(WARNED))).toSorted()).toEqual(expected.toSorted());
});

test("the values of a text's enum are text, as they were written", async () => {
  const text = openapi(things(object({ id, month: "MONTH" })));
  const yaml = await serveImported(
    text.replaceAll('"MONTH"', "{ type: string, enum: [01, 02, 10, true], default: 01 }"),
  );
  expect((await yaml.api.create("/things")).month).toBe("01");
  for (const month of ["02", "10", "true"]) await yaml.api.create("/things", { month });
  for (const month of ["zz", "1"]) expectViolations(await yaml.api.post("/things", { month }), "/month enum");
  const json = await serveImported(text.replaceAll('"MONTH"', '{"type": "string", "enum": [1, 10]}'));
  await json.api.create("/things", { month: "1" });
  expectViolations(await json.api.post("/things", { month: "zz" }), "/month enum");
  expect(json.warnings).toEqual([expect.stringMatching(/not of its schema's type.*month\/enum/)]);
});

test("what an operation says and its route does not do is named", () => {
  const Thing = object({ id, name: string, score: { ...integer, readOnly: true } });
  const made = { ...content(ref("Thing")), headers: { Location: {}, "X-Left": {} }, links: { again: {} } };
  const post = {
    parameters: [query("dry", string), { name: "X-Trace", in: "header" }, { name: "seen", in: "cookie" }],
    requestBody: { content: { ...content(ref("Thing")).content, "application/xml": {} } },
    responses: { 201: { ...made, content: { ...made.content, "text/csv": {} } }, 202: {}, 400: {}, 402: {} },
    callbacks: { done: {} },
    security: [{ oauth: ["write"], jar: [] }],
    servers: [{ url: "/other" }],
    invented: true,
  };
  const securitySchemes = { oauth: { type: "oauth2" }, jar: { type: "apiKey", in: "cookie", name: "jar" } };
  const more = { components: { schemas: { Thing }, securitySchemes }, webhooks: { made: {} } };
  const own = `parameters/0 parameters/1 parameters/2 requestBody/content/application~1xml
    responses/201/content/text~1csv responses/201/headers/X-Left responses/201/links/again responses/202
    responses/402 callbacks/done security/0 security/0/oauth servers/0 invented`.split(/\s+/);
  const imported = importOpenApi(openapi({ "/things": { post } }, {}, more));
  expect(imported.warnings).toContainEqual(expect.stringMatching(/header parameter.*: X-Trace\. At /));
  expect(placesOf(imported).toSorted()).toEqual(
    [
      ...own.map((at) => `#/paths/~1things/post/${at}`),
      "#/components/schemas/Thing/properties/score",
      "#/components/securitySchemes/jar",
      "#/components/securitySchemes/oauth",
      "#/webhooks/made",
    ].toSorted(),
  );
});

test("warnings of one kind share a line, and keep all their places", () => {
  const members = Array.from({ length: 40 }, (_, index) => [`m${index}`, [{ ...string, not: {} }]]);
  const { warnings, findings } = importOpenApi(documentOf(Object.fromEntries(members)));
  expect(warnings).toEqual([expect.stringMatching(/^"not" .*m0\/not, .*m2\/not and 37 more\.$/)]);
  expect(findings[0].places).toHaveLength(40);
});

test("a request that is refused for what another schema says is warned of", () => {
  const reply = object({ id, size: { ...string, enum: ["s", "m"] } });
  const text = openapi({ "/things": { post: op(201, reply, object({ size: string })) } });
  expect(importOpenApi(text).findings).toMatchObject([
    { kind: "narrowed", places: [expect.stringMatching(/requestBody.*size$/)] },
  ]);
});
