// Renders and sends one webhook, and reads its answer.
import { maySeeEvent } from "../../engine/access.js";
import { actorFor, identifyCallback, seenBy, seenByAll } from "../../engine/recipients.js";
import type { Work } from "../../engine/work.js";
import type { Values } from "../../../core/model/value.js";
import { findSecretProblem } from "../../net/signing.js";
import { skip, type Courier, type Known, type Receiver, type Result } from "../courier.js";
import { buildWebhook, type Bundle } from "../signed-request.js";

const LONGEST_RETRY_AFTER = 86_400_000;

function readRetryAfter(text = ""): number | undefined {
  const gap = /^\s*\d+(\.\d+)?\s*$/.test(text)
    ? Math.ceil(Number(text) * 1000)
    : Date.parse(text) - Date.now();
  return gap > 0 ? Math.min(gap, LONGEST_RETRY_AFTER) : undefined;
}

/** In a read of its own: one `resolve` cannot run beside another on the same records. */
export function render<T>(
  { engine, work: shared }: Pick<Courier, "engine" | "work">,
  { delivery, event }: Required<Known>,
  receiver: Receiver,
  build: (work: Work) => T,
): Promise<{ built: T } | Result> {
  const { subscriber, isCallback, version } = receiver;
  const recipients =
    isCallback === true
      ? identifyCallback(shared, event, delivery.destination as string)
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
    return { built: await work.records.resolve(() => build(work)) };
  });
}

/** `bundle` is for a webhook of several events, of which `first` is one. */
export async function send(
  courier: Courier,
  first: Required<Known>,
  endpoint: Receiver,
  bundle?: Bundle,
): Promise<Result> {
  const { work, transports } = courier;
  const { delivery, event } = first;
  const [id, destination] = [delivery.id as string, delivery.destination as string];
  const about = { id, destination, attempt: (delivery.attempts as Values[]).length + 1 };
  const request = await render(courier, first, endpoint, (own) =>
    buildWebhook(own, event, { ...endpoint, origin: transports.origin }, about, bundle),
  );
  if ("outcome" in request) return request;
  const { status, retryAfter } = await transports.post({
    ...request.built,
    tenant: work.tenant,
    delivery: id,
  });
  if (status >= 200 && status < 300) return { outcome: "delivered", status };
  const outcome = status === 410 ? "failed" : "retry";
  const [secret] = endpoint.secrets;
  // Only these statuses can mean that a signature was not believed.
  const doubted = secret !== undefined && [400, 401, 403].includes(status);
  const problem = doubted && findSecretProblem(work.model.events.webhooks.signature, secret);
  const error = `answered ${status}${problem ? ` (the secret ${problem})` : ""}`;
  return { outcome, status, error, retryAfter: readRetryAfter(retryAfter) };
}
