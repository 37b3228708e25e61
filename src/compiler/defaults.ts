import { readdirSync, readFileSync } from "node:fs";
import { parse } from "yaml";
import { isObject, type Json, type JsonObject } from "../core/model/json.js";
import { findAccounts, hasOperators, listFeatures } from "./built-in-accounts.js";
import { BUILT_IN, keepsDefaultSubscriptions } from "./built-in.js";
import type { Spec } from "./schema.js";

let parsed: Spec | undefined;

/** The files in defaults/, taken together, are one spec. */
export function loadDefaults(): Spec {
  const folder = new URL("../../defaults/", import.meta.url);
  return (parsed ??= readdirSync(folder)
    .map((name) => parse(readFileSync(new URL(name, folder), "utf8"), { merge: true }) as Json | undefined)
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

/** A resource without the operations that need a feature which the spec lacks. */
function keepNeeded(resource: Json | undefined, features: Readonly<Record<string, boolean>>): Json {
  const { operations = {}, flows = {} } = resource as Record<string, JsonObject | undefined>;
  const isKept = (one: Json | undefined): boolean =>
    !isObject(one) || features[one.needs as string] !== false;
  return {
    ...(resource as JsonObject),
    operations: Object.fromEntries(
      Object.entries(operations).map(([name, one]) => [name, isKept(one) && one]),
    ),
    flows: Object.fromEntries(Object.entries(flows).filter(([, one]) => isKept(one))),
  };
}

/** The services that have each feature, in words that follow "a service that". */
const ONLY_IN: Readonly<Record<string, string>> = {
  resend: 'has accounts with "mail" and "verify: optional"',
  link: 'has accounts with "link: true"',
  redeem: 'has accounts with "link: true" or "providers"',
  tenants: 'has accounts without a single "tenant"',
};

/** The built-in operations that need a feature which the spec lacks, each with the services that have it. */
export function listLacking(spec: Spec): Map<string, string> {
  const features = listFeatures(spec);
  const lacking = Object.entries((loadDefaults().resources ?? {}) as JsonObject).flatMap(
    ([name, resource]) => {
      const { operations, flows } = resource as Record<string, JsonObject | undefined>;
      return Object.entries({ ...operations, ...flows }).flatMap(([operation, one]): [string, string][] => {
        const needs = isObject(one) ? (one.needs as string) : "";
        return features[needs] === false
          ? [[`${name}.${operation}`, ONLY_IN[needs] ?? `has accounts with "${needs}"`]]
          : [];
      });
    },
  );
  return new Map(lacking);
}

function selectForAccounts(spec: Spec, { errors: codes, mail }: JsonObject): JsonObject {
  const [name, scheme] = findAccounts(spec) ?? [];
  if (name === undefined) return {};
  return { errors: { codes }, ...(scheme?.mail && { auth: { schemes: { [name]: { mail } } } }) };
}

/** The defaults with only the built-in resources and errors that this spec needs. */
export function selectDefaults(spec: Spec): Spec {
  const { accounts, operator, "x-fields": _, ...common } = loadDefaults() as JsonObject;
  const defaults = merge(common, hasOperators(spec) ? operator : undefined) as JsonObject;
  const { resources, states, events } = defaults as Record<"resources" | "states" | "events", JsonObject>;
  const wanted = new Map([...BUILT_IN].filter(([, { isWanted }]) => isWanted(spec)));
  const features = listFeatures(spec);
  const selected = {
    ...defaults,
    resources: Object.fromEntries(
      Array.from(wanted, ([name, { adapt }]) => [
        name,
        keepNeeded(merge(resources[name], adapt?.(spec, resources[name] as JsonObject)), features),
      ]),
    ),
    states: Object.fromEntries(Object.entries(states).filter(([name]) => wanted.has(name))),
    events: keepsDefaultSubscriptions(spec) ? events : withoutSubscriptionFields(events),
  };
  return merge(selectForAccounts(spec, accounts as JsonObject), selected) as Spec;
}

/** The spec over the defaults. */
export function withDefaults(spec: Spec): Spec {
  const written = Object.fromEntries(Object.entries(spec).filter(([, part]) => part !== null));
  return merge(selectDefaults(spec) as JsonObject, written as JsonObject) as Spec;
}
