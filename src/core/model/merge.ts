const NOTHING = {};

/**
 * `{ ...base, ...more }`, for the request path. V8 clones the object that a literal starts with, and
 * adding a key to a clone takes ten times as long as copying both into an empty object.
 */
export function merge<Base extends object, More extends object | undefined>(
  base: Base,
  more: More,
): Base & NonNullable<More> {
  return { ...NOTHING, ...base, ...more } as Base & NonNullable<More>;
}

/** `{ ...values, [name]: value }`, for the request path too. A literal with a computed key is slow to make. */
export function withValue<T>(values: Readonly<Record<string, T>>, name: string, value: T): Record<string, T> {
  const copy = { ...values };
  copy[name] = value;
  return copy;
}
