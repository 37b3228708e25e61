import { expect, test } from "vitest";
import { expectViolations } from "../support/client.js";
import { freshDatabase, runSql } from "../support/database.js";
import { scratchFile } from "../support/files.js";
import { planOf, redeploy, refusalOf } from "../support/migration.js";
import { serveNodes } from "../support/nodes.js";
import { receiver } from "../support/receiver.js";
import { openSandbox } from "../support/sandbox.js";
import { serve, testClock } from "../support/service.js";
import { exportOf, loadInto } from "../support/transfer.js";

const MONTHLY = "schedule: { every: 1mo, start: =self.starts_at, zone: =self.zone }";
const NIGHTLY = 'schedule: { cron: "0 3 * * *", zone: Europe/Berlin }';

const PLANS = `ninefold: 1
service: { name: billing }
resources:
  plan:
    fields:
      starts_at: { type: timestamp }
      zone: { type: string }
      paused: { type: boolean, default: false, required: true }
      amount: { type: integer, default: 1, required: true }
    actions:
      bill:
        ${MONTHLY}
        require: [{ that: "=!self.paused" }]
        effects: [{ create: invoice, set: { plan: =self.id, at: =now, amount: =self.amount } }]
  invoice:
    fields:
      plan: { type: string }
      at: { type: timestamp }
      amount: { type: integer, minimum: 1 }
      number: { type: integer, counter: true, sort: true }
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }
`;
const withCron = (schedule = NIGHTLY) =>
  PLANS.replace(
    "{ name: billing }",
    `{ name: billing, actions: { tidy: { ${schedule}, effects: [{ create: invoice, set: { at: =now } }] } } }`,
  );

const DAY = 86_400_000;
const JANUARY = { starts_at: "2091-01-31T08:00:00Z", zone: "Europe/Berlin" };

function clockAt(time, tenants = ["acme"]) {
  const clock = testClock(tenants);
  const moveTo = (later) => clock.advance(Date.parse(later) - clock.now());
  moveTo(time);
  return { ...clock, moveTo };
}

/** In the order that they ran, without the year. */
const billed = async (api) => (await api.all("/invoices?sort=number")).map(({ at }) => at.slice(5, 16));
const outcomesOf = ({ observed }) => observed.flatMap((one) => (one.kind === "timer" ? one.outcome : []));

async function nextRuns({ db }, tenant = "acme") {
  const rows = await runSql(
    db,
    `SELECT due FROM nf_timer WHERE nf_tenant = '${tenant}' AND due < 1e15 ORDER BY due`,
  );
  return rows.map(({ due }) => new Date(Number(due)).toISOString().slice(5, 16));
}

/** A plan that has billed in January and February, on 10 March. */
async function inMarch(spec = PLANS) {
  const server = await serve(spec, { clock: clockAt("2091-03-10") });
  const { id } = await server.api.create("/plans", JANUARY);
  await expect.poll(() => billed(server.api)).toEqual(["01-31T08:00", "02-28T08:00"]);
  return { ...server, path: `/plans/${id}` };
}

test("a monthly plan keeps its day and local hour, and a pause skips only its own runs", async () => {
  const { tenant, observed, faults } = await openSandbox(PLANS);
  const own = await tenant();
  const { api } = own;
  const advanceTo = async (time) =>
    own.advance(`${Math.round((Date.parse(time) - Number(await own.now())) / DAY)}d`);
  const { id } = await api.create("/plans", JANUARY);
  expect((await api.post(`/plans/${id}/bill`)).status).toBe(404);
  await advanceTo("2091-05-15");
  await api.patch(`/plans/${id}`, { paused: true });
  await advanceTo("2091-09-15");
  await api.patch(`/plans/${id}`, { paused: false });
  await advanceTo("2092-03-15");
  await api.delete(`/plans/${id}`);
  await advanceTo("2093-01-01");
  expect((await billed(api)).join(" ")).toBe(
    "01-31T08:00 02-28T08:00 03-31T07:00 04-30T07:00 09-30T07:00 10-31T08:00 11-30T08:00 12-31T08:00 01-31T08:00 02-29T08:00",
  );
  expect(outcomesOf({ observed }).filter((one) => one !== "fired")).toEqual(Array(4).fill("skipped"));
  expect(faults()).toEqual([]);
});

test("missed runs happen once across nodes, in order, and before a write to their record", async () => {
  const clock = clockAt("2091-01-01");
  const { api, faults } = await serveNodes(PLANS, { clock });
  const plans = await Promise.all(Array.from({ length: 6 }, () => api.create("/plans", JANUARY)));
  clock.moveTo("2091-05-15");
  await Promise.all(plans.map(({ id }) => api.patch(`/plans/${id}`, { amount: 2 })));
  const invoices = await api.all("/invoices?sort=number");
  for (const { id } of plans)
    expect(
      invoices.filter(({ plan }) => plan === id).map(({ at, amount }) => `${at.slice(5, 10)} ${amount}`),
    ).toEqual(["01-31 1", "02-28 1", "03-31 1", "04-30 1"]);
  expect(faults()).toEqual([]);
});

test.each([
  ["another zone", [{ zone: "Asia/Tokyo" }], ["03-31T08:00"], []],
  ["no zone", [{ zone: null }], ["03-31T08:00"], []],
  ["another hour", [{ starts_at: "2091-01-31T15:00:00Z" }], ["03-31T14:00"], []],
  ["an earlier start", [{ starts_at: "2090-06-05T07:00:00Z" }], ["04-05T07:00"], []],
  ["a start to come", [{ starts_at: "2091-07-01T07:00:00Z" }], ["07-01T07:00"], []],
  ["a start since the last run", [{ starts_at: "2091-03-09T08:00:00Z" }], ["04-09T07:00"], ["03-09T08:00"]],
  ["no start", [{ starts_at: null }], [], []],
  ["no start, and the old one again", [{ starts_at: null }, JANUARY], ["03-31T07:00"], []],
])("with %s, nothing is billed twice", async (_, patches, next, more) => {
  const server = await inMarch();
  for (const patch of [...patches, { amount: 2 }])
    expect((await server.api.patch(server.path, patch)).status).toBe(200);
  expect([await nextRuns(server), (await billed(server.api)).slice(2)]).toEqual([next, more]);
});

test("a schedule may start on a date, read other records, and be changed by its own run", async () => {
  const { api, clock, ...server } = await serve(
    `ninefold: 1
auth: { schemes: { key: { type: apiKey } }, allow: { "*": true } }
resources:
  customer: { fields: { zone: { type: string, required: true } } }
  plan:
    id: { kind: counter }
    fields:
      customer: { type: ref, to: customer, required: true, onDelete: cascade }
      day: { type: date }
      period: { type: string, enum: [1w, P1M], required: true }
      runs: { type: integer, default: 0, required: true }
      ticks: { type: integer, default: 0, required: true }
    actions:
      tick: { schedule: { every: 1y }, set: { ticks: =self.ticks + 1 } }
      run:
        schedule: { every: =self.period, start: =self.day, zone: =self.customer.zone }
        set: { runs: =self.runs + 1, period: P1M }`,
    { clock: clockAt("2091-01-01T12:00:00Z") },
  );
  const customer = await api.create("/customers", { zone: "Asia/Tokyo" });
  await api.create("/plans", { customer: customer.id, day: "2091-01-10", period: "1w" });
  await expect.poll(() => nextRuns(server)).toEqual(["01-09T15:00", "01-01T12:00"]);
  clock.moveTo("2091-01-25");
  expectViolations(await api.patch(`/customers/${customer.id}`, { zone: "Mars/Olympus" }), " format");
  await api.patch(`/customers/${customer.id}`, { zone: "-05:00" });
  expect(await nextRuns(server)).toEqual(["02-10T05:00", "01-01T12:00"]);
  expect((await api.get("/plans/1")).body).toMatchObject({ runs: 1, ticks: 1 });
  await api.delete(`/customers/${customer.id}`);
  expect(await runSql(server.db, "SELECT due FROM nf_timer")).toEqual([]);
});

test("a wrong zone, or a start too long ago, is refused by its field", async () => {
  const { api } = await serve(PLANS);
  expectViolations(await api.post("/plans", { zone: "Europe/Berln" }), "/zone schedule");
  expectViolations(await api.post("/plans", { starts_at: "0231-01-31T08:00:00Z" }), "/starts_at schedule");
  expect(await api.all("/plans")).toEqual([]);
});

test("a run that fails holds up the later ones, and is tried for as long as it takes", async () => {
  const { tenant, observed } = await openSandbox(PLANS.replace("every: 1mo", "every: 1d"));
  const { api, control } = await tenant();
  const starts_at = new Date(Date.now() + DAY / 2).toISOString();
  const { id } = await api.create("/plans", { starts_at, amount: 0 });
  await control.post("/clock", { advance: "40h" });
  expect([await billed(api), [...new Set(outcomesOf({ observed }))]]).toEqual([[], ["retrying", "stuck"]]);
  expect((await api.patch(`/plans/${id}`, { amount: 1 })).status).toBe(200);
  await control.post("/clock", { advance: "1h" });
  expect(
    (await api.all("/invoices?sort=number")).map(({ at }) => Date.parse(at) - Date.parse(starts_at)),
  ).toEqual([0, DAY]);
});

test.each([
  ["a record's", PLANS.replace("every: 1mo", "every: 1d"), "2093-04-07T07:00:00.000Z"],
  ["a tenant's", withCron().replace(MONTHLY, ""), "2093-04-07T01:00:00.000Z"],
])(
  "%s schedule makes up for its last 1000 runs, while another tenant has its turn",
  async (_, spec, first) => {
    const ahead: string[] = [];
    const { api, as, clock, observed } = await serve(spec, { clock: clockAt("2091-01-01", ahead) });
    await api.create("/plans", JANUARY);
    clock.moveTo("2095-12-31T12:00:00Z");
    await (await as({ tenant: "other" })).create("/plans", { starts_at: "2096-01-01T08:00:00Z" });
    clock.moveTo("2096-01-01T12:00:00Z");
    ahead.push("acme", "other");
    const turnOfOther = () =>
      observed.findIndex(({ kind, tenant }) => kind === "timer" && tenant === "other");
    await expect.poll(turnOfOther).toBeGreaterThan(0);
    expect(turnOfOther()).toBeLessThan(500);
    await expect.poll(async () => (await api.get("/invoices?sort=number")).body.data[0]?.at).toBe(first);
    expect(outcomesOf({ observed }).filter((one) => one !== "fired")).toEqual(["lapsed"]);
  },
);

test("cron runs for each tenant, from when it has a key or a record", async () => {
  const clock = clockAt("2091-01-01T12:00:00Z", ["acme", "late", "keyless"]);
  const { nodes, api, faults } = await serveNodes(withCron(), { clock });
  const [{ service, as }] = nodes;
  expect((await api.post("/tidy")).status).toBe(404);
  clock.moveTo("2091-01-03T12:00:00Z");
  const late = await as({ tenant: "late" });
  await service.run({ tenant: "keyless", operation: "plan.create" });
  clock.moveTo("2091-01-04T12:00:00Z");
  await expect.poll(() => billed(api)).toEqual(["01-02T02:00", "01-03T02:00", "01-04T02:00"]);
  await expect.poll(() => billed(late)).toEqual(["01-04T02:00"]);
  await expect.poll(() => service.run({ tenant: "keyless", operation: "invoice.list" })).toHaveLength(1);
  expect(faults()).toEqual([]);
});

test("without auth, cron waits for no request", async () => {
  const server = await serve(withCron().replace(/auth:.*/, "auth: none"), {
    clock: clockAt("2091-01-01T12:00:00Z"),
  });
  expect(await nextRuns(server, "default")).toEqual(["01-02T02:00"]);
});

test("a sandbox's tenant keeps its cron through a reset and a restore, and not past its deletion", async () => {
  const { tenant, db } = await openSandbox(withCron('schedule: { cron: "@daily" }'));
  const one = await tenant();
  const snapshot = await one.snapshot();
  for (const start of [() => undefined, () => one.reset(), () => one.restore(snapshot)]) {
    await start();
    await one.advance("2d");
    expect(await billed(one.api)).toHaveLength(2);
  }
  await one.delete();
  expect(await runSql(db, "SELECT nf_tenant FROM nf_timer UNION SELECT nf_tenant FROM nf_tenant")).toEqual([
    { nf_tenant: "default" },
  ]);
});

test("a change of the spec moves the next run, and bills nothing of the past", async () => {
  let server = await serve(PLANS.replace(MONTHLY, ""), { clock: clockAt("2091-03-10") });
  await server.api.create("/plans", JANUARY);
  await server.api.create("/plans", { starts_at: "2091-12-01T00:00:00Z" });
  const steps = (await planOf(withCron(), server.db)).steps.map(({ text, rows }) => `${text}: ${rows}`);
  expect(steps).toEqual(["set the timer plan.bill: 2", "start the schedule of tidy for each tenant: 1"]);
  for (const [spec, next] of [
    [withCron(), ["03-10T02:00", "03-31T07:00", "12-01T00:00"]],
    [
      withCron(NIGHTLY.replace("0 3", "0 5")).replace("1mo", "2w"),
      ["03-10T04:00", "03-14T08:00", "12-01T00:00"],
    ],
    [PLANS.replace("=self.zone", "UTC"), ["03-31T08:00", "12-01T00:00"]],
    [PLANS.replace("=self.starts_at", `"=timestamp('2090-01-20')"`), ["03-20T00:00", "03-20T00:00"]],
    [PLANS.replace(MONTHLY, ""), []],
  ] as const) {
    // A sandbox may go back to a spec that it has had.
    server = await redeploy(server, spec, { sandbox: true });
    expect(await nextRuns(server)).toEqual(next);
  }
  expect(await billed(server.api)).toEqual([]);
  await server.api.create("/plans", { zone: "Nowhere" });
  await server.stop();
  expect(await refusalOf(PLANS.replace("1mo", "3mo"), server.db)).toContain("plan.zone must be a time zone");
});

test("runs that were due at a migration are still made up for", async () => {
  const server = await inMarch(withCron('schedule: { cron: "0 0 1 * *" }'));
  await server.stop();
  server.clock.moveTo("2091-05-15");
  const { api } = await redeploy(
    server,
    withCron('schedule: { cron: "0 6 1 * *" }').replace("=self.zone", "UTC"),
  );
  await expect
    .poll(async () => (await billed(api)).slice(2))
    .toEqual(["03-31T08:00", "04-01T06:00", "04-30T08:00", "05-01T06:00"]);
});

test("a renamed action takes over the runs that were due", async () => {
  const spec = withCron('schedule: { cron: "0 0 1 * *" }');
  const server = await inMarch(spec);
  await server.stop();
  server.clock.moveTo("2091-04-15");
  const { api } = await redeploy(server, spec.replace("bill:", "charge:").replace("tidy:", "sweep:"));
  await expect.poll(() => nextRuns(server)).toEqual(["04-30T07:00", "05-01T00:00"]);
  expect((await billed(api)).slice(2)).toEqual(["03-31T07:00", "04-01T00:00"]);
});

test("schedules go on after an export and a load", async () => {
  const spec = withCron('schedule: { cron: "0 0 1 * *" }');
  const source = await inMarch(spec);
  await source.api.patch(source.path, { starts_at: null });
  const db = await freshDatabase();
  await loadInto(db, source.service.model, await exportOf(source, "acme"));
  await source.stop();
  const { api, clock } = await serve(spec, { db, clock: source.clock });
  await api.patch(source.path, JANUARY);
  clock.moveTo("2091-04-02");
  await expect.poll(() => billed(api)).toEqual(["01-31T08:00", "02-28T08:00", "03-31T07:00", "04-01T00:00"]);
});

const CODE = `export async function charge({ self, now, key }, { run }) {
  await run("invoice.create", { input: { plan: self?.id, at: now } });
  const reply = await fetch(URL, { method: "POST", body: JSON.stringify({ now, key }) });
  if (!reply.ok) throw new Error("The bank is away.");
}`;

function inCode(url) {
  const file = scratchFile("code.js", CODE.replace("URL", JSON.stringify(url)));
  return withCron('schedule: { cron: "0 0 1 * *" }')
    .replace("name: billing,", `name: billing, code: { file: ${JSON.stringify(file)} },`)
    .replaceAll(/effects: \[.*?\]/g, "code: charge");
}

test("code runs at its due time, and after a failure again with the same key and without its commits", async () => {
  let calls = 0;
  const bank = await receiver(() => (++calls === 1 ? 500 : 200));
  const { tenant, observed } = await openSandbox(
    inCode(bank.url).replace("0 0 1 * *", "0 0 29 2 *").replace("1mo", "1d"),
  );
  const { api, control } = await tenant();
  const start = Date.now() + DAY / 2;
  const { id } = await api.create("/plans", { starts_at: new Date(start).toISOString() });
  await control.post("/clock", { advance: "2d" });
  await api.patch(`/plans/${id}`, { paused: true });
  await control.post("/clock", { advance: "1d" });
  const sent = bank.requests.map(({ body }) => JSON.parse(body));
  expect(sent.map(({ now }) => Date.parse(now) - start)).toEqual([0, 0, DAY]);
  expect(sent.map(({ key }) => key === sent[0].key)).toEqual([true, true, false]);
  expect(await billed(api)).toHaveLength(2);
  expect(outcomesOf({ observed })).toEqual(["retrying", "fired", "fired", "skipped"]);
});

test("code runs once across nodes, and no write or other run waits for it", async () => {
  let waiting: any[] | undefined = [];
  const bank = await receiver((_, response) => (waiting?.push(response) ? undefined : 200));
  const clock = clockAt("2091-01-02");
  const { api, faults, db } = await serveNodes(inCode(bank.url), { clock });
  const { id } = await api.create("/plans", JANUARY);
  clock.moveTo("2091-02-28T12:00:00Z");
  await expect.poll(() => bank.requests.length).toBe(2);
  expect((await api.patch(`/plans/${id}`, { starts_at: "2091-01-31T09:00:00Z" })).status).toBe(200);
  for (const response of waiting) response.end();
  waiting = undefined;
  await expect.poll(() => nextRuns({ db })).toEqual(["03-01T00:00", "03-31T08:00"]);
  expect((await billed(api)).toSorted()).toEqual(["01-31T08:00", "02-01T00:00", "02-28T09:00"]);
  expect([bank.requests.length, faults()]).toEqual([3, []]);
});

test("code that has begun commits once, through a long outage and a change of its times", async () => {
  let status = 500;
  const bank = await receiver(() => status);
  const spec = inCode(bank.url);
  const server = await serve(spec, { clock: clockAt("2091-01-02") });
  await server.api.create("/plans", JANUARY);
  server.clock.moveTo("2091-02-02");
  await expect.poll(() => outcomesOf(server).length).toBeGreaterThan(1);
  await server.stop();
  const renamed = await refusalOf(spec.replace("bill:", "collect:").replace("tidy:", "sweep:"), server.db);
  expect(renamed).toMatch(/plan\.bill: 1 run would start afresh[^]*tidy: 1 run would start afresh/);
  const moved = spec.replace("  plan:\n", "  contract:\n    was: plan\n");
  expect(await refusalOf(moved, server.db)).toContain("plan.bill: 1 run");

  server.clock.moveTo("2091-02-20");
  status = 200;
  const { api } = await redeploy(server, spec.replace("0 0 1 * *", "0 6 28 * *"));
  await expect.poll(() => nextRuns(server)).toEqual(["02-28T06:00", "02-28T08:00"]);
  expect((await billed(api)).toSorted()).toEqual(["01-31T08:00", "02-01T00:00"]);
  expect(new Set(bank.requests.map(({ body }) => JSON.parse(body).key)).size).toBe(2);
  const kept = `SELECT 1 FROM nf_replay WHERE expires_at > ${server.clock.now() + 8 * DAY}`;
  expect(await runSql(server.db, kept)).toEqual([]);
});

test("a record with the id of a deleted one has its own runs in code, and their history", async () => {
  const bank = await receiver(() => 200);
  const spec = inCode(bank.url).replace(
    "  plan:\n",
    "  plan:\n    id: { kind: client }\n    history: true\n",
  );
  const { api } = await serve(spec.replace('"*": true', '"*": true, plan.get: =self.amount > 0'), {
    clock: clockAt("2091-02-10"),
  });
  const history = async () => (await api.all("/plans/a/history")).map(({ operation }) => operation);
  for (const count of [1, 2]) {
    await api.create("/plans", { id: "a", ...JANUARY });
    await expect.poll(history).toEqual(["plan.bill", "plan.create"]);
    expect(await billed(api)).toHaveLength(count);
    await api.delete("/plans/a");
  }
});

test("code that has no room holds up no other schedule", async () => {
  const bank = await receiver(() => undefined);
  const spec = inCode(bank.url).replace("code: charge", "effects: [{ create: invoice, set: { amount: 7 } }]");
  const { api, clock } = await serve(spec, { clock: clockAt("2091-01-02") });
  await Promise.all(Array.from({ length: 34 }, () => api.create("/plans", JANUARY)));
  clock.moveTo("2091-02-02");
  await expect
    .poll(async () => (await api.all("/invoices")).filter(({ amount }) => amount === 7))
    .toHaveLength(1);
});

test("a run in the past does not take its record's time of change back", async () => {
  const { api, path } = await inMarch(
    PLANS.replace("        require:", "        set: { amount: =self.amount + 1 }\n        require:"),
  );
  const { amount, created_at, updated_at } = (await api.get(path)).body;
  expect([amount, updated_at]).toEqual([3, created_at]);
});
