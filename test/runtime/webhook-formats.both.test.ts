import { createHmac } from "node:crypto";
import { verify } from "@octokit/webhooks-methods";
import { Webhook } from "standardwebhooks";
import Stripe from "stripe";
import twilio from "twilio";
import { expect, test } from "vitest";
import { expectViolations } from "../support/client.js";
import { receiver } from "../support/receiver.js";
import { serve, serveOpen } from "../support/service.js";

test("a type has a condition, values from its commit, and a body and headers of its own", async () => {
  const hooks = await receiver();
  const { api, faults } = await serveOpen(`
resources:
  team: { fields: { name: { type: string } } }
  task:
    fields:
      team: { type: ref, to: team }
      size: { type: integer }
      due: { type: timestamp }
      pin: { type: string, writeOnly: true }
endpoints: { time: { output: unix } }
events:
  id: { prefix: e_ }
  body: { kind: =event.type, was: =previous, by: =caller.tenant }
  types:
    edited: task.update
    grown:
      on: task.update
      when: ='size' in changed && self.?size.orValue(0) > before.?size.orValue(0)
      vars: { action: grew, by: "=self.?size.orValue(0) - before.?size.orValue(0)" }
      body: { action: =vars.action, by: =vars.by, team: =self.team.name, team_id: =self.team }
      headers: { x-action: =vars.action, x-hook: =delivery.destination }`);
  const hook = await api.create("/webhooks", { url: hooks.url, events: ["grown"] });
  const team = await api.create("/teams", { name: "Red" });
  const { id } = await api.create("/tasks", {
    team: team.id,
    size: 5,
    due: "2030-01-01T00:00:00Z",
    pin: "1",
  });
  await api.patch(`/tasks/${id}`, { size: 2, due: null, pin: "2" });
  await api.patch(`/tasks/${id}`, { size: 9, due: "2031-01-01T00:00:00Z" });
  await api.delete(`/tasks/${id}`);
  expect((await api.delete(`/teams/${team.id}`)).status).toBe(204);
  const grown = { action: "grew", by: 7, team: "Red", team_id: team.id };
  expect(await api.all("/events?sort=created_at")).toEqual([
    { kind: "edited", was: { size: 5, due: 1893456000 }, by: "default" },
    { kind: "edited", was: { size: 2, due: null }, by: "default" },
    grown,
  ]);
  await expect.poll(hooks.events).toEqual([grown]);
  const [{ headers }] = hooks.requests;
  expect(headers).toMatchObject({
    "x-action": "grew",
    "x-hook": hook.id,
    "webhook-id": expect.stringMatching(/^e_/),
  });
  expect(faults()).toEqual([]);
});

test("a timestamp and a whole secret, with a state as the flag and a rotation of the author's", async () => {
  let status = 200;
  const hooks = await receiver(() => status);
  const { api } = await serveOpen(`
resources:
  note: {}
  endpoint:
    fields:
      url: { type: string, format: webhook-url, required: true }
      secret: { type: string, generate: { prefix: whsec_ }, readOnly: true, shownOnce: true }
states:
  endpoint:
    status: { values: [live, dead], initial: live, transitions: { kill: { from: live, to: dead } } }
events:
  types: { made: note.create, killed: endpoint.kill }
  webhooks:
    subscriptions: { resource: endpoint, url: url, secret: secret, rotate: roll, enabled: { field: status, off: dead } }
    signature: { text: "=string(int(sent_at)) + '.' + body" }
    headers:
      Stripe-Signature: "='t=' + string(int(sent_at)) + signatures.map(s, ',v1=' + s).join('')"`);
  const { id, secret } = await api.create("/endpoints", { url: hooks.url });
  const rolled = (await api.post(`/endpoints/${id}/roll`)).body.secret;
  await api.create("/notes");
  await expect.poll(() => hooks.requests.length).toBe(1);
  const [{ body, headers }] = hooks.requests;
  const check = (text, key) => Stripe.webhooks.constructEvent(text, headers["stripe-signature"], key).type;
  expect([check(body, secret), check(body, rolled)]).toEqual(["made", "made"]);
  expect(() => check(`${body} `, secret)).toThrow(/signature/);
  expect(headers).not.toHaveProperty("webhook-id");
  status = 410;
  await api.create("/notes");
  await expect
    .poll(async () => (await api.all("/events?type=killed")).map(({ data }) => data.status))
    .toEqual(["dead"]);
});

test("subscriptions with nested fields, a matching rule, and a secret that the caller picks or leaves out", async () => {
  const hooks = await receiver();
  const { api } = await serveOpen(`
resources:
  repo: {}
  issue: { fields: { repo: { type: ref, to: repo, required: true }, title: { type: string } } }
  hook:
    fields:
      repo: { type: ref, to: repo, required: true }
      topics: { type: array, items: { type: string }, required: true }
      active: { type: boolean }
      config:
        type: object
        fields: { url: { type: string, format: webhook-url }, secret: { type: string, writeOnly: true } }
events:
  types:
    issues.opened: { on: issue.create, vars: { topic: issues, repo: =self.repo } }
  webhooks:
    subscriptions:
      resource: hook
      url: config.url
      secret: config.secret
      enabled: active
      when: =subscription.repo == vars.repo && vars.topic in subscription.topics
    signature: { text: =body }
    headers: { X-Hub-Signature-256: ='sha256=' + signature }`);
  const [repo, other] = [(await api.create("/repos")).id, (await api.create("/repos")).id];
  const add = (name, fields, secret?) =>
    api.create("/hooks", {
      repo,
      topics: ["issues"],
      config: { url: `${hooks.url}/${name}`, secret },
      ...fields,
    });
  await add("signed", {}, "mine");
  await add("bare", {});
  await add("elsewhere", { repo: other });
  await add("other-topic", { topics: ["push"] });
  await add("off", { active: false });
  const refused = await api.post("/hooks", { repo, topics: [], config: { url: "http://u:p@127.0.0.1:1/" } });
  expectViolations(refused, "/config/url address");
  await api.create("/issues", { repo, title: "Emoji 🎉" });
  expect(await api.all("/deliveries")).toHaveLength(2);
  await expect.poll(() => hooks.requests.length).toBe(2);
  const [bare, signed] = hooks.requests.toSorted((a, b) => a.url.localeCompare(b.url));
  expect([bare.url, bare.headers["x-hub-signature-256"]]).toEqual(["/hook/bare", undefined]);
  expect(await verify("mine", signed.body, signed.headers["x-hub-signature-256"])).toBe(true);
  expect(await verify("mine", `${signed.body} `, signed.headers["x-hub-signature-256"])).toBe(false);
});

test("a form goes to the record's URL, signed with the API secret, also when a timer sends it", async () => {
  const hooks = await receiver();
  const { anonymous, service, clock } = await serve(`
ninefold: 1
auth: { schemes: { key: { type: apiKey, recoverable: true } }, allow: { "*": true } }
resources:
  message:
    fields:
      text: { type: string }
      owner: { type: string, default: =caller.id, readOnly: true }
      callback: { type: string, format: webhook-url, writeOnly: true }
states:
  message:
    status: { values: [queued, sent], initial: queued, transitions: { send: { from: queued, to: sent, after: 1h } } }
events:
  types: { moved: [message.create, message.send] }
  body: { Status: =self.status, Body: =self.text, apiVersion: 1, Media: [b, a], Meta: { k: v }, Gone: null }
  webhooks:
    format: form
    subscriptions: false
    destinations:
      callback: { url: =self.callback, secret: { apiKey: =self.owner } }
    signature: { text: "=url + form.map(p, p.name + p.value).join('')", hash: sha1, encoding: base64 }
    headers: { X-Twilio-Signature: =signature }`);
  const { secret } = await service.keys.create({ tenant: "acme", subject: "ada" });
  await service.keys.create({ tenant: "acme", subject: "bob" });
  const api = anonymous.with({ authorization: `Bearer ${secret}` });
  const callback = `${hooks.url}?n=1`;
  await api.create("/messages", { text: "silent" });
  await api.create("/messages", { text: "a&b=c 🎉", callback });
  await expect.poll(() => hooks.requests.length).toBe(1);
  clock.advance(3_600_000);
  await expect.poll(() => hooks.requests.length).toBe(2);
  for (const [index, { body, headers }] of hooks.requests.entries()) {
    expect(headers["content-type"]).toBe("application/x-www-form-urlencoded");
    const form = new URLSearchParams(body);
    const sent = { ...Object.fromEntries(form), Media: form.getAll("Media") };
    const Status = ["queued", "sent"][index];
    expect(sent).toEqual({ Status, Body: "a&b=c 🎉", apiVersion: "1", Media: ["b", "a"], "Meta[k]": "v" });
    const check = (fields) => twilio.validateRequest(secret, headers["x-twilio-signature"], callback, fields);
    expect([check(sent), check({ ...sent, Status: "lost" })]).toEqual([true, false]);
  }
  expect((await api.get("/webhooks")).status).toBe(404);
});

const CONFIGURED = `
resources: { note: { fields: { loud: { type: boolean, default: true } } } }
events:
  types: { note.made: note.create, gone: note.delete }
  webhooks:
    destinations:
      main: { on: note.*, when: =self.?loud.orValue(false), url: { env: HOOK_URL }, secret: { env: HOOK_SECRET } }
      spare: { on: gone, url: { env: SPARE_URL, optional: true }, secret: { env: SPARE_SECRET } }`;

test("a destination takes its URL and secrets from the environment", async () => {
  const hooks = await receiver();
  const [current, previous] = ["new", "old"].map((word) => `whsec_${btoa(word.repeat(10))}`);
  const env = {
    HOOK_URL: hooks.url.replace("//", "//me:p%40ss@"),
    HOOK_SECRET: current,
    HOOK_SECRET_PREVIOUS: previous,
  };
  const { api } = await serveOpen(CONFIGURED, { env });
  await api.create("/notes", { loud: false });
  const { id } = await api.create("/notes");
  await api.delete(`/notes/${id}`);
  const log = async () =>
    (await api.all("/deliveries")).map(({ destination, status }) => `${destination} ${status}`);
  await expect.poll(log).toEqual(["spare canceled", "main delivered"]);
  const [{ body, headers }] = hooks.requests;
  expect(headers.authorization).toBe(`Basic ${btoa("me:p@ss")}`);
  for (const secret of [current, previous])
    expect(new Webhook(secret).verify(body, headers)).toMatchObject({ data: { id } });
});

test.each([
  [{}, /"main".*HOOK_URL, which is not set/],
  [{ HOOK_URL: "nowhere" }, /HOOK_URL, which is not an http/],
  [{ HOOK_URL: "http://127.0.0.1:1/" }, /HOOK_SECRET, which is not set/],
])("the service does not start with the environment %o", async (env, message) => {
  await expect(serveOpen(CONFIGURED, { env })).rejects.toThrow(message);
});

test("a recipe's hash, decoding and encoding all count; without one nothing is signed; and a hook can catch it all", async () => {
  async function send(settings) {
    const caught: any[] = [];
    const sendWebhook = async (webhook) => (caught.push(webhook), { status: 204 });
    const { api } = await serveOpen(
      `resources: { note: {} }
events:
  types: { made: note.create }
  webhooks: { ${settings}, destinations: { main: { url: "http://127.0.0.1:1/", secret: { env: KEY } } } }`,
      { env: { KEY: "k_00ff" }, sendWebhook },
    );
    await api.create("/notes");
    await expect.poll(() => caught.length).toBe(1);
    return caught[0];
  }
  const { body, headers } = await send(
    "signature: { text: =body, hash: sha512, key: { strip: k_, decode: hex }, encoding: base64url }, headers: { s: =signature, t: =secret }",
  );
  const expected = createHmac("sha512", Buffer.from([0, 255]))
    .update(body)
    .digest("base64url");
  expect(headers).toMatchObject({ s: expected, t: "k_00ff" });
  const unsigned = await send("signature: none");
  expect(Object.keys(unsigned.headers).filter((name) => name.startsWith("webhook"))).toEqual([
    "webhook-id",
    "webhook-timestamp",
  ]);
});

test("a replay shows computed and embedded fields as they were, under an id of the spec's form", async () => {
  const hooks = await receiver();
  const { api, faults } = await serveOpen(`
resources:
  team: { fields: { name: { type: string, required: true } } }
  task:
    fields:
      team: { type: ref, to: team, required: true }
      backup: { type: ref, to: team, embed: true }
      path: { type: string, computed: "='/' + self.team.name" }
events: { id: { kind: uuid }, types: { made: task.create } }`);
  await api.create("/webhooks", { url: hooks.url, events: ["*"] });
  const [red, blue] = [
    await api.create("/teams", { name: "red" }),
    await api.create("/teams", { name: "blue" }),
  ];
  const task = await api.create("/tasks", { team: red.id, backup: blue.id });
  expect(task).toMatchObject({ path: "/red", backup: { name: "blue" } });
  await expect.poll(() => api.all("/deliveries")).toMatchObject([{ status: "delivered" }]);
  await api.delete(`/tasks/${task.id}`);
  await api.delete(`/teams/${red.id}`);
  await api.patch(`/teams/${blue.id}`, { name: "green" });
  await api.post(`/deliveries/${(await api.all("/deliveries"))[0].id}/replay`);
  await expect.poll(() => hooks.events().map(({ data }) => data)).toEqual([task, task]);
  expect(hooks.events()[0].id).toMatch(/^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/);
  expect(faults()).toEqual([]);
});
