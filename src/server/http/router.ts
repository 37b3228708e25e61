import { PATH_PARAMETER, type RouteAddress } from "../../core/model/endpoints.js";
import { Refusal } from "../../core/model/errors.js";
import { quote } from "../../core/values/text.js";
import { malformed } from "./message.js";

/** A segment with parameters, such as `{id}.json`. */
interface Pattern<T> {
  /** The text before, between and after them. */
  readonly literals: readonly string[];
  readonly node: Node<T>;
}

interface Node<T> {
  readonly literals: Map<string, Node<T>>;
  /** The most specific first. */
  readonly patterns: Pattern<T>[];
  /** Where a parameter that takes the rest of the path leads. */
  rest?: Node<T>;
  readonly routes: Map<string, { readonly route: T; readonly names: readonly string[] }>;
}

export interface Match<T> {
  readonly route: T;
  readonly parameters: ReadonlyMap<string, string>;
}

function createNode<T>(): Node<T> {
  return { literals: new Map(), patterns: [], routes: new Map() };
}

function split(path: string): string[] {
  return (path.endsWith("/") ? path.slice(0, -1) : path).split("/");
}

function decode(segment: string): string {
  try {
    return segment.includes("%") ? decodeURIComponent(segment) : segment;
  } catch {
    throw malformed("The path has a percent sign that is not a valid escape.");
  }
}

function descend<T>(node: Node<T>, segment: string): Node<T> {
  if (segment.endsWith("+}")) return (node.rest ??= createNode());
  const literals = segment.split(/\{[^}]*\}/);
  if (literals.length === 1)
    return node.literals.get(segment) ?? (node.literals.set(segment, createNode()).get(segment) as Node<T>);
  let pattern = node.patterns.find((other) => other.literals.join("/") === literals.join("/"));
  if (pattern === undefined) node.patterns.push((pattern = { literals, node: createNode() }));
  node.patterns.sort((a, b) => b.literals.join("").length - a.literals.join("").length);
  return pattern.node;
}

/** The values in a segment, none of them empty. The first takes as much as it can: `a.b.csv` is `a.b` and `csv`. */
function readValues(literals: readonly string[], segment: string): string[] | undefined {
  const [before = "", after = ""] = [literals[0], literals.at(-1)];
  if (!segment.startsWith(before) || !segment.endsWith(after)) return undefined;
  const values: string[] = [];
  let end = segment.length - after.length;
  for (let index = literals.length - 2; index > 0; index--) {
    const between = literals[index] ?? "";
    const start = segment.lastIndexOf(between, end - between.length - 1);
    if (start <= before.length) return undefined;
    values.unshift(segment.slice(start + between.length, end));
    end = start;
  }
  return end > before.length ? [segment.slice(before.length, end), ...values] : undefined;
}

interface Search<T> {
  readonly method: string;
  readonly segments: readonly string[];
  /** Where the path ended without a route for the method. */
  readonly passed: Node<T>[];
}

function search<T>(
  sought: Search<T>,
  node: Node<T>,
  depth: number,
  values: readonly string[],
): Match<T> | undefined {
  const { method, segments } = sought;
  const segment = segments[depth];
  if (segment === undefined) {
    const found = node.routes.get(method) ?? (method === "HEAD" ? node.routes.get("GET") : undefined);
    if (found === undefined) return void sought.passed.push(node);
    const parameters = new Map<string, string>();
    found.names.forEach((name, at) => parameters.set(name, values[at] ?? ""));
    return { route: found.route, parameters };
  }
  const literal = node.literals.get(segment);
  let match = literal && search(sought, literal, depth + 1, values);
  for (const { literals, node: next } of node.patterns) {
    const found = match === undefined ? readValues(literals, segment) : undefined;
    if (found !== undefined) match = search(sought, next, depth + 1, [...values, ...found]);
  }
  if (match !== undefined || node.rest === undefined || segment === "") return match;
  return search(sought, node.rest, segments.length, [...values, segments.slice(depth).join("/")]);
}

/** Finds a request's route. A literal segment wins over a parameter, and a trailing slash is ignored. */
export class Router<T extends Pick<RouteAddress, "method" | "path">> {
  readonly #root = createNode<T>();

  constructor(routes: readonly T[]) {
    for (const route of routes) {
      const names = [...route.path.matchAll(PATH_PARAMETER)].map(([, name = ""]) => name);
      split(route.path)
        .reduce(descend<T>, this.#root)
        .routes.set(route.method, { route, names });
    }
  }

  /** Refuses with `not_found` or `method_not_allowed`. */
  match(method: string, path: string): Match<T> {
    const segments = split(path).map(decode);
    const passed: Node<T>[] = [];
    const match = search({ method, segments, passed }, this.#root, 0, []);
    if (match !== undefined) return match;
    const allowed = new Set(passed.flatMap(({ routes }) => [...routes.keys()]));
    if (allowed.size === 0) throw new Refusal("not_found", `There is no route for ${quote(path)}.`);
    if (allowed.has("GET")) allowed.add("HEAD");
    const allow = [...allowed].toSorted().join(", ");
    throw new Refusal("method_not_allowed", `This path takes ${allow}.`, { allow });
  }
}
