import fc from "fast-check";
import { expect, test } from "vitest";
import { serveOpen } from "../../support/service.js";

/** For each pattern, which of the texts a field with that pattern takes. */
async function accepted(patterns: string[], texts: string[]) {
  const fields = patterns.map((pattern, index) => [`f${index}`, { type: "string", pattern }]);
  const { api } = await serveOpen(
    `resources: { item: { fields: ${JSON.stringify(Object.fromEntries(fields))} } }`,
  );
  const taken = Object.fromEntries(patterns.map((pattern) => [pattern, [] as string[]]));
  for (const text of texts) {
    const { body } = await api.post("/items", Object.fromEntries(fields.map(([name]) => [name, text])));
    for (const [index, pattern] of patterns.entries())
      if (!body.errors?.some(({ pointer }) => pointer === `/f${index}`)) taken[pattern].push(text);
  }
  return taken;
}

test("a pattern takes what a JSON Schema validator does", async () => {
  const atoms = String.raw`. \. \s \S [\s] [^\s] [\S] [^\S] [\s\S] [.] [\s-] [a\S] [\b] [^] [\].] [[.] \\s \w \W \d \v \uD83D\uDE42 \u{1F642} \p{L} \cM`;
  const atom = fc.constantFrom(...atoms.split(" "));
  const piece = fc.tuple(atom, fc.constantFrom("", "", "?", "+", "\\b")).map((parts) => parts.join(""));
  const mixed = fc.sample(fc.array(piece, { minLength: 2, maxLength: 3 }), { seed: 1, numRuns: 20 });
  const patterns = [...atoms.split(" "), ...mixed.map((pieces) => pieces.join(""))].map(
    (body) => `^${body}$`,
  );
  const letters = Array.from(
    "a.-]s1 \t\n\r\v\f\b\u0085\u00A0\u1680\u180E\u2000\u200A\u200B\u2028\u2029\u202F\u205F\u3000\uFEFFé🙂",
  );
  const text = fc.string({ unit: fc.constantFrom(...letters), minLength: 2, maxLength: 3 });
  const texts = [...letters, "\\s", "a\n", ...fc.sample(text, { seed: 1, numRuns: 60 })];
  const expected = patterns.map((pattern) => [
    pattern,
    texts.filter((one) => new RegExp(pattern, "u").test(one)),
  ]);
  expect(await accepted([...new Set(patterns)], texts)).toEqual(Object.fromEntries(expected));
});

test("what only RE2 can write keeps its meaning", async () => {
  const cases = {
    "(?s)^.$": ["\n", ".", "a"],
    "^\\Q.\\E$": ["."],
    "^[[:alpha:].]$": [".", "a"],
    "^\\Q\\s\\E$": ["\\s"],
  };
  expect(await accepted(Object.keys(cases), ["\n", ".", "a", "\\s"])).toEqual(cases);
});
