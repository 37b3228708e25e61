// Usage: node scripts/try-import.js FOLDER
// Imports each OpenAPI document in the folder, serves it on loopback, and calls every bound route. A route passes
// if it has its effect on the stored records and its reply is valid by the original document. Build first.
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { parse } from "yaml";
import { presentKey } from "../dist/runtime/auth/credentials.js";
import { Document } from "../dist/tools/import/document.js";
import { importOpenApi } from "../dist/tools/import/import.js";
import { listOperations } from "../dist/tools/import/operations.js";
import { routePath } from "../dist/tools/import/routes.js";
import { compileSpec, listen, openService, SetupError } from "../dist/index.js";
import { Driver } from "./try-import/driver.js";
import { replyChecker } from "./try-import/replies.js";

async function tryDocument(file, text, db) {
  const started = performance.now();
  const { spec, operations, bound, unbound } = importOpenApi(text, file);
  const seconds = ((performance.now() - started) / 1000).toFixed(1);
  const [{ model }, { endpoints }, document] = [compileSpec(spec), parse(spec), new Document(text, file)];
  const routes = listOperations(document).map((operation) => ({
    ...endpoints.routes[`${operation.method} ${routePath(operation)}`],
    source: operation,
    path: (endpoints.base ?? "") + routePath(operation),
  }));
  const service = await openService(model, { db, durable: false });
  const server = await listen(service.handle);
  const hasKeys = model.auth.schemes.length > 0;
  const key = hasKeys ? presentKey(model.auth, await service.keys.create({ tenant: "default" })) : {};
  const driver = new Driver({
    model,
    service,
    routes,
    key,
    url: server.url,
    check: replyChecker(document.root),
  });
  const counts = { passed: 0, seeded: 0, refused: 0 };
  for (const route of routes) {
    try {
      if (route.operation === undefined) await driver.expectUnbound(route);
      else if (await driver.exercise(route)) counts.seeded++;
      counts[route.operation === undefined ? "refused" : "passed"]++;
    } catch (error) {
      console.error(`${file}: ${route.source.method} ${route.source.path}: ${error.message.slice(0, 300)}`);
      process.exitCode = 1;
    }
  }
  await server.close();
  await service.close();
  return [operations, bound, counts.passed, counts.seeded, unbound.length, counts.refused, seconds];
}

const [folder] = process.argv.slice(2);
if (folder === undefined) {
  console.error("Usage: node scripts/try-import.js FOLDER");
  process.exit(2);
}
const scratch = mkdtempSync(join(tmpdir(), "ninefold-import-"));
const rows = [];
for (const file of readdirSync(folder).filter((name) => /\.(json|ya?ml)$/.test(name))) {
  try {
    rows.push([
      file,
      ...(await tryDocument(file, readFileSync(join(folder, file), "utf8"), join(scratch, `${file}.db`))),
    ]);
  } catch (error) {
    if (!(error instanceof SetupError)) throw error;
    console.error(error.message);
  }
}
rmSync(scratch, { recursive: true });
const totals = [1, 2, 3, 4, 5, 6].map((column) => rows.reduce((sum, row) => sum + row[column], 0));
console.log("| File | Operations | Bound | Passed | Of those, seeded | Unbound | Answered 501 | Seconds |");
console.log(`|${"---|".repeat(8)}`);
for (const row of [...rows, ["All", ...totals, ""]]) console.log(`| ${row.join(" | ")} |`);
