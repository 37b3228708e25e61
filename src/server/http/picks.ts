// `fields=id,customer.name`: what each record of a reply shows.
import { getOwn, isList, isObject, setOwn, type Json } from "../../core/model/json.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { suggest } from "../../core/model/suggest.js";
import type { Expansion } from "../../core/render/record.js";
import { quote } from "../../core/values/text.js";
import { listColumns, type WireColumn } from "../../core/wire/columns.js";
import type { Admitted } from "./message.js";
import { badParameter, type QueryParameters } from "./query.js";

const MOST_PICKS = 200;

export type Picks = readonly (readonly string[])[];

export function leadsTo(start: readonly string[], path: readonly string[]): boolean {
  return start.every((name, at) => name === path[at]);
}

/** Nothing where the request picks none, and so gets all. */
export function readPicks(
  model: Model,
  { route, version }: Admitted,
  query: QueryParameters,
  expansion: Expansion,
): Picks | undefined {
  const parameter = route.list.fields?.name;
  if (parameter === undefined) return undefined;
  const names = new Set(
    query.takeAll(parameter).flatMap((list) => list.split(",").map((name) => name.trim())),
  );
  names.delete("");
  if (names.size === 0) return undefined;
  if (names.size > MOST_PICKS) throw badParameter(parameter, `may name at most ${MOST_PICKS} fields`);
  const { columns, open } = listColumns(
    model,
    version,
    mustGet(model.resources, route.operation.resource),
    expansion,
  );
  return Array.from(names, (name) => {
    const pick = name.split(".");
    const covers = (column: WireColumn): boolean =>
      leadsTo(pick, column.path) || (column.open === true && leadsTo(column.path, pick));
    if (open || columns.some(covers)) return pick;
    const hint =
      suggest(
        name,
        columns.map(({ path }) => path.join(".")),
      ) ?? "A ref or children must be expanded to pick from them.";
    throw badParameter(parameter, `names ${quote(name)}, which this reply does not show. ${hint}`, name);
  });
}

/** A pick goes into each item of a list. What has no parts, as a ref that stayed an id, is kept whole. */
export function applyPicks(value: Json, picks: Picks | undefined): Json {
  if (picks === undefined || picks.some((pick) => pick.length === 0)) return value;
  if (isList(value)) return value.map((item) => applyPicks(item, picks));
  if (!isObject(value)) return value;
  const kept: Record<string, Json> = {};
  for (const name of new Set(picks.map(([first = ""]) => first))) {
    const [member, inner] = [getOwn(value, name), picks.filter(([first]) => first === name)];
    if (member !== undefined)
      setOwn(
        kept,
        name,
        applyPicks(
          member,
          inner.map((pick) => pick.slice(1)),
        ),
      );
  }
  return kept;
}
