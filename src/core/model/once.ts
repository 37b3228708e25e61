/** Works something out once for each part of a model, and forgets it with the model. */
export function once<Part extends object, T>(build: (part: Part) => T): (part: Part) => T {
  const known = new WeakMap<Part, T>();
  return (part) => {
    let result = known.get(part);
    if (result === undefined) known.set(part, (result = build(part)));
    return result;
  };
}
