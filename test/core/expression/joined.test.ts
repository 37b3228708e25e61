import { expect, test } from "vitest";
import { serveOpen } from "../../support/service.js";

/** What a list answers with this expression as its body, for each query. */
async function answersOf(expression) {
  const { api, faults } = await serveOpen(`
resources: { item: { fields: { n: { type: integer } } } }
endpoints: { replies: { list: { body: { text: ${JSON.stringify(`=${expression}`)} } } } }`);
  await api.create("/items");
  await api.create("/items");
  const answers: unknown[] = [];
  for (const query of ["?limit=1", "?limit=100"]) {
    const { status, body } = await api.get(`/items${query}`);
    answers.push(status === 200 ? body.text.replace(/cursor \S+/, "cursor") : status);
  }
  return { answers, faults: faults().length };
}

test.each([
  [String.raw`'a' + "b" + r'\n' + ('' + '\u00e9\U0001F600')`, ["ab\\né😀", "ab\\né😀"]],
  ["request.method + ' ' + (request.path + '?') + string(page.limit)", ["GET /items?1", "GET /items?100"]],
  ["string(page.limit) + string(page.limit)", ["11", "100100"]],
  ["string(page.limit + 1) + string(page.has_more)", ["2true", "101false"]],
  // The last page has no cursor.
  ["'cursor ' + page.next_cursor", ["cursor", 500]],
])("%s is joined as CEL would join it", async (expression, answers) => {
  const joined = await answersOf(expression);
  expect(joined.answers).toEqual(answers);
  // Only CEL evaluates a conditional.
  expect(await answersOf(`true ? ${expression} : ''`)).toEqual(joined);
});
