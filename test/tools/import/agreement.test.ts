import Ajv from "ajv/dist/2020.js";
import fc from "fast-check";
import { expect, test } from "vitest";
import { integer, list, object, op, openapi, serveImported, string } from "./support.js";

const [SEED, SCHEMAS] = [1, 50];
const SINGLES = [null, true, false, 0, 1, 2, 1.5, -1, "", "a", "ab", "b"];

const some = (...values: unknown[]) => fc.constantFrom<any>(...values);
const merged = (...parts: fc.Arbitrary<any>[]) => fc.tuple(...parts).map((all) => Object.assign({}, ...all));
const typed = (type) => some({ type }, { type }, { type: [type, "null"] });

const leaf = fc.oneof(
  merged(
    typed("string"),
    some({}, { minLength: 1 }, { maxLength: 1 }, { pattern: "^a" }, { enum: ["a", "b", null] }),
  ),
  merged(
    fc.oneof(typed("integer"), typed("number")),
    some({}, { minimum: 1 }, { exclusiveMaximum: 2 }, { multipleOf: 2 }, { enum: [1, 1.5] }),
  ),
  some({}, { type: "boolean" }, { type: "null" }, { type: ["string", "integer"] }, { enum: ["a", 1] }),
  some(...SINGLES).map((value) => ({ const: value })),
);

const { schema } = fc.letrec<any>((tie) => {
  const [inner, several] = [tie("schema"), fc.array(tie("schema"), { minLength: 2, maxLength: 3 })];
  return {
    schema: fc.oneof(
      { maxDepth: 3, depthSize: "medium" },
      leaf,
      merged(typed("array"), fc.record({ items: inner }), some({}, { minItems: 1 }, { uniqueItems: true })),
      merged(typed("object"), fc.record({ additionalProperties: inner })),
      merged(
        typed("object"),
        fc.record({ properties: fc.record({ a: inner, b: leaf }), required: some([], ["a"]) }),
        some({}, {}, { additionalProperties: false }, { additionalProperties: integer }),
      ),
      fc.record({ anyOf: several }),
      fc.record({ oneOf: several }),
      merged(typed("string"), fc.record({ anyOf: several })),
      fc.record({
        allOf: fc.tuple(inner, some({ maxLength: 1 }, { minimum: 1 }, string, list(string), false)),
      }),
    ),
  };
});

/** Values that come near to what a schema asks for, at each of its levels. */
function valuesFor(node): any[] {
  const { items, properties, additionalProperties: rest, anyOf = [], oneOf = [], allOf = [] } = node;
  return [
    ...SINGLES,
    [],
    {},
    ...(items ? [["a", "a"], ...valuesFor(items).map((item) => [item])] : []),
    ...(rest === undefined ? [] : valuesFor(rest).map((z) => ({ z }))),
    ...Object.entries(properties ?? {}).flatMap(([name, one]) =>
      valuesFor(one).map((value) => ({ [name]: value })),
    ),
    ...[...anyOf, ...oneOf, ...allOf].flatMap(valuesFor),
  ];
}

const withoutNulls = (value) =>
  JSON.parse(
    JSON.stringify(value, function (this: unknown, _, one) {
      return one === null && !Array.isArray(this) ? undefined : one;
    }),
  );

test("wherever Ajv and the service disagree on a request, a warning says so", async () => {
  const schemas = fc.sample(schema, { seed: SEED, numRuns: SCHEMAS });
  const members = Object.fromEntries(schemas.map((one, index) => [`m${index}`, one]));
  const paths = {
    "/things": { post: op(201, object({ id: { ...string, readOnly: true }, ...members }), object(members)) },
  };
  const { api, findings } = await serveImported(openapi(paths, {}, { openapi: "3.1.0" }));
  const ajv = new Ajv.default({ strict: false, validateSchema: false });
  const cases = Object.entries<any>(members).flatMap(([name, one]) => {
    const validate = ajv.compile(object({ [name]: one }));
    const kinds = findings.flatMap(({ kind, places }) =>
      places.some((place) => place.includes("requestBody") && `${place}/`.includes(`/${name}/`))
        ? [kind]
        : [],
    );
    const texts = new Set(valuesFor(one).map((value) => JSON.stringify(value)));
    return [...texts].flatMap((text) => {
      const body = { [name]: JSON.parse(text) };
      const isValid = validate(body);
      // As the manual says, null for an optional member is taken whatever its schema.
      const isExcused = isValid
        ? kinds.includes("narrowed")
        : kinds.some((kind) => kind !== "narrowed") || validate(withoutNulls(body));
      return isExcused ? [] : [{ name, value: body[name], isValid }];
    });
  });
  // One request tries a value for every member, and its violations name those that are refused.
  const rounds: (typeof cases)[] = [];
  for (const name of Object.keys(members))
    for (const [round, one] of cases.filter((each) => each.name === name).entries())
      (rounds[round] ??= []).push(one);
  const silent: string[] = [];
  for (const batch of rounds) {
    const reply = await api.post(
      "/things",
      Object.fromEntries(batch.map(({ name, value }) => [name, value])),
    );
    expect([201, 422]).toContain(reply.status);
    const refused = new Set(reply.body.errors?.map(({ pointer }) => pointer.split("/")[1]));
    for (const { name, value, isValid } of batch)
      if (isValid === refused.has(name))
        silent.push(
          `${JSON.stringify(members[name])} ${isValid ? "refuses" : "takes"} ${JSON.stringify(value)}`,
        );
  }
  expect(silent).toEqual([]);
  expect(cases.length).toBeGreaterThan(400);
});
