// The one traversal of arrays, maps and objects: of their types, and of their values.
import { isList, isObject, setOwn, type Json, type JsonObject, type Path } from "./json.js";
import type { Field, ObjectType, Value, ValueType } from "./value.js";

/** The type of an array's items or a map's values. */
export function elementOf(type: ValueType): ValueType | undefined {
  return type.kind === "array" ? type.items : type.kind === "map" ? type.values : undefined;
}

/** The type of an array's items, or else the type itself. */
export function itemOf(type: ValueType): ValueType {
  return type.kind === "array" ? type.items : type;
}

/** The type of what a container holds under `key`. */
export function partOf(type: ValueType, key: string | number): ValueType | undefined {
  if (type.kind !== "object") return elementOf(type);
  return type.fields.get(String(key))?.type ?? (isOther(type, String(key)) ? type.values : undefined);
}

/** Whether an object keeps a member of this name, though it does not declare it. */
export function isOther({ fields, values, taken }: ObjectType, key: string): boolean {
  return values !== undefined && !fields.has(key) && taken?.includes(key) !== true;
}

/** Those members of an object. */
export function othersIn(type: ObjectType, object: JsonObject): [string, Json][] {
  if (type.values === undefined) return [];
  return Object.entries(object).filter(
    (entry): entry is [string, Json] => entry[1] !== undefined && isOther(type, entry[0]),
  );
}

/** The type of the elements, however deep in arrays and maps they lie. */
export function innermost(type: ValueType): ValueType {
  const element = elementOf(type);
  return element === undefined ? type : innermost(element);
}

export function withInnermost(type: ValueType, inner: ValueType): ValueType {
  if (type.kind === "array") return { ...type, items: withInnermost(type.items, inner) };
  return type.kind === "map" ? { ...type, values: withInnermost(type.values, inner) } : inner;
}

/** Whether a type, or one that is nested in it, passes `test`. */
export function someType(type: ValueType, test: (type: ValueType) => boolean): boolean {
  if (test(type)) return true;
  if (type.kind === "object") return [...type.fields.values()].some((field) => someType(field.type, test));
  const element = elementOf(type);
  return element !== undefined && someType(element, test);
}

/** The members of the objects in a type, at any depth. */
export function membersIn(type: ValueType): Field[] {
  const inner = innermost(type);
  if (inner.kind !== "object") return [];
  return [...inner.fields.values()].flatMap((field) => [field, ...membersIn(field.type)]);
}

/** The resources that a value of this type can point to. */
export function targetsOf(type: ValueType): string[] {
  const inner = innermost(type);
  if (inner.kind === "object") return [...inner.fields.values()].flatMap((field) => targetsOf(field.type));
  return inner.kind === "ref" ? [inner.to] : [];
}

interface TypeChange {
  readonly leaf?: (type: ValueType) => ValueType;
  /** It gets each member of an object with that member's own type done. */
  readonly member?: (field: Field) => Field;
}

/** A type with its leaves and members changed, at any depth. */
export function mapType(type: ValueType, change: TypeChange): ValueType {
  const inner = innermost(type);
  if (inner.kind !== "object") {
    const leaf = change.leaf?.(inner) ?? inner;
    return leaf === inner ? type : withInnermost(type, leaf);
  }
  const fields = [...inner.fields.values()]
    .map((field) => ({ ...field, type: mapType(field.type, change) }))
    .map((field) => change.member?.(field) ?? field);
  return withInnermost(type, {
    ...inner,
    fields: new Map(fields.map((field) => [field.name, field])),
    ...(inner.values && { values: mapType(inner.values, change) }),
  });
}

/** `field` is the member of an object that `value` fills. */
type Visit<T> = (type: ValueType, value: Value, path: Path, field?: Field) => T;

/** Calls `visit` for a value and for everything nested in it that has a declared type. */
export function visitValue(
  type: ValueType,
  value: Value,
  path: Path,
  visit: Visit<void>,
  field?: Field,
): void {
  visit(type, value, path, field);
  if (type.kind === "array" && isList(value)) {
    value.forEach((item, index) => visitValue(type.items, item, [...path, index], visit));
  } else if ((type.kind === "map" || type.kind === "object") && isObject(value)) {
    for (const [key, part] of Object.entries(value)) {
      const member = type.kind === "object" ? type.fields.get(key) : undefined;
      const inner = partOf(type, key);
      if (inner !== undefined && part !== undefined) visitValue(inner, part, [...path, key], visit, member);
    }
  }
}

interface ValueChange {
  /** Its `field` is the nearest member on the way to the leaf. */
  readonly leaf: Visit<Json>;
  /** Whether an object's member stays. An undeclared one has no field, and stays as it is. */
  readonly keeps?: (field: Field | undefined) => boolean;
}

/** A value with its leaves changed. What is not of its container's shape counts as a leaf. */
export function mapValue(
  type: ValueType,
  value: Value,
  path: Path,
  change: ValueChange,
  field?: Field,
): Json {
  if (type.kind === "array" && isList(value))
    return value.map((item, index) => mapValue(type.items, item, [...path, index], change, field));
  if ((type.kind !== "map" && type.kind !== "object") || !isObject(value))
    return change.leaf(type, value, path, field);
  const changed: Record<string, Json> = {};
  for (const [key, part] of Object.entries(value)) {
    const member = type.kind === "object" ? type.fields.get(key) : field;
    const isAsked = type.kind === "object" && !isOther(type, key);
    if (part === undefined || (isAsked && change.keeps?.(member) === false)) continue;
    const inner = partOf(type, key);
    setOwn(changed, key, inner === undefined ? part : mapValue(inner, part, [...path, key], change, member));
  }
  return changed;
}
