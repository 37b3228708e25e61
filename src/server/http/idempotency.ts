import { hash } from "node:crypto";
import type { Repeatable } from "../../runtime/engine/call.js";
import { ANONYMOUS } from "../../core/model/auth.js";
import { Refusal } from "../../core/model/errors.js";
import { toCanonicalJson, type Json } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { isUnstorable } from "../../core/values/text.js";
import { headerOf, type Admitted, type WireRequest } from "./message.js";
import { QueryParameters } from "./query.js";
import { findText, type Inputs, type Sent } from "./sent.js";
import { oncePerRoute } from "../../core/wire/per-route.js";

// With a version, which the nil UUID of a careless client lacks.
const UUID = /[\da-f]{8}-[\da-f]{4}-[1-9a-f][\da-f]{3}-[\da-f]{4}-[\da-f]{12}/i;

function looksRandom(key: string): boolean {
  const runs = key.match(/[\da-z]{20,}/gi) ?? [];
  return UUID.test(key) || runs.some((run) => /\d/.test(run) && /\D/.test(run));
}

/** It may be quoted. */
function readFromHeader(request: WireRequest, header: string | undefined): string | undefined {
  return header && headerOf(request, header)?.replace(/^"(.*)"$/, "$1");
}

/** What can be told of a repeat before the body has come. */
export function foreseeRepeat(
  model: Model,
  { request, route, query, actor, receipt }: Admitted,
): { readonly key?: string; readonly mayRepeat?: boolean } {
  const { header, field, query: parameter, operations } = model.limits.idempotency;
  if (receipt !== undefined) return { mayRepeat: true };
  if (!operations.has(route.operation.id)) return {};
  const inHeader = readFromHeader(request, header);
  if (inHeader === undefined && field !== undefined && route.file === undefined) return { mayRepeat: true };
  const key = inHeader ?? new QueryParameters(query).take(parameter);
  if (key === undefined || isUnstorable(key)) return {};
  // A stranger's reply is kept under the request's fingerprint, which covers the files.
  return actor.caller.id === ANONYMOUS ? { mayRepeat: true } : { key };
}

export function readIdempotencyKey(
  model: Model,
  { request, route, part }: Admitted,
  sent: Sent,
): string | undefined {
  const { header, field, query, operations, required, maxLength } = model.limits.idempotency;
  if (!operations.has(route.operation.id)) return part?.key;
  const sources = [
    [header, readFromHeader(request, header)],
    [field, field && findText(route.request, sent.body, field)],
    [query, sent.query.take(query)],
  ];
  const [parameter = header ?? field ?? query, key] = sources.find(([, value]) => value !== undefined) ?? [];
  if (key === undefined && part?.keyed === true) return part.key;
  if (key === undefined && required.has(route.operation.id))
    throw new Refusal("idempotency_required", `This request needs an idempotency key in ${parameter}.`, {
      parameter,
    });
  if (key === undefined || (key !== "" && key.length <= maxLength && !isUnstorable(key))) return key;
  throw new Refusal("malformed_request", `${parameter} must have 1 to ${maxLength} characters.`, {
    parameter,
  });
}

export function digest(value: Json): string {
  return hash("sha256", toCanonicalJson(value), "base64url");
}

const remember = oncePerRoute<string>();

/** A key, with what makes this request this one and no other. */
export function toRepeatable(
  key: string,
  { route, version, parameters, actor, request, body = {} }: Admitted,
  inputs: Inputs,
): Repeatable {
  const entry = route.when === undefined ? [] : [route.when.source];
  const digestAddress = (): string =>
    digest([
      route.operation.id,
      route.method,
      route.path,
      [...parameters.values()],
      version.name,
      ...entry,
    ]).slice(0, 22);
  const address = parameters.size === 0 ? remember(route, version, digestAddress) : digestAddress();
  // What `where` and `input` take from the body need not be among the inputs.
  const picked = route.readsBody === true ? [body] : [];
  // What was refused on the way is not among the inputs, but makes it another request.
  const fingerprint = `${address}.${digest([inputs.own, inputs.violations.map(({ path }) => path), ...picked])}`;
  if (actor.caller.id !== ANONYMOUS) return { key, fingerprint };
  // Strangers may pick the same key, unless it is random, and then it must still work after a change of network.
  return { key, fingerprint, visitor: digest([fingerprint, looksRandom(key) ? "" : request.address]) };
}
