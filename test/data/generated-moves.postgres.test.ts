// MOVE_SPECS=500 tries more specs, and MOVE_SEED others.
import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { freshPostgres, freshSqlite } from "../support/database.js";
import { generateService } from "../support/generated.js";
import { serve } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const { MOVE_SPECS = 8, MOVE_SEED = "move" } = process.env;
const KEYS = ["a key for tests that is long enough to pass"];

/** Every page in every order, and every record with its tag, byte for byte. */
async function readAll(api, { lists, document }, made) {
  const sorted = Object.values<any>(document.resources).flatMap(({ fields }, index) =>
    Object.keys(fields).flatMap((name) => (fields[name].sort ? [`/r${index}?sort=-${name}&`] : [])),
  );
  const seen: unknown[] = [];
  for (const list of [...lists.map((path) => `${path}?`), ...sorted]) {
    for (let cursor: string | undefined = ""; cursor !== undefined;) {
      const { status, text, body } = await api.get(`${list}limit=3${cursor}`);
      expect(status, text).toBe(200);
      seen.push(text);
      cursor = body.has_more ? `&cursor=${body.next_cursor}` : undefined;
    }
  }
  for (const { path } of made) {
    const { status, text, headers } = await api.get(path);
    seen.push(status, status === 200 && text, headers.get("etag"));
  }
  return seen;
}

/** Without the header, and whatever order a database lists its tables in. */
const rowsOf = (text) =>
  text
    .split("\n")
    .filter((line) => line.includes('","row":{'))
    .toSorted();

test.each(Array.from({ length: Number(MOVE_SPECS) }, (_, index) => index))(
  "generated service %i gives the same replies after a move to the other database, and back",
  async (index) => {
    const generated = generateService(`${MOVE_SEED} ${index}`);
    const places = index % 2 === 0 ? [freshSqlite, freshPostgres] : [freshPostgres, freshSqlite];
    const encryptionKeys = index % 4 < 2 ? KEYS : [];
    let source = await serve(generated.spec, { db: await places[0](), encryptionKeys });
    const { model, keys } = source.service;
    const [own, other] = [
      await keys.create({ tenant: "acme", roles: ["staff"] }),
      await keys.create({ tenant: "é other", roles: ["staff"] }),
    ];
    const connect = ({ url }, { secret } = own) => client(url, { authorization: `Bearer ${secret}` });
    const theirs = await generated.populate(connect(source, other), 1);
    const made: any[] = [];
    for (const fresh of places.toReversed()) {
      // After the first move, these go on from its counters and row numbers.
      made.push(...(await generated.populate(connect(source), 3)));
      expect((await connect(source).delete(made.at(-1).path)).status).toBe(204);
      const [text, db] = [await exportOf(source), await fresh()];
      expect(await loadInto(db, model, text, {}, encryptionKeys)).toMatchObject({ warnings: [] });
      const target = await serve(generated.spec, { db, encryptionKeys });
      expect(rowsOf(await exportOf(target))).toEqual(expect.arrayContaining(rowsOf(text)));
      for (const [key, records] of [
        [own, made],
        [other, theirs],
      ])
        expect(await readAll(connect(target, key), generated, records)).toEqual(
          await readAll(connect(source, key), generated, records),
        );
      expect(target.faults()).toEqual([]);
      await source.stop();
      source = target;
    }
    expect(new Set(made.map(({ path }) => path)).size).toBe(made.length);
  },
);
