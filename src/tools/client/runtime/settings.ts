import { parseExact, writeExact } from "../../../core/model/exact-json.js";

/** A place in a reply: a header, or the way to a member of the body. */
export type Place = { readonly header: string } | { readonly path: readonly string[] };

export interface Paging {
  readonly items: readonly string[];
  /** The parameter that says where a page starts. */
  readonly parameter: string;
  /** All such parameters, and those among them that an iterator cannot start from. */
  readonly positions: readonly string[];
  readonly refused: readonly string[];
  /** Says whether there is another page. Without it, a page that is empty or has no next position is the last. */
  readonly more?: Place;
  readonly next:
    | { readonly by: "value" | "url" | "link"; readonly place: Place }
    | { readonly by: "item"; readonly id: readonly string[] }
    | { readonly by: "offset" | "page"; readonly first: number };
}

export interface RouteSettings {
  /** As the client offers it: by its address, and by its resource and operation. */
  readonly address: string;
  readonly name?: readonly [string, string];
  readonly method: string;
  readonly path: string;
  readonly format: "json" | "form" | "multipart";
  /** The statuses of a success. */
  readonly statuses: readonly number[];
  /** It changes nothing. */
  readonly safe: boolean;
  /** The header that chooses its tenant, if one does. */
  readonly tenant?: string;
  /** Where it takes an idempotency key, if it does. */
  readonly key?: {
    readonly header?: string;
    readonly query?: string;
    readonly body?: readonly (readonly string[])[];
  };
  /** The parameter that expands refs. */
  readonly expand?: string;
  readonly paging?: Paging;
  readonly streams?: boolean;
  /** For how many milliseconds its reply may be held, besides the time of its work. */
  readonly held?: number;
  readonly exports?: boolean;
  readonly batches?: boolean;
  /** Its request or its reply is one file. */
  readonly file?: "upload" | "download";
}

export interface SchemeSettings {
  readonly name: string;
  readonly header?: string;
  readonly word?: string;
  readonly query?: string;
  /** What the user name of HTTP Basic is. */
  readonly basic?: string;
  /** What its credentials start with, where that tells them from all others. */
  readonly prefix?: string;
}

export interface ErrorSettings {
  /** Where an error may have its code, and its message. */
  readonly codeAt: readonly Place[];
  readonly messageAt: readonly Place[];
  readonly codes: readonly unknown[];
  /** The types of the codes that the service works out for each error, which no list can hold. */
  readonly computed: readonly string[];
  /** The codes that are worth another attempt, whatever their status. */
  readonly passing: readonly unknown[];
  /** For errors that come with the status of a success: the constants that tell each kind of body. */
  readonly disguises: readonly (readonly (readonly [path: readonly string[], value: unknown])[])[];
}

export interface Settings {
  readonly version?: { readonly name: string; readonly header?: string };
  readonly schemes: readonly SchemeSettings[];
  /** Integers that a number would round are read as bigints. */
  readonly exact?: boolean;
  readonly keyLength: number;
  /** Milliseconds. */
  readonly timeout: number;
  readonly errors: ErrorSettings;
  readonly routes: readonly RouteSettings[];
}

export function valueAt(root: unknown, path: readonly string[]): unknown {
  return path.reduce(
    (value, name) =>
      typeof value === "object" && value !== null && Object.hasOwn(value, name)
        ? (value as Record<string, unknown>)[name]
        : undefined,
    root,
  );
}

export function readPlace(place: Place, body: unknown, response: Response): unknown {
  return ("header" in place ? response.headers.get(place.header) : valueAt(body, place.path)) ?? undefined;
}

/** A value that stands alone in a query, a form or a header. */
export function toText(value: unknown): string {
  return typeof value === "string" ? value : value === null || value === undefined ? "" : writeExact(value);
}

export function parseJson({ exact }: { readonly exact?: boolean }, text: string): unknown {
  return exact === true ? parseExact(text) : JSON.parse(text);
}
