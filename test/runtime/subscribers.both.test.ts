import { expect, test } from "vitest";
import { applySeed, compileSpec, parseSeed, runAsSystem } from "../../src/index.js";
import { expectError } from "../support/client.js";
import { freshDatabase } from "../support/database.js";
import { example } from "../support/files.js";
import { receiver } from "../support/receiver.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const OWN = "subscriptions: { resource: hook, url: url, secret: secret }";
const OWNER = "owner: { type: string, readOnly: true, default: =caller.id }";

const spec = ({ allow = "", webhooks = OWN, hook = "", rows = true } = {}) => `
ninefold: 1
resources:
  note:
    fields:
      text: { type: string }
      owner: { type: string, required: true, default: =caller.id }
      shared: { type: boolean, default: false, required: true }
      folder: { type: ref, to: folder, embed: true }
      score: { type: integer ${rows ? `, read: '="boss" in caller.roles'` : ""} }
  folder:
    fields:
      name: { type: string }
      owner: { type: string, required: true, default: =caller.id }
  hook:
    fields:
      url: { type: string, format: webhook-url, required: true }
      label: { type: string }
      secret: { type: string, generate: { prefix: whsec_, bytes: 32, encoding: base64 }, readOnly: true, shownOnce: true }
      ${hook}
auth:
  schemes: { key: { type: apiKey } }
  roles: [boss, clerk]
  allow:
    "*": true
    $delivery.*: ="boss" in caller.roles
    ${rows ? `note.get: =self.shared || self.owner == caller.id || "boss" in caller.roles` : ""}
    ${rows ? `folder.get: =self.owner == caller.id || "boss" in caller.roles` : ""}
    ${allow}
events:
  types: { note.changed: [note.create, note.update, note.delete] }
  body: { id: =event.id, data: =record, previous: =previous, score: =self.score }
  webhooks: { retries: [1h], ${webhooks} }
`;

async function start(text, answer?, options = {}) {
  const started = await serve(text, options);
  const { as, service } = started;
  const boss = await as({ subject: "carol", roles: ["boss"] });
  const hooks = await receiver(answer);
  const settled = () => expect.poll(async () => await boss.all("/deliveries?status=pending")).toEqual([]);
  const bodies = (name) =>
    hooks.requests.filter(({ url }) => url === `/hook/${name}`).map(({ body }) => JSON.parse(body));
  return {
    ...started,
    alice: await as({ subject: "alice" }),
    bob: await as({ subject: "bob" }),
    boss,
    hooks,
    bodies,
    settled,
    at: (name) => ({ url: `${hooks.url}/${name}` }),
    texts: async (name) => (
      await settled(),
      bodies(name)
        .map(({ data }) => String(data.text))
        .toSorted()
    ),
    /** Leaves the subscriptions as a release that did not note who made them stored them. */
    forgetSubscribers: () =>
      service.engine.database.write((sql) => sql.run("DELETE FROM nf_replay WHERE caller LIKE '$%'"), "acme"),
  };
}

const warnings = (text) => {
  const { model, diagnostics } = compileSpec(text);
  expect(model).toBeDefined();
  return diagnostics.map(({ message }) => message);
};

test("check warns where anyone may subscribe beside read rules, and only there", () => {
  expect(warnings(spec())).toEqual([expect.stringMatching(/hook.*note has read rules/)]);
  expect(warnings(spec({ allow: "hook.*: =self.url != ''" }))).toHaveLength(1);
  expect(warnings(spec({ allow: `hook.*: ="boss" in caller.roles` }))).toEqual([]);
  expect(warnings(spec({ rows: false }))).toEqual([]);
  // A rule counts only if an event can lead to its records.
  expect(warnings(spec({ rows: false, allow: "hook.get: =self.url != ''" }))).toEqual([]);
  expect(warnings(spec({ rows: false, allow: "folder.get: =self.owner == caller.id" }))).toHaveLength(1);
  for (const name of ["github", "stripe"]) expect(warnings(example(name))).toEqual([]);
  expect(warnings(spec({ webhooks: "", allow: "$webhook.*: =caller.id != ''" }))).toHaveLength(1);
  expect(warnings(spec({ webhooks: "", allow: "$event.list: =true" }))).toHaveLength(1);
});

test("a subscription gets only the records and fields that its maker may see", async () => {
  const { alice, bob, boss, at, texts, bodies, faults } = await start(spec());
  await bob.create("/hooks", at("bob"));
  await boss.create("/hooks", at("boss"));
  const folder = await alice.create("/folders", { name: "hidden folder" });
  const hidden = await alice.create("/notes", { text: "hidden", score: 4711 });
  const shared = await alice.create("/notes", {
    text: "shared",
    shared: true,
    score: 4711,
    folder: folder.id,
  });
  await alice.patch(`/notes/${shared.id}`, { score: 4712 });
  await alice.delete(`/notes/${hidden.id}`);
  await bob.create("/notes", { text: "own" });

  expect(await texts("bob")).toEqual(["own", "shared", "shared"]);
  expect(JSON.stringify(bodies("bob"))).not.toMatch(/hidden|"score"/);
  expect(await texts("boss")).toEqual(["hidden", "hidden", "own", "shared", "shared"]);
  expect(JSON.stringify(bodies("boss"))).toMatch(/hidden folder.*"score":471/);

  const [withheld] = await boss.all("/deliveries?status=canceled");
  expect(withheld.reason).toBe("the subscriber may not see the record");
  await boss.post(`/deliveries/${withheld.id}/replay`);
  expect(await texts("bob")).toHaveLength(3);
  expect(faults()).toEqual([]);
});

test("whoever moves a subscription becomes its subscriber, and no other change widens it", async () => {
  const { alice, bob, boss, at, texts, service } = await start(spec());
  const taken = await boss.create("/hooks", at("boss"));
  await bob.patch(`/hooks/${taken.id}`, at("taken"));
  const { id } = await bob.create("/hooks", at("bob"));
  await boss.patch(`/hooks/${id}`, { ...at("bob"), label: "looked at" });
  await runAsSystem(service.engine, { tenant: "acme", operation: "hook.update", id, input: at("mended") });
  await alice.create("/notes", { text: "hidden" });
  await bob.create("/notes", { text: "own" });
  expect([await texts("taken"), await texts("mended")]).toEqual([["own"], ["own"]]);
});

test("a subscription that someone with another role moves gets what both may see", async () => {
  const started = await start(spec());
  const { alice, bob, boss, as, at, texts, bodies, service } = started;
  const move = async (api, name) => {
    const { id } = await bob.create("/hooks", at("first"));
    await api.patch(`/hooks/${id}`, at("second"));
    await api.patch(`/hooks/${id}`, at(name));
    return id;
  };
  await move(boss, "boss");
  await move(await as({ roles: ["clerk"] }), "clerk");
  await bob.patch(`/hooks/${await move(boss, "third")}`, at("back"));
  const id = await move(boss, "third");
  await runAsSystem(service.engine, { tenant: "acme", operation: "hook.update", id, input: at("system") });
  const folder = await alice.create("/folders", { name: "hidden folder" });
  await alice.create("/notes", { text: "hidden" });
  await alice.create("/notes", { text: "shared", shared: true, score: 4711, folder: folder.id });
  await bob.create("/notes", { text: "own" });
  for (const name of ["boss", "back", "system"]) {
    expect(await texts(name)).toEqual(["own", "shared"]);
    expect(JSON.stringify(bodies(name))).not.toMatch(/hidden|"score"/);
  }
  expect(await texts("clerk")).toEqual(["shared"]);
});

test("a subscription whose subscriber has no working key can be taken over", async () => {
  const { alice, boss, anonymous, at, texts, service } = await start(spec());
  const key = await service.keys.create({ tenant: "acme", subject: "dan" });
  const { id } = await anonymous.with({ authorization: `Bearer ${key.secret}` }).create("/hooks", at("dan"));
  await service.keys.revoke(key.id);
  await boss.patch(`/hooks/${id}`, at("boss"));
  await alice.create("/notes", { text: "hidden" });
  expect(await texts("boss")).toEqual(["hidden"]);
});

test("a seeded subscription is the operator's, or its owner's", async () => {
  const { alice, bob, at, texts, service } = await start(spec({ hook: OWNER }));
  const hook = [
    { id: "hook_all", ...at("all") },
    { id: "hook_bob", ...at("bob"), owner: "bob" },
  ];
  const seed = parseSeed(service.model, JSON.stringify({ records: { hook } }));
  await applySeed(service.engine, seed, { tenant: "acme" });
  await alice.create("/notes", { text: "hidden" });
  await bob.create("/notes", { text: "own" });
  expect([await texts("all"), await texts("bob")]).toEqual([["hidden", "own"], ["own"]]);
});

test("the change that opens a record to a subscriber does not show what it held before", async () => {
  const { alice, bob, boss, at, bodies, settled } = await start(spec());
  await bob.create("/hooks", at("bob"));
  await boss.create("/hooks", at("boss"));
  const { id } = await alice.create("/notes", { text: "hidden" });
  await alice.patch(`/notes/${id}`, { text: "first", shared: true });
  await alice.patch(`/notes/${id}`, { text: "second" });
  await settled();
  const earlier = (name): string[] => bodies(name).flatMap(({ previous }) => previous.text ?? []);
  expect([earlier("bob"), earlier("boss").toSorted()]).toEqual([["first"], ["first", "hidden"]]);
});

test("the operator's subscription gets everything, unless it is made for an owner", async () => {
  const hook = "owner: { type: string, readOnly: true, default: =caller.id }";
  const text = spec({ hook }).replace(
    "  hook:\n",
    "  hook:\n    operations: { create: { input: { for: { type: string } }, set: { owner: '=input.?for.orValue(caller.id)' } } }\n",
  );
  const { alice, bob, at, texts, service } = await start(text);
  for (const input of [at("all"), { ...at("bob"), for: "bob" }])
    await runAsSystem(service.engine, { tenant: "acme", operation: "hook.create", input });
  await alice.create("/notes", { text: "hidden" });
  await bob.create("/notes", { text: "own" });
  expect([await texts("all"), await texts("bob")]).toEqual([["hidden", "own"], ["own"]]);
});

test("a subscriber outlasts idempotency records, an export and a load, and goes with its subscription", async () => {
  const first = await start(spec());
  const { id } = await first.bob.create("/hooks", first.at("bob"));
  const db = await freshDatabase();
  await loadInto(db, first.service.model, await exportOf(first));
  const second = await start(spec(), undefined, { db });
  second.clock.advance(400 * 86_400_000);
  await second.alice.create("/notes", { text: "hidden" });
  await second.bob.create("/notes", { text: "own" });
  await second.settled();
  expect(await first.texts("bob")).toEqual(["own"]);
  expect(await exportOf(second)).toContain("$subscriber");
  await second.bob.delete(`/hooks/${id}`);
  expect(await exportOf(second)).not.toContain("$subscriber");
});

test("a retry is not sent once the record has been taken from the subscriber", async () => {
  const { alice, bob, at, hooks, clock, settled, boss } = await start(spec(), () => 500);
  await bob.create("/hooks", at("bob"));
  const { id } = await alice.create("/notes", { shared: true });
  await expect.poll(async () => (await boss.all("/deliveries"))[0].attempts).toHaveLength(1);
  await alice.patch(`/notes/${id}`, { shared: false });
  clock.advance(7_200_000);
  await settled();
  expect(hooks.requests).toHaveLength(1);
});

test("a subscription follows its maker's keys: rotated, with fewer roles, and revoked", async () => {
  const { alice, anonymous, at, texts, service } = await start(spec());
  const { keys } = service;
  const first = await keys.create({ tenant: "acme", subject: "dan", roles: ["boss"] });
  await anonymous.with({ authorization: `Bearer ${first.secret}` }).create("/hooks", at("dan"));
  const write = async (when) => {
    await alice.create("/notes", { text: `${when}: anyone's`, shared: true });
    await alice.create("/notes", { text: `${when}: dan's`, owner: "dan" });
    await alice.create("/notes", { text: `${when}: hidden` });
    return (await texts("dan")).filter((text) => text.startsWith(when)).length;
  };
  const second = await keys.rotate(first.id);
  expect(await write("rotated")).toBe(3);
  const third = await keys.create({ tenant: "acme", subject: "dan" });
  await keys.revoke(second.id);
  expect(await write("demoted")).toBe(2);
  await keys.revoke(third.id);
  expect(await write("revoked")).toBe(1);
});

test.each([
  ["a rule on the caller alone", { rows: false, allow: `note.get: ="clerk" in caller.roles` }, "/hooks", {}],
  [
    "a built-in subscription that an expression opens to all",
    { webhooks: "", allow: "$webhook.*: =caller.id != ''" },
    "/webhooks",
    { events: ["*"] },
  ],
])("%s holds too", async (_, parts, path, more) => {
  const { alice, bob, as, at, texts } = await start(spec(parts));
  await bob.create(path, { ...at("bob"), ...more });
  await (await as({ roles: ["boss", "clerk"] })).create(path, { ...at("clerk"), ...more });
  await alice.create("/notes", { text: "hidden" });
  expect([await texts("bob"), await texts("clerk")]).toEqual([[], ["hidden"]]);
});

test("built-in subscriptions that are given to a role get the whole tenant", async () => {
  const { alice, as, at, texts } = await start(
    spec({ webhooks: "", allow: `$webhook.*: ="clerk" in caller.roles` }),
  );
  await (await as({ roles: ["clerk"] })).create("/webhooks", { ...at("clerk"), events: ["*"] });
  await alice.create("/notes", { text: "hidden" });
  expect(await texts("clerk")).toEqual(["hidden"]);
});

test.each([
  ["everything, without row or field rules", { rows: false }, ["hidden", "own", "shared"]],
  ["what anyone may see", {}, ["shared"]],
  ["what its owner may see", { hook: OWNER }, ["own", "shared"]],
  [
    "what the role that it takes may see",
    { allow: `hook.*: ="boss" in caller.roles` },
    ["hidden", "own", "shared"],
  ],
  ["no more than that", { allow: `hook.*: ="boss" in caller.roles || caller.id == "bob"` }, ["shared"]],
])("a subscription whose maker is not known gets %s", async (_, parts, expected) => {
  const { alice, as, at, texts, forgetSubscribers } = await start(spec(parts));
  const bob = await as({ subject: "bob", roles: ["boss"] });
  await bob.create("/hooks", at("old"));
  await forgetSubscribers();
  await alice.create("/notes", { text: "hidden" });
  await alice.create("/notes", { text: "shared", shared: true });
  await bob.create("/notes", { text: "own" });
  expect(await texts("old")).toEqual(expected);
});

test("an unknown subscriber passes no rule for lack of a name or role, and its deliveries wait to be replayed", async () => {
  const rule = `note.get: =self.owner != caller.id || !("clerk" in caller.roles)`;
  const started = await start(spec({ rows: false, allow: rule, hook: OWNER }));
  const { alice, bob, boss, at, texts, forgetSubscribers } = started;
  const { id } = await alice.create("/hooks", at("first"));
  // The owner may not be the one who gave the URL.
  await bob.patch(`/hooks/${id}`, at("old"));
  await forgetSubscribers();
  await bob.create("/notes", { text: "held" });
  expect(await texts("old")).toEqual([]);
  const [held] = await boss.all("/deliveries?status=failed");
  expect(held.reason).toContain("change its URL");
  await alice.patch(`/hooks/${id}`, at("new"));
  await boss.post(`/deliveries/${held.id}/replay`);
  expect(await texts("new")).toEqual(["held"]);
});

test.each([
  ["a role", { rows: false, allow: `note.get: ="boss" in caller.roles\n    $event.*: true` }],
  ["a row rule", { allow: "$event.*: =caller.id != ''" }],
])("an event log that is open to all does not show what %s hides", async (_, parts) => {
  const { alice, bob, boss } = await start(spec(parts));
  await alice.create("/notes", { text: "hidden" });
  const [event] = await boss.all("/events");
  expect(event.data.text).toBe("hidden");
  expect(await bob.all("/events")).toEqual([]);
  expectError(await bob.get(`/events/${event.id}`), 404, "not_found");
  expect((await boss.get(`/events/${event.id}`)).status).toBe(200);
});

test("a URL that a record gives gets the fields that its maker may read, and the spec's own gets all", async () => {
  const hooks = await receiver();
  const text = `
ninefold: 1
resources:
  job:
    fields:
      owner: { type: string, readOnly: true, default: =caller.id }
      callback: { type: string, format: webhook-url }
      price: { type: integer, read: =self.owner == caller.id }
      risk: { type: integer, default: 4711, read: '="boss" in caller.roles' }
auth: { schemes: { key: { type: apiKey } }, roles: [boss], allow: { "*": true } }
events:
  types: { job.changed: [job.create, job.update] }
  webhooks:
    subscriptions: false
    signature: none
    headers: {}
    destinations: { callback: { url: =self.callback }, audit: { url: "${hooks.url}/audit" } }
`;
  expect(warnings(text)).toEqual([expect.stringContaining("only the fields of job")]);
  const { as } = await serve(text);
  const { id } = await (
    await as({ subject: "alice" })
  ).create("/jobs", { price: 5, callback: `${hooks.url}/alice` });
  await (await as({ subject: "bob" })).patch(`/jobs/${id}`, { callback: `${hooks.url}/bob` });
  await expect.poll(() => hooks.requests).toHaveLength(4);
  const seen = hooks.requests.map(({ url, body }) =>
    [url, JSON.parse(body).data.price, JSON.parse(body).data.risk].join(),
  );
  expect(seen.toSorted()).toEqual([
    "/hook/alice,5,",
    "/hook/audit,5,4711",
    "/hook/audit,5,4711",
    "/hook/bob,,",
  ]);
});

test.each([
  ["anyone may change it", "", "", [5, undefined]],
  ["it cannot be changed", "immutable: true", "", [5, 6]],
  ["only the owner may write it", "write: '=self.owner == caller.id'", "", [5, 6]],
  ["only the owner may update the record", "", "job.update: =self.owner == caller.id", [5, 6]],
])("a record's URL is taken for its owner's only where it must be: %s", async (_, flag, allow, prices) => {
  const hooks = await receiver();
  const { as } = await serve(`
ninefold: 1
resources:
  job:
    fields:
      owner: { type: string, readOnly: true, default: =caller.id }
      callback: { type: string, format: webhook-url, ${flag} }
      price: { type: integer, read: =self.owner == caller.id }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true, ${allow} } }
events:
  types: { job.made: job.create, job.priced: { on: job.update, when: "='price' in changed" } }
  webhooks: { subscriptions: false, signature: none, headers: {}, destinations: { callback: { url: =self.callback } } }
`);
  const alice = await as({ subject: "alice" });
  const { id } = await alice.create("/jobs", { price: 5, callback: `${hooks.url}/alice` });
  await (await as({ subject: "bob" })).patch(`/jobs/${id}`, { callback: `${hooks.url}/bob` });
  await alice.patch(`/jobs/${id}`, { price: 6 });
  await expect.poll(() => hooks.requests).toHaveLength(2);
  expect(new Set(hooks.events().map(({ data }) => data.price))).toEqual(new Set(prices));
});
