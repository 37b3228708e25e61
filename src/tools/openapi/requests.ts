// The parameters and the body of a route.
import { TENANT_RESOURCE } from "../../core/model/accounts.js";
import { isSignedOnly, isSigning, schemesOf } from "../../core/model/auth.js";
import { hasBody, type PlainRoute, type Route } from "../../core/model/endpoints.js";
import type { JsonObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { tenantHeaderOf } from "../../core/model/reach.js";
import { isPointer, MEDIA_TYPES, toBodyPath } from "../../core/model/requests.js";
import { membersOf, type Resource } from "../../core/model/resource.js";
import { prose, type Schema } from "../../core/model/schema.js";
import { isSecret, type Kind } from "../../core/model/value.js";
import { VERSION_PARAMETER } from "../../core/model/versions.js";
import { itemOf } from "../../core/model/walk.js";
import { toBrackets } from "../../core/wire/brackets.js";
import { isFileIndex, transferOf } from "../../core/wire/files.js";
import { listSpots } from "../../core/wire/spots.js";
import { readsMember } from "../../core/expression/reads.js";
import { lensOf } from "../../core/versions/lens.js";
import { eventTypesOf } from "../../core/versions/view.js";
import { describeQueryInputs, describeReadBody, describeWriteBody } from "./bodies.js";
import { toName } from "./components.js";
import type { Context } from "./context.js";
import { describeUpload } from "./files.js";
import { describeListing, describePicks, inQuery, type Parameter } from "./lists.js";
import { ANY, constant, distinct, TEXT, union } from "./schema.js";
import { shownType } from "./types.js";

const POSITION: Schema = { type: "integer", minimum: 0, description: "Which of the files, from 0." };

/** The parameters of the path, and the keys in the query. */
function describeKeys({ model, version }: Context, route: Route | PlainRoute): Parameter[] {
  const writing = { time: model.endpoints.time.input, unset: "omit" } as const;
  return route.parameters.flatMap(({ name, in: where, type, description, field }): Parameter[] => {
    if (where === "body" && hasBody(route.method)) return [];
    const versioned = name === VERSION_PARAMETER && where === "path" && model.versions.declared;
    const owner = field && route.operation && findOwner(model, route.operation.resource, field);
    const key = field?.at(-1);
    const index = isFileIndex(route, name) ? POSITION : undefined;
    const named = {
      "x-ninefold-ref": owner?.id.field === key ? owner?.name : undefined,
      "x-ninefold-field": key,
    };
    return [
      {
        name: isPointer(name) ? toBrackets(toBodyPath({ wrap: [] }, name)) : name,
        in: where === "path" ? "path" : "query",
        description: prose(description, route.path.includes(`{${name}+}`) && "It may hold slashes."),
        required: true,
        schema: versioned ? constant(version.name) : (index ?? { ...named, ...shownType(type, writing) }),
      },
    ];
  });
}

/** The resource that has the last field of a path through refs. */
function findOwner(model: Model, resource: string, path: readonly string[]): Resource {
  return path.slice(0, -1).reduce(
    (owner, name) => {
      const { type } = mustGet(owner.fields, name);
      return type.kind === "ref" ? mustGet(model.resources, type.to) : owner;
    },
    mustGet(model.resources, resource),
  );
}

function describeExpand({ model, version }: Context, { expand, operation, list }: Route): Parameter[] {
  if (expand === undefined) return [];
  const lens = lensOf(model, version, operation.resource);
  const prefix = operation.output === "page" ? list.expandPrefix : "";
  const listOf = (kind: Kind): string[] =>
    [...membersOf(mustGet(model.resources, operation.resource)).values()].flatMap((field) => {
      const name = field.wireName ?? lens.nameOf(field.name);
      const isShown = name !== undefined && !isSecret(field) && field.hidden !== true;
      return itemOf(field.type).kind === kind && isShown ? [prefix + name] : [];
    });
  const [refs, files] = [listOf("ref"), listOf("file")];
  const tell = (names: readonly string[]): string => names.map((name) => `\`${name}\``).join(", ");
  const description = prose(
    refs.length > 0 && `Refs to show as records: ${tell(refs)}. Dots lead further.`,
    files.length > 0 && `Files to show with a short-lived \`url\`: ${tell(files)}.`,
  );
  const items = { type: "string", examples: [...refs, ...files] };
  return description === undefined ? [] : inQuery(expand, { type: "array", items }, description);
}

function describeIdempotency({ model }: Context, route: Route): Parameter[] {
  const { operation } = route;
  const { header, query, operations, required, maxLength } = model.limits.idempotency;
  if (!operation.writes || !operations.has(operation.id) || isSignedOnly(model.auth, route)) return [];
  const key = {
    description: "A request that repeats this key does not run again.",
    schema: { type: "string", minLength: 1, maxLength },
  };
  const places: Parameter[] = [
    ...(header === undefined ? [] : [{ name: header, in: "header", ...key } as const]),
    ...inQuery(query, key.schema, key.description),
  ];
  return places.map((place, at) =>
    at === 0 && required.has(operation.id) ? { ...place, required: true } : place,
  );
}

function inHeader(name: string, description: string): Parameter {
  return { name, in: "header", description, schema: TEXT };
}

function describeVersion(
  { model: { auth, versions }, version }: Context,
  route: Route | PlainRoute,
): Parameter[] {
  const skipped =
    route.path.includes(`{${VERSION_PARAMETER}}`) ||
    (route.operation === undefined && route.public) ||
    isSignedOnly(auth, route);
  if (!versions.declared || versions.header === undefined || skipped) return [];
  const required = versions.required || version !== versions.default || undefined;
  return [{ ...inHeader(versions.header, "The API version."), required, schema: constant(version.name) }];
}

function describeTenant({ model: { auth } }: Context, route: Route | PlainRoute): Parameter[] {
  const header = tenantHeaderOf(auth, route);
  if (header === undefined) return [];
  const description = "The id of the tenant to act in. A caller who has only one may leave it out.";
  return [{ ...inHeader(header, description), schema: { ...TEXT, "x-ninefold-ref": TENANT_RESOURCE } }];
}

function describeStream({ model, version }: Context, { operation }: Route): Parameter[] {
  const types = { type: "array", items: { type: "string", enum: [...eventTypesOf(model, version).keys()] } };
  const resume = `The stream starts after this event. ${operation.target === "one" ? "Without one, it" : "`0`"} starts at the oldest.`;
  return [
    ...inQuery("type", types, "The event types to send. Default: all."),
    ...inQuery("last_event_id", TEXT, resume),
    inHeader("Last-Event-ID", resume),
  ];
}

const OF_DOWNLOADS = [
  inHeader("Range", "One range of bytes, such as `bytes=0-999`. With any other, the whole file comes."),
  inHeader("If-Range", "The range counts only while the file has this ETag."),
  inHeader("If-None-Match", "With this ETag, the answer is 304."),
];

const FILE_NAME = inHeader("Content-Disposition", 'Names the file, as in `attachment; filename="a.png"`.');

function describeOwn(context: Context, route: Route, id: string): [Parameter[], JsonObject?] {
  const { operation, reply } = route;
  if (operation.output === "stream") return [describeStream(context, route)];
  const transfer = transferOf(context.model, route, context.version);
  if (transfer?.way === "download") return [OF_DOWNLOADS];
  const expand = describeExpand(context, route);
  const conditions = [
    ...(operation.target === "one" && operation.writes
      ? [
          inHeader("If-Match", "The record must still have this ETag."),
          inHeader("If-None-Match", "The record must not have this ETag. With `*`, it must not exist."),
        ]
      : []),
    ...(!operation.writes && operation.output === "record" && reply.headers.has("etag")
      ? [inHeader("If-None-Match", "With this ETag, the answer is 304.")]
      : []),
  ];
  if (operation.writes) {
    const parameters = [
      ...describeQueryInputs(context, route),
      ...expand,
      ...describeIdempotency(context, route),
    ];
    if (transfer !== undefined) return [[...parameters, ...conditions, FILE_NAME], describeUpload(transfer)];
    return [[...parameters, ...conditions], describeWriteBody(context, route, id)];
  }
  const query = [
    ...(operation.takes === "filters" ? describeListing(context, route) : []),
    ...expand,
    ...describePicks(route),
  ];
  return [[...query, ...conditions], describeReadBody(context, route, id, query)];
}

const ANY_BODY = {
  required: false,
  content: Object.fromEntries(Object.values(MEDIA_TYPES).map((type) => [type, { schema: ANY }])),
};

/** The headers that a route's signatures, or its `when`, are read with. The one with the signature is the scheme's. */
function describeSpots({ model }: Context, route: Route | PlainRoute): Parameter[] {
  const schemes = schemesOf(model.auth, route).filter(isSigning);
  const own = schemes.flatMap(({ signatures }) => listSpots(signatures)).map(({ name }) => name);
  const read = schemes.flatMap(({ signature, sentAt, id }) => [signature.text, id, sentAt]);
  return listSpots(...read, route.when)
    .filter(({ name }) => !own.includes(name))
    .map((spot) => ({ ...spot, schema: TEXT }));
}

type Body = {
  readonly required: boolean;
  readonly content: Readonly<Record<string, { readonly schema: Schema }>>;
};

/** Where expressions pick from the body, it has more than the operation's inputs, and nothing says what. */
function widenBody(route: Route | PlainRoute, own: JsonObject | undefined): Body | undefined {
  const picks =
    route.readsBody === true || (route.when !== undefined && readsMember([route.when], "request", ["body"]));
  if (!picks || !hasBody(route.method)) return own as Body | undefined;
  if (route.operation === undefined) return ANY_BODY;
  const content = route.request.formats.map((format) => [MEDIA_TYPES[format], { schema: ANY }] as const);
  return { required: false, content: Object.fromEntries(content) };
}

function joinBodies(bodies: readonly (Body | undefined)[]): Body | undefined {
  const all = bodies.filter((body) => body !== undefined);
  if (bodies.length === 1 || all.length === 0) return all[0];
  const content = distinct(all.flatMap((body) => Object.keys(body.content))).map((type) => {
    const media = all.flatMap((body) => body.content[type] ?? []);
    return [type, { ...media[0], schema: union(...media.map(({ schema }) => schema)) }] as const;
  });
  return { required: bodies.every((body) => body?.required === true), content: Object.fromEntries(content) };
}

/** What any of a path's entries takes. `names` gives what the document's path calls each of their parameters. */
export function describeRequest(
  context: Context,
  entries: readonly (Route | PlainRoute)[],
  id: string,
  names: ReadonlyMap<string, string>,
): JsonObject {
  const each = entries.map((route) => {
    const [own, body] = route.operation === undefined ? [[], undefined] : describeOwn(context, route, id);
    const keys = describeKeys(context, route).map((key) =>
      key.in === "path" ? { ...key, name: names.get(key.name) ?? key.name } : key,
    );
    const parameters = [
      ...keys,
      ...own,
      ...describeTenant(context, route),
      ...describeVersion(context, route),
      ...describeSpots(context, route),
    ];
    return { parameters, body: widenBody(route, body) };
  });
  const all = each.flatMap(({ parameters }) => parameters);
  const isLike =
    (one: Parameter) =>
    (other: Parameter): boolean =>
      other.name === one.name && other.in === one.in;
  const parameters = all
    .filter((one, at) => at === all.findIndex(isLike(one)))
    .map((one) =>
      one.required === true && each.some((entry) => entry.parameters.find(isLike(one))?.required !== true)
        ? { ...one, required: undefined }
        : one,
    )
    .map((one) =>
      one.in === "header" ? context.components.share("parameters", toName(one.name), one) : one,
    );
  return {
    parameters: parameters.length === 0 ? undefined : parameters,
    requestBody: joinBodies(each.map(({ body }) => body)),
  };
}
