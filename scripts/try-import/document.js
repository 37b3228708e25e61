// Tries one document, and sends its row to the parent process after each step.
import { basename } from "node:path";
import { parse } from "yaml";
import { readTextFile } from "../../dist/compiler/load.js";
import { presentKey } from "../../dist/runtime/auth/credentials.js";
import { Document, LARGEST_DOCUMENT } from "../../dist/tools/import/document.js";
import { importOpenApi } from "../../dist/tools/import/import.js";
import { listOperations } from "../../dist/tools/import/operations.js";
import { routePath } from "../../dist/tools/import/routes.js";
import { compileSpec, listen, openService, SetupError } from "../../dist/index.js";
import { Client } from "./client.js";
import { Driver } from "./driver.js";
import { Records } from "./records.js";
import { replyChecker } from "./replies.js";
import { Requests } from "./requests.js";

const [path, db] = process.argv.slice(2);
const file = basename(path);
const tally = { operations: 0, bound: 0, passed: 0, seeded: 0, unbound: 0, refused: 0 };
let seconds;

const report = (more) =>
  new Promise((sent) => process.send({ counts: Object.values(tally), seconds, ...more }, sent));

async function run() {
  const [text, started] = [readTextFile(path, LARGEST_DOCUMENT), performance.now()];
  const { spec, operations, bound, unbound } = importOpenApi(text, file);
  seconds = ((performance.now() - started) / 1000).toFixed(1);
  Object.assign(tally, { operations, bound, unbound: unbound.length });
  await report();
  const [{ model }, { endpoints, resources }, document] = [
    compileSpec(spec),
    parse(spec),
    new Document(text, file),
  ];
  const routes = listOperations(document).map((source) => ({
    ...(!unbound.some(({ method, path: own }) => method === source.method && own === source.path) &&
      endpoints.routes[`${source.method} ${routePath(source)}`]),
    source,
    path: (endpoints.base ?? "") + routePath(source),
  }));
  const service = await openService(model, { db, durable: false });
  const server = await listen(service.handle);
  const hasKeys = model.auth.schemes.length > 0;
  const key = hasKeys ? presentKey(model.auth, await service.keys.create({ tenant: "default" })) : undefined;
  const client = new Client(server.url, key, replyChecker(document.root));
  const records = new Records(model, service);
  const driver = new Driver({ resources, client, records, requests: new Requests(routes, records) });
  for (const route of routes) {
    try {
      if (route.operation === undefined) await driver.expectUnbound(route);
      else if (await driver.exercise(route)) tally.seeded++;
      tally[route.operation === undefined ? "refused" : "passed"]++;
    } catch (error) {
      const problem = error.message.replace(/\s+/g, " ").slice(0, 500);
      console.error(`${file}: ${route.source.method} ${route.source.path}: ${problem}`);
      process.exitCode = 1;
    }
    await report();
  }
  await server.close();
  await service.close();
}

try {
  await run();
  await report({ isDone: true });
} catch (error) {
  if (!(error instanceof SetupError) || seconds !== undefined) throw error;
  console.error(error.message);
  await report({ isDone: true, note: "not imported" });
}
