import fc from "fast-check";
import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serveOpen } from "../support/service.js";

const SPEC = `
resources:
  thing:
    fields:
      text: { type: string, minLength: 1, maxLength: 3 }
      code: { type: string, pattern: "^(a+)+$" }
      digits: { type: string, pattern: "^[0-9]+$" }
      email: { type: string, format: email, unique: true }
      kind: { type: string, const: plain }
      count: { type: integer, minimum: 0, maximum: 100, multipleOf: 5 }
      big: { type: integer }
      ratio: { type: number, exclusiveMinimum: 0, exclusiveMaximum: 1 }
      price: { type: decimal, scale: 2, minimum: -10.10 }
      on: { type: boolean }
      at: { type: timestamp }
      day: { type: date }
      parent: { type: ref, to: thing }
      list: { type: array, items: { type: integer }, minItems: 1, maxItems: 3, uniqueItems: true }
      labels: { type: map, values: { type: string }, minProperties: 1, maxProperties: 2, propertyNames: { maxLength: 12 } }
      address:
        type: object
        fields:
          city: { type: string, required: true }
          since: { type: timestamp }
          floor: { type: integer, default: 1 }
          pin: { type: string, writeOnly: true }
      extra: { type: json }
      serial: { type: string, immutable: true }
      password: { type: string, writeOnly: true }
      token: { type: string, generate: { prefix: t_, bytes: 4 }, readOnly: true, shownOnce: true }
      owner: { type: string, default: =caller.id, readOnly: true }
      formula: { type: string, default: ==1+1 }
  pair:
    fields:
      qty: { type: integer, required: true }
      flag: { type: boolean, required: true }
events:
  types: { thing.changed: thing.* }
`;

test("every type comes back as it was stored", async () => {
  const { api } = await serveOpen(SPEC);
  const same = {
    text: "😀😀😀",
    count: 0,
    big: -9007199254740991,
    ratio: 0.1,
    on: false,
    day: "2024-02-29",
    list: [3, 1],
    extra: { a: [null, 1.5] },
  };
  const { id } = await api.create("/things", {
    ...same,
    price: "-0.5",
    at: "2030-01-01T01:00:00.123456+01:00",
    address: { city: "Oslo", since: "2020-01-01T00:00:00Z", pin: "1" },
  });
  const { body } = await api.get(`/things/${id}`);
  expect(body).toMatchObject({
    ...same,
    price: "-0.50",
    at: "2030-01-01T00:00:00.123Z",
    owner: "anonymous",
    formula: "=1+1",
  });
  expect(body.address).toEqual({ city: "Oslo", since: "2020-01-01T00:00:00.000Z", floor: 1 });
});

test.each([
  ['{"text":""}', "/text minLength"],
  ['{"text":"abcd"}', "/text maxLength"],
  ['{"text":1}', "/text type"],
  ['{"text":"\\u0000"}', "/text characters"],
  ['{"text":"\\ud800"}', "/text characters"],
  [`{"code":"${"a".repeat(5000)}!"}`, "/code pattern"],
  ['{"code":"aa","digits":"aa"}', "/digits pattern"],
  ['{"email":"nope"}', "/email format"],
  ['{"kind":"fancy"}', "/kind enum"],
  ['{"count":"5"}', "/count type"],
  ['{"count":-5}', "/count minimum"],
  ['{"count":105}', "/count maximum"],
  ['{"count":7}', "/count multipleOf"],
  ['{"big":9007199254740993}', "/big maximum"],
  ['{"big":1.5}', "/big type"],
  ['{"ratio":0}', "/ratio exclusiveMinimum"],
  ['{"ratio":1}', "/ratio exclusiveMaximum"],
  ['{"ratio":1e999}', "/ratio maximum"],
  ['{"price":1.5}', "/price type"],
  ['{"price":"1.555"}', "/price scale"],
  ['{"price":"-10.11"}', "/price minimum"],
  ['{"on":"true"}', "/on type"],
  ['{"at":"2030-02-30T00:00:00Z"}', "/at format"],
  ['{"day":"2023-02-29"}', "/day format"],
  ['{"parent":"nothing"}', "/parent ref"],
  ['{"list":[]}', "/list minItems"],
  ['{"list":[1,2,3,4]}', "/list maxItems"],
  ['{"list":[1,1]}', "/list uniqueItems"],
  ['{"list":[1,null]}', "/list/1 type"],
  ['{"labels":{}}', "/labels minProperties"],
  ['{"labels":{"a":"","b":"","c":""}}', "/labels maxProperties"],
  ['{"labels":{"a very long key":""}}', "/labels propertyNames"],
  ['{"labels":{"a/b":1}}', "/labels/a~1b type"],
  ['{"address":{}}', "/address/city required"],
  ['{"address":{"city":"x","zip":1}}', "/address/zip additionalProperties"],
  ['{"extra":{"n":9007199254740993}}', "/extra/n maximum"],
  ['{"extra":["\\u0000"]}', "/extra/0 characters"],
  ['{"id":"mine"}', "/id readOnly"],
  ['{"owner":"me"}', "/owner readOnly"],
  ['{"__proto__":{}}', "/__proto__ additionalProperties"],
  ["[]", " type"],
])("case %#: a bad value is refused and leaves nothing behind", async (body, violation) => {
  const { api } = await serveOpen(SPEC, { durable: false });
  expectViolations(await api.post("/things", body), violation);
  expect([...(await api.all("/things")), ...(await api.all("/events"))]).toEqual([]);
});

test("required means set: 0 and false pass, null does not, and every violation is listed", async () => {
  const { api } = await serveOpen(SPEC);
  const { id } = await api.create("/pairs", { qty: 0, flag: false });
  expectViolations(
    await api.post("/pairs", { qty: null, extra: 1 }),
    "/qty required",
    "/flag required",
    "/extra additionalProperties",
  );
  expectViolations(await api.patch(`/pairs/${id}`, { qty: null }), "/qty required");
});

test("an update is a merge patch", async () => {
  const { api } = await serveOpen(SPEC);
  const { id } = await api.create("/things", {
    text: "a",
    list: [1, 2],
    labels: { a: "1", b: "2" },
    address: { city: "Oslo", floor: 3 },
    extra: { a: { b: 1, c: 2 } },
  });
  const patch =
    '{"text":null,"list":[3],"labels":{"a":null,"__proto__":"p"},"address":{"city":"Rome"},"extra":{"a":{"b":null},"d":{"e":null}}}';
  const { body } = await api.patch(`/things/${id}`, patch, {
    "content-type": "application/merge-patch+json",
  });
  expect(body).toMatchObject({ text: null, list: [3], address: { city: "Rome", floor: 3 } });
  expect(body.extra).toEqual({ a: { c: 2 }, d: {} });
  expect(JSON.stringify(body.labels)).toBe('{"b":"2","__proto__":"p"}');
  expectViolations(await api.patch(`/things/${id}`, { labels: { c: "3" } }), "/labels maxProperties");
});

test("an update that changes nothing keeps its ETag and emits nothing", async () => {
  const { api } = await serveOpen(SPEC);
  const created = await api.post("/things", { serial: "s", price: "1.50" });
  const path = `/things/${created.body.id}`;
  const etag = (await api.get(path)).headers.get("etag");
  for (const patch of [{}, { serial: "s", price: "1.5" }])
    expect((await api.patch(path, patch)).headers.get("etag")).toBe(etag);
  expectViolations(await api.patch(path, { serial: "t" }), "/serial immutable");
  expectError(await api.patch("/things/missing", {}), 404, "not_found");
  expect(await api.all("/events")).toHaveLength(1);
});

test("unique is case-sensitive, and unset values never clash", async () => {
  const { api } = await serveOpen(SPEC);
  for (const email of ["a@x.org", "A@x.org", null, null]) await api.create("/things", { email });
  const { id } = await api.create("/things");
  expectError(await api.patch(`/things/${id}`, { email: "a@x.org" }), 409, "already_exists");
});

test("secrets are in no reply or event, but for shownOnce in the reply to create", async () => {
  const { api } = await serveOpen(SPEC);
  const created = await api.create("/things", {
    password: "hunter2",
    address: { city: "Oslo", pin: "hunter2" },
  });
  expect(created.token).toMatch(/^t_[0-9a-f]{8}$/);
  await api.create("/things", { parent: created.id });
  const later = [
    await api.get(`/things/${created.id}`),
    await api.get("/things?expand=parent"),
    await api.get("/events"),
  ];
  expect(JSON.stringify(created) + later.map(({ text }) => text).join()).not.toMatch(/hunter2|password/);
  expect(later.map(({ text }) => text).join()).not.toContain(created.token);
});

test("no JSON in any field causes a fault", async () => {
  const { api, faults } = await serveOpen(SPEC, { durable: false });
  const { id, ...record } = await api.create("/things");
  const value = fc.jsonValue({ stringUnit: "binary", maxDepth: 3 });
  const property = fc.asyncProperty(fc.constantFrom(...Object.keys(record)), value, async (field, sent) => {
    expect([201, 409, 422]).toContain((await api.post("/things", { [field]: sent })).status);
    expect([200, 409, 422]).toContain((await api.patch(`/things/${id}`, { [field]: sent })).status);
  });
  await fc.assert(property, { seed: 9, numRuns: 200 });
  expect(faults()).toEqual([]);
});

test("a time zone is checked as it is sent", async () => {
  const { api } = await serveOpen(
    "resources: { shop: { fields: { zone: { type: string, format: time-zone } } } }",
  );
  for (const zone of ["Europe/Berlin", "+05:30"]) await api.create("/shops", { zone });
  expect((await api.post("/shops", { zone: "Mars/Base" })).body.errors).toMatchObject([{ pointer: "/zone" }]);
});
