// Migrates a large table, kills the first attempt midway, and times the second.
// npm run build && npx jiti bench/migration.ts sqlite|postgres [ROWS]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import Sqlite from "better-sqlite3";
import { query, startPostgres } from "../test/support/postgres.js";

const CLI = fileURLToPath(new URL("../dist/cli/main.js", import.meta.url));
const REPORT_USAGE = `data:text/javascript,process.on("exit", () => {
  const { maxRSS, userCPUTime, systemCPUTime } = process.resourceUsage();
  console.log(Math.round(maxRSS / 1024) + " MB at most, " + Math.round((userCPUTime + systemCPUTime) / 1e6) + " s of CPU");
})`;
const [kind = "sqlite", size = "1000000"] = process.argv.slice(2);
const rows = Number(size);
const folder = mkdtempSync(join(tmpdir(), "ninefold-bench-"));
const postgres = kind === "postgres" ? await startPostgres() : undefined;
const db = postgres?.url ?? join(folder, "data.db");

async function runSql(text: string): Promise<any[]> {
  if (postgres) return query(db, text);
  const file = new Sqlite(db);
  const statement = file.prepare(text);
  const result = statement.reader ? statement.all() : [statement.run()];
  file.close();
  return result;
}

async function migrate(fields: string, killAt = Infinity): Promise<void> {
  const spec = join(folder, "service.yaml");
  writeFileSync(spec, `ninefold: 1\nauth: none\nresources:\n  item:\n    fields: { ${fields} }\n`);
  const started = performance.now();
  const child = spawn(process.execPath, ["--import", REPORT_USAGE, CLI, "migrate", spec, "--db", db]);
  child.stdout.pipe(process.stdout);
  child.stderr.setEncoding("utf8").on("data", (text: string) => {
    process.stderr.write(text);
    if (Number(/Migrating item: ([\d,]+)/.exec(text)?.[1]?.replaceAll(",", "")) >= killAt)
      child.kill("SIGKILL");
  });
  const [code, signal] = await once(child, "close");
  console.log(`Ended with ${code ?? signal} after ${((performance.now() - started) / 1000).toFixed(1)} s`);
}

try {
  const before = "cents: { type: integer }, note: { type: string }";
  const after = `price: { type: decimal, scale: 2, was: cents }, note: { type: string },
      code: { type: string, required: true, unique: true, backfill: "='c' + string(old.cents)" }`;
  await migrate(before);
  await runSql(`WITH RECURSIVE counted(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM counted WHERE i < ${rows})
    INSERT INTO item (nf_tenant, nf_revision, id, cents, note, created_at, updated_at)
    SELECT 'default', 1, 'i' || i, i, '${"x".repeat(100)}', i, i FROM counted`);
  await migrate(after, rows / 3);
  await migrate(before);
  await migrate(after);
  const [{ done }] = await runSql(
    "SELECT COUNT(*) AS done FROM item WHERE code = 'c' || created_at AND price = created_at || '.00'",
  );
  console.log(`${done} of ${rows} rows are right`);
  process.exitCode = Number(done) === rows ? 0 : 1;
} finally {
  await postgres?.remove();
  rmSync(folder, { recursive: true });
}
