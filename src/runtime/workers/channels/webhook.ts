// A webhook to a destination that the spec names.
import type { NamedWebhook } from "../../engine/deliver.js";
import { readMember } from "../../../core/expression/convert.js";
import { getOwn, isObject } from "../../../core/model/json.js";
import { refTo } from "../../../core/model/resource.js";
import type { Values } from "../../../core/model/value.js";
import { findSigningSecrets } from "../../../store/keys.js";
import { ownUrlOf, skip, type Channel, type Courier, type Receiver, type Result } from "../courier.js";
import { findRetries, post } from "./post.js";

/** As it is now, so that it is stored only once and a new one counts for retries. */
async function readSecret({ engine, work }: Courier, { holder }: NamedWebhook): Promise<string[]> {
  const [name = "", id = "", first = "", ...rest] = holder ?? [];
  const resource = work.model.resources.get(name);
  if (resource === undefined) return [];
  // In a read of its own: one `resolve` cannot run beside another on the same records.
  const value = await engine.read(work.actor, ({ records }) =>
    records.resolve(() => records.find(name, id) && readMember(refTo(resource), id, first, records)),
  );
  const secret = rest.reduce((outer, key) => (isObject(outer) ? getOwn(outer, key) : undefined), value);
  return typeof secret === "string" && secret !== "" ? [secret] : [];
}

async function findReceiver(courier: Courier, delivery: Values): Promise<Receiver | Result> {
  const { work, transports } = courier;
  const { model, sql, tenant, now } = work;
  const { env } = transports;
  const taken = JSON.parse(delivery.payload as string) as NamedWebhook;
  const destination = model.events.webhooks.destinations.get(delivery.destination as string);
  if (destination === undefined) return skip("failed", "the spec has no such destination");
  const { url: source, secret } = destination;
  const url = source.from === "record" ? taken.url : ownUrlOf(destination, env);
  if (!url) return skip(source.from === "env" && source.optional ? "canceled" : "failed", "it has no URL");
  const secrets =
    secret?.from === "env"
      ? [secret.name, `${secret.name}_PREVIOUS`].flatMap((key) => getOwn(env, key) || [])
      : secret?.from === "apiKey"
        ? await findSigningSecrets(sql, tenant, now, taken.subject)
        : await readSecret(courier, taken);
  if (secret !== undefined && secrets.length === 0)
    return { outcome: "retry", error: "there is no secret to sign with", skipped: true };
  return { url, secrets, version: model.versions.default, isCallback: source.from === "record" };
}

export const webhook: Channel = {
  send(courier, delivery, event) {
    const { secret } =
      courier.work.model.events.webhooks.destinations.get(delivery.destination as string) ?? {};
    // With a secret from a record, each event has a receiver of its own.
    const own = secret?.from === "record" ? { ...courier, receivers: new Map() } : courier;
    return post(own, delivery, event, () => findReceiver(courier, delivery));
  },
  retries: (model, name, type) =>
    model.events.webhooks.destinations.get(name)?.retries ?? findRetries(model, type),
};
