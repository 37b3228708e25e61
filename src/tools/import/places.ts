// What a path says: its collection, its key, its parents, and perhaps a verb.
import { findList } from "./envelopes.js";
import { singular, snake } from "./names.js";
import { successOf, type Operation } from "./operations.js";
import type { Shape } from "./shape.js";

export interface Scope {
  readonly name: string;
  /** The collection that it picks from. */
  readonly collection: string;
}

export interface Place {
  /** The path without the names of its parameters. */
  readonly pattern: string;
  /** The pattern, less the parameter that it ends in. */
  readonly collection: string;
  /** Its last word, as written in a spec. */
  readonly word: string;
  readonly noun: string;
  /** The parameter that it ends in. */
  readonly key?: string;
  /** The other parameters. */
  readonly scopes: readonly Scope[];
}

const PARAMETER = /\{([^{}]*)\}/g;
export const SELF = /^(@me|me|self|current|my)$/i;

export const trimPath = (path: string): string => path.replace(/\.json$/, "").replace(/\/$/, "");

export function placeOf(written: string): Place {
  const path = trimPath(written);
  const blank = (text: string): string => text.replace(PARAMETER, "{}");
  const key = /\/\{([^{}]*)\}$/.exec(path)?.[1];
  const head = key === undefined ? path : path.slice(0, path.lastIndexOf("/"));
  const word = snake(head.split("/").findLast((segment) => !segment.includes("{")) ?? "").slice(0, 40);
  return {
    pattern: blank(path),
    collection: blank(head),
    word,
    noun: singular(word) || "record",
    key,
    scopes: [...head.matchAll(PARAMETER)].map(({ 1: name = "", index }) => ({
      name,
      collection: blank(head.slice(0, index)).replace(/\/$/, ""),
    })),
  };
}

const VERBS = [
  ["create", /^(create|add|new)$/, ["POST", "PUT"]],
  ["list", /^(list|all|search|query)$/, ["GET", "POST"]],
  ["get", /^(get|info|show|retrieve|describe)$/, ["GET", "POST"]],
  ["update", /^(update|edit|modify)$/, ["POST", "PUT", "PATCH"]],
  ["delete", /^(delete|remove|destroy)$/, ["POST", "DELETE"]],
] as const;

export interface Spelt {
  readonly verb: (typeof VERBS)[number][0];
  /** Of the path without the verb. */
  readonly place: Place;
}

/** The verb of a path such as `/notes/create`, `/notes.list`, `/notes/{id}/update` or `/DeleteNote`. */
export function findSpelt({ method, path }: Operation): Spelt | undefined {
  const [, head = "", last = "", key = ""] = /^(.*)\/([\w.-]+)(\/\{[^{}]*\})?$/.exec(trimPath(path)) ?? [];
  const words = snake(last).split("_");
  for (const [word = "", rest] of [
    [words[0], words.slice(1)],
    [words.at(-1), words.slice(0, -1)],
  ] as const) {
    const verb = VERBS.find(
      ([, pattern, methods]) => pattern.test(word) && methods.some((one) => one === method),
    )?.[0];
    // With "by" or "for" it is a selection, and "new" or "all" before a noun is no verb.
    if (verb === undefined || rest.some((one) => /^(by|for|to|from|with|all)$/.test(one))) continue;
    if (rest.length > 0 && /^(new|all|query|search|info)$/.test(word)) continue;
    const place = placeOf(`${head}${rest.length > 0 ? "/" : ""}${rest.join("_")}${key}`);
    if (place.word !== "" && (place.key === undefined || (verb !== "create" && verb !== "list")))
      return { verb, place };
  }
  return undefined;
}

/** All operations of a document, by the pattern of their path and their method. */
export class Paths {
  private readonly operations = new Map<string, Operation>();
  private readonly nouns = new Set<string>();
  private readonly spelt = new Set<string>();

  constructor(operations: readonly Operation[]) {
    for (const operation of operations) {
      const [{ pattern, key, noun }, spelt] = [placeOf(operation.path), findSpelt(operation)];
      this.operations.set(`${operation.method} ${pattern}`, operation);
      if (key !== undefined) this.nouns.add(noun);
      if (spelt?.verb === "get" || spelt?.verb === "list") this.spelt.add(spelt.place.noun);
      if (spelt?.verb === "create") this.spelt.add(`create ${spelt.place.noun}`);
    }
  }

  /** The schema that a GET of the pattern answers with. */
  shows(pattern: string): Shape | undefined {
    const read = this.find(pattern, "GET");
    return read && successOf(read).content?.shape;
  }

  find(pattern: string, method: string): Operation | undefined {
    return this.operations.get(`${method} ${pattern}`);
  }

  has(pattern: string, ...methods: string[]): boolean {
    return methods.some((method) => this.find(pattern, method) !== undefined);
  }

  hasItems({ pattern }: Place): boolean {
    return this.has(`${pattern}/{}`, "GET", "PUT", "PATCH", "DELETE");
  }

  creates({ collection, noun }: Place): boolean {
    return this.has(collection, "POST") || this.spelt.has(`create ${noun}`);
  }

  /** Whether some path picks one of this noun by a key, or reads them by a verb. */
  picks(noun: string): boolean {
    return this.nouns.has(noun) || this.spelt.has(noun);
  }

  lists({ collection, noun }: Place): boolean {
    const shape = this.shows(collection);
    return shape !== undefined && findList(shape, noun) !== undefined;
  }
}
