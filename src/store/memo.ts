import type { Cell, Extent, Row } from "./database.js";
import { weigh } from "./weight.js";

interface Answer {
  readonly text: string;
  readonly parameters: readonly Cell[];
  /** Gone once it is forgotten under any of its extents. */
  rows: Promise<Row[]> | undefined;
}

const MOST_BYTES = 16 * 2 ** 20;
/** Under one table and key, where they are searched in turn. Each tenant of a batch may have its own. */
const MOST_ANSWERS = 256;

function drop(answers: readonly Answer[] = []): void {
  for (const answer of answers) answer.rows = undefined;
}

/**
 * What a transaction has read. Nobody else changes those rows, so an answer stands until the transaction
 * itself writes there, and a batch asks only once for what its writes share.
 */
export class Memo {
  readonly #tables = new Map<string, Map<Extent["key"], Answer[]>>();
  /** Of all answers since it was last empty. */
  #bytes = 0;

  recall([first]: readonly Extent[], text: string, parameters: readonly Cell[]): Promise<Row[]> | undefined {
    const isSame = (answer: Answer): boolean =>
      answer.rows !== undefined &&
      answer.text === text &&
      answer.parameters.every((cell, at) => cell === parameters[at]);
    return first && this.#tables.get(first.table)?.get(first.key)?.find(isSame)?.rows;
  }

  keep(
    extents: readonly Extent[],
    text: string,
    parameters: readonly Cell[],
    rows: Promise<Row[]>,
  ): Promise<Row[]> {
    const answer: Answer = { text, parameters, rows };
    for (const { table, key } of extents) {
      let keys = this.#tables.get(table);
      if (keys === undefined) this.#tables.set(table, (keys = new Map()));
      const answers = keys.get(key);
      if (answers === undefined) keys.set(key, [answer]);
      else if (answers.push(answer) > MOST_ANSWERS) drop(answers.splice(0, 1));
    }
    rows.then(
      (found) => {
        for (const row of found) this.#bytes += weigh(row);
        if ((this.#bytes += weigh(parameters)) > MOST_BYTES) this.forget();
      },
      // The next to ask may have more time.
      () => drop([answer]),
    );
    return rows;
  }

  /** Forgets what a change there may have outdated, or everything. */
  forget(extent?: Extent): void {
    if (extent === undefined) {
      this.#bytes = 0;
      return this.#tables.clear();
    }
    const keys = this.#tables.get(extent.table);
    if (keys === undefined) return;
    for (const key of extent.key === undefined ? keys.keys() : [extent.key, undefined]) {
      drop(keys.get(key));
      keys.delete(key);
    }
  }
}
