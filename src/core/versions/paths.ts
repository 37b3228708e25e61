// Reading and writing at a step's place. Only the outermost object is changed; those inside are copied.
import { getOwn, isList, isObject, setOwn, type Json, type JsonObject, type Path } from "../model/json.js";
import { EACH, type Spot, type Step } from "../model/versions.js";

export type Draft = Record<string, Json | undefined>;

export function startsWith(path: Path, start: Path): boolean {
  return (
    path.length >= start.length && start.every((step, index) => step === EACH || step === String(path[index]))
  );
}

/** A member of a null object is null too. */
export function readAt(object: JsonObject, path: readonly string[]): Json | undefined {
  let value: Json | undefined = object;
  for (const name of path) {
    if (!isObject(value)) return value === null ? null : undefined;
    value = getOwn(value, name);
  }
  return value;
}

/** Makes the objects on the way, unless the value is only a null and `force` is off. */
export function writeAt(
  object: Draft,
  path: readonly string[],
  value: Json | undefined,
  force = false,
): void {
  const name = path[0] as string;
  if (path.length === 1) return void (object[name] = value);
  const parent = object[name];
  if (isObject(parent) || (value !== undefined && (value !== null || force))) {
    writeAt((object[name] = isObject(parent) ? { ...parent } : {}), path.slice(1), value, force);
  } else if (value === null) {
    object[name] = null;
  }
}

export function mapMembers(value: Json, change: (member: Json, key: string | number) => Json): Json {
  if (isList(value)) return value.map(change);
  if (!isObject(value)) return value;
  const changed: Draft = {};
  for (const [key, member] of Object.entries(value))
    if (member !== undefined) setOwn<Json | undefined>(changed, key, change(member, key));
  return changed;
}

/** Calls `change` with each object that a step works on, and that object's path. */
export function forEachObject(
  root: Draft,
  { within }: Spot,
  change: (object: Draft, at: Path) => void,
): void {
  const visit = (value: Json, at: Path): Json => {
    const step = within[at.length];
    if (step === EACH) return mapMembers(value, (member, key) => visit(member, [...at, key]));
    if (!isObject(value)) return value;
    const object: Draft = at.length === 0 ? root : { ...value };
    const inner = step === undefined ? undefined : object[step];
    if (step === undefined) change(object, at);
    else if (inner !== undefined) object[step] = visit(inner, [...at, step]);
    return object;
  };
  visit(root, []);
}

/** Where a newer path lies in the older shape, and whether that is the very same value. */
export function follow(steps: readonly Step[], start: Path): { path: Path; exact: boolean } {
  let [path, exact] = [start, true];
  for (const step of steps) {
    const place = [...step.within, ...step.path];
    const scope = path.slice(0, step.within.length);
    if (!startsWith(path, place)) {
      const emptied = step.kind === "move" && step.stay?.length === 0 && path.length === place.length - 1;
      if (emptied && startsWith(path, place.slice(0, -1))) [path, exact] = [[...scope, ...step.to], false];
    } else if (step.kind === "move") {
      path = [...scope, ...step.to, ...path.slice(place.length)];
    } else if (step.kind === "drop") {
      return { path, exact: false };
    } else if (step.kind === "convert" && path.length > place.length) {
      [path, exact] = [path.slice(0, place.length), false];
    }
  }
  return { path, exact };
}

export function mapLeaves(value: Json, at: Path, change: (leaf: Json, at: Path) => Json): Json {
  if (value === null) return null;
  if (typeof value !== "object") return change(value, at);
  return mapMembers(value, (member, key) => mapLeaves(member, [...at, key], change));
}
