// The replies of a route that gives a file's bytes.
import type { Transfer } from "../../core/wire/files.js";
import type { Answer } from "./errors.js";
import { BYTES, OCTETS } from "./files.js";

/** `own` are the route's headers. A type that a page could load as code is served as plain bytes. */
export function listDownloads({ type: { accept = ["*/*"] } }: Transfer, own: readonly string[]): Answer[] {
  const headers = [
    ...own,
    "etag",
    "accept-ranges",
    "content-disposition",
    "content-security-policy",
    "x-content-type-options",
  ];
  return [
    ...[OCTETS, ...accept].flatMap((mediaType) => [
      { status: 200, mediaType, schema: BYTES, headers },
      { status: 206, mediaType, schema: BYTES, headers: [...headers, "content-range"] },
    ]),
    { status: 304, mediaType: OCTETS, headers },
    { status: 416, mediaType: OCTETS, headers: ["content-range"] },
  ];
}
