import fc from "fast-check";
import { parse } from "yaml";
import { expect, test } from "vitest";
import { compileSpec } from "../../../src/index.js";
import { diff, edited, pasted } from "../../support/edits.js";
import { serve } from "../../support/service.js";

const SPEC = `
ninefold: 1
service: { name: desk }
resources:
  ticket:
    fields:
      title: { type: string, minLength: 2, maxLength: 8, required: true, filter: true, sort: true }
      weight: { type: integer, minimum: 1, maximum: 9, filter: true, sort: true }
      kind: { type: string, enum: [bug, idea], default: bug, filter: true }
      tags: { type: array, items: { type: string }, maxItems: 2 }
      place: { type: object, fields: { room: { type: string }, floor: { type: integer } } }
states:
  ticket:
    status:
      values: [open, held, closed]
      initial: open
      transitions:
        hold: { from: open, to: held }
        close: { from: [open, held], to: closed, input: { reason: { type: string, maxLength: 4 } } }
auth: { schemes: { key: { type: apiKey } }, roles: [staff], allow: { "*": true, $event.*: true } }
events: { types: { ticket.held: ticket.hold, ticket.closed: ticket.close } }
limits: { body: 2kb }
versions: { current: "1" }
`;

// They use every field, at its limits. {0} is the id in the first reply.
const REQUESTS: [string, string, unknown?][] = [
  ["POST", "/tickets", { title: "ab" }],
  [
    "POST",
    "/tickets",
    { title: "abcdefgh", weight: 9, kind: "idea", tags: ["a", "b"], place: { room: "x", floor: 1 } },
  ],
  ["POST", "/tickets", { title: "ab", weight: 1, kind: "bug", tags: ["x".repeat(1500)], place: {} }],
  ["PATCH", "/tickets/{1}", { title: "cd", weight: null, kind: "bug", tags: null, place: { room: null } }],
  ["GET", "/tickets/{2}"],
  ["POST", "/tickets/{0}/hold"],
  ["POST", "/tickets/{0}/close", { reason: "done" }],
  ["POST", "/tickets/{1}/close", {}],
  ["GET", "/tickets?title=ab&sort=title&limit=100"],
  ["GET", "/tickets?weight[gte]=1&kind=bug&status=open&sort=-weight"],
  ["GET", "/events?type=ticket.closed"],
  ["DELETE", "/tickets/{2}"],
];

const varying = new Set(["id", "created_at", "updated_at", "timestamp"]);

async function replay(spec) {
  const { api, stop } = await serve(spec);
  const replies: any[] = [];
  for (const [method, path, body] of REQUESTS) {
    const url = path.replace(/\{(\d)\}/, (_, index) => replies[index].body?.id);
    replies.push(await api.send(method, url, body, { "api-version": "1" }));
  }
  await stop();
  return replies.map(({ status, text }) => ({
    status,
    body: JSON.parse(text || "null", (key, value) => (varying.has(key) ? typeof value : value)),
  }));
}

const FIELDS = "resources > ticket > fields";
const MOVES = "states > ticket > status > transitions";
const one = fc.constantFrom;
const set = (paths: string[], ...values: unknown[]) =>
  fc.tuple(one(...paths), one(...values)).map(
    ([path, value]) =>
      (spec) =>
        edited(spec, { [path]: value }),
  );
const under = (parent, ...keys) => keys.map((key) => `${parent} > ${key}`);
const NAMES = ["title", "weight", "kind", "tags", "place", "place > fields > room"];
const FLAGS = ["required", "unique", "immutable", "readOnly", "writeOnly", "filter", "sort"];

const edit = fc.oneof(
  set(
    NAMES.flatMap((name) => under(`${FIELDS} > ${name}`, ...FLAGS)),
    true,
    undefined,
  ),
  set(
    under(
      FIELDS,
      "title > minLength",
      "title > maxLength",
      "weight > minimum",
      "weight > maximum",
      "tags > maxItems",
    ),
    0,
    1,
    3,
    20,
    undefined,
  ),
  set(under(FIELDS, "kind > enum"), ["bug"], ["bug", "wish"], ["bug", "idea", "task"], undefined),
  set(
    under(FIELDS, "extra", "place > fields > wing").concat(`${MOVES} > hold > input > why`),
    { type: "string" },
    { type: "integer", required: true },
    { type: "boolean", default: true },
  ),
  set(under(FIELDS, "weight > type"), "number"),
  set(under(FIELDS, ...NAMES), undefined),
  set(under(MOVES, "close > from", "hold > from"), "open", "held", ["open", "held", "closed"]),
  set(under(MOVES, "close > input > reason > maxLength"), 2, 9, undefined),
  set(under(MOVES, "close > require", "hold > require"), [
    { that: "=has(self.tags)", else: "invalid_state" },
  ]),
  set(under(MOVES, "reopen"), { from: "closed", to: "open" }),
  set(
    under("auth > allow", "ticket.close", "ticket.get", "ticket.*"),
    true,
    false,
    "='staff' in caller.roles",
  ),
  set(["limits > body"], "1kb", "1mb"),
  set(["endpoints > list > limit > max"], 50, 500),
  set(["events > types > ticket.closed", "events > types > ticket.made"], "ticket.create", [
    "ticket.close",
    "ticket.delete",
  ]),
  one("title", "weight", "kind", "tags", "place").map((name) => (spec) => {
    const field = parse(spec).resources.ticket.fields[name];
    return edited(spec, {
      [`${FIELDS} > ${name}`]: undefined,
      [`${FIELDS} > ${name}2`]: field && { ...field, was: name },
    });
  }),
  one("room", "held", "reason", "ticket.closed").map((word) => (spec) => spec.replaceAll(word, `${word}2`)),
);

test("recorded requests get their old answers whenever diff says safe", async () => {
  const recorded = await replay(SPEC);
  expect(recorded.filter(({ status }) => status >= 300)).toEqual([]);
  const counts = { safe: 0, covered: 0, risky: 0, breaking: 0 };
  const runs = Number(process.env.NINEFOLD_RANDOM_EDITS ?? 60);
  for (const edits of fc.sample(fc.array(edit, { minLength: 1, maxLength: 3 }), { seed: 9, numRuns: runs })) {
    const plain = edits.reduce((spec, apply) => apply(spec), SPEC);
    if (compileSpec(plain).model === undefined) continue;
    const { cover } = diff(SPEC, plain);
    const spec = cover ? pasted(plain, cover.yaml) : plain;
    const { verdict } = diff(SPEC, spec);
    counts[verdict === "safe" && cover ? "covered" : verdict]++;
    if (verdict !== "safe") continue;
    // Replies may hold more than they did.
    expect(await replay(spec), spec).toMatchObject(recorded);
  }
  expect(Math.min(...Object.values(counts)), JSON.stringify(counts)).toBeGreaterThan(2);
}, 300_000);
