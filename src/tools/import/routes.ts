// One bound route, in the document's own shapes.
import { isSame, toPointer, type Json, type JsonObject } from "../../core/model/json.js";
import { makes, sendsFields, type Use } from "./classify.js";
import { fill, type Filling } from "./envelopes.js";
import { agree } from "./fields.js";
import { resembles } from "./groups.js";
import { draftList } from "./lists.js";
import { flat, member } from "./names.js";
import { Unbindable, type Operation } from "./operations.js";
import { literal, placeholderFor } from "./placeholders.js";
import { queryInputs, type Resource } from "./resource.js";
import { isRecord, type Shape } from "./shape.js";

export interface Route {
  readonly keys: JsonObject;
  /** Where it falls short of the document. */
  readonly notes: readonly string[];
}

/** A parameter's name as a spec can have it. `version` means the API version there. */
export function parameterName(name: string): string {
  return name === "version" ? "version_" : name.replace(/^x-|[^\w-]/g, "_");
}

export function routePath({ path }: Operation): string {
  return path.replace(/\{([^{}]*)\}/g, (_, name: string) => `{${parameterName(name)}}`);
}

const unlessEmpty = (object: JsonObject): JsonObject | undefined =>
  Object.values(object).some((value) => value !== undefined) ? object : undefined;

/** Whether a schema, at any depth, forbids a member that the other has. */
function excludes(one: Shape, other: Shape, depth = 0): boolean {
  if (one.isSameAs(other) || depth > 6) return false;
  if (one.kind === "array") return excludes(one.items, other.items, depth + 1);
  return [...other.properties].some(([name, inner]) => {
    const twin = one.properties.get(name);
    return twin === undefined ? one.closed : excludes(twin, inner, depth + 1);
  });
}

/** Throws if a reply cannot show the records that the group's other replies describe. */
export function checkReply({ reply, verb }: Use, record: Shape | undefined): void {
  if (reply === undefined || record === undefined || !resembles(reply.record, record)) {
    if (verb === "get" || verb === "list")
      throw new Unbindable("Its reply is not the record that its path holds.");
    return;
  }
  for (const [name, shape] of reply.record.properties) {
    const twin = record.properties.get(name);
    if (twin === undefined) continue;
    if ((!agree(shape, twin) && !agree(twin, shape)) || excludes(shape, twin) || excludes(twin, shape))
      throw new Unbindable(`Its reply gives "${name}" another type than other replies do.`);
  }
}

function draftSelection(resource: Resource, { place, verb, body }: Use): JsonObject {
  const params = place.scopes.map(({ name, collection }): [string, Json] => [
    parameterName(name),
    resource.scopes.get(collection) ?? "",
  ]);
  if (place.key !== undefined) params.push([parameterName(place.key), resource.key]);
  else if (verb === "update" && !resource.isKeyedByPath) {
    if (body?.record.properties.has(resource.key) !== true)
      throw new Unbindable("It works on a whole collection at once.");
    params.push([
      body.at.length > 0 ? toPointer([...body.at, resource.key]) : resource.key,
      { field: resource.key, in: "body" },
    ]);
  }
  const parts = params.map(([name]) => member("request.params", name));
  const isWhole = verb !== "list" && resource.isKeyedByPath;
  return {
    params: unlessEmpty(Object.fromEntries(params)),
    where: isWhole ? { [resource.idField]: `=${parts.join(" + '/' + ")}` } : undefined,
  };
}

function draftRequest(
  resource: Resource,
  use: Use,
  given: ReadonlySet<Json | undefined>,
  applied: Set<string>,
): JsonObject {
  const { body, formats, verb } = use;
  const isOpen = (name: string): boolean =>
    resource.inputs.has(name) && !given.has(resource.inputs.get(name));
  const sent = [...(body?.record.properties ?? [])]
    .filter(([name, shape]) => isOpen(name) && !shape.is("readOnly"))
    .map(([name]) => name);
  const asked = queryInputs(use)
    .map(({ name }) => name)
    .filter((name) => isOpen(name) && !sent.includes(name));
  for (const name of asked) applied.add(name);
  if ((verb === "update" || verb === "put") && sent.length + asked.length === 0)
    throw new Unbindable("It sends no field to store, and the document does not say what it changes.");
  const fieldOf = (name: string): string => resource.inputs.get(name) ?? name;
  const renamed = [...sent, ...asked].filter((name) => fieldOf(name) !== name);
  const at = body?.at ?? [];
  const passedOver = [...(body?.record.properties.keys() ?? [])].filter((name) => !sent.includes(name));
  const isStrict = body?.record.closed === true && at.length === 0;
  return {
    formats: formats.length === 0 || isSame(formats, ["json"]) ? undefined : formats,
    wrap: at.length === 0 ? undefined : toPointer(at),
    only: verb === "put" ? undefined : [...sent, ...asked].map(fieldOf),
    names: unlessEmpty(
      Object.fromEntries(
        renamed.map((name) => [fieldOf(name), /^\/|[[\]]/.test(name) ? toPointer([...at, name]) : name]),
      ),
    ),
    query: asked.length > 0 ? asked.map(fieldOf) : undefined,
    unknownFields: isStrict ? "refuse" : undefined,
    ignore: isStrict && passedOver.length > 0 ? passedOver : undefined,
  };
}

/** The template of the record in a reply: all of it, or the members that this reply has. */
function draftRecord(resource: Resource, { verb }: Use, shape: Shape, placeholders: string[]): Json {
  const isRecordItself = resource.record !== undefined && resembles(shape, resource.record);
  const lacksSome = [...resource.outputs.keys()].some((name) => !shape.properties.has(name));
  if (verb === "list") {
    if (lacksSome && shape.closed)
      throw new Unbindable("Its items may hold only some of the record's fields.");
    return "=items";
  }
  if (isRecordItself && !(lacksSome && (shape.closed || shape.properties.size <= 8))) return "=record";
  let tells = false;
  const known: Filling["known"] = (name, one) => {
    const isId = ["id", flat(`${resource.noun}id`)].includes(flat(name)) && one.kind === resource.idType;
    const found =
      isRecordItself && resource.outputs.has(name)
        ? member("record", name, true)
        : isId
          ? member("self", resource.idField)
          : undefined;
    tells ||= found !== undefined;
    return found === undefined
      ? (verb === "delete" && name === "deleted" && one.kind === "boolean") || undefined
      : `=${found}`;
  };
  const template = fill(shape, { known, placeholders });
  const isReceipt = [...shape.properties.keys()].every((name) =>
    /^(ok|success|status|code|message|type|requestid)$/.test(flat(name)),
  );
  if (!tells && verb !== "delete" && !isReceipt)
    throw new Unbindable("Its reply is not the record that it writes.");
  return template;
}

export function draftRoute(resource: Resource, use: Use): Route {
  const { operation, verb, status, content, reply, body } = use;
  const query = operation.parameters.filter((parameter) => parameter.in === "query");
  const listing = verb === "list" ? draftList(resource, query) : undefined;
  const applied = new Set([...(listing?.applied ?? [])].map(({ name }) => name));
  const selection = draftSelection(resource, use);
  const given = new Set(
    Object.values(selection.params ?? {}).map((way) =>
      typeof way === "string" ? way.split(".")[0] : resource.key,
    ),
  );
  const request = sendsFields(use) ? draftRequest(resource, use, given, applied) : undefined;
  const placeholders: string[] = [];
  let template: Json = null;
  if (content !== undefined && reply !== undefined) {
    const known: Filling["known"] = (name, shape, required) =>
      /^(ok|success)$/.test(name) && shape.kind === "boolean" ? true : listing?.known(name, shape, required);
    template = fill(
      content.shape,
      { known, placeholders },
      reply.at,
      draftRecord(resource, use, reply.record, placeholders),
    );
  } else if (content !== undefined && !isRecord(content.shape)) {
    const isConstant = verb === "delete" || content.shape.closed || content.shape.values !== undefined;
    template = isConstant ? literal(placeholderFor(content.shape, "body")) : "=record";
    if (isConstant && !content.shape.closed) placeholders.push("the body");
  }
  const idle = query.map(({ name }) => name).filter((name) => !applied.has(name));
  const variants = Math.max(reply?.variants.length ?? 0, body?.variants.length ?? 0);
  const mediaType = content?.mediaType.split(";")[0] ?? "";
  const usualStatus = verb === "create" ? 201 : verb === "delete" ? 204 : 200;
  return {
    keys: {
      operation: `${resource.name}.${verb === "put" ? "update" : verb}`,
      description: operation.summary?.trim() || undefined,
      ...selection,
      replace: verb === "put" || undefined,
      request,
      list: listing && unlessEmpty(listing.list),
      status: status === usualStatus && verb !== "put" ? undefined : status,
      mediaType: /^[\w.-]+\/[\w.-]+\+json$/.test(mediaType) ? mediaType : undefined,
      body:
        template === (verb === "list" ? "=items" : verb === "delete" ? null : "=record")
          ? undefined
          : template,
    },
    notes: [
      ...(idle.length > 0 ? [`Accepted, and without effect: ${idle.join(", ")}.`] : []),
      ...(placeholders.length > 0 ? [`In the reply, a placeholder: ${placeholders.join(", ")}.`] : []),
      ...(makes(use) &&
      resource.id.kind !== "client" &&
      body?.record.properties.get(resource.idField)?.is("readOnly") === false
        ? [`The service chooses "${resource.idField}", whatever the request says.`]
        : []),
      ...(variants > 1 ? [`Serves one of the ${variants} alternatives that the document gives.`] : []),
    ],
  };
}
