import type { CredentialCheck, EventHandler } from "ninefold";

interface Payout {
  id: string;
  amount: number;
  status: "pending" | "paid";
}

export function feeFor(amount: number): number {
  return Math.max(25, Math.round(amount * 0.015));
}

export const sendPayout: EventHandler<Payout> = async (event, { run }) => {
  const payout = await run<Payout>("payout.get", { id: event.data.id });
  if (payout.status !== "pending") return;
  // Call the bank here, with event.id as its idempotency key.
  await run("payout.settle", { id: payout.id, input: { reference: `bank-${event.id}` } });
};

export const checkPartner: CredentialCheck = ({ credential }) =>
  credential === process.env.PARTNER_TOKEN ? { subject: "partner", tenant: "acme" } : undefined;
