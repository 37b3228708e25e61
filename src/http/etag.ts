import { crc32 } from "node:zlib";
import { headerOf, type WireReply, type WireRequest } from "./message.js";

/** The record's revision, then a checksum that tells its representations apart. */
export function createEtag(revision: number, variant: string, body: string): string {
  return `"${revision}-${crc32(variant + body).toString(36)}"`;
}

/** The revisions that `If-Match` accepts, or nothing if any will do. A weak or foreign tag accepts none. */
export function readRevisions(request: WireRequest): number[] | undefined {
  const header = headerOf(request, "if-match");
  if (header === undefined || header === "*") return undefined;
  return header.split(",").flatMap((tag) => {
    const revision = /^"(\d{1,15})-[\da-z]+"$/.exec(tag.trim())?.[1];
    return revision === undefined ? [] : [Number(revision)];
  });
}

/** What `If-Match: *` and `If-None-Match: *` ask of a write: that its record exists, or that it does not. */
export function readExistence(request: WireRequest): boolean | undefined {
  if (headerOf(request, "if-none-match") === "*") return false;
  return headerOf(request, "if-match") === "*" ? true : undefined;
}

/** A 304 in place of a reply that the client has already. */
export function skipIfUnchanged(request: WireRequest, reply: WireReply): WireReply {
  const { etag } = reply.headers;
  const known = headerOf(request, "if-none-match")?.split(",");
  const unchanged =
    etag !== undefined && known?.some((tag) => ["*", etag, `W/${etag}`].includes(tag.trim())) === true;
  return unchanged ? { status: 304, headers: { etag } } : reply;
}
