import { Ajv } from "ajv";
import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { compileSpec, formatDiagnostics, loadSpec } from "../../src/index.js";
import { example, scratchFile } from "../support/files.js";
import { mistakesOf } from "../support/mistakes.js";
import { ninefold } from "../support/process.js";

const ORDERS = example("orders");

function edit(...pairs: [string, string][]) {
  for (const [from] of pairs) expect(ORDERS).toContain(from);
  return pairs.reduce((spec, [from, to]) => spec.replace(from, () => to), ORDERS);
}

test("all mistakes come in one run, each with its place, and none twice", () => {
  const spec = edit(
    ["maxLength: 200", "maxLenght: 200"],
    [
      "amount: { type: integer, minimum: 1, required: true, filter",
      "amount: { type: intger, minimum: 1, required: true, filter",
    ],
    ["self.status == 'pending'", "self.status == 'pendng'"],
    ["else: order_not_paid", "else: order_unpaid"],
    ["to: shipped", "to: shiped"],
    ["order.cancel\n", "order.cancle\n"],
    ["'warehouse' in", "'wherehouse' in"],
    ["timeout: 10s", "timeout: 10"],
  );
  expect(mistakesOf(spec)).toEqual([
    '12:29 Unknown key "maxLenght". Did you mean "maxLength"?',
    expect.stringMatching(/^18:23 "type" must be one of .* Did you mean "integer"\?$/),
    '29:35 "pendng" is not one of the possible values. Did you mean "pending"?',
    '41:19 There is no error "order_unpaid". Did you mean "order_not_paid"?',
    '62:15 There is no state "shiped". Did you mean "shipped"?',
    '84:31 There is no operation "order.cancle". Did you mean "order.cancel"?',
    '99:18 "wherehouse" is not one of the possible values. Did you mean "warehouse"?',
    '125:12 "timeout" must be a duration such as 500ms, 30s, 5m, 2h or 7d.',
  ]);
});

test("an operation that was removed is not taken for a misspelt one", () => {
  const spec = `ninefold: 1
resources:
  charge: { operations: { update: false } }
  payment:
    fields: { charge: { type: ref, to: charge } }
    operations: { create: { effects: [{ update: =self.charge, set: {} }] } }
`;
  expect(mistakesOf(spec)).toEqual([expect.stringMatching(/"charge.update". If you have removed it/)]);
});

test("a diagnostic underlines the very name, inside has() too", () => {
  const { diagnostics } = compileSpec(
    edit(["=self.status == 'pending'", '"=has(self.noet)"']),
    "orders.yaml",
  );
  expect(formatDiagnostics(diagnostics).split("\n")).toEqual([
    'orders.yaml:29:30: error: order has no field "noet". Did you mean "note"?',
    "  28 |         require:",
    '  29 |           - that: "=has(self.noet)"',
    "     |                              ^^^^",
    "  code: unknown_name",
  ]);
});

test.each([
  ["=self.status == 'pending'", "=self.amount > 0 ? true : false", /not valid YAML.*double quotes/],
  ["=self.status == 'pending'", "=self.amount + 'x' == 1", /types do not fit/],
  ["=self.status == 'pending'", "=self.amount", /gives an integer, but a boolean is needed/],
  ["=self.status == 'pending'", "=amount > 1", /Did you mean "self.amount"/],
  ["=self.status == 'pending'", "=self.note == null", /Use has/],
  ["=self.status == 'pending'", "self.amount > 1", /starts with "="/],
  ["=self.status == 'pending'", "=now < self.created_at + duration('3 days')", /'1d12h'/],
  ["=self.status == 'pending'", "=[1].all(a, [1].all(b, [1].all(c, [1].all(d, true))))", /more than 3 deep/],
  ["=self.status == 'pending'", `=${"(".repeat(200)}true${")".repeat(200)}`, /maxDepth/],
  ["paid_at: =now", "status: paid", /only through a transition/],
  ["maxLength: 500", "pattern: '(?=a)'", /no lookaround/],
  ["maxLength: 500", "minimum: 1", /does not apply to the type string/],
  ["maxLength: 500", "writeOnly: true, filter: true", /give the value away/],
  ["default: usd", "default: usdd", /one of: usd, eur, gbp. Did you mean "usd"/],
  ["default: 0, readOnly", "required: true, readOnly", /nothing fills it/],
  ["      note:", "      id: { type: string }\n      note:", /"id" is implied/],
  ["      note:", "      note: { type: string }\n      note:", /given twice/],
  ["GET /orders/{id}:", "GET /orders/{oid}/{x}:", /path parameter|no field/],
  ['current: "2026-12-01"', "current: 1.10", /YAML reads 1.10 as the number 1.1.* Write "1.10"/],
  ["named: total", "named: note", /has a field "note" already/],
  ["ninefold: 1", "", /ninefold: 1/],
  ["ninefold: 1", "ninefold: 2", /"ninefold" must be 1/],
])("case %#: %s is explained", (from, to, explanation) => {
  expect(mistakesOf(edit([from, to]))).toEqual([expect.stringMatching(explanation)]);
});

test("an unguarded read of an unset field is a warning", () => {
  const warnings = (rule) => mistakesOf(edit(["=self.status == 'pending'", rule]), "warning");
  expect(warnings("=self.note == 'x'")).toEqual([expect.stringContaining("self.note may be unset")]);
  expect(warnings("=has(self.note) && self.note == 'x'")).toEqual([]);
  expect(warnings("=self.?note.orValue('') == 'x'")).toEqual([]);
});

test.each([
  ["filter(p, has(p.nick)).map(q, q.nick)", 0],
  ["filter(p, has(p.nick)).filter(p, p.id != '').sortBy(p, p.nick).map(p, p.nick)", 0],
  ["map(p, has(p.nick), p.nick)", 0],
  ["filter(p, !has(p.nick)).map(p, p.nick)", 1],
  ["filter(p, has(p.nick) || p.id != '').map(p, p.nick)", 1],
  ["sortBy(p, has(p.nick)).map(p, p.nick)", 1],
  ["map(p, has(p.city), p.nick)", 1],
])("reading items by %s has %i warnings", (loop, count) => {
  const spec = `ninefold: 1
resources:
  person: { fields: { nick: { type: string }, city: { type: string } } }
  team:
    fields:
      people: { type: array, items: { type: ref, to: person }, required: true }
      nicks: { type: array, items: { type: string }, computed: "=self.people.${loop}" }`;
  expect(mistakesOf(spec, "warning")).toEqual(
    Array(count).fill(expect.stringContaining("nick may be unset")),
  );
});

test.each([
  ["a byte-order mark and CRLF", "s.yaml", `\uFEFF${ORDERS.replaceAll("\n", "\r\n")}`],
  ["UTF-16", "s.yaml", Buffer.from(`\uFEFF${ORDERS}`, "utf16le")],
  ["big-endian UTF-16", "s.yaml", Buffer.from(`\uFEFF${ORDERS}`, "utf16le").swap16()],
  ["a replacement character of its own", "s.yaml", `# \uFFFD\n${ORDERS}`],
  ["one of its own in UTF-16", "s.yaml", Buffer.from(`\uFEFF# \uFFFD\n${ORDERS}`, "utf16le")],
  ["unquoted dates", "s.yaml", ORDERS.replace(/"(\d{4}-\d\d-\d\d)"/g, "$1")],
  [
    "extension keys",
    "s.yaml",
    `x-note: 1\n${ORDERS.replace("resources:\n", "resources:\n  x-shared: [1]\n")}`,
  ],
  ["JSON", "s.json", JSON.stringify(parse(ORDERS), null, "\t")],
  [
    "Markdown",
    "s.md",
    `# Orders\n\n\`\`\`sh\nno: spec\n\`\`\`\n${ORDERS.split(/\n(?=\w)/)
      .map((part) => `Prose.\n\n\`\`\`yaml\n${part}\n\`\`\`\n`)
      .join("")}`,
  ],
])("a spec saved with %s works like a clean one", (_, name, content) => {
  const flatten = (model) =>
    JSON.stringify(model, (key, value) =>
      ["file", "place"].includes(key) ? undefined : value instanceof Map ? [...value] : value,
    );
  expect(flatten(loadSpec(scratchFile(name, content)))).toBe(flatten(compileSpec(ORDERS).model));
});

test.each([
  ["UTF-16 without a mark", Buffer.from(ORDERS, "utf16le"), /:1:2: .*UTF-16 without a byte-order mark/],
  ["big-endian UTF-16 without one", Buffer.from(ORDERS, "utf16le").swap16(), /:1:1: .*UTF-16 without/],
  ["broken UTF-16", Buffer.from("\uFEFFa: 1\r\nb: \uD800", "utf16le"), /:2:4: .*Save it as UTF-8/],
  ["UTF-16 cut short", Buffer.from("\uFEFFa: 12", "utf16le").subarray(0, -1), /:1:5: .*UTF-16.*cut short/],
  ["Latin-1 after a mark", Buffer.from("\xEF\xBB\xBFa: caf\xE9", "latin1"), /:1:7: .*Latin-1/],
  ["binary", Buffer.from([0x1f, 0x8b, 8, 0]), /:1:2: .*not text at all/],
])("a file that is %s is refused with the cause and the place", (_, bytes, message) => {
  expect(() => loadSpec(scratchFile("s.yaml", bytes))).toThrow(message);
});

test("a program may pass text that still has its byte-order mark", () => {
  expect(mistakesOf(`\uFEFF${ORDERS}`)).toEqual([]);
  expect(mistakesOf(`\uFEFF${JSON.stringify(parse(ORDERS))}`)).toEqual([]);
  expect(mistakesOf(`\uFEFF\`\`\`yaml\n${ORDERS}\n\`\`\`\n`, "error", "s.md")).toEqual([]);
});

test("a mistake in Markdown has the document's line", () => {
  const document = "# T\n\n```yaml\nninefold: 1\n```\n\n```yaml\nresources:\n  a: { feilds: {} }\n```\n";
  expect(mistakesOf(document, "error", "t.md")).toEqual(['9:8 Unknown key "feilds". Did you mean "fields"?']);
});

test("specs beyond the limits are refused", () => {
  const bomb = Array.from({ length: 12 }, (_, n) => `x-${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join(
    "\n",
  );
  expect(mistakesOf(`x-0: &a0 [1]\n${bomb}`)).toEqual([expect.stringContaining("at most 10000 times")]);
  expect(mistakesOf("x-loop: &a [*a]")).toEqual([expect.stringContaining("at most 100 levels")]);
  expect(mistakesOf(`x-deep: ${"[".repeat(20_000)}${"]".repeat(20_000)}`)).toEqual([
    expect.stringContaining("at most 100 levels"),
  ]);
  expect(() => loadSpec(scratchFile("big.yaml", "#".repeat(5_000_000)))).toThrow("the limit is 4mb");
  expect(() => loadSpec(scratchFile("latin.yaml", Buffer.from("a: 1\nb: caf\xe9", "latin1")))).toThrow(
    /:2:7: .*UTF-8/,
  );
});

test("no value in any place makes the compiler throw", () => {
  const places = (node, path: any[] = []) =>
    typeof node === "object"
      ? Object.keys(node).flatMap((key) => [[...path, key], ...places(node[key], [...path, key])])
      : [];
  const junk = fc.constantFrom(
    null,
    undefined,
    true,
    -1,
    "",
    "x",
    "=x",
    "=self",
    "constructor",
    [],
    [null],
    {},
    { x: 1 },
  );
  const edits = fc.array(fc.tuple(fc.constantFrom<any[]>(...places(parse(ORDERS))), junk), {
    minLength: 1,
    maxLength: 3,
  });
  const property = fc.property(edits, (changes) => {
    const spec = parse(ORDERS);
    for (const [path, value] of changes) {
      const owner = path.slice(0, -1).reduce((node, key) => node?.[key], spec);
      if (typeof owner === "object" && owner !== null) owner[path.at(-1)] = structuredClone(value);
    }
    const { model, diagnostics } = compileSpec(JSON.stringify(spec, null, 1));
    expect(model === undefined).toBe(diagnostics.some(({ severity }) => severity === "error"));
  });
  fc.assert(property, { seed: 2, numRuns: 300 });
});

test("the published JSON Schema accepts a spec, refuses a typo and describes every key", async () => {
  const schema = JSON.parse((await ninefold(["schema"])).stdout);
  const validate = new Ajv({ strict: false }).compile(schema);
  expect([validate(parse(ORDERS)), validate.errors]).toEqual([true, null]);
  expect(validate(parse(edit(["maxLength: 200", "maxLenght: 200"])))).toBe(false);
  const undescribed: string[] = [];
  JSON.stringify(schema, (key, value) => {
    if (key === "properties")
      undescribed.push(...Object.keys(value).filter((name) => !value[name].description));
    return value;
  });
  expect(undescribed).toEqual([]);
});
