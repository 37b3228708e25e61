import { setImmediate as nextTick, setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../engine/engine.js";
import { merge } from "../../core/model/merge.js";
import { Shares } from "../../core/model/shares.js";
import { isDeleted, TenantDeleted } from "../../core/model/tenants.js";
import { statusesOf } from "../auth/statuses.js";
import {
  changeLeases,
  LEASE_MS,
  leaseDue,
  listDue,
  usesLeases,
  type Lane,
  type Queued,
} from "../../store/outbox.js";
import { loadAndSend, weighCargo } from "./cargo.js";
import type { Attempt, Courier, Known, Transports } from "./courier.js";
import type { Turn } from "./job.js";
import { settleAttempts } from "./settle.js";

/** A lane's window grows with each success and halves with each failure, so a receiver that hangs holds little. */
const WINDOW = { least: 8, most: 64 } as const;
/** In bytes. A delivery whose event is no larger takes up so little that it is not counted. */
const SLIGHT = 2048;
const SETTLE_RETRY_MS = 500;

/** The deliveries that lanes have in hand besides one each, which no lane ever goes without. */
export function createHand(): Shares {
  return new Shares(1024, 1024, WINDOW.most);
}

/** What the lanes of one node share. */
export interface Dispatch {
  readonly engine: Engine;
  readonly transports: Transports;
  /** Names this node in its leases. */
  readonly node: string;
  readonly inHand: Shares;
}

/** Works off one lane, and ends when nothing in it is due or in hand. */
export class LaneRunner {
  readonly #dispatch: Dispatch;
  readonly #lane: Lane;
  readonly #turn: Turn;
  /** From when a delivery is taken until its outcome is stored. */
  readonly #held = new Set<string>();
  /** How many it has of `inHand`. */
  #borrowed = 0;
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
    this.#held.clear();
    this.#giveBack();
  }

  /** How many more it may take. They are counted at once, as many lanes may be about to take theirs. */
  #borrow(): number {
    const { inHand } = this.#dispatch;
    while (1 + this.#borrowed < this.#window && inHand.tryTake(this.#lane.tenant)) this.#borrowed++;
    return 1 + this.#borrowed - this.#held.size;
  }

  #giveBack(): void {
    const needed = Math.max(0, this.#held.size - 1);
    this.#dispatch.inHand.give(this.#lane.tenant, this.#borrowed - needed);
    this.#borrowed = needed;
  }

  /** Apart from the tenant's writes, which need not wait for a lease. */
  get #leaseScope(): string {
    return `$outbox ${this.#lane.tenant}`;
  }

  async #changeLeases(change: "renew" | "release"): Promise<void> {
    const { engine, node } = this.#dispatch;
    const ids = [...this.#held];
    if (ids.length === 0 || !usesLeases(engine.database.reader)) return;
    await engine.database.write(
      (sql) => changeLeases(sql, this.#lane.tenant, ids, node, change),
      this.#leaseScope,
    );
  }

  async #workOff(): Promise<void> {
    const [dispatch, turn] = [this.#dispatch, this.#turn];
    for (;;) {
      try {
        if (this.#finished.length > 0) await this.#settle();
        else if (turn.cut) break;
        else if (turn.due && !turn.stopping && this.#borrow() > 0) await this.#take();
        else if (this.#held.size === 0) break;
        else await turn.rest();
      } catch (error) {
        // What was sent stays in hand until its outcome is stored, or it would be sent again and again.
        dispatch.engine.observe({ kind: "fault", during: "deliveries", error });
        if (turn.cut) break;
        await sleep(SETTLE_RETRY_MS);
      }
      this.#giveBack();
      // SQLite answers without yielding. Requests get their turn here, and answers that have come join the batch.
      await nextTick();
    }
  }

  async #findDue(room: number): Promise<Queued[]> {
    const { engine, node } = this.#dispatch;
    const { database } = engine;
    if (isDeleted(await statusesOf(engine).of(this.#lane.tenant))) return [];
    const now = engine.clock.now(this.#lane.tenant);
    const reader = database.readerFor({ tenant: this.#lane.tenant, deadline: Infinity });
    if (!usesLeases(reader)) return listDue(reader, this.#lane, now, room + this.#held.size);
    // A read first, so that a lane whose work is all leased costs no write.
    if ((await listDue(reader, this.#lane, now, 1)).length === 0) return [];
    return database.write((sql) => leaseDue(sql, this.#lane, now, room, node), this.#leaseScope);
  }

  async #take(): Promise<void> {
    const { engine, transports } = this.#dispatch;
    const room = 1 + this.#borrowed - this.#held.size;
    this.#turn.due = false;
    const due = (await this.#findDue(room)).filter(({ id }) => !this.#held.has(id)).slice(0, room);
    if (due.length === 0) return;
    if (due.length === room) this.#turn.due = true;
    // It outlasts its read, so the engine does not count what it loads. `#attempt` does.
    const work = await engine.read(engine.system(this.#lane.tenant), (own) => Promise.resolve(own));
    const cargo = await weighCargo(work, due);
    const courier: Courier = { engine, work, transports, receivers: new Map(), parcels: new Map() };
    for (const [index, queued] of due.entries()) {
      this.#held.add(queued.id);
      const { bytes = 0, ...known } = cargo[index] ?? {};
      const counted = bytes > SLIGHT ? bytes : 0;
      const hasRoom = counted === 0 || engine.memory.deliveries.tryTake(work.tenant, counted);
      // One that has to wait keeps nothing in memory meanwhile.
      void this.#attempt(courier, queued, counted, hasRoom ? known : undefined);
    }
  }

  /** Without `known`, it has yet to get its `bytes` of memory. */
  async #attempt(courier: Courier, queued: Queued, bytes: number, known?: Known): Promise<void> {
    const { engine, work } = courier;
    const { deliveries: memory } = engine.memory;
    if (known === undefined) await memory.take(work.tenant, bytes);
    if (bytes > 0) await engine.memory.pace.start(work.tenant, bytes);
    const at = engine.clock.now(work.tenant);
    const started = performance.now();
    const result = this.#turn.cut ? undefined : await loadAndSend(courier, queued, known);
    if (bytes > 0) memory.give(work.tenant, bytes);
    // An attempt that our own stop cut short does not count against the receiver.
    if (this.#turn.cut) return;
    if (result === undefined) {
      this.#held.delete(queued.id);
      return this.#turn.wake();
    }
    const window = result.outcome === "retry" ? this.#window >> 1 : this.#window + 1;
    this.#window = Math.min(Math.max(window, WINDOW.least), WINDOW.most);
    this.#finished.push(merge(result, { queued, at, milliseconds: Math.round(performance.now() - started) }));
    this.#turn.wake();
  }

  async #settle(): Promise<void> {
    const { engine, node } = this.#dispatch;
    const attempts = [...this.#finished];
    const { tenant } = this.#lane;
    const observations = await engine
      .write(engine.system(tenant), (work) => settleAttempts(work, attempts, node))
      .catch((error: unknown) => {
        if (!(error instanceof TenantDeleted)) throw error;
        // Or it would send them again, until it next asked.
        statusesOf(engine).forget(tenant);
        return [];
      });
    this.#finished = this.#finished.slice(attempts.length);
    for (const { queued } of attempts) this.#held.delete(queued.id);
    for (const observation of observations) engine.observe(observation);
  }
}
