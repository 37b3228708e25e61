import { z } from "zod";
import type { Auth, Scheme } from "../model/auth.js";
import { compileAllow, allowAll, allowSchema } from "./allow.js";
import type { Context } from "./context.js";
import { description, headerName, keys, named } from "./words.js";

const apiKeySchema = keys({
  type: z.literal("apiKey").describe("Keys made with `ninefold keys create`, stored hashed."),
  description,
  header: headerName.optional().describe("The header that carries the key. Default Authorization."),
  scheme: headerName
    .optional()
    .describe("The word before the key. Default Bearer, in the Authorization header."),
  prefix: z
    .string()
    .regex(/^[\w.-]{0,32}$/, "must be at most 32 letters, digits and the signs _ . -")
    .optional()
    .describe("Text that every key starts with. Default sk_."),
});

export const authSchema = z.union([
  z.literal("none").describe("Anyone may do anything, in one tenant."),
  keys({
    schemes: named(apiKeySchema).optional().describe("The kinds of credentials, by name."),
    roles: z.array(z.string().min(1)).optional().describe("The roles that a caller can have."),
    allow: allowSchema.optional().describe("Who may run what. An operation without an entry is refused."),
  }),
]);

export type AuthSpec = z.output<typeof authSchema>;

function compileScheme(name: string, spec: z.output<typeof apiKeySchema>): Scheme {
  const scheme = spec.scheme ?? (spec.header === undefined ? "Bearer" : undefined);
  return {
    type: spec.type,
    name,
    header: spec.header ?? "Authorization",
    scheme,
    prefix: spec.prefix ?? "sk_",
  };
}

export function compileAuth(context: Context, spec: AuthSpec | undefined): Auth {
  if (spec === undefined || spec === "none") {
    return { mode: spec ?? "open", schemes: [], roles: [], allow: allowAll(context) };
  }
  const schemes = Object.entries(spec.schemes ?? {}).map(([name, scheme]) => compileScheme(name, scheme));
  if (schemes.length === 0 && !context.reporter.failed) {
    const hint = 'Add "schemes: { key: { type: apiKey } }", or write "auth: none".';
    context.reporter.report(["auth"], "No scheme is named, so nobody could sign in.", { hint, onKey: true });
  }
  if (spec.allow === undefined) {
    const hint = 'To admit every key of a tenant, add allow: { "*": true }.';
    context.reporter.report(["auth"], 'Without "allow", every request is refused.', {
      hint,
      onKey: true,
      warning: true,
    });
  }
  return { mode: "schemes", schemes, roles: context.roles, allow: compileAllow(context, spec.allow ?? {}) };
}
