// Compares what a step got with what it expects.
import { parseExact } from "../../core/model/exact-json.js";
import {
  getOwn,
  isList,
  isObject,
  nestsDeeper,
  type Json,
  type JsonObject,
  type Path,
} from "../../core/model/json.js";
import type { Model } from "../../core/model/model.js";
import { MEDIA_TYPES } from "../../core/model/requests.js";
import type { Version } from "../../core/model/versions.js";
import { parseDecimal } from "../../core/values/decimal.js";
import { count } from "../../core/values/text.js";
import { mapLeaves } from "../../core/versions/paths.js";
import { errorOf } from "../../core/versions/view.js";
import { readPairs } from "../../core/wire/pairs.js";
import { findPath } from "../../tools/client/places.js";
import { Mismatch } from "./expressions.js";
import type { Got } from "./format.js";
import { DEEPEST, show } from "./stage.js";

/** JSON and forms as data, and all else as text. An integer that a double would round is text too. */
export function parseBody(text: string | undefined, type = ""): Json | undefined {
  if (type.startsWith(MEDIA_TYPES.form)) return Object.fromEntries(readPairs(text ?? ""));
  if (!text || !/[/+]json\b/i.test(type)) return text || undefined;
  try {
    const tree = parseExact(text) as Json;
    if (nestsDeeper(tree, DEEPEST)) return text;
    return mapLeaves(tree, [], (leaf) => (typeof leaf === "bigint" ? String(leaf) : leaf));
  } catch {
    return text;
  }
}

function isEqual(expected: Json, got: Json | undefined): boolean {
  // YAML reads an amount that has no quotes as a number.
  if (typeof expected === "number" && typeof got === "string")
    return !/^-?0\d/.test(got) && parseDecimal(got)?.equals(expected) === true;
  return expected === (got ?? null);
}

function toName(path: Path): string {
  return path
    .map((step, at) => (typeof step === "number" ? `[${step}]` : at === 0 ? step : `.${step}`))
    .join("");
}

/** What is expected has no counterpart at all, as when its name is misspelt. */
export class Absent extends Mismatch {}

function differ(path: Path, expected: string, got: string, Kind = Mismatch): Mismatch[] {
  return [new Kind(["expect", ...path], `${toName(path)}\n  expected: ${expected}\n       got: ${got}`)];
}

/** An object may have more members than are expected. A list has just the items, in order. */
export function compare(expected: Json, got: Json | undefined, path: Path = []): Mismatch[] {
  if (isObject(expected) && isObject(got))
    return Object.entries(expected).flatMap(([key, part = null]) => {
      const name = path.join() === "headers" ? key.toLowerCase() : key;
      return compare(part, getOwn(got, name), [...path, key]);
    });
  if (got === undefined && expected !== null) return differ(path, show(expected), show(got), Absent);
  if (!isList(expected) || !isList(got))
    return isEqual(expected, got) ? [] : differ(path, show(expected), show(got));
  if (expected.length === got.length)
    return expected.flatMap((item, at) => compare(item, got[at], [...path, at]));
  const tell = (list: readonly Json[]): string => `${count(list.length, "item")}: ${show(list)}`;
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

export interface Asked {
  readonly version: Version;
  /** That of its route's own reply, which may be a redirect. */
  readonly status?: number;
  /** What it gets has the name of its error. */
  readonly isLocal: boolean;
}

/** Whether a call was taken or refused as expected. Unless it says otherwise, it is to be taken. */
export function compareOutcome(
  model: Model,
  asked: Asked,
  { status, error }: JsonObject,
  got: Got,
): Mismatch[] {
  if (
    typeof error === "string" &&
    !(asked.isLocal ? got.error === error : looksLike(model, asked.version, error, got))
  )
    return differ(["error"], error, describe(got));
  if (typeof status === "number" && status !== got.status)
    return differ(["status"], String(status), describe(got));
  const isRefused = got.error !== undefined || (Number(got.status) >= 300 && got.status !== asked.status);
  if (!isRefused || (status ?? error) !== undefined) return [];
  return [new Mismatch([], `It was refused.\n  expected: a success\n       got: ${describe(got)}`)];
}
