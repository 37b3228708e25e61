import pg from "pg";
import { messageOf, Refusal, SetupError, Unavailable } from "../../core/model/errors.js";
import type { Failure } from "../write-queue.js";
import { remedyFor } from "./remedies.js";

/** The server did not answer in time. */
export class Silence extends Error {}

/** A read shared its round trip with large rows, so its own were not kept. It can be asked again. */
export class Displaced extends Error {}

/** Its message has the remedy already. */
export class Explained extends Error {}

// SQLSTATEs: a lost or ended session, a deadlock, a transaction left idle.
const PASSING = /^(08|57P|40|25P03)/;
// Out of resources, cancelled, I/O errors, a lock time-out, a standby, credentials or a database withdrawn.
const OUTAGE = /^(53|57|58|55P03|25006|28|3D000)/;
// A table changed under a prepared statement.
const STALE_PLAN = "0A000";
// A row or an index entry is too large; a table would have too many columns.
const [TOO_LARGE, TOO_WIDE] = ["54000", "54011"];
const NO_RIGHT = "42501";
const CANCELLED = "57014";

/** A pooler's errors look like the server's, but do not say where in its source they arose. */
export function isFromServer(error: unknown): error is pg.DatabaseError {
  return error instanceof pg.DatabaseError && error.routine !== undefined;
}

export function isCancelled(error: unknown): boolean {
  return isFromServer(error) && error.code === CANCELLED;
}

function reasonOf(error: unknown): string {
  // A host with several addresses fails with one error for each, and no message of its own.
  return messageOf(error instanceof AggregateError ? error.errors[0] : error);
}

/** The reason, and what to do if that is known. */
export function explain(error: unknown): string {
  const reason = reasonOf(error);
  if (error instanceof Explained) return reason;
  const remedy = remedyFor((error as NodeJS.ErrnoException).code ?? "", reason);
  return remedy === undefined ? reason : `${reason.replace(/[.\s]+$/, "")}. ${remedy}`;
}

// No cause is attached: the driver's errors can hold the connection's settings and the values of a row.
export function unavailable(error: unknown): Unavailable {
  return new Unavailable(`PostgreSQL: ${explain(error)}`);
}

export function classify(error: unknown): Failure {
  if (!isFromServer(error))
    return { error: unavailable(error), kind: error instanceof Silence ? "outage" : "passing" };
  const { code = "", message } = error;
  if (PASSING.test(code)) return { error: unavailable(error), kind: "passing" };
  if (OUTAGE.test(code)) return { error: Object.assign(unavailable(error), { code }), kind: "outage" };
  if (code === TOO_WIDE)
    return { error: new SetupError(`PostgreSQL: ${message}. Nothing was changed.`), kind: "statement" };
  if (code === TOO_LARGE) {
    const violations = [{ path: [], code: "cost", detail: "is too large for this service's database" }];
    const refusal = new Refusal("validation_failed", `A record is too large to store (${message})`, {
      violations,
    });
    return { error: refusal, kind: "statement" };
  }
  // The operator's to mend, and other statements may well have the rights that they need.
  if (code === NO_RIGHT) return { error: unavailable(error), kind: "statement" };
  return {
    error: Object.assign(new Error(`PostgreSQL: ${explain(error)}`), { code }),
    kind: code === STALE_PLAN ? "passing" : "statement",
  };
}

export function doubt(error: unknown): Failure {
  const message = `PostgreSQL did not confirm a commit, which may have happened: ${reasonOf(error)}`;
  return { error: new Unavailable(message), kind: "doubt" };
}
