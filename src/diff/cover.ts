// The lines of `differs` that would keep an old client working.
import { stringify } from "yaml";
import { isList, isObject, toCanonicalJson, type Json, type JsonObject } from "../model/json.js";
import { compileSpec } from "../spec/compile.js";
import type { Source } from "../spec/source.js";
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

/** Nothing if no entry of `differs` helps. Each entry has been tried on the new spec. */
export function findCover(
  { before, after, findings }: Comparison,
  source: Source,
  now: number,
): Cover | undefined {
  const remedies = findings.flatMap(({ severity, remedy }) =>
    severity === "breaking" && remedy ? [remedy] : [],
  );
  const ordered = remedies.toSorted((a, b) => a.rank - b.rank).map(({ entry }) => entry);
  const wanted = [...new Map(ordered.map((entry) => [toCanonicalJson(entry), entry])).values()];
  if (wanted.length === 0) return undefined;
  const { versions } = after.model;
  const isCurrent = after.version === versions.current;
  // A new spec that names a version, where the old one had none, has begun one already.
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
  const compiles = (differs: readonly JsonObject[]): boolean => {
    const spec = merge(source.data, {
      versions: {
        ...settings,
        older: { [version]: { differs: JSON.parse(JSON.stringify(differs)) as Json } },
      },
    });
    return (
      compileSpec(JSON.stringify(spec), source.file.replace(/\.(md|markdown)$/i, ".yaml")).model !== undefined
    );
  };
  const entries = compiles(wanted)
    ? wanted
    : wanted.reduce<JsonObject[]>(
        (kept, entry) => (compiles([...kept, entry]) ? [...kept, entry] : kept),
        [],
      );
  if (entries.length === 0) return undefined;
  const differs = entries.map(toLine);
  const lines = [
    "versions:",
    ...Object.entries(settings).map(([key, value]) => `  ${key}: ${JSON.stringify(value)}`),
    "  older:",
    `    ${JSON.stringify(version)}:`,
    "      differs:",
    ...differs.map((line) => `        ${line}`),
  ];
  return { version, current, differs, yaml: lines.join("\n") };
}
