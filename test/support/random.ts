import { hash } from "node:crypto";

/** Gives the same choices for the same seed. */
export function seeded(seed) {
  let drawn = 0;
  const below = (bound: number) => hash("sha256", `${seed} ${drawn++}`, "buffer").readUInt32BE() % bound;
  return { below, pick: <T>(items: readonly T[]) => items[below(items.length)] };
}
