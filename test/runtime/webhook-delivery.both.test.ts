import { Webhook } from "standardwebhooks";
import { expect, test } from "vitest";
import { createOpenApi } from "../../src/index.js";
import { mistakesOf } from "../support/mistakes.js";
import { receiver } from "../support/receiver.js";
import { compile, serve, serveOpen } from "../support/service.js";

const notes = (webhooks, type = "") => `
resources:
  book:
    children: { notes: { resource: note, create: true } }
  note:
    fields: { book: { type: ref, to: book }, n: { type: integer, required: true } }
events:
  body: { id: =event.id, n: =self.n }
  types: { added: { on: note.create, ${type} }, changed: note.update }
  webhooks: { ${webhooks} }`;
const TOGETHER = "batch: 3, body: { events: =events, hook: =delivery.id }";
const numbersIn = (hooks) => hooks.events().map(({ events }) => events.map(({ n }) => n).toSorted());
const bookOf = (...numbers) => ({ notes: numbers.map((n) => ({ n })) });

test("a webhook has a body of its own, with its delivery's id", async () => {
  const hooks = await receiver();
  const { api } = await serveOpen(notes(`body: { id: =delivery.id, event: "=events[0]", note: =record.id }`));
  await api.create("/webhooks", { url: hooks.url, events: ["*"] });
  const note = await api.create("/notes", { n: 1 });
  const [[event], [delivery]] = [await api.all("/events"), await api.all("/deliveries")];
  expect(event).toEqual({ id: delivery.event, n: 1 });
  await expect.poll(hooks.events).toEqual([{ id: delivery.id, event, note: note.id }]);
});

test("events that are due together go in one signed webhook, and fail together", async () => {
  let status = 500;
  const hooks = await receiver(() => status);
  const { api, clock } = await serveOpen(notes(TOGETHER));
  const { secret } = await api.create("/webhooks", { url: hooks.url, events: ["*"] });
  await api.create("/books", bookOf(1, 2, 3, 4));
  const attempts = async () =>
    (await api.all("/deliveries")).map((one) => `${one.status} ${one.attempts.length}`);
  await expect.poll(attempts).toEqual(Array(4).fill("pending 1"));
  expect(
    numbersIn(hooks)
      .map(({ length }) => length)
      .toSorted(),
  ).toEqual([1, 3]);
  status = 200;
  clock.advance(60_000);
  await expect.poll(attempts).toEqual(Array(4).fill("delivered 2"));
  expect(numbersIn(hooks).slice(2).flat().toSorted()).toEqual([1, 2, 3, 4]);
  const contents = new Map();
  for (const { body, headers } of hooks.requests) {
    const ids = (new Webhook(secret).verify(body, headers) as any).events.map(({ id }) => id).toSorted();
    // A receiver that drops a webhook whose id it knows loses no event.
    expect(contents.get(headers["webhook-id"]) ?? ids).toEqual(ids);
    contents.set(headers["webhook-id"], ids);
  }
});

test("an event that its subscriber may not see, or that fails, keeps no other back", async () => {
  const hooks = await receiver();
  const auth = `auth:
  schemes: { key: { type: apiKey } }
  roles: [admin]
  allow: { "*": true, note.get: '="admin" in caller.roles || self.n != 2', $delivery.*: '="admin" in caller.roles' }`;
  const spec = notes(TOGETHER.replace("3", "9"), "body: { n: =12 / self.n }").replace(
    "  webhooks: {",
    "  webhooks: { signature: none, headers: {}, subscriptions: { resource: hook, url: url },",
  );
  const { as, faults } = await serve(
    `ninefold: 1\n${auth}${spec.replace("resources:", "$&\n  hook: { fields: { url: { type: string, format: webhook-url } } }")}`,
  );
  const [admin, user] = [await as({ roles: ["admin"] }), await as({ subject: "user" })];
  await user.create("/hooks", { url: hooks.url });
  await admin.create("/books", bookOf(0, 2, 3, 4));
  const statuses = async () =>
    (await admin.all("/deliveries")).map(({ status }) => String(status)).toSorted();
  await expect.poll(statuses).toEqual(["canceled", "delivered", "delivered", "pending"]);
  expect(numbersIn(hooks)).toEqual([[3, 4]]);
  expect(faults()).toHaveLength(1);
});

test.each([
  ["batch: 2", "", 'need a "body"'],
  [`batch: 2, body: { all: =events, type: =event.type }`, "", "but =event.type reads one"],
  [`${TOGETHER}, headers: { x-n: =string(self.id) }`, "", "reads one"],
  [TOGETHER, "headers: { x-topic: added }", '"headers" of its own'],
  [
    `destinations: { own: { url: "https://example.com", secret: "='a' + self.id" } }`,
    "",
    "must name a field",
  ],
])("webhooks with %s %s are a mistake", (webhooks, type, message) => {
  expect(mistakesOf(`ninefold: 1\nauth: none${notes(webhooks, type)}`).join()).toContain(message);
});

test("OpenAPI has the webhook's own body, with any event in it", () => {
  const { webhooks } = createOpenApi(compile(`ninefold: 1\nauth: none${notes(TOGETHER)}`)) as any;
  const { schema } = webhooks.added.post.requestBody.content["application/json"];
  expect(Object.keys(schema.properties)).toEqual(["events", "hook"]);
  expect(JSON.stringify(schema.properties.events)).toMatch(/AddedEvent.*ChangedEvent/);
});

test("a destination's retries come before a type's, and those before the common ones", async () => {
  const hooks = await receiver(() => 500);
  const destinations = `own: { url: "${hooks.url}", retries: [] }, plain: { url: "${hooks.url}" }`;
  const { api } = await serveOpen(
    notes(`signature: none, headers: {}, retries: [10h], destinations: { ${destinations} }`, "retries: [1h]"),
  );
  const hook = await api.create("/webhooks", { url: hooks.url, events: ["*"] });
  await api.patch(`/notes/${(await api.create("/notes", { n: 1 })).id}`, { n: 2 });
  const waits = async () =>
    (await api.all("/deliveries"))
      .map(({ type, destination, next_attempt_at, created_at }) => {
        const hours = Math.round((Date.parse(next_attempt_at) - Date.parse(created_at)) / 3_600_000);
        return `${type} ${destination.replace(hook.id, "hook")} ${hours > 5 ? "long" : hours || "never"}`;
      })
      .toSorted();
  await expect
    .poll(waits)
    .toEqual([
      "added hook 1",
      "added own never",
      "added plain 1",
      "changed hook long",
      "changed own never",
      "changed plain long",
    ]);
});

test("a destination signs with the secret that its event's record has at each attempt, and keeps no copy", async () => {
  let status = 500;
  const hooks = await receiver(() => status);
  const { api, clock } = await serveOpen(`
resources:
  shop: { fields: { secret: { type: string, writeOnly: true } } }
  sale: { fields: { shop: { type: ref, to: shop, required: true } } }
events:
  types: { sold: [sale.create, sale.delete] }
  webhooks: { destinations: { till: { url: "${hooks.url}", secret: =self.shop.secret } } }`);
  const secrets = ["first", "second", "third"].map((word) => `whsec_${btoa(word.repeat(6))}`);
  const shops = [
    await api.create("/shops", { secret: secrets[0] }),
    await api.create("/shops", { secret: secrets[1] }),
  ];
  const sales = await Promise.all(
    [...shops, await api.create("/shops", {})].map(({ id }) => api.create("/sales", { shop: id })),
  );
  const signers = () =>
    hooks.requests.splice(0).map(({ body, headers }) => {
      const signs = (secret) =>
        new Webhook(secret).sign(headers["webhook-id"], new Date(headers["webhook-timestamp"] * 1000), body);
      return `${shops.findIndex(({ id }) => id === JSON.parse(body).data.shop)} ${secrets.map(signs).indexOf(headers["webhook-signature"])}`;
    });
  const reasons = async () => (await api.all("/deliveries")).map(({ reason }) => String(reason)).toSorted();
  await expect.poll(reasons).toEqual(["answered 500", "answered 500", "there is no secret to sign with"]);
  expect(signers().toSorted()).toEqual(["0 0", "1 1"]);
  status = 200;
  await api.patch(`/shops/${shops[0].id}`, { secret: secrets[2] });
  await api.patch(`/sales/${sales[0].id}`, { shop: shops[1].id });
  await api.delete(`/sales/${sales[1].id}`);
  clock.advance(60_000);
  await expect.poll(() => hooks.requests.length).toBe(3);
  expect(signers().toSorted()).toEqual(["0 2", "1 1", "1 1"]);
});
