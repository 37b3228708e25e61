// Templates that read records as clients see them, which the type checker knows only as JSON.
import { describe, expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";
import { serve } from "../support/service.js";

const spec = (rest) => `ninefold: 1
auth: none
resources:
  shelf: { fields: { label: { type: string, required: true } } }
  book:
    fields:
      name: { type: string, required: true }
      note: { type: string }
      pages: { type: integer, required: true, shownAs: length }
      price: { type: decimal, scale: 2, required: true }
      weight: { type: number, required: true }
      kind: { type: string, enum: [novel, poem], required: true }
      cost: { type: integer, hidden: true }
      home: { type: ref, to: shelf, required: true, embed: true }
      spare: { type: ref, to: shelf, required: true }
      parts: { type: array, required: true, items: { type: object, fields: { title: { type: string, required: true } } } }
      extra: { type: json, required: true }
${rest}`;
const listing = (expression, more = "") =>
  spec(
    `endpoints:\n  ${more}\n  resources: { book: { replies: { list: { body: ${JSON.stringify(expression)} } } } }`,
  );

/** The spec loads, and this is all that is said of it. */
function said(text) {
  expect(mistakesOf(text)).toEqual([]);
  return mistakesOf(text, "warning").map((line) => line.replace(/^\S+ /, ""));
}

async function listWith(text) {
  const { api } = await serve(text);
  const { id } = await api.create("/shelfs", { label: "A" });
  const book = { name: "B", pages: 3, price: "1.50", weight: 2, kind: "poem", home: id, spare: id };
  await api.create("/books", { ...book, parts: [{ title: "C" }], extra: { any: 1 } });
  return (await api.get("/books")).status;
}

describe("a list's body", () => {
  test("that misspells a field is told where, and what was meant", () => {
    expect(mistakesOf(listing("=items.map(r, r.nmae)"), "warning")).toEqual([
      '20:66 r has no member "nmae". Did you mean "name"?',
    ]);
  });

  test.each([
    ["=items.map(r, r['nmae'])", /no member "nmae"/],
    ["=items[0].nmae", /no member "nmae"/],
    ["=items.filter(r, r.length > 0).map(r, {'a': r}).map(x, x.a.nmae)", /no member "nmae"/],
    ["=cel.bind(all, items, all.map(r, r.nmae))", /no member "nmae"/],
    ["=items.map(r, r.pages)", /no member "pages"/],
    ["=items.sum(r, r.cost)", /no member "cost"/],
    ["=items.map(r, r.home.lable)", /Did you mean "label"/],
    ["=items.map(r, r.parts.map(p, p.titel))", /Did you mean "title"/],
    ["=items.map(r, r.name.first)", /r.name has no member "first"/],
    ["=items.map(r, r.spare.label)", /r.spare is an id unless it is expanded/],
    ["=items.map(r, r.note + '!')", /r.note may be null/],
    ["=items.map(r, r.price * 2)", /do not fit.*string \* int/],
    ["=items.sum(r, r.price)", /Only numbers have a sum/],
    ["=items.map(r, r.price).sum()", /Only numbers have a sum/],
    ["=items.map(r, r.created_at < now)", /do not fit.*string < timestamp/],
    ["=items.map(r, r.created_at.getFullYear())", /do not fit.*string.getFullYear/],
  ])("%s fails, and is warned of", async (expression, warning) => {
    expect(said(listing(expression))).toEqual([expect.stringMatching(warning)]);
    expect(await listWith(listing(expression))).toBe(500);
  });

  test.each([
    "=items.map(r, {'a': r.name + r.home.label, 'b': r.length * 2, 'c': r.note, 'd': r.extra.any})",
    "=items.map(r, r.note == null ? '' : r.note + '!')",
    "=items.filter(r, r.note != null).map(r, r.note + '!')",
    "=items.map(r, type(r.spare) == string ? r.spare : r.spare.label)",
    "=items.map(r, decimal(r.price) * 2)",
    "=items.map(r, r.weight * 1.5 > 1.0 && r.weight > 1 && timestamp(r.created_at) <= now)",
    "=items.map(r, r.map(key, r[key]))",
    "=[items.sum(r, decimal(r.price)), items.sum(r, r.weight), items.map(r, r.length).sum()]",
    "=items.map(r, r.name)[?0].orValue('')",
    "=items.map(r, r.?parts[0].title.orValue('') + r.parts[?0].title.orValue('') + r.?home['label'].orValue(''))",
    "=items.map(r, r.name).join(',').size() + size(items) + items.count()",
    "=items.map(r, r.parts).map(r, r[0].title)",
  ])("%s works, and is not warned of", async (expression) => {
    expect(said(listing(expression))).toEqual([]);
    expect(await listWith(listing(expression))).toBe(200);
  });

  test("is warned of reading a field that may be left out, and of a value that it never has", () => {
    expect(said(listing("=items.map(r, r.note)", "unset: omit"))).toEqual([
      expect.stringMatching(/r.note may be left out/),
    ]);
    expect(said(listing("=items.map(r, r.?note)", "unset: omit"))).toEqual([]);
    expect(said(listing("=items.filter(r, r.kind == 'peom')"))).toEqual([
      expect.stringMatching(/Did you mean "poem"/),
    ]);
  });
});

const event = (type) => `events: { types: { made: { on: book.create, ${type} } } }`;
const route = (keys) => `endpoints: { routes: { "GET /books/{id}": { operation: book.get, ${keys} } } }`;
const OLDER = "versions: { current: v2, older: { v1: { differs: [{ field: book.name, named: title }] } } }";

test.each([
  ["a reply", route("body: { a: =record.nmae }"), /record has no member "nmae"/],
  ["a header", route("headers: { X-A: =has(record.nmae) }"), /no member "nmae"/],
  ["a merge", route("body: { ...: =record.parts, a: 1 }"), /no object/],
  ["a whole shape", "    shape: =record.name", /no object/],
  ["a shape", "    shape: { a: =record.nmae }", /no member "nmae"/],
  [
    "a reply after a shape",
    `    shape: { a: =record.name }\n${route("body: =record.name")}`,
    /Choose from: a\./,
  ],
  ["an event's body", event("body: =record.nmae"), /no member "nmae"/],
  ["an event's header", event("headers: { X-A: =previous.nmae }"), /previous has no member "nmae"/],
  ["an event's records", event("records: { at: =self.home }, body: =records.at.lable"), /"label"/],
  ["an event's vars", event("vars: { v: { one: =self.name } }, body: =vars.v.ome"), /"one"/],
  ["an error's data", "errors: { data: { kind: a }, body: =error.data.knid }", /"kind"/],
  [
    "an error's record",
    "    operations: { create: { failAfter: [{ when: =true, error: forbidden }] } }\nerrors: { body: =error.record.nmae }",
    /"name"/,
  ],
  ["a route's parameters", route("where: { name: =request.params.idd }"), /Did you mean "id"/],
  [
    "a request's headers",
    route(`headers: { X-A: "=request.headers[?'X-Trace']" }`),
    /Did you mean "x-trace"/,
  ],
  ["an older version", `${route("body: =record.name + '!'")}\n${OLDER}`, /"name".*for book .* in version v1/],
  [
    "another resource",
    "endpoints: { replies: { record: { body: =record.name + '!' } } }",
    /"name".*for shelf/,
  ],
])("what is not there is warned of in %s", (_, rest, warning) => {
  expect(said(spec(rest))).toEqual([expect.stringMatching(warning)]);
});

test.each([
  ["only some resources have", "endpoints: { replies: { record: { body: { a: =record.name } } } }"],
  [
    "a version is asked for first",
    `${route(`body: "=version == 'v1' ? record.title : record.name"`)}\n${OLDER}`,
  ],
  [
    "a shape merges in",
    `    shape: { ...: =record, a: 1 }\n${route("body: =record.name + string(record.a)")}`,
  ],
  ["a shape merges from JSON", `    shape: { ...: =self.extra }\n${route("body: =record.any + 1")}`],
  [
    "a version without the route lacks",
    `${route("body: =record.name + '!'")}\n${OLDER.replace("[{", '[{ route: "GET /books/{id}", absent: true }, {')}`,
  ],
])("a template may read what %s", (_, rest) => {
  expect(said(spec(rest))).toEqual([]);
});
