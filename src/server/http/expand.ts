import { Refusal } from "../../core/model/errors.js";
import { mustGet, type Model } from "../../core/model/model.js";
import { viewingIdOf } from "../../core/model/operations.js";
import { memberOf, membersOf, shownTypeOf } from "../../core/model/resource.js";
import { isSecret } from "../../core/model/value.js";
import { itemOf } from "../../core/model/walk.js";
import { NO_EXPANSION, type Expansion } from "../../core/render/record.js";
import { quote } from "../../core/values/text.js";
import { lensOf } from "../../core/versions/lens.js";
import type { Admitted } from "./message.js";
import type { QueryParameters } from "./query.js";

const DEEPEST = 4;

type Draft = Map<string, Draft>;

/** Reads `expand=owner,items.product`. The parameter may repeat, with or without brackets. */
export function readExpansion(
  model: Model,
  { route, version, actor }: Admitted,
  query: QueryParameters,
): Expansion {
  const { expand: parameter, operation } = route;
  const lists = parameter === undefined ? [] : query.takeAll(parameter);
  if (lists.length === 0) return NO_EXPANSION;
  const paths = lists.flatMap((list) => list.split(","));
  const prefix = operation.target === "many" ? route.list.expandPrefix : "";
  const root: Draft = new Map();
  for (const path of paths) {
    const refuse = (problem: string): Refusal =>
      new Refusal("malformed_request", `${quote(path)} ${problem}.`, { parameter, value: path });
    if (!path.startsWith(prefix))
      throw refuse(`cannot be expanded: on a list, a path starts with ${quote(prefix)}`);
    const names = path.slice(prefix.length).split(".");
    if (names.length > DEEPEST) throw refuse(`expands more than ${DEEPEST} levels`);
    let [level, resource] = [root, operation.resource];
    for (const [depth, name] of names.entries()) {
      const owner = mustGet(model.resources, resource);
      const field =
        [...membersOf(owner).values()].find(({ wireName }) => wireName === name) ??
        memberOf(
          owner,
          owner.computed.has(name) ? name : (lensOf(model, version, resource).fieldOf(name) ?? ""),
        );
      const type = field && itemOf(shownTypeOf(model.resources, field));
      if (field !== undefined && type?.kind === "file" && depth === names.length - 1) {
        level.set(field.name, new Map());
        break;
      }
      if (field === undefined || type?.kind !== "ref" || isSecret(field))
        throw refuse(`cannot be expanded: ${resource} has no ref named ${quote(name)}`);
      if (actor.pass?.operations?.has(viewingIdOf(type.to)) === false)
        throw new Refusal("forbidden", `These credentials do not allow ${viewingIdOf(type.to)}.`, {
          parameter,
        });
      if (!level.has(field.name)) level.set(field.name, new Map());
      [level, resource] = [mustGet(level, field.name), type.to];
    }
  }
  return root;
}
