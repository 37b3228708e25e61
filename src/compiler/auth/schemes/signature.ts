import { z } from "zod";
import { DEFAULT_TENANT, isCallerName } from "../../../core/model/auth.js";
import type { Path } from "../../../core/model/json.js";
import type { Check, CheckSetup, Configured, SignatureScheme, Words } from "../../../core/model/scheme.js";
import {
  ANY_JSON,
  objectOf,
  STRING,
  TIMESTAMP,
  type Expression,
  type Scope,
  type ValueType,
} from "../../../core/model/value.js";
import { itemOf } from "../../../core/model/walk.js";
import { isCovered } from "../../../core/wire/envelope.js";
import { checkHeaderNames } from "../../endpoints/header-names.js";
import { ROUTED_REQUEST } from "../../endpoints/replies.js";
import type { Context } from "../../language/context.js";
import { compileRecipe, MESSAGE_SCOPE, recipeSchema, type RecipeSpec } from "../../language/recipes.js";
import { compileExpression, isExpression, nameType } from "../../language/templates.js";
import { description, expression, keys, timeout, toMilliseconds } from "../../language/words.js";
import { configured, tenantName, type SchemeEntry, type Settings } from "./common.js";

const schema = keys({
  type: z.literal("signature").describe("Requests that their sender signs, such as webhooks."),
  description,
  secret: configured.describe("The shared secret. While NAME_PREVIOUS is set too, either may sign."),
  signature: recipeSchema.optional().describe("The sender's recipe. Default: Standard Webhooks."),
  signatures: expression.optional().describe("The signature in the request, or a list of them."),
  sentAt: expression.optional().describe("When it was signed: a time, or Unix seconds."),
  id: expression.optional().describe("What tells one message from another."),
  leeway: timeout.optional().describe("How far `sentAt` may be from the real time. Default 5m."),
  tenant: z
    .union([expression, tenantName])
    .optional()
    .describe("Whose records it reaches. Default: default."),
  roles: z.array(z.string()).optional().describe("The sender's roles."),
});

type Spec = z.output<typeof schema>;

/** Where Standard Webhooks have each. */
const STANDARD = {
  signatures:
    "=request.headers['webhook-signature'].split(' ').filter(each, each.startsWith('v1,')).map(each, each.substring(3))",
  sentAt: "=request.headers['webhook-timestamp']",
  id: "=request.headers['webhook-id']",
};

const REQUEST: Scope = { ...MESSAGE_SCOPE, request: objectOf({ ...ROUTED_REQUEST, body: ANY_JSON }) };

/** Warns of what whoever has a copy of a message could change. */
function checkCoverage({ reporter }: Context, scheme: Settings<SignatureScheme>, at: Path): void {
  const { text } = scheme.signature;
  if (text === undefined) return;
  const warn = (path: Path, message: string, hint: string): void =>
    reporter.report([...at, ...path], "insecure", message, { hint, warning: true });
  if (!("body" in text.variables || "form" in text.variables))
    warn(
      ["signature", "text"],
      "This leaves out the body, which anyone could then change.",
      "Add body or form.",
    );
  if (!isCovered(scheme.tenant, text))
    warn(
      ["tenant"],
      "The signature does not cover this, so whoever intercepts a message could send it to another tenant.",
      "Take the tenant from the body.",
    );
  if (!isCovered(scheme.sentAt, text) && !("sent_at" in text.variables))
    warn(["sentAt"], "The signature does not cover this, so it never expires.", 'Add sent_at to "text".');
}

function checkSettings({ reporter, roles }: Context, spec: Spec, at: Path): void {
  if (!isCallerName(at.at(-1)))
    reporter.report(
      at,
      "reserved_name",
      'This name is the sender\'s caller.id, so it cannot start with "$".',
      { onKey: true },
    );
  const hint = "Write { env: NAME } to read it from the environment.";
  if (isExpression(spec.secret))
    reporter.report([...at, "secret"], "not_evaluated", '"secret" takes only an expression over settings.', {
      hint,
    });
  else if (typeof spec.secret === "string")
    reporter.report([...at, "secret"], "insecure", "Whoever reads the spec can sign with this secret.", {
      hint,
      warning: true,
    });
  if (spec.signature !== undefined && spec.signatures === undefined && !reporter.failed)
    reporter.report(at, "missing_key", 'With its own "signature", a scheme needs "signatures".', {
      hint: "Say where the request has them, as in =request.headers['x-signature'].",
      onKey: true,
    });
  if (spec.signature !== undefined && spec.sentAt === undefined && spec.leeway !== undefined)
    reporter.reportIdle([...at, "leeway"], 'without "sentAt"');
  for (const [index, role] of (spec.roles ?? []).entries())
    if (!roles.includes(role)) reporter.reportUnknown([...at, "roles", index], "role", role, roles);
}

function compile(context: Context, spec: Spec, at: Path, standard: RecipeSpec): Settings<SignatureScheme> {
  checkSettings(context, spec, at);
  const written = spec.signature === undefined ? { ...STANDARD, ...spec } : spec;
  const find = (
    key: "signatures" | "sentAt" | "id" | "tenant",
    wanted: string,
    fits: (type: ValueType) => boolean,
  ): Expression | undefined => {
    const text = written[key];
    const found = isExpression(text)
      ? compileExpression(context, text, [...at, key], { scope: REQUEST })
      : undefined;
    if (found === undefined || found.type.kind === "json" || fits(found.type)) return found;
    return context.reporter.report(
      [...at, key],
      "wrong_type",
      `This gives ${nameType(found.type)}, but ${wanted} is needed.`,
    );
  };
  const isName = ({ kind }: ValueType): boolean => kind === "string" || kind === "integer";
  const recipe = spec.signature ?? standard;
  const scope = {
    ...REQUEST,
    ...(written.sentAt !== undefined && { sent_at: TIMESTAMP }),
    ...(written.id !== undefined && { event: objectOf({ id: STRING }) }),
  };
  const scheme = {
    secret: spec.secret,
    signature: {
      ...compileRecipe(recipe),
      text: compileExpression(context, recipe.text, [...at, "signature", "text"], { scope }, STRING),
    },
    signatures: find("signatures", "text or a list of it", (type) =>
      ["string", "json"].includes(itemOf(type).kind),
    ),
    sentAt: find("sentAt", "a time or Unix seconds", (type) => isName(type) || type.kind === "timestamp"),
    id: find("id", "text or an integer", isName),
    leeway: toMilliseconds(spec.leeway ?? "5m"),
    tenant: find("tenant", "text or an integer", isName) ?? spec.tenant ?? DEFAULT_TENANT,
    roles: spec.roles ?? [],
  };
  for (const read of [scheme.signature.text, scheme.signatures, scheme.sentAt, scheme.id, scheme.tenant])
    if (typeof read === "object") checkHeaderNames(context, read);
  checkCoverage(context, scheme, at);
  return scheme;
}

function describe(
  { signature, sentAt, id, leeway }: SignatureScheme,
  { code, duration }: Words,
): (string | false)[] {
  const { hash, encoding, text, key } = signature;
  const stripped = key.strip && `, without ${code(key.strip)}`;
  return [
    `HMAC-${hash.toUpperCase()} of ${code(text?.source ?? "")}, in ${encoding}.`,
    `The key is the secret${stripped}${key.decode === "utf8" ? "" : `, decoded from ${key.decode}`}.`,
    sentAt !== undefined &&
      `${code(sentAt.source)} is the time of signing, which must be within ${duration(leeway)} of the present.`,
    `A message that repeats ${id === undefined ? "a URL and body" : code(id.source)} has no second effect.`,
    "It counts only on the routes that name it.",
  ];
}

export const signature: SchemeEntry<Spec, SignatureScheme> = {
  title: "signed request",
  noun: "SIGNATURE",
  signs: true,
  locksOut: { "signature.**": "changed" },
  listSettings: ({ secret }: SignatureScheme): Configured[] => [secret],
  schema,
  compile,
  describe,
  open: (scheme: SignatureScheme, { openSignatures }: CheckSetup): Check => openSignatures(scheme),
};
