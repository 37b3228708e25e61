// Which route of one spec is which of the other, where an address may have several.
import { toLine } from "../../core/expression/syntax.js";
import { isPublic, schemesOf } from "../../core/model/auth.js";
import {
  entriesOf,
  gatherChoices,
  type PlainRoute,
  type Route,
  type RouteAddress,
} from "../../core/model/endpoints.js";
import type { JsonObject } from "../../core/model/json.js";
import { VERSION_PARAMETER } from "../../core/model/versions.js";
import { routesOf } from "../../core/versions/view.js";
import { reporterFor, type Comparison, type Side } from "./findings.js";
import { toPlain } from "./plain.js";

export function addressOf({ version }: Side, { method, path }: RouteAddress): string {
  return `${method} ${path.replace(`{${VERSION_PARAMETER}}`, version.name).replace(/\{[^}+]*/g, "{")}`;
}

/** As the spec writes it: without the base. */
export function keyOf({ model }: Side, { method, path }: Pick<RouteAddress, "method" | "path">): string {
  return `${method} ${path.slice(model.endpoints.base.length) || "/"}`;
}

export type AnyRoute = Route | PlainRoute;

/** What they say themselves of who comes in. What both leave to `auth` is compared there. */
export function describeDoor({ model: { auth } }: Side, route: AnyRoute, other: AnyRoute): JsonObject {
  return {
    public: (route.public ?? other.public) === undefined ? undefined : isPublic(auth, route),
    schemes: (route.schemes ?? other.schemes) && schemesOf(auth, route).map(({ name }) => name),
  };
}

/** Pairs the entries of one address: those with the same `when` first, then those that run the same operation. */
export function pairEntries<T extends AnyRoute>(
  { before, after }: Comparison,
  had: readonly T[],
  has: readonly T[],
): Map<T, T> {
  const left = new Map<string, T[]>();
  for (const route of has)
    left.set(addressOf(after, route), [...(left.get(addressOf(after, route)) ?? []), route]);
  const pairs = new Map<T, T>();
  const sameWhen = (a: T, b: T): boolean => toPlain(a.when) === toPlain(b.when);
  const sameOperation = (a: T, b: T): boolean => a.operation?.id === b.operation?.id;
  for (const fits of [sameWhen, sameOperation])
    for (const old of had.filter((route) => !pairs.has(route))) {
      const candidates = left.get(addressOf(before, old)) ?? [];
      const at = candidates.findIndex((route) => fits(old, route));
      for (const route of at < 0 ? [] : candidates.splice(at, 1)) pairs.set(old, route);
    }
  return pairs;
}

export function nameOf({ method, path, when }: RouteAddress): string {
  return `${method} ${path}${when === undefined ? "" : ` (if ${toLine(when)})`}`;
}

function listAll({ model, version }: Side): AnyRoute[] {
  return [...routesOf(model, version), ...model.endpoints.plainRoutes];
}

/** Whether a new entry stands before one that was there, or in the place of a route that took everything. */
export function takesOver({ before, after }: Comparison, route: AnyRoute): boolean {
  const earlier = listAll(before).filter((old) => addressOf(before, old) === addressOf(after, route));
  const later = listAll(after).filter(
    ({ entry }) => entry?.list === route.entry?.list && (entry?.index ?? 0) > (route.entry?.index ?? 0),
  );
  return earlier.length > 0 && later.length > 0;
}

export const TAKES_OVER = "is new, and may take requests that went to a later entry.";

export function compareOrder(comparison: Comparison, pairs: ReadonlyMap<AnyRoute, AnyRoute>): void {
  for (const choice of gatherChoices(listAll(comparison.before))) {
    const places = entriesOf(choice).flatMap((old) => pairs.get(old)?.entry?.index ?? []);
    if (places.every((place, at) => place >= (places[at - 1] ?? 0))) continue;
    const at = ["endpoints", "routes", keyOf(comparison.before, choice)];
    reporterFor(
      comparison,
      `${choice.method} ${choice.path}`,
      at,
    )("risky", "tries its entries in another order.");
  }
}
