import { expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";
import { compile } from "../support/service.js";

const withEndpoints = (endpoints) => `ninefold: 1
resources:
  shelf: { fields: { room: { type: string } } }
  book:
    fields:
      shelf: { type: ref, to: shelf }
      title: { type: string }
      pin: { type: string, writeOnly: true }
      copies: { type: integer, readOnly: true }
endpoints:
  ${endpoints}`;
const route = (line) => `routes:\n    ${line}`;

test.each([
  [route("GET /books: book.get"), /does not say which/],
  [route("GET /books/{title}: book.get"), /does not say which/],
  [
    route("POST /rooms/{r}/books: { operation: book.create, params: { r: shelf.room } }"),
    /which shelf it is under/,
  ],
  [route("GET /books/{b}: { operation: book.get, params: { b: id, c: id } }"), /The path has no \{c\}/],
  [route("GET /books/{id}/{id}: book.get"), /twice/],
  [route("GET /books/{a}{b}: book.get"), /a method and a path/],
  [route("GET /pins/{pin}: book.list"), /is secret/],
  [route("PUT /books/{id}: { operation: book.update, input: { copies: 1 } }"), /read-only/],
  [
    route("PUT /books/{id}: { operation: book.update, replace: true, request: { only: [title] } }"),
    /would unset/,
  ],
  [route("GET /books/{id}: { operation: book.get, allow: true }"), /without an operation/],
  [route("GET /books: { description: Nothing }"), /needs an "operation"/],
  [route("GET /page: { mediaType: text/html, body: =request.path }"), /must be constant/],
  [route("DELETE /books/{id}: { operation: book.delete, body: {} }"), /cannot have a body/],
  ["request: { names: { titel: Title } }", /Did you mean "title"/],
  ["request: { names: { title: pin } }", /same place/],
  ["resources: { boko: { plural: books } }", /Did you mean "book"/],
  ["list: { filters: { code: pin } }", /give the secret/],
  ["list: { filters: { n: { field: copies, default: many } } }", /must be an integer/],
  ["list: { filters: { n: { field: copies, operator: contains } } }", /takes these operators/],
  [
    `list: { by: page, page: { name: limit } }\n  ${route("GET /books: book.list")}`,
    /two parameters named "limit"/,
  ],
])("%s is explained", (endpoints, explanation) => {
  expect(mistakesOf(withEndpoints(endpoints))).toEqual([expect.stringMatching(explanation)]);
});

test.each([
  ["{ data: =items, more: =page.has_more }", false],
  ["{ link: =page.link }", false],
  ["{ total: =page.total }", true],
  ["{ all: =page }", true],
])("a list with the body %s is counted: %s", (body, counted) => {
  const { routes } = compile(withEndpoints(`replies: { list: { body: ${body} } }`)).endpoints;
  expect(routes.find(({ operation }) => operation.id === "book.list")?.list.counted).toBe(counted);
});

test("a shared parameter that no path has is pointed out", () => {
  expect(mistakesOf(withEndpoints("params: { idd: id }"), "warning")).toEqual([
    expect.stringMatching(/No path has \{idd\}/),
  ]);
});
