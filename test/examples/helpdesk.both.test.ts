// What the helpdesk's scenarios cannot do: sign-up by mail, keys, and payment through examples/stripe.
import Stripe from "stripe";
import { expect, test } from "vitest";
import { applySeed, loadSeed, loadSpec } from "../../src/index.js";
import { client, expectError } from "../support/client.js";
import { example, examplePath, scratch } from "../support/files.js";
import { mailbox } from "../support/mailbox.js";
import { tally, times } from "../support/nodes.js";
import { serve, testClock } from "../support/service.js";

const password = "a horse that staples";

/** The helpdesk with its seed, the provider and a mail server, all on loopback. */
async function start() {
  const [provider, mail] = [await serve(example("stripe")), await mailbox()];
  const { secret: key } = await provider.service.keys.create({ tenant: "acme" });
  const stripe = new Stripe(key, {
    host: "127.0.0.1",
    port: new URL(provider.url).port,
    protocol: "http",
    telemetry: false,
  });
  const endpoint = await stripe.webhookEndpoints.create({ url: provider.url, enabled_events: ["*"] });
  const file = examplePath("helpdesk");
  const desk = await serve(example("helpdesk"), {
    file,
    files: scratch(),
    smtp: mail.url,
    clock: testClock([]),
    env: { PROVIDER_URL: provider.url, PROVIDER_KEY: key, PROVIDER_SECRET: endpoint.secret },
  });
  await stripe.webhookEndpoints.update(endpoint.id, { url: `${desk.url}/hooks/provider` });
  const seed = loadSeed(loadSpec(file), file.replace("service.yaml", "seed.yaml"));
  await applySeed(desk.service.engine, seed, { tenant: "acme" });

  const bearing = (secret) => client(desk.url, { authorization: `Bearer ${secret}` });
  const login = async (email) =>
    bearing((await desk.anonymous.create("/auth/login", { email, password })).token);
  async function tokenFor(email, purpose) {
    const link = new RegExp(`/auth/${purpose}\\?token=([\\w-]+)`);
    const find = () =>
      mail.messages.find(({ recipients, text }) => recipients.includes(email) && link.test(text));
    await expect.poll(find).toBeDefined();
    return link.exec(find().text)![1];
  }
  return { desk, provider, stripe, bearing, login, tokenFor };
}

test("someone runs one organisation and is a customer of another, with a key of their own", async () => {
  const { desk, bearing, login, tokenFor } = await start();
  const email = "eve@example.com";
  expect((await desk.anonymous.post("/auth/signup", { email, password, name: "Eve" })).status).toBe(202);
  await desk.anonymous.post("/auth/verify", { token: await tokenFor(email, "verify"), password });
  const eve = await login(email);
  const own = eve.with({ tenant: (await eve.create("/auth/tenants", { name: "Eve's" })).id });
  const atAcme = eve.with({ tenant: "acme" });
  expectError(await atAcme.get("/tickets"), 403, "forbidden");

  await (await login("ada@example.com")).create("/auth/invitations", { email, roles: ["customer"] });
  await eve.post("/auth/invitations/accept", { token: await tokenFor(email, "accept") });
  expect((await own.get("/plan")).body).toMatchObject({ used: 0 });
  expectError(await atAcme.get("/plan"), 403, "forbidden");
  expectError(await atAcme.post("/auth/keys", { roles: ["agent"] }), 403, "forbidden");

  const script = bearing((await atAcme.create("/auth/keys", { name: "Monitoring" })).secret);
  const form = new FormData();
  form.set("subject", "Disk full");
  form.set("body", "See the log.");
  form.set("attachments", new Blob(["0 bytes left"], { type: "text/plain" }), "log.txt");
  const ticket = await script.create("/tickets", form);
  expect((await script.get("/tickets")).body.data).toMatchObject([{ id: ticket.id, number: 3 }]);
  const log = `/tickets/${ticket.id}/attachments/0`;
  expect((await atAcme.get(log)).text).toBe("0 bytes left");
  for (const stranger of [own, await login("cleo@example.com")])
    expectError(await stranger.get(log), 404, "not_found");
  expect(desk.faults()).toEqual([]);
});

test("an invoice opens again after each failed payment, and many requests charge it once", async () => {
  const { desk, provider, stripe, login } = await start();
  const ada = await login("ada@example.com");
  const pay = (payment_method) => ada.post("/invoices/first/pay", { payment_method });
  const read = async () => (await ada.get("/invoices/first")).body;

  for (const method of ["pm_card_chargeDeclined", "pm_card_authenticationRequired", "pm_unknown"]) {
    expect((await pay(method)).body).toMatchObject({ status: "charging" });
    await expect.poll(read).toMatchObject({ status: "open", payment: null });
  }
  expect(tally(await times(8, () => pay("pm_card_visa")))).toEqual({ 200: 1, 409: 7 });
  await expect.poll(read).toMatchObject({ status: "paid", total: "62.48", attempt: 4 });

  // An operator who replays every call to the provider charges nothing more.
  const operator = (await desk.as({ tenant: "platform", roles: ["operator"], scheme: "key" })).with({
    tenant: "acme",
  });
  const calls = async () => (await operator.get("/deliveries?destination=charge")).body.data;
  const isDone = async () => (await calls()).every(({ status }) => status === "delivered");
  await expect.poll(isDone).toBe(true);
  expect(
    tally(await Promise.all((await calls()).map(({ id }) => operator.post(`/deliveries/${id}/replay`)))),
  ).toEqual({ 200: 4 });
  await expect.poll(isDone).toBe(true);
  const { data } = await stripe.paymentIntents.list();
  expect(data.map(({ amount_received }) => amount_received).toSorted((a, b) => a - b)).toEqual([0, 0, 6248]);
  expect(data.find(({ status }) => status === "succeeded")).toMatchObject({
    id: (await read()).payment,
    currency: "eur",
  });

  // The provider has nothing left to send again, not even the news of a payment that is no invoice's.
  await stripe.paymentIntents.create({
    amount: 900,
    currency: "eur",
    payment_method: "pm_card_visa",
    confirm: true,
  });
  const waiting = () =>
    provider.service.run({ tenant: "acme", operation: "$delivery.list", input: { status: "pending" } });
  await expect.poll(waiting).toEqual([]);
  expect(desk.faults()).toEqual([]);
});

test("a ticket that comes before an overdue bill has run belongs to the new month", async () => {
  const { desk, bearing, login } = await start();
  const ada = bearing((await (await login("ada@example.com")).create("/auth/keys", {})).secret);
  await desk.service.run({ tenant: "acme", operation: "plan.update", input: { quota: 2 } });
  const open = () => ada.post("/tickets", { subject: "One more", body: "Please." });
  expectError(await open(), 402, "quota_exceeded");
  desk.clock.advance(32 * 86_400_000);
  expect((await open()).status).toBe(201);
  expect((await ada.get("/plan")).body.used).toBe(1);
  expect((await ada.get("/invoices")).body.data).toMatchObject([{ number: 2, tickets: 2 }, { number: 1 }]);
});
