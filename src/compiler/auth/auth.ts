import { z } from "zod";
import { isAccountScheme } from "../../core/model/accounts.js";
import { DEFAULT_TENANT, ORIGIN, type Auth, type Cors, type PublicAccess } from "../../core/model/auth.js";
import { compileAllow, allowAll, allowSchema } from "./allow.js";
import { findOperations, type Context } from "../language/context.js";
import type { RecipeSpec } from "../language/recipes.js";
import { tenantName } from "./schemes/common.js";
import { compileScheme, schemeSchema } from "./schemes/table.js";
import {
  duration,
  headerName,
  keys,
  listOf,
  named,
  oneOrMore,
  positiveDuration,
  toMilliseconds,
} from "../language/words.js";

const patterns = z.array(z.string()).describe("Operations, each as `thing.get` or `thing.*`.");

const publicSchema = z.union([
  patterns,
  keys({
    operations: patterns.optional(),
    tenant: tenantName.optional().describe("Whose records they reach. Default: default."),
  }),
]);

const origin = z
  .string()
  .regex(
    new RegExp(`^=(?!=)|${ORIGIN.source}`),
    'must be "*" or an origin in lower case without a path, such as https://app.example.com or https://*.example.com',
  );

const corsSchema = keys({
  origins: oneOrMore(origin).describe(
    "The origins whose pages may call the service, or expressions over `settings` that give them.",
  ),
  headers: z.array(headerName).optional().describe("The request headers that they may send. Default: any."),
  credentials: z.boolean().optional().describe("Lets the browser send cookies."),
  maxAge: duration.optional().describe("How long a browser may keep a preflight's answer. Default 10m."),
});

const failuresSchema = z.union([
  z.literal(false),
  keys({
    limit: z.int().min(1).optional().describe("How many. Default 100."),
    per: positiveDuration.optional().describe("The window. Default 1m."),
  }),
]);

const operatorSchema = keys({
  role: z.string().describe("The role that makes an operator. It does so only in their own tenant."),
  tenant: tenantName.describe("The operators' own tenant."),
  viewer: z
    .string()
    .optional()
    .describe("The role in that tenant that may read every tenant in the console, and change nothing."),
  brings: z
    .array(z.string())
    .optional()
    .describe("Which of an operator's other roles count in other tenants. Default: all."),
});

export const authSchema = z.union([
  z.literal("none").describe("Anyone may do anything, in one tenant."),
  keys({
    schemes: named(schemeSchema)
      .optional()
      .describe("The kinds of credentials, by name. They are tried in order."),
    roles: z.array(z.string().min(1)).optional().describe("The roles that a caller can have."),
    allow: allowSchema.optional().describe("Who may run what. An operation without an entry is refused."),
    public: publicSchema.optional().describe("Operations that need no credentials. `allow` still decides."),
    failures: failuresSchema.optional().describe("Limits wrong credentials from one address."),
    tenantHeader: headerName.optional().describe("The header that chooses a tenant. Default Tenant."),
    operator: operatorSchema.optional().describe("Who may list, enter, suspend and delete any tenant."),
    cors: corsSchema.optional().describe("Lets pages on other origins call the service."),
  }),
]);

export type AuthSpec = z.output<typeof authSchema>;

function compilePublic(
  context: Context,
  spec: z.output<typeof publicSchema>,
  allow: Auth["allow"],
): PublicAccess {
  const short = Array.isArray(spec);
  const at = short ? ["auth", "public"] : ["auth", "public", "operations"];
  const operations = listOf(short ? spec : spec.operations, at).flatMap(([pattern, where]) => {
    const found = findOperations(context, pattern, where);
    const [first] = found;
    if (first !== undefined && found.every(({ id }) => (allow.get(id) ?? false) === false)) {
      const hint = `Add "${pattern}: true" there, or a rule.`;
      context.reporter.report(
        where,
        "conflict",
        `${pattern} is public, but "allow" refuses it to everyone.`,
        { hint },
      );
    } else if (context.resources.get(first?.resource ?? "")?.showsTenant !== undefined) {
      context.reporter.report(where, "exposes_data", `${pattern} shows the whole tenant to anyone.`, {
        warning: true,
      });
    }
    return found;
  });
  return {
    operations: new Set(operations.map(({ id }) => id)),
    resources: new Set(operations.map(({ resource }) => resource)),
    tenant: (short ? undefined : spec.tenant) ?? DEFAULT_TENANT,
  };
}

function compileCors({ reporter }: Context, spec: z.output<typeof corsSchema>): Cors {
  const { headers, credentials = false, maxAge = "10m" } = spec;
  const origins = [spec.origins].flat();
  if (credentials && origins.includes("*")) {
    const hint = "List the origins.";
    reporter.report(
      ["auth", "cors", "credentials"],
      "insecure",
      "Any site could then act with a visitor's cookies.",
      {
        hint,
      },
    );
  }
  return { origins, headers, credentials, maxAge: toMilliseconds(maxAge) };
}

export function compileAuth(context: Context, spec: AuthSpec | undefined, standard: RecipeSpec): Auth {
  if (spec === undefined || spec === "none") {
    return { mode: spec ?? "open", schemes: [], roles: [], allow: allowAll(context) };
  }
  const schemes = Object.entries(spec.schemes ?? {}).map(([name, scheme]) =>
    compileScheme(context, name, scheme, standard),
  );
  const [accounts, second] = schemes.filter(isAccountScheme);
  if (second !== undefined)
    context.reporter.report(
      ["auth", "schemes", second.name],
      "duplicate",
      "A service has one set of accounts.",
      { onKey: true },
    );
  const { operator } = spec;
  const choosesTenants = accounts !== undefined || operator !== undefined;
  if (!choosesTenants && spec.tenantHeader !== undefined)
    context.reporter.reportIdle(["auth", "tenantHeader"], "without accounts or operators");
  if (operator !== undefined && !context.roles.includes(operator.role))
    context.reporter.reportUnknown(["auth", "operator", "role"], "role", operator.role, context.roles);
  for (const [at, role] of operator?.brings?.entries() ?? [])
    if (!context.roles.includes(role))
      context.reporter.reportUnknown(["auth", "operator", "brings", at], "role", role, context.roles);
  if (operator?.viewer !== undefined && !context.roles.includes(operator.viewer))
    context.reporter.reportUnknown(["auth", "operator", "viewer"], "role", operator.viewer, context.roles);
  else if (operator !== undefined && operator.viewer === operator.role)
    context.reporter.report(
      ["auth", "operator", "viewer"],
      "invalid_value",
      "This is the operators' own role, which may change things.",
      { hint: "Name another role." },
    );
  if (spec.allow === undefined) {
    const hint = 'To admit every key of a tenant, add allow: { "*": true }.';
    context.reporter.report(["auth"], "unreachable", 'Without "allow", every request is refused.', {
      hint,
      onKey: true,
      warning: true,
    });
  }
  const allow = compileAllow(context, spec.allow ?? {});
  const { failures = {} } = spec;
  return {
    mode: "schemes",
    schemes,
    roles: context.roles,
    allow,
    public: spec.public && compilePublic(context, spec.public, allow),
    failures: failures
      ? { limit: failures.limit ?? 100, per: toMilliseconds(failures.per ?? "1m") }
      : undefined,
    cors: spec.cors && compileCors(context, spec.cors),
    tenantHeader: choosesTenants ? (spec.tenantHeader ?? "Tenant") : undefined,
    operator,
  };
}
