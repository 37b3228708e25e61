import fc from "fast-check";
import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serveOpen } from "../support/service.js";

const FORM = { "content-type": "application/x-www-form-urlencoded; charset=UTF-8" };

const serveThings = (request, more = "") =>
  serveOpen(`
resources:
  thing:
    fields:
      full_name: { type: string, filter: true }
      size: { type: integer }
      price: { type: decimal, scale: 2 }
      live: { type: boolean }
      tags: { type: array, items: { type: string } }
      notes: { type: map, values: { type: string } }
      home: { type: object, fields: { zip_code: { type: string, maxLength: 5 }, floor: { type: integer } } }
      lines: { type: array, items: { type: object, fields: { sku: { type: string }, qty: { type: integer } } } }
      extra: { type: json }
      owner: { type: ref, to: thing }
endpoints:
  request: ${request}
${more}`);

test("a form is decoded by the declared types, never by its looks", async () => {
  const { api } = await serveThings("{ formats: [json, form] }");
  const post = async (form) => (await api.post("/things", form, FORM)).body;
  expect(
    await post(
      "full_name=007&size=5&price=1.5&live=True&notes[0]=z&notes[a[b]]=c&notes[__proto__]=p&home[zip_code]=01&home%5Bfloor%5D=2" +
        "&lines[1][sku]=b&lines[0][sku]=a+%C3%A9&lines[0][qty]=3&extra[a][0]=1&tags=100%",
    ),
  ).toMatchObject({
    full_name: "007",
    size: 5,
    price: "1.50",
    live: true,
    notes: JSON.parse('{"0":"z","a[b]":"c","__proto__":"p"}'),
    home: { zip_code: "01", floor: 2 },
    lines: [{ sku: "a é", qty: 3 }, { sku: "b" }],
    extra: { a: ["1"] },
    tags: ["100%"],
  });
  const letters = Array.from({ length: 25 }, (_, at) => String.fromCodePoint(97 + at));
  for (const write of [(at) => `tags[${at}]`, () => "tags[]", () => "tags"])
    expect((await post(letters.map((letter, at) => `${write(at)}=${letter}`).join("&"))).tags).toEqual(
      letters,
    );
  const lines = [
    { sku: "a", qty: 1 },
    { sku: "b", qty: 2 },
  ];
  expect((await post("lines[][sku]=a&lines[][qty]=1&lines[][sku]=b&lines[][qty]=2")).lines).toEqual(lines);
  expect((await post(`lines=${encodeURIComponent(JSON.stringify(lines))}`)).lines).toEqual(lines);
  expectViolations(
    await api.post("/things", "size=1&size=2&live=maybe&tags[x]=1&nope[a]=1&price=9007199254740993x", FORM),
    "/size type",
    "/live type",
    "/tags type",
    "/nope additionalProperties",
    "/price format",
  );
  for (const form of ["full_name=%FF", "notes=&notes[a]=1", `extra${"[a]".repeat(70)}=1`])
    expectError(await api.post("/things", form, FORM), 400, "malformed_request");
  expectError(
    await api.post("/things", "a", { "content-type": "text/plain" }),
    415,
    "unsupported_media_type",
  );
});

test("no form causes a fault", async () => {
  const { api, faults } = await serveThings("{ formats: form, query: true, separator: ',' }");
  const name = fc.constantFrom(
    "size",
    "tags",
    "notes",
    "home",
    "lines",
    "extra",
    "owner",
    "__proto__",
    "expand",
    "",
  );
  const step = fc.constantFrom("[]", "[0]", "[sku]", "[constructor]", "[", "]", "[99999999999999999999]");
  const value = fc.constantFrom("", "1", "a,b", "[1]", "{", '{"constructor":1}', "%00", "1e999", "null");
  const pair = fc
    .tuple(name, fc.array(step, { maxLength: 3 }), value)
    .map(([a, b, c]) => `${a}${b.join("")}=${c}`);
  for (const [at, pairs] of fc
    .sample(fc.array(pair, { maxLength: 3 }), { seed: 3, numRuns: 150 })
    .entries()) {
    const form = pairs.join("&");
    const reply = await (at % 2 === 0 ? api.post("/things", form, FORM) : api.post(`/things?${form}`));
    expect([201, 400, 422], form).toContain(reply.status);
  }
  expect(faults()).toEqual([]);
});

test.each([
  ["text", { full_name: "", size: null, notes: { a: "", b: "2" } }, null],
  ["unset", { full_name: null, size: null, notes: { b: "2" } }, null],
  ["ignore", { full_name: "x", size: 1, notes: { a: "1", b: "2" } }, { a: "1", b: "2" }],
])("with empty: %s, an empty value is read so", async (empty, after, cleared) => {
  const { api } = await serveThings(`{ formats: [json, form], empty: ${empty} }`);
  const { id } = await api.create("/things", { full_name: "x", size: 1, notes: { a: "1", b: "2" } });
  const { full_name, size, notes } = (await api.patch(`/things/${id}`, "full_name=&size=&notes[a]=", FORM))
    .body;
  expect({ full_name, size, notes }).toEqual(after);
  expect((await api.patch(`/things/${id}`, "notes=", FORM)).body.notes).toEqual(cleared);
  expect((await api.post("/things", "notes[a]=&size=", FORM)).status).toBe(201);
});

test("inputs, filters and violations go by the client's names", async () => {
  const { api } = await serveThings(
    "{ formats: [json, form], case: pascal, names: { tags: Tag }, separator: ',' }",
  );
  const { body } = await api.post(
    "/things",
    "FullName=A,B&Tag=a,b&Tag=c&Home[ZipCode]=1&Notes[my_key]=1",
    FORM,
  );
  expect(body).toMatchObject({
    full_name: "A,B",
    tags: ["a", "b", "c"],
    home: { zip_code: "1" },
    notes: { my_key: "1" },
  });
  expectViolations(
    await api.post("/things", { full_name: "A", Tag: [1], Home: { ZipCode: "123456", floor: 1 }, Id: "x" }),
    "/full_name additionalProperties",
    "/Tag/0 type",
    "/Home/ZipCode maxLength",
    "/Home/floor additionalProperties",
    "/Id readOnly",
  );
  expectError(await api.post("/things", `Tag=${"a,".repeat(10_000)}a`, FORM), 400, "malformed_request");
  await api.create("/things", { FullName: "C" });
  expect(await api.all("/things?FullName=A,B")).toEqual([body]);
});

test("inputs may be wrapped, or anywhere in the body", async () => {
  const { api } = await serveThings(
    "{ wrap: /data/attributes, names: { owner: /data/relationships/owner/data/id }, ignore: [/data/type] }",
  );
  const owner = (await api.create("/things", { data: { attributes: {} } })).id;
  const { id, ...thing } = await api.create("/things", {
    data: { type: "things", attributes: { size: 1 }, relationships: { owner: { data: { id: owner } } } },
  });
  expect(thing).toMatchObject({ size: 1, owner });
  const patch = (body) => api.patch(`/things/${id}`, body);
  expect((await patch({ data: { relationships: { owner: { data: null } } } })).body).toMatchObject({
    size: 1,
    owner: null,
  });
  expectViolations(await patch({ size: 2 }), "/size additionalProperties", "/data/attributes required");
  expectViolations(await patch({ data: { attributes: null } }), "/data/attributes type");
  const wrong = await patch({ data: { attributes: { size: "2" } } });
  expect(wrong.body.errors).toEqual([
    { pointer: "/data/attributes/size", code: "type", detail: "size must be an integer." },
  ]);
});

test("a lenient service ignores what it does not know, and takes numbers as text", async () => {
  const { api } = await serveThings(
    "{ wrap: =resource, unknownFields: ignore, unknownParameters: ignore, readOnlyFields: ignore, coerce: true }",
  );
  const sent = {
    id: "mine",
    created_at: 5,
    nope: 1,
    home: { nope: 1, floor: "2" },
    size: "3",
    full_name: 4,
    price: 1.5,
  };
  const thing = await api.create("/things?nope=1", { thing: sent, beside: 1 });
  expect(thing).toMatchObject({ home: { floor: 2 }, size: 3, full_name: "4", price: "1.50" });
  expect(thing.id).not.toBe("mine");
  expect(await api.all("/things?nope=1")).toEqual([thing]);
  expectViolations(await api.post("/things", { size: 1 }), "/thing required");
  expectViolations(await api.post("/things", '{"thing":{"price":9007199254740993}}'), "/thing/price type");
});

test("inputs come from the query where the spec says so, and expand from a form", async () => {
  const { api } = await serveThings("{ formats: [json, form, multipart], query: [size, tags] }");
  const thing = await api.create("/things?size=2&tags[]=a", { live: true });
  expect(thing).toMatchObject({ size: 2, tags: ["a"], live: true });
  expectError(await api.post("/things?live=true"), 400, "malformed_request");
  expectViolations(await api.post("/things?size=2", { size: 3 }), "/size duplicate");
  const { body } = await api.post("/things", `owner=${thing.id}&expand[0]=owner`, FORM);
  expect(body.owner).toEqual(thing);
  expect((await api.get(`/things/${body.id}?expand[]=owner`)).body.owner).toEqual(thing);
  const parts = '--b\r\nContent-Disposition: form-data; name="home[floor]"\r\n\r\n4\r\n--b--\r\n';
  const multipart = { "content-type": "multipart/form-data; boundary=b" };
  expect((await api.post("/things", parts, multipart)).body.home.floor).toBe(4);
  expectError(await api.post("/things", "--c", multipart), 400, "malformed_request");
});
