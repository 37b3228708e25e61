// A shape while one version's differences are applied to it.
import type { Path } from "../../../core/model/json.js";
import { idOr, type Field, type Fields, type ValueType } from "../../../core/model/value.js";
import { EACH, type Shape, type Spot } from "../../../core/model/versions.js";
import { innermost, mapType, withInnermost } from "../../../core/model/walk.js";
import type { Context } from "../../language/context.js";

export interface Found {
  readonly spot: Spot;
  /** The members of the object that holds the field. */
  readonly siblings: Fields;
  /** Absent if that object has no such field. */
  readonly field?: Field;
  /** The objects of `spot.path` that lead to it. */
  readonly parents: readonly Field[];
}

/** Follows names through objects, arrays and maps. Gives the index of the first name that leads nowhere. */
export function locate(fields: Fields, names: readonly string[]): Found | number {
  let spot: Spot = { within: [], path: [], inArray: false };
  let [siblings, parents] = [fields, [] as Field[]];
  for (const [index, name] of names.entries()) {
    const field = siblings.get(name);
    spot = { ...spot, path: [...spot.path, name] };
    if (index === names.length - 1) return { spot, siblings, field, parents };
    if (field === undefined) return index;
    parents = [...parents, field];
    let { type } = field;
    for (; type.kind === "array" || type.kind === "map"; parents = []) {
      const inArray = spot.inArray || type.kind === "array";
      spot = { within: [...spot.within, ...spot.path, EACH], path: [], inArray };
      type = type.kind === "array" ? type.items : type.values;
    }
    if (type.kind !== "object") return index;
    siblings = type.fields;
  }
  return 0;
}

export function find(context: Context, { fields }: Shape, names: string[], at: Path): Found | undefined {
  const found = locate(fields, names);
  if (typeof found !== "number") return found;
  const name = names.slice(0, found + 1).join(".");
  return context.reporter.report(at, "unknown_name", `There is no field "${name}" with fields of its own.`);
}

/**
 * Puts `fields` in the place of the field at `names`, or last if there is none. Every type on the way
 * becomes a new object, which is how a lens tells that a step has reached into it.
 */
export function replace(within: Fields, [name = "", ...rest]: readonly string[], fields: Field[]): Fields {
  const changed = [...within.values()].flatMap((field): Field[] => {
    if (field.name !== name) return [field];
    const inner = innermost(field.type);
    if (rest.length === 0 || inner.kind !== "object") return fields;
    for (const { name: own, wireName = own } of rest.length === 1 ? fields : [])
      inner.taken?.push(...new Set([own, wireName].filter((one) => inner.taken?.includes(one) === false)));
    const type = withInnermost(field.type, { ...inner, fields: replace(inner.fields, rest, fields) });
    return [{ ...field, type }];
  });
  return new Map([...changed, ...(within.has(name) ? [] : fields)].map((field) => [field.name, field]));
}

/** A type for expressions that cannot load records: a ref is its id. */
export function withoutRefs(type: ValueType): ValueType {
  return mapType(type, { leaf: idOr });
}
