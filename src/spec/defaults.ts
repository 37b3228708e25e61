import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { isObject, type Json, type JsonObject } from "../model/json.js";
import type { Spec } from "./schema.js";

let parsed: Spec | undefined;

/** The files in defaults/, taken together, are one spec. */
export function loadDefaults(): Spec {
  const folder = new URL("../../defaults/", import.meta.url);
  return (parsed ??= readdirSync(folder)
    .map((name) => parse(readFileSync(new URL(name, folder), "utf8")) as Json | undefined)
    .reduce(merge) as Spec);
}

const TEMPLATE_KEYS: ReadonlySet<string> = new Set(["body", "headers"]);

function merge(ours: Json | undefined, theirs: Json | undefined): Json | undefined {
  if (!isObject(ours) || !isObject(theirs)) return theirs === undefined ? ours : theirs;
  const merged = new Map(Object.entries(theirs));
  for (const [key, value] of Object.entries(ours)) {
    if (!TEMPLATE_KEYS.has(key) || !merged.has(key)) merged.set(key, merge(value, merged.get(key)));
  }
  return Object.fromEntries(merged);
}

/** The built-in resources that this spec needs, with a subscription's types narrowed to the declared ones. */
function selectResources(spec: Spec, defaults: Spec): JsonObject {
  const types = Object.keys(spec.events?.types ?? {});
  if (types.length === 0) return {};
  const { $event, $webhook } = defaults.resources as JsonObject;
  const subscriptions = spec.events?.webhooks?.subscriptions?.resource ?? "$webhook";
  if (subscriptions !== "$webhook") return { $event };
  return { $event, $webhook: merge($webhook, { fields: { events: { items: { enum: ["*", ...types] } } } }) };
}

/** The spec over the defaults. */
export function withDefaults(spec: Spec): Spec {
  const defaults = loadDefaults();
  const written = Object.fromEntries(Object.entries(spec).filter(([, part]) => part !== null));
  return merge(
    { ...(defaults as JsonObject), resources: selectResources(spec, defaults) },
    written as JsonObject,
  ) as Spec;
}
