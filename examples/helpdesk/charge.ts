import type { EventHandler } from "ninefold";

type Invoice = { id: string; status: string; cents: number; attempt: number; payment_method: string };
type Settings = { provider_url: string; provider_key: string };

/** Asks the provider for the money. Only its webhook makes the invoice paid. */
export const charge: EventHandler<Invoice, Settings> = async (event, { run, settings, signal }) => {
  const { id, cents, attempt, payment_method } = event.data;
  const post = (path: string, form: Record<string, string>): Promise<Response> =>
    fetch(`${settings.provider_url}/v1/${path}`, {
      method: "POST",
      // A handler may run twice, and the key makes that one charge.
      headers: { authorization: `Bearer ${settings.provider_key}`, "idempotency-key": `${event.id}/${path}` },
      body: new URLSearchParams(form),
      signal,
    });

  const current = (await run("invoice.get", { id })) as Invoice;
  if (current.status !== "charging" || current.attempt !== attempt) return;

  const reply = await post("payment_intents", {
    amount: String(cents),
    currency: "eur",
    confirm: "true",
    payment_method,
    "metadata[tenant]": event.tenant,
    "metadata[invoice]": id,
    "metadata[attempt]": String(attempt),
  });
  // The card was declined, and a webhook will say so.
  if (reply.status === 402) return;
  if (reply.status === 400) {
    // No payment was made, as for an unknown method, so no webhook will come.
    await run("invoice.decline", { id, input: { attempt } });
    return;
  }
  if (!reply.ok) throw new Error(`The provider answered ${reply.status}.`);

  const intent = (await reply.json()) as { id: string; status: string };
  if (intent.status !== "requires_action") return;
  // There is no page on which to answer a bank's challenge.
  const canceled = await post(`payment_intents/${intent.id}/cancel`, {});
  if (!canceled.ok) throw new Error(`The provider answered ${canceled.status}.`);
};
