// What routes say of credentials: `schemes` and `public`.
import { DEFAULT_TENANT, isSigning, type Auth } from "../../core/model/auth.js";
import type { Endpoints, PlainRoute, Route } from "../../core/model/endpoints.js";
import type { Context } from "../language/context.js";

function checkSchemes({ reporter }: Context, auth: Auth, routes: readonly (Route | PlainRoute)[]): void {
  const known = auth.schemes.map(({ name }) => name);
  for (const route of routes)
    for (const name of route.schemes?.filter((one) => !known.includes(one)) ?? [])
      reporter.reportUnknown([...(reporter.pathOf(route) ?? []), "schemes"], "scheme", name, known);
  for (const { name } of reporter.failed ? [] : auth.schemes.filter(isSigning)) {
    if (routes.some(({ schemes }) => schemes?.includes(name))) continue;
    reporter.report(
      ["auth", "schemes", name],
      "unreachable",
      "No route names this scheme, so it admits nobody.",
      {
        hint: `Add "schemes: [${name}]" to the routes that its sender calls.`,
        onKey: true,
        warning: true,
      },
    );
  }
}

function checkPublic({ reporter, resources }: Context, auth: Auth, route: Route): void {
  const { id, resource } = route.operation;
  const at = [...(reporter.pathOf(route) ?? []), "public"];
  if ((auth.allow.get(id) ?? false) === false)
    reporter.report(at, "conflict", `This route is public, but "allow" refuses ${id} to everyone.`, {
      hint: `Add "${id}: true" there, or a rule.`,
    });
  else if (resources.get(resource)?.showsTenant !== undefined)
    reporter.report(at, "exposes_data", `${id} shows the whole tenant to anyone.`, { warning: true });
}

/** Checks the routes against `auth`, and adds to it what they make public. */
export function withRoutes(context: Context, auth: Auth, { routes, plainRoutes }: Endpoints): Auth {
  const open = routes.filter((route) => route.public === true);
  checkSchemes(context, auth, [...routes, ...plainRoutes]);
  for (const route of auth.mode === "none" ? routes.filter((one) => one.public === false) : [])
    context.reporter.reportIdle(
      [...(context.reporter.pathOf(route) ?? []), "public"],
      'with "auth: none", which admits anyone',
    );
  if (auth.mode !== "schemes") return auth;
  for (const route of auth.operator === undefined ? routes : [])
    if (route.operation.realm === "operator")
      context.reporter.report(
        context.reporter.pathOf(route) ?? [],
        "unreachable",
        `${route.operation.id} is for operators, and the service has none.`,
        { hint: 'Add "operator: { role, tenant }" to "auth".', warning: true },
      );
  if (auth.schemes.length + open.length === 0 && auth.public === undefined && !context.reporter.failed) {
    context.reporter.report(["auth"], "missing_key", "No scheme is named, so nobody could sign in.", {
      hint: 'Add "schemes: { key: { type: apiKey } }", or write "auth: none".',
      onKey: true,
    });
  }
  if (open.length === 0) return auth;
  for (const route of open) if (route.operation.realm === undefined) checkPublic(context, auth, route);
  const { operations = new Set<string>(), resources = [], tenant = DEFAULT_TENANT } = auth.public ?? {};
  const opened = open.map(({ operation }) => operation.resource);
  return { ...auth, public: { operations, resources: new Set([...resources, ...opened]), tenant } };
}
