// Where the spec itself sends events: named webhooks and emails.
import { fieldsOf } from "../../core/expression/inspect.js";
import { listKeySchemes, type Auth } from "../../core/model/auth.js";
import type { Destination, EmailTemplates, Retrying, Target, Webhooks } from "../../core/model/events.js";
import type { Path } from "../../core/model/json.js";
import { STRING, type Expression, type Scope, type Template } from "../../core/model/value.js";
import { hasFormat, WEBHOOK_URL } from "../../core/values/formats.js";
import type { Context } from "../language/context.js";
import type { DestinationSpec, EmailSpec, EventsSpec } from "./schema.js";
import {
  compileCondition,
  compileExpression,
  compileTemplate,
  isExpression,
  type Site,
} from "../language/templates.js";
import { given, listOf, toMilliseconds } from "../language/words.js";

const RETRIES = ["1s", "10s", "1m", "10m", "1h", "4h", "12h"];

/** A target before it is compiled for a resource. */
export interface TargetPlan {
  readonly types: ReadonlySet<string>;
  readonly compile: (scope: Scope) => Target;
}

export function compileRetrying(spec: { retries?: string[]; timeout?: string }): Retrying {
  return {
    retries: (spec.retries ?? RETRIES).map(toMilliseconds),
    timeout: toMilliseconds(spec.timeout ?? "30s"),
  };
}

export function compileDestination(
  context: Context,
  name: string,
  { url, secret: written, retries }: DestinationSpec,
  signed: boolean,
): Destination {
  const { reporter } = context;
  const at = ["events", "webhooks", "destinations", name];
  // A setting has been made into a variable by now, so an expression reads a record.
  const secret = typeof written === "string" ? undefined : written;
  if (written === undefined && signed) {
    const hint = 'Write "secret: { env: NAME }", or "signature: none".';
    reporter.report(at, "missing_key", 'Deliveries are signed, so this needs a "secret".', {
      hint,
      onKey: true,
    });
  } else if (secret !== undefined && (secret.env === undefined) === (secret.apiKey === undefined)) {
    reporter.report([...at, "secret"], "missing_key", 'A secret has exactly one of "env" and "apiKey".');
  }
  let source: Destination["secret"];
  if (secret?.env !== undefined) source = { from: "env", name: secret.env };
  else if (secret?.apiKey !== undefined) source = { from: "apiKey" };
  else if (typeof written === "string") source = { from: "record" };
  const common = { name, secret: source, retries: retries?.map(toMilliseconds) };
  if (typeof url !== "string")
    return { ...common, url: { from: "env", name: url.env, optional: url.optional === true } };
  if (url.startsWith("=")) return { ...common, url: { from: "record" } };
  if (!hasFormat(WEBHOOK_URL, url))
    reporter.report([...at, "url"], "invalid_value", "This must be an http or https URL.");
  return { ...common, url: { from: "spec", text: url } };
}

function compileSecret(context: Context, text: string, at: Path, { scope }: Site): Expression | undefined {
  const secret = compileExpression(context, text, at, { scope: { self: given(scope.self) } }, STRING);
  if (secret === undefined || secret.path?.[0] === "self") return secret;
  return context.reporter.report(at, "invalid_value", "This must name a field, as in =self.shop.secret.");
}

function compileUrl(context: Context, text: string, at: Path, site: Site): Expression | undefined {
  const url = compileExpression(context, text, at, site, STRING);
  const [root = "", ...names] = url?.path ?? [];
  const type = names.reduce(
    (owner, name) => owner && fieldsOf(owner, context.resources)?.get(name)?.type,
    site.scope[root],
  );
  // Only that format makes a request hear at once that its address is refused.
  if (type?.kind === "string" && type.format !== WEBHOOK_URL)
    context.reporter.report(at, "wrong_type", `This field must be a string with format: ${WEBHOOK_URL}.`);
  return url;
}

export function isSender(text: string): boolean {
  return hasFormat("email", /<([^<>]+)>$/.exec(text)?.[1] ?? text);
}

export function compileEmail(
  context: Context,
  spec: Omit<EmailSpec, "on">,
  at: Path,
  site: Site,
): EmailTemplates {
  const compile = (key: "to" | "cc" | "bcc" | "replyTo" | "subject" | "text" | "html"): Template[] =>
    listOf(spec[key], [...at, key]).map(([text, where]) => compileTemplate(context, text, where, site));
  const recipients = (key: "to" | "cc" | "bcc" | "replyTo"): Template[] => {
    for (const [text, where] of listOf(spec[key], [...at, key])) {
      if (!isExpression(text) && !hasFormat("email", text))
        context.reporter.report(where, "invalid_value", "This must be one email address, or an expression.");
    }
    return compile(key);
  };
  if (spec.text === undefined && spec.html === undefined)
    context.reporter.report(at, "missing_key", 'An email needs "text", "html" or both.', { onKey: true });
  if (!spec.from.startsWith("=") && !isSender(spec.from))
    context.reporter.report(
      [...at, "from"],
      "invalid_value",
      'This must be an address, or "Name <address>".',
    );
  return {
    from: compileTemplate(context, spec.from, [...at, "from"], site, STRING),
    to: recipients("to"),
    cc: recipients("cc"),
    bcc: recipients("bcc"),
    replyTo: recipients("replyTo"),
    subject: compile("subject"),
    text: compile("text"),
    html: compile("html"),
  };
}

function selectTypes(context: Context, on: string | string[], at: Path, all: readonly string[]): Set<string> {
  return new Set(
    listOf(on, at).flatMap(([pattern, where]) => {
      const found = all.filter((type) =>
        pattern.endsWith("*") ? type.startsWith(pattern.slice(0, -1)) : type === pattern,
      );
      if (found.length === 0) context.reporter.reportUnknown(where, "event type", pattern, all);
      return found;
    }),
  );
}

export function planTargets(context: Context, spec: EventsSpec): TargetPlan[] {
  const all = Object.keys(spec.types ?? {});
  const plan = (
    { on = "*", when: condition }: { on?: string | string[]; when?: string },
    at: Path,
    finish: (when: Expression | undefined, site: Site) => Target,
  ): TargetPlan => ({
    types: selectTypes(context, on, [...at, "on"], all),
    compile: (scope: Scope): Target => {
      const when =
        condition === undefined
          ? undefined
          : compileCondition(context, condition, [...at, "when"], { scope });
      return finish(when?.expression, { scope, guarded: new Set(when?.guards) });
    },
  });
  const webhooks = Object.entries(spec.webhooks?.destinations ?? {}).map(([name, destination]) => {
    const at = ["events", "webhooks", "destinations", name];
    const { url, secret } = destination;
    return plan(destination, at, (when, site) => ({
      kind: "webhook",
      name,
      when,
      url:
        typeof url === "string" && isExpression(url)
          ? compileUrl(context, url, [...at, "url"], site)
          : undefined,
      keyHolder:
        typeof secret === "object" && typeof secret.apiKey === "string"
          ? compileExpression(context, secret.apiKey, [...at, "secret", "apiKey"], site, STRING)
          : undefined,
      secret:
        typeof secret === "string" ? compileSecret(context, secret, [...at, "secret"], site) : undefined,
    }));
  });
  const emails = Object.entries(spec.emails ?? {}).map(([name, email]) => {
    const at = ["events", "emails", name];
    return plan(email, at, (when, site) => ({
      kind: "email",
      name,
      when,
      message: compileEmail(context, email, at, site),
    }));
  });
  return [...webhooks, ...emails];
}

/** Comes after `auth` is compiled. */
export function checkSigningKeys({ reporter }: Context, { destinations }: Webhooks, auth: Auth): void {
  if (listKeySchemes(auth).some(({ recoverable }) => recoverable)) return;
  for (const { name, secret } of destinations.values()) {
    if (secret?.from !== "apiKey") continue;
    const at = ["events", "webhooks", "destinations", name, "secret", "apiKey"];
    const hint = 'Write "recoverable: true" in a scheme under auth.';
    reporter.report(at, "unsuitable", "Only hashes of API keys are stored, and a hash cannot sign.", {
      hint,
      onKey: true,
    });
  }
}
