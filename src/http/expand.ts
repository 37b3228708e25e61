import { mustGet, type Model } from "../model/model.js";
import { isSecret } from "../model/value.js";
import { NO_EXPANSION, type Expansion } from "../render/record.js";
import { quote } from "../values/text.js";
import { lensOf } from "../versions/lens.js";
import { malformed, type Admitted } from "./message.js";
import type { QueryParameters } from "./query.js";

const DEEPEST = 4;

type Draft = Map<string, Draft>;

/** Reads `expand=owner,items.product`. The parameter may repeat. */
export function readExpansion(model: Model, { route, version }: Admitted, query: QueryParameters): Expansion {
  const paths =
    route.expand === undefined ? [] : query.takeAll(route.expand).flatMap((list) => list.split(","));
  if (paths.length === 0) return NO_EXPANSION;
  const root: Draft = new Map();
  for (const path of paths) {
    const names = path.split(".");
    if (names.length > DEEPEST) throw malformed(`${quote(path)} expands more than ${DEEPEST} levels.`);
    let [level, resource] = [root, route.operation.resource];
    for (const name of names) {
      const field = mustGet(model.resources, resource).fields.get(
        lensOf(model, version, resource).fieldOf(name) ?? "",
      );
      const type = field?.type.kind === "array" ? field.type.items : field?.type;
      if (field === undefined || type?.kind !== "ref" || isSecret(field)) {
        throw malformed(`${quote(path)} cannot be expanded: ${resource} has no ref named ${quote(name)}.`);
      }
      if (!level.has(field.name)) level.set(field.name, new Map());
      [level, resource] = [mustGet(level, field.name), type.to];
    }
  }
  return root;
}
