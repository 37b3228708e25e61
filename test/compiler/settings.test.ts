import { expect, test } from "vitest";
import { configure } from "../../src/compiler/configure.js";
import { conceal } from "../../src/core/model/settings.js";
import { compileSpec, createOpenApi } from "../../src/index.js";
import { generateCodeTypes } from "../../src/tools/client/code-types.js";
import { diff } from "../support/edits.js";
import { mistakesOf } from "../support/mistakes.js";
import { compile } from "../support/service.js";

const declaring = (settings, rest = "resources: { note: {} }") =>
  `ninefold: 1\nservice: { settings: { ${settings} } }\n${rest}`;
const valueOf = (field, text) =>
  configure(compile(declaring(`x: ${field}`)), { X: text }).settings?.deployment?.plain.x;

test.each([
  ["{ type: string }", " 007 \r\n", " 007 "],
  ["{ type: string, default: a }", "", "a"],
  ["{ type: string }", undefined, undefined],
  ["{ type: integer, default: 5 }", " 0\r", 0],
  ["{ type: boolean, default: true }", "FALSE", false],
  ["{ type: decimal, scale: 2 }", "0.1", "0.10"],
  ["{ type: timestamp }", "2030-01-01T01:00:00+01:00", "2030-01-01T00:00:00.000Z"],
  ["{ type: array, items: { type: string } }", "a, b c,", ["a", "b c"]],
  ["{ type: array, items: { type: integer } }", "1,2", [1, 2]],
  ["{ type: array, items: { type: string } }", '["a,b"]', ["a,b"]],
  ["{ type: map, values: { type: integer } }", '{"a": 1}', { a: 1 }],
])("%s reads %j as %j", (field, text, value) => {
  expect(valueOf(field, text)).toEqual(value);
});

test("every missing or wrong setting is named at once, and no value is shown", () => {
  const model = compile(
    declaring(`a: { type: string, required: true, env: FIRST }, b: { type: integer, maximum: 9 },
      c: { type: string, minLength: 32, writeOnly: true }, d: { type: json, writeOnly: true },
      e: { type: map, values: { type: integer }, writeOnly: true }, f: { type: array, items: { type: boolean } },
      g: { type: string, required: true, default: fine }`),
  );
  const env = {
    FIRST: "",
    A: "x",
    B: "10",
    C: "hunter2",
    D: "{hunter2",
    E: '{"hunter2": "hunter2"}',
    F: "true,maybe",
  };
  let message = "";
  try {
    configure(model, env);
  } catch (error) {
    message = (error as Error).message;
  }
  expect(message.split("\n")).toEqual([
    "The setting a needs the environment variable FIRST, which is not set.",
    expect.stringMatching(
      /^The setting b has a wrong value in the environment variable B: it must be at most 9/,
    ),
    expect.stringMatching(/ C: it must .*32/),
    expect.stringMatching(/ D: it must be JSON\.$/),
    expect.stringMatching(/ E: a part of it must be an integer\.$/),
    expect.stringMatching(/ F: item 2 must be true or false\.$/),
  ]);
  expect(message).not.toContain("hunter2");
});

test("a secret is concealed without the space around it, and a short one leaves the names of others whole", () => {
  const model = compile(
    declaring("key_2: { type: string, writeOnly: true }, pin: { type: integer, writeOnly: true }"),
  );
  const { deployment } = configure(model, { KEY_2: "hunter2 ", PIN: "2" }).settings ?? {};
  expect(conceal(deployment, "Bad key: hunter2, or pin: 2")).toBe(
    "Bad key: [settings.key_2], or pin: [settings.pin]",
  );
});

const SECRET =
  "key: { type: string, required: true, writeOnly: true }, pin: { type: integer, required: true, writeOnly: true }";
const note = (keys) => `resources: { note: { fields: { text: { type: string, required: true } }, ${keys} } }`;
const requiring = (that) => note(`operations: { create: { require: [{ that: "${that}" }] } }`);
const withEvents = (keys) => `resources: { note: {} }\nevents: { types: { made: note.create }, ${keys} }`;
const codesOf = (rest) => compileSpec(declaring(SECRET, rest)).diagnostics.map(({ code }) => code);

test.each([
  "resources: { note: { fields: { a: { type: string, computed: =settings.key } } } }",
  "resources: { note: { fields: { a: { type: string, writeOnly: true, default: \"=settings['key']\" } } } }",
  note("operations: { update: { set: { text: \"=settings.?key.orValue('')\" } } }"),
  note("operations: { create: { require: [{ that: =true, message: ='Not ' + settings.key }] } }"),
  requiring("=settings.key.startsWith(self.text)"),
  requiring("=settings.key < self.text"),
  requiring("=int(settings.key) == 1"),
  requiring("=settings.pin + size(self.text) == 1"),
  requiring("=[settings.key].exists(k, k == self.text)"),
  requiring("=(self.text == '' ? settings.key : '') == 'a'"),
  "resources: { note: {} }\nendpoints: { headers: { x-key: =settings.key } }",
  "resources: { note: {} }\nerrors: { data: { key: =settings.key } }",
  "resources: { note: {} }\nauth: { schemes: { k: { type: apiKey } }, allow: {}, cors: { origins: =settings.key } }",
  "resources: { note: {} }\nauth: { schemes: { k: { type: oidc, issuer: =settings.key, audience: a } }, allow: {} }",
  withEvents("body: { key: =settings.key }"),
  withEvents("webhooks: { headers: { authorization: ='Bearer ' + settings.key } }"),
  withEvents("webhooks: { signature: none, destinations: { a: { url: =settings.key + self.id } } }"),
  withEvents(
    "emails: { a: { on: made, from: a@example.com, to: b@example.com, subject: Hi, text: =settings.key } }",
  ),
])("a secret is refused in %s", (rest) => {
  expect(codesOf(rest)).toEqual(["exposes_data"]);
});

test.each([
  ["=self.text == settings.key || settings.pin != size(self.text)", []],
  ["=self.text == 'Bearer ' + settings.key && has(settings.key)", []],
  ["=size(settings) > 0", ["wrong_type"]],
  ["=cel.bind(all, settings, all.key == '')", ["unsupported_expression"]],
  ["=settings[self.text] == ''", ["unsupported_expression"]],
  ["=settings.kye == ''", ["unknown_name"]],
  ["=settings.key == 1", ["wrong_type"]],
  ["=[1].exists(settings, settings == 1)", []],
])("%s gives %j", (that, codes) => {
  expect(codesOf(requiring(that))).toEqual(codes);
});

test.each([
  ["a: { type: array, items: { type: ref, to: note } }", "error", /A setting cannot hold a record/],
  ["a: { type: integer, default: one }", "error", /must be an integer/],
  ["a: { type: string, filter: true }", "error", /Unknown key "filter"/],
  ["a: { type: string }, b: { type: string, env: A }", "error", /The setting a reads A already/],
  ["a: { type: string, writeOnly: true, default: b }", "warning", /Whoever reads the spec knows this secret/],
  [
    "lang: { type: string }, user: { type: string, env: USER }",
    "warning",
    /reads the variable LANG, which systems set/,
  ],
])("%s gets an %s", (settings, severity, message) => {
  expect(mistakesOf(declaring(settings), severity)).toEqual([expect.stringMatching(message)]);
});

test.each([
  "resources: { note: {} }\nauth: { schemes: { k: { type: jwt, secret: =settings.a, issuer: a, audience: a } }, allow: {} }",
  withEvents("webhooks: { destinations: { a: { url: 'https://a.example', secret: =settings.a } } }"),
])("a signing secret from an open setting gets a warning in %s", (rest) => {
  expect(mistakesOf(declaring("a: { type: string, required: true }", rest), "warning")).toEqual([
    expect.stringContaining("This secret comes from no secret setting"),
  ]);
});

test("a setting that may be unset must be tested, and one that is not declared is unknown", () => {
  expect(
    mistakesOf(declaring("a: { type: string }", requiring("=self.text == settings.a")), "warning"),
  ).toEqual([expect.stringContaining("settings.a may be unset")]);
  expect(
    mistakesOf(
      "ninefold: 1\nresources: { note: {} }\nauth: { public: [], allow: {}, cors: { origins: =settings.a } }",
    ),
  ).toEqual([expect.stringContaining('There is no variable "settings" here')]);
});

const DEPLOYED = declaring(
  `app: { type: string, default: "https://a.example" }, sender: { type: string, default: a@example.com },
   hook: { type: string, writeOnly: true }, ${SECRET}`,
  `resources: { note: { shape: { id: =record.id, app: =settings.app } } }
auth:
  schemes: { user: { type: oidc, issuer: "=settings.app + '/id'", audience: [=settings.app] } }
  allow: { "*": true }
  cors: { origins: [=settings.app], credentials: true }
events:
  types: { made: note.create }
  webhooks: { destinations: { audit: { url: =settings.hook, secret: =settings.key } } }
  emails: { a: { on: made, from: =settings.sender, to: b@example.com, subject: Hi, text: Hi } }`,
);

test.each([
  [{ APP: "https://a.example/app" }, /With APP \(settings.app\), this does not give origins such as/],
  [{ APP: "*" }, /not "\*", as cookies are sent/],
  [{ SENDER: "Desk" }, /With SENDER \(settings.sender\), this does not give an email address/],
  [
    { HOOK: "ftp://hunter2" },
    /^(?!.*hunter2).*With HOOK \(settings.hook\), this does not give an http or https URL/s,
  ],
])("%j does not fit the key that reads it", (env, message) => {
  const model = compile(DEPLOYED);
  expect(() => configure(model, { KEY: "k", PIN: "1", ...env })).toThrow(message);
  expect(configure(model, { KEY: "k", PIN: "1" }).auth.cors?.origins).toEqual(["https://a.example"]);
});

test("the OpenAPI document needs no values and holds none", () => {
  expect(compileSpec(DEPLOYED).diagnostics).toEqual([]);
  const model = compile(DEPLOYED);
  const configured = configure(model, { KEY: "hunter2", PIN: "1", APP: "https://b.example" });
  expect(createOpenApi(configured)).toEqual(createOpenApi(model));
});

test("the types for code have the settings", () => {
  const model = compile(declaring("a: { type: integer, default: 1 }, b: { type: string, enum: [x, y] }"));
  expect(generateCodeTypes(model)).toContain('export type Settings = { "a": number; "b"?: "x" | "y" };');
});

test("diff tells of a setting that a deployment must give, and never of a secret's default", () => {
  const { changes } = diff(
    declaring("a: { type: string, writeOnly: true, default: one }, b: { type: integer, default: 1 }"),
    declaring(
      "a: { type: string, writeOnly: true, default: two }, b: { type: integer, default: 2 }, c: { type: string, required: true }, d: { type: string }",
    ),
  );
  expect(changes.map(({ severity, path }) => `${severity} ${path}`)).toEqual([
    "risky service.settings.b.default",
    "risky service.settings.c",
    "safe service.settings.d",
  ]);
});
