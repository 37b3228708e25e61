import { treeOf, type Node } from "../../core/expression/syntax.js";
import type { Route } from "../../core/model/endpoints.js";
import { positionNames, type Paging as Way } from "../../core/model/lists.js";
import { mustGet, type Model } from "../../core/model/model.js";
import type { Version } from "../../core/model/versions.js";
import { lensOf } from "../../core/versions/lens.js";
import { distinct, findPath, findPlace, listLeaves } from "./places.js";
import type { Paging } from "./runtime/settings.js";

/** Where a listed record shows its id. */
function findId(model: Model, version: Version, name: string): string[] | undefined {
  const { id, fields, shape, holds } = mustGet(model.resources, name);
  if (holds === "events") {
    const paths = distinct(
      [...model.events.shapes.values()].map(({ body }) => findPath(body, "event.id") ?? null),
    );
    return paths.length === 1 ? (paths[0] ?? undefined) : undefined;
  }
  const { hidden, wireName } = mustGet(fields, id.field);
  const named = lensOf(model, version, name).nameOf(id.field);
  const shown = hidden === true ? undefined : named === id.field ? [wireName ?? named] : named?.split(".");
  if (shape === undefined) return shown;
  // What an expression makes of the record is not known, but most keep the id where it was.
  const merged = listLeaves(shape).some(([path]) => path.length === 0);
  const whole = findPath(shape, "record") ?? (merged ? [] : undefined);
  return (
    findPath(shape, `self.${id.field}`, `record.${shown?.join(".")}`) ??
    (whole && shown && [...whole, ...shown])
  );
}

/** Whether it is `items.map(…)`, perhaps with further methods after it. */
function mapsItems(node: Node): boolean {
  if (node.op !== "rcall") return false;
  const [method, receiver] = node.args;
  return receiver.op === "id" ? receiver.args === "items" && method === "map" : mapsItems(receiver);
}

/** How a client gets from each page of a list to the next, or why it cannot. */
export function planPaging(
  model: Model,
  version: Version,
  { list, reply, operation }: Route,
): Paging | string {
  const whole = findPath(reply.body, "items");
  const items =
    whole ??
    listLeaves(reply.body).find(
      ([, leaf]) =>
        leaf.kind === "expression" &&
        mapsItems(treeOf(leaf.expression)) &&
        leaf.expression.type.kind === "array",
    )?.[0];
  if (items === undefined) return "its reply does not hold the items as a list";
  const parameters = {
    cursor: list.cursor.name,
    id: list.id.after,
    offset: list.offset.name,
    page: list.page.name,
  };
  const from = (by: "value" | "url" | "link", name: string): Paging["next"] | undefined => {
    const place = findPlace(reply, `page.${name}`);
    return place && { by, place };
  };
  const linked =
    from("url", "next") ?? (list.links.relations.includes("next") ? from("link", "link") : undefined);
  const id = whole && findId(model, version, operation.resource);
  const follow = (way: Way): Paging["next"] | undefined => {
    const told = { cursor: "next_cursor", id: "last_id", offset: "next_offset", page: "next_number" }[way];
    const worked = {
      cursor: undefined,
      id: id && ({ by: "item", id } as const),
      offset: { by: "offset", first: 0 } as const,
      page: { by: "page", first: list.page.first } as const,
    }[way];
    return (way === list.by[0] ? linked : undefined) ?? from("value", told) ?? worked;
  };
  // Cursors and ids keep their place while records come and go, so they are tried first.
  for (const way of (["cursor", "id", "offset", "page"] as const).filter((each) => list.by.includes(each))) {
    const next = follow(way);
    if (next === undefined) continue;
    const [parameter, positions] = [parameters[way], positionNames(list)];
    const backwards = [list.cursor.before, list.id.before].filter((name) => name !== list.cursor.name);
    const counts = way === "offset" || way === "page";
    const refused = positions.filter((name) => name !== parameter && (counts || backwards.includes(name)));
    return {
      items,
      parameter,
      positions,
      refused,
      more: findPlace(reply, "page.has_next", "page.has_more"),
      next,
    };
  }
  return "its reply does not say where the next page starts";
}
