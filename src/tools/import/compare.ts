// How two schemas of one value relate.
import { fits } from "./placeholders.js";
import { choicesOf, isFree, isNumeric, isScalar, type Shape } from "./shape.js";

const DEEPEST = 6;

const isSameKind = (one: Shape, other: Shape): boolean =>
  one.kind === other.kind || (isNumeric(one) && isNumeric(other));

/** Whether some single value passes both. */
function overlap(one: Shape, other: Shape): boolean {
  const both = one.and([other]);
  const [format, its] = [one.text("format"), other.text("format")];
  if (
    one.kind === "string" &&
    format !== its &&
    [format, its].every((name) => /^(date|date-time|uuid|email|uri)$/.test(name ?? ""))
  )
    return false;
  return both.enum?.some((value) => fits(both, value)) !== false || one.enum?.length === 0;
}

/** Whether one stored value can stand for both schemas. `depth` counts the levels that are left. */
export function agree(one: Shape, other: Shape, depth = DEEPEST): boolean {
  if (one.isSameAs(other) || isFree(other)) return true;
  if (one.variants.length + other.variants.length > 0)
    return choicesOf(one).some((mine) => choicesOf(other).some((theirs) => agree(mine, theirs, depth)));
  if (!isSameKind(one, other)) return false;
  if (isScalar(one)) return overlap(one, other);
  if (depth === 0) return true;
  if (one.kind === "array") return agree(one.items, other.items, depth - 1);
  if (one.values !== undefined && other.values !== undefined && !agree(one.values, other.values, depth - 1))
    return false;
  return [...one.properties].every(([name, member]) => {
    const twin = other.properties.get(name);
    return twin === undefined || agree(member, twin, depth - 1);
  });
}

/** Whether a schema, at any depth, forbids a member that the other has. */
function excludes(one: Shape, other: Shape, depth = DEEPEST): boolean {
  if (one.isSameAs(other) || depth === 0) return false;
  if (one.kind === "array") return excludes(one.items, other.items, depth - 1);
  return [...other.properties].some(([name, inner]) => {
    const twin = one.properties.get(name);
    return twin === undefined ? one.closed : excludes(twin, inner, depth - 1);
  });
}

/** Whether two replies can show the same stored value. */
export function showAlike(one: Shape, other: Shape): boolean {
  return (agree(one, other) || agree(other, one)) && !excludes(one, other) && !excludes(other, one);
}

function isAsTight(sent: Shape, shown: Shape): boolean {
  return (
    ["pattern", "multipleOf", "uniqueItems", ...(sent.kind === "string" ? ["format"] : [])].every((keyword) =>
      shown.all(keyword).every((value) => sent.all(keyword).includes(value)),
    ) &&
    ["imum", "Length", "Items", "Properties"].every(
      (end) =>
        (sent.bound(`min${end}`) ?? -Infinity) >= (shown.bound(`min${end}`) ?? -Infinity) &&
        (sent.bound(`max${end}`) ?? Infinity) <= (shown.bound(`max${end}`) ?? Infinity),
    )
  );
}

/** Whether all that a request may send can be shown just as it was sent. */
export function covers(sent: Shape, shown: Shape, assumed = new Map<string, boolean>()): boolean {
  if (isFree(shown)) return true;
  const pair = `${sent.identity} ${shown.identity}`;
  if (!assumed.has(pair)) {
    // Schemas may hold themselves.
    assumed.set(pair, true);
    assumed.set(
      pair,
      compare(sent, shown, (one, other) => covers(one, other, assumed)),
    );
  }
  return assumed.get(pair) === true;
}

function compare(sent: Shape, shown: Shape, inner: (one: Shape, other: Shape) => boolean): boolean {
  if (sent.variants.length > 0) return sent.variants.every((variant) => inner(variant, shown));
  if (shown.variants.length > 0) return shown.variants.some((variant) => inner(sent, variant));
  if (sent.kind !== shown.kind && !(sent.kind === "integer" && shown.kind === "number")) return false;
  if (isScalar(sent))
    return (
      sent.enum?.every((value) => !fits(sent, value) || fits(shown, value)) ??
      (shown.enum === undefined && isAsTight(sent, shown))
    );
  if (!isAsTight(sent, shown)) return false;
  if (sent.kind === "array") return inner(sent.items, shown.items);
  const rest = (name?: string): Shape | undefined =>
    (name === undefined ? undefined : shown.properties.get(name)) ?? shown.values;
  return (
    [...shown.properties.keys()].every(
      (name) =>
        !shown.requires(name) || (sent.requires(name) && sent.properties.get(name)?.is("readOnly") === false),
    ) &&
    [...sent.properties].every(([name, member]) => {
      const twin = rest(name);
      return !member.is("writeOnly") && (twin === undefined ? !shown.closed : inner(member, twin));
    }) &&
    (sent.properties.size > 0 ||
      (shown.properties.size === 0 && inner(sent.values ?? sent.items, rest() ?? shown.items)))
  );
}
