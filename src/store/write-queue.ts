// Decides which waiting writes share the next transaction, and what becomes of them if it is lost.
import { LRUCache } from "lru-cache";
import { Expired } from "../core/model/errors.js";
import type { Foresight, Task } from "./database.js";

type Scope = string | undefined;

export interface Write {
  readonly work: Task<unknown>;
  readonly scope: Scope;
  readonly foresee: Foresight | undefined;
  readonly deadline: number;
  readonly queuedAt: number;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
  /** Of its latest run. Even a refusal waits for the commit: it may rest on an earlier write of the batch. */
  outcome: { readonly result: unknown } | { readonly error: unknown } | undefined;
  /** How often its transaction was lost for a reason that may pass. */
  setbacks: number;
  /** It shared a transaction with a faulty statement, which may have been its own. It runs alone. */
  suspect: boolean;
  /** It may have held up other scopes, so it shares with its own only. */
  apart: boolean;
  /** It is known to be slow or to wait for a lock, so it runs only in a patient group. */
  slow: boolean;
}

/** The writes of one transaction. Until it is finished, their scopes are in no other. */
export interface Group {
  readonly writes: readonly Write[];
  readonly scopes: readonly Scope[];
  /** Whether it may take long, and wait for locks. Only a group of one scope may. */
  readonly patient: boolean;
  readonly takenAt: number;
}

/** Why a transaction or a connection was given up. */
export interface Failure {
  /** What callers are told. */
  readonly error: unknown;
  /**
   * `passing`: another try may well succeed. `outage`: it would only wait or fail again. `statement`: the
   * statement is at fault. `stopped`: it used up the time that it was given. `doubt`: the commit may or may not
   * have happened.
   */
  readonly kind: "passing" | "outage" | "statement" | "stopped" | "doubt";
}

/** How many writes of a scope come together. With one, a steady tenant would fall behind among many that write once. */
const HAND = 8;
const MOST_SETBACKS = 4;
/** A scope whose writes took this long each stays apart for a while. */
const SLOW_MS = 50;
const SLOW_SCOPES = { maxSize: 10_000, sizeCalculation: (): number => 1, ttl: 2000 };

function isLone({ suspect, scope }: Write): boolean {
  return suspect || scope === undefined;
}

/** Serves scopes in turn, and each scope's writes in order. Unlike in a `Rota`, what was taken can come back. */
export class WriteQueue {
  /** Each scope that has writes waiting or under way. */
  readonly #lanes = new Map<Scope, Write[]>();
  readonly #slow = new LRUCache<string, true>(SLOW_SCOPES);
  /** The scopes that wait for their turn. */
  #line: Scope[] = [];

  /** How many scopes wait for their turn. */
  get waiting(): number {
    return this.#line.length;
  }

  add<T>(work: Task<T>, scope?: string, foresee?: Foresight, deadline = Infinity, slow = false): Promise<T> {
    return new Promise<T>((resolve, reject) => {
      const write: Write = {
        work,
        scope,
        foresee,
        deadline,
        queuedAt: performance.now(),
        resolve: resolve as (result: unknown) => void,
        reject,
        outcome: undefined,
        setbacks: 0,
        suspect: false,
        apart: false,
        slow,
      };
      const lane = this.#lanes.get(scope);
      if (lane !== undefined) return void lane.push(write);
      this.#lanes.set(scope, [write]);
      this.#line.push(scope);
    });
  }

  /** Up to `most` writes. Without `mayBePatient`, those that need patience keep waiting. */
  take(most: number, mayBePatient = true): Group | undefined {
    const scopes: Scope[] = [];
    const left: Scope[] = [];
    let room = most;
    for (const scope of this.#line) {
      const apart = room > 0 && this.#isApart(scope);
      const joins = apart ? scopes.length === 0 && (mayBePatient || !this.#needsPatience(scope)) : room > 0;
      (joins ? scopes : left).push(scope);
      if (joins) room = apart ? 0 : room - 1;
    }
    this.#line = left;
    if (scopes.length === 0) return undefined;
    const patient = mayBePatient && scopes.length === 1;
    return { writes: this.#deal(scopes, most), scopes, patient, takenAt: performance.now() };
  }

  /** Settles the writes that have an outcome. The others wait again, ahead of their scopes' later ones. */
  finish({ writes, scopes, patient, takenAt }: Group): void {
    const served = new Set<Scope>();
    let settled = 0;
    for (const write of writes) {
      const { outcome } = write;
      if (outcome === undefined) continue;
      served.add(write.scope);
      settled++;
      if ("result" in outcome) write.resolve(outcome.result);
      else write.reject(outcome.error);
    }
    for (const write of writes.toReversed())
      if (write.outcome === undefined) this.#laneOf(write.scope).unshift(write);
    const [first] = scopes;
    if (patient && first !== undefined && performance.now() - takenAt > SLOW_MS * Math.max(1, settled))
      this.#slow.set(first, true);
    const unserved: Scope[] = [];
    const passed = this.#line.length > 0 && this.#isApart(this.#line[0]);
    for (const scope of scopes) {
      const [next] = this.#laneOf(scope);
      if (next === undefined) this.#lanes.delete(scope);
      else if (patient || next.apart || next.slow || served.has(scope)) this.#line.push(scope);
      else unserved.push(scope);
    }
    // In their order, and behind one that was passed over as it runs apart, or some would never get a turn.
    this.#line.splice(passed ? 1 : 0, 0, ...unserved);
  }

  /** Fails each write that waits for its turn, and for which `reasonFor` gives an error. */
  fail(reasonFor: (write: Write) => unknown): void {
    const stays = (write: Write): boolean => {
      const error = reasonFor(write);
      if (error !== undefined) write.reject(error);
      return error === undefined;
    };
    this.#line = this.#line.filter((scope) => {
      const lane = this.#laneOf(scope).filter(stays);
      if (lane.length > 0) this.#lanes.set(scope, lane);
      else this.#lanes.delete(scope);
      return lane.length > 0;
    });
  }

  #laneOf(scope: Scope): Write[] {
    return this.#lanes.get(scope) as Write[];
  }

  #isApart(scope: Scope): boolean {
    const next = this.#laneOf(scope)[0] as Write;
    return next.apart || next.slow || isLone(next) || this.#slow.has(scope as string);
  }

  #needsPatience(scope: Scope): boolean {
    return scope === undefined || (this.#laneOf(scope)[0] as Write).slow;
  }

  /** A few writes of each scope, and round again. Those whose time is up fail at once, and take no place. */
  #deal(scopes: readonly Scope[], most: number): Write[] {
    const writes: Write[] = [];
    const now = performance.now();
    for (let lanes = scopes.map((scope) => this.#laneOf(scope)); lanes.length > 0;) {
      lanes = lanes.filter((lane) => {
        for (let dealt = 0; dealt < HAND; dealt++) {
          while (lane[0] !== undefined && lane[0].deadline < now) lane.shift()?.reject(new Expired());
          const [next] = lane;
          if (next === undefined || writes.length === most) return false;
          if ((isLone(next) && writes.length > 0) || ((next.apart || next.slow) && scopes.length > 1))
            return false;
          writes.push(lane.shift() as Write);
          if (isLone(next)) return false;
        }
        return true;
      });
    }
    return writes;
  }
}

/** Fails the writes of a lost transaction, except those that can safely run again, which are left without an outcome. */
export function recover({ writes, scopes }: Group, { kind, error }: Failure): void {
  const now = performance.now();
  for (const write of writes) {
    const { outcome } = write;
    write.outcome = undefined;
    if (kind === "stopped") {
      if (write.deadline < now) write.outcome = { error: new Expired() };
      else if (scopes.length > 1) write.apart = true;
      else write.slow = true;
    } else if (kind === "statement") {
      // Without an outcome, what failed was read ahead, and the write itself may never ask for that.
      if (writes.length > 1 || (outcome === undefined && !write.suspect)) write.suspect = true;
      // A write may have put its statement's failure in better words.
      else write.outcome = outcome !== undefined && "error" in outcome ? outcome : { error };
    } else if (kind !== "passing" || ++write.setbacks > MOST_SETBACKS) write.outcome = { error };
  }
}
