import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { dirname, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { parse, stringify } from "yaml";
import { importOpenApi } from "../../../src/tools/import/import.js";
import { ROOT, scratchFile } from "../../support/files.js";
import { launch, ninefold } from "../../support/process.js";
import { object, op, openapi, string, things } from "./support.js";

const DOCUMENT = openapi({
  ...things(object({ id: string, name: string })),
  "/things/{id}/poke": { post: op(204) },
});

function files(text: string | Buffer) {
  const source = scratchFile("openapi.json", text);
  return { source, spec: join(dirname(source), "service.yaml") };
}

test("import writes a spec that passes check, and overwrites only with --force", async () => {
  const { source, spec } = files(`\ufeff${DOCUMENT}`);
  const { code, stdout } = await ninefold(["import", source, "-o", spec, "--json"]);
  expect([code, JSON.parse(stdout)]).toEqual([
    0,
    {
      operations: 5,
      bound: 4,
      unbound: [{ method: "POST", path: "/things/{id}/poke", reason: expect.any(String) }],
      warnings: [
        {
          kind: "member",
          message: expect.any(String),
          places: [expect.stringMatching(/post.*id$/), expect.stringMatching(/patch.*id$/)],
        },
      ],
    },
  ]);
  expect((await ninefold(["check", spec])).code).toBe(0);
  writeFileSync(spec, "mine");
  expect(await ninefold(["import", source, "-o", spec])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--force"),
  });
  expect(readFileSync(spec, "utf8")).toBe("mine");
  expect((await ninefold(["import", source, "-o", spec, "--force"])).stdout).toContain(
    "POST /things/{id}/poke: It is an action",
  );
  expect(readFileSync(spec, "utf8")).toContain("ninefold: 1");
  expect((await ninefold(["import", source, "-o", source, "--force"])).code).toBe(1);
  expect(readFileSync(source, "utf8")).toContain(DOCUMENT);
});

test("no reference outside the document is followed", async () => {
  let connections = 0;
  const server = createServer((socket) => (connections++, socket.destroy())).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const remote = { $ref: `http://127.0.0.1:${(server.address() as AddressInfo).port}/a.json` };
  const local = { $ref: scratchFile("other.json", JSON.stringify(object({ outside: string }))) };
  const { source, spec } = files(openapi(things(object({ id: string, remote, local }))));
  const { code, stderr } = await ninefold(["import", source, "-o", spec]);
  expect([code, connections]).toEqual([0, 0]);
  expect(stderr).toContain(`${local.$ref} is outside the document, and was not followed. At #/paths`);
  expect(readFileSync(spec, "utf8")).toContain("local: { type: json }");
});

test("a document without operations gets a message and no file", async () => {
  const { source, spec } = files('{"openapi": "3.1.0", "webhooks": {"a": {}}}');
  const { code, stderr } = await ninefold(["import", source, "-o", spec]);
  expect([code, stderr, existsSync(spec)]).toEqual([
    1,
    expect.stringMatching(/no operations.*webhooks/),
    false,
  ]);
});

test.each([
  ["", "not an OpenAPI document"],
  ["ninefold: 1", "spec already"],
  ["swagger: '1.2'", "version 1.2"],
  ['{"openapi": "3.0.0",\n"paths": {},\n"paths": {}}', "api:3:1"],
  ['{"openapi": "3.0.0",\n"paths": {"/a": 1, "\\/a" : 2}}', "api:2:20"],
  ['{"openapi": "3.0.0",\n"paths": {"/a', "api:2:14"],
  ["openapi: 3.0.0\n---\nopenapi: 3.0.0", "more than one document"],
  ["openapi: 3.0.0\npaths: &a { b: *a }", "holds itself"],
])("%j is refused", (text, message) => {
  expect(() => importOpenApi(text, "api")).toThrow(message);
});

test("a large JSON document is read in little memory", async () => {
  const filler = Array.from({ length: 200_000 }, (_, index) => ({ 'a":': `\\"${index}":` }));
  const { source, spec } = files(JSON.stringify({ ...JSON.parse(DOCUMENT), "x-filler": filler }, null, 1));
  const env = { NODE_OPTIONS: "--max-old-space-size=128" };
  expect((await ninefold(["import", source, "-o", spec], { env })).stdout).toContain("4 of 5 operations");
});

test("YAML gives what JSON gives, with any line endings, and its merges count", () => {
  const yaml = stringify(parse(DOCUMENT));
  for (const text of [yaml, yaml.replaceAll("\n", "\r\n"), yaml.replaceAll("\n", "\r")])
    expect(importOpenApi(text)).toEqual(importOpenApi(DOCUMENT));
  const merged =
    "openapi: 3.0.0\nx-item: &item { post: { responses: {} } }\npaths: { /a: { <<: *item }, /b: *item }";
  expect(importOpenApi(merged).operations).toBe(2);
});

test("the script that tries imports drives every route, and stops on no document", async () => {
  const example = { $id: "twice", $ref: "elsewhere.json" };
  const Thing = object({ id: string, name: { ...string, example } }, [], { example });
  const { source } = files(openapi({ ...things(Thing), "/things/{id}/poke": { post: op(204) } }));
  writeFileSync(join(dirname(source), "broken.json"), "{");
  const { code, stdout } = await launch(process.execPath, [
    join(ROOT, "scripts/try-import.js"),
    dirname(source),
  ]).ended;
  expect([code, stdout]).toEqual([0, expect.stringContaining("| All | 5 | 4 | 4 | 0 | 1 | 1 |")]);
  expect(stdout).toContain("| broken.json: not imported | 0 |");
});

test("odd text in a document reads back from the spec as it was, and leaves no unprintable sign in it", () => {
  const values = [
    "yes",
    "<<",
    "a, b",
    "a: b",
    "a #b",
    "a\u00a0",
    "a\n\nb",
    "\u009b\u0085",
    "\u2028",
    "\ufeffa",
  ];
  const { spec } = importOpenApi(openapi(things(object({ id: string, odd: { ...string, enum: values } }))));
  expect(parse(spec).resources.thing.fields.odd.enum).toEqual(values);
  expect(spec).not.toMatch(/[\u007f-\u009f\u2028\ufeff]/);
});
