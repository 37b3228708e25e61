// The parameters of a list. A name that is absent stands for a parameter that is not offered.
import type { Comparison, Order } from "./query.js";
import type { Template, Value } from "./value.js";

export type Paging = "cursor" | "id" | "offset" | "page";
export type Relation = "self" | "next" | "prev" | "previous" | "first" | "last";

export interface ListSettings {
  readonly limit: {
    readonly name?: string;
    readonly default: number;
    readonly max: number;
    readonly above: "refuse" | "clamp";
  };
  /** The ways in which a request may say where its page starts. Links use the first. */
  readonly by: readonly Paging[];
  readonly cursor: {
    readonly name: string;
    /** The parameter for a cursor that leads backwards. It may be `name` as well. */
    readonly before: string;
    /** The cursor holds the filters and the sort, so that requests need not repeat them. */
    readonly carriesQuery: boolean;
  };
  /** The parameters that take the id of an item. */
  readonly id: { readonly after: string; readonly before?: string };
  readonly offset: { readonly name: string };
  readonly page: { readonly name: string; readonly first: number };
  readonly sort: SortSettings;
  /** By parameter name. */
  readonly filters: ReadonlyMap<string, Filter>;
  /** Each field marked `filter` is a parameter too: by its own name, or as `within[name]`. */
  readonly fieldFilters?: { readonly within?: string };
  /** Takes words to look for, where the resource has fields marked `search`. */
  readonly search?: { readonly name: string };
  /** Asks for the records in the trash, in place of the others. */
  readonly trashed?: { readonly name: string };
  /** Takes alternatives, each a set of filters. */
  readonly or?: { readonly name: string };
  /** Picks what each record shows. A `get` has it too. */
  readonly fields?: { readonly name: string };
  /** Whether a request may ask for CSV. */
  readonly export?: true;
  /** Each path to expand starts with this, such as `data.`. */
  readonly expandPrefix: string;
  readonly links: { readonly absolute: boolean; readonly relations: readonly Relation[] };
  /** Whether the reply reads a link, and whether it reads a total. Neither is worked out otherwise. */
  readonly linked: boolean;
  readonly counted: boolean;
}

export interface SortSettings {
  readonly name?: string;
  readonly default: Order;
  /** What the parameter may be, in place of the names of the fields marked `sort`. */
  readonly values?: ReadonlyMap<string, { readonly field: string; readonly descending?: boolean }>;
  /** The word that orders a search by relevance. */
  readonly relevance?: string;
  readonly direction: {
    /** A parameter of its own for the direction. */
    readonly name?: string;
    /** What stands between a field and a direction in one value, as in `name:desc`. */
    readonly separator?: string;
    readonly ascending: string;
    readonly descending: string;
    /** The direction of a sort that is asked for without one. */
    readonly descendingByDefault: boolean;
  };
}

/** `all`: the array holds every value. `set`: whether the field has a value. */
export type Operator = Comparison | "in" | "contains" | "all" | "set";

export interface Filter {
  readonly name: string;
  readonly description?: string;
  /** Paths, as field-paths.ts has them. A record matches if any does. */
  readonly fields: readonly string[];
  /** Absent where requests choose it, as in `name[gte]`. */
  readonly operator?: Operator;
  readonly required: boolean;
  /** What a request that leaves it out is taken to have sent. A literal is text. */
  readonly default?: readonly Template[];
  /** The value that turns it off. */
  readonly all?: string;
  readonly separator?: string;
  /** The words that it takes, each with the values that it matches. `null` matches an unset field. */
  readonly values?: ReadonlyMap<string, readonly Value[]>;
}

/** The names of a list's parameters that say where a page starts. */
export function positionNames({ by, cursor, id, offset, page }: ListSettings): string[] {
  const names = {
    cursor: [cursor.name, cursor.before],
    id: [id.after, id.before],
    offset: [offset.name],
    page: [page.name],
  };
  return [...new Set(by.flatMap((way) => names[way]))].filter((name) => name !== undefined);
}

/** Those of its parameters that a spec has to ask for. */
export function optionalNames({ search, trashed, or, fields }: ListSettings): string[] {
  return [search, trashed, or, fields].flatMap((parameter) => parameter?.name ?? []);
}

/** All of its parameters that are no filters. */
export function ownNames(list: ListSettings): string[] {
  const { limit, sort } = list;
  return [limit.name, ...positionNames(list), sort.name, sort.direction.name, ...optionalNames(list)].filter(
    (name) => name !== undefined,
  );
}

export const MOST_ALTERNATIVES = 10;
