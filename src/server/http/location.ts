import type { Scene } from "../../runtime/engine/call.js";
import { NO_RECORDS } from "../../core/expression/lookup.js";
import { computeValue } from "../../core/expression/template.js";
import type { Parameter, Route } from "../../core/model/endpoints.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { viewingIdOf } from "../../core/model/operations.js";
import { idOf, type Resource } from "../../core/model/resource.js";
import { isSecret, STRING, type Id, type Value, type Values } from "../../core/model/value.js";
import { VERSION_PARAMETER } from "../../core/model/versions.js";
import { writeValue } from "../../core/values/write.js";
import { routesOf } from "../../core/versions/view.js";
import type { Admitted } from "./message.js";
import { describeRequest } from "./variables.js";
import { oncePerRoute } from "../../core/wire/per-route.js";

/** A route's path and query: text, and the parameters between. A `rest` keeps its slashes. */
type Address = readonly (string | { readonly parameter: Parameter; readonly rest: boolean })[];

const remember = oncePerRoute<readonly Address[]>();

function toAddress({ path, parameters }: Route): Address {
  const inPath = path.split(/(\{[^{}]+\})/).map((piece) => {
    const parameter = parameters.find(({ name }) => piece === `{${name}}` || piece === `{${name}+}`);
    return parameter === undefined ? piece : { parameter, rest: piece.endsWith("+}") };
  });
  const inQuery = parameters
    .filter((parameter) => parameter.in !== "path")
    .flatMap((parameter, index) => [
      `${index === 0 ? "?" : "&"}${encodeURIComponent(parameter.name)}=`,
      { parameter, rest: false },
    ]);
  return [...inPath, ...inQuery];
}

function fill(address: Address, valueOf: (parameter: Parameter) => Value | undefined): string | undefined {
  let filled = "";
  for (const piece of address) {
    if (typeof piece === "string") filled += piece;
    else {
      const value = valueOf(piece.parameter);
      if (value === undefined) return undefined;
      const text = encodeURIComponent(value as string);
      filled += piece.rest ? text.replaceAll("%2F", "/") : text;
    }
  }
  return filled;
}

/** The routes that get one of the resource's records by parameters alone, those below this route first. */
function listReaders(model: Model, { route, version }: Admitted): readonly Route[] {
  const stem = route.path.replace(/\.\w+$/, "");
  const isGeneral = ({ matches }: Route["selector"]): boolean =>
    [...matches.values()].every((match) =>
      match.kind === "parent" ? isGeneral(match.parent) : match.kind === "parameter",
    );
  return routesOf(model, version)
    .filter(
      ({ method, operation }) => method === "GET" && operation.id === viewingIdOf(route.operation.resource),
    )
    .filter(
      ({ selector, when, file }) => (when ?? file) === undefined && selector.unique && isGeneral(selector),
    )
    .toSorted((a, b) => Number(b.path.startsWith(stem)) - Number(a.path.startsWith(stem)));
}

function follow(
  scene: Scene,
  resource: Resource,
  values: Values,
  [name = "", ...rest]: readonly string[],
): Value | undefined {
  const field = mustGet(resource.fields, name);
  const [{ type }, value] = [field, values[name]];
  if (value === undefined || isSecret(field) || !scene.guard.reads(resource, values, field)) return undefined;
  if (rest.length === 0 || type.kind !== "ref")
    return writeValue(type, value, { time: field.time ?? scene.model.endpoints.time.input, unset: "omit" });
  const parent = mustGet(scene.model.resources, type.to);
  if (rest[0] === parent.id.field && rest.length === 1) return value;
  const found = scene.records.find(type.to, value as Id);
  return found !== undefined && scene.guard.sees(parent, found)
    ? follow(scene, parent, found, rest)
    : undefined;
}

/** Where a record can be read, or failing that, below the path that made it. */
export function locationOf(scene: Scene, exchange: Admitted, resource: Resource, values: Values): string {
  const valueOf = ({ name, field, equals }: Parameter): Value | undefined => {
    if (field !== undefined) return follow(scene, resource, values, field);
    const sent = exchange.parameters.get(name);
    if (sent !== undefined || equals === undefined)
      return sent ?? (name === VERSION_PARAMETER ? exchange.version.name : undefined);
    return computeValue(
      equals.value,
      STRING,
      { ...scene.variables, request: describeRequest(exchange) },
      NO_RECORDS,
    );
  };
  const addresses = remember(exchange.route, exchange.version, () =>
    listReaders(scene.model, exchange).map(toAddress),
  );
  for (const address of addresses) {
    const filled = fill(address, valueOf);
    if (filled !== undefined) return filled;
  }
  const path = exchange.path.replace(/\/$/, "");
  return exchange.route.operation.does === "makes"
    ? `${path}/${encodeURIComponent(idOf(resource, values))}`
    : path;
}
