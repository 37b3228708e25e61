const NOTHING = {};

/**
 * `{ ...base, ...more }`, for the request path. V8 clones the object that a literal starts with, and
 * adding a key to a clone takes ten times as long as copying both into an empty object.
 * `bench/cpu.js` measures what that is worth.
 */
export function merge<Base extends object, More extends object | undefined>(
  base: Base,
  more: More,
): Base & NonNullable<More> {
  return { ...NOTHING, ...base, ...more } as Base & NonNullable<More>;
}
