import { setImmediate as nextTick, setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../engine/engine.js";
import type { Work } from "../engine/work.js";
import { DELIVERY_RESOURCE } from "../../core/model/events.js";
import { merge } from "../../core/model/merge.js";
import { mustGet } from "../../core/model/model.js";
import { EVENT_RESOURCE } from "../../core/model/resource.js";
import type { Value, Values } from "../../core/model/value.js";
import {
  changeLeases,
  LEASE_MS,
  leaseDue,
  listDue,
  usesLeases,
  type Lane,
  type Queued,
} from "../../store/outbox.js";
import { findRecords } from "../../store/records.js";
import { send } from "./channels/index.js";
import type { Attempt, Courier, Transports } from "./courier.js";
import type { Turn } from "./job.js";
import { settleAttempts } from "./settle.js";

/** A lane's window grows with each success and halves with each failure, so a receiver that hangs holds little. */
const WINDOW = { least: 8, most: 64 } as const;
/** When this many deliveries are in hand, each lane gets only one. None ever gets less. */
const CROWDED = 1024;
const SETTLE_RETRY_MS = 500;
const LEASE_SCOPE = "$outbox";

/** What the lanes of one node share. */
export interface Dispatch {
  readonly engine: Engine;
  readonly transports: Transports;
  /** Names this node in its leases. */
  readonly node: string;
  /** The deliveries in hand, in all lanes. */
  held: number;
}

async function loadAll(
  { model, sql, tenant }: Work,
  name: string,
  ids: readonly Value[],
): Promise<Map<unknown, Values>> {
  const found = await findRecords(sql, mustGet(model.resources, name), tenant, {
    op: "in",
    field: "id",
    values: ids,
  });
  return new Map(found.map(({ values }) => [values.id, values]));
}

/** Works off one lane, and ends when nothing in it is due or in hand. */
export class LaneRunner {
  readonly #dispatch: Dispatch;
  readonly #lane: Lane;
  readonly #turn: Turn;
  /** From when a delivery is taken until its outcome is stored. */
  readonly #held = new Set<string>();
  #finished: Attempt[] = [];
  #window: number = WINDOW.least;

  constructor(dispatch: Dispatch, lane: Lane, turn: Turn) {
    this.#dispatch = dispatch;
    this.#lane = lane;
    this.#turn = turn;
  }

  async run(): Promise<void> {
    const { observe } = this.#dispatch.engine;
    const renew = (): void =>
      void this.#changeLeases("renew").catch((error: unknown) =>
        observe({ kind: "fault", during: "leases", error }),
      );
    const renewer = setInterval(renew, LEASE_MS / 4);
    await this.#workOff().finally(() => clearInterval(renewer));
    await this.#changeLeases("release").catch(() => undefined);
    this.#dispatch.held -= this.#held.size;
  }

  async #changeLeases(change: "renew" | "release"): Promise<void> {
    const { engine, node } = this.#dispatch;
    const ids = [...this.#held];
    if (ids.length === 0 || !usesLeases(engine.database.reader)) return;
    await engine.database.write(
      (sql) => changeLeases(sql, this.#lane.tenant, ids, node, change),
      LEASE_SCOPE,
    );
  }

  async #workOff(): Promise<void> {
    const [dispatch, turn] = [this.#dispatch, this.#turn];
    for (;;) {
      const room = (dispatch.held < CROWDED ? this.#window : 1) - this.#held.size;
      try {
        if (this.#finished.length > 0) await this.#settle();
        else if (turn.cut) break;
        else if (turn.due && room > 0 && !turn.stopping) await this.#take(room);
        else if (this.#held.size === 0) break;
        else await turn.rest();
      } catch (error) {
        // What was sent stays in hand until its outcome is stored, or it would be sent again and again.
        dispatch.engine.observe({ kind: "fault", during: "deliveries", error });
        if (turn.cut) break;
        await sleep(SETTLE_RETRY_MS);
      }
      // SQLite answers without yielding. Requests get their turn here, and answers that have come join the batch.
      await nextTick();
    }
  }

  async #findDue(room: number): Promise<Queued[]> {
    const { engine, node } = this.#dispatch;
    const { database } = engine;
    const now = engine.clock.now(this.#lane.tenant);
    if (!usesLeases(database.reader))
      return listDue(database.reader, this.#lane, now, room + this.#held.size);
    // A read first, so that a lane whose work is all leased costs no write.
    if ((await listDue(database.reader, this.#lane, now, 1)).length === 0) return [];
    return database.write((sql) => leaseDue(sql, this.#lane, now, room, node), LEASE_SCOPE);
  }

  async #take(room: number): Promise<void> {
    const dispatch = this.#dispatch;
    const { engine } = dispatch;
    this.#turn.due = false;
    const due = (await this.#findDue(room)).filter(({ id }) => !this.#held.has(id)).slice(0, room);
    if (due.length === 0) return;
    if (due.length === room) this.#turn.due = true;
    await engine.read(engine.system(this.#lane.tenant), async (work) => {
      const deliveries = await loadAll(
        work,
        DELIVERY_RESOURCE,
        due.map(({ id }) => id),
      );
      const events = await loadAll(
        work,
        EVENT_RESOURCE,
        [...deliveries.values()].map(({ event = "" }) => event),
      );
      const courier: Courier = { engine, work, transports: dispatch.transports, receivers: new Map() };
      for (const queued of due) {
        const delivery = deliveries.get(queued.id);
        this.#held.add(queued.id);
        dispatch.held++;
        void this.#attempt(courier, queued, delivery, events.get(delivery?.event));
      }
    });
  }

  async #attempt(courier: Courier, queued: Queued, delivery?: Values, event?: Values): Promise<void> {
    const at = this.#dispatch.engine.clock.now(this.#lane.tenant);
    const started = performance.now();
    const result =
      delivery === undefined ? ({ outcome: "canceled" } as const) : await send(courier, delivery, event);
    // An attempt that our own stop cut short does not count against the receiver.
    if (this.#turn.cut) return;
    const window = result.outcome === "retry" ? this.#window >> 1 : this.#window + 1;
    this.#window = Math.min(Math.max(window, WINDOW.least), WINDOW.most);
    this.#finished.push(merge(result, { queued, at, milliseconds: Math.round(performance.now() - started) }));
    this.#turn.wake();
  }

  async #settle(): Promise<void> {
    const { engine, node } = this.#dispatch;
    const attempts = [...this.#finished];
    const observations = await engine.write(engine.system(this.#lane.tenant), (work) =>
      settleAttempts(work, attempts, node),
    );
    this.#finished = this.#finished.slice(attempts.length);
    for (const { queued } of attempts) this.#held.delete(queued.id);
    this.#dispatch.held -= attempts.length;
    for (const observation of observations) engine.observe(observation);
  }
}
