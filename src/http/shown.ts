// What the sender of an update has been shown of its record, through versions, shapes and reply templates.
import type { Updating } from "../engine/replacement.js";
import type { Work } from "../engine/work.js";
import { parseSource, pathOf } from "../expression/syntax.js";
import type { Route } from "../model/endpoints.js";
import { SpecFault, type Violation } from "../model/errors.js";
import { isObject, isSame, type Json, type JsonObject } from "../model/json.js";
import { mustGet, type Model } from "../model/model.js";
import { bodyPath } from "../model/requests.js";
import { memberOf, type Resource } from "../model/resource.js";
import { SPREAD_KEY, type Template, type Values } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { renderRecord } from "../render/record.js";
import { toSentFields } from "../values/echo.js";
import { lensOf, type Lens } from "../versions/lens.js";
import { startsWith, type Draft } from "../versions/paths.js";
import { layoutOf } from "./layout.js";
import type { Admitted } from "./message.js";
import { viewOf } from "./reply.js";
import { valueAt, type Inputs } from "./sent.js";
import { oncePerRoute } from "./variables.js";

/** Where fields are shown as they are, by the names of their version. */
type Places = readonly (readonly [field: string, path: readonly string[]])[];

/** Where a template puts them, given where its `record` has them. */
function placeFields(template: Template, inRecord: Places, lens: Lens): Places {
  if (template.kind === "expression") {
    const [root, ...path] = pathOf(parseSource(template.expression.source)) ?? [];
    if (root === "self" && path.length === 1) return [[lens.nameOf(path[0] ?? "") ?? "", []]];
    const within = root === "record" ? inRecord.filter(([, at]) => startsWith(at, path)) : [];
    return within.map(([field, at]) => [field, at.slice(path.length)]);
  }
  if (template.kind === "literal") return [];
  let places: Places = [];
  for (const [key, part] of template.kind === "list" ? template.items.entries() : template.entries) {
    const step = key === SPREAD_KEY ? [] : [String(key)];
    const added = placeFields(part, inRecord, lens).map(([field, at]) => [field, [...step, ...at]] as const);
    places = [...places.filter(([, [first]]) => first !== key), ...added];
  }
  return places;
}

/** Where a GET of the route's address has each field. */
function findPlaces(model: Model, route: Route, version: Version): ReadonlyMap<string, readonly string[]> {
  const resource = mustGet(model.resources, route.operation.resource);
  const lens = lensOf(model, version, resource.name);
  const get = (version.routes ?? model.endpoints.routes).find(
    ({ operation, path }) =>
      operation.kind === "get" && operation.resource === resource.name && path === route.path,
  );
  let places: Places = [...lens.fields.keys()].map((name) => [
    name,
    [(lens.fieldOf(name) === name ? memberOf(resource, name)?.wireName : undefined) ?? name],
  ]);
  for (const template of [resource.shape, get?.reply.body])
    if (template !== undefined) places = placeFields(template, places, lens);
  return new Map(places);
}

const remember = oncePerRoute<ReadonlyMap<string, readonly string[]>>();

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
  work: Work,
  exchange: Admitted,
  resource: Resource,
  raw: Json,
  { own, body }: Inputs,
): Updating {
  const { model } = work;
  const { route, version } = exchange;
  const { replace, request: format } = route;
  if (route.operation.kind !== "update" || !isObject(own) || !isObject(body)) return { replace };
  if (!replace && resource.shape === undefined && !version.records.has(resource.name)) return { replace };
  const { lens } = layoutOf(model, route, version);
  const records = lensOf(model, version, resource.name);
  const places = remember(route, version, () => findPlaces(model, route, version));

  /** Brings the version's record in line with what templates make of it. Run it in `resolve`. */
  const screen = (seen: Draft, record: Values): JsonObject => {
    let shaped: JsonObject | undefined;
    for (const field of records.fields.values()) {
      const { name, type, readOnly } = field;
      if (seen[name] === undefined || readOnly === true) continue;
      const [place, isSent] = [places.get(name), own[name] !== undefined];
      if (place !== undefined) {
        // It has come back under a name that requests pass over.
        if (!isSent && [place, [...format.wrap, ...place]].some((at) => valueAt(raw, at) !== undefined))
          delete seen[name];
      } else if (replace || (isSent && type.kind === "array")) {
        // A shape may show a mask, or a part of the value, where requests have the field.
        shaped ??= resource.shape && renderRecord(viewOf(work, exchange), resource, record);
        const mask = bodyPath(format, field)
          .map((_, start, path) => valueAt(shaped, path.slice(start)))
          .find((value) => value !== undefined);
        if (!isSent && !isSame(mask, seen[name])) delete seen[name];
        else if (mask !== undefined) seen[name] = mask;
      }
    }
    return seen;
  };
  const echoOf: Updating["echoOf"] = (wire, record) =>
    work.records.resolve(() => {
      const { time } = model.endpoints;
      const violations: Violation[] = [];
      const echo = unlessFaulty(() => {
        const seen = toSentFields(records.fields, screen({ ...records.down(wire) }, record), time);
        return lens.up(seen, violations, !replace);
      });
      return isObject(echo) && violations.length === 0 ? echo : toSentFields(resource.fields, wire, time);
    });
  // What the route found the record by stays, unless it is sent.
  const unsent = [...route.selector.matches.keys()].filter((field) => !Object.hasOwn(body, field));
  return { replace, echoOf, keep: [...lens.unseen, ...unsent.map((field) => [field])] };
}
