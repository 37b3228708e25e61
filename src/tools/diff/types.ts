// Requests break when a type takes less than it did; replies, when it holds more.
import type { Json, JsonObject } from "../../core/model/json.js";
import type { ValueType } from "../../core/model/value.js";
import { Decimal } from "../../core/values/decimal.js";
import { listed, type Remedy, type Report } from "./findings.js";
import { membersOf } from "./plain.js";

/** How a client meets a value. */
export interface Use {
  readonly sent: boolean;
  readonly shown: boolean;
  readonly filtered: boolean;
}

/** Keys that limit a value from below, and from above. */
const FLOORS = ["minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"];
const CEILINGS = ["maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"];

/** Keys that limit a value just by being there. */
const TESTS = ["pattern", "format", "multipleOf", "uniqueItems", "propertyNames"];

/** The keys of a type that `compareOwn` or its caller answers for. */
export const TYPE_KEYS = [
  ...FLOORS,
  ...CEILINGS,
  ...TESTS,
  "kind",
  "enum",
  "scale",
  "to",
  "id",
  "items",
  "values",
  "fields",
];

/** A type as a spec writes it. */
export function toSpec(type: ValueType): JsonObject {
  const own = {
    type: type.kind,
    ...membersOf(type, ["kind", "id", "items", "values", "fields", "propertyNames"]),
  };
  if (type.kind === "ref") return { type: type.id };
  if (type.kind === "array") return { ...own, items: toSpec(type.items) };
  if (type.kind === "map") return { ...own, values: toSpec(type.values) };
  if (type.kind !== "object") return own;
  const fields = [...type.fields.values()].map(({ name, type: inner, required }): [string, Json] => [
    name,
    { ...toSpec(inner), required: required || undefined },
  ]);
  return { ...own, fields: Object.fromEntries(fields) };
}

/** Pairs of `down` and `up` that keep a value as it is, by older and newer kind. */
const CASTS: Readonly<Record<string, readonly [string, string]>> = {
  "integer string": ["=int(value)", "=string(value)"],
  "string integer": ["=string(value)", "=int(value)"],
  "integer number": ["=int(value)", "=double(value)"],
  "number integer": ["=double(value)", "=int(value)"],
  "string number": ["=string(value)", "=double(value)"],
  "number string": ["=double(value)", "=string(value)"],
  "integer decimal": ["=int(value)", "=decimal(value)"],
  "decimal integer": ["=decimal(value)", "=int(value)"],
  "string decimal": ["=string(value)", "=decimal(value)"],
  "boolean string": ["=value == 'true'", "=string(value)"],
  "string boolean": ["=string(value)", "=value == 'true'"],
  "date timestamp": ["=date(value)", "=timestamp(value)"],
  "timestamp date": ["=timestamp(value)", "=date(value)"],
};

function castBetween(before: ValueType, after: ValueType): JsonObject | undefined {
  const listOfSame = after.kind === "array" && after.items.kind === before.kind;
  const [down, up] = listOfSame
    ? ["=size(value) > 0 ? value[0] : null", "=[value]"]
    : (CASTS[`${before.kind} ${after.kind}`] ?? []);
  return down === undefined ? undefined : { as: toSpec(before), down, up };
}

/** Whether every value of one kind is one of the other, on the wire. */
function fitsIn(inner: ValueType, outer: ValueType): boolean {
  if (outer.kind === "json") return true;
  if (outer.kind === "number") return inner.kind === "integer";
  const plain =
    outer.kind === "string" &&
    Object.values(membersOf(outer, ["kind"])).every((limit) => limit === undefined);
  return (
    plain &&
    (inner.kind === "date" || inner.kind === "decimal" || (inner.kind === "ref" && inner.id === "string"))
  );
}

type Cover = (entry: JsonObject) => Remedy;

export function compareKinds(
  report: Report,
  before: ValueType,
  after: ValueType,
  use: Use,
  cover: Cover,
): void {
  const bounded =
    after.kind === "number" && Object.values(membersOf(after, ["kind"])).some((limit) => limit !== undefined);
  const refused = (use.sent || use.filtered) && (!fitsIn(before, after) || bounded);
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
    const [from, to] = [old[key], now[key]].map((value) => JSON.stringify(value));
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
  for (const key of [...FLOORS, ...CEILINGS]) {
    const none = CEILINGS.includes(key) ? Infinity : FLOORS.indexOf(key) < 2 ? -Infinity : 0;
    const order = new Decimal((now[key] ?? none) as string).cmp((old[key] ?? none) as string);
    if (order !== 0) change(key, order > 0 === FLOORS.includes(key));
  }
  for (const key of TESTS) {
    if (JSON.stringify(old[key] || null) === JSON.stringify(now[key] || null)) continue;
    const divides =
      key === "multipleOf" &&
      old[key] &&
      now[key] &&
      new Decimal(old[key] as string).mod(now[key] as string).isZero();
    change(key, Boolean(now[key]) && divides !== true);
  }
  if (Array.isArray(old.enum) && Array.isArray(now.enum))
    compareListed(report, old.enum as Json[], now.enum as Json[], use, cover);
  else if (old.enum !== now.enum) change("enum", now.enum !== undefined);
  if (before.kind === "decimal" && after.kind === "decimal" && before.scale !== after.scale) {
    const refused = use.sent && after.scale < before.scale;
    const why = refused ? "Requests with more places are refused" : "Replies have another number of places";
    const cast = {
      as: toSpec(before),
      down: `=value.round(${before.scale})`,
      up: `=value.round(${after.scale})`,
    };
    report(
      refused ? "breaking" : "risky",
      `changes scale from ${before.scale} to ${after.scale}. ${why}.`,
      "scale",
      cover(cast),
    );
  }
}
