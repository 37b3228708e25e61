import { hash } from "node:crypto";
import { Refusal, type Violation } from "../model/errors.js";
import { isList, type Json } from "../model/json.js";
import { mustGet } from "../model/model.js";
import type { Position, Query } from "../model/query.js";
import type { Resource, StoredRecord } from "../model/resource.js";
import { idOr, INTEGER } from "../model/value.js";
import { readHeld } from "../values/read.js";

/** A query parameter. */
type Pair = readonly [name: string, value: string];

/** What a cursor is held to. */
export type Listing = Pick<Query, "where" | "order">;

/** A cursor as a request gave it. It needs no signature: any position is one that the caller could page to. */
export interface Cursor {
  readonly parameter: string;
  readonly made: Json | undefined;
  readonly seq: number;
  readonly value: Json;
  /** How many records came before the place when it was made. */
  readonly offset: number;
  readonly backwards: boolean;
  /** The filters and sort, where it carries them. */
  readonly carried: readonly Pair[];
}

export type Bearing = Pick<Cursor, "offset" | "backwards" | "carried">;

function fingerprint(resource: Resource, { where, order }: Listing): string {
  // A condition on a parent holds that parent's whole resource.
  const text = JSON.stringify([resource.name, where, order], (key, value: unknown) =>
    key === "resource" ? (value as Resource).name : value,
  );
  return hash("sha256", text, "base64url").slice(0, 8);
}

/** A cursor to what follows `edge`, or comes before it. */
export function writeCursor(
  resource: Resource,
  listing: Listing,
  edge: StoredRecord,
  bearing: Bearing,
): string {
  const { offset, backwards, carried } = bearing;
  const place = [edge.seq, edge.rank ?? edge.values[listing.order.field] ?? null, offset, backwards ? 1 : 0];
  return Buffer.from(JSON.stringify([fingerprint(resource, listing), ...place, ...carried])).toString(
    "base64url",
  );
}

function foreign(parameter: string): Refusal {
  return new Refusal("malformed_request", "The cursor is not one that this list gave out.", { parameter });
}

function isPair(value: Json): value is Pair {
  return isList(value) && value.length === 2 && value.every((part) => typeof part === "string");
}

function parseList(text: string): readonly Json[] {
  try {
    const parts = JSON.parse(Buffer.from(text, "base64url").toString()) as Json;
    return isList(parts) ? parts : [];
  } catch {
    return [];
  }
}

export function parseCursor(parameter: string, text: string): Cursor {
  const [made, seq, value = null, offset = 0, backwards, ...carried] = parseList(text);
  const counts =
    Number.isSafeInteger(seq) && /^\d{1,15}$/.test(typeof offset === "number" ? String(offset) : "");
  if (!counts || !carried.every(isPair)) throw foreign(parameter);
  return {
    parameter,
    made,
    seq: seq as number,
    value,
    offset: offset as number,
    backwards: backwards === 1,
    carried,
  };
}

/** Where a cursor points, if it was made for this listing. */
export function toPosition(resource: Resource, listing: Listing, cursor: Cursor): Position {
  const { parameter, value: sent } = cursor;
  const { field, relevance } = listing.order;
  const type = relevance === undefined ? mustGet(resource.fields, field).type : INTEGER;
  const violations: Violation[] = [];
  const value = sent === null ? undefined : readHeld(type, sent, [], violations);
  // A stored value may be older than its field's constraints, so only what the store cannot take counts.
  const unreadable =
    sent !== null && (value === undefined || violations.some(({ code }) => code === "characters"));
  const whole = idOr(type).kind === "integer";
  if (relevance !== undefined && value === undefined) throw foreign(parameter);
  if (unreadable || (whole && value !== undefined && !Number.isSafeInteger(value))) throw foreign(parameter);
  if (cursor.made !== fingerprint(resource, listing))
    throw new Refusal("malformed_request", "A cursor must be sent with the same filters and sort.", {
      parameter,
    });
  return { seq: cursor.seq, value };
}
