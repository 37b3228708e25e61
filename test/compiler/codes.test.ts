import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { DIAGNOSTIC_CODES } from "../../src/core/model/diagnostic-codes.js";
import { compileSpec, parseSeed, type DiagnosticCode } from "../../src/index.js";
import { ROOT, scratchFile } from "../support/files.js";
import { ninefold } from "../support/process.js";
import { compile } from "../support/service.js";

const fields = (written) => `ninefold: 1\nresources: { item: { fields: { ${written} } } }\n`;
const ITEM = fields("n: { type: integer }, pin: { type: string, writeOnly: true }");
const computed = (expression) => ITEM.replace("n: {", `c: { type: json, computed: "${expression}" }, n: {`);

// Each spec has one mistake.
const SPECS: Record<Exclude<DiagnosticCode, "invalid_record">, string[]> = {
  invalid_yaml: ["a: [", "a: *nowhere"],
  not_a_spec: ["- a"],
  too_large: [`a: ${"[".repeat(101)}${"]".repeat(101)}`, computed(`='${"a".repeat(20_000)}'`)],
  unknown_key: [`${ITEM}colour: red`],
  missing_key: [fields("n: { type: array }"), fields("m: { type: string }, n: {}")],
  misplaced_key: [fields("n: { type: string, scale: 2 }")],
  invalid_value: [`${ITEM}limits: { timeout: soon }`, `${ITEM}endpoints: { unset: drop }`],
  wrong_type: [fields("n: { type: string, required: 3 }"), computed("=1 + 'a'")],
  unknown_name: [fields("n: { type: ref, to: nothing }"), computed("=self.nothing")],
  reserved_name: [fields("nf_n: { type: string }")],
  duplicate: [`${ITEM}ninefold: 1`],
  conflict: [fields("n: { type: integer, minimum: 2, maximum: 1 }")],
  unsuitable: [`${ITEM}events: { types: { seen: item.get } }`],
  cycle: [computed("=self.c")],
  invalid_route: [`${ITEM}endpoints: { routes: { GET /item: item.get } }`],
  invalid_expression: [computed("=1 +")],
  unsupported_expression: [computed("=self['n' + '']")],
  unset_value: [computed("=self.n + 1")],
  exposes_data: [computed("=self.pin")],
  insecure: [`${ITEM}endpoints: { routes: { "GET /items/{id}": item.delete } }`],
  unreachable: [`${ITEM}auth: { schemes: { key: { type: apiKey } } }`],
  data_loss: [
    fields("n: { type: array, items: { type: object, fields: { m: { type: string, writeOnly: true } } } }"),
  ],
  mislabelled_body: [`${ITEM}endpoints: { routes: { GET /a: { mediaType: text/csv, body: [1] } } }`],
  no_effect: [`${ITEM}endpoints: { list: { page: { name: p } } }`],
  not_evaluated: [`${ITEM}service: { summary: =self.n }`],
  code_not_loaded: [`${ITEM}service: { code: { file: nowhere.ts } }`],
};

test.each(Object.entries(SPECS))("%s is reported", (code, specs) => {
  for (const spec of specs) expect(compileSpec(spec).diagnostics, spec).toMatchObject([{ code }]);
});

test("a seed's mistakes have codes", () => {
  expect(() => parseSeed(compile(ITEM), "records: { item: [{ id: a, n: many }] }")).toThrow(
    /code: invalid_record/,
  );
});

test("the manual lists every code", () => {
  const page = readFileSync(join(ROOT, "docs/reference/spec.md"), "utf8").split("## Diagnostics")[1];
  expect([...page.matchAll(/^\| `(\w+)` \|/gm)].map(([, code]) => code)).toEqual(DIAGNOSTIC_CODES);
});

test("check shows the code, below the line that editors read and in JSON", async () => {
  const file = scratchFile("service.yaml", `${ITEM}colour: red`);
  const [text, json] = await Promise.all([ninefold(["check", file]), ninefold(["check", file, "--json"])]);
  expect(text.stdout).toMatch(
    /service\.yaml:3:1: error: Unknown key "colour"\..*\n(.*\|.*\n)+ {2}code: unknown_key\n/,
  );
  expect(JSON.parse(json.stdout).diagnostics).toMatchObject([
    { severity: "error", code: "unknown_key", line: 3 },
  ]);
});

test("a function's value is refused for holding a ref, not for spelling one", () => {
  const messages = (returns) =>
    compileSpec(`${ITEM}service: { code: { file: nowhere.ts, functions: { f: { returns: ${returns} } } } }`)
      .diagnostics.map(({ message }) => message)
      .join();
  const nested =
    "{ type: map, values: { type: object, fields: { a: { type: array, items: { type: ref, to: item } } } } }";
  expect(messages(nested)).toContain("cannot take or give a record");
  expect(messages("{ type: json, default: { type: ref } }")).not.toContain("cannot take or give a record");
});
