import type { Auth } from "../../core/model/auth.js";
import type { PlainRoute, Route } from "../../core/model/endpoints.js";
import type { JsonObject } from "../../core/model/json.js";
import { prose } from "../../core/model/schema.js";
import type { Scheme } from "../../core/model/scheme.js";
import { toUnique } from "./components.js";

const BASIC = {
  key: "The user name is the key.",
  tenant: "The user name is the tenant, and the password is the key.",
  subject: "The user name is the subject, and the password is the key.",
  any: "The password is the key.",
} as const;

/** OpenAPI needs a scheme for each place that a credential may be in. */
function listCarriers({
  kind: { bearerFormat },
  header,
  scheme: words,
  query,
  basic,
  description,
}: Scheme): [string, JsonObject][] {
  const carriers: [string, JsonObject][] = [];
  if (header?.toLowerCase() === "authorization" && words.some((word) => word.toLowerCase() === "bearer")) {
    carriers.push(["Bearer", { type: "http", scheme: "bearer", bearerFormat, description }]);
  } else if (header !== undefined) {
    const form = words[0] !== undefined && `Write \`${words[0]} CREDENTIAL\`.`;
    carriers.push([
      "Header",
      { type: "apiKey", in: "header", name: header, description: prose(description, form) },
    ]);
  }
  if (basic !== undefined)
    carriers.push([
      "Basic",
      { type: "http", scheme: "basic", description: prose(description, BASIC[basic.user]) },
    ]);
  if (query !== undefined)
    carriers.push(["Query", { type: "apiKey", in: "query", name: query, description }]);
  return carriers;
}

export function describeSchemes({ schemes }: Auth): Map<string, JsonObject> {
  const described = new Map<string, JsonObject>();
  for (const scheme of schemes)
    for (const [at, [place, value]] of listCarriers(scheme).entries()) {
      const name = scheme.name.replace(/[^\w.-]/g, "_") + (at === 0 ? "" : place);
      described.set(
        toUnique(name, (taken) => described.has(taken)),
        value,
      );
    }
  return described;
}

/** Any one scheme will do. */
export function describeSecurity(auth: Auth): JsonObject[] {
  return [...describeSchemes(auth).keys()].map((name) => ({ [name]: [] }));
}

/** Nothing where the route asks for what the whole document does. */
export function describeRouteSecurity(auth: Auth, route: Route | PlainRoute): JsonObject[] | undefined {
  if (route.operation === undefined) return route.public ? [] : undefined;
  return auth.public?.operations.has(route.operation.id) === true
    ? [{}, ...describeSecurity(auth)]
    : undefined;
}
