import type { Engine } from "../engine/engine.js";
import { messageOf } from "../model/errors.js";
import type { AddressGuard } from "../net/address-guard.js";
import { GuardedClient } from "../net/client.js";
import { failDelivery, finishDelivery, listDueDeliveries, type Delivery } from "../store/outbox.js";
import { Loop, type Worker } from "./loop.js";
import { buildWebhook } from "./webhook.js";

const MOST_IN_FLIGHT = 128;
const PAUSE_MS = 100;

/** Why an attempt failed, or nothing if it is done with. */
async function attempt(
  engine: Engine,
  client: GuardedClient,
  delivery: Delivery,
): Promise<string | undefined> {
  try {
    const request = await engine.read(engine.system(delivery.tenant), (work) => buildWebhook(work, delivery));
    const status = request === undefined ? 200 : await client.post(request);
    return status >= 200 && status < 300 ? undefined : `answered ${status}`;
  } catch (error) {
    return messageOf(error);
  }
}

async function settle(engine: Engine, delivery: Delivery, reason: string | undefined): Promise<void> {
  const { tenant, event, destination, attempts } = delivery;
  const gap = engine.model.events.webhooks.retries[attempts];
  const retryAt = gap === undefined ? undefined : engine.clock.now(tenant) + gap;
  await engine.database.write((sql) =>
    reason === undefined ? finishDelivery(sql, delivery) : failDelivery(sql, delivery, reason, retryAt),
  );
  const outcome = reason === undefined ? "delivered" : gap === undefined ? "failed" : "retrying";
  engine.observe({ kind: "delivery", tenant, event, destination, attempt: attempts + 1, outcome, reason });
}

/** Sends what is in the outbox, at least once: a row goes only after its receiver has said 2xx. */
export function startDeliveries(engine: Engine, guard: AddressGuard): Worker {
  const { database, clock, observe } = engine;
  const client = new GuardedClient(guard);
  const inFlight = new Map<number, Promise<void>>();
  let stopping = false;

  const send = async (delivery: Delivery): Promise<void> => {
    const reason = await attempt(engine, client, delivery);
    // An attempt that our own stop cut short does not count against the receiver.
    if (!stopping || reason === undefined) await settle(engine, delivery, reason);
    loop.wake();
  };
  const loop: Loop = new Loop("deliveries", PAUSE_MS, observe, async () => {
    for (const tenant of [undefined, ...clock.ahead()]) {
      const now = tenant === undefined ? Date.now() : clock.now(tenant);
      for (const delivery of await listDueDeliveries(database.reader, now, MOST_IN_FLIGHT, tenant)) {
        if (inFlight.has(delivery.seq) || inFlight.size >= MOST_IN_FLIGHT) continue;
        const sending = send(delivery)
          .catch((error: unknown) => observe({ kind: "fault", during: "deliveries", error }))
          .finally(() => inFlight.delete(delivery.seq));
        inFlight.set(delivery.seq, sending);
      }
    }
    return false;
  });
  const unsubscribe = engine.onCommit(({ enqueued }) => {
    if (enqueued) loop.wake();
  });

  return {
    async stop(): Promise<void> {
      stopping = true;
      unsubscribe();
      await loop.stop();
      await client.close();
      await Promise.all(inFlight.values());
    },
  };
}
