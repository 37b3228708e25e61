import type { Cell, Extent, Row } from "./database.js";

interface Answer {
  readonly text: string;
  readonly parameters: readonly Cell[];
  readonly rows: Promise<Row[]>;
}

/**
 * What a transaction has read. Nobody else changes those rows, so an answer stands until the transaction
 * itself writes there, and a batch asks only once for what its writes share.
 */
export class Memo {
  /** The latest answer for each area and key. */
  readonly #areas = new Map<string, Map<Extent["key"], Answer>>();

  recall({ area, key }: Extent, text: string, parameters: readonly Cell[]): Promise<Row[]> | undefined {
    const answer = this.#areas.get(area)?.get(key);
    const same = answer?.text === text && answer.parameters.every((cell, at) => cell === parameters[at]);
    return same ? answer.rows : undefined;
  }

  keep(
    { area, key }: Extent,
    text: string,
    parameters: readonly Cell[],
    rows: Promise<Row[]>,
  ): Promise<Row[]> {
    let answers = this.#areas.get(area);
    if (answers === undefined) this.#areas.set(area, (answers = new Map()));
    answers.set(key, { text, parameters, rows });
    return rows;
  }

  /** Forgets what a change there may have outdated, or everything. */
  forget(extent?: Extent): void {
    if (extent === undefined) return this.#areas.clear();
    if (extent.key === undefined) return void this.#areas.delete(extent.area);
    const answers = this.#areas.get(extent.area);
    answers?.delete(extent.key);
    answers?.delete(undefined);
  }
}
