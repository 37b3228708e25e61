import { hash } from "node:crypto";
import { checkGrants } from "../engine/access.js";
import { recallReply, rememberReply } from "../engine/replay.js";
import type { Grant, Work } from "../engine/work.js";
import { renderHeaders } from "../expression/template.js";
import { Refusal } from "../model/errors.js";
import { toCanonicalJson, type Json } from "../model/json.js";
import { merge } from "../model/merge.js";
import type { Model } from "../model/model.js";
import type { Resource } from "../model/resource.js";
import type { Id } from "../model/value.js";
import { writingOf } from "../render/record.js";
import { isUnstorable } from "../values/text.js";
import { headerOf, type Admitted, type WireReply } from "./message.js";
import { findText, type Inputs, type Sent } from "./sent.js";
import { oncePerRoute } from "./variables.js";

export interface Repeatable {
  readonly key: string;
  readonly fingerprint: string;
}

interface StoredReply extends WireReply {
  /** It is an error, although the write committed. */
  readonly failed?: true;
  /** What the rules let it show. */
  readonly grants?: readonly Grant[];
}

/** The request's idempotency key. In a header it may be quoted. */
export function readIdempotencyKey(
  model: Model,
  { request, route }: Admitted,
  sent: Sent,
): string | undefined {
  const { header, field, query, operations, required, maxLength } = model.limits.idempotency;
  if (!operations.has(route.operation.id)) return undefined;
  const sources = [
    [header, header && headerOf(request, header)?.replace(/^"(.*)"$/, "$1")],
    [field, field && findText(route.request, sent.body, field)],
    [query, sent.query.take(query)],
  ];
  const [parameter = header ?? field ?? query, key] = sources.find(([, value]) => value !== undefined) ?? [];
  if (key === undefined && required.has(route.operation.id))
    throw new Refusal("idempotency_required", `This request needs an idempotency key in ${parameter}.`, {
      parameter,
    });
  if (key === undefined || (key !== "" && key.length <= maxLength && !isUnstorable(key))) return key;
  throw new Refusal("malformed_request", `${parameter} must have 1 to ${maxLength} characters.`, {
    parameter,
  });
}

function digest(value: Json): string {
  return hash("sha256", toCanonicalJson(value), "base64url");
}

const remember = oncePerRoute<string>();

/** A key, with what makes this request this one and no other. */
export function toRepeatable(
  key: string,
  { route, version, parameters }: Admitted,
  inputs: Inputs,
): Repeatable {
  const digestAddress = (): string =>
    digest([route.operation.id, route.method, route.path, [...parameters.values()], version.name]).slice(
      0,
      22,
    );
  const address = parameters.size === 0 ? remember(route, version, digestAddress) : digestAddress();
  // What was refused on the way is not among the inputs, but makes it another request.
  return {
    key,
    fingerprint: `${address}.${digest([inputs.own, inputs.violations.map(({ path }) => path)])}`,
  };
}

/** The reply to a request that has been carried out under this key already. */
export async function findRepeat(
  work: Work,
  exchange: Admitted,
  resource: Resource,
  { key, fingerprint }: Repeatable,
): Promise<WireReply | undefined> {
  const stored = await recallReply(work, resource, key, fingerprint);
  if (stored === undefined) return undefined;
  const { failed, grants = [], ...reply } = JSON.parse(stored) as StoredReply;
  await checkGrants(work, grants);
  const { headers: marks, status = reply.status } = work.model.limits.idempotency;
  const variables = { request: exchange.variable };
  return {
    ...reply,
    status: failed === true || reply.body === undefined ? reply.status : status,
    headers: renderHeaders(marks, variables, work.records, writingOf(work.model), { ...reply.headers }),
  };
}

/** Stores a reply in the commit that it reports. `id` is that of the record which it shows. */
export function keepForRepeat(
  work: Work,
  { key, fingerprint }: Repeatable,
  id: Id,
  reply: WireReply,
): Promise<void> {
  const kept: StoredReply = merge(reply, {
    failed: work.failure && (true as const),
    grants: work.guard.grants,
  });
  return rememberReply(work, key, { fingerprint, record: String(id), reply: JSON.stringify(kept) });
}
