// Posts a webhook, to a subscription or to a destination of the spec.
import { listEmitters } from "../../../core/model/events.js";
import type { Model } from "../../../core/model/model.js";
import type { Values } from "../../../core/model/value.js";
import { eventTypeIn } from "../../../core/model/versions.js";
import { NO_EVENT, type Courier, type Receiver, type Result } from "../courier.js";
import { join } from "./parcels.js";
import { send } from "./request.js";

/** Makes one attempt. `find` says where it goes, or why it goes nowhere. */
export async function post(
  courier: Courier,
  delivery: Values,
  event: Values | undefined,
  find: (event: Values) => Promise<Receiver | Result>,
): Promise<Result> {
  if (event === undefined) return NO_EVENT;
  const { work, receivers } = courier;
  const key = `${delivery.destination as string} ${delivery.payload as string}`;
  const finding = receivers.get(key) ?? find(event);
  receivers.set(key, finding);
  const receiver = await finding;
  if ("outcome" in receiver) return receiver;
  return await (work.model.events.webhooks.batch > 1 ? join : send)(courier, { delivery, event }, receiver);
}

export function findRetries({ events, versions }: Model, stored: string): readonly number[] | undefined {
  return listEmitters(events, eventTypeIn(versions, versions.current, stored))[0]?.retries;
}
