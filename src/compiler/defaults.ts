import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { isObject, type Json, type JsonObject } from "../core/model/json.js";
import type { Spec } from "./schema.js";

let parsed: Spec | undefined;

/** The files in defaults/, taken together, are one spec. */
export function loadDefaults(): Spec {
  const folder = new URL("../../defaults/", import.meta.url);
  return (parsed ??= readdirSync(folder)
    .map((name) => parse(readFileSync(new URL(name, folder), "utf8")) as Json | undefined)
    .reduce(merge) as Spec);
}

const REPLACED_WHOLE: ReadonlySet<string> = new Set(["body", "headers", "signature"]);

function merge(ours: Json | undefined, theirs: Json | undefined): Json | undefined {
  if (!isObject(ours) || !isObject(theirs)) return theirs === undefined ? ours : theirs;
  const merged = new Map(Object.entries(theirs));
  for (const [key, value] of Object.entries(ours)) {
    if (!REPLACED_WHOLE.has(key) || !merged.has(key)) merged.set(key, merge(value, merged.get(key)));
  }
  return Object.fromEntries(merged);
}

/** The defaults with only the built-in resources that this spec needs. */
function selectDefaults(spec: Spec): JsonObject {
  const { resources, states, ...rest } = loadDefaults() as JsonObject;
  const types = Object.keys(spec.events?.types ?? {});
  if (types.length === 0) return { ...rest, resources: {} };
  const { $event, $webhook, $delivery } = resources as JsonObject;
  const id = spec.events?.id;
  // A UUID has no prefix, unless the spec gives it one.
  const log = id?.kind === "uuid" ? { ...($event as JsonObject), id } : merge($event, { id });
  const subscriptions = spec.events?.webhooks?.subscriptions;
  if (subscriptions === false || (subscriptions?.resource ?? "$webhook") !== "$webhook") {
    // The names of $webhook's fields mean nothing in another resource.
    const events = rest.events as JsonObject;
    const webhooks = events.webhooks as JsonObject;
    const { overlap, disableAfter } = webhooks.subscriptions as JsonObject;
    return {
      ...rest,
      states,
      resources: { $event: log, $delivery },
      events: { ...events, webhooks: { ...webhooks, subscriptions: { overlap, disableAfter } } },
    };
  }
  const narrowed = merge($webhook, { fields: { events: { items: { enum: ["*", ...types] } } } });
  return { ...rest, states, resources: { $event: log, $webhook: narrowed, $delivery } };
}

/** The spec over the defaults. */
export function withDefaults(spec: Spec): Spec {
  const written = Object.fromEntries(Object.entries(spec).filter(([, part]) => part !== null));
  return merge(selectDefaults(spec), written as JsonObject) as Spec;
}
