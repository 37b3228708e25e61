// From the pairs of a form or query to a tree of text. The declared types give it its shape, never the
// look of a key: `notes[0]` is an item of an array, but a key of a map.
import { parseExact } from "../../core/model/exact-json.js";
import { setOwn, type Json, type JsonObject } from "../../core/model/json.js";
import type { RequestFormat } from "../../core/model/requests.js";
import { ANY_JSON, isChecked, type ArrayType, type ValueType } from "../../core/model/value.js";
import { partOf, someType } from "../../core/model/walk.js";
import { fits } from "../../core/values/read.js";
import { quote } from "../../core/values/text.js";
import { entryOf, isNested } from "../../core/values/types/table.js";
import { checkNesting, MOST_FORM_FIELDS, tooDeep } from "./body.js";
import { malformed } from "./message.js";
import { headOf, type Pair } from "./query.js";

/** A pair on its way down the tree. */
interface Entry {
  readonly name: string;
  readonly text: string;
  /** The brackets of its name that are still to follow. */
  readonly rest: string;
}

interface Decoding {
  readonly format: Pick<RequestFormat, "empty" | "separator">;
  readonly nesting: number;
}

const INDEX = /^\d{0,15}$/;

/** The key in an entry's next brackets, and the entry past them. With `whole`, the key may hold brackets itself. */
function advance(entry: Entry, whole = false): [string, Entry] {
  const next = whole ? -1 : entry.rest.indexOf("][");
  const end = next < 0 ? entry.rest.length - 1 : next;
  return [entry.rest.slice(1, end), { ...entry, rest: entry.rest.slice(end + 1) }];
}

function group(steps: Iterable<readonly [string, Entry]>): Map<string, Entry[]> {
  const groups = new Map<string, Entry[]>();
  for (const [key, entry] of steps) (groups.get(key) ?? groups.set(key, []).get(key))?.push(entry);
  return groups;
}

function decodeMembers(
  type: ValueType,
  groups: Map<string, Entry[]>,
  depth: number,
  decoding: Decoding,
): JsonObject {
  const members: Record<string, Json> = {};
  for (const [key, entries] of groups) {
    const member = type.kind === "array" ? undefined : partOf(type, key);
    const value = decode(member ?? ANY_JSON, entries, depth + 1, decoding);
    if (value !== undefined) setOwn(members, key, value);
  }
  return members;
}

/** Items without an index. One of several members ends where a member comes a second time. */
function splitItems(entries: readonly Entry[]): Entry[][] {
  const items: Entry[][] = [];
  let seen = new Set<string>();
  for (const entry of entries) {
    const starts = entry.rest === "" || seen.has("") || (seen.has(entry.rest) && !entry.rest.includes("[]"));
    if (starts || items.length === 0) [seen, items[items.length]] = [new Set(), []];
    seen.add(entry.rest);
    items.at(-1)?.push(entry);
  }
  return items;
}

function decodeItems(
  type: ArrayType,
  groups: Map<string, Entry[]>,
  depth: number,
  decoding: Decoding,
): Json[] {
  const numbered = [...groups].filter(([key]) => key !== "").toSorted(([a], [b]) => Number(a) - Number(b));
  const items = [...numbered.map(([, entries]) => entries), ...splitItems(groups.get("") ?? [])];
  // An array has no unset items.
  const { format } = decoding;
  const unsets = format.empty === "unset" || format.empty === "strict";
  const inner = unsets && !isNested(type.items) ? { ...format, empty: "text" as const } : format;
  return items
    .map((entries) => decode(type.items, entries, depth + 1, { ...decoding, format: inner }))
    .filter((item) => item !== undefined);
}

function decodeText(
  type: ValueType,
  text: string,
  depth: number,
  { format, nesting }: Decoding,
): Json | undefined {
  if (text === "") {
    if (format.empty === "ignore") return undefined;
    const { empty } = entryOf(type);
    // Left as text, for validation to refuse.
    if (format.empty === "strict" && empty === "mistake") return text;
    return format.empty === "text" && empty === "value" ? "" : null;
  }
  if (!isNested(type) || !/^\s*[[{]/.test(text)) return text;
  let parsed: Json;
  try {
    parsed = (someType(type, ({ kind }) => kind === "int64") ? parseExact(text) : JSON.parse(text)) as Json;
  } catch {
    return text;
  }
  checkNesting(parsed, nesting, depth);
  return isChecked(type) && fits(type, text) && !fits(type, parsed) ? text : parsed;
}

/** The values of a name that has no brackets left. */
function decodeBare(
  type: ValueType,
  entries: readonly Entry[],
  depth: number,
  decoding: Decoding,
): Json | undefined {
  const texts = entries.map(({ text }) => text);
  const [text = ""] = texts;
  if (type.kind !== "array") return texts.length === 1 ? decodeText(type, text, depth, decoding) : texts;
  const listed = isNested(type.items) && text.trimStart().startsWith("[");
  if (texts.length === 1 && (text === "" || listed)) return decodeText(type, text, depth, decoding);
  const { separator } = decoding.format;
  const items = entries.flatMap((entry) =>
    separator === undefined || isNested(type.items)
      ? [entry]
      : entry.text.split(separator).map((part) => ({ ...entry, text: part })),
  );
  if (items.length > MOST_FORM_FIELDS)
    throw malformed(`${quote(entries[0]?.name ?? "")} may have at most ${MOST_FORM_FIELDS} values.`);
  return decodeItems(type, new Map([["", items]]), depth, decoding);
}

function decode(
  type: ValueType,
  entries: readonly Entry[],
  depth: number,
  decoding: Decoding,
): Json | undefined {
  const deeper = entries.filter(({ rest }) => rest !== "");
  if (deeper.length === 0) return decodeBare(type, entries, depth, decoding);
  if (deeper.length < entries.length) {
    const bare = entries.find(({ rest }) => rest === "")?.name ?? "";
    throw malformed(`${quote(bare)} and ${quote(deeper[0]?.name ?? "")} cannot both be given.`);
  }
  if (depth >= decoding.nesting) throw tooDeep(decoding.nesting);
  const groups = group(entries.map((entry) => advance(entry, type.kind === "map" && !isNested(type.values))));
  const listed =
    type.kind !== "map" && type.kind !== "object" && [...groups.keys()].every((key) => INDEX.test(key));
  if (!listed) return decodeMembers(type, groups, depth, decoding);
  return decodeItems(
    type.kind === "array" ? type : { kind: "array", items: ANY_JSON },
    groups,
    depth,
    decoding,
  );
}

/** Its leaves are text, or null for an empty value that unsets. What does not fit `type` is left for validation. */
export function decodeForm(
  type: ValueType,
  pairs: readonly Pair[],
  format: Decoding["format"],
  nesting: number,
): JsonObject {
  const heads = pairs.map(([name, text]): [string, Entry] => {
    const head = headOf(name);
    return [head, { name, text, rest: name.slice(head.length) }];
  });
  return decodeMembers(type, group(heads), 0, { format, nesting });
}
