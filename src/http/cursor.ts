import { hash } from "node:crypto";
import type { Violation } from "../model/errors.js";
import { isList, type Json } from "../model/json.js";
import { mustGet } from "../model/model.js";
import type { Position, Query } from "../model/query.js";
import type { Resource, StoredRecord } from "../model/resource.js";
import { readValue } from "../values/read.js";
import { malformed } from "./message.js";

type Listing = Pick<Query, "where" | "order">;

function fingerprint(resource: Resource, { where, order }: Listing): string {
  return hash("sha256", JSON.stringify([resource.name, where, order]), "base64url").slice(0, 8);
}

/** A cursor to what follows `last`. It needs no signature: any position is one that the caller could page to. */
export function writeCursor(resource: Resource, listing: Listing, last: StoredRecord): string {
  const parts = [fingerprint(resource, listing), last.seq, last.values[listing.order.field] ?? null];
  return Buffer.from(JSON.stringify(parts)).toString("base64url");
}

function parseCursor(text: string): readonly Json[] {
  try {
    const parts = JSON.parse(Buffer.from(text, "base64url").toString()) as Json;
    return isList(parts) ? parts : [];
  } catch {
    return [];
  }
}

export function readCursor(resource: Resource, listing: Listing, text: string): Position {
  const [made, seq, sent = null] = parseCursor(text);
  const { type } = mustGet(resource.fields, listing.order.field);
  const violations: Violation[] = [];
  const value =
    sent === null ? undefined : readValue(type, sent, [], { time: "unix-ms", patch: false, violations });
  // A stored value may be older than its field's constraints, so only what the store cannot take counts.
  const unreadable =
    sent !== null && (value === undefined || violations.some(({ code }) => code === "characters"));
  if (
    !Number.isSafeInteger(seq) ||
    unreadable ||
    (type.kind === "integer" && value !== undefined && !Number.isSafeInteger(value))
  ) {
    throw malformed("The cursor is not one that this list gave out.");
  }
  if (made !== fingerprint(resource, listing))
    throw malformed("A cursor must be sent with the same filters and sort.");
  return { seq: seq as number, value };
}
