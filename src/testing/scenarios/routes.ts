// Which route a step goes to.
import { SYSTEM } from "../../core/model/auth.js";
import {
  entriesOf,
  gatherChoices,
  PATH_PARAMETER,
  type Parameter,
  type PlainRoute,
  type Route,
} from "../../core/model/endpoints.js";
import { Refusal } from "../../core/model/errors.js";
import type { Model } from "../../core/model/model.js";
import { once } from "../../core/model/once.js";
import { VERSION_PARAMETER, type Version } from "../../core/model/versions.js";
import { allRoutes, findTrashList, routesOf } from "../../core/versions/view.js";
import { Router } from "../../server/http/router.js";
import type { Step } from "./format.js";

export type Address = Pick<Route, "method" | "path" | "parameters">;

export function versionOf({ versions }: Model, step: Step): Version {
  return versions.all.get(step.version ?? "") ?? versions.current;
}

/** Whether a step must give its value. */
export function isOpen({ name, equals }: Pick<Parameter, "name" | "equals">): boolean {
  return name !== VERSION_PARAMETER && equals === undefined;
}

/** The parameters that `params` leaves open. `id` stands for the last. */
export function listUnfilled({ parameters }: Address, { params = {} }: Step): string[] {
  return parameters.filter((one) => isOpen(one) && !Object.hasOwn(params, one.name)).map(({ name }) => name);
}

export function listRoutesTo(model: Model, step: Step): Route[] {
  return routesOf(model, versionOf(model, step)).filter((route) =>
    [route.operation, findTrashList(model, route)].some((one) => one !== undefined && one.id === step.run),
  );
}

/** A step that names no caller runs an operation without a route as the system. */
export function isBySystem(model: Model, step: Step): boolean {
  return step.caller === undefined
    ? step.run !== undefined && listRoutesTo(model, step).length === 0
    : step.caller === SYSTEM;
}

/** Of an operation's routes, the plainest whose parameters the step gives. */
export function chooseRoute(model: Model, step: Step): Route | undefined {
  const rank = (route: Route): number => {
    const unknown = Object.keys(step.params ?? {}).some(
      (name) => !route.parameters.some((one) => one.name === name),
    );
    const fits = !unknown && listUnfilled(route, step).length === Number(step.id !== undefined);
    return (fits ? 0 : 2) + Number((route.file ?? route.when ?? route.readsBody ?? false) !== false);
  };
  return listRoutesTo(model, step).toSorted((a, b) => rank(a) - rank(b))[0];
}

const routerOf = once(
  (model: Model) => new Router(gatherChoices([...allRoutes(model), ...model.endpoints.plainRoutes])),
);

/** Where a request for this path may arrive. Empty if it has no route. */
export function findEntries(model: Model, method: string, path: string): readonly (Route | PlainRoute)[] {
  try {
    return entriesOf(routerOf(model).match(method, path).route);
  } catch (error) {
    if (error instanceof Refusal) return [];
    throw error;
  }
}

export interface Aim extends Address {
  /** What follows the path in a `request`, without the question mark. */
  readonly query: string;
  /** Absent for a `request` that leads to no operation. */
  readonly route?: Route;
}

/** For a step that is sent as a request. */
export function aimOf(model: Model, step: Step): Aim {
  const own = step.run === undefined ? undefined : chooseRoute(model, step);
  if (own !== undefined) {
    const query =
      own.operation.id === step.run
        ? ""
        : new URLSearchParams({ [own.list.trashed?.name ?? ""]: "true" }).toString();
    return { ...own, query, route: own };
  }
  const [, method = "", path = "", query = ""] = /^(\S+) ([^?]*)\??(.*)$/.exec(step.request ?? "") ?? [];
  const routes = routesOf(model, versionOf(model, step));
  const written = routes.find((one) => one.method === method && one.path === path);
  if (written !== undefined) return { ...written, query, route: written };
  const route = findEntries(model, method, path).find((one) => one.operation !== undefined);
  const parameters = [...path.matchAll(PATH_PARAMETER)].map(([, name = ""]): Parameter => {
    const known = route?.parameters.find((one) => one.name === name);
    return known ?? { name, in: "path", type: { kind: "string" } };
  });
  return { method, path, parameters, query, route };
}
