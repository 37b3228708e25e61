// What a delivery carries, for an operator to read. Nothing is sent or signed.
import { namesRead, readsMember } from "../../core/expression/reads.js";
import type { Letter } from "../../core/model/accounts.js";
import type { EmailMessage, EmailTemplates } from "../../core/model/events.js";
import type { Model } from "../../core/model/model.js";
import { expressionsOf, isSecret, type Values } from "../../core/model/value.js";
import { membersIn } from "../../core/model/walk.js";
import type { Actor } from "../engine/call.js";
import { channelOf, ERASED_PAYLOAD, type Addressed } from "../engine/deliver.js";
import type { Engine } from "../engine/engine.js";
import { render } from "./channels/request.js";
import { findReceiver } from "./channels/subscription.js";
import { NO_EVENT, type Known } from "./courier.js";
import { buildWebhook } from "./signed-request.js";

export interface Preview {
  readonly email?: Partial<EmailMessage>;
  /** Its headers are left out, as they may hold signatures and secrets. */
  readonly body?: string;
  /** Why there is no more to show. */
  readonly withheld?: string;
}

const ADDRESSES = ["from", "to", "cc", "bcc", "replyTo"] as const;
const TEXTS = ["subject", "text", "html"] as const;

/** It goes by names, so it may say so of parts that read none. */
function readsSecret(
  { resources, events, settings }: Model,
  destination: string,
  parts: readonly (keyof EmailTemplates)[],
): boolean {
  const fields = [...resources.values()].flatMap((one) => membersIn({ kind: "object", fields: one.fields }));
  const hidden = [...(settings?.declared.values() ?? [])].filter(({ secret }) => secret);
  const uses = [...events.emittedBy.values()].flat().flatMap(({ targets, vars }) =>
    targets.flatMap((target) => {
      if (target.kind !== "email" || target.name !== destination) return [];
      const own = parts.flatMap((part) => target.message[part] ?? []).flatMap(expressionsOf);
      const read = [...vars].filter(([name]) => readsMember(own, "vars", [name]));
      return [[...own, ...read.flatMap(([, template]) => expressionsOf(template))]];
    }),
  );
  const names = namesRead(uses.flat());
  // One that the spec has dropped may have.
  return uses.length === 0 || [...fields.filter(isSecret), ...hidden].some(({ name }) => names.has(name));
}

export function previewEmail(
  model: Model,
  { destination, payload = "" }: Pick<Addressed, "destination" | "payload">,
): Preview {
  if (readsSecret(model, destination, ADDRESSES)) return { withheld: "its addresses may hold a secret" };
  const email = JSON.parse(payload) as EmailMessage;
  if (!readsSecret(model, destination, TEXTS)) return { email };
  const { from, to, cc, bcc, replyTo } = email;
  return { email: { from, to, cc, bcc, replyTo }, withheld: "its text may hold a secret" };
}

async function previewWebhook(engine: Engine, actor: Actor, known: Required<Known>): Promise<Preview> {
  const { id, destination, attempts } = known.delivery as Addressed & { id: string; attempts: Values[] };
  const { versions, events } = engine.model;
  const isCallback = events.webhooks.destinations.get(destination)?.url.from === "record";
  const rendered = await engine.read(actor, async (work) => {
    const receiver =
      channelOf(known.delivery as Addressed) === "subscription"
        ? await findReceiver(work, destination, true)
        : { url: "", secrets: [], version: versions.default, isCallback };
    if ("outcome" in receiver) return receiver;
    const about = { id, destination, attempt: Math.max(1, attempts.length) };
    return await render({ engine, work }, known, receiver, (own) =>
      buildWebhook(own, known.event, { ...receiver, secrets: [] }, about),
    );
  });
  return "outcome" in rendered ? { withheld: rendered.error } : { body: rendered.built.body };
}

/** An email as it is stored, or a webhook as its next attempt would have it. */
export async function previewDelivery(
  engine: Engine,
  actor: Actor,
  delivery: Values,
  event: Values | undefined,
): Promise<Preview> {
  const addressed = delivery as Addressed;
  if (addressed.payload === ERASED_PAYLOAD) return { withheld: "it has been erased" };
  const channel = channelOf(addressed);
  if (channel === "handler") return {};
  if (channel === "email") return previewEmail(engine.model, addressed);
  if (channel === "letter") {
    const { email } = JSON.parse(addressed.payload ?? "") as Letter;
    return { email: { to: [email] }, withheld: "its link is a credential, and is stored nowhere" };
  }
  return event ? await previewWebhook(engine, actor, { delivery, event }) : { withheld: NO_EVENT.error };
}
