// Values for requests, from the document's schemas. Each is valid by its own schema. `twins` are the other schemas
// of the same member, as in replies, and a value that they allow too is preferred.
import { toRegExp } from "./replies.js";
import { agree } from "../../dist/tools/import/compare.js";
import { fits, placeholderFor, variantOf } from "../../dist/tools/import/placeholders.js";
import { choicesOf, isFile, isFree, isScalar } from "../../dist/tools/import/shape.js";

let serial = 1000;

/** The importer passes over a pattern that RE2 cannot run, and a request must match it all the same. */
function isValid(shape, value) {
  return (
    fits(shape, value) &&
    (typeof value !== "string" || shape.all("pattern").every((one) => toRegExp(one).test(value)))
  );
}

function leastOf(shape) {
  try {
    return [placeholderFor(shape, "sample")];
  } catch {
    return [];
  }
}

/** A single value, and where the schema allows it, one that no earlier call gave. */
export function fresh(whole, twins = []) {
  serial++;
  if (isFree(whole) && whole.enum === undefined) return `text${serial}`;
  const shape = whole.first;
  const alike = twins.flatMap(
    (twin) => choicesOf(twin).find((one) => one.kind === shape.kind && agree(shape, one)) ?? [],
  );
  const both = shape.and(alike);
  const [least] = [...leastOf(both), ...leastOf(shape)];
  const guesses = [
    serial,
    `text${serial}`,
    String(serial),
    `00000000-0000-4000-8000-${String(serial).padStart(12, "0")}`,
    `text${serial}@example.com`,
    `https://example.com/${serial}`,
    `192.0.${serial >> 8}.${serial & 255}`,
    new Date(serial * 86_400_000).toISOString().slice(0, 10),
    ...(typeof least === "string" ? [least.slice(0, -4) + serial, least + serial] : []),
    least,
    ...shape.all("example"),
    ...alike.flatMap((one) => one.enum ?? []),
  ].filter((guess) => isValid(shape, guess));
  // Where the twins disagree, the earlier ones count.
  const narrow = (left, twin) =>
    left.some((guess) => isValid(twin, guess)) ? left.filter((guess) => isValid(twin, guess)) : left;
  return alike.reduce(narrow, guesses)[0] ?? placeholderFor(shape, "sample");
}

export const upload = (type = "application/octet-stream") => new Blob([`bytes${++serial}`], { type });

function sampleChoice(whole, options, depth) {
  const isShown = (choice) => options.twins.every((twin) => agree(choice, twin));
  const choices = [...new Set([variantOf(whole), ...choicesOf(whole)])].toSorted(
    (a, b) => isShown(b) - isShown(a),
  );
  for (const choice of depth < 6 ? choices : []) {
    for (const full of new Set([options.full, false])) {
      const value = sample(choice, { ...options, full }, depth);
      if (options.file !== undefined || fits(whole, value)) return value;
    }
  }
  return sample(choices[0], options, depth);
}

/** With `full`, it has the optional members of the first levels too. With `file`, files are of that type. */
export function sample(shape, { full = false, twins = [], file, isReply } = {}, depth = 0) {
  if (depth > 16) return placeholderFor(shape, "sample");
  if (shape.variants.length > 0) return sampleChoice(shape, { full, twins, file, isReply }, depth);
  if (file !== undefined && shape.kind !== "array" && isFile(shape)) return upload(file);
  const alike = twins.flatMap((twin) => choicesOf(twin).find((one) => agree(shape, one)) ?? twin);
  const inside = (own, pick) =>
    sample(own, { full, file, isReply, twins: alike.flatMap((twin) => pick(twin) ?? []) }, depth + 1);
  if (!isScalar(shape) && shape.enum?.length > 0) return shape.enum[0];
  if (shape.kind === "array") {
    const both = shape.and(alike.filter(({ kind }) => kind === "array"));
    const length = Math.min(
      Math.max(both.bound("minItems") ?? 0, (full && depth < 4) || isFile(shape) ? 1 : 0),
      shape.bound("maxItems") ?? 99,
    );
    return Array.from({ length }, () => inside(shape.items, (twin) => twin.items));
  }
  if (shape.kind !== "object") return fresh(shape, twins);
  const least = shape.bound("minProperties") ?? 0;
  const isOpen = shape.values !== undefined || (depth === 0 && !shape.closed);
  if (shape.properties.size === 0 && ((isOpen && full) || least > 0))
    return { 0: inside(shape.values ?? shape.items, (twin) => twin.values) };
  const members = [...shape.properties].filter(
    ([name, one], index) =>
      !one.is(isReply ? "writeOnly" : "readOnly") &&
      one.enum?.length !== 0 &&
      (shape.requires(name) || index < least || (full && depth < 4)),
  );
  const entries = members.map(([name, one]) => [name, inside(one, (twin) => twin.properties.get(name))]);
  // An optional member is left out if its own schema refuses the value, as where its alternatives overlap.
  const isSendable = ([name, value]) =>
    shape.requires(name) || file !== undefined || isValid(shape.properties.get(name), value);
  return Object.fromEntries(entries.filter(isSendable));
}
