import { createHmac } from "node:crypto";
import { parseId } from "../engine/replay.js";
import type { Work } from "../engine/work.js";
import { evaluateValue } from "../expression/evaluate.js";
import { renderHeaders } from "../expression/template.js";
import type { Signature } from "../model/events.js";
import { mustGet } from "../model/model.js";
import { EVENT_RESOURCE } from "../model/resource.js";
import { STRING } from "../model/value.js";
import type { Outgoing } from "../net/client.js";
import { eventVariables, renderEvent } from "../render/event.js";
import { writingOf, type View } from "../render/record.js";
import type { Delivery } from "../store/outbox.js";

function sign({ hash, key, encoding }: Signature, secret: string, text: string): string {
  const bare = secret.startsWith(key.strip) ? secret.slice(key.strip.length) : secret;
  return createHmac(hash, Buffer.from(bare, key.decode)).update(text).digest(encoding);
}

/** The signed request for one attempt, or nothing if its subscription is gone. */
export async function buildWebhook(work: Work, delivery: Delivery): Promise<Outgoing | undefined> {
  const { model, records } = work;
  const { subscriptions, signature: recipe, headers, timeout } = model.events.webhooks;
  const subscribers = mustGet(model.resources, subscriptions.resource);
  const subscription = (await records.get(subscribers, parseId(subscribers, delivery.destination)))?.values;
  const event = await records.get(mustGet(model.resources, EVENT_RESOURCE), delivery.event);
  if (subscription === undefined || event === undefined) return undefined;
  const version =
    model.versions.all.get(subscription[subscriptions.version ?? ""] as string) ?? model.versions.default;
  const view: View = {
    model,
    version,
    lookup: records,
    writing: writingOf(model),
    isVisible: (): boolean => true,
  };
  const url = subscription[subscriptions.url] as string;
  return records.resolve(() => {
    const shown = eventVariables(view, event.values);
    const body = JSON.stringify(renderEvent(view, shown));
    // The real clock, because the receiver checks this time against its own.
    const variables = { ...shown, body, url, sent_at: Date.now() };
    const text = evaluateValue(recipe.text, STRING, variables, records) as string;
    const signature = sign(recipe, subscription[subscriptions.secret] as string, text);
    const base = { "content-type": "application/json", "user-agent": "Ninefold" };
    return {
      url,
      body,
      timeout,
      headers: renderHeaders(headers, { ...variables, signature }, records, view.writing, base),
    };
  });
}
