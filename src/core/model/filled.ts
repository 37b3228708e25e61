import type { Operation } from "./resource.js";
import { expressionsOf } from "./value.js";

/** The variables that hold what a request sent. */
const SENT = ["self", "next", "input"];

/** Whether an operation's `set` gives a field its value. One that only reworks what was sent still needs that. */
export function isFilledBySet({ set }: Operation, name: string): boolean {
  const template = set.get(name);
  if (template === undefined) return false;
  return expressionsOf(template).every(({ reads }) => {
    const own = reads.filter(
      ({ variable = "", path }) => SENT.includes(variable) && path.length === 1 && path[0] === name,
    );
    return own.length === 0 || own.some(({ tested }) => tested);
  });
}
