// A timer that has failed is still due, and goes before whatever comes after it.
import { expect, test } from "vitest";
import { runSql } from "../support/database.js";
import { serveOpen } from "../support/service.js";

const HOUR = 3_600_000;

const SPEC = `
resources:
  plan:
    fields:
      price: { type: integer, required: true }
      seats: { type: integer, required: true, default: 100 }
      ends_at: { type: timestamp }
    children: { members: { resource: member } }
    invariants:
      fits: { that: "=self.members.count(m, m.status == 'trial') <= self.seats" }
  member:
    fields:
      plan: { type: ref, to: plan, required: true, onDelete: cascade }
      note: { type: string }
  notice:
    fields: { member: { type: ref, to: member, required: true, onDelete: cascade } }
    operations:
      create: { effects: [{ transition: =self.member, name: cancel }] }
  invoice:
    fields: { amount: { type: integer, minimum: 1 } }
    invariants:
      modest: { that: =self.amount < 1000, message: Too dear. }
states:
  member:
    status:
      values: [trial, billed, canceled]
      initial: trial
      transitions:
        bill:
          from: trial
          to: billed
          after: 1h
          effects: [{ create: invoice, set: { amount: =self.plan.price } }]
        cancel: { from: [trial, billed], to: canceled }
        lapse: { from: [trial], to: canceled, at: =self.plan.ends_at }
`;

/** A member whose bill has failed. The clock is far ahead and stands still, so no worker fires anything. */
async function serveFailed({ parked = false, price = 0 } = {}) {
  let now = Date.parse("2100-01-01T00:00:00Z");
  const served = await serveOpen(SPEC, { clock: { now: () => now, ahead: () => [] } });
  const { api, db, observed } = served;
  const plan = (await api.create("/plans", { price })).id;
  const member = (await api.create("/members", { plan })).id;
  for (let round = 0; round < (parked ? 6 : 1); round++) {
    now += 2 * HOUR;
    expect((await api.patch(`/members/${member}`, {})).body.status).toBe("trial");
  }
  const timers = () => observed.flatMap((entry) => (entry.kind === "timer" ? [entry] : []));
  expect(timers().at(-1)?.outcome).toBe(parked ? "parked" : "retrying");
  // Behind the service's back, since a write to the plan that read its members would fire the timer.
  const mend = () => runSql(db, "UPDATE plan SET price = 5");
  const billed = async () => (await api.all("/invoices")).map(({ amount }) => amount);
  return { ...served, plan, member, timers, mend, billed, now, advance: (by) => (now += by) };
}

const WRITES = {
  "a transition": ({ api, member }) => api.post(`/members/${member}/cancel`),
  "an update": ({ api, member }) => api.patch(`/members/${member}`, { note: "x" }),
  "a delete": ({ api, member }) => api.delete(`/members/${member}`),
  "an effect": ({ api, member }) => api.post("/notices", { member }),
  "a cascade": ({ api, plan }) => api.delete(`/plans/${plan}`),
  "a count": ({ api, plan }) => api.patch(`/plans/${plan}`, { seats: 0 }),
  "a move of its other timer": ({ api, plan }) =>
    api.patch(`/plans/${plan}`, { ends_at: "2100-01-01T00:00:00Z" }),
};
const CASES = Object.keys(WRITES).flatMap((name) => [
  [name, "waits to retry"],
  [name, "is parked"],
]);

test.each(CASES)("%s first fires a mended timer that %s", async (name, state) => {
  const served = await serveFailed({ parked: state === "is parked" });
  await served.mend();
  const reply = await WRITES[name](served);
  expect(reply.status, reply.text).toBeLessThan(300);
  expect(await served.billed()).toEqual([5]);
});

test("a later timer first fires a parked one that has been mended", async () => {
  const { api, plan, member, now, advance, billed } = await serveFailed({ parked: true });
  await api.patch(`/plans/${plan}`, { ends_at: new Date(now + HOUR).toISOString() });
  await api.patch(`/plans/${plan}`, { price: 7 });
  advance(2 * HOUR);
  expect((await api.patch(`/members/${member}`, {})).body.status).toBe("billed");
  expect(await billed()).toEqual([7]);
});

test("writes pass a timer that still fails, and use up none of its retries", async () => {
  const { api, db, member, timers } = await serveFailed();
  const before = await runSql(db, "SELECT * FROM nf_timer");
  for (let round = 0; round < 8; round++)
    expect((await api.patch(`/members/${member}`, { note: `n${round}` })).status).toBe(200);
  expect(await runSql(db, "SELECT * FROM nf_timer")).toEqual(before);
  expect(timers().map(({ outcome }) => outcome)).toEqual(["retrying"]);
});

test.each(["a transition", "a delete", "a cascade"])(
  "%s that ends a failing timer is logged",
  async (name) => {
    const served = await serveFailed();
    expect((await WRITES[name](served)).status).toBeLessThan(300);
    expect(served.timers().slice(1)).toMatchObject([
      {
        outcome: "abandoned",
        operation: "member.bill",
        record: served.member,
        reason: expect.stringContaining("invoice.amount"),
      },
    ]);
  },
);

test("concurrent writes fire a mended timer once", async () => {
  const served = await serveFailed({ parked: true });
  await served.mend();
  await Promise.all(Array.from({ length: 8 }, () => WRITES["an update"](served)));
  expect(await served.billed()).toEqual([5]);
});

test("a write among many failing timers ends, and leaves them all waiting", async () => {
  const { api, db, plan, advance } = await serveFailed();
  for (let count = 0; count < 30; count++) await api.create("/members", { plan });
  advance(2 * HOUR);
  for (const seats of [50, 60]) expect((await api.patch(`/plans/${plan}`, { seats })).status).toBe(200);
  expect(await runSql(db, "SELECT record FROM nf_timer WHERE attempts > 0")).toHaveLength(31);
});

test.each([
  [0, /invoice\.amount must be at least 1.*minimum/],
  [1000, /Too dear.*invoice.*modest/],
])("the log and the stored timer name the resource, field and rule (price %i)", async (price, reason) => {
  const { db, timers } = await serveFailed({ price });
  expect(timers()[0].reason).toMatch(reason);
  expect((await runSql(db, "SELECT error FROM nf_timer"))[0].error).toMatch(reason);
});
