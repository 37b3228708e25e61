import type { Cell, Row } from "../database.js";

const READ = /^SELECT [^()]+? FROM "?(\w+)"? WHERE nf_tenant = \?(.*)$/s;
/** Another table, a lock, or a function, whose value may change by itself. */
const UNSETTLED = /\bFROM\b|\bFOR\b|\w\(|current_/i;
const WRITE = /^(?:INSERT INTO|UPDATE|DELETE FROM) "?(\w+)"? /;
const LARGEST_ANSWER = 100;

/**
 * What a transaction has read of the tenant whose lock it holds. Nobody else changes those rows, so an answer
 * stands until the transaction itself writes to its table, and a batch asks only once for what its writes share.
 */
export class Memo {
  readonly #tenant: string | undefined;
  readonly #tables = new Map<string, Map<string, Promise<Row[]>>>();

  constructor(tenant: string | undefined) {
    this.#tenant = tenant;
  }

  async recall(text: string, parameters: readonly Cell[], read: () => Promise<Row[]>): Promise<Row[]> {
    const [, table, rest = ""] =
      (this.#tenant !== undefined && parameters[0] === this.#tenant && READ.exec(text)) || [];
    if (table === undefined || UNSETTLED.test(rest)) return read();
    let answers = this.#tables.get(table);
    if (answers === undefined) this.#tables.set(table, (answers = new Map()));
    const key = JSON.stringify(parameters) + text;
    let answer = answers.get(key);
    if (answer === undefined) answers.set(key, (answer = read()));
    const rows = await answer;
    if (rows.length > LARGEST_ANSWER) answers.delete(key);
    return [...rows];
  }

  /** Forgets what a statement may change: one table's answers, or all if it is not plain which. */
  forget(text: string): void {
    const table = WRITE.exec(text)?.[1];
    if (table === undefined) this.#tables.clear();
    else this.#tables.delete(table);
  }
}
