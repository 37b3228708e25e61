// Usage: node scripts/try-import.js FOLDER
// Imports each OpenAPI document in the folder, serves it on loopback, and calls every bound route. A route passes
// if it has its effect on the stored records and its reply is valid by the original document. Build first.
import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

const COLUMNS = ["Operations", "Bound", "Passed", "Of those, seeded", "Unbound", "Answered 501"];
const LONGEST = 10 * 60 * 1000;

/** Each document has a process of its own, so that nothing it does can end the run. */
async function tryDocument(path, db) {
  const child = fork(new URL("try-import/document.js", import.meta.url), [path, db], { timeout: LONGEST });
  let row = { counts: COLUMNS.map(() => 0) };
  child.on("message", (latest) => (row = latest));
  const [code, signal] = await once(child, "close");
  if (code !== 0) process.exitCode = 1;
  return row.isDone ? row : { ...row, note: `stopped (${signal ?? `exit code ${code}`})` };
}

const [folder] = process.argv.slice(2);
if (folder === undefined) {
  console.error("Usage: node scripts/try-import.js FOLDER");
  process.exit(2);
}
const scratch = mkdtempSync(join(tmpdir(), "ninefold-import-"));
const rows = [];
for (const file of readdirSync(folder).filter((name) => /\.(json|ya?ml)$/.test(name)))
  rows.push({ file, ...(await tryDocument(join(folder, file), join(scratch, `${rows.length}.db`))) });
rmSync(scratch, { recursive: true });
const totals = COLUMNS.map((_, column) => rows.reduce((sum, { counts }) => sum + counts[column], 0));
console.log(`| File | ${COLUMNS.join(" | ")} | Seconds |`);
console.log(`|${"---|".repeat(COLUMNS.length + 2)}`);
for (const { file, note, counts, seconds = "" } of [...rows, { file: "All", counts: totals }])
  console.log(`| ${[note === undefined ? file : `${file}: ${note}`, ...counts, seconds].join(" | ")} |`);
