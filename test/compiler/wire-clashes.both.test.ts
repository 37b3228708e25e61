import { describe, expect, test } from "vitest";
import { createOpenApi } from "../../src/index.js";
import { expectViolations } from "../support/client.js";
import { mistakesOf } from "../support/mistakes.js";
import { compile, serve } from "../support/service.js";

const spec = (fields, rest) => `ninefold: 1
auth: none
resources:
  note:
    fields:
      a: { type: string, required: true, filter: true, sort: true }
      ${fields}
${rest}`;
const warnings = (text) => (
  compile(text),
  mistakesOf(text, "warning").map((line) => line.replace(/^\S+ /, ""))
);
const older = (difference) => `versions: { current: v2, older: { v1: { differs: [${difference}] } } }`;
const LINKS = "links: { type: json, computed: { a: =self.a } }";
const B = "b: { type: string, filter: true, sort: true }";

describe("an input whose place a read-only field has", () => {
  test.each([
    ["/links/a", { links: { a: "x" } }],
    ["links", { links: "x" }],
  ])("is warned of, and can be sent at %s", async (name, body) => {
    const text = spec(LINKS, `endpoints: { request: { names: { a: ${name} } } }`);
    expect(mistakesOf(text, "warning")).toEqual([
      '8:34 "a" and "links" have the same place in a request, so it is taken for "a".',
    ]);
    const { api } = await serve(text);
    const { id, a } = await api.create("/notes", body);
    expect(a).toBe("x");
    expect((await api.patch(`/notes/${id}`, body)).status).toBe(200);
    expectViolations(await api.post("/notes", { ...body, id }), "/id readOnly");
    expect(JSON.stringify(createOpenApi(compile(text)))).toContain('"required":["links"]');
  });

  test("can be sent where children are shown, or an older version shows the id", async () => {
    const children = spec(
      "up: { type: ref, to: note }\n    children: { below: { resource: note } }",
      `endpoints: { request: { names: { a: /below/a } } }\n${older("{ field: note.id, named: below2 }")}`,
    );
    const renamed = children.replace("/below/a", "/below2/a");
    expect(warnings(children)).toEqual([expect.stringMatching(/"a" and "below"/)]);
    expect(warnings(renamed)).toEqual([expect.stringMatching(/"a" and "below2".* in version v1/)]);
    await (await serve(children)).api.create("/notes", { below: { a: "x" } });
    await (await serve(renamed)).api.with({ "api-version": "v1" }).create("/notes", { below2: { a: "x" } });
  });

  test("is no matter where read-only fields are ignored", () => {
    expect(
      warnings(spec(LINKS, "endpoints: { request: { readOnlyFields: ignore, names: { a: /links/a } } }")),
    ).toEqual([]);
  });
});

test.each([
  [
    "inputs of an older version",
    B,
    `endpoints: { request: { names: { a: /x/a } } }\n${older("{ field: note.b, named: x }")}`,
    /"x" and "a" .* request in version v1/,
  ],
  [
    "members of an object",
    "o: { type: object, fields: { x_y: { type: string }, xY: { type: string } } }",
    "endpoints: { request: { case: camel } }",
    /"xY" and "x_y" .* request/,
  ],
  [
    "inputs in a query",
    "b: { type: string }",
    "endpoints: { request: { query: true, names: { a: /x/a, b: a } } }",
    /"b" and "a" .* query/,
  ],
  [
    "an input and the parameter that expands",
    "expand: { type: string }",
    "endpoints: { request: { query: true } }",
    /"expand" is both/,
  ],
  [
    "an input and a key in the body",
    B,
    "endpoints: { routes: { POST /edit: { operation: note.update, params: { b: { field: id, in: body } } } } }",
    /"b" is both/,
  ],
  ["filters", B, "endpoints: { request: { names: { a: /x/a, b: a } } }", /"b" and "a" .* list/],
  [
    "a filter of an older version and the limit",
    B,
    older("{ field: note.b, named: limit }"),
    /"limit" is a parameter already in version v1/,
  ],
  [
    "members of an object in a reply",
    "o: { type: object, fields: { x: { type: string, shownAs: y }, y: { type: string } } }",
    "",
    /"y" and "x" .* reply/,
  ],
  [
    "fields of an older version's reply",
    "b: { type: string, shownAs: c }",
    older("{ field: note.a, named: c }"),
    /"b" and "c" .* reply in version v1/,
  ],
  ["headers", "", "endpoints: { headers: { X-A: one, x-a: two } }", /x-a is given twice/],
  [
    "keys of a body",
    "",
    "endpoints: { replies: { record: { body: { note: 1, =resource: =record } } } }",
    /Two keys here are "note"/,
  ],
  [
    "the directions",
    "",
    "endpoints: { list: { sort: { direction: { name: dir, ascending: up, descending: UP } } } }",
    /same word/,
  ],
])("one name for two %s is warned of", (_, fields, rest, warning) => {
  expect(warnings(spec(fields, rest))).toEqual([expect.stringMatching(warning)]);
});

test("a filter that is named like the credential's parameter is warned of", () => {
  const auth = 'auth: { schemes: { key: { type: apiKey, query: a } }, allow: { "*": true } }';
  expect(warnings(spec("", "").replace("auth: none", auth))).toEqual([expect.stringMatching(/"a" is both/)]);
});

describe("a media type", () => {
  const listing = (type, body) =>
    spec("j: { type: json }", `endpoints: { replies: { list: { mediaType: "${type}", body: ${body} } } }`);
  async function fetchList(text) {
    const { api } = await serve(text);
    await api.create("/notes", { a: "é", j: { k: 1 } });
    const reply = await api.get("/notes");
    const { content } = (createOpenApi(compile(text)) as any).paths["/notes"].get.responses[200];
    const type = reply.headers.get("content-type");
    expect(Object.keys(content)).toContain(type);
    return [type, reply.text];
  }

  test.each([
    ["text/csv", "=items"],
    ["text/csv", "{ data: =items }"],
    ["application/x-ndjson", '"=items.map(r, r.a)"'],
    ["application/x-www-form-urlencoded", "{ a: 1 }"],
    ["application/xml", "{ a: 1 }"],
  ])("of %s cannot be made from %s, which is warned of and sent as JSON", async (type, body) => {
    const text = listing(type, body);
    expect(warnings(text)).toEqual([expect.stringContaining(`cannot be written as ${type}`)]);
    const [sentAs, sent] = await fetchList(text);
    expect([sentAs, typeof JSON.parse(sent)]).toEqual(["application/json", "object"]);
  });

  test("is kept for text, and for JSON under any of its names", async () => {
    const rows = `"=items.map(r, r.a + ',1').join(';')"`;
    for (const [type, body, sent] of [
      ["text/csv", rows, "é,1"],
      ["application/x-amz-json-1.1", "{ a: 1 }", '{"a":1}'],
      ["text/plain", "=page.count", "1"],
    ]) {
      expect(warnings(listing(type, body))).toEqual([]);
      expect(await fetchList(listing(type, body))).toEqual([type, sent]);
    }
  });

  test("is true of a value that turns out not to be text", async () => {
    expect(await fetchList(listing("text/csv", '"=items[0].j"'))).toEqual(["application/json", '{"k":1}']);
  });

  test("names the charset that is sent", async () => {
    const text = listing("text/plain; charset=iso-8859-1", '"=items[0].a"');
    expect(warnings(text)).toEqual([expect.stringContaining("UTF-8")]);
    expect(await fetchList(text)).toEqual(["text/plain; charset=utf-8", "é"]);
  });

  test("of errors is held to their bodies too", async () => {
    const text = spec("", "errors: { cases: [{ error: not_found, mediaType: text/csv }] }");
    expect(warnings(text)).toEqual([expect.stringContaining("cannot be written as text/csv")]);
    const reply = await (await serve(text)).api.get("/notes/none");
    expect([reply.headers.get("content-type"), reply.body.code]).toEqual(["application/json", "not_found"]);
    expect(JSON.stringify(createOpenApi(compile(text)))).not.toContain("text/csv");
  });

  test("among the headers is warned of", () => {
    const text = spec("", "endpoints: { replies: { list: { headers: { Content-Type: text/csv } } } }");
    expect(warnings(text)).toEqual([expect.stringContaining('"mediaType"')]);
  });
});
