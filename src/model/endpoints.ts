import type { Operation } from "./resource.js";
import type { Template, Templates, TimeFormat } from "./value.js";

export interface Endpoints {
  readonly base: string;
  /** Whether the routes are conventional ones, as opposed to declared. */
  readonly conventional: boolean;
  readonly routes: readonly Route[];
  readonly time: { readonly input: TimeFormat; readonly output: TimeFormat };
  /** How an unset field appears in a reply. */
  readonly unset: "null" | "omit";
  /** Sent with every reply. */
  readonly headers: Templates;
}

export interface Route {
  readonly method: string;
  /** With the base, such as `/v1/things/{id}`. */
  readonly path: string;
  readonly operation: Operation;
  readonly description?: string;
  /** From path parameter to the field that it must match. */
  readonly key: ReadonlyMap<string, string>;
  /** The name of the query parameter that expands refs. */
  readonly expand?: string;
  readonly list: ListSettings;
  readonly reply: Reply;
  readonly place: string;
}

export interface ListSettings {
  readonly limit: { readonly name: string; readonly default: number; readonly max: number };
  readonly cursor: { readonly name: string };
  readonly sort: { readonly name: string; readonly default: string };
}

export interface Reply {
  readonly status: number;
  readonly mediaType: string;
  readonly headers: Templates;
  /** Absent for a reply without a body. */
  readonly body?: Template;
}
