// What a database remembers of how each field's values have been converted.
//
// A backfill that converts a field changes what its values mean, as from euros to cents. Each such meaning is a
// numbered "unit". The account stands beside the stored schema, so it is no part of any fingerprint.
import type { Field, ValueType } from "../../core/model/value.js";
import type { Sql } from "../../store/database.js";
import { readMeta, writeMeta } from "../../store/format.js";
import { isSameBackfill, listReads, parseTemplate } from "./backfill.js";
import { CONVERSIONS, decode, encode, type Shape } from "./schema.js";

/** The unit of values before a conversion that the database did not witness. */
export const UNWITNESSED = -1;

/** A name and type that the field had while its values were in `unit`. */
export interface Form {
  readonly unit: number;
  readonly name: string;
  /** Absent if it was not witnessed. */
  readonly type?: ValueType;
}

export interface Conversion {
  readonly from: number;
  readonly to: number;
  /** What the backfill calls the field. */
  readonly name: string;
  readonly backfill: string;
}

/** The backfill of another field, written for this one's values in `unit`. */
export interface Reader {
  readonly unit: number;
  readonly name: string;
  readonly backfill: string;
}

export type Move = readonly [from: string, to: string];

export interface Lineage {
  /** That of the stored values. */
  readonly unit: number;
  readonly forms: readonly Form[];
  readonly conversions: readonly Conversion[];
  readonly readers: readonly Reader[];
  /** For a state field: each state that was replaced and its successor, in the order in which that happened. */
  readonly moves?: readonly Move[];
}

export interface Account {
  /** The fingerprints of the schemas that it covers. A database may have had others before it kept an account. */
  readonly schemas: readonly string[];
  /** By `RESOURCE.FIELD`. */
  readonly fields: Readonly<Record<string, Lineage | undefined>>;
}

export async function readAccount(sql: Sql): Promise<Account> {
  const text = await readMeta(sql, CONVERSIONS);
  return text === undefined ? { schemas: [], fields: {} } : (decode(text) as Account);
}

export function writeAccount(sql: Sql, account: Account): Promise<void> {
  return writeMeta(sql, CONVERSIONS, encode(account));
}

export function newUnit({ forms }: Lineage): number {
  return Math.max(0, ...forms.map(({ unit }) => unit)) + 1;
}

function distinct<T>(items: readonly T[]): T[] {
  return [...new Map(items.map((item) => [encode(item), item])).values()];
}

export function extend(lineage: Lineage, more: Partial<Lineage>): Lineage {
  const { unit = lineage.unit, forms = [], conversions = [], readers = [] } = more;
  // A backfill belongs to the unit that it was first seen with, however long it stays in the spec.
  const unseen = readers.filter((reader) => findReaders(lineage, reader.name, reader.backfill).length === 0);
  return {
    unit,
    moves: more.moves ? [...(lineage.moves ?? []), ...more.moves] : lineage.moves,
    forms: distinct([...lineage.forms, ...forms]),
    conversions: distinct([...lineage.conversions, ...conversions]),
    readers: [...lineage.readers, ...unseen],
  };
}

/** Whether this move has been made, and another has since put different records into the state that it empties. */
export function isOvertaken({ moves = [] }: Lineage, [from, to]: Move): boolean {
  const made = moves.findLastIndex((move) => move[0] === from && move[1] === to);
  return made >= 0 && moves.slice(made).some((move) => move[1] === from && move[0] !== to);
}

export function findReaders({ readers }: Lineage, name: string, backfill: string): Reader[] {
  return readers.filter((reader) => reader.name === name && isSameBackfill(reader.backfill, backfill));
}

/** The lineage of a stored field. Where the account has none, the backfills in the stored schema tell what they can. */
export function recall(account: Account, { resource, backfills }: Shape, { name, type }: Field): Lineage {
  const readsOf = (text: string | undefined): string[] =>
    listReads(text === undefined ? undefined : parseTemplate(text), [name]);
  const known = account.fields[`${resource.name}.${name}`];
  const backfill = backfills.get(name);
  const reads = readsOf(backfill);
  // A field that it reads and that is gone may be this one, under the name that it had.
  const former = reads.includes(name)
    ? name
    : known
      ? undefined
      : reads.find((one) => !resource.fields.has(one));
  let lineage = known ?? { unit: 0, forms: [], conversions: [], readers: [] };
  const readers = [...backfills].filter(([other, text]) => other !== name && readsOf(text).includes(name));
  const isKnown = lineage.conversions.some((one) => isSameBackfill(one.backfill, backfill));
  const from = known || former === undefined ? lineage.unit : UNWITNESSED;
  lineage = extend(lineage, {
    readers: readers.map(([other, text]) => ({ unit: from, name: other, backfill: text })),
  });
  if (backfill !== undefined && former !== undefined && !isKnown) {
    const unit = newUnit(lineage);
    const conversions = [{ from, to: unit, name: former, backfill }];
    lineage = extend(lineage, { unit, conversions, forms: known ? [] : [{ unit: from, name: former }] });
  }
  return extend(lineage, { forms: [{ unit: lineage.unit, name, type }] });
}
