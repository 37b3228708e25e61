import type { Operation } from "./resource.js";
import { expressionsOf } from "./value.js";

/** The variables that hold what a request sent. */
const SENT = ["self", "next", "input"];

/** Whether an operation's `set` gives a field its value. One that only reworks what was sent still needs that. */
export function isFilledBySet({ set, does }: Operation, name: string): boolean {
  const template = set.get(name);
  if (template === undefined) return false;
  return expressionsOf(template).every(({ reads }) => {
    const own = reads.filter(({ variable = "", path }) => SENT.includes(variable) && path[0] === name);
    // Released specs count on it that `self.x` demands the field wherever it stands, unless `has` asks about it or
    // one of its members, and that `self['x']` does so only where the expression could not do without.
    const isAsked = own.some(({ tested, use, path }) => tested && (path.length === 1 || use === "operand"));
    return !own.some(({ variable, path, tested, indexed, certain }) => {
      if (path.length > 1 || tested) return false;
      return (certain && (does === "makes" || variable !== "self")) || !(indexed || isAsked);
    });
  });
}
