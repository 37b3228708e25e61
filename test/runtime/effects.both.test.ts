import { expect, test } from "vitest";
import { expectError, expectViolations } from "../support/client.js";
import { serveOpen } from "../support/service.js";

const BANK = `
resources:
  account:
    fields:
      balance: { type: decimal, scale: 2, minimum: 0, required: true }
  entry:
    fields:
      text: { type: string, required: true }
  transfer:
    fields:
      from: { type: ref, to: account, required: true }
      to: { type: ref, to: account, required: true }
      amount: { type: decimal, scale: 2, required: true }
    operations:
      create:
        effects:
          - update: =self.to
            set: { balance: =self.to.balance + self.amount }
          - update: =self.from
            set: { balance: =self.from.balance - self.amount }
          - create: entry
            when: =self.from != self.to
            set: { text: "='moved ' + string(self.amount)" }
          - transition: =self.from
            when: =self.from.balance == 0
            name: close
states:
  account:
    status:
      values: [open, closed]
      initial: open
      transitions:
        close: { from: open, to: closed }
events:
  types: { moved: transfer.create, changed: account.update, closed: account.close }
`;

async function serveBank() {
  const { api } = await serveOpen(BANK);
  const [a, b] = [
    await api.create("/accounts", { balance: "0.30" }),
    await api.create("/accounts", { balance: "0" }),
  ];
  const balances = async () =>
    (await api.all("/accounts?sort=created_at")).map(({ balance, status }) => `${balance} ${status}`);
  return { api, a: a.id, b: b.id, balances };
}

test("effects run in order in one commit, and their events follow the operation's", async () => {
  const { api, a, b, balances } = await serveBank();
  await api.create("/transfers", { from: a, to: b, amount: "0.10" });
  await api.create("/transfers", { from: a, to: b, amount: "0.20" });
  expect(await balances()).toEqual(["0.00 closed", "0.30 open"]);
  expect((await api.all("/entries")).map(({ text }) => text)).toEqual(["moved 0.20", "moved 0.10"]);
  expect((await api.all("/events?sort=created_at")).map(({ type }) => type).join(" ")).toBe(
    "moved changed changed moved changed changed closed",
  );
});

test("a transfer from an account to itself mints nothing", async () => {
  const { api, a, balances } = await serveBank();
  await api.create("/transfers", { from: a, to: a, amount: "0.10" });
  expect(await balances()).toEqual(["0.30 open", "0.00 open"]);
  expect(await api.all("/entries")).toEqual([]);
});

test("an effect that breaks a constraint takes the whole write with it", async () => {
  const { api, a, b, balances } = await serveBank();
  expectViolations(await api.post("/transfers", { from: a, to: b, amount: "0.31" }), " minimum");
  expect(await balances()).toEqual(["0.30 open", "0.00 open"]);
  expect([...(await api.all("/transfers")), ...(await api.all("/events"))]).toEqual([]);
});

test("conventional routes offer no way to change a record whose creation had effects", async () => {
  const { api, a, b } = await serveBank();
  const { id } = await api.create("/transfers", { from: a, to: b, amount: "0.10" });
  expectError(await api.delete(`/transfers/${id}`), 405, "method_not_allowed");
  expectError(await api.patch(`/transfers/${id}`, {}), 405, "method_not_allowed");
});

const COUNTER = `
resources:
  cell:
    fields:
      a: { type: integer, default: 1 }
      b: { type: integer, default: 2 }
      note: { type: string }
      copy: { type: string, readOnly: true }
      items: { type: array, items: { type: integer }, default: [] }
    operations:
      update:
        input: { swap: { type: boolean, default: false } }
        require:
          - { that: =next.a >= self.a, else: invalid_state }
          - { that: "=10 / next.b > 0 && next.items.all(x, next.items.all(y, x + y >= 0))", else: invalid_state }
        set:
          a: "=input.swap ? self.b : next.a"
          b: "=input.swap ? self.a : next.b"
          copy: =next.note
`;

test("set evaluates its entries together, and a path to an unset field unsets", async () => {
  const { api } = await serveOpen(COUNTER);
  const path = `/cells/${(await api.create("/cells")).id}`;
  expect((await api.patch(path, { swap: true, note: "n" })).body).toMatchObject({ a: 2, b: 1, copy: "n" });
  expect((await api.patch(path, { note: null })).body).toMatchObject({ a: 2, b: 1, copy: null });
  expectError(await api.patch(path, { a: 0 }), 409, "invalid_state");
});

test("an evaluation error rolls back, answers 500 and logs the spec's line", async () => {
  const { api, faults } = await serveOpen(COUNTER);
  const path = `/cells/${(await api.create("/cells")).id}`;
  const reply = await api.patch(path, { b: 0 });
  expectError(reply, 500, "internal");
  expect(reply.text).not.toContain("zero");
  expect(faults()).toEqual([expect.stringMatching(/service\.yaml:17:\d+: division by zero/)]);
  expect((await api.get(path)).body.b).toBe(2);
});

test("input that would make a rule run for long is refused", async () => {
  const { api, faults } = await serveOpen(COUNTER);
  const path = `/cells/${(await api.create("/cells")).id}`;
  expectViolations(await api.patch(path, { items: Array.from({ length: 50_000 }, () => 1) }), " cost");
  expect(faults()).toEqual([]);
});
