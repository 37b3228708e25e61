// Posts a webhook, to a subscription or to a destination of the spec.
import { maySeeEvent } from "../../engine/access.js";
import { actorFor, identifyCallback, seenBy, seenByAll } from "../../engine/recipients.js";
import type { Values } from "../../../core/model/value.js";
import type { Outgoing } from "../../net/client.js";
import { NO_EVENT, skip, type Courier, type Receiver, type Result } from "../courier.js";
import { findSecretProblem } from "../../net/signing.js";
import { buildWebhook } from "../signed-request.js";

const LONGEST_RETRY_AFTER = 86_400_000;

function readRetryAfter(text = ""): number | undefined {
  const gap = /^\s*\d+(\.\d+)?\s*$/.test(text)
    ? Math.ceil(Number(text) * 1000)
    : Date.parse(text) - Date.now();
  return gap > 0 ? Math.min(gap, LONGEST_RETRY_AFTER) : undefined;
}

/** In a read of its own: one `resolve` cannot run beside another on the same records. */
function render(
  { engine, work: shared, transports }: Courier,
  event: Values,
  receiver: Receiver,
  about: Values,
): Promise<Outgoing | Result> {
  const { subscriber, isCallback, version } = receiver;
  const recipients =
    isCallback === true
      ? identifyCallback(shared, event, about.destination as string)
      : (subscriber?.recipients ?? []);
  const [first] = recipients;
  const { actor } = shared;
  return engine.read(first ? actorFor(actor, first, version.name) : actor, async (own) => {
    const views = recipients.map((recipient) => seenBy(own, recipient));
    const resource = own.model.resources.get(event.resource as string);
    for (const view of subscriber ? views : []) {
      if (resource && (await maySeeEvent(view, resource, event.data as Values))) continue;
      return subscriber?.doubt === undefined
        ? skip("canceled", "the subscriber may not see the record")
        : skip("failed", subscriber.doubt);
    }
    const work = seenByAll(own, views);
    return await work.records.resolve(() =>
      buildWebhook(work, event, { ...receiver, origin: transports.origin }, about),
    );
  });
}

/** Makes one attempt. `find` says where it goes, or why it goes nowhere. */
export async function post(
  courier: Courier,
  delivery: Values,
  event: Values | undefined,
  find: () => Promise<Receiver | Result>,
): Promise<Result> {
  if (event === undefined) return NO_EVENT;
  const { work, transports, receivers } = courier;
  const [id, destination] = [delivery.id as string, delivery.destination as string];
  const key = `${destination} ${delivery.payload as string}`;
  const finding = receivers.get(key) ?? find();
  receivers.set(key, finding);
  const endpoint = await finding;
  if ("outcome" in endpoint) return endpoint;
  const about = { id, destination, attempt: (delivery.attempts as Values[]).length + 1 };
  const request = await render(courier, event, endpoint, about);
  if ("outcome" in request) return request;
  const { status, retryAfter } = await transports.post({ ...request, tenant: work.tenant, delivery: id });
  if (status >= 200 && status < 300) return { outcome: "delivered", status };
  const outcome = status === 410 ? "failed" : "retry";
  const [secret] = endpoint.secrets;
  // Only these statuses can mean that a signature was not believed.
  const doubted = secret !== undefined && [400, 401, 403].includes(status);
  const problem = doubted && findSecretProblem(work.model.events.webhooks.signature, secret);
  const error = `answered ${status}${problem ? ` (the secret ${problem})` : ""}`;
  return { outcome, status, error, retryAfter: readRetryAfter(retryAfter) };
}
