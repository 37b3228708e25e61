import pg from "pg";
import type { DriverOptions } from "../database.js";
import { unavailable } from "./failure.js";
import { Session } from "./session.js";

const CONNECT_MS = 10_000;
const IDLE_MS = 60_000;

const SETTINGS = {
  // What ends the transaction of a node that froze or vanished, and frees its locks.
  idle_in_transaction_session_timeout: "5s",
  tcp_keepalives_idle: "5",
  tcp_keepalives_interval: "2",
  tcp_keepalives_count: "3",
  tcp_user_timeout: "15s",
  statement_timeout: "25s",
  extra_float_digits: "3",
  jit: "off",
};

const CONFIGURE = `SELECT ${Object.entries(SETTINGS)
  .map(([name, value]) => `set_config('${name}', '${value}', false)`)
  .join(", ")}`;
// A stricter setting, such as remote_apply, is left as it is.
const DURABLE =
  "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
const NOT_DURABLE = "SELECT set_config('synchronous_commit', 'off', false)";

/** Lends sessions, and replaces those that fail. */
export class Pool {
  readonly #pool: pg.Pool;
  readonly #options: DriverOptions;
  readonly #sessions = new WeakMap<pg.PoolClient, Session>();

  constructor(url: string, size: number, options: DriverOptions) {
    this.#options = options;
    this.#pool = new pg.Pool({
      connectionString: url,
      fallback_application_name: "ninefold",
      max: size,
      connectionTimeoutMillis: CONNECT_MS,
      idleTimeoutMillis: IDLE_MS,
      keepAlive: true,
      keepAliveInitialDelayMillis: 10_000,
    });
    // An idle connection was lost. The pool has dropped it already, and nobody was waiting on it.
    this.#pool.on("error", () => undefined);
  }

  async acquire(): Promise<Session> {
    let client: pg.PoolClient;
    try {
      client = await this.#pool.connect();
    } catch (error) {
      throw unavailable(error);
    }
    return this.#sessions.get(client) ?? this.#configure(client);
  }

  /** Without `keep`, the connection is closed, and an open transaction with it. */
  release(session: Session, keep = true): void {
    session.client.release(!(keep && session.reusable));
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  /** In a round trip of its own, or the settings would be part of the first transaction. */
  async #configure(client: pg.PoolClient): Promise<Session> {
    const session = new Session(client, this.#options.vault);
    try {
      session.defer(CONFIGURE);
      await session.run(this.#options.durable ? DURABLE : NOT_DURABLE);
    } catch (error) {
      this.release(session);
      throw error;
    }
    this.#sessions.set(client, session);
    return session;
  }
}
