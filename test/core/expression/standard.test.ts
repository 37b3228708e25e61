import fc from "fast-check";
import { expect, test } from "vitest";
import { expectViolations } from "../../support/client.js";
import { mistakesOf } from "../../support/mistakes.js";
import { serveOpen } from "../../support/service.js";
import { evaluateAll, evaluator } from "./support.js";

const ERROR = { status: 500 };

const CASES = {
  "text is counted and ordered by code point": {
    "'a🙂b'.substring(0, 2)": "a🙂",
    "'a🙂b'.substring(2)": "b",
    "'a🙂b'.substring(3)": "",
    "'a🙂b'.substring(0, 4)": ERROR,
    "'a🙂b'.substring(-1)": ERROR,
    "'a🙂b'.substring(2, 1)": ERROR,
    "'🙂b🙂b'.indexOf('b')": 1,
    "'🙂b🙂b'.indexOf('b', 2)": 3,
    "'🙂b'.indexOf('b', 2)": -1,
    "'🙂b🙂b'.lastIndexOf('b')": 3,
    "'🙂b🙂b'.lastIndexOf('b', 2)": 1,
    "'🙂'.lastIndexOf('')": 1,
    "'a🙂b'.split('')": ["a", "🙂", "b"],
    "'a🙂b'.split('', 2)": ["a", "🙂b"],
    "'a,b,c'.split(',', 0)": [],
    "['\\uFF5E' < '🙂', '🙂' <= '\\uE000', '🙂' > '\\uD7FF', 'a' < 'b']": [true, false, true, true],
  },
  "case and space are what CEL says": {
    "'ÉA\\u212A'.lowerAscii()": "Éa\u212A",
    "'ßaé'.upperAscii()": "ßAé",
    "'\\u0085\\u00A0 a b\\n'.trim()": "a b",
    "'\\uFEFFa'.trim()": "\uFEFFa",
    "'\\u00A0'.matches('\\\\s')": false,
  },
  "conversions take only what they can read": {
    "[int('-12'), int('+7'), int('007'), int(-1.9), int(3u), int(uint('4'))]": [-12, 7, 7, -1, 3, 4],
    "[double('1e3'), double('-.5'), double('2.'), double(2u)]": [1000, -0.5, 2, 2],
    "[string(double('-inf')), string(b'\\xc3\\xa9')]": ["-Inf", "é"],
    ...Object.fromEntries(
      [
        ...["''", "' 1'", "'0b11'", "'0o7'", "'0X1'", "'1.0'", "'9223372036854775808'", "1e19"].map(
          (value) => `string(int(${value}))`,
        ),
        ...["''", "'0b11'", "'-1'"].map((text) => `string(uint(${text}))`),
        ...["''", "'0x10'", "'0b1'", "'1e999'"].map((text) => `string(double(${text}))`),
        "string(b'\\xff')",
        "b'\\xff'.string()",
        "string((-9223372036854775807 - 1) / -1)",
        "string(-(-9223372036854775807 - 1))",
      ].map((source) => [source, ERROR]),
    ),
    "decimal('1') > -100000000000000000000": true,
  },
  "durations are exact on both sides of zero": {
    "(duration('-1.5s') + duration('0s')).getMilliseconds()": -1500,
    "(duration('0s') - duration('-1.5s')).getMilliseconds()": 1500,
    "duration('1s') - duration('2.5s') == duration('-1.5s')": true,
    "(duration('1s') - duration('2.5s')).getSeconds()": -1,
    "duration('-90m').getHours()": -1,
    "[string(duration('-1h1.5ms')), string(duration('0'))]": ["-3600.0015s", "0s"],
    "timestamp(0) - timestamp('1970-01-01T00:00:01.5Z') == duration('-1500ms')": true,
    "string(timestamp('9000-01-01T00:00:00.001Z') - timestamp('1000-01-01'))": "252455616000.001s",
    "timestamp(10) - duration('-1.5s')": "1970-01-01T00:00:11.500Z",
    "string(duration('h'))": ERROR,
    "string(duration('99999999999h'))": ERROR,
    "timestamp('9999-12-31') + duration('48h')": ERROR,
    "string(timestamp('9999-12-31') + duration('48h'))": ERROR,
    "date(timestamp('9999-12-31') + duration('48h'))": ERROR,
    "timestamp('9999-12-31') + duration('48h') > now": true,
    "timestamp(999999999999)": ERROR,
    "timestamp(dyn(1.5))": "1970-01-01T00:00:01.500Z",
    "[timestamp(1) - timestamp(0) - duration('2.5s'), 1u + 2u]": ["-1.5s", 3],
    "timestamp(dyn(timestamp(1)))": "1970-01-01T00:00:01.000Z",
  },
  "a map keeps its keys": {
    "{'prototype': 1, 'constructor': 2}": { prototype: 1, constructor: 2 },
    "{'__proto__': 1}.size()": 1,
    "{1: 'a'}.map(key, key + 1)": [2],
    "[{1u: 'a'}[1u], {true: 'b'}[true], ['c'][dyn(0.0)]]": ["a", "b", "c"],
    "[1u in {1u: 'a'}, 1u in [1u], dyn('1') in {1: 'a'}]": [true, true, false],
    "[{'a': 1}.a, {'a': 1}.?b.orValue(2), {}.size()]": [1, 2, 0],
    "{'a': 1, 'a': 2}": ERROR,
    "[{decimal('0.07'): 'a'}[decimal('0.070')], decimal('0.070') in {decimal('0.07'): 1}]": ["a", true],
    "{decimal('1.50'): 1}": { "1.50": 1 },
    "[{decimal('2.00'): 'a'}[decimal(2)], {timestamp(1): 'b'}[timestamp(1)]]": ["a", "b"],
  },
};

test.each(Object.entries(CASES))("%s", async (_, cases) => {
  expect(await evaluateAll(Object.keys(cases))).toEqual(cases);
});

test("a ref is its id as the key of a map", async () => {
  const result = "=[{self.a: 1}, {self.a: 2}[self.b], self.b in {self.a: 1}, self.rates[dyn(self.a)]]";
  const { api } = await serveOpen(`resources:
  owner: {}
  item:
    fields:
      a: { type: ref, to: owner, required: true }
      b: { type: ref, to: owner, required: true }
      rates: { type: map, values: { type: integer }, required: true }
      result: { type: json, computed: "${result}" }`);
  const { id } = await api.create("/owners");
  const item = await api.create("/items", { a: id, b: id, rates: { [id]: 7 } });
  expect(item.result).toEqual([{ [id]: 1 }, 2, true, 7]);
});

test("the longest chain of operators runs", async () => {
  const chains = ["+", "-"].map((sign) => Array(990).fill("1").join(sign));
  expect(Object.values(await evaluateAll(chains))).toEqual([990, -988]);
});

test("durations add up as their milliseconds do", async () => {
  const [a, b] = ["a", "b"].map((name) => `duration(string(self.${name}) + 'ms')`);
  const { evaluate } = await evaluator(
    [
      `[(${a} + ${b}).getMilliseconds(), (${a} - ${b}).getSeconds(), ${a} - ${b} + ${b} == ${a}, ${a} < ${b},
        (timestamp(0) - ${a} - timestamp(0)).getMilliseconds()]`,
    ],
    "a: { type: integer, required: true }, b: { type: integer, required: true }",
  );
  const milliseconds = fc.oneof(fc.integer({ min: -3000, max: 3000 }), fc.integer({ min: -6e13, max: 6e13 }));
  await fc.assert(
    fc.asyncProperty(milliseconds, milliseconds, async (a, b) => {
      expect(await evaluate(0, { a, b })).toEqual([
        a + b,
        Math.trunc((a - b) / 1000) + 0,
        true,
        a < b,
        0 - a,
      ]);
    }),
    { seed: 1, numRuns: 100 },
  );
});

test.each([
  ["int(self.text)", "12", ""],
  ["bool(self.text)", "true", "yes"],
  ["decimal(self.text)", "1.5", "1,5"],
  ["decimal('1').round(int(self.text))", "2", "999999999"],
  ["decimal('1') < double(self.text) * 10.0", "2", "1e308"],
  ["self.text.split('@')[1]", "a@b", "a"],
  ["bytes(self.text).at(1)", "ab", "a"],
  ["int(self.text) * int(self.text)", "2", "9007199254740991"],
  ["self.text.substring(0, 3)", "abc", "a🙂"],
  ["now + duration(self.text)", "1h", "87000000h"],
  ["timestamp(self.text)", "2030-01-01", "2030-02-30"],
  ["now.getHours(self.text)", "Asia/Tokyo", "Mars/Olympus"],
  ["'a'.matches(self.text)", "a", "("],
])("a sent value that %s cannot take is refused, and the log has the line", async (source, good, bad) => {
  const { api, faults } = await evaluator([source], "text: { type: string, required: true }");
  expectViolations(await api.post("/item0s", { text: bad }), " format");
  expect(await api.all("/item0s")).toEqual([]);
  expect(faults()).toEqual([expect.stringMatching(/service\.yaml:\d+/)]);
  await api.create("/item0s", { text: good });
});

test.each([
  ["now.getHours('Europe/Berln')", '"Europe/Berln" is not a time zone.'],
  ["now.getHours('+5')", '"+5" is not a time zone.'],
  ["int('')", '"" is not an int.'],
  ["duration('h').getHours()", '"h" is not a duration.'],
])("check warns of %s, and the spec still loads", (source, warning) => {
  const spec = `ninefold: 1\nauth: none\nresources: { item: { fields: { n: { type: integer, default: "=${source}" } } } }`;
  expect(mistakesOf(spec)).toEqual([]);
  expect(mistakesOf(spec, "warning")).toEqual([expect.stringContaining(warning)]);
});
