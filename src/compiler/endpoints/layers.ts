// Settings that a route takes from itself, else from its resource, else from the service.
import type { Path } from "../../core/model/json.js";

/** What one level says, and where. */
export type Layer<T> = readonly [value: T | undefined, at: Path];

/** The most specific first. */
export type Layers<T> = readonly Layer<T>[];

export function within<T, Key extends keyof T & string>(
  layers: Layers<T>,
  key: Key,
): Layers<Exclude<T[Key], undefined>> {
  return layers.map(([value, at]) => [value?.[key] as Exclude<T[Key], undefined> | undefined, [...at, key]]);
}

/** A setting from the first level that has it, with its place and the level's index. */
export function pick<T, Key extends keyof T & string>(
  layers: Layers<T>,
  key: Key,
): [value: T[Key] | undefined, at: Path, level: number] {
  const level = layers.findIndex(([value]) => value?.[key] !== undefined);
  const [value, at = []] = layers[Math.max(0, level)] ?? [];
  return [value?.[key], [...at, key], level];
}

export function settingOf<T, Key extends keyof T & string>(layers: Layers<T>, key: Key): T[Key] | undefined {
  return pick(layers, key)[0];
}

/** The entries of all levels; of those with one name, the most specific. */
export function mergeEntries<T>(
  layers: Layers<Readonly<Record<string, T>>>,
): Map<string, [value: T, at: Path, level: number]> {
  const merged = new Map<string, [T, Path, number]>();
  for (const [level, [entries, at]] of [...layers.entries()].toReversed()) {
    for (const [name, value] of Object.entries(entries ?? {}))
      merged.set(name, [value, [...at, name], level]);
  }
  return merged;
}

export const ROUTE_LEVEL = 0;
export const SERVICE_LEVEL = 2;

/** `false` turns off what a wider level, or the defaults, turned on. */
export function unlessOff<T>(value: T | false | undefined): T | undefined {
  return value === false ? undefined : value;
}
