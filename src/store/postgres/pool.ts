import pg from "pg";
import type { DriverOptions } from "../database.js";
import { unavailable } from "./failure.js";
import { Session } from "./session.js";

const CONNECT_MS = 10_000;
const IDLE_MS = 60_000;
/** A plan made for a nearly empty table scans it, and would be kept while it grows, until it is next analysed. */
const REPLAN_MS = 2000;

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
  readonly #sessions = new WeakMap<pg.PoolClient, { session: Session; plannedAt: number }>();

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
    const known = this.#sessions.get(client);
    const now = performance.now();
    if (known !== undefined && now - known.plannedAt < REPLAN_MS) return known.session;
    const session = known?.session ?? new Session(client, this.#options.vault);
    this.#sessions.set(client, { session, plannedAt: now });
    if (known === undefined) {
      session.defer(CONFIGURE);
      session.defer(this.#options.durable ? DURABLE : NOT_DURABLE);
    }
    // In a round trip of its own, or it would be part of the next transaction. A failure stays with the session.
    await session.run("DISCARD PLANS").catch(() => undefined);
    return session;
  }

  /** Without `keep`, the connection is closed, and an open transaction with it. */
  release(session: Session, keep = true): void {
    session.client.release(!(keep && session.reusable));
  }

  close(): Promise<void> {
    return this.#pool.end();
  }
}
