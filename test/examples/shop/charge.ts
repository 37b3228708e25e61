/** Asks the provider for the money. The invoice changes only when the provider's webhook says so. */
export async function charge({ self, input, key }, { settings, refuse, signal }) {
  const reply = await fetch(`${settings.provider_url}/v1/payment_intents`, {
    method: "POST",
    headers: { authorization: `Bearer ${settings.provider_key}`, "idempotency-key": key },
    body: new URLSearchParams({
      amount: String(self.amount),
      currency: "usd",
      confirm: "true",
      payment_method: input.card,
      "metadata[invoice]": self.id,
    }),
    signal,
  });
  if (reply.status === 402) throw refuse("declined");
  if (!reply.ok) throw new Error(`The provider answered ${reply.status}.`);
  return ((await reply.json()) as { id: string }).id;
}
