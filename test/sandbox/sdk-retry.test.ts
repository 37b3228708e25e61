import Stripe from "stripe";
import { expect, test } from "vitest";
import { openSandbox } from "../support/sandbox.js";

const PAYMENTS = `
ninefold: 1
resources:
  payment_intent:
    id: { prefix: pi_ }
    fields:
      amount: { type: integer, required: true }
      currency: { type: string, required: true }
endpoints:
  base: /v1
  request: { formats: form }
  routes:
    POST /payment_intents: payment_intent.create
auth:
  schemes:
    key: { type: apiKey, header: Authorization, scheme: Bearer, prefix: sk_test_ }
  allow: { "*": true }
events:
  types: { payment_intent.created: payment_intent.create }
`;

test.each(["after", "before"] as const)(
  "with the connection dropped %s the commit, Stripe's SDK retries and one payment exists",
  async (drop) => {
    const tenant = await (await openSandbox(PAYMENTS)).tenant();
    const { hostname: host, port } = new URL(tenant.url);
    const stripe = new Stripe(tenant.key, { host, port, protocol: "http", telemetry: false });
    await tenant.addFault({ operation: "payment_intent.create", drop });

    const payment = await stripe.paymentIntents.create({ amount: 1000, currency: "usd" });

    expect(await tenant.run("payment_intent.list")).toMatchObject([{ id: payment.id, amount: 1000 }]);
    expect(await tenant.events("payment_intent.created")).toHaveLength(1);
    expect((await tenant.requests()).map(({ dropped }) => dropped)).toEqual([true, false]);
    expect(payment.lastResponse.headers["idempotent-replayed"]).toBe(drop === "after" ? "true" : undefined);
  },
);
