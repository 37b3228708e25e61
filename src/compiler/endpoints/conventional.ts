import { kindOf } from "../../core/model/operation-kinds.js";
import { creationOf } from "../../core/model/operations.js";
import { SERVICE, soleIdOf, type Operation, type Resource } from "../../core/model/resource.js";
import type { ResourcesSpec } from "../resources/resources.js";
import { listFileRoutes, type FileRoute } from "./files.js";
import { runsByItself } from "../../core/model/schedule.js";

const IRREGULAR: Readonly<Record<string, string>> = { person: "people", child: "children" };

export function pluralise(name: string): string {
  if (Object.hasOwn(IRREGULAR, name)) return IRREGULAR[name] ?? name;
  if (/[^aeiou]y$/.test(name)) return `${name.slice(0, -1)}ies`;
  if (/(ss|us|as|is|x|z|ch|sh)$/.test(name)) return `${name}es`;
  return name.endsWith("s") ? name : `${name}s`;
}

/** The path of one record. `word` is the resource's in routes. */
function pathOf(resource: Resource, word: string): string {
  return soleIdOf(resource) === undefined ? `/${word}/{${resource.id.field}}` : `/${word}`;
}

function routeOf(resource: Resource, operation: Operation, plural: string): string {
  const { method, under, endsInName } = kindOf(operation).route;
  const start = operation.target === "one" ? pathOf(resource, plural) : `/${plural}`;
  return `${method} ${start}${under === undefined ? "" : `/${under}`}${endsInName ? `/${operation.name}` : ""}`;
}

function isOffered(resource: Resource, operation: Operation, specs: ResourcesSpec): boolean {
  if (kindOf(operation).standard === undefined) return !runsByItself(operation);
  if (operation.target === "many" && soleIdOf(resource) !== undefined) return false;
  // A parameter of the list gives the trash, and what went with a parent comes back with it.
  if (operation.finds === "trashed") return operation.writes && resource.trash !== undefined;
  if (operation.finds !== undefined || (operation.does !== "changes" && operation.does !== "removes"))
    return true;
  // Changing or deleting the record would not undo what its creation did elsewhere.
  const causedEffects = creationOf(resource).effects.length > 0;
  return !causedEffects || specs[resource.name]?.operations?.[operation.name] !== undefined;
}

/** The conventional routes, as `METHOD /path` and operation id. */
export function listConventionalRoutes(
  resources: Iterable<Resource>,
  specs: ResourcesSpec,
  pluralOf: (resource: string) => string,
  actions: readonly Operation[],
): [string, string | FileRoute][] {
  const all = [...resources];
  const taken = new Set(all.filter(({ builtIn }) => !builtIn).map(({ name }) => pluralOf(name)));
  const singles = new Set(all.filter(soleIdOf).map(({ name }) => name));
  const routes = all.flatMap((resource): [string, string | FileRoute][] => {
    if (resource.namesRoutes === true)
      return [...resource.operations.values()].flatMap(({ id, usual }): [string, string][] =>
        usual?.at === undefined ? [] : [[usual.at, id]],
      );
    // A spec's own `event` keeps /events.
    const displaced = resource.builtIn && taken.has(pluralOf(resource.name));
    const { historyOf } = resource;
    const operations = [...resource.operations.values()];
    const nested = operations.flatMap(({ id, output }): [string, string][] =>
      historyOf !== undefined && output === "page"
        ? [[`GET /${pluralOf(historyOf)}${singles.has(historyOf) ? "" : "/{record}"}/history`, id]]
        : [],
    );
    const own = operations
      .filter((operation) => isOffered(resource, operation, specs))
      .map((operation): [string, string] => [
        routeOf(resource, operation, pluralOf(resource.name)).replace(" /", displaced ? " /$" : " /"),
        operation.id,
      ]);
    const record = pathOf(resource, pluralOf(resource.name));
    return [...own, ...nested, ...listFileRoutes(resource, record, (one) => isOffered(resource, one, specs))];
  });
  const offered = actions.filter((action) => isOffered(SERVICE, action, specs));
  return [...routes, ...offered.map(({ id, usual }): [string, string] => [usual?.at ?? `POST /${id}`, id])];
}
