import { setImmediate as nextTick, setTimeout as sleep } from "node:timers/promises";
import type { Engine } from "../engine/engine.js";
import { addTo, Rota } from "../../core/model/shares.js";
import type { Lane } from "../../store/outbox.js";
import { Turn, type JobKind } from "./job.js";
import { Loop, type Worker } from "./loop.js";

const LONGEST_BREATH_MS = 100;
/** How long a stop waits for turns that are under way, so that few deliveries are sent twice. */
const GRACE_MS = 1000;

/** In one turn of the event loop, which so stays short when a commit has woken thousands of lanes. */
const STARTED_AT_ONCE = 4;
/** With more lanes running than this, a look tells each that it is due only so often. */
const [CROWD, RETELL_MS] = [64, 5000];

function keyOf({ tenant, name }: Lane): string {
  return `${tenant}\0${name}`;
}

/** Looks for one kind's due jobs, and gives their lanes turns, tenant by tenant. No lane runs twice at once. */
export class Scheduler implements Worker {
  readonly #engine: Engine;
  readonly #kind: JobKind;
  readonly #waiting = new Rota<Lane>();
  readonly #waitingKeys = new Set<string>();
  /** How many lanes of each tenant are running. */
  readonly #counts = new Map<string, number>();
  readonly #running = new Map<
    string,
    { readonly turn: Turn; readonly done: Promise<void>; toldAt: number }
  >();
  readonly #finder: Loop;
  readonly #unsubscribe: (() => void) | undefined;
  /** When the database is away every lane fails, so one fault is told for each look. */
  #faulted = false;
  #stopping = false;
  /** In this turn of the event loop. */
  #started = 0;

  constructor(engine: Engine, kind: JobKind) {
    const { name, pause, lanesOf } = kind;
    this.#engine = engine;
    this.#kind = kind;
    this.#finder = new Loop(name, pause, engine.observe, () => this.#look());
    this.#unsubscribe =
      lanesOf && engine.onCommit((commit) => lanesOf(commit).forEach((lane) => this.#offer(lane)));
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    this.#unsubscribe?.();
    const running = [...this.#running.values()];
    for (const { turn } of running) turn.tell("stopping");
    const ended = Promise.all([this.#finder.stop(), ...running.map(({ done }) => done)]);
    await Promise.race([
      Promise.all([ended, this.#kind.finish?.()]),
      sleep(GRACE_MS, undefined, { ref: false }),
    ]);
    for (const { turn } of running) turn.tell("cut");
    await ended;
  }

  async #look(): Promise<void> {
    if (this.#kind.inRounds === true && this.#running.size > 0) return;
    const { clock } = this.#engine;
    const started = performance.now();
    this.#faulted = false;
    await this.#admit(this.#kind.findDue(clock.earliest ?? Date.now()));
    for (const tenant of clock.ahead()) await this.#admit(this.#kind.findDue(clock.now(tenant), tenant));
    // With many lanes, looking must not crowd out the work.
    await sleep(Math.min(LONGEST_BREATH_MS, 4 * (performance.now() - started)));
  }

  async #admit(lanes: AsyncIterable<Lane>): Promise<void> {
    for await (const lane of lanes) {
      if (this.#stopping) return;
      // What a lane has in hand stays due, so many that wait on their receivers would read again after every look.
      const running = this.#running.size > CROWD ? this.#running.get(keyOf(lane)) : undefined;
      if (running !== undefined && performance.now() - running.toldAt < RETELL_MS) continue;
      if (running !== undefined) running.toldAt = performance.now();
      this.#offer(lane);
    }
  }

  #offer(lane: Lane): void {
    const key = keyOf(lane);
    const running = this.#running.get(key);
    if (running !== undefined) return running.turn.tell("due");
    if (this.#waitingKeys.has(key)) return;
    this.#waitingKeys.add(key);
    this.#waiting.push(lane.tenant, lane);
    this.#startTurns();
  }

  #startTurns(): void {
    const { width } = this.#kind;
    const hasRoom = ({ tenant }: Lane): boolean =>
      this.#running.size < (3 * width) / 4 || (this.#counts.get(tenant) ?? 0) < width / 256;
    while (!this.#stopping && this.#running.size < width && this.#started < STARTED_AT_ONCE) {
      const lane = this.#waiting.take(hasRoom);
      if (lane === undefined) return;
      const [key, turn] = [keyOf(lane), new Turn()];
      if (this.#started++ === 0) setImmediate(this.#startMore);
      this.#waitingKeys.delete(key);
      addTo(this.#counts, lane.tenant, 1);
      this.#running.set(key, { turn, done: this.#run(key, lane, turn), toldAt: performance.now() });
    }
  }

  readonly #startMore = (): void => {
    this.#started = 0;
    this.#startTurns();
  };

  async #run(key: string, lane: Lane, turn: Turn): Promise<void> {
    const kind = this.#kind;
    const rest = await kind.run(lane, turn).catch((error: unknown) => {
      if (!this.#faulted) this.#engine.observe({ kind: "fault", during: kind.name, error });
      this.#faulted = true;
      return "failed" as const;
    });
    // SQLite answers without yielding, so requests get their turn here.
    if (rest !== undefined || this.#waiting.size > 0) await nextTick();
    this.#running.delete(key);
    addTo(this.#counts, lane.tenant, -1);
    if (typeof rest === "object") this.#offer(rest);
    this.#startTurns();
    if (kind.inRounds === true && rest === undefined && this.#running.size === 0) this.#finder.wake();
  }
}
