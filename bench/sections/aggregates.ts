// A write under an invariant that counts or adds up 100,000 children, against 100.
import { insertRecords, isPostgres, onBothDatabases, runSql } from "../harness/databases.js";
import { compare, judge } from "../harness/load.js";
import { setUp, extendSpec, startNinefold, stopAll } from "../harness/servers.js";
import { settings } from "../harness/settings.js";

const FEW = 100;
/** Each reads the amount, which every write changes. */
const TOTALS = {
  count: "count(line, line.amount > 50000)",
  sum: "sum(line, line.amount)",
  product: "sum(line, line.amount * line.qty)",
};

const specWith = (total) => `
resources:
  cart:
    id: { kind: client }
    children: { lines: { resource: line } }
    invariants: { bounded: { that: "=self.lines.${total} <= 1000000000000" } }
  line:
    id: { kind: client }
    fields:
      cart: { type: ref, to: cart, required: true }
      amount: { type: integer, required: true }
      qty: { type: integer, required: true }
endpoints: { routes: { "PATCH /lines/{id}": line.update } }`;

async function prepare(db, spec, children) {
  const { against: cli } = settings;
  const secret = setUp(db, cli, spec);
  await insertRecords(db, "bench", "cart", 1, "c");
  await insertRecords(db, "bench", "line", children, "l", { cart: "'c0'", amount: "n", qty: "1 + n % 5" });
  if (isPostgres(db)) await runSql(db, "ANALYZE");
  const server = await startNinefold(db, { cli, spec, secret });
  // A running total is built on first use.
  await server.call("PATCH", "/v1/lines/l0", { amount: 60_000 });
  const values = Array.from({ length: FEW }, (_, at) => `l${(at * children) / FEW}`);
  const request = {
    method: "PATCH",
    path: "/v1/lines/@value",
    body: '{"amount":@amount}',
    values,
    expected: '"qty":',
  };
  return { name: `${children.toLocaleString("en")} children`, server, request };
}

export const aggregates = () =>
  onBothDatabases(Object.keys(TOTALS), async (database, newDatabase) => {
    for (const name of settings.pick(Object.keys(TOTALS))) {
      const spec = extendSpec(specWith(TOTALS[name]));
      const claim = `${database}: a write under a ${name} costs at most twice as much with 100,000 children`;
      try {
        const sides = [
          await prepare(await newDatabase(), spec, FEW),
          await prepare(await newDatabase(), spec, 100_000),
        ];
        const [, { ratio }] = await compare(name, sides);
        judge(claim, ratio.toFixed(2), ratio <= 2);
      } catch (error) {
        judge(claim, error.message, false);
      }
      await stopAll("SIGKILL");
    }
  });
