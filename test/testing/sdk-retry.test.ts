import Stripe from "stripe";
import { expect, test } from "vitest";
import { example } from "../support/files.js";
import { openSandbox } from "../support/sandbox.js";

test.each(["after", "before"] as const)(
  "with the connection dropped %s the commit, Stripe's SDK retries and one payment exists",
  async (drop) => {
    const tenant = await (await openSandbox(example("stripe"))).tenant();
    const { hostname: host, port } = new URL(tenant.url);
    const stripe = new Stripe(tenant.key, { host, port, protocol: "http", telemetry: false });
    await tenant.addFault({ operation: "payment_intent.create", drop });

    const payment = await stripe.paymentIntents.create({
      amount: 1000,
      currency: "usd",
      payment_method: "pm_card_visa",
      confirm: true,
    });

    expect(await tenant.run("payment_intent.list")).toMatchObject([
      { id: payment.id, amount: 1000, status: "succeeded" },
    ]);
    expect(await tenant.events("payment_intent.succeeded")).toHaveLength(1);
    expect((await tenant.requests()).map(({ dropped }) => dropped)).toEqual([true, false]);
    expect(payment.lastResponse.headers["idempotent-replayed"]).toBe(drop === "after" ? "true" : undefined);
  },
);
