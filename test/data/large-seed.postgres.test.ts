import { expect, test } from "vitest";
import { applySeed } from "../../src/data/seed/apply.js";
import { parseSeed } from "../../src/data/seed/read.js";
import { runSql } from "../support/database.js";
import { serveOpen } from "../support/service.js";

// Each update of a row in one transaction is slower than the one before.
test("a seed raises a counter once, however many numbers it gives", async () => {
  const { service, db, api } = await serveOpen("resources: { note: { id: { kind: counter, prefix: N- } } }");
  await runSql(
    db,
    `CREATE TABLE raised (value bigint);
     CREATE FUNCTION tally() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO raised VALUES (NEW.value); RETURN NEW; END';
     CREATE TRIGGER tally AFTER INSERT OR UPDATE ON nf_counter FOR EACH ROW EXECUTE FUNCTION tally()`,
  );
  const note = Array.from({ length: 50 }, (_, index) => ({ id: `N-${index + 1}` }));
  const seed = parseSeed(service.model, JSON.stringify({ records: { note } }));
  for (const records of [50, 0]) expect(await applySeed(service.engine, seed)).toMatchObject({ records });
  expect(await runSql(db, "SELECT value FROM raised")).toEqual([{ value: "50" }, { value: "50" }]);
  expect((await api.create("/notes")).id).toMatch(/^N-0*51$/);
});
