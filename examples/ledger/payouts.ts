import type { EventHandler } from "ninefold";

interface Payout {
  id: string;
  amount: string;
  destination: string;
  status: "pending" | "paid" | "returned";
}

/** It may run more than once for a payout, so the bank gets the same idempotency key each time. */
export const sendPayout: EventHandler<Payout> = async (event, { run, signal }) => {
  const { id, amount, destination, status } = await run<Payout>("payout.get", { id: event.data.id });
  if (status !== "pending") return;
  const bank = process.env.BANK_URL;
  if (bank === undefined) throw new Error("BANK_URL is not set.");
  const reply = await fetch(bank, {
    method: "POST",
    headers: { "content-type": "application/json", "idempotency-key": id },
    body: JSON.stringify({ amount, destination }),
    signal,
  });
  if (reply.status === 422) {
    await run("payout.return", { id });
    return;
  }
  if (!reply.ok) throw new Error(`The bank answered ${reply.status}.`);
  const { reference } = (await reply.json()) as { reference: string };
  await run("payout.settle", { id, input: { reference } });
};
