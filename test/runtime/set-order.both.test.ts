// What an expression in `set`, or a default, sees of the fields that the same write fills.
import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { mistakesOf } from "../support/mistakes.js";
import { receiver } from "../support/receiver.js";
import { serveOpen } from "../support/service.js";

const ACCOUNT = "account: { id: { kind: client }, fields: { key: { type: string, required: true } } }";
const REF = "type: ref, to: account";

const specOf = (fields, operations = "", parts = "") => `
resources:
  ${ACCOUNT}
  item: { fields: { ${fields} }, operations: { ${operations} } }
${parts}`;
const warningsOf = (spec) => mistakesOf(`ninefold: 1\nauth: none\n${spec}`, "warning").join("\n");

async function start(spec) {
  const { api } = await serveOpen(spec);
  for (const id of ["a", "b"]) await api.create("/accounts", { id, key: `key ${id}` });
  return api;
}

test.each([
  "=self.account.key",
  "=self.?account.key.orValue('none')",
  "=has(self.account) ? self.account.key : 'none'",
  "=self.derived",
])("in create, %s follows the ref that the same set gives", async (key) => {
  for (const flag of [", readOnly: true", ""]) {
    const api = await start(
      specOf(
        `account: { ${REF}${flag} }, key: { type: string, readOnly: true }, loud: { type: string, readOnly: true },
         derived: { type: string, computed: =self.account.key }`,
        `create: { set: { loud: =self.key.upperAscii(), key: "${key}", account: a } }`,
      ),
    );
    expect(await api.create("/items")).toMatchObject({ account: "a", key: "key a", loud: "KEY A" });
  }
});

test("in create, set still sees what was sent, and whether it was", async () => {
  const spec = specOf(
    "name: { type: string }, sent: { type: string, readOnly: true }, named: { type: boolean, readOnly: true }",
    `create: { set: { name: "=self.?name.orValue('x').upperAscii()", sent: =self.name, named: =has(self.name) } }`,
  );
  const api = await start(spec);
  expect(await api.create("/items")).toMatchObject({ name: "X", sent: null, named: false });
  expect(await api.create("/items", { name: "y" })).toMatchObject({ name: "Y", sent: "y", named: true });
  expect(warningsOf(spec)).toBe("");
});

test("in an update, set sees the record as it was, so two fields can swap", async () => {
  const spec = specOf(
    `one: { ${REF} }, two: { ${REF} }`,
    "update: { set: { one: =self.two, two: =self.one } }",
  );
  const api = await start(spec);
  const { id } = await api.create("/items", { one: "a", two: "b" });
  expect((await api.patch(`/items/${id}`, {})).body).toMatchObject({ one: "b", two: "a" });
  expect(warningsOf(spec)).toBe("");
});

test("fields that wait for each other stay unset", async () => {
  const unsent = "{ type: string, readOnly: true }";
  const api = await start(
    specOf(
      `a: ${unsent}, b: ${unsent}, c: { type: string, default: =self.d }, d: { type: string, default: =self.c }`,
      "create: { set: { a: =self.b, b: =self.a } }",
    ),
  );
  expect(await api.create("/items")).toMatchObject({ a: null, b: null, c: null, d: null });
});

test("a default sees the default of a later field", async () => {
  const api = await start(
    specOf(`key: { type: string, default: =self.account.key }, copy: { type: integer, default: =self.n },
      account: { ${REF}, default: "='a'" }, n: { type: integer, counter: true }`),
  );
  expect(await api.create("/items")).toMatchObject({ key: "key a", copy: 1 });
});

const KEYED = `account: { ${REF} }, key: { type: string }`;
const OWN = `account: { ${REF}, readOnly: true }`;
const SET = "create: { set: { account: a } }";

test.each([
  ["a ref that a request may send", specOf(KEYED, "create: { set: { account: a, key: =self.account.key } }")],
  ["a ref in an update", specOf(KEYED, "update: { set: { account: a, key: =self.account.key } }")],
  ["a ref of next", specOf(KEYED, "update: { set: { account: a, key: =next.account.key } }")],
  ["a default", specOf(`${OWN}, key: { type: string, default: =self.account.key }`, SET)],
  ["a counter", specOf(`${OWN}, n: { type: integer, counter: { per: account } }`, SET)],
  [
    "a first state",
    specOf(
      OWN,
      SET,
      `states: { item: { status: { values: [a, b], initial: "=has(self.account) ? 'a' : 'b'" } } }`,
    ),
  ],
])("check warns where a field is read before set writes it: %s", (_, spec) => {
  expect(warningsOf(spec)).toMatch(/"account" .*before "set"/);
});

const hooks = (flags) => `
resources:
  ${ACCOUNT}
  hook:
    fields:
      url: { type: string, format: webhook-url, required: true }
      account: { ${REF}, readOnly: true }
      key: { type: string, ${flags} }
    operations: { create: { set: { account: a, key: =self.account.key } } }
events:
  types: { account.made: account.create }
  webhooks: { subscriptions: { resource: hook, url: url, secret: key } }`;

test("a subscription signs with the key that it copied from its account", async () => {
  const [{ api }, { url, requests }] = [await serveOpen(hooks("readOnly: true")), await receiver()];
  const key = `whsec_${Buffer.from("a secret of twenty-four!").toString("base64")}`;
  await api.create("/accounts", { id: "a", key });
  await api.create("/hooks", { url });
  await api.create("/accounts", { id: "b", key });
  await expect.poll(() => requests.length).toBe(1);
  expect(new Webhook(key).verify(requests[0].body, requests[0].headers)).toMatchObject({ data: { id: "b" } });
});

test("check warns of a secret that subscribers cannot give and that may stay unset", () => {
  expect(warningsOf(hooks("readOnly: true"))).toMatch(/unsigned/);
  expect(warningsOf(hooks("readOnly: true, required: true"))).not.toMatch(/unsigned/);
});
