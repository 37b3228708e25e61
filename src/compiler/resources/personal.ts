// What personal fields ask of the spec as a whole.
import { listPointers } from "../../core/model/family.js";
import { isPersonal, reachesPersonal } from "../../core/model/personal.js";
import { EVENT_RESOURCE } from "../../core/model/resource.js";
import type { Context } from "../language/context.js";

export function completePersonal({ resources, reporter }: Context): void {
  const log = resources.get(EVENT_RESOURCE);
  if (log !== undefined && [...resources.values()].some(isPersonal)) log.mentions = true;
  // A copy, as what is worked out from it is remembered, and these resources are not complete.
  const declared = new Map(resources);
  for (const pointer of [...declared.values()].flatMap((target) => listPointers(declared, target))) {
    const { source, field } = pointer;
    if (field.onErase !== undefined && !reachesPersonal(declared, pointer))
      reporter.reportIdle(
        ["resources", source.name, "fields", field.name, "onErase"],
        "where it leads to nothing personal",
      );
  }
}
