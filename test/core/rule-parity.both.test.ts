// The database and CEL must agree on every rule, for every record.
import fc from "fast-check";
import { expect, test } from "vitest";
import { checkExpression } from "../../src/core/expression/check.js";
import { evaluateCondition, evaluateJson } from "../../src/core/expression/evaluate.js";
import { findFilterProblem, toFilter } from "../../src/core/expression/filter.js";
import { refTo } from "../../src/core/model/resource.js";
import { ANY_JSON, TIMESTAMP } from "../../src/core/model/value.js";
import { findRecords } from "../../src/store/find.js";
import { serveOpen } from "../support/service.js";

const RULES = Number(process.env.PARITY_RULES ?? 400);
const SEED = Number(process.env.PARITY_SEED ?? 7);

const SPEC = `
resources:
  item:
    id: { kind: client }
    fields:
      text: { type: string }
      key: { type: string, filter: true }
      count: { type: integer }
      ratio: { type: number }
      price: { type: decimal, scale: 2 }
      flag: { type: boolean }
      day: { type: date }
      at: { type: timestamp }
      tags: { type: array, items: { type: string } }
      sizes: { type: array, items: { type: integer } }
      parent: { type: ref, to: item }
      tag: { type: ref, to: label }
      labels: { type: array, items: { type: ref, to: label } }
    children:
      parts: { resource: item }
  label:
    id: { kind: counter }
`;

const TEXTS = ["", "a", "A", "ab", "b%", "é😀", "i0", "1"];
const CLAIMS = {
  text: "a",
  id: "i0",
  whole: 1,
  half: 1.5,
  low: -0.5,
  huge: 1e30,
  flag: true,
  nothing: null,
  odd: "a\0",
  texts: ["a", "i1", ""],
  mixed: [1, "a", null, 2.5, true],
  empty: [],
  keyed: { a: 1, i0: 2 },
};

/** Longer runs found these. */
const ONCE_WRONG = [
  "self.parent in claims.keyed",
  "self.tag in [claims.whole, 1]",
  "self.price in [1.5, claims.whole]",
  "self.ratio in [decimal('1.50'), claims.low]",
  "self.?flag.orValue(claims.absent) == true",
];

const pick = (...values) => fc.constantFrom(...values);
const join = (...parts) =>
  fc
    .tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part)))
    .map((all) => all.join(""));
const claim = pick(...Object.keys(CLAIMS), "absent").map((name) => `claims.${name}`);
const order = pick(" == ", " != ", " < ", " <= ", " > ", " >= ");
const equality = pick(" == ", " != ");
const numbers = pick(
  "-1",
  "0",
  "1",
  "2",
  "1.5",
  "-0.5",
  "1.0",
  "decimal('1.50')",
  "decimal('-0.005')",
  "9007199254740993",
);
const texts = pick(...TEXTS.map((text) => JSON.stringify(text)));
const KINDS: [any, any, any][] = [
  [pick("text", "key", "id"), equality, texts],
  [pick("count", "ratio", "price"), order, numbers],
  [pick("flag"), equality, pick("true", "false")],
  [pick("day"), order, pick("'2030-01-02'", "'2030'", "date(now)")],
  [pick("at"), order, pick("now", "now - duration('24h')", "timestamp('2030-01-01')")],
  [pick("parent"), equality, pick("'i0'", "'i1'")],
  [pick("tag", "tag.id"), equality, pick("1", "2")],
];

function tests(row) {
  const owner = fc.oneof({ arbitrary: pick(row), weight: 4 }, pick(`${row}.parent`, `${row}.parent.parent`));
  const on = (names) => join(owner, ".", names);
  return fc.oneof(
    ...KINDS.flatMap(([names, operator, literal]) => {
      const known = fc.oneof(literal, claim);
      return [
        join(on(names), operator, known),
        join(known, operator, on(names)),
        join(on(names), operator, on(names)),
        join(on(names), " in ", fc.oneof(claim, join("[", known, ", ", known, "]"))),
        join(owner, ".?", names, ".orValue(", known, ")", operator, known),
        join("has(", on(names), ")"),
      ];
    }),
    on(pick("flag")),
    join(
      on(pick("text", "key")),
      pick(".contains(", ".startsWith(", ".endsWith("),
      fc.oneof(texts, claim),
      ")",
    ),
    join(fc.oneof(texts, claim), " in ", on(pick("tags"))),
    join(fc.oneof(numbers, claim), " in ", on(pick("sizes", "labels"))),
    join(
      claim,
      pick(".exists(c, c", ".all(c, c"),
      fc.oneof(join(" in ", on(pick("tags"))), join(" == ", on(pick("text", "count")))),
      ")",
    ),
    claim,
  );
}

function rules(row, depth) {
  if (depth === 0) return tests(row);
  const inner = rules(row, depth - 1);
  return fc.oneof(
    { arbitrary: tests(row), weight: 3 },
    join("!(", inner, ")"),
    join("(", inner, pick(" && ", " || "), inner, ")"),
    join("(", inner, " ? ", inner, " : ", inner, ")"),
    join(
      row,
      pick(".parts.", ".parent.parts."),
      pick("exists", "all"),
      `(${row}x, `,
      rules(`${row}x`, depth - 1),
      ")",
    ),
  );
}

/** Gives `compare` each source that compiles, with every item and the work that reads them. */
async function forEachExpression(sources, compare) {
  const { api, service } = await serveOpen(SPEC);
  await api.create("/labels");
  await api.create("/labels");
  const item = fc.record(
    {
      text: pick(...TEXTS),
      key: pick(...TEXTS),
      count: pick(-1, 0, 1, 2, Number.MAX_SAFE_INTEGER),
      ratio: pick(-0.5, 0, 1, 1.5),
      price: pick("-0.01", "0", "1", "1.5", "10", "123456789012345678901.01"),
      flag: fc.boolean(),
      day: pick("2030-01-01", "2030-01-02", "2030-01-03"),
      at: pick("2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z"),
      tags: fc.subarray(TEXTS),
      sizes: fc.subarray([0, 1, 2]),
      parent: fc.nat(),
      tag: pick(1, 2),
      labels: fc.subarray([1, 2]),
    },
    { requiredKeys: [] },
  );
  for (const [index, { parent, ...fields }] of [
    {},
    ...fc.sample(item, { seed: SEED, numRuns: 24 }),
  ].entries() as any)
    await api.create("/items", {
      ...fields,
      id: `i${index}`,
      parent: parent === undefined ? null : `i${parent % index}`,
    });

  const { engine } = service;
  const { resources } = engine.model;
  const resource = resources.get("item")!;
  const scope = { self: refTo(resource), claims: { kind: "map", values: ANY_JSON } as const, now: TIMESTAMP };
  const variables = { claims: CLAIMS, now: Date.parse("2030-01-02") };
  await engine.read(engine.system("default"), async (work) => {
    const items = (await findRecords(work, resource, true)).map(({ values }) => values);
    const compile = (source) => checkExpression(source, "test", { scope, resources }, false).expression;
    const outcomes = (evaluate) =>
      work.records.resolveEach(items, (self) => {
        try {
          return evaluate({ ...variables, self });
        } catch {
          return "error";
        }
      });
    for (const source of sources)
      if (compile(source) !== undefined)
        await compare({ source, compile, outcomes, items, work, resource, variables });
  });
}

test(
  "a row rule gives the same answer in SQL as in CEL, unset values and errors included",
  { timeout: 300_000 },
  async () => {
    const seen = { true: 0, false: 0, error: 0, rules: 0 };
    const differences: string[] = [];
    const sources = [
      ...ONCE_WRONG,
      ...fc.sample(fc.noBias(rules("self", 2)), { seed: SEED, numRuns: RULES }),
    ];
    await forEachExpression(
      sources,
      async ({ source, compile, outcomes, items, work, resource, variables }) => {
        if (findFilterProblem(compile(source), work.model.resources, resource) !== undefined) return;
        seen.rules++;
        // A rule and its negation together tell false from an error.
        for (const rule of [compile(source), compile(`!(${source})`)]) {
          const byCel = await outcomes((given) => evaluateCondition(rule, given, work.records));
          for (const outcome of byCel) seen[outcome]++;
          const bySql = await findRecords(work, resource, toFilter(rule, resource, variables, work.records));
          const index = items.findIndex(
            ({ id }, at) => bySql.some(({ values }) => values.id === id) !== (byCel[at] === true),
          );
          if (index >= 0)
            differences.push(`${rule.source} is ${byCel[index]} in CEL for ${JSON.stringify(items[index])}`);
        }
      },
    );
    expect(differences.toSorted((a, b) => a.indexOf(" in CEL") - b.indexOf(" in CEL")).slice(0, 25)).toEqual(
      [],
    );
    expect(seen.rules).toBeGreaterThan(RULES / 2);
    expect(Math.min(seen.true, seen.false, seen.error)).toBeGreaterThan(RULES);
  },
);

test(
  "an aggregate gives the same answer from SQL as from loading every child",
  { timeout: 300_000 },
  async () => {
    const condition = fc.oneof(
      tests("p"),
      pick("true", "has(p.count) && has(p.price)", "p.?count.orValue(0) < 2"),
    );
    const list = fc.oneof(
      pick("self.parts", "self.parent.parts"),
      join("self.parts.filter(p, ", condition, ")"),
    );
    const question = fc.oneof(
      pick(".size()", ".count()", ".map(p, p.id)"),
      pick(".sum(p, p.count)", ".sum(p, p.price)").map((sum) => `${sum} + decimal('0.00')`),
      join(pick(".count(p, ", ".exists(p, ", ".all(p, "), condition, ")"),
    );
    const writing = { time: "rfc3339", unset: "null" } as const;
    let answers = 0;
    const sources = fc.sample(fc.noBias(join(list, question)), { seed: SEED, numRuns: Math.ceil(RULES / 3) });
    await forEachExpression(sources, async ({ source, compile, outcomes, work }) => {
      // Inside a loop, nothing is left to the database.
      const [direct, looped] = [compile(source), compile(`[0].map(zero, ${source})[0]`)];
      const byLoading = await outcomes((given) => evaluateJson(looped, given, work.records, writing));
      expect(await outcomes((given) => evaluateJson(direct, given, work.records, writing)), source).toEqual(
        byLoading,
      );
      answers += byLoading.filter((outcome) => outcome !== "error").length;
    });
    expect(answers).toBeGreaterThan(RULES);
  },
);
