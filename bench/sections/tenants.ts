// 10,000 tenants on PostgreSQL, each with its own key. They write in turn, so no two writes under way share a tenant.
import { copyKey, keyRows, runSql, secretOf, withPostgres } from "../harness/databases.js";
import { compare, judge } from "../harness/load.js";
import { inParallel, requestsFor } from "../harness/orders.js";
import { startByHand, startNinefold } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

const TENANTS = Array.from({ length: 10_000 }, (_, at) => `t${at}`);

async function prepare(db, start, addKeys) {
  const server = await start(db);
  await addKeys(db, TENANTS);
  const values = await inParallel(TENANTS.length, async (at) => {
    const secret = secretOf(TENANTS[at]);
    const { id } = await server.call("POST", "/v1/customers", { email: `c${at}@example.com` }, secret);
    return `${secret}\t${id}`;
  });
  await runSql(db, "ANALYZE");
  return { server, request: { ...requestsFor(server).create, values } };
}

const addKeysByHand = (db, names) => runSql(db, `INSERT INTO keys VALUES ${keyRows(names)}`);

export const tenants = () =>
  withPostgres(async (newDatabase) => {
    const { against: cli } = settings;
    const sides = [
      await prepare(await newDatabase(), startNinefold, copyKey),
      cli === undefined
        ? await prepare(await newDatabase(), startByHand, addKeysByHand)
        : await prepare(await newDatabase(), (db) => startNinefold(db, { cli }), copyKey),
    ];
    const [, { ratio }] = await compare("create", sides);
    const [target, rival] = cli === undefined ? [0.8, "the hand-written server"] : [0.9, "the other build"];
    judge(`10,000 tenants create at ${target} of ${rival}`, ratio.toFixed(2), ratio >= target);
    for (const { server } of sides) console.log(`${server.name}: at most ${server.peakMemory()} MB`);
  });
