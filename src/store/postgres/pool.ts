import pg from "pg";
import type { DriverOptions } from "../database.js";
import { unavailable } from "./failure.js";
import { Client, type Router } from "./router.js";
import { Session } from "./session.js";
import { configure } from "./settings.js";

const WAIT_MS = 10_000;
const IDLE_MS = 60_000;
/**
 * How often a connection is asked what its server has become. It drops its plans then too: one made for a nearly
 * empty table scans it, and would be kept while it grows, until it is next analysed.
 */
const RECHECK_MS = 2000;
const MOST_SEARCHES = 2;
// How the driver says that every connection stayed in use, and that a query got no answer.
const CROWDED = "timeout exceeded when trying to connect";
const SILENT = "Query read timeout";

interface Known {
  readonly session: Session;
  readonly identity: string;
  checkedAt: number;
}

/** Lends sessions with the router's server, and replaces those that fail or lead elsewhere. */
export class Pool {
  readonly size: number;
  readonly #pool: pg.Pool;
  readonly #router: Router;
  readonly #options: DriverOptions;
  readonly #known = new WeakMap<pg.PoolClient, Known>();

  constructor(router: Router, size: number, options: DriverOptions) {
    this.size = size;
    this.#router = router;
    this.#options = options;
    this.#pool = new pg.Pool({
      Client: class extends Client {
        constructor() {
          super(router.route.config);
        }
      },
      max: size,
      connectionTimeoutMillis: Math.max(WAIT_MS, router.location.connectMs),
      idleTimeoutMillis: IDLE_MS,
    });
    // An idle connection was lost. The pool has dropped it already, and nobody was waiting on it.
    this.#pool.on("error", () => undefined);
  }

  /** Whether every connection is in use. */
  get full(): boolean {
    return this.#pool.totalCount - this.#pool.idleCount >= this.size;
  }

  async acquire(): Promise<Session> {
    for (let searches = 0; ;) {
      const { route } = this.#router;
      try {
        const client = (await this.#pool.connect()) as pg.PoolClient & Client;
        const known = this.#known.get(client);
        const fresh = known !== undefined && performance.now() - known.checkedAt < RECHECK_MS;
        if (fresh && known.identity === this.#router.route.identity) return known.session;
        let session: Session | undefined;
        try {
          session = await (known === undefined ? this.#adopt(client) : this.#recheck(client, known));
        } finally {
          if (session === undefined) client.release(true);
        }
        if (session !== undefined) return session;
      } catch (error) {
        if (this.#pool.ending || (error as Error).message === CROWDED || ++searches > MOST_SEARCHES)
          throw unavailable(error);
        if (route === this.#router.route)
          await this.#router.search().catch((failure: unknown) => Promise.reject(unavailable(failure)));
      }
    }
  }

  /** Without `keep`, the connection is closed, and an open transaction with it. */
  release(session: Session, keep = true): void {
    session.patient = session.optional = false;
    session.deadline = Infinity;
    session.client.release(!(keep && session.reusable));
  }

  close(): Promise<void> {
    return this.#pool.end();
  }

  async #adopt(client: pg.PoolClient & Client): Promise<Session> {
    const router = this.#router;
    const { identity, pooled, role } = await client.identify();
    if (identity !== router.route.identity) throw new Error("the address leads to more than one server");
    router.review();
    const setup = configure({ ...router.route, pooled }, router.location.settings, this.#options.durable);
    const session = new Session(client, this.#options.vault, pooled ? { setup, role } : undefined);
    // In a round trip of its own, or it would be part of the next transaction. A failure stays with the session.
    if (!pooled) await session.run(setup.text, setup.parameters).catch(() => undefined);
    this.#known.set(client, { session, identity, checkedAt: performance.now() });
    return session;
  }

  /** Gives the session if it still works, and leads to the router's server. */
  async #recheck(client: Client, known: Known): Promise<Session | undefined> {
    const router = this.#router;
    if (known.identity !== router.route.identity) return undefined;
    router.review();
    known.checkedAt = performance.now();
    try {
      const { identity } = await (known.session.pooled
        ? client.identify()
        : client.identify("DISCARD PLANS"));
      return identity === known.identity && identity === router.route.identity ? known.session : undefined;
    } catch (error) {
      // The next connection would most likely take as long to fail.
      if ((error as Error).message === SILENT) throw error;
      return undefined;
    }
  }
}
