// Values for requests, from the document's schemas.
import { fits, placeholderFor } from "../../dist/tools/import/placeholders.js";

let serial = 1000;

/** A single value, and where the schema allows it, one that no earlier call gave. */
export function fresh(shape) {
  serial++;
  const guesses = [
    serial,
    `text${serial}`,
    String(serial),
    `00000000-0000-4000-8000-${String(serial).padStart(12, "0")}`,
  ];
  const isOpen = shape.kind === "any" && shape.variants.length === 0;
  return isOpen
    ? guesses[1]
    : (guesses.find((guess) => fits(shape.first, guess)) ?? placeholderFor(shape, "sample"));
}

/** With `full`, it has the optional members of the first levels too. */
export function sample(whole, full, depth = 0) {
  const shape = whole.first;
  if (shape.kind === "array") {
    const length = Math.min(
      Math.max(shape.bound("minItems") ?? 0, full && depth < 4 ? 1 : 0),
      shape.bound("maxItems") ?? 9,
    );
    return Array.from({ length }, () => sample(shape.items, full, depth + 1));
  }
  if (shape.kind !== "object") return fresh(shape);
  if (shape.values !== undefined && shape.properties.size === 0 && (full || shape.bound("minProperties") > 0))
    return { 0: sample(shape.values, full, depth + 1) };
  const members = [...shape.properties].filter(
    ([name, one]) =>
      !one.is("readOnly") && one.enum?.length !== 0 && (shape.requires(name) || (full && depth < 4)),
  );
  return Object.fromEntries(members.map(([name, one]) => [name, sample(one, full, depth + 1)]));
}
