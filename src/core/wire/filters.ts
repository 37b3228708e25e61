// The filters and sorts that a route offers, under the names that one version gives them.
import type { Route } from "../model/endpoints.js";
import { pathIn, type FieldPath } from "../model/field-paths.js";
import type { Filter } from "../model/lists.js";
import { mustGet, type Model } from "../model/model.js";
import type { Field } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { lensOf } from "../versions/lens.js";
import { listFlagged } from "../versions/places.js";
import { oncePerRoute } from "./per-route.js";

interface RouteInVersion {
  readonly route: Route;
  readonly version: Version;
}

/** The fields with this flag, by what the request's version and format call them. */
export function offeredFields(
  model: Model,
  { route, version }: RouteInVersion,
  flag: "filter" | "sort",
): Map<string, Field> {
  return new Map(listFlagged(model, route, version, flag));
}

function listFilters(model: Model, exchange: RouteInVersion): Map<string, Filter> {
  const { filters, fieldFilters } = exchange.route.list;
  const implied = [...(fieldFilters === undefined ? [] : offeredFields(model, exchange, "filter"))].map(
    ([sent, field]): [string, Filter] => {
      const name = fieldFilters?.within === undefined ? sent : `${fieldFilters.within}[${sent}]`;
      return [name, { name, fields: [field.name], required: false }];
    },
  );
  return new Map([...implied, ...filters]);
}

const remember = oncePerRoute<ReadonlyMap<string, Filter>>();

/** A list's filters by parameter name: the named ones, and those that fields imply. */
export function filtersOf(model: Model, exchange: RouteInVersion): ReadonlyMap<string, Filter> {
  return remember(exchange.route, exchange.version, () => listFilters(model, exchange));
}

/** The fields that a search goes through. A version finds nothing by a field that it lacks. */
export function listSearched(model: Model, { route, version }: RouteInVersion): string[] {
  const { resource } = route.operation;
  const lens = lensOf(model, version, resource);
  return [...mustGet(model.resources, resource).fields.values()]
    .filter(({ name, search }) => search === true && lens.nameOf(name) !== undefined)
    .map(({ name }) => name);
}

/** The paths that a filter of a route follows. */
export function pathsOf({ resources }: Model, { operation }: Route, { fields }: Filter): FieldPath[] {
  return fields.map((path) => pathIn(resources, mustGet(resources, operation.resource), path));
}
