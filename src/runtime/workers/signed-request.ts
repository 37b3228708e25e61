import { hash } from "node:crypto";
import type { Work } from "../engine/work.js";
import { evaluateValue } from "../../core/expression/evaluate.js";
import { renderHeaders, renderTemplate } from "../../core/expression/template.js";
import { writeExact } from "../../core/model/exact-json.js";
import { isList, isObject, type Json } from "../../core/model/json.js";
import { merge } from "../../core/model/merge.js";
import { STRING, type Template, type Values } from "../../core/model/value.js";
import type { Version } from "../../core/model/versions.js";
import type { Outgoing } from "../net/client.js";
import { eventVariables, findShape, renderEvent, viewAtEvent } from "../../core/render/event.js";
import { viewOf, type View } from "../../core/render/record.js";
import { signAll, sortForm } from "../net/signing.js";

/** Where a webhook goes, as things stand at this attempt. */
export interface Endpoint {
  readonly url: string;
  /** The current one first. */
  readonly secrets: readonly string[];
  readonly version: Version;
  /** The service's public address. Without one, records show that of the request behind the event. */
  readonly origin?: string;
}

type Pair = { readonly name: string; readonly value: string };

const MEDIA_TYPES = { json: "application/json", form: "application/x-www-form-urlencoded" } as const;

/** A list of plain values repeats its name; anything else that is nested gets brackets. Null is left out. */
function toPairs(value: Json | undefined, name = ""): Pair[] {
  if (value === undefined || value === null) return [];
  if (isList(value))
    return value.flatMap((item, index) =>
      toPairs(item, typeof item === "object" ? `${name}[${index}]` : name),
    );
  if (!isObject(value)) return [{ name, value: String(value) }];
  return Object.entries(value).flatMap(([key, item]) => toPairs(item, name === "" ? key : `${name}[${key}]`));
}

/** Whether an unsigned delivery lacks what this header reads. */
function lacksValue(template: Template, hasSecret: boolean): boolean {
  if (template.kind !== "expression") return false;
  const { variables } = template.expression;
  return "signature" in variables || "signatures" in variables || ("secret" in variables && !hasSecret);
}

/** The events of one webhook. */
export interface Bundle {
  /** Stand for the ids of the one event and the one delivery. */
  readonly event: string;
  readonly delivery: string;
  readonly bodies: readonly Json[];
}

/** A receiver may drop a webhook whose id it knows, so other events together have another. */
export function toBundle(members: readonly { delivery: Values; event: Values; body: Json }[]): Bundle {
  const idOf = (of: "event" | "delivery"): string => {
    const [first = "", ...more] = members.map((member) => member[of].id as string).toSorted();
    return more.length === 0 ? first : `${first}_${hash("sha256", more.join(" ")).slice(0, 16)}`;
  };
  return { event: idOf("event"), delivery: idOf("delivery"), bodies: members.map(({ body }) => body) };
}

function viewFor(work: Work, { context }: Values, { origin, version }: Endpoint): View {
  return viewOf(work, version, {
    request: { origin: origin ?? (context as Values | undefined)?.origin ?? "" },
  });
}

/** Run it in `resolve`. */
export function renderBody(work: Work, event: Values, endpoint: Endpoint): Json {
  const view = viewFor(work, event, endpoint);
  return renderEvent(view, eventVariables(view, event));
}

/** The signed request for one attempt. Run it in `resolve`. */
export function buildWebhook(
  work: Work,
  event: Values,
  endpoint: Endpoint,
  about: Values,
  bundle?: Bundle,
): Outgoing {
  const { signature: recipe, format, timeout } = work.model.events.webhooks;
  const { url, secrets } = endpoint;
  const view = viewFor(work, event, endpoint);
  const { lookup } = viewAtEvent(view, event);
  const shape = findShape(view, event);
  const shown = eventVariables(view, bundle ? { ...event, id: bundle.event } : event);
  const delivery = bundle ? { ...about, id: bundle.delivery } : about;
  const events = bundle?.bodies ?? [renderEvent(view, shown)];
  const tree = shape.sent
    ? (renderTemplate(shape.sent, merge(shown, { events, delivery }), lookup, view.writing) ?? null)
    : events[0];
  const pairs = format === "form" ? toPairs(tree) : [];
  const body =
    format === "form"
      ? new URLSearchParams(pairs.map(({ name, value }): [string, string] => [name, value])).toString()
      : writeExact(tree);
  const form = sortForm(pairs);
  // The real clock, because the receiver checks this time against its own.
  const variables = merge(shown, { body, form, url, delivery, sent_at: Date.now() });
  const text = shape.signed && (evaluateValue(shape.signed, STRING, variables, lookup) as string | undefined);
  const signatures = recipe === undefined ? [] : signAll(recipe, secrets, text ?? "");
  const templates =
    signatures.length > 0
      ? shape.headers
      : new Map([...shape.headers].filter(([, template]) => !lacksValue(template, secrets.length > 0)));
  const signed = merge(variables, { signatures, signature: signatures[0], secret: secrets[0] });
  const base = { "content-type": MEDIA_TYPES[format], "user-agent": "Ninefold" };
  return { url, body, timeout, headers: renderHeaders(templates, signed, lookup, view.writing, base) };
}
