import { hash } from "node:crypto";
import { recallReply, rememberReply } from "../engine/replay.js";
import type { Work } from "../engine/work.js";
import { renderHeaders } from "../expression/template.js";
import { toCanonicalJson, type Json } from "../model/json.js";
import type { Model } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import type { Id } from "../model/value.js";
import { writingOf } from "../render/record.js";
import { headerOf, malformed, type Admitted, type WireReply } from "./message.js";

const LONGEST_KEY = 255;

export interface Repeatable {
  readonly key: string;
  readonly fingerprint: string;
}

/** The request's idempotency key, bare or quoted, with what makes it this request and no other. */
export function readIdempotency(
  model: Model,
  exchange: Admitted,
  parameters: Iterable<string>,
  body: Json,
): Repeatable | undefined {
  const { header } = model.limits.idempotency;
  const key = headerOf(exchange.request, header)?.replace(/^"(.*)"$/, "$1");
  if (key === undefined) return undefined;
  if (key === "" || key.length > LONGEST_KEY)
    throw malformed(`${header} must have 1 to ${LONGEST_KEY} characters.`);
  const { route, version } = exchange;
  const request = [route.operation.id, route.path, [...parameters], version.name, body];
  return { key, fingerprint: hash("sha256", toCanonicalJson(request), "base64url") };
}

/** Runs `perform` at most once per key: its reply is stored in the same commit, and a repeat gets that. */
export async function performOnce(
  work: Work,
  exchange: Admitted,
  resource: Resource,
  { key, fingerprint }: Repeatable,
  perform: () => Promise<{ reply: WireReply; id: Id }>,
): Promise<WireReply> {
  const stored = await recallReply(work, resource, key, fingerprint);
  if (stored !== undefined) {
    const reply = JSON.parse(stored) as WireReply;
    const marks = work.model.limits.idempotency.headers;
    const variables = { request: exchange.variable };
    return {
      ...reply,
      headers: renderHeaders(marks, variables, work.records, writingOf(work.model), { ...reply.headers }),
    };
  }
  const { reply, id } = await perform();
  await rememberReply(work, key, { fingerprint, record: String(id), reply: JSON.stringify(reply) });
  return reply;
}
