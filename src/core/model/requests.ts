// How a route's requests are written, and what clients call each input.
import type { Field } from "./value.js";

export type BodyFormat = "json" | "form" | "multipart";
export type NameCase = "snake" | "camel" | "pascal" | "kebab";

export const MEDIA_TYPES: Readonly<Record<BodyFormat, string>> = {
  json: "application/json",
  form: "application/x-www-form-urlencoded",
  multipart: "multipart/form-data",
};

export interface RequestFormat {
  readonly formats: readonly BodyFormat[];
  /** The way from the root of the body to the object that holds the inputs. */
  readonly wrap: readonly string[];
  /** From an input to what clients call it: a name inside the wrapper, or a JSON Pointer from the root. */
  readonly names: ReadonlyMap<string, string>;
  /** How clients write the names that `names` leaves out, those inside objects included. */
  readonly case?: NameCase;
  /** The inputs that may come in the query: all, none, or these. */
  readonly query: boolean | ReadonlySet<string>;
  /** The inputs that requests may send. Absent for all. */
  readonly only?: ReadonlySet<string>;
  /**
   * What `name=` means in a form or query. `text` is the empty string for a string, and `unset` otherwise.
   * `strict` is `unset`, but refuses it for a number, boolean or time.
   */
  readonly empty: "text" | "unset" | "strict" | "ignore";
  /** Splits one value of a form or query into a list. */
  readonly separator?: string;
  /** JSON may give numbers and booleans as text, and as a number what should be text. */
  readonly coerce: boolean;
  readonly unknownFields: "refuse" | "ignore";
  readonly unknownParameters: "refuse" | "ignore";
  readonly readOnlyFields: "refuse" | "ignore";
  /** Query parameters and members of the body that are accepted and do nothing. */
  readonly ignore: readonly string[];
}

function capitalise(word: string): string {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

export function changeCase(name: string, style: NameCase | undefined): string {
  if (style === undefined) return name;
  const words = name
    .replace(/([a-z\d])([A-Z])/g, "$1_$2")
    .toLowerCase()
    .split(/[_-]+/);
  if (style === "snake" || style === "kebab") return words.join(style === "snake" ? "_" : "-");
  return words.map((word, at) => (at === 0 && style === "camel" ? word : capitalise(word))).join("");
}

export function isPointer(name: string): boolean {
  return name === "" || name.startsWith("/");
}

/** Where a name inside the wrapper, or a JSON Pointer, leads from the root of the body. */
export function toBodyPath(format: Pick<RequestFormat, "wrap">, name: string): string[] {
  if (!isPointer(name)) return [...format.wrap, name];
  return name
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/** What clients call a member of an object. */
export function memberName(format: RequestFormat, field: Field): string {
  return changeCase(field.name, format.case);
}

/** What clients call a field or input in a query. */
export function queryName(format: RequestFormat, field: Field): string {
  const name = format.names.get(field.name);
  return name === undefined || isPointer(name) ? memberName(format, field) : name;
}

/** Where clients put a field or input in the body. */
export function bodyPath(format: RequestFormat, field: Field): string[] {
  return toBodyPath(format, format.names.get(field.name) ?? memberName(format, field));
}
