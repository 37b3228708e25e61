// One bound route, in the document's own shapes.
import { isList, isSame, toPointer, type Json, type JsonObject } from "../../core/model/json.js";

import { textOf } from "./document.js";
import { findMember } from "./ids.js";
import { draftList, type Listing } from "./lists.js";
import { bodiesOf } from "./members.js";
import { flat, freeName, member } from "./names.js";
import { toSentType, Unbindable, type Operation } from "./operations.js";
import { literal } from "./placeholders.js";
import { draftReply, shownBy } from "./replies.js";
import type { Resource } from "./resource.js";
import { queryOf, sendsFields, type Use } from "./uses.js";
import { ACTION } from "./verbs.js";

export interface Route {
  readonly resource: Resource;
  readonly use: Use;
  readonly keys: JsonObject;
  /** From each member or query parameter that it stores to its field. */
  readonly inputs: ReadonlyMap<string, string>;
  readonly listing?: Listing;
  /** The body of its reply, also where `keys` leave that to the default. */
  readonly template: Json;
  /** Where it falls short of the document. */
  readonly notes: readonly string[];
}

/** A parameter's name as a spec can have it. `version` means the API version there. */
export function parameterName(name: string): string {
  return name === "version" ? "version_" : name.replace(/^x-|[^\w-]/g, "_");
}

export function routePath({ path }: Operation): string {
  return path
    .replace(/[?#].*/s, "")
    .replace(/\{([^{}]*)\}/g, (_, name: string) => `{${parameterName(name)}}`);
}

export const unlessEmpty = (object: JsonObject): JsonObject | undefined =>
  Object.values(object).some((value) => value !== undefined) ? object : undefined;

/** The entry of `params` for a key that is not in the path. */
function draftLookup(resource: Resource, { lookup, body }: Use): [string, Json] {
  const { key, noun, outputs, isKeyedByPath } = resource;
  const name = lookup?.name ?? (body?.record.properties.has(key) === true ? key : undefined);
  const named = name === undefined ? undefined : (findMember([...outputs.keys()], noun, name) ?? key);
  if (name === undefined || named !== key || isKeyedByPath)
    throw new Unbindable("It works on a whole collection at once.");
  const at = lookup?.in === "query" ? [] : (body?.at ?? []);
  return [at.length > 0 ? toPointer([...at, name]) : name, { field: key, in: lookup?.in ?? "body" }];
}

function draftSelection(resource: Resource, use: Use): { params?: JsonObject; where?: JsonObject } {
  const { place, verb, single } = use;
  const params = place.scopes.map(({ name, collection }): [string, Json] => [
    parameterName(name),
    resource.scopes.get(collection) ?? "",
  ]);
  if (place.key !== undefined) params.push([parameterName(place.key), resource.key]);
  else if (!single && verb !== "create" && verb !== "list") params.push(draftLookup(resource, use));
  const parts = params.map(([name]) => member("request.params", name));
  const isWhole = verb !== "list" && resource.isKeyedByPath;
  if (isWhole && verb === "create" && !single)
    throw new Unbindable("It creates a record, and its path lacks a part of the key.");
  return {
    params: unlessEmpty(Object.fromEntries(params)),
    where: isWhole ? { [resource.idField]: `=${parts.join(" + '/' + ")}` } : undefined,
  };
}

/** What `names` must say for a member inside the wrapper `at`. In a form, brackets lead into objects. */
export function placeInBody(name: string, at: readonly string[], formats: readonly string[]): string {
  const isForm = formats.length > 0 && formats[0] !== "json";
  return /^\/|[[\]]/.test(name)
    ? toPointer([...at, ...(isForm ? (name.match(/[^[\]]+/g) ?? []) : [name])])
    : name;
}

function draftRequest(resource: Resource, use: Use, inputs: ReadonlyMap<string, string>): JsonObject {
  const { body, formats, verb, operation } = use;
  const inBody = new Set(bodiesOf(use).flatMap((shape) => [...shape.properties.keys()]));
  const at = body?.at ?? [];
  const asked = [...inputs].flatMap(([name, field]) => (inBody.has(name) ? [] : [field]));
  if (formats[0] === "file") return { query: asked.length > 0 ? asked : undefined };
  const placeOf = (name: string): string =>
    name === body?.bare ? "" : placeInBody(name, at, inBody.has(name) ? formats : []);
  const names = [...inputs].flatMap(([name, field]) =>
    placeOf(name) === field ? [] : [[field, placeOf(name)] as const],
  );
  const passedOver = [...inBody].filter((name) => !inputs.has(name));
  // A replacement cannot have `only`, so a field that is not to be read from the body is moved out of the way.
  const stored = new Set(inputs.values());
  const moved = (verb === "put" ? [...inBody] : []).filter(
    (name) =>
      !stored.has(name) &&
      resource.fields.has(name) &&
      resource.fields.get(name)?.keys.computed === undefined,
  );
  const isStrict = bodiesOf(use).every((shape) => shape.closed) && body?.at.length === 0;
  const lists = operation.parameters.filter((one) => one.in === "formData" && one.shape.kind === "array");
  return {
    formats: formats.length === 0 || isSame(formats, ["json"]) ? undefined : formats,
    wrap: at.length === 0 ? undefined : toPointer(at),
    only: verb === "put" ? undefined : [...stored],
    names: unlessEmpty(
      Object.fromEntries([...names, ...moved.map((name) => [name, `${name}_unread`] as const)]),
    ),
    query: asked.length > 0 ? asked : undefined,
    separator: lists.every(({ separator }) => separator === lists[0]?.separator)
      ? lists[0]?.separator
      : undefined,
    unknownFields: isStrict ? "refuse" : undefined,
    ignore: isStrict && passedOver.length > 0 ? passedOver : undefined,
  };
}

/** The field whose bytes a route takes or gives. */
function findFile(
  { fields }: Resource,
  { downloads, formats, body, part = "" }: Use,
  inputs: ReadonlyMap<string, string>,
): string | undefined {
  if (formats[0] === "file") return inputs.get(body?.bare ?? "");
  if (downloads !== true) return undefined;
  const files = [...fields].flatMap(([name, { keys }]) => (keys.type === "file" ? [name] : []));
  const isGeneral = /^(contents?|download|file|raw|data|binary)$/.test(part) && files.length === 1;
  const file = files.find((name) => isGeneral || flat(name).replace(/sent$/, "") === flat(part));
  if (file === undefined)
    throw new Unbindable("Its reply is not JSON, nor a file that another route uploads.");
  return file;
}

/** Adds an action to the resource, and gives its name. */
function addAction(
  resource: Resource,
  { effect: [shown, value] = ["", null], part = "", operation }: Use,
): string {
  const field = resource.outputs.get(shown) ?? "";
  const draft = resource.fields.get(field);
  if (draft === undefined || draft.keys.computed !== undefined || field === resource.key)
    throw new Unbindable(ACTION);
  const isTaken = (name: string): boolean =>
    resource.actions.has(name) || /^(create|get|list|update|delete|restore|purge|erase|history)$/.test(name);
  const name = freeName(operation.method === "DELETE" ? `un${part}` : part, isTaken);
  // Requests may have fewer states than replies.
  if (isList(draft.keys.enum) && !draft.keys.enum.includes(value))
    draft.keys.enum = [...draft.keys.enum, value];
  resource.actions.set(name, { set: { [field]: draft.keys.type === "timestamp" ? value : literal(value) } });
  return name;
}

export function draftRoute(resource: Resource, use: Use): Route {
  const { operation, verb, status, content, reply, part, downloads } = use;
  const listing = verb === "list" ? draftList(resource, use) : undefined;
  const selection = draftSelection(resource, use);
  const given = new Set(
    Object.values(selection.params ?? {}).map((way) => textOf(way)?.split(".")[0] ?? resource.key),
  );
  const inputs = new Map(
    [...resource.inputsOf(use)].filter(([name, field]) => !given.has(field) && name !== use.lookup?.name),
  );
  // A PUT of nothing still makes a record, if a route then shows it.
  const isShown =
    verb === "put" &&
    resource.uses.some((one) => one.verb === "get" || one.verb === "list") &&
    use.body === undefined;
  if ((verb === "update" || verb === "put") && inputs.size === 0 && !isShown)
    throw new Unbindable("It sends no field to store, and the document does not say what it changes.");
  if (
    verb === "update" &&
    resource.id.kind === "single" &&
    ![...inputs.keys()].some((name) => resource.outputs.get(name) === inputs.get(name))
  )
    throw new Unbindable("Nothing that it sends is in the record that its path shows.");
  if ((verb === "get" || verb === "list") && reply !== undefined && shownBy(resource, reply)?.length === 0)
    throw new Unbindable("Its reply is not the record that its path holds.");
  const file = findFile(resource, use, inputs);
  const placeholders: string[] = [];
  const template = downloads === true ? "=record" : draftReply(resource, use, placeholders, listing?.known);
  const idle = queryOf(operation).filter(
    (one) =>
      !inputs.has(one.name) && one.name !== use.lookup?.name && listing?.applied.has(one.name) !== true,
  );
  const mediaType = content === undefined || downloads === true ? undefined : toSentType(content.mediaType);
  const usualStatus = verb === "create" ? 201 : verb === "delete" ? 204 : 200;
  return {
    resource,
    use,
    inputs,
    listing,
    template,
    keys: {
      operation: `${resource.name}.${verb === "put" ? "update" : verb === "action" ? addAction(resource, use) : verb}`,
      description: operation.summary?.trim() || undefined,
      ...selection,
      file,
      replace: verb === "put" || undefined,
      request: sendsFields(use)
        ? unlessEmpty(draftRequest(resource, use, inputs))
        : use.formats.some((one) => one !== "json")
          ? { formats: use.formats }
          : undefined,
      list: listing && unlessEmpty(listing.list),
      status: (status === usualStatus && verb !== "put") || downloads === true ? undefined : status,
      mediaType: mediaType === "application/json" ? undefined : mediaType,
      body:
        template === (verb === "list" ? "=items" : verb === "delete" ? null : "=record")
          ? undefined
          : template,
    },
    notes: [
      ...(part !== undefined && verb !== "get"
        ? ["A suggestion: what this changes is guessed from names."]
        : []),
      ...(idle.length > 0
        ? [`Accepted, and without effect: ${idle.map(({ name }) => name).join(", ")}.`]
        : []),
      ...(placeholders.length > 0 ? [`In the reply, a placeholder: ${placeholders.join(", ")}.`] : []),
      ...(reply !== undefined && reply.variants.length > 1
        ? [`Answers with one of the ${reply.variants.length} alternatives that the document gives.`]
        : []),
    ],
  };
}
