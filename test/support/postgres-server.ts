// Starts the one server that the tests of the "postgres" project share.
import { findPostgres, POSTGRES_MISSING, startPostgres } from "./postgres.js";

export default async function setup(project) {
  if (findPostgres() === undefined)
    return () =>
      console.warn(`Skipped test/postgres/, and test/behaviour/ on PostgreSQL. ${POSTGRES_MISSING}`);
  const server = await startPostgres({ settings: { fsync: "off", full_page_writes: "off" } });
  project.provide("postgres", server.url);
  return server.remove;
}
