import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { isObject, type Json, type JsonObject } from "../core/model/json.js";
import { BUILT_IN, keepsDefaultSubscriptions } from "./built-in.js";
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

/** The names of the default subscription's fields mean nothing in another resource. */
function withoutSubscriptionFields(events: JsonObject): JsonObject {
  const webhooks = events.webhooks as JsonObject;
  const { overlap, disableAfter } = webhooks.subscriptions as JsonObject;
  return { ...events, webhooks: { ...webhooks, subscriptions: { overlap, disableAfter } } };
}

/** The defaults with only the built-in resources that this spec needs. */
function selectDefaults(spec: Spec): JsonObject {
  const defaults = loadDefaults() as JsonObject;
  const { resources, states, events } = defaults as Record<"resources" | "states" | "events", JsonObject>;
  const wanted = new Map([...BUILT_IN].filter(([, { isWanted }]) => isWanted(spec)));
  return {
    ...defaults,
    resources: Object.fromEntries(
      Array.from(wanted, ([name, { adapt }]) => [name, merge(resources[name], adapt?.(spec))]),
    ),
    states: Object.fromEntries(Object.entries(states).filter(([name]) => wanted.has(name))),
    events: keepsDefaultSubscriptions(spec) ? events : withoutSubscriptionFields(events),
  };
}

/** The spec over the defaults. */
export function withDefaults(spec: Spec): Spec {
  const written = Object.fromEntries(Object.entries(spec).filter(([, part]) => part !== null));
  return merge(selectDefaults(spec), written as JsonObject) as Spec;
}
