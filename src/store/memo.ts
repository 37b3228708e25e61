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
  /** The latest answer for each table and key. One stands while it is under all of its extents. */
  readonly #tables = new Map<string, Map<Extent["key"], Answer>>();

  recall(extents: readonly Extent[], text: string, parameters: readonly Cell[]): Promise<Row[]> | undefined {
    const [answer, ...others] = extents.map(({ table, key }) => this.#tables.get(table)?.get(key));
    const same = answer?.text === text && answer.parameters.every((cell, at) => cell === parameters[at]);
    return same && others.every((other) => other === answer) ? answer.rows : undefined;
  }

  keep(
    extents: readonly Extent[],
    text: string,
    parameters: readonly Cell[],
    rows: Promise<Row[]>,
  ): Promise<Row[]> {
    const answer = { text, parameters, rows };
    for (const { table, key } of extents) {
      let answers = this.#tables.get(table);
      if (answers === undefined) this.#tables.set(table, (answers = new Map()));
      answers.set(key, answer);
    }
    return rows;
  }

  /** Forgets what a change there may have outdated, or everything. */
  forget(extent?: Extent): void {
    if (extent === undefined) return this.#tables.clear();
    if (extent.key === undefined) return void this.#tables.delete(extent.table);
    const answers = this.#tables.get(extent.table);
    answers?.delete(extent.key);
    answers?.delete(undefined);
  }
}
