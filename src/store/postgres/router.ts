// Decides which server a node talks to. Its reads and writes go to the same one, or a read could miss a write.
import type { TLSSocket } from "node:tls";
import pg from "pg";
import { explain, Explained } from "./failure.js";
import type { Host, Location, Role } from "./location.js";
import type { Way } from "./tls.js";

/** What is at the other end of a connection. */
export interface Server {
  readonly role: Role;
  /** Differs when the address leads to another primary, or the role changes. */
  readonly identity: string;
  /** Each transaction may get another of a pooler's connections. */
  readonly pooled: boolean;
  readonly searchPath: string;
}

export interface Route extends Server {
  readonly host: Host;
  readonly config: pg.ClientConfig;
}

const REVIEW_MS = 2000;
const ANSWER_MS = 10_000;

const IDENTIFY = `SELECT pg_backend_pid() AS pid, current_setting('search_path') AS path,
  CAST(extract(epoch FROM pg_postmaster_start_time()) * 1000000 AS bigint) AS started,
  CASE WHEN pg_is_in_recovery() THEN 'standby'
    WHEN current_setting('transaction_read_only') = 'on' THEN 'read-only' ELSE 'writable' END AS role`;

const ROLE_NAMES: Record<Role, string> = {
  writable: "a primary that takes writes",
  "read-only": "a primary with default_transaction_read_only on",
  standby: "a standby",
};

/** The driver's client, with what its types leave out. */
export class Client extends pg.Client {
  declare readonly processID: number;
  declare readonly connectionParameters: { options?: string };

  constructor(config: pg.ClientConfig) {
    super(config);
    // Given none, the driver would send PGOPTIONS with the login.
    this.connectionParameters.options = config.options;
    // Whoever waits on it hears of an error too.
    this.on("error", () => undefined);
  }

  /** `first` are statements to run in the same round trip. */
  async identify(...first: string[]): Promise<Server> {
    const query = { text: [...first, IDENTIFY].join(";"), query_timeout: ANSWER_MS };
    const results = [await this.query<Record<string, unknown>>(query)].flat();
    const { pid, path, started, role } = results.at(-1)?.rows[0] ?? {};
    return {
      role: role as Role,
      identity: role === "standby" ? role : `${String(role)} ${String(started)}`,
      // A server tells a new client its process id. A pooler has none to tell, and makes one up.
      pooled: Number(pid) !== this.processID,
      searchPath: String(path),
    };
  }
}

async function visit(client: Client): Promise<Server> {
  await client.connect();
  let server = await client.identify();
  if (server.pooled) {
    // A pooler keeps a connection to a standby for as long as it works, but drops one that is left in a transaction.
    server = await client.identify("BEGIN");
    if (server.role !== "standby") await client.identify("ROLLBACK");
  }
  await client.end();
  return server;
}

/** Whether a connection with more or less TLS might be let in. */
function isAboutTls(error: unknown, client: Client): boolean {
  const { code = "", message } = error as NodeJS.ErrnoException;
  const { authorizationError } = client.connection.stream as Partial<TLSSocket>;
  return (
    Boolean(authorizationError && authorizationError === (code as unknown)) ||
    /^(28000|EPROTO|ERR_SSL_)|does not support SSL|SSL required/.test(`${code} ${message}`)
  );
}

/** Of several failed ways, the one that got furthest says most. */
function progressOf(error: unknown): number {
  if (!(error instanceof pg.DatabaseError)) return 0;
  return /pg_hba|SSL required/.test(error.message) ? 1 : 2;
}

export class Router {
  readonly location: Location;
  /** Undefined only before the first search. */
  #route: Route | undefined;
  #search: Promise<void> | undefined;
  #searchedAt = 0;
  /** The way by which each host has been verified. It is never asked in a weaker one after that. */
  readonly #verified = new Map<Host, Way>();
  readonly #warned = new Set<Way>();

  constructor(location: Location) {
    this.location = location;
  }

  get route(): Route {
    return this.#route as Route;
  }

  /** Looks for the best server. If none will do, it throws and the route stays. */
  search(): Promise<void> {
    return (this.#search ??= this.#choose().finally(() => {
      this.#search = undefined;
      this.#searchedAt = performance.now();
    }));
  }

  /** While the server is a second choice, looks for a better one now and then. */
  review(): void {
    if (this.route.role !== this.location.roles[0] && performance.now() - this.#searchedAt > REVIEW_MS)
      this.search().catch(() => undefined);
  }

  async #choose(): Promise<void> {
    const { hosts, roles } = this.location;
    const last = this.#route;
    const found: Route[] = [];
    const reasons: string[] = [];
    // The present host comes first, so that an old primary which has come back does not win.
    for (const host of new Set([...(last ? [last.host] : []), ...hosts])) {
      try {
        const route = await this.#reach(host);
        this.#admit(route);
        found.push(route);
        if (route.role === roles[0]) break;
      } catch (error) {
        reasons.push(hosts.length > 1 ? `\n  ${host.name}: ${explain(error)}` : explain(error));
      }
    }
    const [best] = found.toSorted((a, b) => roles.indexOf(a.role) - roles.indexOf(b.role));
    if (best === undefined)
      throw new Explained((hosts.length > 1 ? "no host will do" : "") + reasons.join(""));
    // Another client of a pooler can change the path of a connection, so the first one seen is kept.
    this.#route = { ...best, searchPath: last?.searchPath ?? best.searchPath };
  }

  #admit({ role, host }: Route): void {
    const last = this.#route;
    const what = `it is ${ROLE_NAMES[role]}`;
    if (!this.location.roles.includes(role))
      throw new Error(`${what}, which target_session_attrs rules out. Name a host that fits.`);
    if (last === undefined || last.role === "standby" || role === "writable") return;
    // It may lack what this node has read or written already.
    if (role === "standby" || host !== last.host) throw new Error(`${what}. Waiting for the primary.`);
  }

  async #reach(host: Host): Promise<Route> {
    const verified = this.#verified.get(host);
    let failure: unknown;
    for (const way of verified ? [verified] : host.ways) {
      const config = { ...host.config, ssl: way.ssl, sslnegotiation: way.sslnegotiation };
      const client = new Client(config);
      try {
        const server = await visit(client);
        if (way.verified) this.#verified.set(host, way);
        if (way.warning !== undefined && !this.#warned.has(way))
          process.emitWarning(`PostgreSQL at ${host.name} ${way.warning}`);
        this.#warned.add(way);
        return { ...server, host, config };
      } catch (error) {
        client.connection.stream.destroy();
        if (!isAboutTls(error, client)) throw error;
        if (progressOf(error) >= progressOf(failure)) failure = error;
      }
    }
    throw failure;
  }
}
