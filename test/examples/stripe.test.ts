import Stripe from "stripe";
import { describe, expect, onTestFinished, test } from "vitest";
import { client } from "../support/client.js";
import { freshSqlite } from "../support/database.js";
import { example, examplePath } from "../support/files.js";
import { createKey, startServer } from "../support/process.js";
import { receiver } from "../support/receiver.js";
import { justNow, refused } from "../support/sdk.js";
import { serve } from "../support/service.js";

const MINUTE = 60_000;
const DAY = 24 * 60 * MINUTE;
const { errors } = Stripe;

const connect = (url, key, options = {}) =>
  new Stripe(key, { host: "127.0.0.1", port: new URL(url).port, protocol: "http", ...options });

async function start(options = {}, spec = example("stripe")) {
  const served = await serve(spec, options);
  onTestFinished(() => expect(served.faults()).toEqual([]));
  const newKey = async (request = {}) =>
    (await served.service.keys.create({ tenant: "acme", ...request })).secret;
  const key = await newKey();
  const stripe = connect(served.url, key);
  const intent = (fields = {}) => stripe.paymentIntents.create({ amount: 2000, currency: "usd", ...fields });
  const pay = (fields = {}) => intent({ payment_method: "pm_card_visa", confirm: true, ...fields });
  return { ...served, stripe, key, newKey, intent, pay };
}

const invalid = (call, code, param?) =>
  refused(call, errors.StripeInvalidRequestError, { statusCode: 400, code, ...(param && { param }) });
const missing = (call) =>
  refused(call, errors.StripeInvalidRequestError, { statusCode: 404, code: "resource_missing" });

const idsOf = (records) => records.map(({ id }) => id);
const walk = async (list) => idsOf(await list.autoPagingToArray({ limit: 100 }));

describe("customers", () => {
  test("have every field with its type, and null for what is unset", async () => {
    const { stripe } = await start();
    const customer = await stripe.customers.create({
      email: "ada@example.com",
      name: "007",
      balance: -5,
      address: { city: "Zürich", postal_code: "08001" },
      preferred_locales: ["de", "en"],
      metadata: { 0: "zero", "a[b]": "c&d=e", count: 3 },
    });
    expect(customer).toEqual({
      id: expect.stringMatching(/^cus_[A-Za-z0-9]{14}$/),
      object: "customer",
      livemode: false,
      created: justNow,
      email: "ada@example.com",
      name: "007",
      phone: null,
      description: null,
      balance: -5,
      address: { city: "Zürich", postal_code: "08001", line1: null, line2: null, state: null, country: null },
      preferred_locales: ["de", "en"],
      metadata: { 0: "zero", "a[b]": "c&d=e", count: "3" },
    });
    expect(customer.lastResponse).toMatchObject({
      statusCode: 200,
      requestId: expect.stringMatching(/^req_/),
      apiVersion: Stripe.API_VERSION,
    });
    expect(await stripe.customers.retrieve(customer.id)).toEqual(customer);
  });

  test("metadata merges, and an empty value clears a key, the map or a field", async () => {
    const { stripe } = await start();
    const { id, metadata } = await stripe.customers.create({
      name: "Ada",
      metadata: { a: "1", b: "2", z: "" },
    });
    expect(metadata).toEqual({ a: "1", b: "2" });
    const update = (fields) => stripe.customers.update(id, fields);
    expect((await update({ metadata: { b: "3", c: "4" } })).metadata).toEqual({ a: "1", b: "3", c: "4" });
    expect((await update({ metadata: { a: "", b: null } })).metadata).toEqual({ c: "4" });
    expect(await update({ name: "" })).toMatchObject({ name: null, metadata: { c: "4" } });
    expect((await update({ metadata: "" })).metadata).toEqual({});
    expect((await stripe.customers.create({ metadata: "" })).metadata).toEqual({});
  });

  test("a deleted one is a stub that keeps its payments and takes no new ones", async () => {
    const { stripe, pay } = await start();
    const { id } = await stripe.customers.create({ name: "Ada" });
    const paid = await pay({ customer: id });
    const stub = { id, object: "customer", deleted: true };
    expect(await stripe.customers.del(id)).toEqual(stub);
    expect(await stripe.customers.retrieve(id)).toEqual(stub);
    expect((await stripe.paymentIntents.retrieve(paid.id, { expand: ["customer"] })).customer).toEqual(stub);
    expect((await stripe.customers.list()).data).toEqual([]);
    await missing(stripe.customers.del(id));
    await missing(stripe.customers.update(id, { name: "Bo" }));
    await invalid(pay({ customer: id }), "resource_missing", "customer");
    const [event] = (await stripe.events.list({ type: "customer.deleted" })).data;
    const query = { types: ["customer.deleted", "refund.created"], created: { gte: event.created } };
    expect((await stripe.events.list(query)).data).toEqual([event]);
    expect(event).toMatchObject({
      object: "event",
      data: { object: { id, name: "Ada", email: null, created: justNow } },
    });
  });
});

describe("payment intents", () => {
  test("are confirmed, then captured in part", async () => {
    const { stripe, intent } = await start();
    const made = await intent({ currency: "EUR", capture_method: "manual" });
    const { id } = made;
    expect(made).toEqual({
      id: expect.stringMatching(/^pi_[A-Za-z0-9]{24}$/),
      object: "payment_intent",
      livemode: false,
      created: justNow,
      status: "requires_payment_method",
      amount: 2000,
      amount_capturable: 0,
      amount_received: 0,
      currency: "eur",
      client_secret: expect.stringMatching(new RegExp(`^${id}_secret_\\w{24}$`)),
      capture_method: "manual",
      confirmation_method: "automatic",
      payment_method_types: ["card"],
      metadata: {},
      automatic_payment_methods: null,
      canceled_at: null,
      cancellation_reason: null,
      customer: null,
      description: null,
      last_payment_error: null,
      next_action: null,
      payment_method: null,
      receipt_email: null,
    });
    const intents = stripe.paymentIntents;
    await invalid(intents.confirm(id), "payment_intent_unexpected_state");
    expect(await intents.update(id, { payment_method: "pm_card_visa", amount: 3000 })).toMatchObject({
      status: "requires_confirmation",
    });
    expect(await intents.confirm(id)).toMatchObject({
      status: "requires_capture",
      payment_method: "pm_card_visa",
      amount_capturable: 3000,
      amount_received: 0,
    });
    await invalid(intents.update(id, { amount: 9000 }), "payment_intent_unexpected_state");
    await invalid(intents.capture(id, { amount_to_capture: 3001 }), "amount_too_large", "amount_to_capture");
    expect(await intents.capture(id, { amount_to_capture: 1200 })).toMatchObject({
      status: "succeeded",
      amount: 3000,
      amount_capturable: 0,
      amount_received: 1200,
      client_secret: made.client_secret,
    });
    expect((await intents.update(id, { metadata: { a: "1" } })).metadata).toEqual({ a: "1" });
  });

  test("refuse a transition from the wrong state, and stay as they were", async () => {
    const { stripe, pay } = await start();
    const intents = stripe.paymentIntents;
    const paid = await pay();
    expect(paid).toMatchObject({ status: "succeeded", amount_received: 2000, amount_capturable: 0 });
    for (const action of ["capture", "cancel", "confirm"]) {
      const error = await invalid(intents[action](paid.id), "payment_intent_unexpected_state");
      expect(error.message).toContain("status of succeeded");
    }
    expect(await intents.retrieve(paid.id)).toEqual(paid);

    const held = await pay({ capture_method: "manual" });
    expect(await intents.cancel(held.id, { cancellation_reason: "duplicate" })).toMatchObject({
      status: "canceled",
      canceled_at: justNow,
      cancellation_reason: "duplicate",
      amount_capturable: 0,
    });
    await invalid(intents.capture(held.id), "payment_intent_unexpected_state");
  });

  test("a decline is a 402 that saves the intent, which another card can pay", async () => {
    const { stripe, pay } = await start();
    const error = await refused(pay({ payment_method: "pm_card_chargeDeclined" }), errors.StripeCardError, {
      statusCode: 402,
      rawType: "card_error",
      code: "card_declined",
      decline_code: "generic_decline",
    });
    const saved = await stripe.paymentIntents.retrieve(error.payment_intent.id);
    expect(saved).toEqual(error.payment_intent);
    expect(saved).toMatchObject({
      status: "requires_payment_method",
      payment_method: null,
      amount_received: 0,
      last_payment_error: { type: "card_error", code: "card_declined", decline_code: "generic_decline" },
    });
    const confirm = (payment_method) => stripe.paymentIntents.confirm(saved.id, { payment_method });
    await refused(confirm("pm_card_chargeDeclined"), errors.StripeCardError, { statusCode: 402 });
    expect(await confirm("pm_card_authenticationRequired")).toMatchObject({
      status: "requires_action",
      next_action: { type: "use_stripe_sdk" },
    });
    expect(await confirm("pm_card_mastercard")).toMatchObject({
      status: "succeeded",
      last_payment_error: null,
      next_action: null,
    });
    expect((await stripe.events.list()).data.map(({ type }) => type).toReversed()).toEqual(
      ["created", "payment_failed", "payment_failed", "requires_action", "succeeded"].map(
        (name) => `payment_intent.${name}`,
      ),
    );
  });

  test("expand swaps an id for its object, in writes, reads and lists", async () => {
    const { stripe, pay } = await start();
    const customer = await stripe.customers.create({ name: "Ada" });
    const paid = await pay({ customer: customer.id, expand: ["customer"] });
    expect(paid.customer).toEqual(customer);
    expect((await stripe.paymentIntents.retrieve(paid.id)).customer).toBe(customer.id);
    expect((await stripe.paymentIntents.list({ expand: ["data.customer"] })).data).toEqual([paid]);
    const refund = await stripe.refunds.create({
      payment_intent: paid.id,
      expand: ["payment_intent.customer"],
    });
    expect(refund.payment_intent).toEqual(paid);
    await invalid(stripe.paymentIntents.retrieve(paid.id, { expand: ["amount"] }), "parameter_invalid");
  });
});

describe("refunds", () => {
  test("take parts until nothing remains", async () => {
    const { stripe, pay } = await start();
    const { id } = await pay();
    const refund = (fields = {}) => stripe.refunds.create({ payment_intent: id, ...fields });
    expect(await refund({ amount: 500, reason: "duplicate" })).toEqual({
      id: expect.stringMatching(/^re_[A-Za-z0-9]{24}$/),
      object: "refund",
      created: justNow,
      status: "succeeded",
      payment_intent: id,
      amount: 500,
      currency: "usd",
      reason: "duplicate",
      failure_reason: null,
      metadata: {},
    });
    await invalid(refund({ amount: null }), "parameter_invalid_integer", "amount");
    await invalid(refund({ amount: 1501 }), "amount_too_large", "amount");
    expect((await refund()).amount).toBe(1500);
    await invalid(refund(), "charge_already_refunded");
    const held = await pay({ capture_method: "manual" });
    await invalid(refund({ payment_intent: held.id }), "payment_intent_unexpected_state");
  });

  test("that race never exceed the payment", async () => {
    const { stripe, pay } = await start();
    const { id } = await pay();
    await Promise.allSettled(
      Array.from({ length: 10 }, () => stripe.refunds.create({ payment_intent: id, amount: 600 })),
    );
    const { data } = await stripe.refunds.list({ payment_intent: id });
    expect(data.map(({ amount }) => amount)).toEqual([600, 600, 600]);
  });
});

test("the pager walks a filtered list forwards, and backwards with ending_before", async () => {
  const { stripe, intent } = await start();
  const { id: customer, created } = await stripe.customers.create();
  const mine: string[] = [];
  for (let index = 0; index < 7; index++) {
    mine.push((await intent({ customer })).id);
    await intent();
  }
  const list = (query) => stripe.paymentIntents.list(query);
  const paths: string[] = [];
  stripe.on("request", ({ path }) => paths.push(path));
  expect(await walk(list({ customer, limit: 3, created: { gte: created } }))).toEqual(mine.toReversed());
  expect(paths).toHaveLength(3);
  expect(await walk(list({ customer, limit: 2, ending_before: mine[1] }))).toEqual(mine.slice(2));
  expect(idsOf((await list({ customer, limit: 2, ending_before: mine[1] })).data)).toEqual([
    mine[3],
    mine[2],
  ]);
  expect(await walk(list({ created: { lt: created } }))).toEqual([]);
  expect(await list({})).toEqual({
    object: "list",
    url: "/v1/payment_intents",
    has_more: true,
    data: expect.toSatisfy((data) => data.length === 10),
  });
  await invalid(list({ limit: 101 }), "parameter_invalid", "limit");
});

test("an idempotency key replays a success or a decline, and refuses other parameters", async () => {
  const { stripe } = await start();
  const create = (idempotencyKey, fields = {}) =>
    stripe.paymentIntents.create({ amount: 700, currency: "usd", ...fields }, { idempotencyKey });
  await invalid(create("one", { amount: 1 }), "amount_too_small", "amount");
  const first = await create("one");
  const again = await create("one");
  expect(again).toEqual(first);
  expect(first.lastResponse.headers["idempotent-replayed"]).toBeUndefined();
  expect(again.lastResponse.headers["idempotent-replayed"]).toBe("true");
  await refused(create("one", { amount: 701 }), errors.StripeIdempotencyError, { statusCode: 400 });

  const decline = () =>
    refused(
      create("two", { confirm: true, payment_method: "pm_card_chargeDeclined" }),
      errors.StripeCardError,
      {
        statusCode: 402,
      },
    );
  const declined = (await decline()).payment_intent;
  expect((await decline()).payment_intent).toEqual(declined);
  expect(await walk(stripe.paymentIntents.list())).toEqual([declined.id, first.id]);
});

test("each kind of failure has its class, code and parameter", async () => {
  const { stripe, url, newKey, intent } = await start();
  await invalid(intent({ amount: undefined }), "parameter_missing", "amount");
  await invalid(intent({ amount: "lots" }), "parameter_invalid_integer", "amount");
  await invalid(intent({ colour: "red" }), "parameter_unknown", "colour");
  await invalid(intent({ customer: "cus_nobody" }), "resource_missing", "customer");
  await invalid(intent({ payment_method: "pm_other" }), "resource_missing", "payment_method");
  await invalid(intent({ metadata: { a: "x".repeat(501) } }), "parameter_invalid", "metadata[a]");
  await invalid(intent({ confirm: true }), "payment_intent_unexpected_state");
  expect((await stripe.paymentIntents.list()).data).toEqual([]);
  expect((await missing(stripe.customers.retrieve("cus_nobody"))).requestId).toMatch(/^req_/);

  const { id } = await stripe.customers.create();
  await missing(connect(url, await newKey({ tenant: "other" })).customers.retrieve(id));
  await refused(connect(url, "sk_test_wrong").customers.list(), errors.StripeAuthenticationError, {
    statusCode: 401,
  });
  const reader = connect(url, await newKey({ claims: { access: "read_only" } }));
  expect(await walk(reader.customers.list())).toEqual([id]);
  await refused(reader.customers.del(id), errors.StripePermissionError, { statusCode: 403 });
});

test("the rate limit gives the SDK's class, and tells it to retry", async () => {
  const { url, key } = await start(
    {},
    example("stripe").replace("requests: 100, per: 1s", "requests: 1, per: 1h"),
  );
  const stripe = connect(url, key, { maxNetworkRetries: 0 });
  await stripe.customers.list();
  const error = await refused(stripe.customers.list(), errors.StripeRateLimitError, {
    statusCode: 429,
    code: "rate_limit",
  });
  expect(error.headers["stripe-should-retry"]).toBe("true");
});

test("another SDK release's version, and a key in Basic, are accepted", async () => {
  const { url, key } = await start();
  const { id } = await connect(url, key, { apiVersion: "2024-06-20" }).customers.create();
  const reply = await client(url, { authorization: `Basic ${btoa(`${key}:`)}` }).get("/v1/customers");
  expect(idsOf(reply.body.data)).toEqual([id]);
});

describe("webhooks", () => {
  test("the verifier accepts a delivery and refuses a tampered one", async () => {
    const { stripe } = await start();
    const hook = await receiver();
    const { secret, ...endpoint } = await stripe.webhookEndpoints.create({
      url: hook.url,
      enabled_events: ["customer.updated"],
    });
    expect(secret).toMatch(/^whsec_\w{32}$/);
    expect(endpoint).toMatchObject({
      id: expect.stringMatching(/^we_[A-Za-z0-9]{24}$/),
      object: "webhook_endpoint",
      status: "enabled",
    });
    expect(await stripe.webhookEndpoints.retrieve(endpoint.id)).toEqual(endpoint);

    const { id } = await stripe.customers.create({ name: "Ada" });
    const customer = await stripe.customers.update(id, { name: "Zoë" });
    await expect.poll(() => hook.requests).toHaveLength(1);
    const [{ headers, body }] = hook.requests;
    expect(headers["stripe-signature"]).toMatch(/^t=\d{10},v1=[0-9a-f]{64}$/);
    expect(headers["content-type"]).toMatch(/^application\/json/);
    expect(headers).not.toHaveProperty("webhook-signature");
    const verify = (text, key = secret!) =>
      stripe.webhooks.constructEvent(text, headers["stripe-signature"], key);
    const event = verify(body);
    expect(event).toEqual({
      id: expect.stringMatching(/^evt_[A-Za-z0-9]{24}$/),
      object: "event",
      type: "customer.updated",
      api_version: Stripe.API_VERSION,
      created: justNow,
      livemode: false,
      pending_webhooks: 0,
      request: { id: customer.lastResponse.requestId, idempotency_key: null },
      data: { object: customer, previous_attributes: { name: "Ada" } },
    });
    expect(await stripe.events.retrieve(event.id)).toEqual(event);
    expect(() => verify(body.replace("Ada", "Eve"))).toThrow(errors.StripeSignatureVerificationError);
    expect(() => verify(body, "whsec_other")).toThrow(errors.StripeSignatureVerificationError);
  });

  test("an endpoint hears nothing while it is disabled", async () => {
    const { stripe } = await start();
    const hook = await receiver();
    const endpoints = stripe.webhookEndpoints;
    const { id } = await endpoints.create({ url: hook.url, enabled_events: ["*"] });
    expect((await endpoints.update(id, { disabled: true })).status).toBe("disabled");
    await stripe.customers.create({ name: "unheard" });
    expect((await endpoints.update(id, { disabled: false })).status).toBe("enabled");
    await stripe.customers.create({ name: "heard" });
    await expect.poll(() => hook.events().map(({ data }) => data.object.name)).toEqual(["heard"]);
    expect(hook.events()[0].data).not.toHaveProperty("previous_attributes");
    expect(await endpoints.del(id)).toEqual({ id, object: "webhook_endpoint", deleted: true });
    await missing(endpoints.retrieve(id));
  });
});

test("timers that are pending at a restart fire after it", async () => {
  const before = await start();
  const hook = await receiver();
  const { secret } = await before.stripe.webhookEndpoints.create({
    url: hook.url,
    enabled_events: ["payment_intent.canceled"],
  });
  const held = await before.pay({ capture_method: "manual" });
  const debit = await before.pay({ payment_method: "pm_usBankAccount_success" });
  const refundOf = async (payment_method) =>
    before.stripe.refunds.create({ payment_intent: (await before.pay({ payment_method })).id });
  const slow = await refundOf("pm_card_pendingRefund");
  const doomed = await refundOf("pm_card_refundFail");
  expect([debit.status, slow.status, doomed.status]).toEqual(["processing", "pending", "succeeded"]);
  await before.stop();

  before.clock.advance(7 * DAY - 10 * MINUTE);
  const { url, clock } = await start({ db: before.db, clock: before.clock });
  const { paymentIntents, refunds, webhooks } = connect(url, before.key);
  await expect
    .poll(() => paymentIntents.retrieve(debit.id))
    .toMatchObject({ status: "succeeded", amount_received: 2000 });
  await expect.poll(() => refunds.retrieve(slow.id)).toMatchObject({ status: "succeeded" });
  await expect.poll(() => refunds.retrieve(doomed.id)).toMatchObject({ status: "failed" });
  expect((await refunds.create({ payment_intent: doomed.payment_intent as string })).amount).toBe(2000);
  expect(await paymentIntents.retrieve(held.id)).toEqual(held);

  clock.advance(10 * MINUTE);
  await expect.poll(() => hook.requests).toHaveLength(1);
  const [{ body, headers }] = hook.requests;
  const event = webhooks.constructEvent(body, headers["stripe-signature"], secret!);
  expect(event.data.object).toEqual({
    ...held,
    status: "canceled",
    cancellation_reason: "automatic",
    canceled_at: held.created + (7 * DAY) / 1000,
    amount_capturable: 0,
  });
  expect(event.request).toEqual({ id: null, idempotency_key: null });
});

test("it works under serve with a key from keys create, and survives a kill", async () => {
  const [spec, db] = [examplePath("stripe"), freshSqlite()];
  const key = await createKey(spec, db);
  expect(key).toMatch(/^sk_test_/);
  const first = await startServer(["serve", spec, "--db", db]);
  const pay = ({ url }) =>
    connect(url, key).paymentIntents.create(
      { amount: 900, currency: "usd", payment_method: "pm_card_visa", confirm: true },
      { idempotencyKey: "order-1" },
    );
  const paid = await pay(first);
  expect(paid).toMatchObject({ status: "succeeded", amount_received: 900 });
  await first.stop("SIGKILL");
  expect(await pay(await startServer(["serve", spec, "--db", db]))).toEqual(paid);
});
