// Loads deliveries and their events: the small ones together, and each large one when there is memory for it.
import { setTimeout as sleep } from "node:timers/promises";
import { DELIVERY_RESOURCE } from "../../core/model/events.js";
import { mustGet } from "../../core/model/model.js";
import { EVENT_RESOURCE } from "../../core/model/resource.js";
import type { Values } from "../../core/model/value.js";
import { findRecord, glanceAt } from "../../store/find.js";
import type { Queued } from "../../store/outbox.js";
import type { Work } from "../engine/work.js";
import { send } from "./channels/index.js";
import type { Courier, Known, Result } from "./courier.js";

const PAUSE_MS = 500;

/** A record of the log or of its deliveries, unless it is large or gone. */
interface Glimpse {
  readonly id: string;
  readonly bytes: number;
  readonly values?: Values;
}

async function glimpse(work: Work, name: string, ids: readonly string[]): Promise<Glimpse[]> {
  const found = await glanceAt(work, mustGet(work.model.resources, name), [...new Set(ids)]);
  return ids.map((id) => ({ id, bytes: found.get(id)?.bytes ?? 0, values: found.get(id)?.record?.values }));
}

async function loadWhole(work: Work, name: string, id: string): Promise<Values | undefined> {
  return (await findRecord(work, mustGet(work.model.resources, name), id))?.record.values;
}

/** For each delivery, the bytes that it takes with its event, and what is at hand of the two. */
export async function weighCargo(
  work: Work,
  due: readonly Queued[],
): Promise<(Known & { readonly bytes: number })[]> {
  const deliveries = await glimpse(
    work,
    DELIVERY_RESOURCE,
    due.map(({ id }) => id),
  );
  const events = await glimpse(
    work,
    EVENT_RESOURCE,
    deliveries.map(({ values }) => (values?.event ?? "") as string),
  );
  return deliveries.map(({ values: delivery, bytes }, index) => {
    const event = events[index] as Glimpse;
    // One that is large itself, such as an email, has not named its event. That is about as large.
    return { delivery, event: event.values, bytes: bytes + (delivery === undefined ? bytes : event.bytes) };
  });
}

/** Gives nothing if it could not be loaded, which is no failure of the receiver's. A later look finds it again. */
export async function loadAndSend(
  courier: Courier,
  queued: Queued,
  known: Known = {},
): Promise<Result | undefined> {
  const { work } = courier;
  try {
    const delivery = known.delivery ?? (await loadWhole(work, DELIVERY_RESOURCE, queued.id));
    if (delivery === undefined) return { outcome: "canceled" };
    return await send(
      courier,
      delivery,
      known.event ?? (await loadWhole(work, EVENT_RESOURCE, delivery.event as string)),
    );
  } catch (error) {
    work.observe({ kind: "fault", during: "deliveries", error });
    return await sleep(PAUSE_MS, undefined);
  }
}
