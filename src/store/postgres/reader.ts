import { LRUCache } from "lru-cache";
import { areArriving, endOfTurn } from "../../core/model/arrivals.js";
import { Expired } from "../../core/model/errors.js";
import { addTo, Rota } from "../../core/model/shares.js";
import type { Cell, Errand, Row } from "../database.js";
import { MOST_ROWS_IN_GROUP, type Read } from "../read-only.js";
import { Displaced } from "./failure.js";
import type { Pool } from "./pool.js";
import type { Session } from "./session.js";
import { AT_ONCE } from "./time-limit.js";

interface Waiting extends Read {
  attempts: number;
  /** It was in a group that failed, perhaps by its fault. */
  alone: boolean;
}

/** Reads that draw on the same connections: the runtime's own, or those of tenants. */
interface Side {
  readonly waiting: Rota<Waiting>;
  /** How many connections they may hold together, and how many one tenant may. */
  readonly total: number;
  readonly each: number;
  /** By tenant, the groups under way that it has a read in. */
  readonly held: Map<string, number>;
  busy: number;
}

const MOST_ATTEMPTS = 3;
const LARGEST_GROUP = 16;
const SMALL_GROUP = 2;
/** A statement that last took longer than this travels alone, so that no read waits behind it. */
const QUICK_MS = 5;
/** A tenant with a read this slow shares with no other for a while: the same statement may be quick for them. */
const SLOW_MS = 25;
const MOST_KNOWN = 1000;

function createSide(total: number, each: number): Side {
  return { waiting: new Rota(), total, each, held: new Map(), busy: 0 };
}

function tenantOf({ errand }: Read): string {
  return errand?.tenant ?? "";
}

/**
 * Reads what is committed. Tenants take turns at all connections but one, which leaves room for the runtime's own
 * reads. Quick reads that wait together share a round trip.
 */
export class Reader {
  readonly #pool: Pool;
  readonly #own: Side;
  readonly #tenants: Side;
  /** With the number of rows that each gave last. */
  readonly #quick = new LRUCache<string, number>({ max: MOST_KNOWN });
  readonly #slow = new LRUCache<string, true>({ max: MOST_KNOWN, ttl: 5000 });
  #scheduled = false;

  constructor(pool: Pool) {
    this.#pool = pool;
    const total = Math.max(1, pool.size - 1);
    this.#own = createSide(pool.size, pool.size);
    this.#tenants = createSide(total, Math.ceil(total / 2));
  }

  rows(text: string, parameters: readonly Cell[], errand: Errand | undefined): Promise<Row[]> {
    return new Promise((resolve, reject) =>
      this.#add({ text, parameters, errand, resolve, reject, attempts: 0, alone: false }),
    );
  }

  #add(read: Waiting): void {
    (read.errand === undefined ? this.#own : this.#tenants).waiting.push(tenantOf(read), read);
    this.#schedule();
  }

  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    void endOfTurn().then(() => {
      this.#scheduled = false;
      this.#dispatch(this.#own);
      this.#dispatch(this.#tenants);
    });
  }

  #dispatch(side: Side): void {
    for (let reads; side.busy < side.total && (reads = this.#gather(side)).length > 0;) {
      const tenants = new Set(reads.map(tenantOf));
      side.busy++;
      for (const tenant of tenants) addTo(side.held, tenant, 1);
      void this.#send(side, reads).then(() => {
        side.busy--;
        for (const tenant of tenants) addTo(side.held, tenant, -1);
        if (side.waiting.size > 0) this.#schedule();
      });
    }
  }

  #gather({ waiting, held, each }: Side): Waiting[] {
    const reads: Waiting[] = [];
    const now = performance.now();
    const hurried = areArriving(now);
    const isLate = ({ errand }: Read): boolean => errand !== undefined && errand.deadline < now;
    const isQuick = ({ alone, text }: Waiting): boolean => !alone && this.#quick.has(text);
    const joins = (read: Waiting, tenant: string): boolean => {
      if (isLate(read)) return true;
      if ((held.get(tenant) ?? 0) >= (hurried || this.#slow.has(tenant) ? Math.ceil(each / 2) : each))
        return false;
      if (reads[0] === undefined) return true;
      const leader = tenantOf(reads[0]);
      return isQuick(read) && (leader === tenant || !(this.#slow.has(leader) || this.#slow.has(tenant)));
    };
    for (
      let read, rows = 0;
      reads.length < (hurried ? SMALL_GROUP : LARGEST_GROUP) && (read = waiting.take(joins)) !== undefined;
    ) {
      if (isLate(read)) {
        read.reject(new Expired());
        continue;
      }
      reads.push(read);
      rows += this.#quick.get(read.text) ?? 0;
      if (!isQuick(read) || rows > MOST_ROWS_IN_GROUP) break;
    }
    return reads;
  }

  async #send({ waiting }: Side, reads: readonly Waiting[]): Promise<void> {
    let session: Session;
    try {
      session = await this.#pool.acquire();
    } catch (error) {
      // Everyone who waits would only wait as long again.
      for (const read of reads) read.reject(error);
      while (waiting.size > 0) waiting.take()?.reject(error);
      return;
    }
    await this.#ask(session, reads);
    this.#pool.release(session);
  }

  async #ask(session: Session, reads: readonly Waiting[]): Promise<void> {
    const [first, several] = [reads[0] as Waiting, reads.length > 1];
    if (first.errand !== undefined) session.deadline = several ? AT_ONCE : first.errand.deadline;
    session.optional = several;
    const start = performance.now();
    const retry = (read: Waiting, error: unknown): void => {
      const kind = session.failure?.kind;
      // One read's parameters must not fail the others.
      if (several && (kind === "statement" || kind === "stopped")) read.alone = true;
      else if (!(error instanceof Displaced || (kind === "passing" && ++read.attempts < MOST_ATTEMPTS)))
        return read.reject(error);
      this.#add(read);
    };
    const counts = await Promise.all(
      reads.map((read) =>
        session.rows(read.text, read.parameters).then(
          (rows) => (read.resolve(rows), rows.length),
          (error: unknown) => retry(read, error),
        ),
      ),
    );
    const each = (performance.now() - start) / reads.length;
    reads.forEach(({ text }, at) => {
      const rows = counts[at];
      if (each < QUICK_MS && typeof rows === "number") this.#quick.set(text, rows);
      else this.#quick.delete(text);
    });
    if (!several && each > SLOW_MS) this.#slow.set(tenantOf(first), true);
  }
}
