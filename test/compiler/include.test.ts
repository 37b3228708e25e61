import { rmSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { checkSpecFile } from "../../src/compiler/load.js";
import { createOpenApi, diffSpecs, loadSpec } from "../../src/index.js";
import { encodeSchema } from "../../src/data/migrate/schema.js";
import { example, examplePath } from "../support/files.js";
import { project } from "../support/project.js";
import { serve } from "../support/service.js";

const main = (include, rest = "") => `ninefold: 1\ninclude: ${include}\nauth: none\n${rest}`;
const holding = (name) => `resources:\n  ${name}: {}\n`;
const resourcesOf = (folder) => [...loadSpec(folder).resources.keys()];

function said(files) {
  const folder = typeof files === "string" ? files : project(files);
  return checkSpecFile(folder).diagnostics.map(({ file, line, column, code, message, hint }) =>
    `${relative(folder, file)}:${line}:${column} ${code}: ${message} ${hint ?? ""}`
      .replaceAll(`${folder}/`, "")
      .trim(),
  );
}

test("examples/orders, split over three files, gives the same OpenAPI document and the same storage", () => {
  const { resources, states, endpoints, events, errors, ...rest } = parse(example("orders"));
  const { customer, order, refund } = resources;
  const routes = Object.entries(endpoints.routes);
  const some = (from, to) => ({ routes: Object.fromEntries(routes.slice(from, to)) });
  const text = stringify({
    ...rest,
    include: ["orders.yaml", "parts/*.yaml"],
    resources: { customer },
    endpoints: { ...endpoints, ...some(0, 5) },
  });
  const folder = project({
    "service.yaml": text,
    "orders.yaml": stringify({ resources: { order }, states, endpoints: some(5, 12), events }),
    "parts/refunds.yaml": stringify({ resources: { refund }, endpoints: some(12, undefined), errors }),
  });
  const [whole, split] = [loadSpec(examplePath("orders")), loadSpec(folder)];
  expect(said(folder)).toEqual([]);
  for (const version of whole.versions.all.keys())
    expect(JSON.stringify(createOpenApi(split, version))).toBe(JSON.stringify(createOpenApi(whole, version)));
  expect(encodeSchema(split)).toBe(encodeSchema(whole));
  const old = { file: examplePath("orders"), text: example("orders") };
  expect(diffSpecs(old, { file: join(folder, "service.yaml"), text }).changes).toEqual([]);
});

test("each mistake is at its own file and line, in the order of the files", () => {
  const folder = project({
    "service.yaml": main("[z.yaml, parts/a.md]", "limits: { bdy: 1mb }"),
    "z.yaml": "resources:\n  note:\n    fields:\n      n: { type: integer, default: =1 + self.nope }",
    "parts/a.md": "# More\n\n```yaml\nresources:\n  note:\n    fields:\n      m: { type: strng }\n```\n",
  });
  expect(said(folder)).toEqual([
    expect.stringMatching(/^service.yaml:4:11 unknown_key/),
    expect.stringMatching(/^z.yaml:4:46 unknown_name: note has no field "nope"/),
    expect.stringMatching(/^parts\/a.md:7:18 invalid_value/),
  ]);
  expect(checkSpecFile(folder).diagnostics[1].frame).toContain("4 |       n: { type: integer");
});

test.each([
  [
    "a value",
    "limits: { body: 1mb }",
    "\nlimits:\n  body: 2mb",
    '3:3 duplicate: "limits.body"',
    "4:11. Keep one.",
  ],
  [
    "an equal one",
    "limits: { body: 1mb }",
    "limits: { body: 1mb }",
    '1:11 duplicate: "limits.body"',
    "4:11. Keep one.",
  ],
  ["a mapping for a word", "", "auth: { roles: [a] }", '1:1 duplicate: "auth"', "3:1. Keep one."],
  [
    "a list",
    "events: { webhooks: { retries: [1s] } }",
    "events: { webhooks: { retries: [2s] } }",
    '1:23 duplicate: "events.webhooks.retries"',
    "4:23. Lists are not joined, so write the whole list in one place.",
  ],
])("%s given twice names both places", (_, first, second, here, there) => {
  expect(said({ "service.yaml": main("a.yaml", `${first}\n${holding("note")}`), "a.yaml": second })).toEqual([
    `a.yaml:${here} is given twice: here, and at service.yaml:${there}`,
  ]);
});

test("each file may have its own heading, anchors and empty parts, and one reached twice counts once", () => {
  const heading = "ninefold: 1\n$schema: s.json\nx-text: &text { type: string }\nstates:\n";
  const folder = project({
    "service.yaml": `${heading}include: [a.yaml, b/b.yaml, empty.yaml, link.yaml]\nresources:`,
    "a.yaml": `${heading}include: common.json\nresources: { a: { fields: { t: *text } } }`,
    "b/b.yaml": `${heading}include: '..\\common.json'\n${holding("b")}`,
    "common.json": '{ "resources": { "c": {} } }',
    "empty.yaml": "# Nothing yet.\n",
  });
  symlinkSync("a.yaml", join(folder, "link.yaml"));
  expect(said(folder)).toEqual([]);
  expect(resourcesOf(folder)).toEqual(["a", "c", "b"]);
});

test.each([
  ["parts/*.yaml", ["a", "b"]],
  ["parts/*", ["a", "b", "c"]],
  ["parts/*.{yml,json}", ["c"]],
  ["./parts/**/*.yaml", ["a", "b", "d"]],
  ["parts/**", ["a", "b", "c", "d"]],
  ["*/deep/d*.yaml", ["d"]],
  ["**/*.yaml", ["a", "b", "d", "e"]],
  ["*.yaml", ["e"]],
])("the pattern %s finds %j, and nothing that an editor left", (pattern, found) => {
  const folder = project({
    "service.yaml": main(`"${pattern}"`),
    "parts/b (new).yaml": holding("b"),
    "parts/a.yaml": holding("a"),
    "parts/c.yml": holding("c"),
    "parts/deep/d.yaml": holding("d"),
    "zoë.yaml": holding("e"),
    ...Object.fromEntries(
      ["a.yaml~", "._a.yaml", ".a.yaml.swp", "code.ts", "x.yaml/notes.txt", "node_modules/p/p.yaml"].map(
        (name) => [`parts/${name}`, "]["],
      ),
    ),
  });
  symlinkSync("..", join(folder, "parts/deep/up"));
  expect(resourcesOf(folder)).toEqual(found);
});

test.each([
  [
    "[biling.yaml]",
    { "billing.yaml": "" },
    'service.yaml:2:11 unknown_name: There is no file biling.yaml. Did you mean "billing.yaml"?',
  ],
  ["prts/*.yaml", {}, "service.yaml:2:10 unknown_name: There is no folder prts/."],
  ["service.yaml", {}, "service.yaml:2:10 cycle: This makes a cycle: service.yaml includes service.yaml."],
  [
    "a.yaml",
    { "a.yaml": "include: p/b.yaml", "p/b.yaml": "\ninclude: [../a.yaml]" },
    "p/b.yaml:2:11 cycle: This makes a cycle: a.yaml includes p/b.yaml includes a.yaml.",
  ],
  ["p", { "p/a.yaml": "" }, "service.yaml:2:10 not_a_spec: p is not a file."],
  ["[{ a: b }]", {}, "service.yaml:2:11 wrong_type:"],
  ["a.yaml", { "a.yaml": "a: 1\nb: [" }, "a.yaml:2:5 invalid_yaml:"],
  ["a.yaml", { "a.yaml": "- 1" }, "a.yaml:1:1 not_a_spec:"],
  ["a.yaml", { "a.yaml": "\nopenapi: 3.1.0" }, "a.yaml:2:1 not_a_spec: This is an OpenAPI document"],
  ["a.yaml", { "a.yaml": Buffer.from("\n# café", "latin1") }, "a.yaml:2:6: This character is not UTF-8"],
  [
    "a.yaml",
    { "a.yaml": "#".repeat(4 * 1024 * 1024 + 1) },
    "service.yaml:2:10 too_large: a.yaml is larger than 4mb.",
  ],
])("include: %s is one mistake, and causes no others (%#)", (include, files, message) => {
  const text = main(include, "states: { gone: { status: { values: [a], initial: a } } }");
  expect(said({ "service.yaml": text, ...files })).toEqual([expect.stringContaining(message)]);
});

test("a pattern that matches nothing is warned of, and the number of files has a limit", () => {
  const parts = Array.from({ length: 1000 }, (_, index) => [`p/${index}.yaml`, ""]);
  const text = main("[p/*.yml, p/*.yaml]", holding("a"));
  const folder = project({ "service.yaml": text, ...Object.fromEntries(parts) });
  const warning = "service.yaml:2:11 no_effect: No file matches p/*.yml.";
  expect(said(folder)).toEqual([
    warning,
    expect.stringContaining("too_large: A spec may have at most 1000 files"),
  ]);
  rmSync(join(folder, "p/0.yaml"));
  expect(said(folder)).toEqual([warning]);
});

test.each([
  ["CRLF and a byte-order mark", (text) => `\uFEFF${text.replaceAll("\n", "\r\n")}`],
  ["UTF-16", (text) => Buffer.from(`\uFEFF${text}`, "utf16le")],
  ["CR alone", (text) => text.replaceAll("\n", "\r")],
])("files saved with %s keep their lines", (_, save) => {
  expect(
    said({ "service.yaml": save(main("a.yaml")), "a.yaml": save("# é\nresources:\n  a: { fieds: {} }\n") }),
  ).toEqual([expect.stringMatching(/^a.yaml:3:8 unknown_key/)]);
});

test("code is found from the file that names it, and a failing expression is logged with its own file", async () => {
  const folder = project({
    "code.js": "export const twice = () => 0;",
    "parts/code.js": "export const twice = (n) => 2 * n;",
    "parts/a.yaml": `service:
  code: { file: code.js, functions: { twice: { parameters: { n: { type: integer } }, returns: { type: integer } } } }
resources:
  note: { fields: { n: { type: integer, required: true }, m: { type: integer, default: =twice(6 / self.n) } } }`,
  });
  const { api, faults } = await serve(main("parts/a.yaml"), { file: join(folder, "service.yaml") });
  expect((await api.create("/notes", { n: 2 })).m).toBe(6);
  await api.post("/notes", { n: 0 });
  expect(faults()).toEqual([expect.stringContaining(join(folder, "parts/a.yaml:4:"))]);
});

test("diff places a change in its file, covers it, and says when both specs include the same one", () => {
  const text = main("a.yaml");
  const spec = (field) => ({
    file: join(project({ "a.yaml": `resources:\n  a:\n    fields:\n      ${field}` }), "service.yaml"),
    text,
  });
  const [old, next] = [spec("x: { type: string }"), spec("y: { type: string, was: x }")];
  const { changes, cover, shared } = diffSpecs(old, next);
  expect(changes[0]).toMatchObject({ severity: "breaking", place: expect.stringMatching(/a\.yaml:4:/) });
  expect(cover?.differs).toEqual(["- { field: a.y, named: x }"]);
  expect(shared).toBeUndefined();
  expect(diffSpecs({ file: join(next.file, "../old.yaml"), text }, next).shared).toEqual([
    expect.stringMatching(/a\.yaml$/),
  ]);
});
