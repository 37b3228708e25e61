// The keys that are read once, at start, and differ between deployments. Each takes an expression over `settings`.
import { evaluateValue } from "../core/expression/evaluate.js";
import { NO_RECORDS } from "../core/expression/lookup.js";
import { findReads } from "../core/expression/reads.js";
import { canEvaluate, SETTINGS } from "../core/expression/settings.js";
import { tryParse } from "../core/expression/syntax.js";
import { isCallerName, isTrustedUrl, ORIGIN } from "../core/model/auth.js";
import { messageOf } from "../core/model/errors.js";
import type { Path } from "../core/model/json.js";
import { conceal } from "../core/model/settings.js";
import { ANY_JSON, STRING, type Expression } from "../core/model/value.js";
import { itemOf } from "../core/model/walk.js";
import { hasFormat, WEBHOOK_URL } from "../core/values/formats.js";
import type { AuthSpec } from "./auth/auth.js";
import type { EventsSpec } from "./events/schema.js";
import { isPages, PAGES } from "./auth/mail.js";
import { isSender } from "./events/targets.js";
import type { Context } from "./language/context.js";
import { listRead } from "./language/settings.js";
import { compileExpression, isExpression, mentionsAny, nameType } from "./language/templates.js";
import { listOf } from "./language/words.js";
import type { Spec } from "./schema.js";

interface Key {
  /** Its value is never shown, so it may come from a secret. */
  readonly secret?: boolean;
  /** Whoever has its value can sign, so it should come from a secret. */
  readonly signs?: boolean;
  /** An expression may give several values. */
  readonly several?: boolean;
  /** What each must be, and the test of it. */
  readonly must?: readonly [string, (text: string) => boolean];
}

const SECRET_KEY: Key = { secret: true, signs: true };

const SCHEME_KEYS: Readonly<Record<string, Key>> = {
  secret: SECRET_KEY,
  publicKey: { secret: true },
  jwks: { must: ["an https URL, or http on loopback", isTrustedUrl] },
  issuer: {},
  audience: {},
};

const PROVIDER_KEYS: Readonly<Record<string, Key>> = { issuer: {}, clientId: {}, clientSecret: SECRET_KEY };

const URL_KEY: Key = { secret: true, must: ["an http or https URL", (text) => hasFormat(WEBHOOK_URL, text)] };
const TENANT_KEY: Key = { must: ["the name of a tenant", isCallerName] };
const PAGES_KEY: Key = { must: [PAGES, isPages] };
const SENDER_KEY: Key = { must: ['an email address, or "Name <address>"', isSender] };

function readsSettingsAlone(written: unknown): written is string {
  const root = typeof written === "string" && isExpression(written) ? tryParse(written.slice(1)) : undefined;
  const variables = root === undefined ? [] : findReads(root).flatMap(({ variable }) => variable ?? []);
  return (
    variables.includes(SETTINGS) && variables.every((name) => [SETTINGS, "optional", "cel"].includes(name))
  );
}

interface Resolved {
  readonly expression?: Expression;
  /** Absent while the settings have no values. */
  readonly texts?: string[];
}

function resolve(
  context: Context,
  written: string,
  at: Path,
  { secret, signs, several, must }: Key,
): Resolved {
  const { reporter, settings } = context;
  const expression = compileExpression(
    context,
    written,
    at,
    { scope: {}, secret },
    several ? ANY_JSON : STRING,
  );
  if (expression === undefined) return {};
  const { type } = expression;
  if (!["string", "json"].includes(itemOf(type).kind))
    reporter.report(at, "wrong_type", `This gives ${nameType(type)}, but text or a list of it is needed.`);
  const read = listRead(context, expression);
  if (signs === true && !reporter.failed && !read.some((setting) => setting.secret))
    reporter.report(
      at,
      "insecure",
      "This secret comes from no secret setting, so nothing keeps it out of replies and logs.",
      {
        hint: 'Give its setting "writeOnly: true".',
        warning: true,
      },
    );
  if (!canEvaluate(expression) || reporter.failed) return { expression };
  const sources = read.map(({ name, env }) => `${env} (settings.${name})`);
  const refuse = (problem: string): Resolved =>
    reporter.report(
      at,
      "invalid_value",
      `${sources.length > 0 ? `With ${sources.join(" and ")}, this` : "This"} ${problem}.`,
    ) ?? {};
  try {
    const texts = [evaluateValue(expression, ANY_JSON, {}, NO_RECORDS) ?? []].flat().map(String);
    return must === undefined || texts.every(must[1])
      ? { expression, texts }
      : refuse(`does not give ${must[0]}`);
  } catch (error) {
    return refuse(
      `fails: ${conceal(settings?.deployment, messageOf(error).replace(`${expression.place}: `, ""))}`,
    );
  }
}

/** Gives the name under which the runtime will find the value, as it would that of `{ env: NAME }`. */
function toVariable(context: Context, written: string, at: Path, key: Key): { env: string; optional?: true } {
  const { expression, texts } = resolve(context, written, at, key);
  // A setting alone keeps its variable's name, and so NAME_PREVIOUS goes with it.
  const [only] = expression?.path?.length === 2 ? listRead(context, expression) : [];
  const env = only?.env ?? written;
  if (context.settings !== undefined && texts !== undefined) context.settings.variables[env] = texts[0] ?? "";
  return key === URL_KEY && expression?.optional === true ? { env, optional: true } : { env };
}

/** As a browser sends it. People write one as they would any URL. */
function toOrigin(text: string): string {
  return text
    .toLowerCase()
    .replace(/\/$/, "")
    .replace(/^(?:(http:.*):80|(https:.*):443)$/, "$1$2");
}

function applyToKeys(context: Context, all: object, place: Path, table: Readonly<Record<string, Key>>): void {
  for (const [name, scheme] of Object.entries(all as Record<string, Record<string, unknown>>))
    for (const [key, facts] of Object.entries(table)) {
      // Without settings, such text may be a secret that happens to start with "=".
      const replaced = listOf<unknown>(scheme[key], [...place, name, key]).map(([item, at]) =>
        readsSettingsAlone(item) || (context.settings && typeof item === "string" && isExpression(item))
          ? toVariable(context, item, at, facts)
          : item,
      );
      if (key in scheme) scheme[key] = Array.isArray(scheme[key]) ? replaced : replaced[0];
    }
}

function applyToAuth(context: Context, { schemes = {}, cors, operator }: Exclude<AuthSpec, string>): void {
  applyToKeys(context, schemes, ["auth", "schemes"], SCHEME_KEYS);
  for (const [name, scheme] of Object.entries(schemes))
    if ("providers" in scheme)
      applyToKeys(context, scheme.providers ?? {}, ["auth", "schemes", name, "providers"], PROVIDER_KEYS);
  // These are evaluated for each mail. They are only tried here.
  for (const [name, scheme] of Object.entries(schemes))
    for (const [key, facts] of [
      ["from", SENDER_KEY],
      ["pages", PAGES_KEY],
    ] as const) {
      const text = "mail" in scheme ? scheme.mail?.[key] : undefined;
      if (readsSettingsAlone(text)) resolve(context, text, ["auth", "schemes", name, "mail", key], facts);
    }
  if (operator !== undefined && isExpression(operator.tenant))
    operator.tenant =
      resolve(context, operator.tenant, ["auth", "operator", "tenant"], TENANT_KEY).texts?.[0] ??
      operator.tenant;
  if (cors === undefined) return;
  const fits = (text: string): boolean =>
    ORIGIN.test(toOrigin(text)) && !(text === "*" && cors.credentials === true);
  const must = `origins such as https://app.example.com${cors.credentials === true ? ' (not "*", as cookies are sent)' : ""}`;
  cors.origins = listOf(cors.origins, ["auth", "cors", "origins"]).flatMap(([text, at]) => {
    if (!isExpression(text)) return text;
    return resolve(context, text, at, { several: true, must: [must, fits] }).texts?.map(toOrigin) ?? text;
  });
}

function applyToEvents(context: Context, { webhooks, emails = {} }: EventsSpec): void {
  for (const [name, destination] of Object.entries(webhooks?.destinations ?? {})) {
    const { url, secret } = destination;
    const at = ["events", "webhooks", "destinations", name];
    if (readsSettingsAlone(url)) destination.url = toVariable(context, url, [...at, "url"], URL_KEY);
    if (typeof secret === "string" && !mentionsAny(secret, ["self"]))
      destination.secret = toVariable(context, secret, [...at, "secret"], SECRET_KEY);
  }
  // A sender is evaluated for each email. It is only tried here.
  for (const [name, { from }] of Object.entries(emails))
    if (readsSettingsAlone(from)) resolve(context, from, ["events", "emails", name, "from"], SENDER_KEY);
}

/** Rewrites those keys of the spec into the forms that their parts know. */
export function applySettings(context: Context, { auth, events }: Spec): void {
  if (typeof auth === "object" && auth !== null) applyToAuth(context, auth);
  if (events) applyToEvents(context, events);
}
