import type { Rule } from "./auth.js";
import type { ErrorCase } from "./errors.js";
import type { ListSettings } from "./lists.js";
import type { RequestFormat } from "./requests.js";
import type { Operation, Resource } from "./resource.js";
import type { Expression, Field, Template, Templates, TimeFormat, ValueType } from "./value.js";

export interface Endpoints {
  /** It may hold parameters. */
  readonly base: string;
  /** Whether all routes are conventional ones, as opposed to declared. */
  readonly conventional: boolean;
  /** The routes that run an operation. */
  readonly routes: readonly Route[];
  /** The routes that run none. */
  readonly plainRoutes: readonly PlainRoute[];
  readonly time: { readonly input: TimeFormat; readonly output: TimeFormat };
  /** How an unset field appears in a reply. */
  readonly unset: "null" | "omit";
  /** Sent with every reply. */
  readonly headers: Templates;
}

export interface RouteAddress {
  readonly method: string;
  /** With the base, such as `/v1/things/{id}`. `{name+}` at the end takes the rest of the path. */
  readonly path: string;
  readonly description?: string;
  /** Every parameter of the path in order, then the keys that come in the query or body. */
  readonly parameters: readonly Parameter[];
  readonly place: string;
  /** The names of the only schemes that count here. */
  readonly schemes?: readonly string[];
  /** Where it is one of several for its method and path: the name that they share, and its place among them. */
  readonly entry?: { readonly list: string; readonly index: number };
  /** It takes only requests that this is true of. */
  readonly when?: Expression;
}

/** A route with the settings of its service and its resource folded in, so nothing needs looking up. */
export interface Route extends RouteAddress {
  readonly operation: Operation;
  /** The record that it works on; for `list`, the records; for `create`, the values that the new one gets. */
  readonly selector: Selector;
  /** Input that the route supplies and requests cannot, by the name of a field or of the operation's input. */
  readonly input: Templates;
  /** An update whose body is the whole record, as opposed to a merge patch. */
  readonly replace: boolean;
  readonly request: RequestFormat;
  /** The name of the parameter that expands refs. */
  readonly expand?: string;
  /** It matters where the operation takes filters. */
  readonly list: ListSettings;
  readonly reply: Reply;
  /** With `replace`: the reply where there was no record, and the request made it. */
  readonly created?: Reply;
  /** Its own and its resource's, which come before the service's. */
  readonly errors: readonly ErrorCase[];
  /** The `resource` and `plural` variables of its templates. */
  readonly nouns: Nouns;
  /** Whether it runs without credentials, where that is not left to `auth.public`. */
  readonly public?: boolean;
  /** Whether `selector` or `input` reads `request.body`. */
  readonly readsBody?: boolean;
  /** The field or input whose bytes are the body: of the reply for a read, and of the request for a write. */
  readonly file?: Field;
  readonly wait?: Wait;
}

/** Holds a reply until its record is in some state. */
export interface Wait {
  /** It reads only stored fields of `self`, so only a change of that record can make it true. */
  readonly until: Expression;
  /** Milliseconds, or what gives a duration as text. */
  readonly timeout: number | Expression;
  /** The name of the error for when the time runs out, in place of the record as it then is. */
  readonly else?: string;
}

export const LONGEST_WAIT = 3_600_000;

/** Where a link opens the stream of one record. */
export const WATCH_PATH = "/_watch";

export function hasWatchLinks({ resources }: { readonly resources: ReadonlyMap<string, Resource> }): boolean {
  return [...resources.values()].some(({ computed }) => [...computed.values()].some(({ link }) => link));
}

export interface Nouns {
  readonly resource: string;
  readonly plural: string;
}

/** A route that answers from a template, or always with one error. It reads and writes no record. */
export interface PlainRoute extends RouteAddress {
  readonly operation?: undefined;
  /** It needs no credentials, and its templates see no caller. */
  readonly public: boolean;
  readonly allow: Rule;
  /** The name of the error that it answers with, in place of `reply`. */
  readonly error?: string;
  readonly reply: Reply;
  /** Whether its templates read the request's body, which is otherwise left unread. */
  readonly readsBody: boolean;
}

/** The entries for one method and path. A request gets the first whose `when` holds. */
export interface Choice extends Pick<RouteAddress, "method" | "path"> {
  readonly entries: readonly (Route | PlainRoute)[];
}

/** A required value in a request that is no part of the operation's body. With no use given, any value will do. */
export interface Parameter {
  readonly name: string;
  readonly in: "path" | "query" | "body";
  readonly type: ValueType;
  readonly description?: string;
  /** The field that it names a record by: one of the operation's resource, or one that its refs lead to. */
  readonly field?: readonly string[];
  /** The input of the operation that it supplies. */
  readonly input?: string;
  /** What it must equal, and the name of the error if it does not. */
  readonly equals?: { readonly value: Template; readonly else: string };
}

/** Picks records of one resource by the values of their fields. */
export interface Selector {
  readonly resource: string;
  /** By field. */
  readonly matches: ReadonlyMap<string, Match>;
  /** Whether at most one record can match. */
  readonly unique: boolean;
  /** What must hold of `self` besides, in the forms of a row rule. */
  readonly condition?: Expression;
}

export type Match =
  | { readonly kind: "parameter"; readonly name: string }
  | { readonly kind: "value"; readonly value: Template }
  /** The field is a ref to a record that matches, and that the caller can see. */
  | { readonly kind: "parent"; readonly parent: Selector };

export interface Reply {
  readonly status: number;
  readonly mediaType: string;
  readonly headers: Templates;
  /** Absent for a reply without a body. Text is sent as it is where the media type is not JSON. */
  readonly body?: Template;
  /** Whether it reads `location`, which is otherwise not worked out. */
  readonly readsLocation?: boolean;
}

/** Finds each `{name}` and `{name+}` in a path. */
export const PATH_PARAMETER = /\{([^{}+]+)(\+?)\}/g;

/** Whether requests with this method have a body that means something. */
export function hasBody(method: string): boolean {
  return method !== "GET" && method !== "HEAD";
}

/** One item for each method and path. Entries without an operation follow the others to where a version has moved them. */
export function gatherChoices(routes: readonly (Route | PlainRoute)[]): (Route | PlainRoute | Choice)[] {
  const listed = routes.filter(({ entry }) => entry !== undefined);
  const seen = new Set<Route | PlainRoute>();
  return routes.flatMap((route): (Route | PlainRoute | Choice)[] => {
    const { method, path, entry } = route;
    if (entry === undefined) return [route];
    if (seen.has(route)) return [];
    const entries = listed
      .filter((other) => other.entry?.list === entry.list)
      .filter((other) => other.operation === undefined || (other.method === method && other.path === path))
      .toSorted((a, b) => (a.entry?.index ?? 0) - (b.entry?.index ?? 0));
    for (const one of entries) seen.add(one);
    return [{ method, path, entries }];
  });
}

export function entriesOf(route: Route | PlainRoute | Choice): readonly (Route | PlainRoute)[] {
  return "entries" in route ? route.entries : [route];
}

/** The reply to a signed message that comes again. It shows no data: some senders insist on a constant body, none on a record. */
export function acknowledgementOf({ reply: { status, mediaType, body } }: Route): Reply {
  const constant = status < 300 && (body === undefined || body.kind === "literal");
  return {
    status: constant ? status : 204,
    mediaType,
    headers: new Map(),
    body: constant ? body : undefined,
  };
}

/** Whether a parameter must be the caller's tenant. For someone who has several, it chooses one. */
export function namesTenant({ equals }: { readonly equals?: { readonly value: Template } }): boolean {
  return equals?.value.kind === "expression" && equals.value.expression.path?.join() === "caller,tenant";
}
