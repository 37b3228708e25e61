// What a field type needs to tell of its constraints in a document.
import type { ValueType } from "../../model/value.js";

export type Sentence = string | false | undefined;

/** How the document writes things. */
export interface Words {
  readonly code: (value: string | number) => string;
  readonly codes: (values: Iterable<string | number>, last: "and" | "or") => string;
  readonly count: (number: number, noun: string) => string;
  readonly noun: (resource: string) => string;
  readonly name: (type: ValueType) => string;
  /** The constraints of a part, after `prefix`. */
  readonly each: (prefix: string, type: ValueType | undefined) => Sentence;
}

export function describeSize(
  floor: number | undefined,
  ceiling: number | undefined,
  unit: string,
  { count }: Words,
): Sentence {
  if (ceiling === undefined) return floor !== undefined && floor > 0 && `At least ${count(floor, unit)}.`;
  if (floor === ceiling) return `Exactly ${count(ceiling, unit)}.`;
  return `${floor === undefined ? "At most" : `${floor} to`} ${count(ceiling, unit)}.`;
}

export function describeChoices(
  choices: readonly (string | number)[] | undefined,
  { codes }: Words,
): Sentence {
  return choices && `${choices.length > 1 ? "One of" : "Always"} ${codes(choices, "or")}.`;
}
