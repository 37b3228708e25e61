import type { Action } from "ninefold";

type Collect = Action<{ card: string }, { id: string; amount: number }, string>;

export const collect: Collect = async ({ self, input, key }, { system, refuse, signal }) => {
  if (!process.env.BANK_URL) throw refuse("not_charged", { message: "No bank is set up." });
  const reply = await fetch(`${process.env.BANK_URL}/charges`, {
    method: "POST",
    headers: { "content-type": "application/json", "idempotency-key": key },
    body: JSON.stringify({ amount: self.amount, card: input.card }),
    signal,
  });
  if (reply.status === 402) throw refuse("not_charged", { message: "The card was declined.", field: "card" });
  if (!reply.ok) throw new Error(`The bank answered ${reply.status}.`);
  const charge = (await reply.json()) as { id: string };
  const [, receipt] = await system.commit([
    { operation: "invoice.settle", id: self.id },
    { operation: "receipt.create", input: { invoice: self.id, charge: charge.id } },
  ]);
  return (receipt as { id: string }).id;
};
