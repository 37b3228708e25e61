import Sqlite from "better-sqlite3";
import { Expired, messageOf, SetupError, Unavailable } from "../../core/model/errors.js";

/** An error as it passes between threads. */
export interface Fault {
  readonly message: string;
  readonly code: string | undefined;
}

/** The code of a statement that has used up its time. */
export const STOPPED = "SQLITE_INTERRUPT";
const PASSING = /^SQLITE_(BUSY|LOCKED|FULL|IOERR|NOMEM|CANTOPEN|READONLY)/;

export function toFault(error: unknown): Fault {
  return { message: messageOf(error), code: error instanceof Sqlite.SqliteError ? error.code : undefined };
}

/** What callers are told. */
export function toError({ message, code }: Fault): Error {
  if (code === undefined) return new Error(message);
  if (code === STOPPED) return new Expired();
  if (message.startsWith("too many columns"))
    return new SetupError(`SQLite: ${message}. Nothing was changed.`);
  const cause = new Sqlite.SqliteError(message, code);
  return PASSING.test(code) ? new Unavailable(`SQLite: ${message}`, { cause }) : cause;
}
