// Starts the one server that the tests of the "postgres" project share.
import { startPooler } from "./postgres-pooler.js";
import { findPostgres, POSTGRES_MISSING, startPostgres } from "./postgres.js";

export default async function setup(project) {
  if (findPostgres() === undefined)
    return () => console.warn(`Skipped the tests on PostgreSQL. ${POSTGRES_MISSING}`);
  const server = await startPostgres({ settings: { fsync: "off", full_page_writes: "off" } });
  const pooler = process.env.THROUGH_PGBOUNCER ? await startPooler(server.url) : undefined;
  project.provide("postgres", (pooler ?? server).url);
  return async () => {
    await pooler?.remove();
    await server.remove();
  };
}
