// For a longer run: KILLS=20 npx vitest run --project postgres test/faults/billing
import { renameSync, writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { client } from "../support/client.js";
import { freshDatabase, onPostgres, runSql } from "../support/database.js";
import { scratchFile } from "../support/files.js";
import { startServer } from "../support/process.js";

const KILLS = Number(process.env.KILLS ?? 2);
const PLANS = 10 * KILLS + 20;
const ZONES = { "Europe/Berlin": "+01:00", "America/New_York": "-05:00", "Australia/Sydney": "+11:00" };

const SPEC = `ninefold: 1
auth: none
resources:
  plan:
    fields:
      starts_at: { type: timestamp, required: true }
      zone: { type: string, required: true }
      paused: { type: boolean, default: false, required: true, readOnly: true }
      billed: { type: integer, default: 0, required: true, readOnly: true }
    actions:
      pause: { set: { paused: true } }
      resume: { set: { paused: false } }
      bill:
        schedule: { every: 1mo, start: =self.starts_at, zone: =self.zone }
        require: [{ that: "=!self.paused" }]
        set: { billed: =self.billed + 1 }
        effects: [{ create: invoice, set: { plan: =self.id, at: =now } }]
  invoice:
    fields:
      plan: { type: ref, to: plan, required: true }
      at: { type: timestamp, required: true }
`;

test(
  `plans bill once a month through a pause, an outage and ${KILLS} kills`,
  { timeout: 60_000 + KILLS * 30_000 },
  async () => {
    const [db, spec, clockFile] = [
      await freshDatabase(),
      scratchFile("service.yaml", SPEC),
      scratchFile("clock", "0"),
    ];
    const env = {
      CLOCK_FILE: clockFile,
      NODE_OPTIONS: `--import ${new URL("shifted-clock.js", import.meta.url).href}`,
    };
    const start = () => startServer(["serve", spec, "--db", db, "--log-level", "error"], { env });
    let month = 0;
    const now = () => Date.UTC(2131, month, 15);
    function pass(months) {
      month += months;
      writeFileSync(`${clockFile}.new`, String(now() - Date.now()));
      renameSync(`${clockFile}.new`, clockFile);
    }
    const countDue = async () =>
      Number((await runSql(db, `SELECT count(*) AS n FROM nf_timer WHERE due < ${now()}`))[0].n);

    pass(0);
    let nodes = await Promise.all((onPostgres ? [0, 1] : [0]).map(start));
    const apiOf = (index) => client(nodes[index % nodes.length].url);
    const plans = await Promise.all(
      Array.from({ length: PLANS }, (_, index) => {
        const [zone, offset] = Object.entries(ZONES)[index % 3];
        return apiOf(index).create("/plans", { starts_at: `2131-01-31T09:00:00${offset}`, zone });
      }),
    );
    const paused = plans.filter((_, index) => index % 4 === 0);
    async function tell(action) {
      const replies = await Promise.all(
        paused.map(({ id }, index) => apiOf(index).post(`/plans/${id}/${action}`)),
      );
      expect(new Set(replies.map(({ status }) => status))).toEqual(new Set([200]));
    }

    const logs: string[] = [];
    let midway = 0;
    for (let kill = 0; kill < KILLS; kill++) {
      const before = (await runSql(db, "SELECT sum(due) AS sum FROM nf_timer"))[0].sum;
      pass(4);
      await expect
        .poll(async () => (await runSql(db, "SELECT sum(due) AS sum FROM nf_timer"))[0].sum, { interval: 5 })
        .not.toBe(before);
      const victim = kill % nodes.length;
      logs.push((await nodes[victim].stop("SIGKILL")).stderr);
      midway += Number((await countDue()) > 0);
      nodes[victim] = await start();
      if (kill < 2) await tell(kill === 0 ? "pause" : "resume");
    }
    for (const node of nodes) logs.push((await node.stop("SIGKILL")).stderr);
    pass(7);
    nodes = await Promise.all(nodes.map(start));
    await expect.poll(countDue, { timeout: 30_000 * KILLS }).toBe(0);
    process.stdout.write(`${midway} of ${KILLS} kills came while runs were due.\n`);

    const invoices = await runSql(db, "SELECT plan, at FROM invoice ORDER BY nf_seq");
    const counts = new Map((await apiOf(0).all("/plans?limit=100")).map(({ id, billed }) => [id, billed]));
    for (const plan of plans) {
      const local = new Intl.DateTimeFormat("sv-SE", {
        timeZone: plan.zone,
        dateStyle: "short",
        timeStyle: "medium",
      });
      const wanted = Array.from({ length: month }, (_, index) => index)
        .filter((index) => !paused.includes(plan) || index < 4 || index >= 8)
        .map((index) => `${new Date(Date.UTC(2131, index + 1, 0)).toISOString().slice(0, 10)} 09:00:00`);
      expect(
        invoices.filter((one) => one.plan === plan.id).map(({ at }) => local.format(Number(at))),
      ).toEqual(wanted);
      expect(counts.get(plan.id)).toBe(wanted.length);
    }
    expect([...logs, ...nodes.map(({ output }) => output.stderr)].join("")).toBe("");
  },
);
