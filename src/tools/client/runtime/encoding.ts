import { writeExact } from "../../../core/model/exact-json.js";
import { holdsFile, toParts } from "./files.js";
import { toText, type RouteSettings, type SchemeSettings } from "./settings.js";

/** Nested values get brackets. In a query, a list of plain values repeats its name. */
function toPairs(value: unknown, indexed: boolean, name = ""): [string, string][] {
  if (value === undefined) return [];
  if (typeof value !== "object" || value === null) return [[name, toText(value)]];
  if (!Array.isArray(value))
    return Object.entries(value).flatMap(([key, item]) =>
      toPairs(item, indexed, name === "" ? key : `${name}[${key}]`),
    );
  if (value.length === 0) return [[name, ""]];
  return value.flatMap((item, at) =>
    toPairs(item, indexed, indexed || typeof item === "object" ? `${name}[${at}]` : name),
  );
}

/** An empty list to expand is left out. Any other is sent, since a filter that is left out matches everything. */
export function encodeQuery({ expand }: Pick<RouteSettings, "expand">, query: unknown): string {
  return new URLSearchParams(
    toPairs(query, false).filter(([name, value]) => name !== expand || value !== ""),
  ).toString();
}

export function encodeBody(
  { format, file, address }: Pick<RouteSettings, "format" | "file" | "address">,
  body: unknown,
): string | FormData | Blob {
  if (file === "upload") {
    if (body instanceof Blob) return body;
    throw new TypeError(`${address} takes a Blob or a File as its body.`);
  }
  if (holdsFile(body)) return toParts(body);
  if (format === "json") return writeExact(body);
  const pairs = toPairs(body, true);
  if (format === "form") return new URLSearchParams(pairs).toString();
  const parts = new FormData();
  for (const [name, value] of pairs) parts.append(name, value);
  return parts;
}

export function fillPath(
  { path, address }: Pick<RouteSettings, "path" | "address">,
  values: Readonly<Record<string, unknown>>,
): string {
  return path.replace(/\{([^{}+]+)(\+?)\}/g, (_, name: string, rest: string) => {
    const text = toText(Object.hasOwn(values, name) ? values[name] : undefined);
    const segments = rest === "" ? [text] : text.split("/");
    // These would lead to another route.
    if (text === "" || segments.some((segment) => /^\.\.?$/.test(segment)))
      throw new TypeError(`${address} needs path.${name}, which cannot be empty or only dots.`);
    return segments.map(encodeURIComponent).join("/");
  });
}

/** A copy of `root` with `value` at `path`. */
export function withValue(root: unknown, [name, ...rest]: readonly string[], value: unknown): unknown {
  if (name === undefined) return value;
  const members = (root ?? {}) as Record<string, unknown>;
  return { ...members, [name]: withValue(members[name], rest, value) };
}

/** Adds a credential to the headers, or gives the query that carries it. */
export function present(
  scheme: SchemeSettings,
  secret: string,
  user: string | undefined,
  headers: Headers,
): Record<string, string> {
  if (scheme.header !== undefined) {
    headers.set(scheme.header, scheme.word === undefined ? secret : `${scheme.word} ${secret}`);
  } else if (scheme.basic !== undefined) {
    if (user === undefined && scheme.basic !== "key" && scheme.basic !== "any")
      throw new TypeError(`The option "user" must give the key's ${scheme.basic}.`);
    const pair = scheme.basic === "key" ? `${secret}:` : `${user ?? "api"}:${secret}`;
    headers.set("authorization", `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(pair)))}`);
  } else if (scheme.query !== undefined) {
    return { [scheme.query]: secret };
  }
  return {};
}
