// Many timers and many deliveries at once.
import { setTimeout as sleep } from "node:timers/promises";
import { insertRows } from "../harness/databases.js";
import { REFUSED } from "./noisy.js";

const HOLDS = `
resources:
  show: { id: { kind: client }, children: { holds: { resource: hold } } }
  hold:
    id: { kind: client }
    fields: { show: { type: ref, to: show, required: true, filter: true } }
states:
  hold:
    status:
      values: [held, expired]
      initial: held
      transitions: { expire: { from: held, to: expired, after: 10m } }
endpoints: { routes: { POST /holds: hold.create, GET /holds: hold.list } }`;

/** Stored only now, so that none falls due before the watch begins. */
const addTimers = ({ db }, count, due) =>
  insertRows(db, "nf_timer", count, {
    nf_tenant: "'noisy'",
    resource: "'hold'",
    record: "'h' || n",
    transition: "'expire'",
    due,
    run_at: due,
    attempts: 0,
  });

const untilExpired = (noisy, query = "") =>
  noisy.until(async () => (await noisy.ask("GET", `/holds?status=held&limit=1${query}`)).data.length === 0);

const SHOWS = 3;
const APART_MS = 1500;

const holds = {
  spec: HOLDS.replace(
    "children:",
    `invariants: { fits: { that: "=self.holds.count(hold, hold.status == 'held') <= 6000" } }, children:`,
  ),
  analyzed: false,
  async fill({ insert }) {
    await insert("show", SHOWS, "s");
    await insert("hold", SHOWS * 5000, "h", { show: "'s' || (n / 5000)", status: "'held'" });
  },
  cases: {
    "5,000 expire together under a count, three times": {
      async prepare(_, stage) {
        const started = Date.now();
        await addTimers(stage, SHOWS * 5000, `${started} + n / 5000 * ${APART_MS}`);
        return started;
      },
      async noise(noisy, _, started) {
        const before = new Date(started - 1000).toISOString();
        for (let show = 0; show < SHOWS; show++) {
          const due = started + show * APART_MS;
          await sleep(Math.max(0, due - Date.now()));
          await noisy.send("POST", "/holds", { body: { id: `new${show}`, show: `s${show}` } });
          await untilExpired(noisy, `&show=s${show}&created_at[lt]=${before}`);
          noisy.notes.push(`expired after ${Date.now() - due} ms`);
        }
      },
    },
  },
};

const timers = {
  spec: HOLDS,
  async fill({ insert }) {
    await insert("show", 1, "s");
    await insert("hold", 100_000, "h", { show: "'s0'", status: "'held'" });
  },
  cases: {
    "100,000 are due": {
      prepare: (_, stage) => addTimers(stage, 100_000, Date.now()),
      noise: (noisy) => untilExpired(noisy),
    },
  },
};

/** More than a tenant may make now, as an earlier release could have stored them. */
const withSubscriptions = (count, path) => ({
  spec: `
resources:
  batch:
    fields: { numbers: { type: array, items: { type: integer }, required: true } }
    operations: { create: { effects: [{ create: part, each: =self.numbers, set: { number: =item } }] } }
  part: { fields: { number: { type: integer } } }
endpoints: { routes: { POST /batches: batch.create } }
events: { types: { part.made: part.create } }`,
  fill: ({ insert, receiver }) =>
    insert("nf_webhook", count, "wh_", {
      url: `'${receiver.url}/${path}/' || n`,
      events: `'["*"]'`,
      secret: `'whsec_${Buffer.alloc(32, 7).toString("base64")}'`,
      version: "'2026-12-01'",
      enabled: 1,
    }),
});

const emit = (noisy, count, expect?) =>
  noisy.send("POST", "/batches", { body: { numbers: Array.from({ length: count }, (_, at) => at) }, expect });

const fanout = {
  ...withSubscriptions(2000, "quick"),
  cases: {
    "2,000 subscriptions and 100 events in a write": {
      async noise(noisy, { receiver }) {
        await noisy.send("POST", "/webhooks", {
          body: { url: receiver.url, events: ["*"] },
          expect: REFUSED,
        });
        await noisy.repeat(1, () => emit(noisy, 100, REFUSED));
      },
    },
    "the most that is allowed, 10,000 deliveries in a write": {
      async noise(noisy, { receiver }) {
        await noisy.repeat(1, () => emit(noisy, 5));
        noisy.notes.push(`${receiver.taken} webhooks so far`);
        noisy.check(receiver.taken > 0, "its webhooks never came");
      },
    },
  },
};

const hanging = {
  ...withSubscriptions(4200, "never"),
  cases: {
    "4,200 receivers never answer": {
      async noise(noisy, { receiver }) {
        await emit(noisy, 2);
        await noisy.repeat(1, () => sleep(100));
        noisy.notes.push(`${receiver.taken} attempts hang`);
        noisy.check(receiver.taken > 0, "its webhooks never came");
      },
    },
  },
};

export const backlogs = { holds, timers, fanout, hanging };
