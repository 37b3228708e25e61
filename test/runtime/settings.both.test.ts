import { randomBytes } from "node:crypto";
import { SignJWT } from "jose";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { applySeed, openService, parseSeed } from "../../src/index.js";
import { startSandbox } from "../../src/testing/index.js";
import { client, expectError } from "../support/client.js";
import { freshDatabase } from "../support/database.js";
import { receiver } from "../support/receiver.js";
import { compile, serve, testClock } from "../support/service.js";

const SHOP = `ninefold: 1
service:
  settings:
    regions: { type: array, items: { type: string }, required: true }
    most: { type: integer, default: 100 }
    rate: { type: decimal, scale: 2, default: "0.10" }
    banner: { type: string }
    code: { type: string, writeOnly: true }
resources:
  order:
    fields:
      region: { type: string, required: true }
      amount: { type: integer, required: true }
      rate: { type: decimal, scale: 2, default: =settings.rate }
      tax: { type: decimal, scale: 2, computed: =settings.rate * self.amount }
    invariants: { small: { that: =self.amount <= settings.most } }
    operations:
      delete:
        input: { code: { type: string, required: true } }
        require: [{ that: "=has(settings.code) && input.code == settings.code", else: forbidden }]
endpoints: { headers: { x-banner: =settings.banner } }
auth:
  schemes: { key: { type: apiKey } }
  allow: { "*": true, order.get: =self.region in settings.regions, order.list: =self.region in settings.regions }
`;

test("nodes with different values share a database, and each follows its own", async () => {
  const one = await serve(SHOP, { env: { REGIONS: "eu, us", BANNER: "test", CODE: "sesame" } });
  const eu = await one.api.create("/orders", { region: "eu", amount: 80 });
  const us = await one.api.create("/orders", { region: "us", amount: 10 });
  expect(eu).toMatchObject({ rate: "0.10", tax: "8.00" });
  expectError(await one.api.post("/orders", { region: "eu", amount: 101 }), 422, "validation_failed");

  const reported: string[] = [];
  const env = { REGIONS: "eu", MOST: "50", RATE: "0.2" };
  const two = await serve(SHOP, { db: one.db, env, report: (line) => reported.push(line) });
  expect(reported).toEqual([]);
  expect(await two.api.all("/orders")).toEqual([{ ...eu, tax: "16.00" }]);
  expectError(await two.api.get(`/orders/${us.id}`), 404, "not_found");
  expectError(await two.api.patch(`/orders/${eu.id}`, { amount: 70 }), 422, "validation_failed");
  expect((await one.api.patch(`/orders/${eu.id}`, { amount: 70 })).body.tax).toBe("7.00");
  expect(await one.api.all("/orders")).toHaveLength(2);
  const banners = [one, two].map(async ({ api }) => (await api.get("/orders")).headers.get("x-banner"));
  expect(await Promise.all(banners)).toEqual(["test", null]);

  const remove = ({ api }, code) => api.send("DELETE", `/orders/${eu.id}`, { code });
  expectError(await remove(one, "other"), 403, "forbidden");
  expectError(await remove(two, "sesame"), 403, "forbidden");
  expect((await remove(one, "sesame")).status).toBe(204);
});

test("one model serves two environments, and a seed that was checked against it follows each", async () => {
  const model = compile(SHOP);
  const seed = parseSeed(model, "records: { order: [{ id: a, region: eu, amount: 1 }] }");
  await expect(openService(model, { db: await freshDatabase() })).rejects.toThrow(
    "variable REGIONS, which is not set",
  );
  const rates: unknown[] = [];
  for (const RATE of ["0.3", "0.4"]) {
    const service = await openService(model, { db: await freshDatabase(), env: { REGIONS: "eu", RATE } });
    onTestFinished(service.close);
    await applySeed(service.engine, seed);
    rates.push(await service.run({ tenant: "default", operation: "order.get", id: "a" }));
  }
  expect(rates).toMatchObject([{ rate: "0.30" }, { rate: "0.40" }]);
});

test("a sum over many children follows a setting that their computed field reads", async () => {
  const spec = `ninefold: 1
auth: none
service: { settings: { factor: { type: integer, required: true } } }
resources:
  cart:
    children: { lines: { resource: line, create: true, limit: 300 } }
    fields: { total: { type: integer, computed: "=self.lines.sum(l, l.price)" } }
  line:
    fields: { cart: { type: ref, to: cart, required: true }, price: { type: integer, computed: =settings.factor } }`;
  const one = await serve(spec, { env: { FACTOR: "2" } });
  const { id } = await one.api.create("/carts", { lines: Array.from({ length: 210 }, () => ({})) });
  await one.api.create("/lines", { cart: id });
  expect((await one.api.get(`/carts/${id}`)).body.total).toBe(422);
  const two = await serve(spec, { db: one.db, env: { FACTOR: "3" } });
  expect((await two.api.get(`/carts/${id}`)).body.total).toBe(633);
});

test("a schedule keeps its next run when a setting changes, and then follows the new value", async () => {
  const spec = `ninefold: 1
auth: none
service: { settings: { zone: { type: string, required: true } } }
resources:
  plan:
    fields: { day: { type: date, required: true } }
    actions:
      bill:
        schedule: { every: 1d, start: =self.day, zone: =settings.zone }
        effects: [{ create: bill, set: { at: =now } }]
  bill: { fields: { at: { type: timestamp, sort: true } } }`;
  const one = await serve(spec, { env: { ZONE: "UTC" } });
  await one.api.create("/plans", { day: "2091-01-10" });
  await one.stop();
  const clock = testClock();
  clock.advance(Date.parse("2091-01-12T12:00:00Z") - clock.now());
  const two = await serve(spec, { db: one.db, clock, env: { ZONE: "Europe/Berlin" } });
  await expect
    .poll(async () => (await two.api.all("/bills?sort=at")).map(({ at }) => at.slice(5, 16)))
    .toEqual(["01-10T00:00", "01-10T23:00", "01-11T23:00"]);
});

test("a conversion that read a setting is not repeated", async () => {
  const spec = (field, settings = "factor: { type: integer, required: true }") =>
    `ninefold: 1\nauth: none\nservice: { settings: { ${settings} } }\nresources: { item: { fields: { amount: { ${field} } } } }`;
  const first = await serve(spec("type: decimal, scale: 2"), { env: { FACTOR: "100" } });
  await first.api.create("/items", { amount: "12.34" });
  await first.stop();
  const amountUnder = async (text) => {
    const { api, stop } = await serve(text, { db: first.db, env: { FACTOR: "100" } });
    const [{ amount }] = await api.all("/items");
    await stop();
    return amount;
  };
  expect(await amountUnder(spec('type: integer, backfill: "=int(old.amount * settings.factor)"'))).toBe(1234);
  for (const again of [
    spec('type: string, backfill: "=string(old.amount * settings.factor)"'),
    spec('type: string, backfill: "=string(old.amount * 100)"'),
    spec('type: string, backfill: "=string(old.amount * 100)"', ""),
  ])
    await expect(amountUnder(again)).rejects.toThrow("may be converted a second time");
  const respelled = 'type: integer, minimum: 0, backfill: "=settings.factor * old.amount"';
  expect(await amountUnder(spec(respelled))).toBe(1234);
  expect(await amountUnder(spec('type: string, backfill: "=string(old.amount * 2)"'))).toBe("2468");
});

const DEPLOYED = `ninefold: 1
service:
  settings:
    origins: { type: array, items: { type: string }, default: ["http://localhost:3000"] }
    app_url: { type: string, format: url, default: "https://app.example" }
    token_key: { type: string, writeOnly: true, required: true }
    hooks: { type: string, required: true }
    hook_path: { type: string, writeOnly: true, required: true }
    hook_key: { type: string, writeOnly: true, required: true }
    mirror: { type: string }
    sender: { type: string, required: true }
resources: { note: {} }
auth:
  schemes:
    user: { type: jwt, secret: =settings.token_key, issuer: "=settings.app_url + '/id'", audience: =settings.app_url }
  allow: { "*": true, $delivery.*: true }
  cors: { origins: [=settings.origins, "https://fixed.example"] }
events:
  types: { made: note.create }
  webhooks:
    destinations:
      audit: { url: "=settings.hooks + '/' + settings.hook_path", secret: =settings.hook_key }
      mirror: { url: =settings.mirror, secret: =settings.hook_key }
  emails:
    hello: { on: made, from: =settings.sender, to: b@example.com, subject: Hi, text: =settings.app_url }
`;

const drawKey = () => `whsec_${randomBytes(24).toString("base64")}`;
const environment = (hooks) => ({
  ORIGINS: "https://One.example/, https://*.two.example:443",
  TOKEN_KEY: drawKey(),
  HOOKS: hooks,
  HOOK_PATH: "hunter2",
  HOOK_KEY: drawKey(),
  HOOK_KEY_PREVIOUS: drawKey(),
  SENDER: "Desk <desk@example.com>",
});

test("origins, issuers, destinations, secrets and senders come from settings", async () => {
  const [hooks, emails] = [await receiver(), [] as unknown[]];
  const env = environment(hooks.url);
  const { anonymous } = await serve(DEPLOYED, { env, sendEmail: (email) => void emails.push(email) });
  const allowed = async (origin) =>
    (await anonymous.get("/notes", { origin })).headers.get("access-control-allow-origin") === origin;
  const origins = [
    "https://one.example",
    "https://a.two.example",
    "https://fixed.example",
    "http://localhost:3000",
  ];
  expect(await Promise.all(origins.map(allowed))).toEqual([true, true, true, false]);

  const from = async (iss) => {
    const token = await new SignJWT({ sub: "ada", iss, aud: "https://app.example" })
      .setProtectedHeader({ alg: "HS256" })
      .setExpirationTime("1h")
      .sign(Buffer.from(env.TOKEN_KEY));
    return anonymous.with({ authorization: `Bearer ${token}` });
  };
  expectError(await (await from("https://app.example")).post("/notes", {}), 401, "unauthenticated");
  await (await from("https://app.example/id")).create("/notes");
  await expect.poll(() => hooks.requests).toMatchObject([{ url: "/hook/hunter2" }]);
  const [{ body, headers }] = hooks.requests;
  for (const key of [env.HOOK_KEY, env.HOOK_KEY_PREVIOUS])
    expect(new Webhook(key).verify(body, headers)).toMatchObject({ type: "made" });
  await expect.poll(() => emails).toMatchObject([{ from: env.SENDER, text: "https://app.example" }]);
});

test("in a sandbox, what reads a missing setting fails by its name, and lets nobody in", async () => {
  const { api, faults } = await serve(
    SHOP.replace('"*": true,', '"*": true, order.create: "=size(settings.regions) == 0",'),
    { sandbox: true },
  );
  expectError(await api.post("/orders", { region: "eu", amount: 1 }), 403, "forbidden");
  expectError(await api.get("/orders"), 500, "internal");
  expect(faults()).toEqual([expect.stringContaining("the environment variable REGIONS is not set")]);
});

test("a sandbox starts without a required setting, says so, and shows no secret", async () => {
  const reported: string[] = [];
  const env = { ...environment("https://inbox.localhost"), TOKEN_KEY: undefined };
  const sandbox = await startSandbox(compile(DEPLOYED), { env, report: (line) => reported.push(line) });
  onTestFinished(sandbox.close);
  expect(reported).toEqual([expect.stringMatching(/^Warning: The setting token_key needs .* TOKEN_KEY/)]);
  const tenant = await sandbox.createTenant();
  await client(sandbox.url, tenant.headers).create("/notes");
  const inbox = async () => (await client(sandbox.url).get(`/_sandbox/tenants/${tenant.id}/inbox`)).text;
  await expect.poll(inbox).toContain("https://inbox.localhost/[settings.hook_path]");
  expect(await inbox()).not.toContain("hunter2");
});
