import { isAccountScheme } from "../../core/model/accounts.js";
import { isPublic, isSigning, type Auth } from "../../core/model/auth.js";
import type { PlainRoute, Route } from "../../core/model/endpoints.js";
import type { JsonObject } from "../../core/model/json.js";
import { heedsSession, usefulSchemes } from "../../core/model/reach.js";
import { prose } from "../../core/model/schema.js";
import type { Door, Scheme, SignatureScheme } from "../../core/model/scheme.js";
import { listSpots } from "../../core/wire/spots.js";
import { toUnique } from "./components.js";
import { distinct } from "./schema.js";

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

function listCookies(scheme: Scheme): [string, JsonObject][] {
  const cookie = isAccountScheme(scheme) ? scheme.cookie : undefined;
  if (cookie === undefined) return [];
  const description = prose(
    scheme.description,
    "A login sets it. It counts where no other credential is sent.",
  );
  return [["Cookie", { type: "apiKey", in: "cookie", name: cookie.name, description }]];
}

/** OpenAPI has no type for a signature, so it is shown as a key in its place. */
function describeSignature({ signature, signatures, description }: SignatureScheme): JsonObject {
  const { hash, encoding, text } = signature;
  const recipe = `An HMAC-${hash.toUpperCase()} of \`${text?.source ?? ""}\`, in ${encoding}.`;
  const [spot] = listSpots(signatures);
  const place = spot === undefined ? { type: "http", scheme: "signature" } : { type: "apiKey", ...spot };
  return { ...place, description: prose(description, recipe) };
}

/** By the names that the document gives them. */
function listSchemes({ schemes }: Auth): Map<string, [Scheme, JsonObject]> {
  const described = new Map<string, [Scheme, JsonObject]>();
  for (const scheme of schemes) {
    const carriers = isSigning(scheme)
      ? [["", describeSignature(scheme)] as const]
      : [...listCarriers(scheme), ...listCookies(scheme)];
    for (const [at, [place, value]] of carriers.entries()) {
      const name = scheme.name.replace(/[^\w.-]/g, "_") + (at === 0 ? "" : place);
      described.set(
        toUnique(name, (taken) => described.has(taken)),
        [scheme, value],
      );
    }
  }
  return described;
}

export function describeSchemes(auth: Auth): Map<string, JsonObject> {
  return new Map([...listSchemes(auth)].map(([name, [, value]]) => [name, value]));
}

/** Any one scheme will do. */
export function describeSecurity(auth: Auth, door: Door = {}): JsonObject[] {
  const useful = usefulSchemes(auth, door);
  return [...listSchemes(auth)].flatMap(([name, [scheme]]) =>
    useful.includes(scheme) ? [{ [name]: [] }] : [],
  );
}

function readsCredentials({ operation, public: open }: Route | PlainRoute): boolean {
  return operation === undefined ? open !== true : operation.realm !== "open" || heedsSession(operation);
}

/** What any of a path's entries takes. Nothing where that is what the whole document asks for. */
export function describeRouteSecurity(
  auth: Auth,
  entries: readonly (Route | PlainRoute)[],
): JsonObject[] | undefined {
  const guarded = entries.filter(readsCredentials);
  if (guarded.length === 0) return [];
  const schemes = distinct(guarded.flatMap((route) => describeSecurity(auth, route)));
  if (entries.some((route) => isPublic(auth, route))) return [{}, ...schemes];
  const narrows = guarded.some(
    (route) => route.schemes !== undefined || route.operation?.realm === "session",
  );
  return narrows ? schemes : undefined;
}
