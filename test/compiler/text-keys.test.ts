// Puts an expression in every key of the spec's schema that takes text, and asks what `check` makes of it.
import { expect, test } from "vitest";
import { parse } from "yaml";
import { compileSpec } from "../../src/index.js";
import { createJsonSchema } from "../../src/compiler/schema.js";
import { scratchFile } from "../support/files.js";
import { mistakesOf } from "../support/mistakes.js";

const SCHEMA: any = createJsonSchema();
const PROBE = "=probe";
const LITERAL = new Set(["enum", "const", "pattern", "description"]);

/** A sound spec to put the probe in. The first entry of each mapping and list is the one that gets it. */
const HOST = parse(
  `
ninefold: 1
service:
  code:
    file: code.ts
    functions: { twice: { parameters: { text: { type: string } }, returns: { type: string } } }
    handlers: { note: { on: thing.made } }
resources:
  thing:
    trash: 1d
    fields: { spare: { type: string }, name: { type: string }, own: { type: string, personal: true } }
    children: { parts: { resource: part } }
    invariants: { sound: { that: =true } }
    operations:
      create: &writes
        input: { why: { type: string } }
        require: [{ that: =true }]
        effects: [{ create: part }]
        failAfter: [{ when: =false, error: forbidden }]
      update: *writes
      delete: *writes
      restore: *writes
      purge: *writes
      erase: *writes
  part: { fields: { name: { type: string }, thing: { type: ref, to: thing } } }
states:
  thing: { status: { values: [new, old], initial: new, transitions: { age: { <<: *writes, from: new, to: old } } } }
endpoints:
  routes:
    GET /things/{name}: { operation: thing.list, params: { name: { field: name } } }
    GET /thing/{id}: thing.get
    POST /things: thing.create
    PATCH /thing/{id}: thing.update
    DELETE /thing/{id}: thing.delete
    POST /thing/{id}/restore: thing.restore
    POST /thing/{id}/purge: thing.purge
    POST /thing/{id}/erase: thing.erase
  resources: { thing: {} }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }
events:
  types: { thing.made: { on: thing.create } }
  webhooks: { destinations: { audit: { url: "https://example.com/", secret: { env: SECRET } } } }
  emails: { hello: { on: thing.made, from: a@example.com, to: b@example.com, subject: Hi, text: Hi } }
errors: { codes: { odd: { status: 400 } } }
limits: { rate: { all: { requests: 1, per: 1s } } }
versions: { current: v2, older: { v1: { differs: [{ field: thing.name, named: title }] } } }
`,
  { merge: true },
);

const [thing, part] = Object.values<any>(HOST.resources);
const bare = { effects: [{}] };
const naming = { effects: [{ name: "age" }] };
const mapped = { input: { why: { type: "map", values: { type: "string" } } } };
const inEach = (act) => Object.fromEntries(Object.keys(thing.operations).map((name) => [name, act]));
const differing = (difference) => ({ versions: { current: "v2", older: { v1: { differs: [difference] } } } });
const token = { issuer: "https://example.com", audience: "a" };
const signingIn = (key) => ({
  auth: { ...HOST.auth, schemes: { key }, public: { operations: ["thing.get"] } },
});

/** Other surroundings, for keys that cannot stand beside what the host has. */
const VARIANTS = [
  {
    resources: {
      thing: {
        ...thing,
        invariants: { sound: {} },
        operations: inEach(bare),
      },
      part,
    },
  },
  {
    states: {
      thing: {
        status: {
          values: ["spare", "new"],
          initial: "new",
          transitions: { age: { ...bare, from: "new", to: "new" } },
        },
      },
    },
  },
  { states: { thing: { status: { values: ["spare", "new"], initial: "new" } } } },
  signingIn({ type: "oidc", ...token }),
  signingIn({ type: "jwt", ...token, secret: { env: "SECRET" } }),
  signingIn({ type: "custom", check: "note" }),
  signingIn({
    type: "signature",
    secret: { env: "SECRET" },
    signature: { text: "=body" },
    signatures: "=url",
  }),
  ...[thing.operations.create, bare, naming, mapped, { returns: { type: "string", computed: "a" } }].flatMap(
    (act) => [
      { service: { actions: { act } } },
      { resources: { thing: { ...thing, actions: { act } }, part } },
    ],
  ),
  { service: { actions: { act: { schedule: { cron: "@daily" } } } } },
  { resources: { thing: { ...thing, actions: { act: { schedule: { every: "1d" } } } }, part } },
  ...[naming, mapped].flatMap((act) => [
    { resources: { thing: { ...thing, operations: inEach(act) }, part } },
    {
      states: {
        thing: {
          status: { ...HOST.states.thing.status, transitions: { age: { ...act, from: "new", to: "old" } } },
        },
      },
    },
  ]),
  { service: { types: { Own: { type: "string" } } } },
  { service: { settings: { any: { type: "json", oneOf: [{ type: "string" }] } } } },
  {
    endpoints: {
      routes: { "GET /a/{id}": { operation: "thing.get", wait: { until: "=true", timeout: "1s" } } },
    },
  },
  { service: { settings: { list: { type: "array", items: { type: "string" } } } } },
  { service: { settings: { map: { type: "map", values: { type: "string" } } } } },
  { events: { ...HOST.events, webhooks: { signature: { text: "=body" } } } },
  differing({ absent: true }),
  differing({ field: "thing.gone", removed: { type: "string" } }),
  differing({ field: "thing.name", as: { type: "string" }, down: "=value", up: "=value" }),
];

function resolve(schema) {
  const inner =
    schema.$ref
      ?.split("/")
      .slice(1)
      .reduce((owner, key) => owner[key], SCHEMA) ?? schema.allOf?.[0];
  return inner ? resolve(inner) : schema;
}
const branchesOf = (schema) =>
  (resolve(schema).anyOf ?? resolve(schema).oneOf)?.flatMap(branchesOf) ?? [resolve(schema)];

/** The least value that fits a schema. */
function sample(schema) {
  const [one] = branchesOf(schema);
  if (one.type === "object")
    return Object.fromEntries((one.required ?? []).map((key) => [key, sample(one.properties[key])]));
  if (one.type === "array") return [sample(one.items)];
  return one.const ?? one.enum?.[0] ?? { boolean: true, integer: one.minimum, number: 1 }[one.type] ?? "name";
}

/** Each place that takes text: its name, and a function that puts the probe there in what a host has. */
function* places(schema, name, within: object[] = []): Generator<[string, (host) => unknown]> {
  for (const one of branchesOf(schema)) {
    // A field's schema holds itself. Its keys are tried once more, in the members of an object.
    if (within.includes(one) && !/^\.resources\.\*\.fields\.\*\.fields\.\*$/.test(name)) continue;
    const below = (inner, step) => places(inner, `${name}.${step}`, [...within, one]);
    if (one.type === undefined || [one.type].flat().includes("string")) yield [name, () => PROBE];
    if (one.type === "array")
      for (const [path, put] of below(one.items, "0"))
        yield [path, (host) => (Array.isArray(host) ? [put(host[0]), ...host.slice(1)] : [put(undefined)])];
    if (one.type !== "object") continue;
    const kind = one.properties?.type?.const;
    const start = (host) =>
      host?.constructor === Object && (kind ?? host.type) === host.type ? host : sample(one);
    for (const [key, inner] of Object.entries(one.properties ?? {}))
      for (const [path, put] of below(inner, key))
        yield [
          path,
          (host) => ({
            ...start(host),
            ...(key === "fields" && one.properties.type && { type: "object" }),
            [key]: put(start(host)[key]),
          }),
        ];
    if (typeof one.additionalProperties === "object")
      for (const [path, put] of below(one.additionalProperties, "*"))
        yield [
          path,
          (host) => {
            const [key = "name"] = Object.keys(start(host));
            return { ...start(host), [key]: put(start(host)[key]) };
          },
        ];
  }
}

function judge(spec, file) {
  const text = JSON.stringify(spec, null, 1);
  const line = text.split("\n").findIndex((row) => row.includes(PROBE)) + 1;
  const { model, diagnostics } = compileSpec(text, file);
  const said = diagnostics
    .filter((one) => one.line === line)
    .map(({ message }) => message)
    .join();
  if (said.includes('no variable "probe"')) return "evaluated";
  if (said.includes("not evaluated")) return "warned";
  if (model !== undefined) return "silent";
  return said === "" ? "unreached" : "refused";
}

test("an expression in any key that takes text is evaluated, refused or warned of, and data and prose stay literal", () => {
  const file = scratchFile(
    "code.ts",
    "export const twice = (text) => text + text; export const note = () => {};",
  ).replace(/code\.ts$/, "service.json");
  expect(compileSpec(JSON.stringify(HOST), file).diagnostics).toEqual([]);
  const verdicts = [...places(SCHEMA, "")]
    // An entry in a route's list has the keys of a route, and goes the same way.
    .filter(([name]) => name !== ".$schema" && !name.startsWith(".endpoints.routes.*.0."))
    .map(([name, put]) => {
      const top = name.split(".")[1];
      // Loading the code takes long.
      const host = /^\.(service\.code|auth\.schemes)/.test(name) ? HOST : { ...HOST, service: {} };
      let verdict = judge(put(host), file);
      for (const variant of VARIANTS.filter((one) => top in one))
        if (verdict === "unreached") verdict = judge(put({ ...host, ...variant }), file);
      return { name: name.slice(1), verdict };
    });
  const isLiteral = ({ name }) => LITERAL.has(name.replace(/\.0$/, "").split(".").at(-1));
  const namesOf = (verdict, among = verdicts) =>
    among.filter((one) => one.verdict === verdict).map(({ name }) => name);

  expect(
    namesOf(
      "silent",
      verdicts.filter((one) => !isLiteral(one)),
    ),
  ).toEqual([]);
  const literal = verdicts.filter(isLiteral);
  expect([...namesOf("evaluated", literal), ...namesOf("warned", literal)]).toEqual([]);
  // The probe does reach the keys, and is not turned away for what is around it.
  expect(namesOf("evaluated")).toEqual(
    expect.arrayContaining([
      "endpoints.list.filters.*.default",
      "endpoints.routes.*.list.filters.*.default.0",
      "endpoints.routes.*.errors.0.code",
      "errors.codes.*.code",
      "errors.violations.0.code",
      "events.emails.*.subject",
    ]),
  );
  expect(namesOf("warned")).toEqual(
    expect.arrayContaining([
      "service.name",
      "auth.schemes.*.query",
      "resources.*.fields.*.generate.prefix",
      "endpoints.list.filters.*.all",
      "versions.older.*.differs.0.named",
    ]),
  );
  // These are refused too, but for something beside the probe, mostly the key above it.
  expect(namesOf("unreached").length, namesOf("unreached").join(" ")).toBeLessThan(verdicts.length / 15);
  expect(namesOf("silent", literal).length).toBeGreaterThan(30);
}, 300_000);

const warningsOf = (rest) =>
  mistakesOf(
    `ninefold: 1\nresources: { note: { fields: { description: { type: string } } } }\n${rest}`,
    "warning",
  );

test("a warning names the key, also one that is called like prose or shares an anchor with one that is evaluated", () => {
  expect(warningsOf("endpoints: { request: { names: { description: =caller.id } } }")).toEqual([
    '3:47 This is not evaluated: "description" takes plain text here.',
  ]);
  expect(warningsOf("errors: { data: { a: &same =version } }\nservice: { name: *same }")).toEqual([
    '4:12 This is not evaluated: "name" takes plain text here.',
  ]);
});

test("an expression that nothing uses is said to be unchecked", () => {
  expect(
    warningsOf("endpoints: { routes: { GET /notes: note.list }, replies: { created: { body: =nope } } }"),
  ).toEqual(["3:77 This is not evaluated, or checked: nothing uses it."]);
});

test("a key that starts with = is warned of, unless it stands for a name of the resource", () => {
  expect(
    warningsOf("endpoints: { replies: { record: { body: { =resource: 1, =self.id: =record } } } }"),
  ).toEqual([expect.stringMatching(/^3:57 A key is not evaluated/)]);
  expect(warningsOf("errors: { body: { =resource: =error.code } }")).toHaveLength(1);
});

test("signs, escapes, extensions and wrappers cause no warning", () => {
  expect(
    warningsOf(`x-note: =a
endpoints:
  request: { wrap: =resource }
  list: { sort: { direction: { separator: "=" } } }
  replies: { record: { body: { a: ==b, "=~": 1 } } }`),
  ).toEqual([]);
});
