// The model as one version sees it.
import type { Route } from "../model/endpoints.js";
import type { ErrorCode } from "../model/errors.js";
import { mustGet, type Model } from "../model/model.js";
import { membersOf, type Operation } from "../model/resource.js";
import type { Field, Fields } from "../model/value.js";
import { RESULT, type Version } from "../model/versions.js";

/** A resource's fields, stored or not, in wire order, under the version's names and with its types. */
export function fieldsOf(model: Model, version: Version, resource: string): Fields {
  return version.records.get(resource)?.fields ?? membersOf(mustGet(model.resources, resource));
}

/** What an operation takes besides the record's own fields. */
export function inputOf(version: Version, operation: Operation): Fields {
  return version.inputs.get(operation.id)?.fields ?? operation.input;
}

/** What an action returns. */
export function resultOf(version: Version, operation: Operation): Field | undefined {
  return version.results.get(operation.id)?.fields.get(RESULT) ?? operation.returns;
}

/** Their paths may hold `{version}`. */
export function routesOf(model: Model, version: Version): readonly Route[] {
  return version.routes ?? model.endpoints.routes;
}

/** The routes of every version, each once. */
export function allRoutes(model: Model): Route[] {
  return [...new Set([...model.versions.all.values()].flatMap((version) => routesOf(model, version)))];
}

/** From the version's name for each event type that it has, to the current name. */
export function eventTypesOf(model: Model, { events }: Version): Map<string, string> {
  const known = [...model.events.types.keys()].filter((type) => events.get(type) !== null);
  return new Map(known.map((type) => [events.get(type) ?? type, type]));
}

/** What the version answers for the error with this current name. */
export function errorOf(model: Model, version: Version, name: string): ErrorCode {
  return version.errors.get(name) ?? mustGet(model.errors.codes, name);
}

/** Every error that the version can answer with, by its name there. */
export function errorsOf(model: Model, version: Version): Map<string, ErrorCode> {
  const errors = [...model.errors.codes.keys()].map((name) => errorOf(model, version, name));
  return new Map(errors.map((error) => [error.name, error]));
}

/** The operation that lists the trash at this route, in place of the route's own. */
export function findTrashList({ operations }: Model, { list, operation }: Route): Operation | undefined {
  return list.trashed && operations.get(`${operation.resource}.trashed`);
}
