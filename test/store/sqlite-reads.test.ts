// Only SQLite can tell beforehand whether a statement writes.
import { expect, test } from "vitest";
import { serveOpen } from "../support/service.js";

const SPEC = `
resources:
  note:
    fields:
      text: { type: string }`;

test("a statement that writes is refused as a read, and changes nothing", async () => {
  const { database } = (await serveOpen(SPEC)).service.engine;
  const insert = "INSERT INTO nf_meta (key, value) VALUES ('k', '') RETURNING key";
  await expect(database.write((sql) => sql.rows(insert))).rejects.toThrow("was run as a read");
  expect(await database.reader.rows("SELECT 1 FROM nf_meta WHERE key = 'k'")).toEqual([]);
});
