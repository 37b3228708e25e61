// A webhook to a destination that the spec names.
import type { NamedWebhook } from "../../engine/deliver.js";
import { getOwn } from "../../../core/model/json.js";
import type { Values } from "../../../core/model/value.js";
import { findSigningSecrets } from "../../../store/keys.js";
import { ownUrlOf, skip, type Channel, type Courier, type Receiver, type Result } from "../courier.js";
import { post } from "./post.js";

async function findReceiver({ work, transports }: Courier, delivery: Values): Promise<Receiver | Result> {
  const { model, sql, tenant, now } = work;
  const { env } = transports;
  const taken = JSON.parse(delivery.payload as string) as NamedWebhook;
  const destination = model.events.webhooks.destinations.get(delivery.destination as string);
  if (destination === undefined) return skip("failed", "the spec has no such destination");
  const { url: source, secret } = destination;
  const url = source.from === "record" ? taken.url : ownUrlOf(destination, env);
  if (!url) return skip(source.from === "env" && source.optional ? "canceled" : "failed", "it has no URL");
  const secrets =
    secret?.from === "apiKey"
      ? await findSigningSecrets(sql, tenant, now, taken.subject)
      : [secret?.name, secret && `${secret.name}_PREVIOUS`].flatMap((key) => (key && getOwn(env, key)) || []);
  if (secret !== undefined && secrets.length === 0)
    return { outcome: "retry", error: "there is no secret to sign with", skipped: true };
  return { url, secrets, version: model.versions.default, isCallback: source.from === "record" };
}

export const webhook: Channel = {
  send: (courier, delivery, event) => post(courier, delivery, event, () => findReceiver(courier, delivery)),
};
