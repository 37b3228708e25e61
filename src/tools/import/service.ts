// What holds for the whole service: its base path and its credentials.
import type { Json, JsonObject } from "../../core/model/json.js";
import { itemsOf, objectOf, textOf, type Document } from "./document.js";
import { freeName, snake } from "./names.js";
import type { Operation } from "./operations.js";
import type { Plan } from "./plan.js";

export interface Part {
  readonly value?: Json;
  readonly notes: readonly string[];
}

export const findBase = ({ root }: Document): string | undefined =>
  baseOf(root.basePath === undefined ? objectOf(itemsOf(root.servers)[0]) : { url: root.basePath });

export function pathOf(server: JsonObject): string {
  const url = (textOf(server.url) ?? "").replace(
    /\{([^{}]*)\}/g,
    (_, name: string) => textOf(objectOf(objectOf(server.variables)[name]).default) ?? name,
  );
  return url.replace(/^([\w+.-]+:)?\/\/[^/]*/, "").replace(/\/+$/, "");
}

function baseOf(server: JsonObject): string | undefined {
  const path = pathOf(server);
  return /^(\/[\w.~:@-]+)+$/.test(path) ? path : undefined;
}

export const schemesOf = ({ root }: Document): JsonObject =>
  objectOf(root.securityDefinitions ?? objectOf(root.components).securitySchemes);

export function toScheme(scheme: JsonObject): JsonObject | undefined {
  const [type, word] = [textOf(scheme.type), textOf(scheme.scheme)?.toLowerCase()];
  const name = textOf(scheme.name);
  if (type === "basic" || word === "basic") return { basic: { user: "any" } };
  if (type === "oauth2" || type === "openIdConnect" || word === "bearer") return {};
  if (type === "http" && word !== undefined) return { scheme: word };
  if (type !== "apiKey" || name === undefined) return undefined;
  if (scheme.in === "query") return { query: name };
  if (scheme.in !== "header") return undefined;
  // Such a key is usually sent after a word that only the description names.
  const prefix = /\b(Token|Bot|Bearer|ApiKey|Key) [<{[A-Za-z]*(x{3}|[>}\]])/.exec(
    textOf(scheme.description) ?? "",
  )?.[1];
  return { header: name, scheme: name.toLowerCase() === "authorization" ? prefix : undefined };
}

/** A caller without credentials finds no parent that has no public operation, so those above public routes get one. */
export function findOpenParents({ resources, routes }: Plan): string[] {
  const open = new Set([...routes].flatMap(([{ isPublic }, { resource }]) => (isPublic ? [resource] : [])));
  const own = new Set(open);
  for (const { fields } of open)
    for (const { keys } of fields.values())
      for (const parent of resources) if (parent.name === keys.to) open.add(parent);
  return [...open].flatMap((resource) => (own.has(resource) ? [] : [`${resource.name}.get`]));
}

export function draftAuth(
  document: Document,
  operations: readonly Operation[],
  open: readonly string[],
): Part {
  const declared = Object.entries(schemesOf(document));
  if (declared.length === 0 && operations.every(({ isPublic }) => isPublic))
    return { value: "none", notes: ["The document asks for no credentials, so anyone may do anything."] };
  const notes = [
    "Keys come from `ninefold keys create`. The document does not say who may do what, so any key may do all.",
  ];
  const schemes = new Map<string, JsonObject>();
  for (const [name, node] of declared) {
    const written = document.resolve(node);
    const scheme = toScheme(written);
    if (scheme === undefined) notes.push(`The scheme ${name} has no counterpart, and is left out.`);
    else if (written.type === "oauth2" || written.type === "openIdConnect")
      notes.push(
        `Bearer keys stand in for the tokens of ${name}, and scopes are not checked. For real tokens, use type: oidc.`,
      );
    if (
      scheme === undefined ||
      [...schemes.values()].some(
        (other) => JSON.stringify(other) === JSON.stringify({ type: "apiKey", ...scheme }),
      )
    )
      continue;
    schemes.set(
      freeName(snake(name).slice(0, 45) || "key", (one) => schemes.has(one)),
      { type: "apiKey", ...scheme },
    );
  }
  if (schemes.size === 0) schemes.set("key", { type: "apiKey" });
  if (operations.some(({ isPublic }) => isPublic))
    notes.push('Requests without credentials see the tenant "default".');
  return {
    value: {
      schemes: Object.fromEntries(schemes),
      allow: { "*": true },
      public: open.length > 0 ? open : undefined,
    },
    notes,
  };
}
