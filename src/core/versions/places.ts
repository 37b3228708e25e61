// Which input has which place in a route's requests, in one version.
import type { Route } from "../model/endpoints.js";
import { facetsOf } from "../model/facets.js";
import { mustGet, type Model } from "../model/model.js";
import { bodyPath, queryName } from "../model/requests.js";
import type { Field } from "../model/value.js";
import type { Version } from "../model/versions.js";
import { inputLensOf, lensOf } from "./lens.js";

export interface Placing {
  readonly placed: readonly Field[];
  /** From each field that has no place to the one that has it, or a place around or inside it. */
  readonly displaced: ReadonlyMap<Field, Field>;
}

/** Where places clash, one that can be written wins, then the outer, then the later. */
export function place(fields: readonly Field[], pathOf: (field: Field) => readonly string[]): Placing {
  const [taken, entered] = [new Map<string, Field>(), new Map<string, Field>()];
  const displaced = new Map<Field, Field>();
  const ranked = fields
    .map((field) => ({ field, path: pathOf(field), last: Number(field.readOnly === true) }))
    .toReversed()
    .toSorted((a, b) => a.last - b.last || a.path.length - b.path.length);
  for (const { field, path } of ranked) {
    const own = JSON.stringify(path);
    const around = path.map((_, depth) => JSON.stringify(path.slice(0, depth)));
    const holder =
      entered.get(own) ?? [own, ...around].map((key) => taken.get(key)).find((one) => one !== undefined);
    if (holder !== undefined) {
      displaced.set(field, holder);
      continue;
    }
    taken.set(own, field);
    for (const key of around) entered.set(key, field);
  }
  return { placed: fields.filter((field) => !displaced.has(field)), displaced };
}

/** The fields and inputs that a request may name, or is told that it may not write. */
export function placeInputs(model: Model, route: Route, version: Version): Record<"body" | "query", Placing> {
  const { request: format, operation, parameters } = route;
  const lens = inputLensOf(model, version, operation);
  const current = ({ name }: Field): string => lens.fieldOf(name) ?? name;
  const supplied = new Set([
    route.file?.name,
    ...route.input.keys(),
    ...parameters.map(({ input }) => input),
  ]);
  const offered = [...lens.fields.values()].filter(
    (field) =>
      !supplied.has(current(field)) &&
      format.only?.has(current(field)) !== false &&
      (field.readOnly !== true || format.readOnlyFields === "refuse"),
  );
  const inQuery = offered.filter((field) =>
    typeof format.query === "boolean" ? format.query : format.query.has(current(field)),
  );
  return {
    body: place(offered, (field) => bodyPath(format, field)),
    query: place(inQuery, (field) => [queryName(format, field)]),
  };
}

/** A list's fields with this flag, each with what the version and the route's format call it. */
export function listFlagged(
  model: Model,
  route: Route,
  version: Version,
  flag: "filter" | "sort",
): [string, Field][] {
  const fields = facetsOf(mustGet(model.resources, route.operation.resource));
  const lens = lensOf(model, version, route.operation.resource);
  return [...fields.values()].flatMap((field): [string, Field][] => {
    const name = field[flag] === true ? lens.nameOf(field.name) : undefined;
    return name === undefined ? [] : [[queryName(route.request, { ...field, name }), field]];
  });
}
