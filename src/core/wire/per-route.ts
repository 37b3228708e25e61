import type { Route } from "../model/endpoints.js";
import type { Version } from "../model/versions.js";

/** Works something out once for each route in each version. */
export function oncePerRoute<T>(): (route: Route, version: Version, build: () => T) => T {
  const routes = new WeakMap<Route, Map<Version, T>>();
  return (route, version, build) => {
    let versions = routes.get(route);
    if (versions === undefined) routes.set(route, (versions = new Map()));
    let known = versions.get(version);
    if (known === undefined) versions.set(version, (known = build()));
    return known;
  };
}
