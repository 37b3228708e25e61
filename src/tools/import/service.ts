// What holds for the whole service: its base path, its credentials and its errors.
import type { Json, JsonObject } from "../../core/model/json.js";
import { itemsOf, objectOf, textOf, type Document } from "./document.js";
import { fill } from "./envelopes.js";
import { flat, freeName, snake } from "./names.js";
import { isJson, Unbindable, type Content, type Operation } from "./operations.js";
import type { Plan } from "./plan.js";
import { isRecord, type Shape } from "./shape.js";

export interface Part {
  readonly value?: Json;
  readonly notes: readonly string[];
}

export function findBase({ root }: Document): string | undefined {
  const server = objectOf(itemsOf(root.servers)[0]);
  const url = (textOf(root.basePath ?? server.url) ?? "").replace(
    /\{([^{}]*)\}/g,
    (_, name: string) => textOf(objectOf(objectOf(server.variables)[name]).default) ?? name,
  );
  const path = url.replace(/^([\w+.-]+:)?\/\/[^/]*/, "").replace(/\/+$/, "");
  return /^(\/[\w.~:@-]+)+$/.test(path) ? path : undefined;
}

function toScheme(scheme: JsonObject): JsonObject | undefined {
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

export function draftAuth(document: Document, operations: readonly Operation[], { routes }: Plan): Part {
  const { root } = document;
  const declared = Object.entries(
    objectOf(root.securityDefinitions ?? objectOf(root.components).securitySchemes),
  );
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
  const guarded = new Set(
    [...routes].filter(([{ isPublic }]) => !isPublic).map(([, { keys }]) => keys.operation),
  );
  const open = [...new Set([...routes.values()].map(({ keys }) => keys.operation ?? ""))].filter(
    (one) => !guarded.has(one),
  );
  if (open.length > 0) notes.push('Requests without credentials see the tenant "default".');
  const value = {
    schemes: Object.fromEntries(schemes),
    allow: { "*": true },
    public: open.length > 0 ? open : undefined,
  };
  return { value, notes };
}

function errorMember(name: string, shape: Shape): Json | undefined {
  const word = flat(name);
  if (shape.enum !== undefined) return undefined;
  if (shape.kind === "integer" || shape.kind === "number")
    return /code|status/.test(word) ? "=error.status" : undefined;
  if (shape.kind === "array") {
    const { items } = shape;
    if (!/^(errors?|messages|body)$/.test(word)) return undefined;
    if (items.kind === "string") return ["=error.message"];
    const known = (inner: string, one: Shape): Json | undefined =>
      one.kind === "array" ? undefined : errorMember(inner, one);
    return isRecord(items.first) ? [fill(items, { known, placeholders: [] })] : undefined;
  }
  if (shape.kind !== "string" || shape.text("pattern") !== undefined) return undefined;
  if (shape.text("format") !== undefined) return word === "type" ? "about:blank" : undefined;
  if (/^(error)?(message|msg|detail|description|reason)$|^error$/.test(word)) return "=error.message";
  if (/^(error)?(code|type|name)$/.test(word)) return "=error.code";
  if (/^(request|debug|trace|correlation)id$/.test(word)) return "=request.id";
  return word === "title" ? "=error.title" : undefined;
}

/** The error shape that the document uses most. */
export function draftErrors(operations: readonly Operation[]): Part {
  const failures = operations.flatMap(({ replies }) => replies.filter(({ status }) => /^[45d]/.test(status)));
  const tally = new Map<string, Content[]>();
  for (const {
    contents: [content],
    status,
  } of failures) {
    if (
      content === undefined ||
      status === "429" ||
      !isJson(content.mediaType) ||
      !isRecord(content.shape.first)
    )
      continue;
    const key = [...content.shape.first.properties.keys()].join();
    tally.set(key, [...(tally.get(key) ?? []), content]);
  }
  const content = [...tally.values()].toSorted((a, b) => b.length - a.length)[0]?.[0];
  const count = (wanted: string): number => failures.filter(({ status }) => status === wanted).length;
  const codes = count("400") > count("422") ? { validation_failed: { status: 400 } } : undefined;
  const placeholders: string[] = [];
  try {
    const body = content && fill(content.shape, { known: errorMember, placeholders });
    const mediaType = content && (/^[\w.-]+\/[\w.+-]+/.exec(content.mediaType)?.[0] ?? "application/json");
    const notes = placeholders.length > 0 ? [`A placeholder: ${placeholders.join(", ")}.`] : [];
    return { value: (body ?? codes) === undefined ? undefined : { mediaType, body, codes }, notes };
  } catch (error) {
    if (!(error instanceof Unbindable)) throw error;
    return { value: codes && { codes }, notes: ["The document's error shape could not be filled in."] };
  }
}
