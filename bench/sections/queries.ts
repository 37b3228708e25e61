// Lists that no one index serves, against a plain page, at 1,000,000 rows and with no index declared.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { fillSkewed, MORE_SKEWED_LISTS, SKEWED, SKEWED_LISTS } from "../../test/support/skewed.js";
import { copyKey, isPostgres, onBothDatabases, runSql, secretOf } from "../harness/databases.js";
import { judge, median } from "../harness/load.js";
import { setUp, startNinefold } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

const LISTS = [...SKEWED_LISTS, ...MORE_SKEWED_LISTS];
const REQUESTS_A_ROUND = 20;
const WARM_UP_ROUNDS = 5;

const keyOf = (role, subject) => `${role}_${subject}`;

async function addCallers(db) {
  const callers = new Map(LISTS.map(([, role, subject]) => [keyOf(role, subject), [role, subject]]));
  await copyKey(db, [...callers.keys()]);
  for (const [key, [role, subject]] of callers)
    await runSql(
      db,
      `UPDATE nf_key SET nf_tenant = 'bench', roles = '["${role}"]', subject = '${subject}' WHERE nf_tenant = '${key}'`,
    );
}

let sent = 0;

/** The median time of requests that go one at a time. With `fresh`, each differs, so none goes by what won before. */
async function time(server, [name, role, subject, filters, count]: (typeof LISTS)[number], fresh) {
  const times: number[] = [];
  for (let request = 0; request < REQUESTS_A_ROUND; request++) {
    const more = fresh ? `&created_at[lt]=${new Date(Date.now() + ++sent * 1000).toISOString()}` : "";
    const start = performance.now();
    const { data } = await server.call(
      "GET",
      `/v1/orders?${filters}${more}`,
      undefined,
      secretOf(keyOf(role, subject)),
    );
    times.push(performance.now() - start);
    if (data.length !== count) throw new Error(`"${name}" gave ${data.length} records, not ${count}.`);
  }
  return median(times);
}

async function measure(title, server) {
  const rounds = LISTS.map(() => [] as number[][]);
  for (let round = -WARM_UP_ROUNDS; round < settings.rounds; round++) {
    for (const [index, list] of LISTS.entries()) {
      // Each beside a plain page of its own, so that a busy machine slows both alike.
      const times = [
        await time(server, LISTS[0], false),
        await time(server, list, false),
        await time(server, list, true),
      ];
      if (round >= 0) rounds[index].push(times);
    }
  }
  const results = LISTS.map(([name], index) => {
    const [repeated, fresh] = [1, 2].map((side) =>
      median(rounds[index].map((times) => times[side] / times[0])),
    );
    const milliseconds = median(rounds[index].map((times) => times[1])).toFixed(2);
    console.log(
      `${title.padEnd(26)}${name.padEnd(22)}${milliseconds} ms  ${repeated.toFixed(1)} plain pages, and ${fresh.toFixed(1)} if new`,
    );
    return { name, repeated, fresh };
  });
  for (const [side, what] of [
    ["repeated", "list"],
    ["fresh", "new list"],
  ]) {
    const [worst] = results.slice(0, SKEWED_LISTS.length).toSorted((a, b) => b[side] - a[side]);
    judge(
      `${title}: each ${what} takes at most 3 times a plain page`,
      `${worst[side].toFixed(1)} (${worst.name})`,
      worst[side] <= 3,
    );
  }
}

export const queries = () =>
  onBothDatabases([], async (database, newDatabase) => {
    const [db, spec] = [await newDatabase(), join(settings.folder, "skewed.yaml")];
    writeFileSync(spec, SKEWED);
    const secret = setUp(db, settings.against, spec);
    if (isPostgres(db)) await runSql(db, 'ALTER TABLE "order" SET (autovacuum_enabled = false)');
    for (const statement of fillSkewed("bench", 100 * settings.orders)) await runSql(db, statement);
    await addCallers(db);
    await runSql(db, `UPDATE nf_key SET roles = '["admin"]' WHERE roles = '[]'`);
    const server = await startNinefold(db, { cli: settings.against, spec, secret });
    await measure(database, server);
    if (isPostgres(db)) {
      await runSql(db, "VACUUM ANALYZE");
      await measure(`${database} after ANALYZE`, server);
    }
    await server.stop();
  });
