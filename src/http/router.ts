import type { Route } from "../model/endpoints.js";
import { Refusal } from "../model/errors.js";
import { quote } from "../values/text.js";
import { malformed } from "./message.js";

/** A segment with one parameter, perhaps between literal text, such as `{id}.json`. */
interface Pattern {
  readonly before: string;
  readonly after: string;
  readonly node: Node;
}

interface Node {
  readonly literals: Map<string, Node>;
  /** The most specific first. */
  readonly patterns: Pattern[];
  readonly routes: Map<string, { readonly route: Route; readonly names: readonly string[] }>;
}

export interface Match {
  readonly route: Route;
  readonly parameters: ReadonlyMap<string, string>;
}

function createNode(): Node {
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

/** Finds a request's route. A literal segment wins over a parameter, and a trailing slash is ignored. */
export class Router {
  readonly #root = createNode();

  constructor(routes: readonly Route[]) {
    for (const route of routes) {
      const names: string[] = [];
      let node = this.#root;
      for (const segment of split(route.path)) {
        const [, before = "", name, after = ""] = /^(.*)\{(.+)\}(.*)$/.exec(segment) ?? [];
        if (name === undefined) {
          node =
            node.literals.get(segment) ?? (node.literals.set(segment, createNode()).get(segment) as Node);
          continue;
        }
        names.push(name);
        let pattern = node.patterns.find((other) => other.before === before && other.after === after);
        if (pattern === undefined) node.patterns.push((pattern = { before, after, node: createNode() }));
        node.patterns.sort((a, b) => b.before.length + b.after.length - a.before.length - a.after.length);
        node = pattern.node;
      }
      node.routes.set(route.method, { route, names });
    }
  }

  /** Refuses with `not_found` or `method_not_allowed`. */
  match(method: string, path: string): Match {
    const segments = split(path).map(decode);
    const allowed = new Set<string>();
    const search = (node: Node, depth: number, values: readonly string[]): Match | undefined => {
      const segment = segments[depth];
      if (segment === undefined) {
        const found = node.routes.get(method) ?? (method === "HEAD" ? node.routes.get("GET") : undefined);
        if (found)
          return {
            route: found.route,
            parameters: new Map(found.names.map((name, at) => [name, values[at] ?? ""])),
          };
        for (const other of node.routes.keys()) allowed.add(other);
        return undefined;
      }
      const literal = node.literals.get(segment);
      let match = literal && search(literal, depth + 1, values);
      for (const { before, after, node: next } of node.patterns) {
        if (
          segment.length <= before.length + after.length ||
          !segment.startsWith(before) ||
          !segment.endsWith(after)
        )
          continue;
        match ??= search(next, depth + 1, [
          ...values,
          segment.slice(before.length, segment.length - after.length),
        ]);
      }
      return match;
    };
    const match = search(this.#root, 0, []);
    if (match !== undefined) return match;
    if (allowed.size === 0) throw new Refusal("not_found", `There is no route for ${quote(path)}.`);
    if (allowed.has("GET")) allowed.add("HEAD");
    const allow = [...allowed].toSorted().join(", ");
    throw new Refusal("method_not_allowed", `This path takes ${allow}.`, { allow });
  }
}
