// What each operation does, judged by its method, its path and its schemas.
import { findList, findRecord, type Located } from "./envelopes.js";
import { flat, singular, snake } from "./names.js";
import { isJson, successOf, Unbindable, type Content, type Operation } from "./operations.js";
import { isRecord, type Shape } from "./shape.js";

/** `put` makes the record that its path names, or replaces it. */
export type Verb = "create" | "get" | "list" | "update" | "put" | "delete";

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
  /** The other parameters, each with the collection that it picks from. */
  readonly scopes: readonly { readonly name: string; readonly collection: string }[];
}

export interface Use {
  readonly operation: Operation;
  readonly place: Place;
  readonly verb: Verb;
  /** Whether its path names one record by its scopes alone. */
  readonly single: boolean;
  readonly status: number;
  readonly content?: Content;
  readonly reply?: Located;
  readonly body?: Located;
  readonly formats: readonly string[];
}

export const upserts = ({ verb }: Use): boolean => verb === "put";
export const makes = (use: Use): boolean => use.verb === "create" || upserts(use);
export const sendsFields = (use: Use): boolean => use.verb === "update" || makes(use);

export function isOnlyListed(uses: readonly Use[]): boolean {
  return (
    uses.every(({ verb }) => verb === "list" || verb === "delete") && uses.some(({ verb }) => verb === "list")
  );
}

const BEST_WITNESS = ["get", "list", "create", "put", "update", "delete"];

/** The schema that says best what the records are. */
export function recordOf(uses: readonly Use[]): Shape | undefined {
  const ranked = uses.toSorted((a, b) => BEST_WITNESS.indexOf(a.verb) - BEST_WITNESS.indexOf(b.verb));
  return ranked.find(({ verb, reply }) => reply !== undefined && verb !== "delete")?.reply?.record;
}

const PARAMETER = /\{([^{}]*)\}/g;
const SELF = /^(@.*|me|self|current|my)$/i;

export function placeOf(written: string): Place {
  const path = written.replace(/\.json$/, "").replace(/\/$/, "");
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

function isFile(shape: Shape): boolean {
  return (
    shape.all("type").includes("file") ||
    shape.text("format") === "binary" ||
    shape.text("contentEncoding") === "binary"
  );
}

function readBody({ bodies, method }: Operation, noun: string): Pick<Use, "body" | "formats"> {
  const formatOf = ({ mediaType }: Content): string | undefined =>
    isJson(mediaType)
      ? "json"
      : /urlencoded/.test(mediaType)
        ? "form"
        : /form-data/.test(mediaType)
          ? "multipart"
          : undefined;
  const content = bodies.find((one) => formatOf(one) !== undefined);
  if (bodies.length === 0 || method === "GET" || method === "DELETE") return { formats: [] };
  if (content === undefined) throw new Unbindable(`Its body is ${bodies[0]?.mediaType}, not JSON or a form.`);
  const shape = content.shape.first;
  if (shape.kind === "array") throw new Unbindable("Its body is a list: a batch, or a JSON Patch.");
  if (
    [...shape.properties].some(
      ([name, one]) => isFile(one) && (shape.requires(name) || shape.properties.size === 1),
    )
  )
    throw new Unbindable("It uploads a file.");
  const body = findRecord(content.shape, noun);
  if (body === undefined && !(shape.kind === "object" && shape.closed))
    throw new Unbindable("Its body has no named fields to store.");
  return { body, formats: [...new Set(bodies.flatMap((one) => formatOf(one) ?? []))] };
}

/** All operations of a document, by the pattern of their path and their method. */
export class Paths {
  private readonly operations = new Map<string, Operation>();
  private readonly nouns = new Set<string>();

  constructor(operations: readonly Operation[]) {
    for (const operation of operations) {
      const { pattern, key, noun } = placeOf(operation.path);
      this.operations.set(`${operation.method} ${pattern}`, operation);
      if (key !== undefined) this.nouns.add(noun);
    }
  }

  has(pattern: string, ...methods: string[]): boolean {
    return methods.some((method) => this.operations.has(`${method} ${pattern}`));
  }

  /** Whether some path picks one of this noun by a key. */
  picks(noun: string): boolean {
    return this.nouns.has(noun);
  }

  lists({ collection, noun }: Place): boolean {
    const replies = this.operations.get(`GET ${collection}`)?.replies;
    const shape = replies?.find(({ status }) => status.startsWith("2"))?.contents[0]?.shape;
    return shape !== undefined && findList(shape, noun) !== undefined;
  }
}

const ACTION = "It is an action, and the document does not say what it changes.";

function itemVerb({ method }: Operation, place: Place, paths: Paths): Verb {
  if (method === "GET") return "get";
  if (method === "DELETE") return "delete";
  if (method === "POST" && paths.has(place.pattern, "PUT", "PATCH")) throw new Unbindable(ACTION);
  if (method === "POST" && !paths.has(place.pattern, "GET")) throw new Unbindable(ACTION);
  return method === "PUT" && !paths.has(place.collection, "POST") ? "put" : "update";
}

function collectionVerb(operation: Operation, place: Place, paths: Paths, reply: Shape | undefined): Verb {
  const { method } = operation;
  const hasItems = paths.has(`${place.pattern}/{}`, "GET", "PUT", "PATCH", "DELETE");
  const isListed = paths.lists(place);
  const above = snake(place.pattern.split("/").at(-2) ?? "");
  if (method === "GET" && isListed) {
    // As in /orders/latest. With "by", the parameters say which.
    if (
      !hasItems &&
      place.word === place.noun &&
      above !== singular(above) &&
      !/(^|_)(by|list|all)(_|$)/.test(place.word)
    )
      throw new Unbindable(`It lists a selection of ${above}, and the document does not say which.`);
    return "list";
  }
  if (
    !hasItems &&
    !isListed &&
    place.scopes.length === 0 &&
    paths.has(place.pattern, "GET") &&
    paths.has(place.pattern, "PUT", "PATCH")
  )
    throw new Unbindable("No key says which record it means: it may be the caller's, or the only one.");
  if (method === "GET") {
    throw new Unbindable(
      reply === undefined || !isRecord(reply.first)
        ? "Its reply is neither a record nor a list of records."
        : "It reads a view that no key names and no operation writes.",
    );
  }
  if (method === "POST") {
    const made = reply && findRecord(reply, place.noun)?.record;
    const hasId = [...(made?.properties.keys() ?? [])].some((name) =>
      ["id", flat(`${place.noun}id`)].includes(flat(name)),
    );
    const sent = operation.bodies[0] && findRecord(operation.bodies[0].shape, place.noun)?.record;
    const echoes =
      [...(sent?.properties.keys() ?? [])].filter((name) => made?.properties.has(name)).length > 1;
    const isPlural = place.word !== place.noun;
    if (hasItems || isListed || (isPlural && (hasId || echoes || paths.picks(place.noun)))) return "create";
    throw new Unbindable(ACTION);
  }
  if (hasItems && method !== "DELETE") return "update";
  throw new Unbindable(hasItems || isListed ? "It works on a whole collection at once." : ACTION);
}

/** Throws `Unbindable` for an operation that is no plain read or write. */
export function classify(operation: Operation, paths: Paths): Use {
  const { method, path, broken } = operation;
  if (broken !== undefined)
    throw new Unbindable(`It depends on the reference ${broken}, which cannot be followed.`);
  if (!["GET", "POST", "PUT", "PATCH", "DELETE"].includes(method))
    throw new Unbindable(`${method} reads or writes no record.`);
  if (
    /\}[^/]/.test(
      path
        .replace(/\.json$/, "")
        .split("/")
        .at(-1) ?? "",
    )
  )
    throw new Unbindable("Its last segment mixes a parameter with other text, as actions and files do.");
  if (SELF.test(path.split("/").at(-1) ?? ""))
    throw new Unbindable("The document does not say which record is the caller's own.");
  const place = placeOf(path);
  const { status, content } = successOf(operation);
  if (content !== undefined && !isJson(content.mediaType))
    throw new Unbindable(`Its reply is ${content.mediaType}, not JSON.`);
  const { pattern, noun } = place;
  const single =
    place.key === undefined &&
    place.scopes.length > 0 &&
    !paths.lists(place) &&
    !paths.has(`${pattern}/{}`, "GET", "PUT", "PATCH", "DELETE") &&
    paths.has(pattern, "GET") &&
    (paths.has(pattern, "PUT", "PATCH") || (paths.has(pattern, "POST") && paths.has(pattern, "DELETE")));
  const verb =
    single && (method === "POST" || method === "PUT")
      ? method === "POST"
        ? "create"
        : "put"
      : single || place.key !== undefined
        ? itemVerb(operation, place, paths)
        : collectionVerb(operation, place, paths, content?.shape);
  const request = readBody(operation, noun);
  if (verb === "put" && request.body === undefined && !operation.parameters.some((one) => one.in === "query"))
    throw new Unbindable("It sends no field to store, and the document does not say what it changes.");
  const reply = content && (verb === "list" ? findList : findRecord)(content.shape, noun);
  const isVague = content === undefined || ["object", "any"].includes(content.shape.first.kind);
  if (reply === undefined && (verb === "get" || (verb !== "delete" && !isVague)))
    throw new Unbindable("Its reply is not one record with named fields.");
  return { operation, place, verb, single, status, content, reply, ...request };
}
