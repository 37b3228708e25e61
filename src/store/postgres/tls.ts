// What sslmode asks for, as connections to try in turn.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { ConnectionOptions } from "node:tls";
import type { ClientConfig } from "pg";
import { messageOf, SetupError } from "../../core/model/errors.js";

export interface Way extends Pick<ClientConfig, "sslnegotiation"> {
  readonly ssl: ConnectionOptions | false;
  /** It proves which server this is. */
  readonly verified?: boolean;
  /** For the operator, if this is the way that works. */
  readonly warning?: string;
}

const ADVICE =
  "To verify it, use sslmode=verify-full, with sslrootcert=FILE for a private authority. To accept this without a warning, add uselibpqcompat=true.";

/** The driver's own `ssl` parameter. */
const SSL_FLAGS = new Map([
  ["0", "disable"],
  ["false", "disable"],
  ["no-verify", "no-verify"],
]);
const FILES = ["sslrootcert", "sslcert", "sslkey"];

function readMode(query: URLSearchParams): string | undefined {
  const [mode, flag] = [query.get("sslmode"), query.get("ssl")];
  if (mode) return mode;
  if (FILES.some((name) => query.get(name))) return "verify-full";
  if (flag) return SSL_FLAGS.get(flag) ?? "verify-full";
  return query.get("sslnegotiation") === "direct" ? "verify-full" : process.env.PGSSLMODE || undefined;
}

function readPem(query: URLSearchParams, name: string, usual: string): string | undefined {
  const { [`PG${name.toUpperCase()}`]: variable, HOME = "/" } = process.env;
  const file = query.get(name) || variable || join(HOME, ".postgresql", usual);
  if (file === "system" || (!query.get(name) && !existsSync(file))) return undefined;
  try {
    return readFileSync(file, "utf8");
  } catch (error) {
    throw new SetupError(`Cannot read the database's ${name}: ${messageOf(error)}.`);
  }
}

/**
 * Each mode accepts what it does in libpq. But one that names TLS first tries to verify the server in full, and
 * warns if it must settle for less, since a deployment may count on that check.
 */
export function listWays(query: URLSearchParams): Way[] {
  const mode = readMode(query);
  const clear: Way = { ssl: false, sslnegotiation: "postgres" };
  if (mode === "disable") return [clear];
  const ca = readPem(query, "sslrootcert", "root.crt");
  const own = {
    cert: readPem(query, "sslcert", "postgresql.crt"),
    key: readPem(query, "sslkey", "postgresql.key"),
    passphrase: query.get("sslpassword") ?? undefined,
  };
  const sslnegotiation = (query.get("sslnegotiation") ?? undefined) as Way["sslnegotiation"];
  const full: Way = { ssl: { ...own, ca }, sslnegotiation, verified: true };
  const anyone: Way = { ssl: { ...own, rejectUnauthorized: false }, sslnegotiation };
  const signed: Way = { ssl: { ...own, ca, checkServerIdentity: () => undefined }, sslnegotiation };
  const encrypted = ca === undefined ? anyone : signed;

  function settleFor(...ways: Way[]): Way[] {
    if (query.get("uselibpqcompat") === "true") return ways;
    const lackOf = (way: Way): string => {
      if (way === clear) return "the connection is not encrypted";
      return way === signed ? "its certificate is for another host" : "its certificate is not trusted";
    };
    const warn = (way: Way): Way => ({
      ...way,
      warning: `is not verified: ${lackOf(way)}, which sslmode=${mode} allows. ${ADVICE}`,
    });
    return [full, ...ways.map(warn)];
  }

  if ((query.get("sslrootcert") || process.env.PGSSLROOTCERT) === "system") return [full];
  switch (mode) {
    case undefined:
      return [clear, encrypted];
    case "allow":
      return settleFor(clear, encrypted);
    case "prefer":
      return settleFor(encrypted, clear);
    case "require":
      return settleFor(encrypted);
    case "no-verify":
      return [anyone];
    // Anyone can get a public authority's signature, so without a file of its own the name must be checked too.
    case "verify-ca":
      return ca === undefined ? [full] : settleFor(signed);
    case "verify-full":
      return [full];
    default:
      process.emitWarning(
        `sslmode=${mode} is not one of disable, allow, prefer, require, verify-ca and verify-full. It is taken as verify-full.`,
      );
      return [full];
  }
}
