import type { Json, JsonObject, Path } from "./json.js";

/**
 * A field's value inside the runtime. It differs from the wire in four ways: a timestamp is Unix
 * milliseconds, a decimal has exactly its scale, an int64 is its digits, and an unset field is absent.
 */
export type Value = Json;
export type Values = JsonObject;
export type Id = string | number;

export interface Bounds<T> {
  readonly minimum?: T;
  readonly maximum?: T;
  readonly exclusiveMinimum?: T;
  readonly exclusiveMaximum?: T;
  readonly multipleOf?: T;
}

export interface StringType {
  readonly kind: "string";
  readonly enum?: readonly string[];
  readonly minLength?: number;
  readonly maxLength?: number;
  readonly pattern?: string;
  readonly format?: string;
}

export interface NumberType extends Bounds<number> {
  readonly kind: "integer" | "number";
  readonly enum?: readonly number[];
}

export interface DecimalType extends Bounds<string> {
  readonly kind: "decimal";
  readonly scale: number;
}

export interface Int64Type extends Bounds<string> {
  readonly kind: "int64";
}

export interface RefType {
  readonly kind: "ref";
  readonly to: string;
  /** The kind of the target's id, which is what a ref holds. */
  readonly id: "string" | "integer";
}

export interface ArrayType {
  readonly kind: "array";
  readonly items: ValueType;
  readonly minItems?: number;
  readonly maxItems?: number;
  readonly uniqueItems?: boolean;
}

export interface MapType {
  readonly kind: "map";
  readonly values: ValueType;
  readonly propertyNames?: StringType;
  readonly minProperties?: number;
  readonly maxProperties?: number;
}

export interface ObjectType {
  readonly kind: "object";
  readonly fields: Fields;
  /** Present if it keeps other members: their type, which holds only what the wire shows as it is stored. */
  readonly values?: ValueType;
  /** The names that no other member can have. Each API version adds its own, to this one list. */
  readonly taken?: string[];
}

/** With `oneOf` or `named` it is checked JSON: still kept and shown as it was sent, but only if it fits. */
export interface JsonType {
  readonly kind: "json";
  readonly oneOf?: readonly ValueType[];
  readonly named?: NamedType;
  /** In a stored schema, it stands for the other two. */
  readonly digest?: string;
  /** It is only handed on, so it may hold a bigint. */
  readonly relayed?: boolean;
}

export interface NamedType {
  readonly name: string;
  readonly description?: string;
  /** A function, so that no walk over a model goes round a type that contains itself. */
  readonly define: () => ValueType;
}

export interface FileType {
  readonly kind: "file";
  /** Bytes. */
  readonly maxSize: number;
  /** Media types, such as `image/png` or `image/*`. */
  readonly accept?: readonly string[];
}

export type ValueType =
  | FileType
  | StringType
  | NumberType
  | Int64Type
  | DecimalType
  | RefType
  | ArrayType
  | MapType
  | ObjectType
  | JsonType
  | { readonly kind: "boolean" }
  | { readonly kind: "timestamp" }
  | { readonly kind: "date" };

export type Kind = ValueType["kind"];
export type TypeOf<K extends Kind, T = ValueType> = T extends { readonly kind: infer Own }
  ? K extends Own
    ? T
    : never
  : never;

/** What a form has for a value, where that is more than a line of text. */
export type Control = "switch" | "date" | "time" | "json";

/** A recipe for random text. */
export interface Generator {
  readonly prefix: string;
  readonly bytes: number;
  readonly encoding: "base64" | "base64url" | "hex";
}

export interface Field {
  readonly name: string;
  readonly type: ValueType;
  /** Every role but `data` is kept by the runtime. `computed` and `children` are not stored. */
  readonly role:
    | "data"
    | "id"
    | "created"
    | "updated"
    | "state"
    | "trashed"
    | "purge"
    | "computed"
    | "children";
  readonly description?: string;
  readonly required: boolean;
  readonly default?: Template;
  readonly generate?: Generator;
  readonly unique?: boolean;
  readonly immutable?: boolean;
  /** It is about a person, so erasing its record unsets it, even if it is required. */
  readonly personal?: boolean;
  readonly readOnly?: boolean;
  readonly writeOnly?: boolean;
  /** In the reply to `create`, and otherwise as hidden as a `writeOnly` field. */
  readonly shownOnce?: boolean;
  readonly filter?: boolean;
  readonly sort?: boolean;
  /** Its words are indexed, for a list's search. */
  readonly search?: boolean;
  /** How keys, lookups, filters and orders compare it. */
  readonly compare?: "caseless";
  readonly was?: string;
  /** Fills the field in stored records when it is new, newly required, or of a new type. */
  readonly backfill?: Template;
  /** Left out of records on the wire, though templates and filters may use it. */
  readonly hidden?: boolean;
  /** Its name in replies and events. Requests use `name`. */
  readonly wireName?: string;
  /** In place of the service's formats, in both directions. */
  readonly time?: TimeFormat;
  /** A ref, or children, that is always expanded. */
  readonly embed?: boolean;
  readonly counter?: Counter;
  /** What deleting a ref's target does; `restrict` if absent. Only history keeps its refs. */
  readonly onDelete?: "restrict" | "cascade" | "unset" | "keep";
  /** Whether erasing a ref's target erases this record. If absent, it does where deleting it cascades. */
  readonly onErase?: "cascade" | "keep";
  /** Who may see the field, and who may change it in a request. */
  readonly read?: Expression;
  readonly write?: Expression;
  readonly computed?: Template;
  readonly children?: Children;
  /** A reply shows in it the link to its record's stream. */
  readonly link?: boolean;
}

export interface Counter {
  /** Each combination of these fields' values counts by itself. */
  readonly per: readonly string[];
  readonly start: number;
}

/** The records of another resource whose ref `by` points to this one. */
export interface Children {
  readonly resource: string;
  readonly by: string;
  /** A ref of theirs. The wire shows what it points to in place of each. */
  readonly as?: string;
  /** The most that one parent shows. */
  readonly limit: number;
  /** Whether the parent's `create` takes them, as an input of the same name. */
  readonly create: boolean;
}

export type Fields = ReadonlyMap<string, Field>;

/** The variables that an expression may read. A record has the type of a ref to it. */
export type Scope = Readonly<Record<string, ValueType>>;

/** A pure function that expressions can call. It takes and gives runtime values. */
export interface UserFunction {
  readonly name: string;
  readonly parameters: readonly ValueType[];
  readonly returns: ValueType;
  readonly call: (values: readonly (Value | undefined)[]) => Value;
  /** Its code was not run, so a call fails. */
  readonly absent?: boolean;
}

/** One place where an expression names a variable or a member. `self.owner.name` is three. */
export interface Read {
  /** Absent where the path starts at a macro's own variable, or at a result, as in `lines[0].price`. */
  readonly variable?: string;
  /** The members on the way, named by a dot or by a literal index. Empty for the variable itself. */
  readonly path: readonly string[];
  /** Whether it is set is asked, by `has`, `.?` or `[?]`. */
  readonly tested: boolean;
  /** Its last member is named by an index. */
  readonly indexed: boolean;
  /** No evaluation passes it by, as one may a branch or the body of a loop. */
  readonly certain: boolean;
  /**
   * `step`: only on the way to a member. `receiver`: of a method, or of an index that is no name.
   * `result`: it is the whole expression. `operand`: it is passed on in any other way.
   */
  readonly use: "step" | "receiver" | "result" | "operand";
}

/** Checked CEL. */
export interface Expression {
  readonly source: string;
  /** `FILE:LINE:COLUMN`, for the log. */
  readonly place: string;
  readonly type: ValueType;
  /** The part of its scope that it reads. */
  readonly variables: Scope;
  readonly reads: readonly Read[];
  /** Set where the whole expression is a path such as `self.note`, which may be unset. */
  readonly path?: readonly string[];
  /** The user's functions that it calls. */
  readonly functions?: readonly UserFunction[];
  /** The settings that it reads, which are not among `variables`. `lacking` names a variable that one still needs. */
  readonly settings?: { readonly type: ObjectType; readonly values: Values; readonly lacking?: string };
  /** Whether it may give no value. */
  readonly optional: boolean;
}

/** A YAML tree whose leaves may be expressions. The key `...` merges an object into its parent. */
export type Template =
  | { readonly kind: "literal"; readonly value: Value }
  | { readonly kind: "expression"; readonly expression: Expression }
  | { readonly kind: "list"; readonly items: readonly Template[] }
  | { readonly kind: "object"; readonly entries: Templates };

export type Templates = ReadonlyMap<string, Template>;

export const SPREAD_KEY = "...";

export type TimeFormat = "rfc3339" | "rfc3339-seconds" | "rfc2822" | "unix" | "unix-ms";

export const STRING: StringType = { kind: "string" };
export const INTEGER: NumberType = { kind: "integer" };
export const BOOLEAN: ValueType = { kind: "boolean" };
export const TIMESTAMP: ValueType = { kind: "timestamp" };
export const ANY_JSON: ValueType = { kind: "json" };

/** An object type from its members. A name that ends in `?` may be unset. */
export function objectOf(members: Scope): ObjectType {
  const fields = Object.entries(members).map(([key, type]): [string, Field] => {
    const name = key.replace(/\?$/, "");
    return [name, { name, type, role: "data", required: name === key }];
  });
  return { kind: "object", fields: new Map(fields) };
}

/** For a ref, the type of the id that it holds. Any other type is itself. */
export function idOr(type: ValueType): ValueType {
  if (type.kind !== "ref") return type;
  return type.id === "integer" ? INTEGER : STRING;
}

export function arrayOf(items: ValueType): ArrayType {
  return { kind: "array", items };
}

export function isChecked(type: ValueType): type is JsonType & ({ oneOf: object } | { named: object }) {
  return type.kind === "json" && (type.oneOf ?? type.named) !== undefined;
}

export function isSecret(field: Field): boolean {
  return field.writeOnly === true || field.shownOnce === true;
}

/** Whether a request that creates its record or object must send it. */
export function isNeeded(field: Field): boolean {
  return (
    field.required && field.readOnly !== true && field.default === undefined && field.generate === undefined
  );
}

/** Whether reading a record never shows it. */
export function isUnshown(field: Field): boolean {
  return field.hidden === true || isSecret(field);
}

/** What to make of each kind of part, given what was made of those inside it. `path` leads to the part. */
export interface Folding<T> {
  literal(value: Value, path: Path): T;
  expression(expression: Expression, path: Path): T;
  list(items: T[], path: Path): T;
  object(entries: [string, T][], path: Path): T;
}

/** The walk over a template, from its leaves up. */
export function foldTemplate<T>(template: Template, folding: Folding<T>, path: Path = []): T {
  const inner = (part: Template, step: string | number): T => foldTemplate(part, folding, [...path, step]);
  switch (template.kind) {
    case "literal":
      return folding.literal(template.value, path);
    case "expression":
      return folding.expression(template.expression, path);
    case "list":
      return folding.list(template.items.map(inner), path);
    case "object":
      return folding.object(
        [...template.entries].map(([key, entry]) => [key, inner(entry, key)]),
        path,
      );
  }
}

/** The same text for the same template. Databases remember it. */
export function templateText(template: Template): string {
  return foldTemplate(template, {
    literal: (value) => JSON.stringify(value),
    expression: ({ source }) => `=${source}`,
    list: (items) => `[${items.join(", ")}]`,
    object: (entries) => `{${entries.map(([key, entry]) => `${key}: ${entry}`).join(", ")}}`,
  });
}

/** Builds the template again. Replace a member to change that kind of part. */
export const COPY: Folding<Template> = {
  literal: (value) => ({ kind: "literal", value }),
  expression: (expression) => ({ kind: "expression", expression }),
  list: (items) => ({ kind: "list", items }),
  object: (entries) => ({ kind: "object", entries: new Map(entries) }),
};

export type Leaf = Extract<Template, { kind: "literal" | "expression" }>;

export function leavesOf(template: Template | undefined): [Path, Leaf][] {
  if (template === undefined) return [];
  return foldTemplate<[Path, Leaf][]>(template, {
    literal: (value, path) => [[path, { kind: "literal", value }]],
    expression: (expression, path) => [[path, { kind: "expression", expression }]],
    list: (items) => items.flat(),
    object: (entries) => entries.flatMap(([, leaves]) => leaves),
  });
}

export function expressionsOf(template: Template | undefined): Expression[] {
  return leavesOf(template).flatMap(([, leaf]) => (leaf.kind === "expression" ? [leaf.expression] : []));
}

/** Those of a reply, or of a webhook's request. */
export function expressionsOfMessage(message: {
  readonly body?: Template;
  readonly headers: Templates;
}): Expression[] {
  return [message.body, ...message.headers.values()].flatMap(expressionsOf);
}
