import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compileSpec, openService } from "../../src/index.js";
import { ninefold } from "../support/process.js";
import { project } from "../support/project.js";

const SPEC = `ninefold: 1
auth: none
service:
  code:
    file: code.ts
    functions:
      twice: { parameters: { n: { type: integer } }, returns: { type: integer } }
resources: { note: { fields: { n: { type: integer } } } }
versions:
  current: b
  older: { a: { differs: [{ field: note.n, down: =twice(value), up: =value / 2 }] } }
`;

function read(files) {
  const file = join(project({ "service.yaml": SPEC, ...files }), "service.yaml");
  return compileSpec(SPEC, file, { code: "read" });
}

test("check and diff run none of the code, and serve finds what only running shows", async () => {
  const folder = project({
    "service.yaml": SPEC,
    "code.ts": `import { writeFileSync } from "node:fs";
      writeFileSync(new URL("ran", import.meta.url), "");
      module.exports = { thrice: (n) => 3 * n };`,
  });
  const elsewhere = project({
    "service.yaml": SPEC.replace(
      "{ n: { type: integer } } } }",
      "{ n: { type: integer }, m: { type: string } } } }",
    ),
  });
  const [check, diff] = await Promise.all([
    ninefold(["check", folder]),
    ninefold(["diff", elsewhere, folder]),
  ]);
  expect(check).toMatchObject({ code: 0, stdout: expect.stringContaining("No mistakes, 0 warnings.") });
  expect(diff).toMatchObject({ code: 1, stdout: expect.stringContaining("breaking"), stderr: "" });
  expect(existsSync(join(folder, "ran"))).toBe(false);

  const missing = expect.stringContaining('code.ts exports no function "twice"');
  const db = join(folder, "data.db");
  expect(
    await Promise.all([
      ninefold(["check", folder, "--run-code"]),
      ninefold(["serve", folder, "--db", db, "--port", "0"]),
    ]),
  ).toMatchObject([
    { code: 1, stdout: missing },
    { code: 1, stderr: missing },
  ]);
  expect([existsSync(join(folder, "ran")), existsSync(db)]).toEqual([true, false]);
});

test.each([
  "export async function twice() {}",
  "export function twice(n: number): number;\nexport function twice(n) { return n; }",
  'import { make } from "not-installed"; export const other = 1, twice = await make();',
  "const own = () => 1; export { own as twice };",
  "export const { twice } = { twice() {} };",
  'export { twice } from "./more.js";',
  'export * from "./more";',
  'export * from "not-installed";',
  "export default { twice() {} };",
  "exports.twice = () => 1;",
  "var package = 010; exports.twice = () => package; return;",
  "export let twice = null; twice = () => 1;",
  'import { Shape } from "./gone.js"; import data from "./data.json"; export const twice = (a: Shape) => data;',
])("reading accepts %s", (code) => {
  const more = 'export * from "./code.js"; export const twice = () => { throw 1; };';
  expect(
    read({ "code.ts": `${code}\nthrow new Error();`, "more.ts": more, "data.json": '{"a":1}' }).diagnostics,
  ).toEqual([]);
});

test.each([
  ["export const twise = () => 1;", /exports no function "twice". Did you mean "twise"/],
  ["export const twice = 2;", /exports no function "twice"/],
  ["function twice() {}\nexport type { twice };", /exports no function "twice"/],
  ['export * from "./more.js"; // export const twice', /exports no function "twice"/],
  ["const a = 1;\nconst = 2;", /does not load: code\.ts:2:\d+: Unexpected token\./],
  ['import "./broken.js";', /does not load: broken\.ts:1:\d+: /],
  ['\nimport "./gone.js";', /does not load: code\.ts:2:8: Cannot find module '.\/gone.js'/],
])("reading refuses %s", (code, message) => {
  const { diagnostics } = read({ "code.ts": code, "more.ts": "export const b = () => 1;", "broken.ts": "}" });
  expect(diagnostics.map((one) => `${one.message} ${one.hint}`)).toEqual([expect.stringMatching(message)]);
});

test("a model whose code was only read cannot be served", async () => {
  const { model } = read({ "code.ts": "export const twice = (n) => 2 * n;" });
  const db = join(project({}), "data.db");
  await expect(openService(model!, { db })).rejects.toThrow("without running its code");
});
