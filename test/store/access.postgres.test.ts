import { execFileSync, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, inject, onTestFinished, test, vi } from "vitest";
import { SetupError } from "../../src/core/model/errors.js";
import { scratch } from "../support/files.js";
import { freePort } from "../support/ports.js";
import { findPostgres, query, startPostgres } from "../support/postgres.js";
import { ninefold } from "../support/process.js";
import { startProxy } from "../support/proxy.js";
import { serve } from "../support/service.js";

const NOTES = `ninefold: 1
service: { name: notes }
auth: none
resources:
  note: { fields: { text: { type: string } } }
`;
const RULES = `local all all trust
hostssl all secure 127.0.0.1/32 trust
hostnossl all clear 127.0.0.1/32 trust
hostssl all holder 127.0.0.1/32 cert
host all guarded 127.0.0.1/32 scram-sha-256
host all ninefold,app 127.0.0.1/32 trust
`;
const CAN_RUN = findPostgres() !== undefined && spawnSync("openssl", ["version"]).status === 0;
let folder, server;

const pem = (name) => join(folder, name);

/** Self-signed, so that each is its own authority. */
function certify(name, subject, ...flags: string[]) {
  const key = [
    "-newkey",
    "ec",
    "-pkeyopt",
    "ec_paramgen_curve:P-256",
    "-nodes",
    "-keyout",
    pem(`${name}.key`),
  ];
  execFileSync("openssl", ["req", "-x509", ...key, "-subj", `/CN=${subject}`, "-out", pem(name), ...flags], {
    stdio: "pipe",
  });
  return [name, `${name}.key`].map((file) => readFileSync(pem(file), "utf8"));
}

beforeAll(async () => {
  if (!CAN_RUN) return;
  folder = mkdtempSync(join(tmpdir(), "ninefold-certificates-"));
  const [certificate, key] = certify("server", "db", "-addext", "subjectAltName=DNS:localhost");
  certify("stranger", "db");
  server = await startPostgres({
    settings: { fsync: "off", ssl: "on", ssl_ca_file: "holder.crt", unix_socket_directories: tmpdir() },
    files: {
      "server.crt": certificate,
      "server.key": key,
      "holder.crt": certify("holder", "holder")[0],
      "pg_hba.conf": RULES,
    },
  });
  const roles = ["secure", "clear", "holder"].map((name) => `CREATE ROLE ${name} LOGIN SUPERUSER;`);
  await query(
    server.url,
    `${roles.join("")} CREATE ROLE app LOGIN; CREATE ROLE guarded LOGIN PASSWORD 'hunter2'`,
  );
});
afterAll(async () => {
  await server?.remove();
  if (folder) rmSync(folder, { recursive: true });
});

const at = (user, rest = "", host = "127.0.0.1") =>
  `postgres://${user}@${host}:${server.port}/postgres${rest}`;
const named = (rest) => at("ninefold", rest, "localhost");

function stubEnv(name, value) {
  vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Whether a node's connections are encrypted, and whether it warned. */
async function connect(db) {
  const warn = vi.spyOn(process, "emitWarning").mockImplementation(() => undefined);
  try {
    const { service, stop } = await serve(NOTES, { db });
    const [[encrypted]] = await service.engine.database.reader.rows(
      "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
    );
    await stop();
    return [encrypted ? "encrypted" : "clear", ...warn.mock.calls.map(() => "warned")].join(", ");
  } finally {
    warn.mockRestore();
  }
}

async function expectRefusal(db, pattern: RegExp) {
  const error = await serve(NOTES, { db }).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(SetupError);
  expect(error.message).toMatch(pattern);
  expect(error.message).not.toContain("hunter");
}

describe.skipIf(!CAN_RUN)("TLS", () => {
  test("each sslmode accepts what psql accepts, and warns where the server goes unverified", async () => {
    const root = `sslrootcert=${pem("server")}`;
    const holder = `sslcert=${pem("holder")}&sslkey=${pem("holder.key")}`;
    for (const [db, expected] of [
      [at("ninefold"), "clear"],
      [at("secure"), "encrypted"],
      [at("ninefold", "?sslmode=disable"), "clear"],
      [at("ninefold", "?sslmode=allow"), "clear, warned"],
      [at("secure", "?sslmode=allow"), "encrypted, warned"],
      [at("ninefold", "?sslmode=prefer"), "encrypted, warned"],
      [at("clear", "?sslmode=prefer"), "clear, warned"],
      [at("ninefold", "?sslmode=require"), "encrypted, warned"],
      [at("ninefold", "?sslmode=require&uselibpqcompat=true"), "encrypted"],
      [at("ninefold", "?sslmode=no-verify"), "encrypted"],
      [at("ninefold", `?sslmode=require&${root}`), "encrypted, warned"],
      [at("ninefold", `?sslmode=verify-ca&${root}`), "encrypted, warned"],
      [named(`?sslmode=require&${root}`), "encrypted"],
      [named(`?sslmode=verify-full&${root}`), "encrypted"],
      [at("holder", `?sslmode=verify-full&${root}&${holder}`, "localhost"), "encrypted"],
      [`postgres://ninefold@/postgres?host=${tmpdir()}&port=${server.port}&sslmode=require`, "clear"],
    ])
      expect([db, await connect(db)]).toEqual([db, expected]);
  });

  test("a certificate that does not pass the check that was asked for is refused, with the remedy", async () => {
    const stranger = `sslrootcert=${pem("stranger")}`;
    for (const rest of [
      "sslmode=verify-full",
      "sslmode=verify-ca",
      "ssl=true",
      "sslrootcert=system",
      stranger,
    ])
      await expectRefusal(named(`?${rest}`), /self.signed certificate.*sslrootcert/s);
    for (const mode of ["require", "verify-ca", "verify-full"])
      await expectRefusal(named(`?sslmode=${mode}&${stranger}`), /certificate.*sslrootcert/s);
    await expectRefusal(
      at("ninefold", `?sslmode=verify-full&sslrootcert=${pem("server")}`),
      /altnames.*verify-ca/s,
    );
    await expectRefusal(at("clear", "?sslmode=require"), /pg_hba\.conf.*sslmode/s);
    await expectRefusal(at("secure", "?sslmode=disable"), /pg_hba\.conf.*sslmode/s);
    await expectRefusal(named(`?sslrootcert=${pem("absent")}`), /sslrootcert.*absent/s);
  });

  test("the environment and ~/.postgresql/root.crt count as they do for psql", async () => {
    const home = scratch();
    stubEnv("HOME", home);
    stubEnv("PGSSLMODE", "require");
    expect(await connect(named(""))).toBe("encrypted, warned");
    mkdirSync(join(home, ".postgresql"));
    writeFileSync(join(home, ".postgresql/root.crt"), readFileSync(pem("stranger")));
    await expectRefusal(named(""), /certificate/);
    stubEnv("PGSSLROOTCERT", pem("server"));
    expect(await connect(named("?sslmode=verify-full"))).toBe("encrypted");
  });

  test("a node that has verified its server never settles for less", async () => {
    const address = await startProxy(server.url);
    onTestFinished(address.close);
    const db = `${address.url.replace("127.0.0.1", "localhost")}?sslmode=prefer&sslrootcert=${pem("server")}`;
    const { api, service } = await serve(NOTES, { db });
    const plain = inject("postgres") as string;
    await expectRefusal(`${plain}?sslmode=require`, /does not support SSL.*sslmode/s);

    address.leadTo(plain);
    address.cut();
    await expect(service.engine.database.reader.rows("SELECT 1")).rejects.toThrow("does not support SSL");
    address.leadTo(server.url);
    await api.create("/notes");
  });
});

async function createDatabase(...statements: string[]) {
  const name = `db_${randomUUID().slice(0, 8)}`;
  await query(server.url, `CREATE DATABASE ${name}`);
  const as = (user, rest = "") => `postgres://${user}@127.0.0.1:${server.port}/${name}${rest}`;
  for (const statement of statements) await query(as("ninefold"), statement.replace("$db", name));
  return as;
}

test.skipIf(!CAN_RUN)("a password works in the URL, encoded or with a comma, and in PGPASSWORD", async () => {
  const as = await createDatabase("GRANT CREATE ON SCHEMA public TO guarded");
  const password = "a,b/c@d%e&ssl=f";
  await query(server.url, `ALTER ROLE guarded PASSWORD '${password}'`);
  await serve(NOTES, { db: as("guarded:a,b%2Fc%40d%25e&ssl=f") });
  await serve(NOTES, { db: as("guarded", `?password=${encodeURIComponent(password)}`) });
  stubEnv("PGPASSWORD", password);
  const { api } = await serve(NOTES, { db: as("guarded") });
  expect((await api.post("/notes", {})).status).toBe(201);
});

describe.skipIf(!CAN_RUN)("a mistake in the set-up is told with its remedy", () => {
  test("in the address or the credentials", async () => {
    const web = createServer().listen(0, "127.0.0.1");
    onTestFinished(() => void web.close());
    await once(web, "listening");
    const shut = await createDatabase("REVOKE CONNECT ON DATABASE $db FROM PUBLIC");
    const full = await createDatabase("ALTER DATABASE $db CONNECTION LIMIT 0");
    for (const [db, pattern] of [
      [`postgres://me@127.0.0.1:${await freePort()}/x`, /ECONNREFUSED.*running/s],
      [`postgres://me@127.0.0.1:${(web.address() as any).port}/x`, /PostgreSQL's port/],
      [`postgres://me@/x?host=${scratch()}`, /ENOENT.*running/s],
      [at("ninefold", "?port=first"), /port.*"first"/],
      [at("guarded"), /asks for a password.*PGPASSWORD/s],
      [at("guarded:hunter3"), /password authentication failed.*percent-encode/is],
      [at("unknown"), /no pg_hba\.conf entry.*admit/s],
      [
        `postgres://nobody@/postgres?host=${tmpdir()}&port=${server.port}`,
        /"nobody" does not exist.*createuser/s,
      ],
      [at("ninefold", "_not"), /does not exist.*createdb/s],
      [shut("app"), /permission denied for database.*GRANT CONNECT/s],
      [full("app"), /too many connections.*connections=/s],
      [at("ninefold", "?options=-cwork_men%3D1"), /work_men.*options/s],
    ] as const)
      await expectRefusal(db, pattern);
  });

  test("in the schema, and the statement that it gives mends it", async () => {
    const as = await createDatabase("REVOKE CREATE ON SCHEMA public FROM PUBLIC", "CREATE SCHEMA shut");
    for (const db of [
      as("app"),
      as("app", "?options=-csearch_path%3Dshut"),
      as("app", "?options=-csearch_path%3Dabsent"),
    ]) {
      const error = await serve(NOTES, { db }).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(SetupError);
      await query(as("ninefold"), /(GRANT|CREATE SCHEMA) .*;/.exec(error.message)?.[0] ?? error.message);
      await (await serve(NOTES, { db })).api.create("/notes");
    }
  });

  test("in who owns the tables", async () => {
    const as = await createDatabase();
    await (await serve(NOTES, { db: as("ninefold") })).stop();
    await expectRefusal(as("app"), /permission denied for table nf_meta.*GRANT/s);

    await query(as("ninefold"), "GRANT SELECT ON ALL TABLES IN SCHEMA public TO app");
    const { api } = await serve(NOTES, { db: as("app") });
    expect([(await api.post("/notes", {})).status, (await api.get("/_ready")).status]).toEqual([503, 503]);
    await query(as("ninefold"), "GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO app");
    await api.create("/notes");

    const spec = join(scratch(), "service.yaml");
    writeFileSync(spec, NOTES.replace("text:", "more: { type: string }, text:"));
    const { code, stderr } = await ninefold(["migrate", spec, "--db", as("app")]);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(/must be owner.*OWNER TO/s) });
    expect(stderr).not.toContain("itself failed");
  });
});
