import { crc32 } from "node:zlib";
import type { Revisions } from "../../runtime/engine/call.js";
import { headerOf, type WireReply, type WireRequest } from "./message.js";

/** The record's revision, then a checksum that tells its representations apart. */
export function createEtag(revision: number, variant: string, body: string): string {
  return `"${revision}-${crc32(variant + body).toString(36)}"`;
}

/** A proxy that compresses a reply makes its tag weak, or adds the coding. The record is the same. */
function toOriginal(tag: string): string {
  return tag.trim().replace(/^W\/|-(?:gzip|br|zstd|deflate)(?="$)/g, "");
}

/** The revisions that a header names. A foreign tag names none. */
export function readRevisions(
  request: WireRequest,
  name: "if-match" | "if-none-match",
): Revisions | undefined {
  const header = headerOf(request, name);
  if (header === undefined || header === "*") return header;
  return header.split(",").flatMap((tag) => {
    const [, revision, ofFile] = /^"(?:(\d{1,15})-[\da-z]+|([\da-f]{64}))"$/.exec(toOriginal(tag)) ?? [];
    return revision === undefined ? (ofFile ?? []) : Number(revision);
  });
}

/** A 304 in place of a reply that the client has already. Caches update theirs from its headers. */
export function skipIfUnchanged(request: WireRequest, reply: WireReply): WireReply {
  const { etag } = reply.headers;
  const known = headerOf(request, "if-none-match")?.split(",").map(toOriginal);
  if (etag === undefined || known?.some((tag) => tag === "*" || tag === toOriginal(etag)) !== true)
    return reply;
  const { "content-type": _, ...headers } = reply.headers;
  return { status: 304, headers };
}
