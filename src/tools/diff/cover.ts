// The lines of `differs` that would keep an old client working.
import { stringify } from "yaml";
import { isList, isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import { compileSpec } from "../../compiler/compile.js";
import type { Source } from "../../compiler/language/source.js";
import type { Comparison } from "./findings.js";

export interface Cover {
  /** The version whose `differs` they go at the end of. */
  readonly version: string;
  /** A name for the new current version, where the new spec has not begun one. */
  readonly current?: string;
  /** Each is one item of the list. */
  readonly differs: readonly string[];
  /** All of it, to merge into the new spec. */
  readonly yaml: string;
}

export function toLine(entry: JsonObject): string {
  const options = { collectionStyle: "flow", lineWidth: 0 } as const;
  return `- ${stringify(JSON.parse(JSON.stringify(entry)), options)
    .trim()
    .replace(/\s*\n\s*/g, " ")}`;
}

function nameAfter(name: string, now: number): string {
  const day = Date.parse(/^\d{4}-\d\d-\d\d/.exec(name)?.[0] ?? "");
  if (!Number.isNaN(day)) return new Date(Math.max(now, day + 86_400_000)).toISOString().slice(0, 10);
  return /\d/.test(name) ? name.replace(/\d+/, (number) => String(Number(number) + 1)) : `${name}2`;
}

/** Mappings merge, and `differs` grows. */
function merge(ours: Json | undefined, added: Json, name = ""): Json {
  if (name === "differs" && isList(ours) && isList(added)) return [...ours, ...added];
  if (!isObject(ours) || !isObject(added)) return added;
  const merged = Object.entries(added).map(([key, value]): [string, Json] => [
    key,
    merge(ours[key], value ?? null, key),
  ]);
  return { ...ours, ...Object.fromEntries(merged) };
}

function differsOf({ data }: Source): Map<string, Json> {
  const older = isObject(data?.versions) && isObject(data.versions.older) ? data.versions.older : {};
  return new Map(Object.entries(older).map(([name, spec]) => [name, (isObject(spec) && spec.differs) || []]));
}

/** The older versions that the new spec points at its new names, with the entries that they had. */
function findRewritten(before: Source, after: Source): [string, Json][] {
  const now = differsOf(after);
  return [...differsOf(before)].filter(([name, differs]) => now.has(name) && !isSame(differs, now.get(name)));
}

function listLines(version: string, differs: Json, note = ""): string[] {
  const entries = (isList(differs) ? differs : []).filter(isObject);
  return [
    `    ${JSON.stringify(version)}:`,
    `      differs:${note}`,
    ...entries.map((entry) => `        ${toLine(entry)}`),
  ];
}

/** Nothing if no entry of `differs` helps. Each entry has been tried on the new spec. */
export function findCover(
  { before, after, findings }: Comparison,
  old: Source,
  source: Source,
  now: number,
): Cover | undefined {
  const remedies = findings.flatMap(({ severity, remedy }) =>
    severity === "breaking" && remedy ? [remedy] : [],
  );
  const ordered = remedies.toSorted((a, b) => a.rank - b.rank).map(({ entry }) => JSON.stringify(entry));
  const wanted = [...new Set(ordered)].map((entry) => JSON.parse(entry) as JsonObject);
  if (wanted.length === 0) return undefined;
  const { versions } = after.model;
  const isCurrent = after.version === versions.current;
  // A new spec whose current version has another name has begun one already.
  const begun = versions.declared && before.version.name !== after.version.name;
  const version = isCurrent ? before.version.name || (begun ? "0" : "1") : after.version.name;
  const current = isCurrent && !begun ? nameAfter(version, now) : undefined;
  const written = isObject(source.data?.versions) ? source.data.versions : {};
  const settings: JsonObject = {
    ...(current !== undefined && { current }),
    ...(isCurrent && versions.default === versions.current && { default: version }),
    ...(current !== undefined &&
      written.order !== undefined && { order: [current, ...versions.all.keys()].toReversed() }),
  };
  const compiles = (differs: readonly JsonObject[], restored: readonly [string, Json][]): boolean => {
    const withOlder = (spec: Json | undefined, name: string, list: Json): Json =>
      merge(spec, { versions: { ...settings, older: { [name]: { differs: list } } } });
    const base = restored.reduce(
      (spec, [name, list]) => withOlder(withOlder(spec, name, null), name, list),
      source.data as Json,
    );
    const text = JSON.stringify(withOlder(base, version, differs));
    return (
      compileSpec(text, source.file.replace(/\.(md|markdown)$/i, ".yaml"), { code: "skip" }).model !==
      undefined
    );
  };
  // With a version in between, the older ones meet the old names again.
  const rewritten = findRewritten(old, source).filter(([name]) => name !== version);
  const restored = [[], rewritten].find((some) => compiles(wanted, some));
  const entries = restored
    ? wanted
    : wanted.reduce<JsonObject[]>(
        (kept, entry) => (compiles([...kept, entry], []) ? [...kept, entry] : kept),
        [],
      );
  if (entries.length === 0) return undefined;
  const lines = [
    "versions:",
    ...Object.entries(settings).map(([key, value]) => `  ${key}: ${JSON.stringify(value)}`),
    "  older:",
    ...listLines(version, entries),
    ...(restored ?? []).flatMap(([name, differs]) =>
      listLines(name, differs, " # in place of its present entries"),
    ),
  ];
  return { version, current, differs: entries.map(toLine), yaml: lines.join("\n") };
}
