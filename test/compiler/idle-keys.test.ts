import { expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";

const spec = (rest, field = "{ type: string }") => `ninefold: 1
resources:
  tag: {}
  note: { fields: { a: ${field} } }
${rest}`;
const list = (keys) => spec(`endpoints: { list: { ${keys} } }`);
const HOOKS = `  hook: { fields: { url: { type: string, format: webhook-url } } }
events: { types: { made: note.create }, webhooks: { signature: none, subscriptions: { resource: hook, url: url, disableAfter: 1d } } }`;

test.each([
  ["page", list("page: { name: p }")],
  [
    "offset",
    spec(
      "endpoints: { resources: { note: { list: { offset: { name: o } } }, tag: { list: { by: offset } } } }",
    ),
  ],
  [
    "cursor",
    spec(
      "endpoints: { routes: { GET /notes: { operation: note.list, list: { by: id, cursor: { name: c } } } } }",
    ),
  ],
  ["values", list("sort: { name: false, values: { a: a } }")],
  ["separator", list("sort: { name: false, direction: { separator: ':' } }")],
  ["separator", list("filters: { a: { operator: eq, separator: ',' } }")],
  ["expandPrefix", spec("endpoints: { expand: false, list: { expandPrefix: data. } }")],
  ["ascending", list("sort: { direction: { ascending: up } }")],
  ["above", list("limit: { name: false, above: clamp }")],
  [
    "body",
    spec(
      "events: { types: { made: note.create } }\nendpoints: { routes: { GET /s: { operation: $event.stream, body: x } } }",
    ),
  ],
  ["headers", spec("limits: { headers: { X-Left: =rate.remaining } }")],
  ["links", list("links: { absolute: true }")],
  ["enum", spec("", "{ type: string, const: x, enum: [x, y] }")],
  ["shownAs", spec("", "{ type: string, hidden: true, shownAs: b }")],
  ["embed", spec("", "{ type: ref, to: tag, hidden: true, embed: true }")],
  [
    "ignore",
    spec("endpoints: { routes: { POST /notes: { operation: note.create, request: { ignore: [a] } } } }"),
  ],
  ["operations", spec("limits: { idempotency: { operations: [note.get] } }")],
  ["status", spec("limits: { idempotency: { repeat: refuse, status: 200 } }")],
  ["report", spec("limits: { report: tightest }")],
  ["webhooks", spec("events: { webhooks: { timeout: 1s } }")],
  ["disableAfter", spec(HOOKS)],
  [
    "retries",
    spec("events: { types: { a: { on: note.create, retries: [] } }, webhooks: { subscriptions: false } }"),
  ],
])("%s is warned of where it does nothing (%#)", (key, text) => {
  expect(mistakesOf(text)).toEqual([]);
  expect(mistakesOf(text, "warning")).toEqual([expect.stringContaining(`"${key}" has no effect`)]);
});

test("a setting of the service that one list uses is not warned of", () => {
  const text = spec("endpoints: { list: { page: { name: p } }, resources: { tag: { list: { by: page } } } }");
  expect(mistakesOf(text, "warning")).toEqual([]);
});

test("several values for a filter that takes one are warned of", () => {
  expect(mistakesOf(list("filters: { a: { operator: gte, default: [x, y] } }"), "warning")).toEqual([
    expect.stringContaining('"gte" takes one value'),
  ]);
});

const machine = (keys) => spec(`states: { note: { open: { ${keys} } } }`);

test.each([
  [spec("").replace("ninefold: 1", 'ninefold: "1"'), '"ninefold" must be 1. Leave out the quotes.'],
  [spec('limits: { idempotency: "false" }'), "Leave out the quotes."],
  [spec('limits: { nesting: "5" }'), "Leave out the quotes."],
  [spec("", '{ type: integer, counter: "true" }'), "Leave out the quotes."],
  [machine('values: [false, true], initial: "true"'), "Leave out the quotes."],
  [machine('values: ["false", "true"], initial: true'), "Put it in quotes."],
  [spec("", '{ type: string, enum: ["==", "<"], default: "==" }'), 'Write "===".'],
])("a hint never repeats what was typed (%#)", (text, hint) => {
  const mistakes = mistakesOf(text);
  expect(mistakes).toEqual([expect.stringContaining(hint)]);
  expect(mistakes[0]).not.toContain("Did you mean");
});
