import type { Operation } from "./resource.js";
import { expressionsOf } from "./value.js";

/** Whether an operation's `set` gives a field its value. One that only reworks what was sent still needs that. */
export function isFilledBySet({ set }: Operation, name: string): boolean {
  const template = set.get(name);
  if (template === undefined) return false;
  const path = String.raw`(?:self|next|input)\.${name}\b`;
  const [read, tested] = [new RegExp(String.raw`(?<![\w.])${path}`), new RegExp(String.raw`has\(\s*${path}`)];
  return !expressionsOf(template).some(({ source }) => read.test(source) && !tested.test(source));
}
