import type { Cell, Row } from "../database.js";
import type { Connection } from "./connection.js";
import { STOPPED, toError, toFault } from "./failure.js";

/** How long a statement may hold the event loop. */
export const GLANCE_MS = 2;

/** The event loop's connection. It reads what is committed, and gives up on a statement that turns out long. */
export class Glance {
  readonly #connection: Connection;
  /** Counted from the statement's first look at the time, which most never take. */
  #until: number | undefined;

  constructor(connection: Connection) {
    this.#connection = connection;
    connection.handsOver = true;
    connection.isLate = (): boolean => {
      const now = performance.now();
      return now > (this.#until ??= now + GLANCE_MS);
    };
  }

  /** Gives nothing if it gave up. With `more`, the file stays locked for further reads, which see the same data. */
  rows(text: string, parameters: readonly Cell[], more: boolean): Row[] | undefined {
    const connection = this.#connection;
    this.#until = undefined;
    try {
      if (more && !connection.handle.inTransaction) connection.run("BEGIN");
      return connection.rows(text, parameters);
    } catch (error) {
      const fault = toFault(error);
      if (fault.code === STOPPED) return undefined;
      throw toError(fault);
    }
  }

  /** The next read sees all that is committed by then. */
  letGo(): void {
    this.#connection.rollback();
  }
}
