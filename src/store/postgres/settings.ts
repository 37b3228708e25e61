import type { Statement } from "./burst.js";
import type { Setting } from "./location.js";
import type { Server } from "./router.js";

export const LONGEST_STATEMENT_MS = 25_000;

const SETTINGS = Object.entries({
  // What ends the transaction of a node that froze or vanished, and frees its locks.
  idle_in_transaction_session_timeout: "5s",
  statement_timeout: String(LONGEST_STATEMENT_MS),
  extra_float_digits: "3",
  jit: "off",
  // A report takes one core, and leaves the rest to other tenants.
  max_parallel_workers_per_gather: "0",
});

const KEEPALIVES = Object.entries({
  tcp_keepalives_idle: "5",
  tcp_keepalives_interval: "2",
  tcp_keepalives_count: "3",
  tcp_user_timeout: "15s",
});

// A stricter setting, such as remote_apply, is left as it is.
const DURABLE = "coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on')";

/**
 * Makes our settings, after those that the URL `asks` for: for the connection, or behind a pooler for the
 * transaction alone. Its first column says whether the server is a standby.
 */
export function configure(
  { pooled, searchPath }: Server,
  asks: readonly Setting[],
  durable: boolean,
): Statement {
  // pg_dump leaves an empty path on a pooler's connection. Null stands for the default.
  const path: Setting = ["search_path", /^("")?$/.test(searchPath) ? null : searchPath];
  const settings = pooled ? [path, ...asks, ...SETTINGS] : [...asks, ...SETTINGS, ...KEEPALIVES];
  const calls = [...settings.map(() => "?, ?"), `'synchronous_commit', ${durable ? DURABLE : "'off'"}`];
  return {
    text: `SELECT pg_is_in_recovery(), ${calls.map((call) => `set_config(${call}, ${pooled})`).join(", ")}`,
    parameters: settings.flat(),
  };
}
