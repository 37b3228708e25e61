import { createServer } from "node:http";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { client } from "../support/client.js";
import { example, examplePath } from "../support/files.js";
import { startServer } from "../support/process.js";
import { serve } from "../support/service.js";

const serveLedger = () => serve(example("ledger"), { file: examplePath("ledger") });
const toCents = (text) => Number(text.replace(".", ""));

async function openAccount(api, amount) {
  const { id } = await api.create("/accounts");
  await api.create("/deposits", { account: id, amount });
  return id;
}

test(
  "1,000 concurrent random transfers conserve the total and overdraw nobody",
  { timeout: 180_000 },
  async () => {
    const { as, faults } = await serveLedger();
    const api = await as({ subject: "ann", roles: ["treasurer"] });
    const accounts = await Promise.all(Array.from({ length: 8 }, () => openAccount(api, "100.00")));
    const account = fc.constantFrom(...accounts);
    const amount = fc.noBias(fc.integer({ min: 1, max: 9000 })).map((cents) => (cents / 100).toFixed(2));
    const transfers = fc.sample(fc.record({ from: account, to: account, amount }), {
      seed: 4,
      numRuns: 1000,
    });
    const replies = await Promise.all(transfers.map((transfer) => api.post("/transfers", transfer)));
    const made = replies.filter(({ status }) => status === 201).map(({ body }) => body);
    const refused = replies.filter(({ body }) => body.code === "insufficient_funds");
    expect(made.length + refused.length).toBe(1000);
    expect(
      Math.min(made.length, refused.length, made.filter(({ from, to }) => from === to).length),
    ).toBeGreaterThan(20);

    const expected = Object.fromEntries(accounts.map((id) => [id, 10_000]));
    for (const transfer of made) {
      expected[transfer.from] -= toCents(transfer.amount);
      expected[transfer.to] += toCents(transfer.amount);
    }
    const balances = await api.all("/accounts");
    expect(Object.fromEntries(balances.map(({ id, balance }) => [id, toCents(balance)]))).toEqual(expected);
    expect(balances.reduce((sum, { balance }) => sum + toCents(balance), 0)).toBe(80_000);

    // No account was below zero after any commit, and refused transfers left nothing behind.
    const entries = await api.all("/entries?sort=created_at&limit=100");
    expect(entries).toHaveLength(8 + 2 * made.length);
    const running = Object.fromEntries(accounts.map((id) => [id, 0]));
    const lows = entries.map((entry, index) => {
      running[entry.account] += toCents(entry.amount);
      return entries[index + 1]?.cause === entry.cause ? 0 : Math.min(...Object.values(running));
    });
    expect(Math.min(...lows)).toBe(0);
    expect(faults()).toEqual([]);
  },
);

test("a payout whose handler is killed midway finishes after the restart", { timeout: 120_000 }, async () => {
  const keys: unknown[] = [];
  const bank = createServer((request, response) => {
    // The first call gets no answer, so the service dies while it waits.
    if (keys.push(request.headers["idempotency-key"]) > 1) response.end('{"reference":"bank-1"}');
  });
  await new Promise<void>((resolve) => bank.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => bank.close().closeAllConnections());
  const env = { BANK_URL: `http://127.0.0.1:${(bank.address() as any).port}/` };

  const { service, db, stop } = await serveLedger();
  const { secret } = await service.keys.create({ tenant: "acme", subject: "ann", roles: ["treasurer"] });
  await stop();
  async function start() {
    const server = await startServer(["serve", examplePath("ledger"), "--db", db], { env });
    return { server, api: client(server.url, { authorization: `Bearer ${secret}` }) };
  }
  const first = await start();
  const account = await openAccount(first.api, "10.00");
  const { id } = await first.api.create("/payouts", { account, amount: "4.00", destination: "NO93" });
  await expect.poll(() => keys).toEqual([id]);
  await first.server.stop("SIGKILL");

  const { api } = await start();
  await expect
    .poll(async () => (await api.get(`/payouts/${id}`)).body, { timeout: 90_000, interval: 200 })
    .toMatchObject({ status: "paid", reference: "bank-1" });
  expect(keys).toEqual([id, id]);
  expect((await api.get(`/accounts/${account}`)).body.balance).toBe("6.00");
});
