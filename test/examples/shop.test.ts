// Two processes of `serve`: a shop, and the provider that it charges.
import { join } from "node:path";
import Stripe from "stripe";
import { expect, test } from "vitest";
import { client, expectError } from "../support/client.js";
import { freshSqlite } from "../support/database.js";
import { examplePath, ROOT } from "../support/files.js";
import { tally, times } from "../support/nodes.js";
import { createKey, startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";

const SHOP = join(ROOT, "test/examples/shop/service.yaml");
const PROVIDER = examplePath("stripe");

test("a shop charges its provider and settles by its webhooks, however those arrive", async () => {
  const [shopDb, providerDb] = [freshSqlite(), freshSqlite()];
  const [shopKey, providerKey] = await Promise.all([
    createKey(SHOP, shopDb),
    createKey(PROVIDER, providerDb),
  ]);
  const provider = await startServer([
    "serve",
    PROVIDER,
    "--db",
    providerDb,
    "--allow-webhook-net",
    "127.0.0.0/8",
  ]);
  const stripe = new Stripe(providerKey, {
    host: "127.0.0.1",
    port: new URL(provider.url).port,
    protocol: "http",
  });
  const relay = await receiver();
  const endpoint = await stripe.webhookEndpoints.create({ url: relay.url, enabled_events: ["*"] });
  const secret = endpoint.secret!;
  const env = { PROVIDER_URL: provider.url, PROVIDER_KEY: providerKey, PROVIDER_SECRET: secret };
  const shop = await startServer(["serve", SHOP, "--db", shopDb], { env });
  const api = client(shop.url, { authorization: `Bearer ${shopKey}` });
  const read = async ({ id }) => (await api.get(`/invoices/${id}`)).body;

  /** A declined card, a good one, and a refund of a part. */
  async function sell(beforeRefund = async (_invoice) => {}) {
    const invoice = await api.create("/invoices", { amount: 2000 });
    const charge = (card) => api.post(`/invoices/${invoice.id}/charge`, { card });
    expectError(await charge("pm_card_chargeDeclined"), 402, "declined");
    const { status, body: payment } = await charge("pm_card_visa");
    expect(status).toBe(200);
    await beforeRefund(invoice);
    await stripe.refunds.create({ payment_intent: payment, amount: 500 });
    return { id: invoice.id, status: "paid", payment, declines: 1, refunded: 500 };
  }

  // The first sale's messages are held up on their way.
  const held = await sell();
  await expect.poll(() => relay.requests).toHaveLength(5);
  const find = (type) => relay.requests.find(({ body }) => JSON.parse(body).type === type)!;
  const [failed, succeeded, refunded] = [
    "payment_intent.payment_failed",
    "payment_intent.succeeded",
    "refund.created",
  ].map(find);
  const post = (body, signature) =>
    client(shop.url).post("/hooks/provider", body, { "stripe-signature": signature });
  const deliver = ({ body, headers }) => post(body, headers["stripe-signature"]);
  const signAt = ({ body: payload }, age) =>
    post(
      payload,
      stripe.webhooks.generateTestHeaderString({
        payload,
        secret,
        timestamp: Math.floor(Date.now() / 1000) - age,
      }),
    );

  expectError(
    await deliver({ ...succeeded, body: succeeded.body.replaceAll("2000", "2001") }),
    401,
    "unauthenticated",
  );
  expectError(await deliver({ ...succeeded, headers: failed.headers }), 401, "unauthenticated");
  expectError(await signAt(succeeded, 600), 401, "unauthenticated");
  expectError(await api.post("/hooks/provider", succeeded.body), 401, "unauthenticated");
  expectError(await deliver(refunded), 404, "not_found");
  expect(await read(held)).toMatchObject({ status: "open", payment: null, declines: 0, refunded: 0 });

  for (const message of [succeeded, refunded, failed]) {
    expect(tally(await times(8, () => deliver(message)))).toEqual({ 200: 1, 204: 7 });
    expect((await signAt(message, 30)).status).toBe(204);
  }
  expect(tally(await Promise.all(relay.requests.map(deliver)))).toEqual({ 204: 5 });
  expect(await read(held)).toMatchObject(held);

  // The second sale's go straight from the provider to the shop.
  await stripe.webhookEndpoints.update(endpoint.id, { url: `${shop.url}/hooks/provider` });
  const direct = await sell((invoice) => expect.poll(() => read(invoice)).toMatchObject({ status: "paid" }));
  await expect.poll(() => read(direct)).toMatchObject(direct);
  expectError(
    await api.post(`/invoices/${direct.id}/charge`, { card: "pm_card_visa" }),
    409,
    "invalid_state",
  );
  const { stdout, stderr } = await shop.stop();
  for (const hidden of [secret, providerKey]) expect(stdout + stderr).not.toContain(hidden);
});
