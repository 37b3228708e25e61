import { expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";
import { compile } from "../support/service.js";

const specOf = (fields, rest = "") =>
  `ninefold: 1\nauth: none\nresources:\n  doc:\n    fields: { ${fields} }\n${rest}`;
const FILES = "one: { type: file }, all: { type: array, items: { type: file } }";
const routed = (route) => specOf(FILES, `endpoints:\n  routes:\n    ${route}`);

test.each([
  [specOf("a: { type: file, maxSize: 41gb }"), "up to 40gb"],
  [specOf("a: { type: file, accept: png }"), "must be a media type"],
  [specOf("a: { type: string, maxSize: 1mb }"), "does not apply to the type string"],
  [specOf("a: { type: file, writeOnly: true }"), "does not apply to a file"],
  [specOf("a: { type: file, filter: true }"), "needs a single value"],
  [specOf("a: { type: file, default: { name: x } }"), "must be an uploaded file"],
  [specOf("a: { type: map, values: { type: file } }"), "A file cannot be here"],
  [specOf("a: { type: object, fields: { b: { type: file } } }"), "A file cannot be here"],
  [specOf(`${FILES}, b: { type: string, computed: =self.one.key }`), 'has no field "key"'],
  [specOf(FILES, "    actions: { fake: { set: { one: \"={'name': 'x'}\" } } }"), "a file"],
  [
    specOf(FILES, "    actions: { give: { returns: { type: file, computed: =self.one } } }"),
    "A file cannot be here",
  ],
  [routed("GET /d/{id}: { operation: doc.get, file: none }"), "file of doc.get named"],
  [routed("GET /d: { operation: doc.list, file: one }"), "file of doc.list named"],
  [routed("GET /d/{id}: { operation: doc.get, file: all }"), "needs {index}"],
  [routed("GET /d/{id}: { operation: doc.get, file: one, status: 201 }"), "does not apply to a file"],
  [
    routed("PUT /d: { operation: doc.update, file: one, where: { id: =request.body.id } }"),
    "cannot read request.body",
  ],
  ...["Content-Security-Policy", "etag", "X-Content-Type-Options", "Accept-Ranges", "Content-Range"].map(
    (name) => [
      routed(`GET /d/{id}: { operation: doc.get, file: one, headers: { ${name}: x } }`),
      `A download sets ${name} itself`,
    ],
  ),
  [routed("GET /_file: doc.list"), "is kept for the runtime"],
])("mistake %#", (spec, message) => {
  expect(mistakesOf(spec).join("\n")).toContain(message);
});

test("limits on files are idle without any", () => {
  expect(mistakesOf(specOf("a: { type: string }", "limits: { storage: 1gb }"), "warning").join()).toContain(
    "holds files",
  );
});

test("only what may be read or written has a conventional route", () => {
  const fields = `${FILES}, fixed: { type: file, immutable: true }, inner: { type: file, hidden: true }`;
  const routes = compile(specOf(fields)).endpoints.routes.filter(({ file }) => file !== undefined);
  expect(routes.map(({ method, path }) => `${method} ${path}`)).toEqual([
    "GET /docs/{id}/one",
    "PUT /docs/{id}/one",
    "GET /docs/{id}/all/{index}",
    "POST /docs/{id}/all",
    "GET /docs/{id}/fixed",
    "PUT /docs/{id}/inner",
  ]);
});
