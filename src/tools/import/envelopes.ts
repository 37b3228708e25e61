// Where in a body the record or the list is.
import type { Json } from "../../core/model/json.js";
import { flat, singular } from "./names.js";
import { findVariant, literal, placeholderFor, variantOf } from "./placeholders.js";
import { choicesOf, isRecord, type Shape } from "./shape.js";

export interface Located {
  /** The members that lead to it. */
  readonly at: readonly string[];
  readonly record: Shape;
  /** The alternatives that the document gives, of which `record` is one. */
  readonly variants: readonly Shape[];
  /** The schema that has those alternatives. */
  readonly whole: Shape;
  /** The one member of `record`, where the body is just its value. */
  readonly bare?: string;
  /** Whether the list is to be left out when it is empty. */
  readonly mustHaveItems?: boolean;
  /** The member that each item wraps the record in. */
  readonly each?: string;
}

const WRAPPER =
  /^(data|results?|response|payload|items?|records?|values?|content|entries|elements|embedded|objects?|list|resources?|rows|hits)$/;
const BESIDE = /^(links?|errors?|warnings?|messages|meta|metadata|included)$/;

const hasId = (shape: Shape): boolean => [...shape.properties.keys()].some((name) => flat(name) === "id");
const isNamed = (name: string, noun: string): boolean => singular(flat(name)) === flat(noun);

export function located(at: readonly string[], shape: Shape): Located {
  return {
    at,
    record: variantOf(shape),
    variants: choicesOf(shape).length > 1 ? choicesOf(shape) : [],
    whole: shape,
  };
}

export function findRecord(whole: Shape, noun: string, at: readonly string[] = []): Located | undefined {
  const shape = variantOf(whole);
  if (!isRecord(shape)) return undefined;
  const inner = [...shape.properties].find(
    ([name, one]) =>
      isRecord(one.first) &&
      shape.properties.size <= 6 &&
      (isNamed(name, noun) || /^(data|result|response|payload|item|record)$/.test(flat(name))),
  );
  if (inner === undefined || hasId(shape) || at.length > 1) return located(at, whole);
  return findRecord(inner[1], noun, [...at, inner[0]]);
}

export function findList(whole: Shape, noun: string, at: readonly string[] = []): Located | undefined {
  const shape = variantOf(whole);
  if (shape.kind === "array") {
    const item = findRecord(shape.items, noun);
    const isWrapped = item?.at.length === 1 && shape.items.properties.size === 1;
    return item && (isWrapped ? { ...item, at, each: item.at[0] } : located(at, shape.items));
  }
  if (!isRecord(shape) || hasId(shape) || at.length > 1) return undefined;
  const members = [...shape.properties].filter(([name]) => !BESIDE.test(flat(name)) || isNamed(name, noun));
  const lists = members.filter(([, one]) => one.kind === "array");
  const named = members.filter(([name]) => isNamed(name, noun) || WRAPPER.test(flat(name)));
  const isAlone =
    lists.length === 1 &&
    members.every(
      ([name, one]) =>
        one.kind === "array" ||
        /page|pagin|total|count|next|prev|more|cursor|limit|offset|object|kind|token|size|^(ok|success|status|href|self|duration)$/i.test(
          name,
        ),
    );
  return [...named, ...(isAlone ? lists : [])]
    .map(([name, one]) => {
      const found = findList(one, noun, [...at, name]);
      return found && (one.bound("minItems") ?? 0) > 0 && !shape.requires(name)
        ? { ...found, mustHaveItems: true }
        : found;
    })
    .find((found) => found !== undefined);
}

export interface Filling {
  /** The template for a member that the runtime knows, if it is one. */
  readonly known: (name: string, shape: Shape, required: boolean) => Json | undefined;
  /** Receives the name of each member that got a placeholder. */
  readonly placeholders: string[];
}

/** A template for an object: `inner` at the end of `at`, known members, and placeholders for other required ones. */
export function fill(
  whole: Shape,
  filling: Filling,
  at?: readonly string[],
  inner: Json = null,
  depth = 0,
): Json {
  if (at?.length === 0) return inner;
  const shape = variantOf(whole);
  if (at !== undefined && shape.kind === "array")
    return [fill(shape.items, filling, at.slice(1), inner, depth + 1)];
  const entries = [...shape.properties].flatMap(([name, one]): [string, Json][] => {
    if (name === at?.[0]) return [[name, fill(one, filling, at.slice(1), inner, depth + 1)]];
    const required = shape.requires(name) && !one.is("writeOnly");
    const known = filling.known(name, one.first, required);
    if (known !== undefined) return [[name, known]];
    if (!required && findVariant(one) === undefined) return [];
    if (isRecord(one.first) && depth < 2) {
      const placeholders: string[] = [];
      const nested = fill(one, { ...filling, placeholders }, undefined, null, depth + 1);
      if (!required && !/"=[^=]/.test(JSON.stringify(nested))) return [];
      filling.placeholders.push(...placeholders);
      return [[name, nested]];
    }
    if (!required) return [];
    filling.placeholders.push(name);
    return [[name, literal(placeholderFor(one, name, 1))]];
  });
  return Object.fromEntries(entries);
}
