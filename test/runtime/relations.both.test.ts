import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { watchReads } from "../support/reads.js";
import { serveOpen } from "../support/service.js";

const JOURNAL = `
resources:
  journal:
    fields:
      cap: { type: integer, default: 100 }
      debits: { type: integer, computed: "=self.lines.filter(l, l.amount > 0).sum(l, l.amount)" }
    children:
      lines: { resource: line, create: true, limit: 3 }
    invariants:
      balanced: { that: "=self.lines.sum(l, l.amount) == 0", else: unbalanced }
      capped: { that: =self.debits <= self.cap, message: "='Over ' + string(self.cap)" }
  line:
    fields:
      journal: { type: ref, to: journal, required: true, onDelete: cascade }
      amount: { type: integer, required: true }
      code: { type: string }
      unit: { type: string, required: true, default: each }
    invariants:
      one_per_code: { unique: [journal, code], field: code }
  remark:
    fields:
      line: { type: ref, to: line }
      seen: { type: ref, to: journal, onDelete: unset }
      all: { type: array, items: { type: ref, to: journal }, onDelete: unset }
events: { types: { gone: [journal.delete, line.delete], touched: remark.update } }
errors: { codes: { unbalanced: { status: 422 } } }
`;

const pair = (amount) => ({ lines: [{ amount }, { amount: -amount }] });

test("a parent and its children are created in one commit, or not at all", async () => {
  const { api } = await serveOpen(JOURNAL);
  expectError(await api.post("/journals", { lines: [{ amount: 5 }] }), 422, "unbalanced");
  expectViolations(
    await api.post("/journals", { lines: [{ amount: 5 }, { journal: "x" }] }),
    "/lines/1/amount required",
    "/lines/1/journal additionalProperties",
  );
  const twins = await api.post("/journals", {
    lines: [
      { amount: 1, code: "a" },
      { amount: -1, code: "a" },
    ],
  });
  expect(twins.body).toMatchObject({ code: "already_exists", errors: [{ pointer: "/lines/1/code" }] });
  expect([await api.all("/journals"), await api.all("/lines")]).toEqual([[], []]);
  const journal = await api.create("/journals?expand=lines", pair(5));
  expect(journal).toMatchObject({ debits: 5, lines: [{ amount: 5, unit: "each" }, { amount: -5 }] });
  expect((await api.get(`/journals/${journal.id}`)).body).not.toHaveProperty("lines");
});

test("an invariant over children holds when a child is added, changed, moved or deleted", async () => {
  const { api } = await serveOpen(JOURNAL);
  const [a, b] = [await api.create("/journals?expand=lines", pair(5)), await api.create("/journals")];
  const line = `/lines/${a.lines[0].id}`;
  expectError(await api.post("/lines", { journal: a.id, amount: 1 }), 422, "unbalanced");
  expectError(await api.patch(line, { amount: 6 }), 422, "unbalanced");
  expectError(await api.patch(line, { journal: b.id }), 422, "unbalanced");
  expectError(await api.delete(line), 422, "unbalanced");
  expect((await api.patch(`/journals/${a.id}`, { cap: 4 })).body.detail).toBe("Over 4");
  expect((await api.patch(line, { code: "fine" })).status).toBe(200);
});

test("a page of parents with their children and sums takes as many queries as one parent", async () => {
  const { api, service } = await serveOpen(JOURNAL);
  for (let amount = 1; amount <= 12; amount++) {
    const { id: journal } = await api.create("/journals", pair(amount));
    for (const code of ["third", "fourth"]) await api.create("/lines", { journal, amount: 0, code });
  }
  const rows = watchReads(service);
  async function list(limit) {
    rows.mockClear();
    const { body } = await api.get(`/journals?expand=lines&limit=${limit}`);
    return { data: body.data, queries: rows.mock.calls.filter(([text]) => text.includes('"line"')).length };
  }
  const [one, all] = [await list(1), await list(12)];
  expect([one.queries, all.queries]).toEqual([3, 3]);
  for (const { debits, lines } of all.data)
    expect(lines.map(({ amount, code }) => code ?? amount)).toEqual([debits, -debits, "third"]);
});

test("deleting cascades, unsets or is refused, all or nothing", async () => {
  const { api } = await serveOpen(JOURNAL);
  const [a, b] = [await api.create("/journals?expand=lines", pair(5)), await api.create("/journals")];
  const { id } = await api.create("/remarks", { line: a.lines[1].id, seen: a.id, all: [a.id, b.id] });
  expectError(await api.delete(`/journals/${a.id}`), 409, "still_referenced");
  expect([(await api.all("/lines")).length, (await api.all("/events")).length]).toEqual([2, 0]);
  await api.patch(`/remarks/${id}`, { line: null });
  expect((await api.delete(`/journals/${a.id}`)).status).toBe(204);
  expect(await api.all("/lines")).toEqual([]);
  expect((await api.get(`/remarks/${id}`)).body).toMatchObject({ seen: null, all: [b.id] });
  expect(await api.all("/events?type=gone")).toHaveLength(3);
});

test("a cascade goes down a long chain, and around a circle", async () => {
  const { api } = await serveOpen(
    `resources: { node: { id: { kind: counter }, fields: { up: { type: ref, to: node, onDelete: cascade } } } }`,
  );
  for (let up = 0; up < 25; up++) await api.create("/nodes", up === 0 ? {} : { up });
  await api.patch("/nodes/1", { up: 25 });
  expect((await api.delete("/nodes/7")).status).toBe(204);
  expect(await api.all("/nodes")).toEqual([]);
});

const COURSE = `
resources:
  course:
    fields: { seats: { type: integer, default: 2 } }
    children: { places: { resource: place } }
    invariants:
      room: { that: "=self.places.count(p, p.status == 'held') <= self.seats", else: full }
    operations:
      create:
        input: { guests: { type: array, items: { type: string }, default: [] } }
        effects: [{ create: place, each: =input.guests, set: { course: =self, who: =item } }]
  place:
    fields:
      course: { type: ref, to: course, required: true }
      who: { type: string, required: true }
    invariants:
      once: { unique: [course, who], when: "=self.status == 'held'", else: twice }
states:
  place:
    status:
      values: [held, dropped]
      initial: held
      transitions: { drop: { from: held, to: dropped }, lapse: { from: held, to: dropped, after: 1h } }
  course:
    status:
      values: [open, off]
      initial: open
      transitions:
        cancel:
          from: open
          to: off
          effects:
            - { delete: =self.places, when: "=item.status == 'dropped'" }
            - { transition: "=self.places.filter(p, p.status == 'held')", name: drop }
            - { update: =self.places, set: { who: "=item.who + ' (' + item.status + ')'" } }
errors: { codes: { full: { status: 409 }, twice: { status: 409 } } }
`;

test("a conditional unique and a count hold under concurrent writes, and give way to overdue timers", async () => {
  const { api, clock } = await serveOpen(COURSE);
  const { id: course } = await api.create("/courses", { seats: 3, guests: ["ann"] });
  expectError(await api.post("/places", { course, who: "ann" }), 409, "twice");
  const replies = await Promise.all(
    Array.from({ length: 12 }, (_, who) => api.post("/places", { course, who: `${who}` })),
  );
  expect(replies.filter(({ status }) => status === 201)).toHaveLength(2);
  expect(replies.filter(({ body }) => body.code === "full")).toHaveLength(10);
  clock.ahead = () => [];
  clock.advance(3_600_000);
  await api.create("/places", { course, who: "new" });
  await api.create("/places", { course, who: "ann" });
});

test("effects run over every matching child", async () => {
  const { api } = await serveOpen(COURSE);
  const { id, places } = await api.create("/courses?expand=places", { seats: 9, guests: ["a", "b", "c"] });
  await api.create("/courses", { guests: ["other"] });
  await api.post(`/places/${places[1].id}/drop`);
  await api.post(`/courses/${id}/cancel`);
  expect((await api.all("/places?sort=created_at")).map(({ who }) => who)).toEqual([
    "a (dropped)",
    "c (dropped)",
    "other",
  ]);
});

test("a computed field that needs children does not stop their parent's deletion", async () => {
  const { api, faults } = await serveOpen(
    JOURNAL.replace(
      "      cap:",
      '      mean: { type: integer, computed: "=self.debits / self.lines.count()" }\n      cap:',
    ),
  );
  const { id, mean } = await api.create("/journals", pair(8));
  expect([mean, (await api.delete(`/journals/${id}`)).status]).toEqual([4, 204]);
  expect((await api.all("/events"))[0].data).toMatchObject({ id, mean: null });
  expect(faults()).toEqual([]);
});

test.each([
  ["its create", "operations: { create: { failAfter: [{ when: =self.bad, error: declined }] } }", ""],
  [
    "a transition that its create runs",
    "",
    `states:
  charge:
    status:
      values: [open, tried]
      initial: open
      transitions:
        attempt: { from: open, to: tried, onCreate: =self.bad, failAfter: [{ when: =self.bad, error: declined }] }`,
  ],
])("a child that fails after %s gives the answer to its parent's request", async (_, operations, states) => {
  const { api } = await serveOpen(`
resources:
  bill: { children: { charges: { resource: charge, create: true } } }
  charge:
    fields: { bill: { type: ref, to: bill, required: true }, bad: { type: boolean, required: true } }
    ${operations}
errors: { codes: { declined: { status: 402 } } }
${states}`);
  await api.create("/bills", { charges: [{ bad: false }] });
  const send = () =>
    api.post("/bills", { charges: [{ bad: true }, { bad: false }] }, { "idempotency-key": "k" });
  expectError(await send(), 402, "declined");
  expectError(await send(), 402, "declined");
  expect(await api.all("/charges")).toHaveLength(3);
});
