import type { Cell, Row, Sql, Task } from "../database.js";
import type { Vault } from "../vault.js";
import { dialect } from "./dialect.js";
import { Memo } from "./memo.js";
import { COMMIT, type Session } from "./session.js";

// Advisory locks belong to the whole database, so the schema tells services apart. The forms with one key and
// with two never meet.
const SERVICE = "hashtext('ninefold ' || current_schema())";
const LOCK_SERVICE = `SELECT pg_advisory_xact_lock(${SERVICE})`;
const SHARE_SERVICE = `SELECT pg_advisory_xact_lock_shared(${SERVICE})`;
const LOCK_SCOPE = `SELECT pg_advisory_xact_lock(${SERVICE}, hashtext(?))`;
const TAKE_TIME =
  "SELECT set_config('statement_timeout', '0', true), set_config('idle_in_transaction_session_timeout', '20s', true)";

const UNDO = "ROLLBACK TO job";

export type Outcome = { readonly result: unknown } | { readonly error: unknown };

/** A transaction that holds one scope's lock, in which writes run one after another. */
export class Transaction implements Sql {
  readonly dialect = dialect;
  readonly vault: Vault;
  /** Whether it changed a table's shape, which outdates the connection's prepared statements. */
  altered = false;
  readonly #session: Session;
  readonly #scope: string | undefined;
  readonly #memo: Memo;
  /** Whether the running write has its savepoint. It gets one only once it changes something. */
  #marked = false;

  constructor(session: Session, scope: string | undefined) {
    this.#scope = scope;
    this.#memo = new Memo(scope);
    this.#session = session;
    this.vault = session.vault;
  }

  async begin(fence: Task<void> | undefined): Promise<void> {
    const [session, scope] = [this.#session, this.#scope];
    session.patient = scope === undefined;
    // Each statement must see what the lock's last holder committed, which an earlier snapshot would not.
    session.defer("BEGIN ISOLATION LEVEL READ COMMITTED");
    session.defer(scope === undefined ? TAKE_TIME : SHARE_SERVICE);
    await (scope === undefined ? session.run(LOCK_SERVICE) : session.run(LOCK_SCOPE, [scope]));
    await fence?.(session);
  }

  /** Runs one write. If it throws, what it changed is undone. */
  async attempt(work: Task<unknown>): Promise<Outcome> {
    this.#marked = false;
    let outcome: Outcome;
    try {
      outcome = { result: await work(this) };
    } catch (error) {
      outcome = { error };
      if (this.#marked) {
        this.#session.defer(UNDO);
        this.#memo.forget(UNDO);
      }
    }
    if (this.#marked) this.#session.defer("RELEASE job");
    return outcome;
  }

  async commit(): Promise<void> {
    await this.#session.run(COMMIT);
  }

  rows(text: string, parameters: readonly Cell[] = []): Promise<Row[]> {
    this.#mark(text);
    return this.#memo.recall(text, parameters, () => this.#session.rows(text, parameters));
  }

  run(text: string, parameters?: readonly Cell[]): Promise<number> {
    this.#mark(text);
    return this.#session.run(text, parameters);
  }

  send(text: string, parameters?: readonly Cell[]): Promise<void> {
    this.#mark(text);
    return this.#session.send(text, parameters);
  }

  #mark(text: string): void {
    if (text.startsWith("SELECT")) return;
    this.#memo.forget(text);
    this.altered ||= /^\s*(ALTER|DROP)/.test(text);
    if (!this.#marked) this.#session.defer("SAVEPOINT job");
    this.#marked = true;
  }
}
