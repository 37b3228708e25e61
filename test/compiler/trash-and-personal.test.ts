import { expect, test } from "vitest";
import { desk } from "../support/accounts.js";
import { mistakesOf } from "../support/mistakes.js";
import { compile } from "../support/service.js";

const specOf = (doc, rest = "auth: none") => `ninefold: 1\nresources:\n  doc: { ${doc} }\n${rest}`;
const allowing = (doc, rule) =>
  specOf(doc, `auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, doc.delete: "${rule}" } }`);
const PERSONAL = "fields: { name: { type: string, personal: true } }";
const routesOf = (spec) => compile(spec).endpoints.routes.map(({ method, path }) => `${method} ${path}`);

test.each([
  [specOf("trash: true"), "must be a duration"],
  [specOf("trash: 1d, fields: { trashed_at: { type: timestamp } }"), 'has a field "trashed_at" already'],
  [
    specOf("trash: 1d, fields: { trashed: { type: boolean, filter: true } }"),
    'two parameters named "trashed"',
  ],
  [specOf("trash: 1d, actions: { restore: {} }"), 'has an operation "restore" already'],
  [specOf("trash: 1d, actions: { hide: { set: { trashed_at: =now } } }"), "is kept by the runtime"],
  [specOf("operations: { restore: true }"), '"restore" needs "trash"'],
  [specOf("operations: { erase: true }"), 'needs a field that is "personal"'],
  [
    specOf("id: { kind: client }, fields: { id: { type: string, personal: true } }"),
    "An id cannot be erased",
  ],
  [
    specOf("fields: { a: { type: object, fields: { b: { type: string, personal: true } } } }"),
    "only to a resource's own fields",
  ],
  [specOf("fields: { a: { type: string, personal: true, computed: x } }"), "a computed field is not stored"],
  [
    specOf("fields: { a: { type: string, personal: true }, n: { type: integer, counter: { per: a } } }"),
    "would outlast it",
  ],
  [
    allowing("trash: 1d, operations: { delete: { input: { why: { type: string } } } }", "=has(input.why)"),
    "Give it an entry of its own",
  ],
  [allowing("trash: 1d", "=size(self.id) % 2 == 0"), "doc.trashed cannot take this rule"],
  [
    specOf("fields: { a: { type: array, items: { type: ref, to: doc }, onErase: keep } }"),
    "needs a single ref",
  ],
  [desk().replace("  member:\n", "$&    trash: 1d\n"), "cannot go to the trash"],
])("mistake %#", (spec, message) => {
  expect(mistakesOf(spec).join("\n")).toContain(message);
});

test("reading a personal field unguarded is warned of, even if it is required", () => {
  const fields =
    "a: { type: string, required: true, personal: true }, b: { type: integer, computed: =size(self.a) }";
  expect(mistakesOf(specOf(`fields: { ${fields} }`), "warning").join()).toContain("self.a may be erased");
});

test("a spec has these routes and names only where it asks for them", () => {
  const plain = routesOf(specOf(""));
  const gained = (doc, rest?) => routesOf(specOf(doc, rest)).filter((route) => !plain.includes(route));
  expect(gained("trash: 1d")).toEqual(["POST /docs/{id}/restore", "POST /docs/{id}/purge"]);
  expect(gained("operations: { purge: false }", "auth: none\nservice: { records: { trash: 1d } }")).toEqual([
    "POST /docs/{id}/restore",
  ]);
  expect(gained("trash: false", "auth: none\nservice: { records: { trash: 1d } }")).toEqual([]);
  expect(gained(PERSONAL)).toEqual(["POST /docs/{id}/erase", "GET /docs/{id}/disclose"]);
  const own =
    "actions: { restore: {}, erase: {} }, fields: { trashed_at: { type: timestamp }, trashed: { type: boolean, filter: true } }";
  expect(gained(own)).toEqual(["POST /docs/{id}/restore", "POST /docs/{id}/erase"]);
});

test("a wildcard does not open what the rule of delete closes", () => {
  const { allow } = compile(
    allowing(`trash: 1d, ${PERSONAL}`, "=caller.id == 'root'").replace('"*"', "doc.*"),
  ).auth;
  for (const name of ["trashed", "restore", "purge", "erase", "disclose"])
    expect(allow.get(`doc.${name}`)).toMatchObject({ source: "caller.id == 'root'" });
});

test.each([
  ["delete", []],
  ["get", ["erase"]],
])("without %s, a wildcard opens only %j", (removed, opened) => {
  const spec = specOf(
    `operations: { ${removed}: false }, ${PERSONAL}`,
    `auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, doc.*: true } }`,
  );
  const { allow } = compile(spec).auth;
  expect(["erase", "disclose"].filter((name) => allow.get(`doc.${name}`))).toEqual(opened);
});

test("onErase that can reach nothing personal is warned of", () => {
  const spec = specOf("fields: { a: { type: ref, to: doc, onErase: cascade } }");
  expect(mistakesOf(spec, "warning").join()).toContain("leads to nothing personal");
});
