// Search, reports and CSV at 1,000,000 rows, what a quiet tenant notices of them, and what search costs a create.
import { isPostgres, onBothDatabases, runSql, secretOf } from "../harness/databases.js";
import { compare, judge, median } from "../harness/load.js";
import { settings } from "../harness/settings.js";
import { openStage } from "../neighbours/stage.js";
import { watch } from "../neighbours/watch.js";

const ROWS = 100 * settings.orders;
const [START, STEP] = [Date.parse("2024-01-01"), Math.floor(9e10 / ROWS)];
/** Each of so many rare words is in ten records. */
const RARE = ROWS / 10;

const fields = (search) => `
      subject: { type: string, search: ${search} }
      status: { type: string, enum: [open, held, closed], filter: true }
      cost: { type: decimal, scale: 2 }
      opened_at: { type: timestamp }`;

const SPEC = `
resources:
  ticket:
    fields:${fields(true)}
    reports:
      by_month:
        group: { month: { field: opened_at, every: 1mo, zone: Europe/Berlin }, status: status }
        values: { tickets: count, spent: { sum: cost } }
  searched: { fields: { ${fields(true).trim().replaceAll(/\n +/g, ", ")} } }
  plain: { fields: { ${fields(false).trim().replaceAll(/\n +/g, ", ")} } }
endpoints:
  routes:
    GET /tickets: { operation: ticket.list, list: { export: true } }
    GET /tickets/by_month: ticket.by_month
    POST /searched: searched.create
    POST /plain: plain.create
limits: { timeout: 30s }`;

/** SQLite knows no zones, so there it groups by UTC. */
function byHand(db) {
  const [month, sum] = isPostgres(db)
    ? [
        "date_trunc('month', to_timestamp(opened_at / 1000.0) AT TIME ZONE 'Europe/Berlin')",
        "CAST(cost AS numeric)",
      ]
    : ["strftime('%Y-%m', opened_at / 1000, 'unixepoch')", "CAST(replace(cost, '.', '') AS INTEGER)"];
  return `SELECT ${month}, status, count(*), sum(${sum}) FROM ticket WHERE nf_tenant = 'noisy' GROUP BY 1, 2 ORDER BY 1, 2`;
}

function fill(stage) {
  const words = ["'printer'", "'topic' || (n % 100) || 'z'", `'rare' || (n % ${RARE}) || 'z'`, "'broken'"];
  return stage.insert("ticket", ROWS, "t", {
    subject: words.join(" || ' ' || "),
    nf_words_subject: words.map((word) => `' ' || ${word} || '.'`).join(" || "),
    status: "CASE n % 3 WHEN 0 THEN 'open' WHEN 1 THEN 'held' ELSE 'closed' END",
    cost: "(n % 500) || '.25'",
    opened_at: `${START} + n * ${STEP}`,
  });
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

let drawn = 0;
const rare = () => `rare${(++drawn * 7919) % RARE}z`;

/** Each search is new, so none goes by what won before. */
const SEARCHES: [name: string, query: () => string, found: number][] = [
  ["a plain page", () => "", 20],
  ["a rare word", () => `q=${rare()}`, 10],
  ["a rare word, by relevance", () => `q=${rare()}&sort=relevance`, 10],
  [
    "a word in 1 of 100",
    () => `q=topic${++drawn % 100}z&created_at[gt]=${new Date(drawn * 1000).toISOString()}`,
    20,
  ],
  ["a word in all", () => `q=printer&created_at[gt]=${new Date(++drawn * 1000).toISOString()}`, 20],
  ["a rare word and one in all", () => `q=printer+${rare()}`, 10],
];

async function measureSearches(database, get) {
  const rounds = SEARCHES.map(() => [] as number[]);
  for (let round = -30; round < 10 * settings.rounds; round++)
    for (const [at, [name, query, found]] of SEARCHES.entries()) {
      const time = await timed(async () => {
        if ((await get(`/v1/tickets?${query()}`)).data.length !== found)
          throw new Error(`"${name}" found wrongly.`);
      });
      if (round >= 0) rounds[at].push(time);
    }
  for (const [at, [name]] of [...SEARCHES.entries()].slice(1)) {
    const ratio = median(rounds[at]) / median(rounds[0]);
    judge(
      `${database}: ${name} takes at most 5 plain pages`,
      `${ratio.toFixed(1)} (${median(rounds[at]).toFixed(1)} ms)`,
      ratio <= 5,
    );
  }
}

async function measureReport(database, db, get) {
  const pairs: number[][] = [];
  for (let round = -1; round < Math.min(settings.rounds, 5); round++) {
    let rows: any[] = [];
    const own = await timed(async () => (rows = (await get("/v1/tickets/by_month")).data));
    if (rows.reduce((sum, { tickets }) => sum + tickets, 0) !== ROWS)
      throw new Error("The report counted wrongly.");
    if (round >= 0) pairs.push([own, await timed(() => runSql(db, byHand(db)))]);
  }
  const ratio = median(pairs.map(([own, other]) => own / other));
  judge(
    `${database}: a report takes at most 1.5 times the SQL by hand`,
    `${ratio.toFixed(2)} (${median(pairs.map(([own]) => own)).toFixed(0)} ms)`,
    ratio <= 1.5,
  );
}

async function exportAll(server) {
  const headers = { authorization: `Bearer ${secretOf("noisy")}`, accept: "text/csv" };
  let lines = 0;
  for await (const chunk of (await fetch(`${server.url}/v1/tickets`, { headers })).body)
    for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) lines++;
  if (lines !== ROWS + 1) throw new Error(`The export had ${lines} lines.`);
}

async function measureCreates(database, server) {
  const subject = "Printer @value on floor @amount shows error @count and will not print";
  const request = (name) => ({
    method: "POST",
    path: `/v1/${name}`,
    body: JSON.stringify({ subject, status: "open", cost: "12.50" }),
    expected: '"subject":',
    values: Array.from({ length: 5000 }, (_, at) => (at * 7919).toString(36)),
  });
  const sides = ["searched", "plain"].map((name) => ({ name, server, request: request(name) }));
  const [, { ratio }] = await compare("create", sides);
  judge(
    `${database}: a searched field slows create by at most 30%`,
    `${((1 - ratio) * 100).toFixed(0)}%`,
    ratio >= 0.7,
  );
}

const CASES = ["search", "report", "csv", "create"];

export const reports = () =>
  onBothDatabases(CASES, async (database, newDatabase) => {
    const wanted = settings.pick(CASES);
    const stage = await openStage(await newDatabase(), {
      spec: SPEC,
      fill: wanted.join() === "create" ? undefined : fill,
    });
    await stage.restart();
    const { server, db } = stage;
    const get = (path) => server.call("GET", path, undefined, secretOf("noisy"));
    const beside = (what, noise) =>
      watch(`${database}, during ${what}`, stage, { noise, prepared: undefined, counts: undefined });
    const repeat = (path) => async () => {
      const end = performance.now() + 5000;
      await Promise.all(
        [0, 1, 2, 3].map(async () => {
          while (performance.now() < end) await get(path());
        }),
      );
    };
    if (wanted.includes("search")) {
      await measureSearches(database, get);
      await beside(
        "searches",
        repeat(
          () =>
            `/v1/tickets?q=${rare().slice(0, 1 + (drawn % 6))}&sort=${drawn % 2 ? "relevance" : "created_at"}`,
        ),
      );
    }
    if (wanted.includes("report")) {
      await measureReport(database, db, get);
      await beside(
        "reports",
        repeat(() => "/v1/tickets/by_month"),
      );
    }
    if (wanted.includes("csv")) {
      const before = server.memory();
      await beside("an export", () => exportAll(server));
      const added = server.peakMemory() - before;
      judge(`${database}: a CSV of all rows adds under 50 MB`, `${added} MB, to ${before}`, added < 50);
    }
    if (wanted.includes("create")) await measureCreates(database, server);
    await stage.close();
  });
