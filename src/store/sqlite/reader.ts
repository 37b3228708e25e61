import type { Cell, Row, Sql } from "../database.js";
import type { Connection } from "./connection.js";

interface Read {
  readonly text: string;
  readonly parameters: readonly Cell[] | undefined;
  readonly resolve: (rows: Row[]) => void;
  readonly reject: (error: unknown) => void;
}

// A group holds the event loop, and its rows are in memory together.
const LARGEST_GROUP = 64;
const LONGEST_GROUP_MS = 5;

/**
 * Reads what is committed. The reads of one turn of the event loop run together, so they lock the file once,
 * and their replies leave together. Each was asked for before the group began, so none gets older data.
 */
export function createReader(connection: Connection): Sql & { drain(): void } {
  const waiting: Read[] = [];

  function answerGroup(): void {
    const deadline = performance.now() + LONGEST_GROUP_MS;
    let taken = 0;
    for (const { text, parameters, resolve, reject } of waiting) {
      try {
        if (taken === 0 && waiting.length > 1) connection.runNow("BEGIN");
        resolve(connection.rowsNow(text, parameters));
      } catch (error) {
        reject(error);
      }
      if (++taken === LARGEST_GROUP || performance.now() > deadline) break;
    }
    waiting.splice(0, taken);
    connection.rollback();
    if (waiting.length > 0) setImmediate(answerGroup);
  }

  const refuse = (): Promise<never> => Promise.reject(new Error("The reader cannot write."));
  return {
    dialect: connection.dialect,
    vault: connection.vault,
    rows: (text: string, parameters?: readonly Cell[]): Promise<Row[]> =>
      new Promise((resolve, reject) => {
        if (waiting.push({ text, parameters, resolve, reject }) === 1) setImmediate(answerGroup);
      }),
    returning: refuse,
    run: refuse,
    send: refuse,
    drain(): void {
      while (waiting.length > 0) answerGroup();
    },
  };
}
