// Reads a postgres:// URL, with the PG* variables behind it, as libpq does.
import pg from "pg";
import { SetupError } from "../../core/model/errors.js";
import { listWays, type Way } from "./tls.js";

/** `read-only` is a primary that refuses writes. */
export type Role = "writable" | "read-only" | "standby";
export type Setting = readonly [name: string, value: string | null];

export interface Host {
  readonly name: string;
  readonly config: pg.ClientConfig;
  /** To be tried in turn. */
  readonly ways: readonly Way[];
}

export interface Location {
  /** Without the password and the query, which can hold one too. */
  readonly name: string;
  readonly connections: number;
  readonly connectMs: number;
  readonly hosts: readonly Host[];
  /** The servers that will do, the best first. */
  readonly roles: readonly Role[];
  /** Made by statements, because a pooler refuses or drops those that come with the login. */
  readonly settings: readonly Setting[];
}

const DEFAULT_CONNECTIONS = 16;
const CONNECT_MS = 10_000;

// By target_session_attrs. A service needs to write, so even "any" looks for a server that lets it.
const ROLES = new Map<string, readonly Role[]>([
  ["any", ["writable", "read-only", "standby"]],
  ["read-write", ["writable"]],
  ["primary", ["writable", "read-only"]],
  ["read-only", ["standby", "read-only"]],
  ["standby", ["standby"]],
  ["prefer-standby", ["standby", "writable", "read-only"]],
]);

const VARIABLES = {
  port: "PGPORT",
  options: "PGOPTIONS",
  connect_timeout: "PGCONNECT_TIMEOUT",
  target_session_attrs: "PGTARGETSESSIONATTRS",
};
/** The settings that the driver lets a URL name outside `options`. */
const TIMEOUTS = ["statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"];

const INVALID =
  "The database URL is not valid. Write postgres://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode any of / ? # @ % in the password.";

function parseUrl(text: string): URL {
  // URL cannot read a user without a host, which is how a Unix socket is named.
  const url = URL.parse(text) ?? URL.parse(text.replace("@/", "@localhost/"));
  // An "@" anywhere else is the end of a password that was cut at a "/", "?" or "#".
  if (url === null || url.hash !== "" || /@/.test(url.pathname) || /^\?[^=]*@/.test(url.search))
    throw new SetupError(INVALID);
  return url;
}

/** The driver fills in what the URL leaves out. It would read TLS in its own way, so it is not shown that. */
function readLogin(url: string): pg.Client {
  const connectionString = url.replace(/\?.*/s, (query) => query.replace(/(?<=[?&])ssl\w*=[^&]*/g, ""));
  try {
    return new pg.Client({ connectionString, sslnegotiation: "postgres" });
  } catch {
    throw new SetupError(INVALID);
  }
}

/** One URL for each of the hosts, which commas divide. */
function splitHosts(location: string): string[] {
  const [, start = "", hosts = "", end = ""] = /^(\w+:\/\/(?:[^/?#]*@)?)([^/?#]*)(.*)$/s.exec(location) ?? [];
  return hosts.split(",").map((host) => start + host + end);
}

/** Takes `-c NAME=VALUE` and `--NAME=VALUE` out of `options`. What is left is for a proxy, which may route by it. */
function splitOptions(options: string): { settings: Setting[]; rest: string } {
  const settings: Setting[] = [];
  const rest = options.replace(
    /(?<=^|\s)(?:-c\s*|--)([\w.-]+)=((?:\\.|\S)*)/gs,
    (_, name: string, value: string) => {
      settings.push([name.replaceAll("-", "_"), value.replace(/\\(.)/gs, "$1")]);
      return "";
    },
  );
  return { settings, rest: rest.trim() };
}

function readHosts(url: string, ports: string | undefined, common: pg.ClientConfig): Host[] {
  const query = parseUrl(url).searchParams;
  const { user, password, database, host, port } = readLogin(url);
  const numbers = ports?.split(",") ?? [String(port)];
  return host.split(",").map((name, index) => {
    const number = (numbers.length === 1 ? numbers[0] : numbers[index]) ?? "";
    if (!/^\d+$/.test(number) || Number(number) > 65_535)
      throw new SetupError(
        `Each host of the database needs a port from 1 to 65535, and one has "${number}".`,
      );
    return {
      name: `${name}:${number}`,
      config: { ...common, user, password, database, host: name, port: Number(number) },
      ways: name.startsWith("/") ? [{ ssl: false }] : listWays(query),
    };
  });
}

export function parseLocation(location: string): Location {
  const urls = splitHosts(location);
  const { username, pathname, searchParams: query } = parseUrl(urls[0] as string);
  const read = (name: keyof typeof VARIABLES): string | undefined =>
    query.get(name) || process.env[VARIABLES[name]] || undefined;

  const connections = Number(query.get("connections") ?? DEFAULT_CONNECTIONS);
  if (!Number.isInteger(connections) || connections < 2)
    throw new SetupError('"connections" in the database URL must be a whole number, 2 or more.');
  const roles = ROLES.get(read("target_session_attrs") ?? "any");
  if (roles === undefined)
    throw new SetupError(`"target_session_attrs" must be one of ${[...ROLES.keys()].join(", ")}.`);
  const seconds = Number(read("connect_timeout"));
  const connectMs = seconds > 0 ? Math.min(seconds, 3600) * 1000 : CONNECT_MS;
  const { settings, rest } = splitOptions(read("options") ?? "");
  for (const name of TIMEOUTS) if (query.get(name)) settings.push([name, query.get(name)]);

  const common: pg.ClientConfig = {
    options: rest,
    application_name: query.get("application_name") ?? undefined,
    fallback_application_name: query.get("fallback_application_name") ?? "ninefold",
    connectionTimeoutMillis: connectMs,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
  const hosts = urls.flatMap((url) =>
    readHosts(url, query.get("port") || parseUrl(url).port || read("port"), common),
  );
  const name = `postgres://${username && `${username}@`}${urls.map((url) => parseUrl(url).host).join()}${pathname}`;
  return { name, connections, connectMs, hosts, roles, settings };
}
