import { hash, timingSafeEqual } from "node:crypto";
import type { WireRequest } from "./message.js";

/** Whether a request bears this token. Digests have one length, so the time taken says nothing of the token. */
export function bearsToken({ headers }: Pick<WireRequest, "headers">, token: string): boolean {
  const sent = /^Bearer +(.+)$/i.exec(headers.authorization ?? "")?.[1] ?? "";
  return timingSafeEqual(hash("sha256", sent, "buffer"), hash("sha256", token, "buffer"));
}
