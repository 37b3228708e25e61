// Compares what a step got with what it expects.
import { parseExact } from "../../core/model/exact-json.js";
import { getOwn, isList, isObject, type Json, type JsonObject, type Path } from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { MEDIA_TYPES } from "../../core/model/requests.js";
import type { Version } from "../../core/model/versions.js";
import { parseDecimal } from "../../core/values/decimal.js";
import { mapLeaves } from "../../core/versions/paths.js";
import { errorOf } from "../../core/versions/view.js";
import { readPairs } from "../../core/wire/pairs.js";
import { findPath } from "../../tools/client/places.js";
import { Mismatch } from "./expressions.js";
import { ANY_STATUS, type Got } from "./format.js";
import { show } from "./stage.js";

/** JSON and forms as data, and all else as text. An integer that a double would round is text too. */
export function parseBody(text: string | undefined, type = ""): Json | undefined {
  if (type.startsWith(MEDIA_TYPES.form)) return Object.fromEntries(readPairs(text ?? ""));
  if (!text || !/[/+]json\b/i.test(type)) return text || undefined;
  try {
    return mapLeaves(parseExact(text) as Json, [], (leaf) =>
      typeof leaf === "bigint" ? String(leaf) : leaf,
    );
  } catch {
    return text;
  }
}

function isEqual(expected: Json, got: Json | undefined): boolean {
  // YAML reads an amount that has no quotes as a number.
  if (typeof expected === "number" && typeof got === "string")
    return parseDecimal(got)?.equals(expected) === true;
  return expected === (got ?? null);
}

function toName(path: Path): string {
  return path
    .map((step, at) => (typeof step === "number" ? `[${step}]` : at === 0 ? step : `.${step}`))
    .join("");
}

function differ(path: Path, expected: string, got: string): Mismatch[] {
  return [new Mismatch(["expect", ...path], `${toName(path)}\n  expected: ${expected}\n       got: ${got}`)];
}

/** An object may have more members than are expected. A list has just the items, in order. */
export function compare(expected: Json, got: Json | undefined, path: Path = []): Mismatch[] {
  if (isObject(expected) && isObject(got))
    return Object.entries(expected).flatMap(([key, part = null]) => {
      const name = path.join() === "headers" ? key.toLowerCase() : key;
      return compare(part, getOwn(got, name), [...path, key]);
    });
  if (!isList(expected) || !isList(got))
    return isEqual(expected, got) ? [] : differ(path, show(expected), show(got));
  if (expected.length === got.length)
    return expected.flatMap((item, at) => compare(item, got[at], [...path, at]));
  const tell = (list: readonly Json[]): string =>
    `${list.length} item${list.length === 1 ? "" : "s"}: ${show(list)}`;
  return differ(path, tell(expected), tell(got));
}

/** Whether a reply could be this error of the spec, going by its status and its code. */
function looksLike(model: Model, version: Version, name: string, { status, body }: Got): boolean {
  const own = [...model.endpoints.routes.flatMap(({ errors }) => errors), ...model.errors.cases];
  const usual = errorOf(model, version, name);
  const ways = [usual, ...own.filter(({ errors }) => errors?.has(name) !== false)];
  const hasCode = (path: readonly string[]): boolean => {
    const shown = path.reduce((outer, key) => (isObject(outer) ? getOwn(outer, key) : undefined), body);
    return ways.some(({ code }) => code !== undefined && (code.kind !== "literal" || code.value === shown));
  };
  const paths = ways.flatMap((way) =>
    [findPath(way.body, "error.code")].filter((path) => path !== undefined),
  );
  return ways.some((way) => way.status === status) && (paths.length === 0 || paths.some(hasCode));
}

function describe({ status, error, body }: Got): string {
  return [status, error, body === undefined ? undefined : show(body, 400)]
    .filter(Boolean)
    .map(String)
    .join(" ");
}

/**
 * Whether a call was taken or refused as expected. Unless it says otherwise, it is to be taken.
 * `isOurs` says that `got` has the name of its error.
 */
export function compareOutcome(
  model: Model,
  version: Version,
  { status, error }: JsonObject,
  got: Got,
  isOurs: boolean,
): Mismatch[] {
  if (typeof error === "string" && !(isOurs ? got.error === error : looksLike(model, version, error, got)))
    return differ(["error"], error, describe(got));
  if (typeof status === "number" && status !== got.status)
    return differ(["status"], String(status), describe(got));
  const isRefused = got.error !== undefined || Number(got.status) >= 400;
  if (!isRefused || status === ANY_STATUS || (status ?? error) !== undefined) return [];
  return [new Mismatch([], `It was refused.\n  expected: a success\n       got: ${describe(got)}`)];
}
