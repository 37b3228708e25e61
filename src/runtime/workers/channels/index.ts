// The table of the kinds of delivery.
import { channelOf, ERASED_PAYLOAD, type Addressed, type ChannelName } from "../../engine/deliver.js";
import { messageOf, SpecFault } from "../../../core/model/errors.js";
import type { Values } from "../../../core/model/value.js";
import { isRejection } from "../../net/mailer.js";
import { skip, type Channel, type Courier, type Result } from "../courier.js";
import { email } from "./email.js";
import { handler } from "./handler.js";
import { letter } from "./letter.js";
import { subscription } from "./subscription.js";
import { webhook } from "./webhook.js";

const CHANNELS: Readonly<Record<ChannelName, Channel>> = { subscription, webhook, email, letter, handler };

export function channelFor(delivery: Values): Channel {
  return CHANNELS[channelOf(delivery as Addressed)];
}

/** Makes one attempt at a delivery of any kind. Never rejects. */
export async function send(courier: Courier, delivery: Values, event: Values | undefined): Promise<Result> {
  if (delivery.payload === ERASED_PAYLOAD) return skip("canceled", "erased");
  try {
    return await channelFor(delivery).send(courier, delivery, event);
  } catch (error) {
    if (!(error instanceof SpecFault)) {
      // Node reports a failure to reach any of several addresses without a message.
      const text = messageOf(error) || messageOf((error as AggregateError).errors?.[0] ?? "no connection");
      return { outcome: isRejection(error) ? "failed" : "retry", error: text };
    }
    // Tenants read the delivery log, so the spec's lines go only to the operator's.
    courier.engine.observe({ kind: "fault", during: `delivery ${delivery.id as string}`, error });
    return { outcome: "retry", error: "a template failed", skipped: true };
  }
}
