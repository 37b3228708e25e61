// From a step, with its expressions filled in, to a request in the spec's wire format.
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { renderTemplate } from "../../core/expression/template.js";
import { hasBody, type Route } from "../../core/model/endpoints.js";
import { messageOf } from "../../core/model/errors.js";
import { getOwn, isList, isObject, type Json, type JsonObject } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import {
  bodyPath,
  MEDIA_TYPES,
  memberName,
  queryName,
  toBodyPath,
  type RequestFormat,
} from "../../core/model/requests.js";
import type { Fields, ValueType } from "../../core/model/value.js";
import { VERSION_PARAMETER } from "../../core/model/versions.js";
import { mapValue, partOf } from "../../core/model/walk.js";
import { writingOf } from "../../core/render/record.js";
import { randomText } from "../../core/values/random.js";
import { entryOf } from "../../core/values/types/table.js";
import { toInput } from "../../core/values/write.js";
import { inputLensOf } from "../../core/versions/lens.js";
import { transferOf } from "../../core/wire/files.js";
import { encodeBody, encodeQuery, fillPath, withValue } from "../../tools/client/runtime/encoding.js";
import { describeFile } from "../../tools/client/runtime/files.js";
import { toText } from "../../tools/client/runtime/settings.js";
import { Mismatch } from "./expressions.js";
import type { Step } from "./format.js";
import { aimOf, listUnfilled, versionOf, type Aim } from "./routes.js";
import type { Presence, Sent } from "./stage.js";

/** A request that is being put together. */
interface Draft {
  readonly path: Record<string, Json | undefined>;
  readonly query: Record<string, unknown>;
  readonly headers: Record<string, Json | undefined>;
  body?: unknown;
}

/** Input as the engine takes it, from what YAML made of it. */
export function toSpecInput({ endpoints }: Model, fields: Fields, input: JsonObject): JsonObject {
  const leaf = (type: ValueType, value: Json): Json => entryOf(type).fromYaml?.(value, undefined) ?? value;
  const meant = mapValue({ kind: "object", fields }, input, [], { leaf }) as JsonObject;
  return toInput(fields, meant, endpoints.time.input);
}

/** With files, and with the route's names for the members of objects. */
function toSentValue(format: RequestFormat, type: ValueType | undefined, value: Json | undefined): unknown {
  if (type === undefined || type.kind === "json") return value;
  if (isList(value)) return value.map((item) => toSentValue(format, partOf(type, 0), item));
  if (!isObject(value)) return value;
  if (type.kind === "file")
    return new File([toText(value.text)], toText(value.name ?? "file"), { type: toText(value.type) });
  const entries = Object.entries(value).map(([key, part]) => {
    const member = type.kind === "object" ? type.fields.get(key) : undefined;
    return [member ? memberName(format, member) : key, toSentValue(format, partOf(type, key), part)];
  });
  return Object.fromEntries(entries);
}

function placeInput(model: Model, route: Route, step: Step, draft: Draft): void {
  const { request: format, operation, method } = route;
  const version = versionOf(model, step);
  const { fields } = inputLensOf(model, version, operation);
  const transfer = transferOf(model, route, version);
  if (format.wrap.length > 0 && operation.writes && hasBody(method) && transfer === undefined)
    draft.body ??= withValue({}, format.wrap, {});
  for (const [name, given] of Object.entries(toSpecInput(model, fields, step.input ?? {}))) {
    const field = fields.get(name);
    const isFile = name === transfer?.name;
    const value = toSentValue(format, isFile ? transfer.type : field?.type, given);
    if (isFile) draft.body = value;
    else if (transfer !== undefined || !hasBody(method))
      draft.query[field ? queryName(format, field) : name] = value;
    else draft.body = withValue(draft.body, field ? bodyPath(format, field) : [...format.wrap, name], value);
  }
}

function placeParameters(model: Model, aim: Aim, step: Step, who: Presence, draft: Draft): void {
  const last = listUnfilled(aim, step).at(-1);
  const { name: version } = versionOf(model, step);
  const variables = { caller: { id: who.id, tenant: who.tenant, roles: [], claims: {} }, version };
  for (const { name, in: place, equals } of aim.parameters) {
    const implied = (): Json | undefined =>
      name === VERSION_PARAMETER
        ? version
        : equals && renderTemplate(equals.value, variables, NO_RECORDS, writingOf(model));
    const value = name === last ? step.id : (getOwn(step.params ?? {}, name) ?? implied());
    if (place === "path") draft.path[name] = value;
    else if (place === "query" || aim.route === undefined || !hasBody(aim.method)) draft.query[name] = value;
    else draft.body = withValue(draft.body, toBodyPath(aim.route.request, name), value);
  }
}

function placeKey(
  { limits: { idempotency } }: Model,
  route: Route | undefined,
  step: Step,
  draft: Draft,
): void {
  const isNeeded = step.run !== undefined && idempotency.required.has(step.run);
  const key = step.idempotencyKey ?? (isNeeded ? randomText(Math.min(24, idempotency.maxLength)) : undefined);
  const { header, query, field = "" } = idempotency;
  if (key === undefined) return;
  if (header !== undefined) draft.headers[header] = key;
  else if (query !== undefined) draft.query[query] = key;
  else draft.body = withValue(draft.body, toBodyPath(route?.request ?? { wrap: [] }, field), key);
}

/** The bytes, and the headers that say what they are. Text is sent as it is. */
async function encode({ route }: Aim, body: unknown): Promise<[Buffer?, Record<string, string>?]> {
  if (body === undefined) return [];
  if (body instanceof Blob) return [Buffer.from(await body.arrayBuffer()), describeFile(body)];
  const { formats = ["json"] } = route?.request ?? {};
  const format = formats.includes("json") ? "json" : (formats[0] ?? "json");
  const encoded = typeof body === "string" ? body : encodeBody({ format, address: "" }, body);
  if (typeof encoded === "string") return [Buffer.from(encoded), { "content-type": MEDIA_TYPES[format] }];
  const parts = new Response(encoded);
  return [Buffer.from(await parts.arrayBuffer()), Object.fromEntries(parts.headers)];
}

export async function buildRequest(model: Model, step: Step, who: Presence): Promise<Sent> {
  const aim = aimOf(model, step);
  const { method, route } = aim;
  const { declared, header } = model.versions;
  const draft: Draft = { path: {}, query: {}, headers: { ...who.headers }, body: step.body };
  // A `request` is as a client would write it, so it names no version by itself.
  if (declared && header !== undefined && (step.run ?? step.version) !== undefined)
    draft.headers[header] = versionOf(model, step).name;
  if (route !== undefined && (step.run ?? step.input) !== undefined) placeInput(model, route, step, draft);
  placeParameters(model, aim, step, who, draft);
  placeKey(model, route, step, draft);
  const [body, described] = await encode(aim, draft.body);
  const query = [aim.query, encodeQuery({}, { ...draft.query, ...step.query }), who.query].filter(Boolean);
  try {
    const headers = new Headers(described);
    for (const [name, value = null] of [
      ...Object.entries(draft.headers),
      ...Object.entries(step.headers ?? {}),
    ])
      if (value === null) headers.delete(name);
      else headers.set(name, toText(value));
    const path = fillPath({ path: aim.path, address: `${method} ${aim.path}` }, draft.path);
    const url = `${path}${query.length > 0 ? "?" : ""}${query.join("&")}`.replace(
      /[^!-~]+|#/gu,
      encodeURIComponent,
    );
    return { method, url, headers: Object.fromEntries(headers), body };
  } catch (error) {
    throw new Mismatch([], `This cannot be sent: ${messageOf(error)}`);
  }
}
