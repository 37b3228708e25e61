// Compares the fields of a record or an input, as one client's version has them.
import { isSame, type Json, type JsonObject, type Path } from "../../core/model/json.js";
import { isChecked, isSecret, type Field, type Fields, type ValueType } from "../../core/model/value.js";
import { innermost } from "../../core/model/walk.js";
import { samplesOf } from "../../core/values/samples.js";
import { writeValue } from "../../core/values/write.js";
import { compareChecked, compareOthers } from "./alternatives.js";
import { reporterFor, type Comparison, type Remedy, type Report } from "./findings.js";
import { comparePlain, membersOf, presence, toPlain, type Rules } from "./plain.js";
import { COMPARED_KEYS, compareKinds, compareOwn, toSpec, type Use } from "./types.js";

/** Whose fields they are, and what the client can do with them. */
export interface Holder {
  readonly comparison: Comparison;
  /** The key of `differs` for them, and what its value starts with. */
  readonly subject: "field" | "input" | "result";
  readonly owner: string;
  readonly created: boolean;
  readonly updated: boolean;
  readonly replaced: boolean;
  readonly listed: boolean;
  /** Whether the operation itself fills in this top-level field, before and after. */
  readonly isSet: (name: string, side: "before" | "after") => boolean;
  readonly placeOf: (names: readonly string[]) => Path;
  /** Whether the new spec has this resource under the other name. */
  readonly isSameResource: (before: string, after: string) => boolean;
}

/** A field, and the way to it. */
interface Member {
  readonly field: Field;
  readonly names: readonly string[];
  readonly sent: boolean;
  readonly shown: boolean;
}

interface Walk {
  readonly holder: Holder;
  readonly lost: Member[];
  readonly gained: Member[];
}

/** Entries for inner fields come first, as they use the outer ones' newer names. Then one that frees a name. */
const RANKS = { change: 0, absent: 1, rename: 2, removed: 3 };
const MOVE_RANK = 100;

/** As `differs` writes them: a result is no member of anything. */
function toWritten({ subject }: Holder, names: readonly string[]): readonly string[] {
  return subject === "result" ? names.slice(1) : names;
}

function remedyFor(holder: Holder, names: readonly string[], entry: JsonObject, rank: number): Remedy {
  const { subject, owner } = holder;
  return {
    entry: {
      [subject]: [owner, ...toWritten(holder, names)].join("."),
      ...entry,
      ...(subject === "result" && { up: undefined }),
    },
    rank: rank - (rank < MOVE_RANK ? names.length * 10 : 0),
  };
}

function reportOn(holder: Holder, names: readonly string[], newer = names): Report {
  return reporterFor(holder.comparison, [holder.owner, ...names].join("."), holder.placeOf(newer));
}

function memberOf(field: Field, parent: Omit<Member, "field">): Member {
  const shown = parent.shown && field.writeOnly !== true && field.hidden !== true;
  return { field, names: [...parent.names, field.name], sent: parent.sent && field.readOnly !== true, shown };
}

function mustBeSent({ isSet }: Holder, { field, names, sent }: Member, side: "before" | "after"): boolean {
  const supplied = field.default !== undefined || field.generate !== undefined;
  return sent && field.required && !supplied && !(names.length === 1 && isSet(field.name, side));
}

/** A value to start from, where only the author can know the right one. */
function sampleOf({ type, default: usual, backfill }: Field): Json {
  const given = [usual, backfill].find((template) => template?.kind === "literal");
  const blank = type.kind === "array" ? [] : type.kind === "map" || type.kind === "json" ? {} : "";
  const value = given?.kind === "literal" ? given.value : samplesOf(type)[0];
  return value === undefined ? blank : writeValue(type, value, { time: "rfc3339", unset: "omit" });
}

function compareTypes(walk: Walk, old: Member, now: Member, before: ValueType, after: ValueType): void {
  const { holder } = walk;
  const report = reportOn(holder, old.names, now.names);
  const use: Use = { sent: old.sent, shown: old.shown, filtered: holder.listed && old.field.filter === true };
  const cover = (entry: JsonObject): Remedy => remedyFor(holder, now.names, entry, RANKS.change);
  const plain = {
    use,
    seen: new Map(),
    reportAt: (within: readonly string[]): Report => reportOn(holder, [...old.names, ...within], now.names),
  };
  if (isChecked(before) || isChecked(after)) return compareChecked(plain, before, after);
  if (before.kind !== after.kind) return compareKinds(report, before, after, use, cover);
  compareOwn(report, before, after, use, cover);
  comparePlain(holder.comparison, report, membersOf(before, COMPARED_KEYS), membersOf(after, COMPARED_KEYS));
  if (before.kind === "array" && after.kind === "array")
    compareTypes(walk, old, now, before.items, after.items);
  if (before.kind === "map" && after.kind === "map")
    compareTypes(walk, old, now, before.values, after.values);
  if (before.kind === "object" && after.kind === "object") {
    compareMembers(walk, old, now, before.fields, after.fields);
    compareOthers(plain, before, after, []);
  }
  if (
    before.kind === "ref" &&
    after.kind === "ref" &&
    (!holder.isSameResource(before.to, after.to) || before.id !== after.id)
  )
    report("breaking", `holds another kind of id, that of ${after.to}.`, "to");
  return undefined;
}

function compareRequired(holder: Holder, old: Member, now: Member, report: Report): void {
  const cover = (entry: JsonObject): Remedy => remedyFor(holder, now.names, entry, RANKS.change);
  const fill = cover({ fill: sampleOf(now.field) });
  const whole = holder.created || holder.replaced || old.names.length > 1;
  if (whole && old.sent && mustBeSent(holder, now, "after") && !mustBeSent(holder, old, "before")) {
    report("breaking", "is now required. Requests that leave it out are refused.", "required", fill);
  } else if (now.field.required && !old.field.required) {
    if (old.sent && now.sent && holder.updated)
      report("breaking", "is now required. Requests that unset it are refused.", "required", fill);
    else report("risky", "is now required. A write that leaves it unset is refused.", "required");
  } else if (old.field.required && !now.field.required) {
    if (old.shown)
      report(
        "breaking",
        "is no longer required. Replies may lack it.",
        "required",
        cover({ value: sampleOf(old.field) }),
      );
    else report("safe", "is no longer required.", "required");
  }
}

function flagRules({ listed, updated }: Holder, { field, sent, shown }: Member): Rules {
  const ifMet = (met: boolean, why: string): ["breaking", string] | "risky" =>
    met ? ["breaking", why] : "risky";
  const hides = presence(ifMet(shown, "Replies leave it out"), ["risky", "Replies now show what was hidden"]);
  const guards = (met: boolean): Rules[string] => presence(ifMet(met, "Some callers lose access"), "safe");
  return {
    readOnly: presence(ifMet(sent, "Requests that send it are refused"), "safe"),
    immutable: presence(
      sent && updated ? ["breaking", "Requests that change it are refused"] : "safe",
      "safe",
    ),
    unique: presence(ifMet(sent, "Requests that repeat a value are refused"), [
      "risky",
      "A repeated value is no longer refused",
    ]),
    filter: presence("safe", listed ? ["breaking", "Lists that filter by it are refused"] : "safe"),
    sort: presence("safe", listed ? ["breaking", "Lists that sort by it are refused"] : "safe"),
    search: presence(
      ["risky", "Searches find more"],
      listed ? ["breaking", "Searches no longer find it"] : "safe",
    ),
    compare: presence(ifMet(sent, "Values that differ only in case are now the same"), [
      "breaking",
      "Lookups and filters in another case no longer match",
    ]),
    "children.as": ["breaking", "Replies have other records here"],
    default: ["risky", "Requests that leave it out get another value"],
    personal: presence(
      field.required && shown
        ? ["breaking", "Replies lack it once its record is erased"]
        : ["risky", "Deleting its record takes it out of events and history"],
      ["risky", "An erasure no longer unsets it"],
    ),
    writeOnly: hides,
    shownOnce: hides,
    hidden: hides,
    read: guards(shown),
    write: guards(sent),
    wireName: ifMet(shown, "Replies have it under another name"),
    time: ["breaking", "Times are written in another format"],
    embed: ifMet(shown, "Replies have another shape here"),
  };
}

function flagsOf(field: Field): JsonObject {
  const flags = Object.entries(membersOf(field, ["name", "type", "required", "was", "backfill"]));
  return Object.fromEntries(flags.filter(([key, value]) => value !== false || key === "default"));
}

function compareField(walk: Walk, old: Member, now: Member): void {
  const { holder } = walk;
  const report = reportOn(holder, old.names, now.names);
  compareTypes(walk, old, now, old.field.type, now.field.type);
  compareRequired(holder, old, now, report);
  comparePlain(holder.comparison, report, flagsOf(old.field), flagsOf(now.field), flagRules(holder, old));
}

function isAlike(one: Field, other: Field): boolean {
  return one.role === other.role && isSame(toPlain(toSpec(one.type)), toPlain(toSpec(other.type)));
}

/** The one field that seems to be `field` under a new name. */
function findRenamed(field: Field, lost: readonly Field[], gained: readonly Field[]): Field | undefined {
  const stated = gained.find(({ was }) => was === field.name);
  const [alike, second] = gained.filter(
    (other) => isAlike(field, other) && other.required === field.required,
  );
  const alone = second === undefined && lost.filter((other) => isAlike(field, other)).length === 1;
  return stated ?? (alone ? alike : undefined);
}

function compareMembers(
  walk: Walk,
  old: Omit<Member, "field">,
  now: Omit<Member, "field">,
  before: Fields,
  after: Fields,
): void {
  const { holder } = walk;
  const lost = [...before.values()].filter(({ name }) => !after.has(name));
  const gained = new Set([...after.values()].filter(({ name }) => !before.has(name)));
  for (const field of before.values()) {
    const twin = after.get(field.name) ?? findRenamed(field, lost, [...gained]);
    const member = memberOf(field, old);
    if (twin === undefined) {
      walk.lost.push({ ...member, names: [...now.names, field.name] });
      continue;
    }
    const next = memberOf(twin, now);
    if (gained.delete(twin)) {
      const remedy = remedyFor(holder, next.names, { named: field.name }, RANKS.rename);
      const met = member.sent || member.shown;
      holder.comparison.aliases.set(twin.name, field.name);
      reportOn(holder, member.names, next.names)(
        met ? "breaking" : "safe",
        `is now named "${twin.name}".`,
        [],
        remedy,
      );
    }
    compareField(walk, member, next);
  }
  walk.gained.push(...[...gained].map((field) => memberOf(field, now)));
}

/** A member, and those inside it as far as objects lead. */
function unfold(member: Member): Member[] {
  const { type } = member.field;
  const inner = type.kind === "object" ? [...type.fields.values()] : [];
  return [member, ...inner.flatMap((field) => unfold(memberOf(field, member)))];
}

/** Reports the fields that left one object for another, and gives both ends of each move. */
function reportMoves(walk: Walk): Set<Field> {
  const { holder } = walk;
  const moved = new Set<Field>();
  const arrivals = walk.gained.flatMap(unfold);
  for (const from of walk.lost.flatMap(unfold)) {
    const spelling = (names: readonly string[]): string => names.join("").replace(/[_-]/g, "").toLowerCase();
    const to = arrivals.find(
      ({ field, names }) =>
        !moved.has(field) &&
        innermost(field.type).kind === innermost(from.field.type).kind &&
        (field.name === from.field.name || spelling(names) === spelling(from.names)),
    );
    if (to === undefined || moved.has(from.field)) continue;
    for (const { field } of [...unfold(from), ...unfold(to)]) moved.add(field);
    const remedy = remedyFor(holder, to.names, { at: toWritten(holder, from.names).join(".") }, MOVE_RANK);
    reportOn(holder, from.names, to.names)("breaking", `has moved to ${to.names.join(".")}.`, [], remedy);
    compareField(walk, from, to);
  }
  return moved;
}

/** A member itself, or what is left of it once some of its own have moved. */
function remainsOf(member: Member, moved: ReadonlySet<Field>): Member[] {
  const { field } = member;
  if (moved.has(field)) return [];
  if (field.type.kind !== "object" || !unfold(member).some((inner) => moved.has(inner.field)))
    return [member];
  return [...field.type.fields.values()].flatMap((inner) => remainsOf(memberOf(inner, member), moved));
}

function reportLost(holder: Holder, { field, names, sent, shown }: Member): void {
  const always = field.required && shown && !isSecret(field);
  const removed = {
    ...toSpec(field.type),
    required: field.required || undefined,
    default: field.default?.kind === "literal" ? sampleOf(field) : undefined,
    writeOnly: isSecret(field) || undefined,
  };
  const remedy = remedyFor(
    holder,
    names,
    { removed, value: always ? sampleOf(field) : undefined },
    RANKS.removed,
  );
  const why = [sent && " Requests that send it are refused.", shown && " Replies lack it."]
    .filter(Boolean)
    .join("");
  reportOn(holder, names)(sent || shown ? "breaking" : "safe", `is removed.${why}`, [], remedy);
}

function reportGained(holder: Holder, member: Member): void {
  const { field, names } = member;
  const report = reportOn(holder, names);
  const absent = (fill?: Json): Remedy => remedyFor(holder, names, { absent: true, fill }, RANKS.absent);
  const known = [
    "role",
    "readOnly",
    "writeOnly",
    "shownOnce",
    "immutable",
    "filter",
    "sort",
    "generate",
    "hidden",
    "personal",
    "wireName",
    "time",
  ];
  const inert = (key: string, value: Json | undefined): boolean =>
    value === undefined ||
    known.includes(key) ||
    (key === "default" && field.default?.kind === "literal") ||
    (key === "unique" && field.default === undefined);
  const active = Object.entries(flagsOf(field)).filter(([key, value]) => !inert(key, value));
  if (mustBeSent(holder, member, "after") && (holder.created || holder.replaced || names.length > 1)) {
    report("breaking", "is new and required. Requests without it are refused.", [], absent(sampleOf(field)));
  } else if (holder.replaced && member.sent) {
    report("risky", "is new. A client that replaces a record without it erases it.", [], absent());
  } else if (active.length > 0) {
    report(
      "risky",
      `is new. Check that its ${active.map(([key]) => key).join(" and ")} can fail no request.`,
    );
  } else {
    report("safe", "is new, and no request has to send it.");
  }
}

export function compareFields(holder: Holder, before: Fields, after: Fields): void {
  const walk: Walk = { holder, lost: [], gained: [] };
  const sent = holder.created || holder.updated;
  const root = { names: [], sent, shown: holder.subject !== "input" };
  compareMembers(walk, root, root, before, after);
  const moved = reportMoves(walk);
  for (const member of walk.lost.flatMap((one) => remainsOf(one, moved))) reportLost(holder, member);
  for (const member of walk.gained.flatMap((one) => remainsOf(one, moved))) reportGained(holder, member);
}
