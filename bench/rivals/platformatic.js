// Platformatic DB on its own, without its multi-service runtime: `node platformatic.js INSTALLED DATABASE PORT`.
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [installed, database, port] = process.argv.slice(2);
const entry = createRequire(join(installed, "package.json")).resolve("@platformatic/db");
const { create } = await import(pathToFileURL(entry).href);

const service = await create(installed, {
  server: { hostname: "127.0.0.1", port: Number(port), logger: { level: "warn" } },
  db: {
    connectionString: database.startsWith("postgres://") ? database : `sqlite://${database}`,
    openapi: { prefix: "/v1" },
    graphql: false,
    events: false,
  },
  watch: false,
});
await service.start({ listen: true });
