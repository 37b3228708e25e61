// All that a view shows is named in the URL's fragment, so that any link can be shared.
import { useEffect, useState } from "preact/hooks";

export type Parameters = Readonly<Record<string, string | readonly string[] | undefined>>;

export interface Place {
  readonly path: readonly string[];
  readonly query: URLSearchParams;
  readonly tenant: string;
}

export const DEFAULT_TENANT = "default";

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

export function readPlace(): Place {
  const [, path = "", search] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const query = new URLSearchParams(search);
  return {
    path: path.split("/").filter(Boolean).map(decode),
    query,
    tenant: query.get("tenant") ?? DEFAULT_TENANT,
  };
}

export function toSearch(parameters: Parameters): string {
  const pairs = Object.entries(parameters).flatMap(([name, value = []]) =>
    [value].flat().map((one) => [name, one]),
  );
  return pairs.length === 0 ? "" : `?${new URLSearchParams(pairs).toString()}`;
}

/** Stays in the tenant, unless `parameters` names another. */
export function linkTo(path: readonly string[], parameters: Parameters = {}): string {
  const tenant = readPlace().query.get("tenant") ?? undefined;
  return `#/${path.map(encodeURIComponent).join("/")}${toSearch({ tenant, ...parameters })}`;
}

/** This view with other parameters, from its first page. */
export function linkWith(changes: Parameters): string {
  const { path, query } = readPlace();
  const kept = Object.fromEntries([...query.keys()].map((name) => [name, query.getAll(name)]));
  return linkTo(path, { ...kept, page: undefined, ...changes });
}

export function linkToRecord(resource: string, id: string): string {
  if (resource === "$event") return linkTo(["events", id]);
  return resource === "$delivery" ? linkTo(["deliveries", id]) : linkTo(["records", resource, id]);
}

export function go(link: string): void {
  location.hash = link;
}

export function usePlace(): Place {
  const [place, setPlace] = useState(readPlace);
  useEffect(() => {
    const follow = (): void => setPlace(readPlace());
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return place;
}
