// What the sender of an update has been shown of its record, through versions, shapes and reply templates.
import type { Scene, Echo, RecordCall } from "../../runtime/engine/call.js";
import type { Reply, Route } from "../../core/model/endpoints.js";
import { SpecFault, type Violation } from "../../core/model/errors.js";
import { getOwn, isObject, isSame, type Json, type JsonObject } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { bodyPath } from "../../core/model/requests.js";
import { viewingIdOf } from "../../core/model/operations.js";
import { memberOf, type Resource } from "../../core/model/resource.js";
import {
  foldTemplate,
  isSecret,
  isUnshown,
  SPREAD_KEY,
  type Field,
  type Template,
  type Values,
} from "../../core/model/value.js";
import type { Version } from "../../core/model/versions.js";
import { toSentFields } from "../../core/values/echo.js";
import { lensOf, type Lens } from "../../core/versions/lens.js";
import { startsWith, type Draft } from "../../core/versions/paths.js";
import { layoutOf } from "../../core/wire/layout.js";
import type { Admitted } from "./message.js";
import { previewRecord } from "./reply.js";
import { valueAt, type Inputs } from "./sent.js";
import { oncePerRoute } from "../../core/wire/per-route.js";

/** Where fields are shown as they are, by the names of their version. */
type Places = readonly (readonly [field: string, path: readonly string[]])[];

/** Where a template puts them, given where its `record` has them. */
function placeFields(template: Template, inRecord: Places, lens: Lens): Places {
  const under = (step: readonly string[], places: Places): Places =>
    places.map(([field, at]) => [field, [...step, ...at]]);
  return foldTemplate<Places>(template, {
    literal: () => [],
    expression: ({ reads }) => {
      // Only a bare path counts: clients of released specs may leave out what an index shows, and it is kept.
      if (reads.some(({ tested, indexed }) => tested || indexed)) return [];
      const { variable, path = [] } = reads.find(({ use }) => use === "result") ?? {};
      if (variable === "self" && path.length === 1) return [[lens.nameOf(path[0] ?? "") ?? "", []]];
      const within = variable === "record" ? inRecord.filter(([, at]) => startsWith(at, path)) : [];
      return within.map(([field, at]) => [field, at.slice(path.length)]);
    },
    list: (items) => items.flatMap((places, index) => under([String(index)], places)),
    object: (entries) =>
      entries.reduce<Places>(
        (earlier, [key, places]) => [
          ...earlier.filter(([, [first]]) => first !== key),
          ...under(key === SPREAD_KEY ? [] : [key], places),
        ],
        [],
      ),
  });
}

/** Stands for the record itself among its fields. */
const WHOLE = ".";

/** How a GET of a route's address shows a record. */
interface Showing {
  readonly reply: Reply | undefined;
  /** Where it has each field as it is. */
  readonly places: ReadonlyMap<string, readonly string[]>;
  /** Where it has the shaped record, which may hold masks. */
  readonly within: readonly string[];
}

function findShowing(model: Model, route: Route, version: Version): Showing {
  const resource = mustGet(model.resources, route.operation.resource);
  const lens = lensOf(model, version, resource.name);
  const reply = (version.routes ?? model.endpoints.routes).find(
    ({ operation, path }) => operation.id === viewingIdOf(resource.name) && path === route.path,
  )?.reply;
  let places: Places = [...lens.fields.keys()].map((name) => [
    name,
    [(lens.fieldOf(name) === name ? memberOf(resource, name)?.wireName : undefined) ?? name],
  ]);
  if (resource.shape !== undefined) places = placeFields(resource.shape, places, lens);
  if (reply?.body !== undefined) places = placeFields(reply.body, [...places, [WHOLE, []]], lens);
  return { reply, places: new Map(places), within: new Map(places).get(WHOLE) ?? [] };
}

const remember = oncePerRoute<Showing>();

/** Whether a reply may have had something else than the value in this field's place: a record, or a secret's mask. */
function mayStandIn(field: Field | undefined, sent: Json | undefined): boolean {
  if (field?.embed === true) return [sent].flat().some(isObject);
  return field !== undefined && isSecret(field) && sent !== undefined && sent !== null;
}

/** An object shown as null sends back null for all its members. A sender who opens it means the ones they name. */
function withoutOpened(seen: JsonObject, sent: JsonObject): JsonObject {
  return Object.fromEntries(
    Object.entries(seen).flatMap(([name, shown]) => {
      const own = getOwn(sent, name);
      if (!isObject(own)) return [[name, shown]];
      return shown === null ? [] : [[name, isObject(shown) ? withoutOpened(shown, own) : shown]];
    }),
  );
}

/** An expression that fails for the stored record must not stop the write that mends it. */
function unlessFaulty<T>(compute: () => T): T | undefined {
  try {
    return compute();
  } catch (error) {
    if (error instanceof SpecFault) return undefined;
    throw error;
  }
}

/** `raw` is the body as it came. */
export function describeUpdate(
  model: Model,
  exchange: Admitted,
  resource: Resource,
  raw: Json,
  { own, body }: Inputs,
): Pick<RecordCall, "keep"> & { readonly echo?: Echo } {
  const { route, version } = exchange;
  const { replace, request: format } = route;
  if (route.operation.takes !== "patch" || !isObject(own) || !isObject(body)) return {};
  const isPlain = !replace && resource.shape === undefined && !version.records.has(resource.name);
  if (isPlain && !Object.keys(body).some((name) => mayStandIn(resource.fields.get(name), body[name])))
    return {};
  const { lens } = layoutOf(model, route, version);
  const records = lensOf(model, version, resource.name);
  const { reply, places, within } = remember(route, version, () => findShowing(model, route, version));

  /** Brings the version's record in line with what templates make of it. */
  const screen = (seen: Draft, record: Values, scene: Scene): JsonObject => {
    let shown: Json | undefined;
    for (const field of records.fields.values()) {
      const { name, type, readOnly } = field;
      const [place, isSent] = [places.get(name), own[name] !== undefined];
      if (readOnly === true || (seen[name] === undefined && !(isSent && isUnshown(field)))) continue;
      const standsIn = mayStandIn(field, own[name]);
      if (place !== undefined && !standsIn && !isUnshown(field)) {
        // It has come back under a name that requests pass over.
        if (!isSent && [place, [...format.wrap, ...place]].some((at) => valueAt(raw, at) !== undefined))
          delete seen[name];
      } else if (replace || standsIn || (isSent && type.kind === "array")) {
        // A reply may show a mask, or a part of the value, where requests have the field.
        shown ??= unlessFaulty(() => previewRecord(scene, exchange, resource, record, reply)) ?? null;
        const paths = bodyPath(format, field).map((_, start, path) => path.slice(start));
        const mask = [...paths.map((path) => [...within, ...path]), ...paths]
          .map((path) => valueAt(shown, path))
          .find((value) => value !== undefined);
        if (!isSent && !isSame(mask, seen[name])) delete seen[name];
        else if (mask !== undefined) seen[name] = mask;
      }
    }
    return withoutOpened(seen, own);
  };
  const echo: Echo = (wire, record, scene) => {
    const { time } = model.endpoints;
    const violations: Violation[] = [];
    const sent = unlessFaulty(() => {
      const seen = toSentFields(records.fields, screen({ ...records.down(wire) }, record, scene), time);
      return lens.up(seen, violations, !replace);
    });
    return isObject(sent) && violations.length === 0 ? sent : toSentFields(resource.fields, wire, time);
  };
  // What the route found the record by stays, unless it is sent.
  const unsent = [...route.selector.matches.keys()].filter((field) => !Object.hasOwn(body, field));
  return { echo, keep: [...lens.unseen, ...unsent.map((field) => [field])] };
}
