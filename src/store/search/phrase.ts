// Pieces of a statement that carry their parameters, so that they can be nested and repeated.
import type { Cell } from "../database.js";

export interface Phrase {
  readonly text: string;
  readonly cells: readonly Cell[];
}

/** A string is SQL. Values come in only as the cells of a phrase. */
type Part = Phrase | string;

function concatenate(parts: readonly Part[], between: (index: number) => string): Phrase {
  let text = between(0);
  const cells: Cell[] = [];
  for (let index = 0; index < parts.length; index++) {
    const part = parts[index] ?? "";
    if (typeof part !== "string") for (const cell of part.cells) cells.push(cell);
    text += (typeof part === "string" ? part : part.text) + between(index + 1);
  }
  return { text, cells };
}

export function phrase(texts: TemplateStringsArray, ...parts: readonly Part[]): Phrase {
  return concatenate(parts, (index) => texts[index] ?? "");
}

export function joinPhrases(parts: readonly Part[], separator: string): Phrase {
  return concatenate(parts, (index) => (index === 0 || index === parts.length ? "" : separator));
}

/** From a function that adds to a list of parameters. */
export function capture(print: (cells: Cell[]) => string): Phrase {
  const cells: Cell[] = [];
  return { text: print(cells), cells };
}
