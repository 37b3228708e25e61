// Requests break when a type takes less than it did; replies, when it holds more.
import { isSame, type Json, type JsonObject } from "../../core/model/json.js";
import { isChecked, type ValueType } from "../../core/model/value.js";
import type { Key } from "../../core/values/types/keys.js";
import { compareAmounts } from "../../core/values/types/numeric.js";
import { entryOf, FIELD_TYPES, formOf, keysOf, TYPE_KEYS } from "../../core/values/types/table.js";
import { formatSize } from "../../core/values/units.js";
import { listed, type Remedy, type Report } from "./findings.js";
import { membersOf } from "./plain.js";

/** How a client meets a value. */
export interface Use {
  readonly sent: boolean;
  readonly shown: boolean;
  readonly filtered: boolean;
}

/** The keys of a type that `compareOwn` or its caller answers for. */
export const COMPARED_KEYS = [...TYPE_KEYS.keys(), "kind", "id", "named", "taken"];

/** A type as a spec writes it. */
export function toSpec(type: ValueType): JsonObject {
  const own = {
    type: type.kind,
    ...membersOf(type, ["kind", "id", "items", "values", "fields", "propertyNames", "taken"]),
  };
  if (type.kind === "ref") return { type: type.id };
  if (type.kind === "file") return { ...own, maxSize: formatSize(type.maxSize) };
  if (type.kind === "array") return { ...own, items: toSpec(type.items) };
  if (type.kind === "map") return { ...own, values: toSpec(type.values) };
  if (isChecked(type))
    return type.named ? { type: type.named.name } : { ...own, oneOf: type.oneOf?.map(toSpec) };
  if (type.kind !== "object") return own;
  const fields = [...type.fields.values()].map(({ name, type: inner, required }): [string, Json] => [
    name,
    { ...toSpec(inner), required: required || undefined },
  ]);
  return { ...own, fields: Object.fromEntries(fields), values: type.values && toSpec(type.values) };
}

const CASTS = FIELD_TYPES.flatMap(({ casts = [] }) => casts);
const INTO_LIST = { down: "=size(value) > 0 ? value[0] : null", up: "=[value]" };

function castBetween(before: ValueType, after: ValueType): JsonObject | undefined {
  // No expression can carry an upload.
  if (before.kind === "file") return undefined;
  const cast =
    after.kind === "array" && after.items.kind === before.kind
      ? INTO_LIST
      : CASTS.find(({ older, newer }) => older === before.kind && newer === after.kind);
  return cast && { as: toSpec(before), down: cast.down, up: cast.up };
}

function isConstrained(type: ValueType): boolean {
  return Object.values(membersOf(type, ["kind"])).some((limit) => limit !== undefined);
}

/** Whether every value of one kind is one of the other, on the wire. */
function fitsIn(inner: ValueType, outer: ValueType): boolean {
  if (outer.kind === "json") return inner.kind !== "int64";
  if (outer.kind === "int64") return inner.kind === "integer";
  return entryOf(inner).within?.(inner) === outer.kind && !(outer.kind === "string" && isConstrained(outer));
}

type Cover = (entry: JsonObject) => Remedy | undefined;

export function compareKinds(
  report: Report,
  before: ValueType,
  after: ValueType,
  use: Use,
  cover: Cover,
): void {
  const refused = (use.sent || use.filtered) && (!fitsIn(before, after) || isConstrained(after));
  const misread = use.shown && !fitsIn(after, before);
  const why = refused
    ? " Requests that send the old type are refused."
    : misread
      ? " Replies hold the new type."
      : "";
  const cast = castBetween(before, after);
  const severity = refused || misread ? "breaking" : "risky";
  report(
    severity,
    `changes its type from ${before.kind} to ${after.kind}.${why}`,
    "type",
    cast && cover(cast),
  );
}

function compareListed(
  report: Report,
  before: readonly Json[],
  after: readonly Json[],
  use: Use,
  cover: Cover,
): void {
  const lost = before.filter((value) => !after.includes(value));
  const gained = after.filter((value) => !before.includes(value));
  if (lost.length > 0 && lost.length === gained.length) {
    const values = Object.fromEntries(gained.map((value, index) => [value as string, lost[index]]));
    const met = use.sent || use.shown || use.filtered;
    return report(
      met ? "breaking" : "safe",
      `has ${listed(gained)} in place of ${listed(lost)}.`,
      "enum",
      cover({ values }),
    );
  }
  if (lost.length > 0 && (use.sent || use.filtered)) {
    const readAs = Object.fromEntries(lost.map((value) => [value as string, after[0]]));
    report(
      "breaking",
      `loses ${listed(lost)}. Requests that name it are refused.`,
      "enum",
      cover({ readAs }),
    );
  } else if (lost.length > 0) {
    report("safe", `loses ${listed(lost)}, which no request could send.`, "enum");
  }
  if (gained.length === 0) return undefined;
  const why = use.shown ? `. Replies may hold a value that clients do not know; "shownAs" can hide it` : "";
  return report(use.shown ? "risky" : "safe", `gains ${listed(gained)}${why}.`, "enum");
}

/** Compares two types of one kind, but not their members. */
export function compareOwn(
  report: Report,
  before: ValueType,
  after: ValueType,
  use: Use,
  cover: Cover,
): void {
  const [old, now] = [before, after].map((type) => membersOf(type, ["items", "values", "fields"])) as [
    JsonObject,
    JsonObject,
  ];
  const change = (key: string, narrower: boolean): void => {
    const written = before.kind === "file" ? [toSpec(before), toSpec(after)] : [old, now];
    const [from, to] = written.map((keys) => JSON.stringify(keys[key]));
    const what = !from
      ? `now has ${key} ${to}`
      : !to
        ? `no longer has ${key} ${from}`
        : `changes ${key} from ${from} to ${to}`;
    if (narrower && use.sent) report("breaking", `${what}. Requests that passed are refused.`, key);
    else if (narrower)
      report("risky", `${what}. An operation that computes a value outside it is refused.`, key);
    else if (use.shown && (!use.sent || key === "enum"))
      report("risky", `${what}. Replies may hold values that they could not.`, key);
    else report("safe", `${what}. Requests may send more.`, key);
  };
  const limits = (wanted: Key["limit"]): [string, Key][] =>
    keysOf(after).filter(([, { limit }]) => limit === wanted);
  for (const [name, { limit, implied = -Infinity }] of [...limits("floor"), ...limits("ceiling")]) {
    const none = limit === "floor" ? implied : Infinity;
    const order = compareAmounts(
      (now[name] ?? none) as string | number,
      (old[name] ?? none) as string | number,
    );
    if (order !== 0) change(name, order > 0 === (limit === "floor"));
  }
  for (const [name, key] of limits("test")) {
    const [earlier, later] = [old[name] || null, now[name] || null];
    if (JSON.stringify(earlier) === JSON.stringify(later)) continue;
    change(name, later !== null && (earlier === null || key.admits?.(earlier, later) !== true));
  }
  if (Array.isArray(old.enum) && Array.isArray(now.enum))
    compareListed(report, old.enum as Json[], now.enum as Json[], use, cover);
  else if (old.enum !== now.enum) change("enum", now.enum !== undefined);
  for (const [name, value, key] of formOf(after)) {
    const [earlier = null, later = null] = [old[name], now[name]];
    const reform = isSame(earlier, later) ? undefined : key.reform?.(earlier, later);
    if (reform === undefined) continue;
    const refused = use.sent ? reform.refused : undefined;
    report(
      refused === undefined ? "risky" : "breaking",
      `changes ${name} from ${String(earlier as string | number)} to ${value}. ${refused ?? reform.shown}.`,
      name,
      cover({ as: toSpec(before), down: reform.down, up: reform.up }),
    );
  }
}
