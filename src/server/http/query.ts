import { Refusal } from "../../core/model/errors.js";
import { isList, isObject, type Json } from "../../core/model/json.js";
import type { RequestFormat } from "../../core/model/requests.js";
import { suggest } from "../../core/model/suggest.js";
import { quote } from "../../core/values/text.js";
import { toBrackets } from "../../core/wire/brackets.js";
import { escapesUtf8, readPair, splitPairs, type Pair } from "../../core/wire/pairs.js";
import { malformed } from "./message.js";

export type { Pair };

const MOST_PARAMETERS = 1000;

/** `problem` reads on from the parameter's name. */
export function badParameter(parameter: string, problem: string, value?: string): Refusal {
  const message = `The query parameter ${quote(parameter)} ${problem}`;
  return new Refusal("malformed_request", /[.?]$/.test(message) ? message : `${message}.`, {
    parameter,
    value,
  });
}

export function parsePairs(text: string, what: string, most: number): Pair[] {
  const parts = splitPairs(text);
  if (parts.length > most) throw malformed(`The ${what} may have at most ${most} parameters.`);
  if (!escapesUtf8(text)) throw malformed(`The ${what} has escapes that are not valid UTF-8.`);
  return parts.map(readPair);
}

/** The name before any brackets. */
export function headOf(name: string): string {
  const open = name.indexOf("[");
  return open > 0 && name.endsWith("]") ? name.slice(0, open) : name;
}

/** JSON as parameters: `{a: {b: [1, 2]}}` is `a[b]=1&a[b]=2`. */
export function toPairs(value: Json | undefined, path: readonly string[] = []): Pair[] {
  if (value === undefined || value === null) return [];
  if (isList(value)) return value.flatMap((item) => toPairs(item, path));
  if (isObject(value)) return Object.entries(value).flatMap(([key, item]) => toPairs(item, [...path, key]));
  return [[toBrackets(path), String(value)]];
}

/** A query string. Each reader takes the parameters that are its own, and what nobody takes is unknown. */
export class QueryParameters {
  #left: Pair[];
  readonly #asked: string[] = [];

  constructor(query: string) {
    this.#left = query === "" ? [] : parsePairs(query, "query", MOST_PARAMETERS);
  }

  /** What has not been taken. */
  get pairs(): readonly Pair[] {
    return this.#left;
  }

  /** Adds parameters that came some other way. */
  add(pairs: readonly Pair[]): void {
    if (this.#left.length + pairs.length > MOST_PARAMETERS)
      throw malformed(`A request may have at most ${MOST_PARAMETERS} parameters.`);
    this.#left = [...this.#left, ...pairs];
  }

  takeWhere(test: (name: string) => boolean): Pair[] {
    if (this.#left.length === 0) return [];
    const taken = this.#left.filter(([name]) => test(name));
    if (taken.length > 0) this.#left = this.#left.filter(([name]) => !test(name));
    return taken;
  }

  /** The values of `name`, `name[]` and `name[0]`, in the order they came in. */
  takeAll(name: string): string[] {
    this.#asked.push(name);
    return this.takeWhere((sent) => sent === name || withoutIndex(sent) === name).map(([, value]) => value);
  }

  /** A parameter without a name is one that is not offered. */
  take(name: string | undefined): string | undefined {
    if (name === undefined) return undefined;
    const [value, second] = this.takeAll(name);
    if (second !== undefined) throw badParameter(name, "is given more than once");
    return value;
  }

  /** Refuses what is left, unless the format ignores it. `others` gives further names for "did you mean". */
  finish(format: RequestFormat, others?: () => string[]): void {
    if (format.unknownParameters === "ignore" || this.#left.length === 0) return;
    this.takeWhere((name) => format.ignore.includes(name) || format.ignore.includes(headOf(name)));
    this.refuseRest(others);
  }

  refuseRest(others: () => string[] = (): string[] => []): void {
    for (const [name] of this.#left) {
      const hint = suggest(name, new Set([...this.#asked, ...others()]));
      throw badParameter(name, `is not known here.${hint === undefined ? "" : ` ${hint}`}`);
    }
  }
}

export function withoutIndex(name: string): string {
  return name.replace(/\[\d{0,9}\]$/, "");
}
