// What an operator can do about a failure. Each pattern is tried on the error's code and message, in this order.
const REMEDIES: readonly (readonly [RegExp, string])[] = [
  [/^(ECONNREFUSED|ENOENT) /, "Check the host and port, and that PostgreSQL is running and listens there."],
  [/^(ENOTFOUND|EAI_AGAIN) /, "Check the spelling of the host, and that this machine can look it up."],
  [
    /^(ETIMEDOUT|EHOSTUNREACH|ENETUNREACH) |timeout expired/,
    "Check the host and port, and that no firewall stands between.",
  ],
  [/^ERR_TLS_CERT_ALTNAME/, "Connect by a name that the certificate has, or use sslmode=verify-ca."],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)/, "Renew the server's certificate, or set this machine's clock."],
  [
    /SELF_SIGNED_CERT|^UNABLE_TO_(GET_ISSUER|VERIFY)|^CERT_SIGNATURE/,
    "Give the certificate of the authority that signed it as sslrootcert=FILE.",
  ],
  [/does not support SSL/, "Turn on the server's ssl setting, or use sslmode=disable."],
  [/SSL required/, "Use sslmode=verify-full or sslmode=require."],
  [
    /client certificate|^ERR_OSSL/,
    "Give a certificate and its key, in PEM, as sslcert=FILE and sslkey=FILE.",
  ],
  [
    /password must be a string|empty password/,
    "The server asks for a password: put it in the URL, or in PGPASSWORD.",
  ],
  [
    /^28P01 |authentication failed|no such user/,
    "Check the user and the password, and percent-encode any of / ? # @ % in them.",
  ],
  [/no PostgreSQL user name/, "Name the user: postgres://USER@HOST/DATABASE."],
  [/pg_hba\.conf/, "Have pg_hba.conf admit this host and user, or choose the sslmode that it admits."],
  [/role .* does not exist/, "Check the user in the URL, or make it with createuser."],
  [/not permitted to log in/, "Let it: ALTER ROLE name LOGIN."],
  [
    /^3D000 |database .* does not exist|no such database/,
    "Check the name in the URL, and a pooler's list of databases, or make it: createdb --encoding UTF8 NAME.",
  ],
  [/not currently accepting connections/, "Open it: ALTER DATABASE name ALLOW_CONNECTIONS true."],
  [/^57P03 /, "Try again when it is up."],
  [
    /^53300 |no more connections allowed/,
    "Raise that limit, or let each node open fewer, with connections=N in the URL.",
  ],
  [/permission denied for database/, "Let the user in: GRANT CONNECT ON DATABASE name TO user."],
  [/permission denied for schema/, "Give it the right: GRANT USAGE, CREATE ON SCHEMA name TO user."],
  [/must be owner/, "Migrate as the owner of the tables, or hand each over: ALTER TABLE name OWNER TO user."],
  [
    /^42501 permission denied for/,
    "Connect as the owner of the tables, or GRANT ALL ON ALL TABLES IN SCHEMA name TO user, and likewise ON ALL SEQUENCES.",
  ],
  [/^25006 /, "Connect to the primary, and check that default_transaction_read_only is off."],
  [/statement pooling/, "Set the pooler's pool_mode to transaction or session."],
  [
    /configuration parameter|(for|set|startup) parameter|command-line argument/,
    'Correct "options" in the URL, or PGOPTIONS.',
  ],
  [
    /establishing an SSL connection|terminated unexpectedly/,
    "If that persists, check that this is PostgreSQL's port, and read the server's log.",
  ],
];

export function remedyFor(code: string, message: string): string | undefined {
  return REMEDIES.find(([pattern]) => pattern.test(`${code} ${message}`))?.[1];
}
